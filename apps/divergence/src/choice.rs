//! Which of a table's columns are used.

use foldhash::HashSet;
use unicode_normalization::UnicodeNormalization;

use crate::table::Column;
use crate::{Error, Table};

const INDEX_NAMES: [&str; 5] = ["id", "index", "idx", "#", "level_0"];
/// An unnamed first column that counts up over this many rows is taken for an index.
const INDEX_ROWS: usize = 10;

/// The sentence that tells the user of a column that was left out.
pub fn left_out_note((name, reason): &(String, &str)) -> String {
    format!("Left out `{name}`: it is {reason}.")
}

/// What the user should know about the choices made so far.
#[derive(Default)]
pub(crate) struct Choice {
    pub left_out: Vec<(String, &'static str)>,
    pub notes: Vec<String>,
    /// The keys of columns with ISO dates in some table. A spreadsheet may have respelled the other's.
    dates: HashSet<String>,
}

impl Choice {
    /// For `tables` whose columns pair up by name.
    pub fn among(tables: &[Table]) -> Self {
        let columns = tables.iter().flat_map(|table| &table.columns);
        Self {
            dates: columns.filter(|column| is_date(column)).map(key).collect(),
            ..Self::default()
        }
    }

    /// Keeps `only` these columns, or else all but the `weight`, indices, dates and `unwanted` text.
    pub fn apply(
        &mut self,
        table: &mut Table,
        only: &[String],
        weight: Option<usize>,
        unwanted: Option<&dyn Fn(&Column) -> bool>,
    ) -> Result<(), Error> {
        let Self {
            left_out,
            notes,
            dates,
        } = self;
        let mut chosen: Vec<_> = only
            .iter()
            .map(|name| find(table, name))
            .collect::<Result<_, _>>()?;
        for (index, column) in table
            .columns
            .iter()
            .enumerate()
            .filter(|(index, _)| only.is_empty() && Some(*index) != weight)
        {
            let text = column.levels.is_some() && unwanted.is_some_and(|unwanted| unwanted(column));
            let reason = if column.declared && unwanted.is_none() {
                None
            } else if is_index(table, index) {
                Some("an index")
            } else if is_date(column) || dates.contains(&key(column)) {
                Some("a date")
            } else {
                text.then_some("text")
            };
            let name = if column.name.is_empty() {
                format!("column {}", index + 1)
            } else {
                column.name.clone()
            };
            match reason {
                Some(reason) if !left_out.contains(&(name.clone(), reason)) => {
                    left_out.push((name, reason))
                }
                Some(_) => {}
                None if table.columns.len() > 1 && rises(column) => {
                    notes.push(format!("`{name}` in {} counts up like an index, and is used. --columns can leave it out.", table.name));
                    chosen.push(index);
                }
                None => chosen.push(index),
            }
        }
        let mut all: Vec<_> = std::mem::take(&mut table.columns)
            .into_iter()
            .map(Some)
            .collect();
        table.columns = chosen
            .into_iter()
            .filter_map(|index| all[index].take())
            .collect();
        if table.columns.is_empty() {
            return Err(Error::file(
                &table.name,
                "it has no column of numbers to use",
            ));
        }
        Ok(())
    }
}

/// What two names must share to mean the same column.
pub(crate) fn key(column: &Column) -> String {
    fold(&column.name)
}

fn fold(name: &str) -> String {
    canonical(&name.to_lowercase())
}

/// Text that looks the same is the same, however its accents and spaces were saved.
pub(crate) fn canonical(text: &str) -> String {
    Vec::from_iter(text.split_whitespace())
        .join(" ")
        .nfc()
        .collect()
}

pub(crate) fn find(table: &Table, name: &str) -> Result<usize, Error> {
    let exact = table.columns.iter().position(|column| column.name == name);
    let named = exact.or_else(|| {
        table
            .columns
            .iter()
            .position(|column| key(column) == fold(name))
    });
    let numbered = || {
        name.parse::<usize>()
            .ok()?
            .checked_sub(1)
            .filter(|index| *index < table.columns.len())
    };
    named.or_else(numbered).ok_or_else(|| {
        Error::file(
            &table.name,
            format!("it has no column `{name}`, only {}", list(&table.columns)),
        )
    })
}

pub(crate) fn list(columns: &[Column]) -> String {
    let names: Vec<_> = columns
        .iter()
        .take(12)
        .map(|column| format!("`{}`", column.name))
        .collect();
    names.join(", ")
        + if columns.len() > names.len() {
            ", …"
        } else {
            ""
        }
}

/// Whether it holds whole numbers that rise from row to row, as an index does after filtering.
fn rises(column: &Column) -> bool {
    let step = |pair: &[f64]| pair[1] > pair[0] && pair[1].fract() == 0.0;
    column.levels.is_none() && column.values.len() > 3 && column.values.windows(2).all(step)
}

/// Whether it holds ISO dates, in which any two periods differ.
fn is_date(column: &Column) -> bool {
    let date = |text: &String| {
        matches!(
            text.as_bytes(),
            [
                b'1' | b'2',
                _,
                _,
                _,
                b'-',
                b'0' | b'1',
                _,
                b'-',
                b'0'..=b'3',
                ..
            ]
        )
    };
    column
        .levels
        .as_ref()
        .is_some_and(|levels| levels.iter().all(date))
}

/// The same for dates such as 31.12.2026, 12/31/26 and 2026/12/31, unless they are declared as codes.
pub(crate) fn is_local_date(column: &Column) -> bool {
    let is_date = |text: &String, count: usize| {
        let parts: Option<Vec<u16>> = text.split(' ').next().and_then(|day| {
            day.split(['.', '/', '-'])
                .map(|part| part.parse().ok())
                .collect()
        });
        let is_day = |a: u16, b: u16| (1..=12).contains(&a.min(b)) && a.max(b) <= 31;
        match parts.as_deref() {
            Some(&[1900..2100, a, b] | &[a, b, 1900..2100]) => is_day(a, b),
            // A few without their centuries may as well be ratios.
            Some(&[a, b, ..100]) => is_day(a, b) && text.contains('/') && count > 7,
            _ => false,
        }
    };
    let levels = column.levels.as_ref().filter(|_| !column.declared);
    levels.is_some_and(|levels| levels.iter().all(|text| is_date(text, levels.len())))
}

fn counts_up(column: &Column) -> bool {
    column.levels.is_none()
        && column.values.len() >= INDEX_ROWS
        && column
            .values
            .windows(2)
            .all(|pair| pair[1] == pair[0] + 1.0)
}

fn is_index(table: &Table, index: usize) -> bool {
    let (column, name) = (&table.columns[index], key(&table.columns[index]));
    let whole = column
        .values
        .iter()
        .all(|value| value.is_nan() || value.fract() == 0.0);
    let suffixed = name.ends_with("_id") || name.ends_with(" id") || column.name.ends_with("Id");
    let named = INDEX_NAMES.contains(&name.as_str()) || suffixed;
    let unnamed = name.is_empty() || name.starts_with("unnamed: ");
    table.columns.len() > 1
        && if table.has_header {
            unnamed || named && whole
        } else {
            index == 0 && counts_up(column)
        }
}
