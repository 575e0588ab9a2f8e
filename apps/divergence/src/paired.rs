//! Two tables with their columns chosen and lined up.

use foldhash::{HashMap, HashSet};
use sobolev_cpu::transport::{self, Cloud, Cost, Fault, Problem};

use crate::choice::{Choice, find, key, list};
use crate::table::{Column, row_major};
use crate::{Error, Table};

/// Which columns to use. A column is given by its name or by its number from 1.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    /// Exactly these. If empty, all that are fit for the purpose.
    pub only: Vec<String>,
    /// The column of the rows' weights.
    pub weights: Option<String>,
}

/// Two tables with the same columns in the same order, free of faults.
#[derive(Clone, Debug)]
pub struct Paired {
    pub(crate) tables: [Table; 2],
    pub(crate) weights: Option<[Vec<f64>; 2]>,
    /// The columns that were left out, each with the reason.
    pub left_out: Vec<(String, &'static str)>,
    /// Anything else that the user should know, as sentences.
    pub notes: Vec<String>,
}

impl Paired {
    /// Pairs the columns of numbers, as coordinates.
    pub fn numeric(tables: [Table; 2], columns: &Columns) -> Result<Self, Error> {
        Self::new(tables, columns, false)
    }

    /// Pairs the columns of numbers and of text.
    pub fn mixed(tables: [Table; 2], columns: &Columns) -> Result<Self, Error> {
        Self::new(tables, columns, true)
    }

    fn new(mut tables: [Table; 2], columns: &Columns, with_text: bool) -> Result<Self, Error> {
        let numeric: HashSet<_> = tables
            .iter()
            .flat_map(|table| &table.columns)
            .filter(|column| column.levels.is_none())
            .map(key)
            .collect();
        let by_name = tables.iter().all(|table| table.has_header);
        let mut choice = if by_name {
            Choice::among(&tables)
        } else {
            Choice::default()
        };
        let mut weights = Vec::new();
        for name in columns.only.iter().chain(&columns.weights) {
            unless_ambiguous(&tables, name)?;
        }
        for table in &mut tables {
            if table.rows() == 0 {
                return Err(Error::file(&table.name, "it has no rows of data"));
            } else if table
                .columns
                .iter()
                .any(|column| column.values.len() != table.rows())
            {
                return Err(Error::file(&table.name, "its columns must have one length"));
            }
            let weight = columns
                .weights
                .as_ref()
                .map(|name| find(table, name))
                .transpose()?;
            weights.extend(
                weight
                    .map(|index| checked_weights(table, index))
                    .transpose()?,
            );
            // Text under a name that has numbers in the other table is a fault, reported below.
            let is_unwanted = |text: &Column| !(by_name && numeric.contains(&key(text)));
            choice.apply(
                table,
                &columns.only,
                weight,
                (!with_text).then_some(&is_unwanted),
            )?;
        }
        let Choice {
            left_out,
            mut notes,
            ..
        } = choice;
        // Columns that were chosen by number may have other names, and then pair up by position.
        let [a, b] = tables
            .each_ref()
            .map(|table| table.columns.iter().map(key).collect::<HashSet<_>>());
        line_up(&mut tables, by_name && (columns.only.is_empty() || a == b))?;
        if with_text {
            let [a, b] = &mut tables;
            a.columns
                .iter_mut()
                .zip(&mut b.columns)
                .for_each(|(a, b)| share_categories([a, b]));
        }
        notes.extend(tables.iter().flat_map(|table| table.notes.clone()));
        let same = |row| {
            tables[0]
                .columns
                .iter()
                .zip(&tables[1].columns)
                .all(|(a, b)| a.values.get(row) == b.values.get(row))
        };
        if tables
            .iter()
            .all(|table| !table.has_header && !table.lines.is_empty())
            && same(0)
            && !same(1)
        {
            notes.push("Both files start with the same row, which is read as data. If it is a header, say --header yes.".to_owned());
        }
        for (index, (a, b)) in tables[0].columns.iter().zip(&tables[1].columns).enumerate() {
            for table in &tables {
                let Column {
                    name,
                    levels,
                    fault,
                    values,
                    ..
                } = &table.columns[index];
                if let Some((row, cause)) = fault {
                    return Err(table.fault(*row, Some(name), cause));
                } else if let Some(levels) = levels
                    .as_ref()
                    .filter(|_| !with_text || a.levels.is_none() || b.levels.is_none())
                {
                    let row = values
                        .iter()
                        .position(|level| levels[*level as usize].parse::<f64>().is_err())
                        .unwrap_or(0);
                    return Err(table.fault(
                        row,
                        Some(name),
                        format!("`{}` is not a number", levels[values[row] as usize]),
                    ));
                }
            }
            // An amount is the same without its currency, but 0.5 could be 50% or 0.5%.
            let matters = |unit: &char| *unit == '%' || a.unit.is_some() && b.unit.is_some();
            if let Some(unit) = a
                .unit
                .or(b.unit)
                .filter(|unit| a.unit != b.unit && matters(unit))
            {
                let [with, without] = [a.unit != Some(unit), a.unit == Some(unit)]
                    .map(|side| &tables[usize::from(side)].name);
                return Err(Error::Mismatch(format!(
                    "column `{}` has {unit} signs in {with} and none in {without}, so their units may differ: write both the same way",
                    a.name
                )));
            }
        }
        Ok(Self {
            tables,
            weights: weights.try_into().ok(),
            left_out,
            notes,
        })
    }

