//! Both tables as one matrix, with every column on one scale.

use rayon::prelude::*;

use crate::choice::{canonical, is_local_date};
use crate::table::{Column, NAMES_ROWS, row_major};
use crate::{Error, Paired};

/// Rarer categories than this many share one coordinate.
const MAX_LEVELS: usize = 32;

pub(super) struct Encoded {
    /// The first table's rows, then the second's, one after another.
    pub points: Vec<f64>,
    /// The columns in use, with both tables' values.
    pub columns: Vec<Column>,
    /// The index in `columns` of each coordinate.
    pub owners: Vec<usize>,
    pub left_out: Vec<(String, &'static str)>,
}

pub(super) fn encode(paired: &Paired) -> Result<Encoded, Error> {
    let pairs = paired.tables[0]
        .columns
        .par_iter()
        .zip(&paired.tables[1].columns)
        .zip(paired.names());
    let rows = paired.tables[0].rows() + paired.tables[1].rows();
    let untied: Vec<_> = (0..rows)
        .into_par_iter()
        .with_min_len(1_024)
        .map(|rank| quantile((rank as f64 + 0.5) / rows as f64))
        .collect();
    let encode = |((a, b), name): ((&Column, &Column), &str)| {
        let column = pooled(a, b, name);
        let coordinates = match &column.levels {
            _ if column.values.iter().all(|value| *value == column.values[0]) => Err("constant"),
            _ if is_local_date(&column) => Err("a date"),
            _ if column.names_rows() => Err(NAMES_ROWS),
            Some(levels) => Ok(one_hot(&column.values, levels)),
            None => Ok(vec![normal_scores(&column.values, &untied)]),
        };
        (column, coordinates)
    };
    let (mut columns, mut owners, mut coordinates, mut left_out) =
        (Vec::new(), Vec::new(), Vec::new(), paired.left_out.clone());
    for (column, encoded) in pairs.map(encode).collect::<Vec<_>>() {
        match encoded {
            Ok(encoded) => {
                owners.extend(encoded.iter().map(|_| columns.len()));
                coordinates.extend(encoded);
                columns.push(column);
            }
            Err(reason) => left_out.push((column.name, reason)),
        }
    }
    if coordinates.is_empty() {
        let reasons: Vec<_> = left_out
            .iter()
            .map(|(name, reason)| format!("`{name}` is {reason}"))
            .collect();
        return Err(Error::Mismatch(format!(
            "no column is left to compare: {}",
            reasons.join(", ")
        )));
    }
    Ok(Encoded {
        points: row_major(&Vec::from_iter(coordinates.iter().map(Vec::as_slice))),
        columns,
        owners,
        left_out,
    })
}

/// One column's values in both tables, with one numbering of its categories.
fn pooled(a: &Column, b: &Column, name: &str) -> Column {
    let (Some(own), Some(others)) = (&a.levels, &b.levels) else {
        return Column::numeric(name.to_owned(), [&a.values[..], &b.values].concat());
    };
    let names: Vec<_> = own
        .iter()
        .chain(others)
        .map(|level| canonical(level))
        .collect();
    let merged = Column::text(name.to_owned(), names.iter().map(String::as_str));
    let levels = a
        .values
        .iter()
        .map(|level| *level as usize)
        .chain(b.values.iter().map(|level| own.len() + *level as usize));
    Column {
        values: levels.map(|level| merged.values[level]).collect(),
        declared: a.declared,
        ..merged
    }
}

/// Centred indicators, scaled together to the variance of one numeric column.
fn one_hot(values: &[f64], names: &[String]) -> Vec<Vec<f64>> {
    let levels = names.len();
    let mut shares = vec![0.0; levels];
    values
        .iter()
        .for_each(|level| shares[*level as usize] += 1.0 / values.len() as f64);
    let mut order: Vec<_> = (0..levels).collect();
    // Ties go by name. The levels' own order favours the first table, which would bias the test.
    order.sort_by(|a, b| {
        shares[*b]
            .total_cmp(&shares[*a])
            .then_with(|| names[*a].cmp(&names[*b]))
    });
    let (mut slots, mut means) = (vec![0; levels], vec![0.0; levels.min(MAX_LEVELS)]);
    for (rank, level) in order.into_iter().enumerate() {
        slots[level] = rank.min(MAX_LEVELS - 1);
        means[slots[level]] += shares[level];
    }
    let deviation = means
        .iter()
        .map(|mean| mean * (1.0 - mean))
        .sum::<f64>()
        .sqrt();
    let indicator = |(slot, mean): (usize, &f64)| {
        values
            .iter()
            .map(|level| (f64::from(slots[*level as usize] == slot) - mean) / deviation)
            .collect()
    };
    means.iter().enumerate().map(indicator).collect()
}

/// Tukey's lambda law at λ = 0.135 has the normal's shape, and a closed-form quantile.
fn quantile(share: f64) -> f64 {
    share.powf(0.135) - (1.0 - share).powf(0.135)
}

/// The normal quantiles of the ranks, standardised. Skew and outliers then cost the test no power.
/// `untied` has the quantile of each rank that one value has to itself.
fn normal_scores(values: &[f64], untied: &[f64]) -> Vec<f64> {
    let (count, mut order) = (
        values.len() as f64,
        Vec::from_iter(values.iter().copied().zip(0_usize..)),
    );
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut scores, mut below) = (vec![0.0; values.len()], 0);
    for ties in order.chunk_by(|a, b| a.0 == b.0) {
        let score = match ties.len() {
            1 => untied[below],
            tied => quantile((below as f64 + tied as f64 / 2.0) / count),
        };
        ties.iter().for_each(|(_, row)| scores[*row] = score);
        below += ties.len();
    }
    let mean = scores.iter().sum::<f64>() / count;
    let deviation = (scores
        .iter()
        .map(|score| (score - mean).powi(2))
        .sum::<f64>()
        / count)
        .sqrt();
    scores
        .into_iter()
        .map(|score| (score - mean) / deviation)
        .collect()
}
