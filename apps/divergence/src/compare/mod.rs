//! A permutation test of whether two tables have one distribution, and where they differ.

mod encode;
mod permute;
mod report;
mod statistics;

use serde::Serialize;
use sobolev_core::random::Key;
use sobolev_cpu::transport::{Cloud, Cost, Problem};

use self::encode::{Encoded, encode};
use self::permute::{Dealer, p_value};
use crate::features::Features;
use crate::table::Column;
use crate::{Error, Metric, Paired};

const MAX_PERMUTATIONS: usize = 20_000;
/// Metrics that are computed anew for each permutation are refused past this many pairs in all.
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
    let (key, sigma) = (
        Key::new(seed),
        median_distance(&points, Key::new(seed).child(2))?,
    );
    let dealers = |count: usize| {
        (0..=count)
            .map(|index| Dealer::new(key.child(1), index, sizes))
            .collect()
    };
    let features = |sobolev| Features::new(points.as_ref(), sigma, sobolev, key.child(0));
    let other = match metric {
        Metric::Sobolev => None,
        Metric::Fisher => Some(
            statistics::on_features(&mut features(false), dealers(permutations), sizes, progress)?
                .0,
        ),
        _ => Some(vec![statistics::on_kernels(
            points.as_ref(),
            dealers(permutations),
            metric,
            sigma,
            progress,
        )?]),
    };
    // Whatever the statistic, the Sobolev critic says where the difference lies.
    let (mut sobolev, count) = (
        features(true),
        if other.is_none() { permutations } else { 0 },
    );
    let (own, critic) = statistics::on_features(&mut sobolev, dealers(count), sizes, progress)?;
    let statistics = other.unwrap_or(own);

    let slopes = sobolev.slopes(critic.as_ref());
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
        critic: sobolev.values(critic.as_ref()),
        names: paired.tables.each_ref().map(|table| table.name.clone()),
    })
}

/// The features' width needs no precision, so random rows stand for all of many.
fn median_distance(points: &faer::Mat<f64>, key: Key) -> Result<f64, Error> {
    const ROWS: usize = 600;
    let (rows, axes) = points.shape();
    let row = |index: usize| {
        if rows <= ROWS {
            index
        } else {
            key.below(index as u32, 0, rows)
        }
    };
    let chosen: Vec<f64> = (0..rows.min(ROWS))
        .flat_map(|index| points.row(row(index)).iter().copied())
        .collect();
    let (first, rest) = chosen.split_at(axes);
    Ok(Problem::new(
        Cloud::new(first, axes),
        Cloud::new(rest, axes),
        Cost::SQUARED,
    )?
    .median_distance())
}