    /// Whether either table has a header.
    pub fn has_header(&self) -> bool {
        self.tables.iter().any(|table| table.has_header)
    }

    /// The columns' names: the first table's, unless only the second has a header.
    pub fn names(&self) -> Vec<&str> {
        let named = self
            .tables
            .iter()
            .find(|table| table.has_header)
            .unwrap_or(&self.tables[0]);
        named
            .columns
            .iter()
            .map(|column| column.name.as_str())
            .collect()
    }

    /// One table's points, row-major. `side` is 0 or 1.
    pub fn points(&self, side: usize) -> Vec<f64> {
        let columns = self.tables[side].columns.iter();
        row_major(&Vec::from_iter(columns.map(|column| &column.values[..])))
    }

    /// One table's weights as they were given, if it has any.
    pub fn weights(&self, side: usize) -> Option<&[f64]> {
        self.weights.as_ref().map(|weights| &weights[side][..])
    }

    /// The transport problem between the tables' rows.
    pub fn problem(&self, cost: Cost) -> Result<Problem, Error> {
        let points = [0, 1].map(|side| self.points(side));
        let [x, y] = self.clouds(&points);
        Problem::new(x, y, cost).map_err(|error| self.located(error.into()))
    }

    /// Both tables' [`points`](Self::points), with their weights.
    pub(crate) fn clouds<'a>(&'a self, points: &'a [Vec<f64>; 2]) -> [Cloud<'a, f64>; 2] {
        [0, 1].map(|side| {
            let cloud = Cloud::new(&points[side], self.tables[0].columns.len());
            self.weights(side)
                .map_or(cloud, |weights| cloud.with_weights(weights))
        })
    }

    /// `error`, with its place in a table where it has one.
    pub(crate) fn located(&self, error: Error) -> Error {
        match error {
            Error::Transport(transport::Error::Cloud(side, Fault::Origin(row))) => {
                self.tables[side as usize].fault(row, None, "a row of zeros has no cosine")
            }
            other => other,
        }
    }
}

/// A number that is a name in one file would be a position in a file without a header.
fn unless_ambiguous(tables: &[Table; 2], name: &str) -> Result<(), Error> {
    let ([a, b], Ok(number)) = (tables, name.parse::<usize>()) else {
        return Ok(());
    };
    let [named, plain] = if a.has_header { [a, b] } else { [b, a] };
    match named.columns.iter().position(|column| column.name == name) {
        Some(index) if named.has_header && !plain.has_header && index + 1 != number => {
            Err(Error::Mismatch(format!(
                "`{name}` is the name of column {} in {}, and would mean column {number} in {}: give both files the same header",
                index + 1,
                named.name,
                plain.name
            )))
        }
        _ => Ok(()),
    }
}

/// Beside a column of text, one without any number is a category such as `None` throughout.
fn share_categories(pair: [&mut Column; 2]) {
    for side in 0..2 {
        if pair[1 - side].levels.is_some()
            && pair[side].values.iter().all(|value| value.is_nan())
            && let Some(texts) = pair[side].texts.take()
        {
            *pair[side] = Column {
                name: std::mem::take(&mut pair[side].name),
                ..*texts
            };
        }
    }
}

fn checked_weights(table: &Table, index: usize) -> Result<Vec<f64>, Error> {
    let Column {
        name,
        values,
        levels,
        fault,
        ..
    } = &table.columns[index];
    match (
        fault,
        levels,
        sobolev_core::transport::checked_total(values.iter().copied()),
    ) {
        (Some((row, cause)), ..) => Err(table.fault(*row, Some(name), cause)),
        (_, Some(_), _) => Err(table.fault(0, Some(name), "weights must be numbers")),
        (.., Err(Fault::Weight(row))) => {
            Err(table.fault(row, Some(name), "a weight must not be negative"))
        }
        (.., Err(fault)) => Err(Error::file(
            format!("{}, column `{name}`", table.name),
            fault,
        )),
        _ => Ok(values.clone()),
    }
}

/// Puts the second table's columns into the first's order.
fn line_up([a, b]: &mut [Table; 2], by_name: bool) -> Result<(), Error> {
    if by_name
        && !a
            .columns
            .iter()
            .map(|column| &column.name)
            .eq(b.columns.iter().map(|column| &column.name))
    {
        let [in_a, in_b] = [&*a, &*b].map(|table| {
            table
                .columns
                .iter()
                .map(key)
                .zip(0..)
                .collect::<HashMap<_, usize>>()
        });
        for (table, own, other, others) in [(&*a, &in_a, &*b, &in_b), (&*b, &in_b, &*a, &in_a)] {
            if let Some(column) = table
                .columns
                .iter()
                .zip(0..)
                .find(|(column, index)| own[&key(column)] != *index)
            {
                return Err(Error::file(
                    &table.name,
                    format!("two columns are called `{}`", column.0.name),
                ));
            } else if let Some(column) = table
                .columns
                .iter()
                .find(|column| !others.contains_key(&key(column)))
            {
                let (name, other, found) = (&column.name, &other.name, list(&other.columns));
                return Err(Error::file(
                    &table.name,
                    format!(
                        "its column `{name}` is not in {other}, which has {found}. Choose with --columns"
                    ),
                ));
            }
        }
        b.columns.sort_by_cached_key(|column| in_a[&key(column)]);
    }
    if a.columns.len() != b.columns.len() {
        let [first, second] = [&*a, &*b]
            .map(|table| format!("{} has {} columns to use", table.name, table.columns.len()));
        return Err(Error::Mismatch(format!("{first}, and {second}")));
    }
    Ok(())
}
