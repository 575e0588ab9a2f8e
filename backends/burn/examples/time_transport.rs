//! Times one transport problem for `cargo xtask bench sinkhorn` and `cargo xtask gpu-check`.
//!
//! Arguments: `slices` or a backend, two files of little-endian `f32`, the dimension, the metric,
//! p, ε (or σ for `mmd`), a relative accuracy, and `value` or `gradient`. It prints the converged
//! value, and the best time in seconds at the loosest tolerance that comes that close to it.

use std::error::Error;
use std::time::Instant;

use sobolev_burn::transport::{Cloud, Cost, Loss, Metric, Settings, Stopping};
use sobolev_burn::{Backend, ops};
use sobolev_cpu::transport::{self as kernels, Problem};

// As in the command and the Python package. glibc would wait for fresh pages in every call.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Repeats stop after this long.
const SECONDS: f64 = 0.3;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [place, x, y, dimension, metric, p, epsilon, accuracy, wanted] = &arguments[..] else {
        return Err("see the first lines of this example for its arguments".into());
    };
    let (clouds, with_gradients) = ([floats(x)?, floats(y)?], wanted == "gradient");
    let (dimension, cost) = (dimension.parse()?, Cost::Power(p.parse()?));
    let (epsilon, accuracy): (f64, f64) = (epsilon.parse()?, accuracy.parse()?);
    let metric = match metric.as_str() {
        "energy" => Metric::Energy,
        "mmd" => Metric::Mmd { sigma: epsilon },
        "entropic" => Metric::Entropic,
        _ => return Err("the metric must be entropic, energy or mmd".into()),
    };
    // Like the peers, a backend starts with the points on its device.
    let tensors = match place.as_str() {
        "slices" => None,
        backend => {
            let device = backend.parse::<Backend>()?.open()?.autodiff();
            Some(clouds.clone().map(|points| {
                let shape = [points.len() / dimension, dimension];
                ops::upload(points, shape, &device).set_require_grad(with_gradients)
            }))
        }
    };
    let solve = |tolerance: f64| -> Outcome<f64> {
        let settings = Settings {
            stopping: Stopping::at(tolerance),
            ..Settings::with_epsilon(epsilon)
        };
        if let Some([x, y]) = tensors.clone() {
            let (loss, distance) = Loss {
                metric,
                cost,
                settings,
            }
            .forward(Cloud::new(x.clone()), Cloud::new(y))?;
            if with_gradients {
                loss.backward();
                x.device().sync()?;
            }
            return Ok(distance.value);
        }
        let [x, y] = clouds
            .each_ref()
            .map(|points| kernels::Cloud::new(points, dimension));
        let problem = Problem::new(x, y, cost)?;
        Ok(if with_gradients {
            problem.gradients(metric, settings)?.0
        } else {
            problem.distance(metric, settings)?
        }
        .value)
    };

    let (exact, mut tolerance) = (solve(1e-3 * accuracy)?, 1.0);
    while (solve(tolerance)? / exact - 1.0).abs() > accuracy {
        tolerance /= 10f64.cbrt();
    }
    let (began, mut best) = (Instant::now(), f64::INFINITY);
    while began.elapsed().as_secs_f64() < SECONDS {
        let started = Instant::now();
        solve(tolerance)?;
        best = best.min(started.elapsed().as_secs_f64());
    }
    println!("{exact:e} {best:e}");
    Ok(())
}

fn floats(path: &str) -> Outcome<Vec<f32>> {
    let bytes = std::fs::read(path)?;
    Ok(bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect())
}
