//! A table's column, and the coordinates that stand for it in training.
//!
//! A number becomes the logit of its rank. Skew, outliers and units then do not decide the cost.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

/// The quantiles that are kept of a column, evenly spaced in their logits.
const KNOTS: usize = 257;
/// Numbers with more decimals than this count as continuous.
const MAX_DECIMALS: u8 = 9;
/// A category's coordinate, at which two categories are about as far apart as two numbers.
const INDICATOR: f32 = 1.5;

/// One column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Its name in the header.
    pub name: String,
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Numbers {
        quantiles: Vec<f64>,
        /// The logit of the last quantile's rank.
        reach: f64,
        decimals: Option<u8>,
        percent: bool,
    },
    Categories {
        levels: Vec<String>,
        shares: Vec<f64>,
    },
}

/// One value as the user's table would have it.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    /// A number, written out.
    Number(String),
    /// A category.
    Text(&'a str),
}

fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

fn rounded(value: f64, decimals: u8) -> f64 {
    let factor = 10f64.powi(decimals.into());
    // Adding 0 turns −0 into 0.
    (value * factor).round() / factor + 0.0
}

/// Logits over this have variance 1.
fn deviation() -> f64 {
    PI / 3f64.sqrt()
}

impl Column {
    /// From two finite `values` or more. With `percent`, 0.5 is written as 50%.
    pub(crate) fn of_numbers(name: String, mut values: Vec<f64>, percent: bool) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        let count = values.len() as f64;
        let reach = (2.0 * count - 1.0).ln();
        let quantile = |knot| {
            let rank = logistic(reach * (2.0 * knot as f64 / (KNOTS - 1) as f64 - 1.0));
            values[((rank * count) as usize).min(values.len() - 1)]
        };
        // Numbers that were stored in `f32` have their decimals only to its precision.
        let is_single = values
            .iter()
            .all(|value| f64::from(*value as f32) == *value);
        let exact = |decimals: &u8| {
            values.iter().all(|value| {
                let near = rounded(*value, *decimals);
                value.abs() < 1e15
                    && ((near - value).abs() <= 1e-14 * value.abs()
                        || is_single && near as f32 == *value as f32)
            })
        };
        let kind = Kind::Numbers {
            quantiles: (0..KNOTS).map(quantile).collect(),
            reach,
            decimals: (0..=MAX_DECIMALS).find(exact),
            percent,
        };
        Self { name, kind }
    }

    /// From `values` that are indices into `levels`.
    pub(crate) fn of_categories(name: String, values: &[f64], levels: Vec<String>) -> Self {
        let mut counts = vec![0.0; levels.len()];
        values
            .iter()
            .for_each(|level| counts[*level as usize] += 1.0);
        let shares = counts
            .iter()
            .map(|count| count / values.len() as f64)
            .collect();
        Self {
            name,
            kind: Kind::Categories { levels, shares },
        }
    }

    /// Each category's share of the rows, if it has such.
    pub(crate) fn shares(&self) -> Option<&[f64]> {
        match &self.kind {
            Kind::Categories { shares, .. } => Some(shares),
            Kind::Numbers { .. } => None,
        }
    }

    /// The categories, if it has such.
    pub fn levels(&self) -> Option<&[String]> {
        match &self.kind {
            Kind::Categories { levels, .. } => Some(levels),
            Kind::Numbers { .. } => None,
        }
    }

    /// The number of its coordinates.
    pub(crate) fn width(&self) -> usize {
        self.levels().map_or(1, <[_]>::len)
    }

    /// Whether it is what the constructors make. A checkpoint may hold anything.
    pub(crate) fn is_whole(&self) -> bool {
        match &self.kind {
            Kind::Numbers {
                quantiles, reach, ..
            } => quantiles.len() >= 2 && *reach > 0.0,
            Kind::Categories { levels, shares } => {
                !levels.is_empty() && levels.len() == shares.len()
            }
        }
    }

    /// Writes the coordinates of a number, or of a category's index, over zeros.
    pub(crate) fn encode(&self, value: f64, coordinates: &mut [f32]) {
        let Kind::Numbers {
            quantiles, reach, ..
        } = &self.kind
        else {
            coordinates[value as usize] = INDICATOR;
            return;
        };
        let last = quantiles.len() - 1;
        let logit = |knot: f64| reach * (2.0 * knot / last as f64 - 1.0);
        let (below, upto) = (
            quantiles.partition_point(|knot| *knot < value),
            quantiles.partition_point(|knot| *knot <= value),
        );
        let logit = if below < upto {
            // Ties take the middle of their ranks.
            let rank = (logistic(logit(below as f64)) + logistic(logit((upto - 1) as f64))) / 2.0;
            (rank / (1.0 - rank)).ln()
        } else if below == 0 || below > last {
            logit(below.min(last) as f64)
        } else {
            let [low, high] = [quantiles[below - 1], quantiles[below]];
            logit((below - 1) as f64 + (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0))
        };
        coordinates[0] = (logit / deviation()) as f32;
    }

    /// The number that has this share of the column below it.
    pub(crate) fn quantile(&self, rank: f64) -> f64 {
        let Kind::Numbers {
            quantiles,
            reach,
            decimals,
            ..
        } = &self.kind
        else {
            return 0.0;
        };
        let last = quantiles.len() - 1;
        let place =
            (((rank / (1.0 - rank)).ln() / reach + 1.0) / 2.0).clamp(0.0, 1.0) * last as f64;
        let knot = (place as usize).min(last - 1);
        let ([low, high], mut share) =
            ([quantiles[knot], quantiles[knot + 1]], place - knot as f64);
        // Between two ties, such as the codes 10 and 20, the data has nothing.
        let is_tie = |a: usize, b: usize| quantiles.get(a) == quantiles.get(b);
        if low == high || is_tie(knot.wrapping_sub(1), knot) && is_tie(knot + 1, knot + 2) {
            share = share.round();
        }
        let value = low * (1.0 - share) + high * share;
        decimals.map_or(value, |decimals| rounded(value, decimals))
    }

    /// Where a number lies in the column's range, from 0 to 1.
    pub(crate) fn share_of_range(&self, value: f64) -> f64 {
        match &self.kind {
            Kind::Numbers { quantiles, .. } => {
                let [low, high] =
                    [quantiles[0], quantiles[quantiles.len() - 1]].map(|end| end / 2.0);
                if high > low {
                    (value / 2.0 - low) / (high - low)
                } else {
                    0.0
                }
            }
            Kind::Categories { .. } => value,
        }
    }

    /// A number, or a category's index, as the table would have it.
    pub fn cell(&self, value: f64) -> Cell<'_> {
        match &self.kind {
            Kind::Categories { levels, .. } => Cell::Text(&levels[value as usize]),
            Kind::Numbers {
                percent: true,
                decimals,
                ..
            } => {
                let decimals = decimals.unwrap_or(MAX_DECIMALS).saturating_sub(2);
                Cell::Number(format!("{}%", rounded(100.0 * value, decimals)))
            }
            Kind::Numbers {
                decimals: Some(_), ..
            } => Cell::Number(value.to_string()),
            // In this range the text is the same, and comes several times as fast.
            Kind::Numbers { .. } if (1e-4..1e16).contains(&value.abs()) => {
                Cell::Number(zmij::Buffer::new().format_finite(value).to_owned())
            }
            Kind::Numbers { .. } => Cell::Number(format!("{value:?}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn values_come_back_and_nothing_leaves_the_range(
            cents in prop::collection::vec(prop_oneof![Just(0), -999..99_999i32], 2..600),
            stray in 1e-9..1.0f64,
        ) {
            let values: Vec<_> = cents.iter().map(|cents| f64::from(*cents) / 100.0).collect();
            let column = Column::of_numbers(String::new(), values.clone(), false);
            for value in &values {
                let mut coordinate = [0.0];
                column.encode(*value, &mut coordinate);
                prop_assert!((column.quantile(logistic(f64::from(coordinate[0]) * deviation())) - value).abs() < 0.011, "{value}");
            }
            let decoded = column.quantile(stray);
            prop_assert!((0.0..=1.0).contains(&column.share_of_range(decoded)));
            prop_assert_eq!(decoded, rounded(decoded, 2));
        }
    }
}
