//! Figures 1 and 2 of the supplement: the divergence between two samples of one law.

use serde::{Deserialize, Serialize};
use sobolev_core::random::Key;
use sobolev_cpu::random;
use sobolev_cpu::transport::{self, Cloud, Cost, Metric, Problem};
use sobolev_report::{Curve, curves};

use crate::cells::{Cells, Stop};
use crate::findings::{Findings, moments};
use crate::{Error, Settings};

const POWER: f64 = 1.5;
const LAWS: [&str; 2] = ["uniform", "gaussian"];
const DIMENSIONS: [usize; 3] = [2, 3, 5];
const EPSILONS: [f64; 4] = [0.05, 0.25, 1.0, 10.0];
/// A rate agrees with a claim if it is within this, plus twice its standard error.
const SLACK: f64 = 0.1;

#[derive(Clone, Copy, Serialize)]
struct Cell {
    law: &'static str,
    dimension: usize,
    epsilon: f64,
}

/// The divergence over the draws at one size: R, S and the least.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Point {
    points: usize,
    mean: f64,
    deviation: f64,
    least: f64,
}

#[derive(Serialize)]
struct Rate {
    law: &'static str,
    dimension: usize,
    epsilon: f64,
    kappa: f64,
    error: f64,
}

fn measure(cell: Cell, points: usize, draws: usize, seed: u64, stop: Stop) -> Result<Point, Error> {
    // Every ε sees the same samples.
    let key = Key::new(seed)
        .child(cell.dimension as u64)
        .child(points as u64);
    let values = stop.draws(draws, |draw| {
        let sample = if cell.law == LAWS[0] {
            random::uniform
        } else {
            random::normal
        };
        let [x, y] =
            [0, 1].map(|side| sample(key.child(draw).child(side), [points, cell.dimension]));
        let problem = Problem::new(
            Cloud::new(&x, cell.dimension),
            Cloud::new(&y, cell.dimension),
            Cost::Power(POWER),
        )?;
        Ok(problem
            .distance(
                Metric::SinkhornSharp,
                transport::Settings::with_epsilon(cell.epsilon),
            )?
            .value)
    })?;
    let [mean, deviation] = moments(&values);
    Ok(Point {
        points,
        mean,
        deviation,
        least: values.into_iter().fold(f64::INFINITY, f64::min),
    })
}

/// The slope of −log R against log N by least squares, with the error that sampling gives it.
fn fit(
    Cell {
        law,
        dimension,
        epsilon,
    }: Cell,
    curve: &[Point],
    draws: usize,
) -> Rate {
    let size = |point: &Point| (point.points as f64).ln();
    let centre = curve.iter().map(size).sum::<f64>() / curve.len() as f64;
    let spread: f64 = curve
        .iter()
        .map(|point| (size(point) - centre).powi(2))
        .sum();
    let weight = |point: &Point| (size(point) - centre) / spread;
    let variance: f64 = curve
        .iter()
        .map(|point| (weight(point) * point.deviation / point.mean).powi(2))
        .sum();
    let kappa = -curve
        .iter()
        .map(|point| weight(point) * point.mean.ln())
        .sum::<f64>();
    Rate {
        law,
        dimension,
        epsilon,
        kappa,
        error: (variance / draws as f64).sqrt(),
    }
}

