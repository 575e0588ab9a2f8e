//! One distance between two tables.

use std::time::Instant;

use faer::MatRef;
use serde::Serialize;
use sobolev_core::random::Key;
use sobolev_core::transport::line;
use sobolev_cpu::transport::{self, Cloud, Convergence, Side};

use crate::features::{Features, ipms, signed};
use crate::{DistanceOptions, Error, Metric, Paired};

/// A distance, with the settings that it depends on. Fields that do not apply are `None`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// What was measured.
    pub metric: Metric,
    /// The value.
    pub value: f64,
    /// A cautious estimate of the value's numerical error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<f64>,
    /// The power of the distance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p: Option<f64>,
    /// ε.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epsilon: Option<f64>,
    /// The iterations of all solves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iterations: Option<usize>,
    /// The largest of their residuals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub residual: Option<f64>,
    /// The Gaussian kernel's width.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sigma: Option<f64>,
    /// The time taken, without reading the files.
    pub seconds: f64,
}

impl Measurement {
    fn record(&mut self, distance: transport::Distance) {
        (self.value, self.error) = (distance.value, Some(distance.error));
        if let Some(Convergence {
            epsilon,
            iterations,
            residual,
        }) = distance.convergence
        {
            (self.epsilon, self.iterations, self.residual) =
                (Some(epsilon), Some(iterations), Some(residual));
        }
    }
}

/// Measures the distance between the rows of two tables of numbers.
pub fn distance(
    paired: &Paired,
    options: DistanceOptions,
    observer: &mut (dyn FnMut(Convergence) + Send),
) -> Result<Measurement, Error> {
    distance_by(paired, options, |problem, metric| {
        problem.observed_distance(metric, options.settings(), observer)
    })
}

/// As [`distance`], with `solve` in place of the CPU kernels for the metrics that [use them](Metric::on_kernels).
pub fn distance_by(
    paired: &Paired,
    options: DistanceOptions,
    solve: impl FnOnce(
        &transport::Problem,
        transport::Metric,
    ) -> Result<transport::Distance, transport::Error>,
) -> Result<Measurement, Error> {
    let points = [0, 1].map(|side| paired.points(side));
    let found = distance_between(paired.clouds(&points), options, |problem, metric| {
        solve(&problem, metric)
    });
    found.map_err(|error| paired.located(error))
}

/// As [`distance_by`], between points that are in memory.
pub fn distance_between<T: Copy + Into<f64> + Sync>(
    clouds: [Cloud<T>; 2],
    options: DistanceOptions,
    solve: impl FnOnce(
        transport::Problem,
        transport::Metric,
    ) -> Result<transport::Distance, transport::Error>,
) -> Result<Measurement, Error> {
    let (started, metric, cost) = (Instant::now(), options.metric, options.cost()?);
    let (problem, columns) = (
        || transport::Problem::new(clouds[0], clouds[1], cost),
        clouds[0].dimension(),
    );
    let checked = || {
        let [x, y] = [Side::X, Side::Y].map(|side| {
            clouds[side as usize]
                .checked()
                .map_err(|fault| transport::Error::Cloud(side, fault))
        });
        Ok::<_, Error>([x?, y?])
    };
    let has_width = matches!(metric, Metric::Mmd | Metric::Sobolev | Metric::Fisher);
    let p = cost
        .power()
        .ok()
        .filter(|_| !has_width && !options.cosine && metric != Metric::Cramer);
    let mut found = Measurement {
        metric,
        p,
        ..Measurement::default()
    };
    let is_line = columns == 1 && clouds[1].dimension() == 1;
    match metric {
        Metric::Wasserstein | Metric::Cramer if !is_line => {
            return Err(Error::Mismatch(format!(
                "{metric} needs one column, and there are {columns}: choose one with --columns"
            )));
        }
        Metric::Wasserstein | Metric::Cramer => {
            let [x, y] = in_order(checked()?);
            found.value = p.map_or_else(|| line::cramer(&x, &y), |p| line::wasserstein(&x, &y, p));
        }
        // On a line, sorting takes the place of the sums over all pairs.
        Metric::Energy if is_line && p == Some(1.0) => {
            let [x, y] = in_order(checked()?);
            found.value = 2.0 * line::cramer(&x, &y);
            found.error = Some(found.value * (x.len() + y.len()) as f64 * f64::EPSILON);
        }
        _ => {
            let problem = problem()?;
            found.sigma =
                has_width.then(|| options.sigma.unwrap_or_else(|| problem.median_distance()));
            let sigma = found.sigma.unwrap_or_default();
            match metric.on_kernels(sigma) {
                Some(metric) => found.record(solve(problem, metric)?),
                None => found.value = ipm(checked()?, sigma, options)?,
            }
        }
    }
    if !found.value.is_finite() {
        return Err(transport::Error::Solver(sobolev_core::transport::Error::NotFinite).into());
    }
    Ok(Measurement {
        seconds: started.elapsed().as_secs_f64(),
        ..found
    })
}

/// Points on a line with their weights, sorted.
fn in_order([x, y]: [(Vec<f64>, Vec<f64>); 2]) -> [Vec<(f64, f64)>; 2] {
    let sorted = |(mut points, weights): (Vec<f64>, Vec<f64>)| {
        // Equal weights need not move with their points, which halves the time.
        let is_even = weights.iter().all(|weight| *weight == weights[0]);
        if is_even {
            points.sort_unstable_by(f64::total_cmp);
        }
        let mut pairs = Vec::from_iter(points.into_iter().zip(weights));
        pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        pairs
    };
    if x.0.len().min(y.0.len()) < 2_000 {
        return [x, y].map(sorted);
    }
    rayon::join(|| sorted(x), || sorted(y)).into()
}

/// The Sobolev or Fisher IPM between two clouds' points and weights.
fn ipm(
    [(mut pooled, p), (y, q)]: [(Vec<f64>, Vec<f64>); 2],
    sigma: f64,
    options: DistanceOptions,
) -> Result<f64, Error> {
    pooled.extend(y);
    let (rows, key) = (p.len() + q.len(), Key::new(options.seed.unwrap_or(0)));
    let columns = pooled.len() / rows;
    // The features' phases would otherwise depend on where the origin is.
    let mut means = vec![0.0; columns];
    for point in pooled.chunks(columns) {
        means
            .iter_mut()
            .zip(point)
            .for_each(|(mean, x)| *mean += x / rows as f64);
    }
    for point in pooled.chunks_mut(columns) {
        point
            .iter_mut()
            .zip(&means)
            .for_each(|(x, mean)| *x -= mean);
    }
    // The features are in single precision, and must still tell the points apart.
    let reach = pooled.iter().fold(0.0, |reach: f64, x| reach.max(x.abs()));
    if options.sigma.is_some() && reach > 0.0 && sigma > 1e5 * reach {
        return Err(Error::Mismatch(
            "sigma must be at most 100000 times the largest distance of a coordinate from its mean"
                .to_owned(),
        ));
    }
    let features = Features::new(
        MatRef::from_row_major_slice(&pooled, rows, columns),
        sigma,
        key,
    );
    let moments = features.moments(&signed([p, q]), options.metric == Metric::Sobolev);
    Ok(ipms(&features.factor(&moments)?, moments.difference)[0])
}
