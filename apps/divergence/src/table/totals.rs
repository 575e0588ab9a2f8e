//! Rows at a table's end that sum up the others, and are no samples.

use super::Column;

const LABELS: [&str; 6] = ["total", "totals", "sum", "grand total", "average", "mean"];
/// Totals are looked for in this many last rows. By their values, they need this many above them.
const LAST_ROWS: usize = 3;
const LEAST_ROWS: usize = 5;
/// A total may be of numbers that were rounded afterwards.
const ROUNDING: f64 = 1e-3;

/// The index of such a row.
pub(super) fn find(columns: &[Column]) -> Option<usize> {
    let rows = columns.first()?.values.len();
    let mut candidates = rows.saturating_sub(LAST_ROWS).max(LEAST_ROWS)..rows;
    let summed = candidates.find(|row| sums_up(columns, *row));
    summed.or((rows > 0 && columns.iter().take(2).any(ends_in_a_label)).then(|| rows - 1))
}

/// Whether `row` is the sum of those above in most columns of numbers, and far beyond them in one.
fn sums_up(columns: &[Column], row: usize) -> bool {
    let numeric = || {
        columns
            .iter()
            .filter(|column| column.levels.is_none() && !column.values[row].is_nan())
    };
    let stands_out = |column: &Column| {
        column.values[..row]
            .iter()
            .all(|x| x.is_nan() || 2.0 * x.abs() < column.values[row].abs())
    };
    let is_sum = |column: &&Column| {
        let sum: f64 = column.values[..row].iter().filter(|x| !x.is_nan()).sum();
        (sum - column.values[row]).abs() <= ROUNDING * sum.abs()
    };
    numeric()
        .filter(|column| stands_out(column))
        .any(|column| is_sum(&column))
        && 3 * numeric().filter(is_sum).count() >= numeric().count()
}

fn ends_in_a_label(column: &Column) -> bool {
    let Column { values, levels, .. } = column.texts.as_deref().unwrap_or(column);
    let (Some(levels), Some((last, above))) = (levels, values.split_last()) else {
        return false;
    };
    let label = levels[*last as usize].trim_end_matches(':');
    LABELS.iter().any(|word| label.eq_ignore_ascii_case(word)) && !above.contains(last)
}
