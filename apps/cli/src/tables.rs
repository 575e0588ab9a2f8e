//! What the commands on two tables share: their inputs, progress and output files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressFinish};
use sobolev_cpu::transport::Convergence;
use sobolev_divergence::{Columns, DistanceOptions, Table};

#[derive(clap::Args)]
pub struct Inputs {
    /// A CSV, TSV or .npy file with one point in each row
    a: PathBuf,
    /// The file to compare it with
    b: PathBuf,
    /// Use only these columns, by name or by number from 1
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', num_args = 1..)]
    columns: Vec<String>,
    /// Whether text files start with a header [default: worked out]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
    /// CPU threads; 0 is one for each core
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u16).range(..=1024))]
    pub threads: u16,
}

impl Inputs {
    pub fn read(&self, weights: Option<String>) -> Result<([Table; 2], Columns)> {
        let tables = [
            Table::read(&self.a, self.header)?,
            Table::read(&self.b, self.header)?,
        ];
        Ok((
            tables,
            Columns {
                only: self.columns.clone(),
                weights,
            },
        ))
    }

    /// Makes ready to write `path`, so that a bad one is refused before the work and not after it.
    pub fn output(&self, path: &Path) -> Result<Output> {
        let is_input = |target: PathBuf| {
            [&self.a, &self.b]
                .iter()
                .any(|input| input.canonicalize().is_ok_and(|input| input == target))
        };
        if path.canonicalize().is_ok_and(is_input) {
            bail!(
                "{} is one of the inputs: write to another file",
                path.display()
            );
        } else if path.exists() && !path.is_file() {
            bail!("{} is not an ordinary file", path.display());
        }
        let output = Output(path.to_owned());
        output.temporary().map_err(|cause| output.error(cause))?;
        Ok(output)
    }
}

/// A file that is replaced whole or not at all.
pub struct Output(PathBuf);

impl Output {
    fn temporary(&self) -> io::Result<tempfile::NamedTempFile> {
        let folder = std::path::absolute(&self.0)?.with_file_name("");
        // Made as any other file is, and not readable by its owner alone.
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))
    }

    fn error(&self, cause: io::Error) -> anyhow::Error {
        anyhow!("cannot write {}: {cause}", self.0.display())
    }

    pub fn write(&self, contents: &[u8]) -> Result<()> {
        let attempt = || {
            let mut file = self.temporary()?;
            file.write_all(contents)?;
            file.as_file().sync_all()?;
            Ok(file.persist(&self.0).map(drop)?)
        };
        attempt().map_err(|cause| self.error(cause))
    }
}

/// The options of a transport problem.
#[derive(clap::Args)]
#[command(next_help_heading = "Transport")]
pub struct Transport {
    /// The regularisation ε, in the cost's units [default: a twentieth of the typical cost]
    #[arg(long, value_name = "E")]
    epsilon: Option<f64>,
    /// The cost is |x − y|^P [default: 2, or 1 for energy]
    #[arg(long, value_name = "P")]
    p: Option<f64>,
    /// The cost is 1 − cos(x, y)
    #[arg(long)]
    cosine: bool,
    /// Unbalanced transport, with this weight on the marginals' KL penalties
    #[arg(long, value_name = "T")]
    tau: Option<f64>,
    /// The L1 error of the marginals to reach [default: 1e-3, or 1e-5 for transport-cost and sinkhorn-sharp]
    #[arg(long, value_name = "T")]
    tolerance: Option<f64>,
    /// Fail after this many iterations of one solve [default: 100000]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,
    /// The column that holds each row's weight
    #[arg(long, value_name = "COLUMN")]
    pub weights: Option<String>,
}

impl Transport {
    pub fn options(&self) -> DistanceOptions {
        let Self {
            epsilon,
            p,
            cosine,
            tau,
            tolerance,
            max_iterations,
            ..
        } = *self;
        DistanceOptions {
            epsilon,
            p,
            cosine,
            tau,
            tolerance,
            max_iterations,
            ..DistanceOptions::default()
        }
    }
}

/// Says on stderr which columns are not used, and anything else worth knowing.
pub fn mention(left_out: &[(String, &str)], notes: &[String]) {
    let left_out = left_out
        .iter()
        .map(|(name, reason)| format!("Left out `{name}`: it is {reason}."));
    for note in left_out.chain(notes.iter().cloned()) {
        let _ = writeln!(io::stderr(), "{}", plain(&note));
    }
}

/// Names come from the user's files, which must not drive the terminal.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A status line on stderr, for work that turns out to be long.
pub struct Progress {
    spinner: ProgressBar,
    due: Mutex<Instant>,
}

impl Progress {
    pub fn new() -> Self {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        Self {
            spinner,
            due: Mutex::new(Instant::now() + Duration::from_secs(1)),
        }
    }

    pub fn show(&self, message: impl FnOnce() -> String) {
        let Some(mut due) = self
            .due
            .try_lock()
            .ok()
            .filter(|due| **due <= Instant::now())
        else {
            return;
        };
        if self.spinner.is_hidden() {
            let _ = writeln!(io::stderr(), "{}", message());
            *due = Instant::now() + Duration::from_secs(5);
        } else {
            self.spinner.set_message(message());
        }
    }

    pub fn solving(
        &self,
        Convergence {
            epsilon,
            iterations,
            residual,
        }: Convergence,
    ) {
        self.show(|| {
            format!("iteration {iterations}: residual {residual:.1e} at ε = {epsilon:.3e}")
        });
    }
}
