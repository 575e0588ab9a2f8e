//! `sobolev compare`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use sobolev_divergence::{CompareOptions, Comparison, Metric, Paired, compare};
use sobolev_run::plain;

use crate::output::{is_closed_pipe, short};
use crate::progress::Progress;
use crate::tables::{Inputs, mention};

/// Apart from 1 for an error and 2 for wrong arguments, so that a pipeline can tell them apart.
const DIFFERENT: u8 = 3;
const COLUMNS_SHOWN: usize = 8;

/// Test whether two tables differ, and say in which columns
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sobolev compare training.csv today.csv --report drift.html
  sobolev compare training.csv today.csv --fail-above 0.5 || echo drifted")]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// The statistic: sobolev, fisher, energy, mmd or a transport metric
    #[arg(long, value_name = "NAME", default_value_t = CompareOptions::default().metric)]
    metric: Metric,
    /// Columns of codes, such as 1, 2 and X, to read as categories and not as numbers
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', num_args = 1..)]
    categorical: Vec<String>,
    /// Random relabellings of the rows
    #[arg(long, value_name = "N", default_value_t = CompareOptions::default().permutations)]
    permutations: usize,
    /// The source of the features and the relabellings
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write a page with plots of the columns that differ, and the most telling rows
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Exit with status 3 if the difference is significant and its value is above SIZE
    #[arg(long, value_name = "SIZE")]
    fail_above: Option<f64>,
    /// The p-value up to which --fail-above calls a difference significant
    #[arg(
        long,
        value_name = "P",
        default_value_t = 0.05,
        requires = "fail_above"
    )]
    alpha: f64,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments {
        inputs,
        metric,
        categorical,
        permutations,
        seed,
        report,
        fail_above,
        alpha,
        json,
    } = arguments;
    // A gate that can never close would pass everything in silence.
    let least = 1.0 / (permutations as f64 + 1.0);
    ensure!(
        fail_above.is_none_or(f64::is_finite),
        "--fail-above must be a number"
    );
    ensure!(
        fail_above.is_none() || (least..1.0).contains(&alpha),
        "with {permutations} permutations, --alpha must be from {least} and below 1"
    );
    let report = report.map(|path| inputs.output(&path)).transpose()?;
    let found = sobolev_cpu::with_threads(inputs.threads.into(), || {
        let (tables, columns) = inputs.read(None, &categorical)?;
        let (paired, progress) = (Paired::mixed(tables, &columns)?, Progress::new());
        let options = CompareOptions {
            metric,
            permutations,
            seed,
        };
        let found = compare(&paired, options, &|done| {
            progress.show(|| format!("testing: {:.0}%", 100.0 * done))
        })?;
        drop(progress);
        mention(&found.left_out, &paired.notes);
        anyhow::Ok(found)
    })??;
    report
        .map(|output| output.write(found.report().as_bytes()))
        .transpose()?;
    let printed = writeln!(
        io::stdout(),
        "{}",
        if json {
            serde_json::to_string(&found)?
        } else {
            describe(&found)
        }
    );
    match printed.map_err(Into::into) {
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ if fail_above.is_some_and(|size| found.p_value <= alpha && found.value > size) => {
            Ok(ExitCode::from(DIFFERENT))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn describe(found: &Comparison) -> String {
    let (value, p_value) = (short(found.value), short(found.p_value));
    let mut text = format!(
        "{} {value}, p = {p_value} ({} permutations)\n{}",
        found.metric,
        found.permutations,
        found.verdict()
    );
    for column in found.columns.iter().take(COLUMNS_SHOWN) {
        text += &format!("\n{:6.1}%  {}", 100.0 * column.share, plain(&column.name));
    }
    text
}
