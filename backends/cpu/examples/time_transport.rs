//! Times one transport problem for `cargo xtask bench sinkhorn`.
//!
//! Arguments: two files of little-endian `f32`, the dimension, the metric, p, ε (or σ for `mmd`),
//! the tolerance, and `value` or `gradient`. It prints the value and the best time in seconds.

use std::error::Error;
use std::time::Instant;

use sobolev_cpu::transport::{Cloud, Cost, Metric, Problem, Settings, Stopping};

/// Repeats stop after this long.
const SECONDS: f64 = 0.3;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [x, y, dimension, metric, p, epsilon, tolerance, wanted] = &arguments[..] else {
        return Err("see the first lines of this example for its arguments".into());
    };
    let floats = |bytes: Vec<u8>| {
        bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f32::from_le_bytes)
            .collect::<Vec<_>>()
    };
    let (x, y) = (floats(std::fs::read(x)?), floats(std::fs::read(y)?));
    let (dimension, cost, epsilon) = (
        dimension.parse()?,
        Cost::Power(p.parse()?),
        epsilon.parse()?,
    );
    let settings = Settings {
        stopping: Stopping::at(tolerance.parse()?),
        ..Settings::with_epsilon(epsilon)
    };
    let metric = match metric.as_str() {
        "energy" => Metric::Energy,
        "mmd" => Metric::Mmd { sigma: epsilon },
        "sinkhorn" => Metric::Sinkhorn,
        _ => Metric::Entropic,
    };

    let (began, mut best, mut value) = (Instant::now(), f64::INFINITY, f64::NAN);
    while began.elapsed().as_secs_f64() < SECONDS {
        let started = Instant::now();
        let problem = Problem::new(Cloud::new(&x, dimension), Cloud::new(&y, dimension), cost)?;
        value = match wanted.as_str() {
            "gradient" => problem.gradients(metric, settings)?.0.value,
            _ => problem.distance(metric, settings)?.value,
        };
        best = best.min(started.elapsed().as_secs_f64());
    }
    println!("{value:e} {best:e}");
    Ok(())
}
