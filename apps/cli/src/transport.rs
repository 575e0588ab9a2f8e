//! `sobolev transport`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use sobolev_divergence::Paired;

use crate::output::{inert, short};
use crate::progress::Progress;
use crate::tables::{Inputs, Transport, mention};

/// Move the first file's points onto the second's, or match them
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "\
Examples:
  sobolev transport day.csv sunset.csv --out recoloured.csv
  sobolev transport bakeries.csv cafes.csv --weights mass --matches 2 --out deliveries.csv"
)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// The CSV or TSV file to write, with a row for each row of A
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Write each row's K best matches in B instead of its new place
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(1..=1000))]
    matches: Option<u16>,
    #[command(flatten)]
    transport: Transport,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments {
        inputs,
        out,
        matches,
        transport,
    } = arguments;
    let (options, output) = (transport.options(), inputs.output(&out)?);
    let mut table = output.table_format()?.from_writer(Vec::new());
    let reached = sobolev_cpu::with_threads(inputs.threads.into(), || {
        let (tables, columns) = inputs.read(transport.weights, &[])?;
        let paired = Paired::numeric(tables, &columns)?;
        mention(&paired.left_out, &paired.notes);
        let (problem, progress) = (paired.problem(options.cost()?)?, Progress::new());
        let mut plan =
            problem.plan(options.settings(), &mut |reached| progress.solving(reached))?;
        if let Some(count) = matches {
            table.write_record(["row", "match", "share"])?;
            for (row, matches) in plan.matches(count.into()).into_iter().enumerate() {
                for found in matches {
                    table.write_record([
                        (row + 1).to_string(),
                        (found.index + 1).to_string(),
                        short(found.share),
                    ])?;
                }
            }
        } else {
            let names = paired.names();
            if paired.has_header() {
                table.write_record(names.iter().map(|name| inert(name)))?;
            }
            for point in plan.means(&paired.points(1))?.chunks(names.len()) {
                table.write_record(point.iter().map(|x| format!("{x:?}")))?;
            }
        }
        anyhow::Ok(plan.convergence())
    })??;
    output.write(&table.into_inner()?)?;
    let (epsilon, iterations, residual) =
        (short(reached.epsilon), reached.iterations, reached.residual);
    writeln!(
        io::stdout(),
        "Wrote {}  (epsilon = {epsilon}, {iterations} iterations, residual {residual:.1e})",
        out.display()
    )?;
    Ok(ExitCode::SUCCESS)
}
