//! Data frames: pairing their columns, and `compare`.

use numpy::{PyArrayDyn, PyReadonlyArray1};
use pyo3::prelude::*;
use sobolev_divergence::{
    Columns, CompareOptions, Comparison, Field, Paired, Table, left_out_note,
};

use crate::arrays::shaped;
use crate::distances::named;
use crate::errors::{in_python_words, raised};
use crate::threads::detached;

type Arrays<'py> = Vec<Bound<'py, PyArrayDyn<f64>>>;

/// Each column's name, numbers and categories, and whether the names are the user's.
#[derive(FromPyObject)]
pub struct Frame<'py>(
    Vec<(String, PyReadonlyArray1<'py, f64>, Option<Vec<String>>)>,
    bool,
);

fn tables([x, y]: [Frame; 2]) -> [Table; 2] {
    [("x", x), ("y", y)].map(|(name, Frame(columns, has_header))| {
        let fields = columns.into_iter().map(|(name, values, levels)| Field {
            name,
            values: values.as_array().to_vec(),
            levels,
            in_percent: false,
        });
        Table::from_fields(name, fields, has_header)
    })
}

fn notes(left_out: &[(String, &str)], paired: &Paired) -> Vec<String> {
    let others = paired.notes.iter().cloned().map(in_python_words);
    left_out.iter().map(left_out_note).chain(others).collect()
}

/// The two frames' points, their columns' names, and sentences on what was left out.
#[pyfunction]
pub fn pair<'py>(
    py: Python<'py>,
    frames: [Frame; 2],
    only: Vec<String>,
) -> PyResult<(Arrays<'py>, Vec<String>, Vec<String>)> {
    let paired = Paired::numeric(
        tables(frames),
        &Columns {
            only,
            weights: None,
        },
    )
    .map_err(raised)?;
    let points = (0..2).map(|side| {
        let (points, width) = (paired.points(side), paired.names().len());
        let shape = [points.len() / width, width];
        shaped(py, points, &shape)
    });
    Ok((
        points.collect::<PyResult<_>>()?,
        paired.names().into_iter().map(str::to_owned).collect(),
        notes(&paired.left_out, &paired),
    ))
}

/// A test's result.
#[pyclass(frozen)]
pub struct Compared(Comparison, #[pyo3(get, name = "notes")] Vec<String>);

#[pymethods]
impl Compared {
    fn figures(&self) -> (f64, f64) {
        (self.0.value, self.0.p_value)
    }

    fn columns(&self) -> Vec<(&str, f64)> {
        self.0
            .columns
            .iter()
            .map(|column| (&*column.name, column.share))
            .collect()
    }

    fn left_out(&self) -> Vec<(String, &str)> {
        self.0.left_out.clone()
    }

    fn critic<'py>(&self, py: Python<'py>) -> PyResult<Arrays<'py>> {
        let (x, y) = self.0.critic.split_at(self.0.rows[0]);
        [x, y]
            .into_iter()
            .map(|values| shaped(py, values.to_vec(), &[values.len()]))
            .collect()
    }
}

#[pyfunction]
pub fn compare(
    py: Python,
    frames: [Frame; 2],
    only: Vec<String>,
    metric: &str,
    permutations: f64,
    seed: u64,
) -> PyResult<Compared> {
    let (tables, options) = (
        tables(frames),
        CompareOptions {
            metric: named(metric)?,
            permutations: permutations as usize,
            seed,
        },
    );
    detached(py, usize::MAX, |pulse| {
        let paired = Paired::mixed(
            tables,
            &Columns {
                only,
                weights: None,
            },
        )
        .map_err(raised)?;
        let comparison =
            sobolev_divergence::compare(&paired, options, &|_| pulse.beat()).map_err(raised)?;
        let notes = notes(&comparison.left_out, &paired);
        Ok(Compared(comparison, notes))
    })
}
