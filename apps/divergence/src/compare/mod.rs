//! A permutation test of whether two tables have one distribution, and where they differ.

mod encode;
mod permute;
mod report;
mod statistics;

use faer::MatRef;
use serde::Serialize;
use sobolev_core::random::Key;
use sobolev_cpu::transport::{Cloud, Cost, Problem};

use self::encode::{Encoded, encode};
use self::permute::{Labellings, p_value};
use crate::features::{Features, Moments, evenly_signed};
use crate::table::Column;
use crate::{Error, Metric, Paired};

const MAX_PERMUTATIONS: usize = 20_000;
/// Metrics that are sums over pairs are refused past this many pairs in all.
const MAX_PAIRS: f64 = 1e13;

/// How to test.
#[derive(Clone, Copy, Debug)]
pub struct CompareOptions {
    /// The statistic. Any metric but the two for one column.
    pub metric: Metric,
    /// The number of random relabellings. The least p-value is 1/(permutations + 1).
    pub permutations: usize,
    /// The source of the features and the relabellings.
    pub seed: u64,
}

impl Default for CompareOptions {
    fn default() -> Self {
        Self {
            metric: Metric::Sobolev,
            permutations: 999,
            seed: 0,
        }
    }
}

/// One column's part in a difference.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnShare {
    /// The column's name.
    pub name: String,
    /// Its share of the Sobolev critic's squared gradient.
    pub share: f64,
    #[serde(skip)]
    column: Column,
}

/// A test's result.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The statistic.
    pub metric: Metric,
    /// Its value, on the rescaled columns.
    pub value: f64,
    /// The share of relabellings, the true one included, that differ as much.
    pub p_value: f64,
    /// The number of random relabellings.
    pub permutations: usize,
    /// The rows of each table.
    pub rows: [usize; 2],
    /// The columns, largest share first.
    pub columns: Vec<ColumnShare>,
    /// The columns that were left out, each with the reason.
    pub left_out: Vec<(String, &'static str)>,
    /// The Sobolev critic at each row of the first table, then of the second. It is high where
    /// the first has more rows.
    #[serde(skip)]
    pub critic: Vec<f64>,
    #[serde(skip)]
    names: [String; 2],
}

/// Tests whether the tables' rows have one distribution. `progress` is told the share that is done.
pub fn compare(
    paired: &Paired,
    options: CompareOptions,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<Comparison, Error> {
    let CompareOptions {
        metric,
        permutations,
        seed,
    } = options;
    let sizes = paired.tables.each_ref().map(|table| table.rows());
    let closed_form = matches!(metric, Metric::Sobolev | Metric::Fisher);
    let refusal = match permutations {
        _ if paired.weights.is_some() => Some("a permutation test cannot use weights".to_owned()),
        _ if matches!(metric, Metric::Wasserstein | Metric::Cramer) => Some(format!(
            "{metric} cannot be a test's statistic: for one column, use energy"
        )),
        count if !(1..=MAX_PERMUTATIONS).contains(&count) => Some(format!(
            "the permutations must be from 1 to {MAX_PERMUTATIONS}"
        )),
        count
            if !closed_form
                && ((sizes[0] + sizes[1]) as f64).powi(2) * count as f64 > MAX_PAIRS =>
        {
            Some(format!(
                "{metric} would take hours on this many rows: use sobolev, or fewer permutations"
            ))
        }
        _ => None,
    };
    refusal.map_or(Ok(()), |cause| Err(Error::Mismatch(cause)))?;

    let Encoded {
        points,
        columns,
        owners,
        left_out,
    } = encode(paired)?;
    let (key, axes) = (Key::new(seed), owners.len());
    let sigma = median_distance(&points, axes, key.child(2))?;
    let labellings = Labellings {
        key: key.child(1),
        count: permutations,
        sizes,
    };
    let matrix = MatRef::from_row_major_slice(&points, sizes[0] + sizes[1], axes);
    let (features, mut moments) = (
        Features::new(matrix, sigma, key.child(0)),
        Moments::new(metric == Metric::Sobolev),
    );
    let statistics = match metric.on_kernels(sigma) {
        None => statistics::on_features(&features, &mut moments, labellings, progress)?,
        Some(kernel) if matches!(metric, Metric::Energy | Metric::Mmd) => {
            let cost = Cost::Power(metric.default_power());
            vec![statistics::on_kernel(
                &points,
                (kernel, cost),
                labellings,
                progress,
            )?]
        }
        Some(transport) => vec![statistics::on_transport(
            &points, transport, sigma, labellings, progress,
        )?],
    };
    // Whatever the statistic, the Sobolev critic says where the difference lies.
    if metric != Metric::Sobolev {
        moments = features.moments(&evenly_signed(sizes), true);
    }
    let critic = features.critic(&moments)?;
    let slopes = features.slopes(&moments, critic.as_ref());
    let total = slopes.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let unscored = |column: Column| ColumnShare {
        name: column.name.clone(),
        share: 0.0,
        column,
    };
    let mut columns: Vec<_> = columns.into_iter().map(unscored).collect();
    owners
        .into_iter()
        .zip(slopes)
        .for_each(|(owner, slope)| columns[owner].share += slope / total);
    columns.sort_by(|a, b| b.share.total_cmp(&a.share));
    Ok(Comparison {
        metric,
        value: statistics[0][0],
        p_value: p_value(&statistics),
        permutations,
        rows: sizes,
        columns,
        left_out,
        critic: features.values(critic.as_ref()),
        names: paired.tables.each_ref().map(|table| table.name.clone()),
    })
}

/// The features' width needs no precision, so random rows stand for all of many.
fn median_distance(points: &[f64], axes: usize, key: Key) -> Result<f64, Error> {
    const ROWS: usize = 600;
    let rows = points.len() / axes;
    let row = |index: usize| {
        if rows <= ROWS {
            index
        } else {
            key.below(index as u32, 0, rows)
        }
    };
    let chosen: Vec<f64> = (0..rows.min(ROWS))
        .flat_map(|index| points[row(index) * axes..][..axes].iter().copied())
        .collect();
    let (first, rest) = chosen.split_at(axes);
    Ok(Problem::new(
        Cloud::new(first, axes),
        Cloud::new(rest, axes),
        Cost::SQUARED,
    )?
    .median_distance())
}
