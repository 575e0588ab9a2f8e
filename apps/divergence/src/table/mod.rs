//! One file's columns.

mod cells;
mod column;
mod delimited;
mod layout;
mod npy;
mod records;
mod totals;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use rayon::prelude::*;

pub(crate) use self::column::{Column, NAMES_ROWS};
use crate::{Error, Field};

/// A file is held in memory, unzipped.
const MAX_BYTES: u64 = 16_000_000_000;
const MAX_COLUMNS: usize = 1_000_000;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The rows of a CSV, TSV or `.npy` file. Faults in a column are errors only if it is used.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) name: String,
    /// Without a header, the columns are named by their number from 1.
    pub(crate) has_header: bool,
    pub(crate) columns: Vec<Column>,
    /// Each row's line in a text file. Empty for other tables.
    pub(crate) lines: Vec<u64>,
    /// What the reader decided that the user should know.
    pub(crate) notes: Vec<String>,
}

impl Table {
    /// Reads the file at `path`. `header` says whether a text file has one; `None` works it out.
    pub fn read(path: &Path, header: Option<bool>) -> Result<Self, Error> {
        Self::read_with_codes(path, header, &[])
    }

    /// As [`read`](Self::read). The `codes` are the names or numbers of columns that hold
    /// categories, such as 1, 2 and X.
    pub fn read_with_codes(
        path: &Path,
        header: Option<bool>,
        codes: &[String],
    ) -> Result<Self, Error> {
        let name = path.display().to_string();
        let bytes =
            contents(path).map_err(|cause| Error::file(format!("cannot read {name}"), cause))?;
        let mut table = Self::parse(name, &bytes, header)?;
        let codes: Vec<_> = codes
            .iter()
            .map(|name| crate::choice::find(&table, name))
            .collect::<Result<_, _>>()?;
        if !codes.is_empty() && !table.lines.is_empty() {
            // As numbers, 1.1 and 1.10 have become one, and so have long codes.
            return delimited::parse(table.name, &bytes, header, &codes);
        }
        for (_, column) in table
            .columns
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| codes.contains(index))
        {
            let cells: Vec<_> = column.values.iter().map(f64::to_string).collect();
            *column =
                Column::text(column.name.clone(), cells.iter().map(String::as_str)).into_codes();
        }
        Ok(table)
    }

    /// As [`read`](Self::read), from the `bytes` of a file called `name`.
    pub fn parse(name: String, bytes: &[u8], header: Option<bool>) -> Result<Self, Error> {
        let table = if bytes.starts_with(npy::MAGIC) {
            let columns = npy::columns(bytes).map_err(|cause| Error::file(&name, cause))?;
            Self {
                name,
                has_header: false,
                columns,
                lines: Vec::new(),
                notes: Vec::new(),
            }
        } else {
            delimited::parse(name, bytes, header, &[])?
        };
        match table.rows() {
            0 => Err(Error::file(table.name, "it has no rows of data")),
            _ => Ok(table),
        }
    }

    /// A table of named columns of numbers.
    pub fn from_columns<N: ToString>(
        name: &str,
        columns: impl IntoIterator<Item = (N, Vec<f64>)>,
    ) -> Self {
        let field = |(name, values): (N, _)| Field {
            name: name.to_string(),
            values,
            levels: None,
            in_percent: false,
        };
        Self::from_fields(name, columns.into_iter().map(field), true)
    }

    /// A table of numbers and categories. Without a header, its columns pair up by position.
    pub fn from_fields(
        name: &str,
        fields: impl IntoIterator<Item = Field>,
        has_header: bool,
    ) -> Self {
        let column = |Field {
                          name,
                          values,
                          levels,
                          in_percent,
                      }| Column {
            levels,
            unit: in_percent.then_some('%'),
            ..Column::numeric(name, values)
        };
        Self {
            name: name.to_owned(),
            has_header,
            columns: fields.into_iter().map(column).collect(),
            lines: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.len())
    }

    /// An error at `row`, counted from 0, and at `column` if that is given.
    pub(crate) fn fault(&self, row: usize, column: Option<&str>, cause: impl ToString) -> Error {
        let line = self
            .lines
            .get(row)
            .map(|line| format!(" (line {line})"))
            .unwrap_or_default();
        let column = column
            .map(|name| format!(", column `{name}`"))
            .unwrap_or_default();
        let faulty = self
            .columns
            .iter()
            .filter(|column| column.values[row].is_nan());
        let advice = if row == 0 && !line.is_empty() && faulty.count() > 1 {
            ". If this row holds units, or there is a title or a second header, remove that"
        } else {
            ""
        };
        Error::file(
            format!("{}, row {}{line}{column}", self.name, row + 1),
            cause.to_string() + advice,
        )
    }
}

/// The bytes of the file at `path`, unzipped if it is gzipped.
fn contents(path: &Path) -> io::Result<Vec<u8>> {
    let bounded = |input: &mut dyn Read, size: u64| {
        let mut bytes = Vec::new();
        if size <= MAX_BYTES {
            bytes.try_reserve_exact(size as usize)?;
            input.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        }
        match size.max(bytes.len() as u64) {
            ..=MAX_BYTES => Ok(bytes),
            _ => Err(io::Error::other("a table can have up to 16 GB")),
        }
    };
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    let bytes = bounded(&mut file, size)?;
    if bytes.starts_with(&GZIP_MAGIC) {
        return bounded(&mut MultiGzDecoder::new(&bytes[..]), 0);
    }
    Ok(bytes)
}

/// Equally long `columns` as rows, one after another.
pub(crate) fn row_major(columns: &[&[f64]]) -> Vec<f64> {
    // Few enough rows at a time that they stay in cache while each column passes.
    const ROWS: usize = 64;
    let width = columns.len();
    let mut rows = vec![0.0; width * columns[0].len()];
    let blocks = rows
        .par_chunks_mut(ROWS * width)
        .with_min_len(1 + 1_024 / width);
    blocks.enumerate().for_each(|(block, rows)| {
        for (axis, column) in columns.iter().enumerate() {
            let values = rows[axis..]
                .iter_mut()
                .step_by(width)
                .zip(&column[block * ROWS..]);
            values.for_each(|(slot, value)| *slot = *value);
        }
    });
    rows
}
