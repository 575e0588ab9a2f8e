//! `sobolev distance`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::ensure;
use sobolev_burn::Backend;
use sobolev_burn::transport::distance_on;
use sobolev_divergence::{DistanceOptions, Measurement, Metric, Paired, distance_by};

use crate::output::short;
use crate::progress::Progress;
use crate::tables::{Inputs, Transport, mention};

/// Measure how far apart two sets of points are
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "\
Examples:
  sobolev distance before.csv after.csv
  sobolev distance a.npy b.npy --metric energy --json"
)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// sinkhorn, sinkhorn-sharp, entropic, transport-cost, energy, mmd, sobolev or fisher; for one column also wasserstein or cramer
    #[arg(long, value_name = "NAME", default_value_t)]
    metric: Metric,
    /// The kernel's width for mmd, sobolev and fisher [default: the median pooled distance]
    #[arg(long, value_name = "S")]
    sigma: Option<f64>,
    /// The source of the random features of sobolev and fisher [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Where to compute the transport metrics, energy and mmd: cpu, ndarray, cuda or wgpu
    #[arg(long, default_value_t)]
    backend: Backend,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    transport: Transport,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments {
        inputs,
        metric,
        sigma,
        seed,
        backend,
        json,
        transport,
    } = arguments;
    let options = DistanceOptions {
        metric,
        sigma,
        seed,
        ..transport.options()
    };
    options.cost()?;
    let device = backend.open()?;
    ensure!(
        backend == Backend::Cpu || metric.on_kernels(1.0).is_some(),
        "{metric} runs only with --backend cpu"
    );
    let found = sobolev_cpu::with_threads(inputs.threads.into(), || {
        let (tables, columns) = inputs.read(transport.weights, &[])?;
        let paired = Paired::numeric(tables, &columns)?;
        mention(&paired.left_out, &paired.notes);
        let progress = Progress::new();
        anyhow::Ok(distance_by(&paired, options, |problem, metric| {
            let observer = &mut |reached| progress.solving(reached);
            distance_on(&device, problem, metric, options.settings(), observer)
        })?)
    })??;
    writeln!(
        io::stdout(),
        "{}",
        if json {
            serde_json::to_string(&found)?
        } else {
            describe(found)
        }
    )?;
    Ok(ExitCode::SUCCESS)
}

fn describe(found: Measurement) -> String {
    let details = [
        found.p.map(|p| format!("p = {p}")),
        found
            .epsilon
            .map(|epsilon| format!("epsilon = {}", short(epsilon))),
        found.sigma.map(|sigma| format!("sigma = {}", short(sigma))),
        found
            .iterations
            .map(|iterations| format!("{iterations} iterations")),
        found
            .residual
            .map(|residual| format!("residual {residual:.1e}")),
    ];
    let details = details.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let details = if details.is_empty() {
        details
    } else {
        format!("  ({details})")
    };
    format!("{} {}{details}", found.metric, short(found.value))
}
