//! Rows at a table's end that sum up the others, and are no samples.

use super::Column;

const SUM_LABELS: [&str; 4] = ["total", "totals", "sum", "grand total"];
const MEAN_LABELS: [&str; 3] = ["average", "mean", "all"];
/// Totals are looked for in this many last rows. By their values, they need this many above them.
const LAST_ROWS: usize = 3;
const LEAST_ROWS: usize = 5;
/// A total may be of numbers that were rounded afterwards, and a mean is usually rounded itself.
const SUM_ROUNDING: f64 = 1e-3;
const MEAN_ROUNDING: f64 = 1e-2;
/// Smaller counts add up to the next one by chance.
const LEAST_COUNT: f64 = 100.0;

/// The index of such a row.
pub(super) fn find(columns: &[Column]) -> Option<usize> {
    let last = columns.first()?.values.len().checked_sub(1)?;
    let is_labelled =
        |labels: &[&str]| columns.iter().take(2).any(|column| ends_in(column, labels));
    let is_mean = || {
        in_half(columns, last, |above, value| {
            last >= LEAST_ROWS && is_near(sum(above) / last as f64, value, MEAN_ROUNDING)
        })
    };
    let summed = ((last + 1).saturating_sub(LAST_ROWS).max(LEAST_ROWS)..=last)
        .find(|row| sums_up(columns, *row));
    summed.or((is_labelled(&SUM_LABELS) || is_labelled(&MEAN_LABELS) && is_mean()).then_some(last))
}

/// Whether `row` is the sum of those above in half of the columns, and far beyond them in one.
fn sums_up(columns: &[Column], row: usize) -> bool {
    let is_sum = |above: &[f64], value| is_near(sum(above), value, SUM_ROUNDING);
    let stands_out = |(above, value): (&[f64], f64)| {
        (value.abs() >= LEAST_COUNT || value.fract() != 0.0)
            && above
                .iter()
                .all(|x| x.is_nan() || 2.0 * x.abs() < value.abs())
            && is_sum(above, value)
    };
    numbers(columns, row).any(stands_out) && in_half(columns, row, is_sum)
}

/// For each column with a number in `row`: the numbers above, and that one.
fn numbers(columns: &[Column], row: usize) -> impl Iterator<Item = (&[f64], f64)> + Clone {
    let numeric = columns
        .iter()
        .filter(move |column| column.levels.is_none() && !column.values[row].is_nan());
    numeric.map(move |column| (&column.values[..row], column.values[row]))
}

fn in_half(columns: &[Column], row: usize, holds: impl Fn(&[f64], f64) -> bool) -> bool {
    let holding = numbers(columns, row)
        .filter(|(above, value)| holds(above, *value))
        .count();
    holding > 0 && 2 * holding >= numbers(columns, row).count()
}

fn sum(values: &[f64]) -> f64 {
    values.iter().filter(|x| !x.is_nan()).sum()
}

fn is_near(exact: f64, value: f64, share: f64) -> bool {
    (exact - value).abs() <= share * exact.abs()
}

/// Whether one of `labels` is the column's last cell, and no other.
fn ends_in(column: &Column, labels: &[&str]) -> bool {
    let Column { values, levels, .. } = column.texts.as_deref().unwrap_or(column);
    let (Some(levels), Some((last, above))) = (levels, values.split_last()) else {
        return false;
    };
    let label = levels[*last as usize].trim_end_matches(':');
    labels.iter().any(|word| label.eq_ignore_ascii_case(word)) && !above.contains(last)
}
