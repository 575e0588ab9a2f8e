//! `sobolev sample`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use sobolev_burn::{Backend, with_threads};
use sobolev_text::Sampler;

/// Print lines from a trained run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sobolev sample runs/text-1 -n 20 --seed 7")]
pub struct Arguments {
    /// A run folder, or its checkpoint file
    run: PathBuf,
    /// How many lines
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    count: usize,
    /// The same seed gives the same lines
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// CPU threads; 0 is one for each core
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u16).range(..=1024))]
    threads: u16,
    /// Where to compute: cpu, ndarray, cuda or wgpu
    #[arg(long, default_value_t)]
    backend: Backend,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    with_threads(arguments.threads.into(), || {
        let sampler = Sampler::open(&arguments.run, arguments.backend)?;
        let mut output = BufWriter::new(io::stdout().lock());
        for line in sampler.lines(arguments.seed).take(arguments.count) {
            writeln!(output, "{}", line?)?;
        }
        output.flush()?;
        Ok(ExitCode::SUCCESS)
    })?
}
