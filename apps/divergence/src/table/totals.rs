//! Rows at a table's end that sum up the others, and are no samples.

use super::Column;

const SUM_LABELS: [&str; 4] = ["total", "totals", "sum", "grand total"];
/// These may as well be categories.
const OTHER_LABELS: [&str; 3] = ["average", "mean", "all"];
/// Totals are looked for in this many last rows. Without a label, they need this many above them.
const LAST_ROWS: usize = 3;
const LEAST_ROWS: usize = 5;
/// A total may be of numbers that were rounded afterwards.
const ROUNDING: f64 = 1e-3;
/// Smaller counts add up to the next one by chance.
const LEAST_COUNT: f64 = 100.0;

/// The index of such a row.
pub(super) fn find(columns: &[Column]) -> Option<usize> {
    let last = columns.first()?.values.len().checked_sub(1)?;
    let is_summary = |row: &usize| {
        let has = |labels: &[&str]| {
            columns
                .iter()
                .take(2)
                .any(|column| is_labelled(column, *row, labels))
        };
        let is_sum_or_mean =
            || *row > 1 && (in_half(columns, *row, is_sum) || in_half(columns, *row, is_mean));
        *row >= LEAST_ROWS && sums_up(columns, *row)
            || has(&SUM_LABELS) && (*row == last || is_sum_or_mean())
            || has(&OTHER_LABELS) && is_sum_or_mean()
    };
    ((last + 1).saturating_sub(LAST_ROWS)..=last).find(is_summary)
}

/// Whether `row` is the sum of those above in half of the columns, and far beyond them in one.
fn sums_up(columns: &[Column], row: usize) -> bool {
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

fn is_sum(above: &[f64], value: f64) -> bool {
    (sum(above) - value).abs() <= ROUNDING * value.abs()
}

/// A mean is rounded itself, to the decimals that it shows.
fn is_mean(above: &[f64], value: f64) -> bool {
    let units = [1.0, 0.1, 0.01, 0.001];
    let unit = units
        .into_iter()
        .find(|unit| (value / unit - (value / unit).round()).abs() < 1e-6);
    (sum(above) / above.len() as f64 - value).abs()
        <= 0.5 * unit.unwrap_or(0.001) + ROUNDING * value.abs()
}

/// Whether one of `labels` is the column's cell in `row`, and none above it.
fn is_labelled(column: &Column, row: usize, labels: &[&str]) -> bool {
    let Column { values, levels, .. } = column.texts.as_deref().unwrap_or(column);
    levels.as_ref().is_some_and(|levels| {
        let label = levels[values[row] as usize].trim_end_matches(':');
        labels.iter().any(|word| label.eq_ignore_ascii_case(word))
            && !values[..row].contains(&values[row])
    })
}
