//! One table's usable columns.

use crate::choice::{Choice, left_out_note};
use crate::table::{NAMES_ROWS, row_major};
use crate::{Error, Table};

/// The numbers and categories of one table, free of faults.
#[derive(Clone, Debug)]
pub struct Fields {
    /// At least one, all of one length.
    pub columns: Vec<Field>,
    /// Without a header, the columns are named by their number from 1.
    pub has_header: bool,
    /// What was left out, and anything else that the user should know, as sentences.
    pub notes: Vec<String>,
}

/// One column.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Finite numbers, or indices into `levels`.
    pub values: Vec<f64>,
    /// The categories of a text column.
    pub levels: Option<Vec<String>>,
    /// Whether its cells had a % sign, so that 50% is 0.5 here.
    pub in_percent: bool,
}

impl Fields {
    /// Takes `only` these columns, or else all but indices, dates and text that names rows.
    pub fn new(mut table: Table, only: &[String]) -> Result<Self, Error> {
        let mut choice = Choice::default();
        choice.apply(&mut table, only, None, None)?;
        let names = table.columns.extract_if(.., |column| {
            only.is_empty() && !column.declared && column.names_rows()
        });
        choice
            .left_out
            .extend(names.map(|column| (column.name, NAMES_ROWS)));
        if table.columns.is_empty() {
            return Err(Error::file(
                &table.name,
                "it has no column of numbers or categories to use",
            ));
        }
        for column in &table.columns {
            if let Some((row, cause)) = &column.fault {
                return Err(table.fault(*row, Some(&column.name), cause));
            }
        }
        let left_out = choice.left_out.iter().map(left_out_note);
        let fields = table.columns.into_iter().map(|column| Field {
            name: column.name,
            values: column.values,
            levels: column.levels,
            in_percent: column.unit == Some('%'),
        });
        Ok(Self {
            columns: fields.collect(),
            has_header: table.has_header,
            notes: left_out.chain(choice.notes).chain(table.notes).collect(),
        })
    }

    /// The rows' values, one row after another.
    pub fn values(&self) -> Vec<f64> {
        row_major(&Vec::from_iter(
            self.columns.iter().map(|column| &column.values[..]),
        ))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns[0].values.len()
    }
}