pub(crate) fn run(settings: &Settings, cells: &mut Cells) -> Result<Findings, Error> {
    let (sizes, draws) = settings.by_size(
        (&[16, 32, 64, 128][..], 400),
        (&[16, 32, 64, 128, 256, 512], 1_000),
    );
    let draws = settings.draws.unwrap_or(draws);
    let all = LAWS.map(|law| {
        DIMENSIONS.map(|dimension| {
            EPSILONS.map(|epsilon| Cell {
                law,
                dimension,
                epsilon,
            })
        })
    });
    let all = all.as_flattened().as_flattened();
    let found: Vec<Vec<Point>> = cells.compute(
        all,
        |cell| format!("{}-d{}-eps{}", cell.law, cell.dimension, cell.epsilon),
        |cell, stop| {
            sizes
                .iter()
                .map(|points| measure(*cell, *points, draws, settings.seed, stop))
                .collect()
        },
    )?;
    let found: Vec<_> = all.iter().copied().zip(found).collect();
    let rates: Vec<_> = found
        .iter()
        .map(|(cell, curve)| fit(*cell, curve, draws))
        .collect();

    let mut findings = Findings::new(
        "The sample complexity of the Sinkhorn divergence",
        format!(
            "R and S are the mean and the standard deviation, over {draws} draws, of sinkhorn-sharp with p = {POWER} between two \
             samples of N points: uniform in the unit cube, or standard normal. κ is the slope of −log R against log N."
        ),
    );
    judge(&mut findings, &found, &rates);
    for law in LAWS {
        let plot = |wanted: &dyn Fn(Cell) -> Option<String>, with_bands: bool| {
            let curve = |((cell, curve), rate): (&(Cell, Vec<Point>), &Rate)| {
                let band = curve.iter().filter(|_| with_bands).map(|point| {
                    [point.mean - point.deviation, point.mean + point.deviation].map(f64::log10)
                });
                let label = format!(
                    "{}: κ = {:.2}",
                    wanted(*cell).filter(|_| cell.law == law)?,
                    rate.kappa
                );
                Some(Curve {
                    band: band.collect(),
                    ..Curve::new(
                        label,
                        curve
                            .iter()
                            .map(|point| ((point.points as f64).log10(), point.mean.log10())),
                    )
                })
            };
            curves(
                ["log₁₀ N", "log₁₀ R"],
                &Vec::from_iter(found.iter().zip(&rates).filter_map(curve)),
            )
        };
        for dimension in DIMENSIONS {
            let svg = plot(
                &|cell| (cell.dimension == dimension).then(|| format!("ε = {}", cell.epsilon)),
                false,
            );
            findings.plot(
                format!("{law}-d{dimension}"),
                format!("Figure 1, {law}: the effect of ε at d = {dimension}."),
                svg,
            );
        }
        for epsilon in [EPSILONS[0], EPSILONS[2], EPSILONS[3]] {
            let svg = plot(
                &|cell| (cell.epsilon == epsilon).then(|| format!("d = {}", cell.dimension)),
                true,
            );
            findings.plot(
                format!("{law}-eps{epsilon}"),
                format!("Figure 2, {law}: the effect of d at ε = {epsilon}, with R ± S."),
                svg,
            );
        }
    }
    findings.table(
        "decay",
        found
            .iter()
            .flat_map(|(cell, curve)| curve.iter().map(move |point| (cell, point))),
    );
    findings.table("rates", &rates);
    findings.figure("draws_taken", draws);
    findings.figure("rates", rates);
    Ok(findings)
}

fn judge(findings: &mut Findings, found: &[(Cell, Vec<Point>)], rates: &[Rate]) {
    let least = found
        .iter()
        .flat_map(|(_, curve)| curve)
        .map(|point| point.least)
        .fold(f64::INFINITY, f64::min);
    findings.claim(
        "The divergence is never negative.",
        least >= 0.0,
        format!("The least of all draws is {least:.2e}."),
    );

    let transport: fn(&Rate) -> f64 = |rate| POWER / rate.dimension as f64;
    for (paper, law, epsilon, expected) in [
        (
            "With ε above 1, κ is almost exactly MMD's, 1.",
            LAWS[0],
            EPSILONS[3],
            (|_| 1.0) as fn(&Rate) -> f64,
        ),
        (
            "With a very small ε, κ is close to exact transport's, p/d.",
            LAWS[0],
            EPSILONS[0],
            transport,
        ),
        (
            "That is so for every ε below 1.",
            LAWS[0],
            EPSILONS[1],
            transport,
        ),
        (
            "A Gaussian also has κ near 1 with a large ε.",
            LAWS[1],
            EPSILONS[3],
            |_| 1.0,
        ),
        (
            "A Gaussian also has κ near p/d with a small ε.",
            LAWS[1],
            EPSILONS[0],
            transport,
        ),
    ] {
        let rates = rates
            .iter()
            .filter(|rate| (rate.law, rate.epsilon) == (law, epsilon));
        let holds = rates
            .clone()
            .all(|rate| (rate.kappa - expected(rate)).abs() <= SLACK + 2.0 * rate.error);
        let told = rates.map(|rate| {
            format!(
                "{:.3} ± {:.3} at d = {} (against {:.2})",
                rate.kappa,
                rate.error,
                rate.dimension,
                expected(rate)
            )
        });
        findings.claim(
            paper,
            holds,
            format!(
                "At ε = {epsilon}, κ is {}.",
                told.collect::<Vec<_>>().join(", ")
            ),
        );
    }

    let spreads = |epsilon: f64| {
        let last = found
            .iter()
            .filter(|(cell, _)| (cell.law, cell.epsilon) == (LAWS[0], epsilon))
            .filter_map(|(_, curve)| curve.last());
        last.map(|point| [point.deviation / point.mean, point.deviation])
            .collect::<Vec<_>>()
    };
    let (small, large) = (spreads(EPSILONS[0]), spreads(EPSILONS[3]));
    let [relative, absolute] = [0, 1].map(|kind| {
        Vec::from_iter(
            small
                .iter()
                .zip(&large)
                .map(|(small, large)| small[kind] / large[kind]),
        )
    });
    findings.claim(
        "The variance is significantly smaller with a small ε.",
        absolute.iter().all(|ratio| *ratio < 1.0),
        format!("At the largest N and d = {DIMENSIONS:?}, S at the least ε is {absolute:.2?} times that at the largest. S/R, which a log plot shows, is {relative:.2?} times."),
    );
}
