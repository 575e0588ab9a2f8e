//! What the commands on two tables share: their inputs and options.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sobolev_divergence::{Columns, DistanceOptions, Table, left_out_note};

use crate::output::Output;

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
    pub fn read(&self, weights: Option<String>, codes: &[String]) -> Result<([Table; 2], Columns)> {
        let read = |path| Table::read_with_codes(path, self.header, codes);
        let (a, b) = rayon::join(|| read(&self.a), || read(&self.b));
        Ok((
            [a?, b?],
            Columns {
                only: self.columns.clone(),
                weights,
            },
        ))
    }

    pub fn output(&self, path: &Path) -> Result<Output> {
        Output::new(Some(path), [&*self.a, &*self.b])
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
    let left_out = left_out.iter().map(left_out_note);
    left_out
        .chain(notes.iter().cloned())
        .for_each(|note| sobolev_run::tell(&note));
}
