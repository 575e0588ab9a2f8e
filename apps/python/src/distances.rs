//! `distance` and `solve`.

use numpy::{PyArrayDyn, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use sobolev_cpu::transport::{self, Distance, Plan, Potentials, Problem, Side};
use sobolev_divergence::{DistanceOptions, Metric, distance_between};

use crate::arrays::{Weighted, in_precision, pass_size, shaped};
use crate::errors::raised;
use crate::threads::detached;

/// The most entries of a plan that is stored whole: 2 GB.
const MAX_PLAN: usize = 1 << 28;

/// [`DistanceOptions`], in the order of its fields.
#[derive(FromPyObject)]
pub struct Options(
    String,
    Option<f64>,
    bool,
    Option<f64>,
    Option<f64>,
    Option<f64>,
    Option<f64>,
    Option<f64>,
    Option<u64>,
);

impl Options {
    fn parsed(self) -> PyResult<DistanceOptions> {
        let Self(metric, p, cosine, epsilon, tau, tolerance, max_iterations, sigma, seed) = self;
        let max_iterations = max_iterations.map(|count| count as usize);
        Ok(DistanceOptions {
            metric: named(&metric)?,
            p,
            cosine,
            epsilon,
            tau,
            tolerance,
            max_iterations,
            sigma,
            seed,
        })
    }

    fn for_transport(self) -> PyResult<(DistanceOptions, transport::Metric)> {
        let options = self.parsed()?;
        let metric = options
            .metric
            .on_kernels(0.0)
            .filter(|_| !matches!(options.metric, Metric::Energy | Metric::Mmd));
        let refusal = || {
            PyValueError::new_err(format!(
                "{} has no transport plan: use distance()",
                options.metric
            ))
        };
        Ok((options, metric.ok_or_else(refusal)?))
    }
}

pub fn named(metric: &str) -> PyResult<Metric> {
    metric
        .replace('_', "-")
        .parse()
        .map_err(|cause| PyValueError::new_err(format!("there is no metric {metric:?}: {cause}")))
}

#[pyfunction]
pub fn distance(
    py: Python,
    clouds: &Bound<PyAny>,
    is_single: bool,
    options: Options,
) -> PyResult<f64> {
    let options = options.parsed()?;
    in_precision!(clouds, is_single, Weighted, (x, y) => {
        let clouds = [x.cloud()?, y.cloud()?];
        detached(py, pass_size(x.shape(), y.shape()), |pulse| {
            let solve = |problem: Problem, metric| problem.with_pulse(pulse).distance(metric, options.settings());
            Ok(distance_between(clouds, options, solve).map_err(raised)?.value)
        })
    })
}

#[pyfunction]
pub fn solve(
    py: Python,
    clouds: &Bound<PyAny>,
    is_single: bool,
    options: Options,
) -> PyResult<Solved> {
    let (options, metric) = options.for_transport()?;
    let cost = options.cost().map_err(raised)?;
    in_precision!(clouds, is_single, Weighted, (x, y) => {
        let (first, second) = (x.cloud()?, y.cloud()?);
        Solved::new(py, || Problem::new(first, second, cost), [x.shape(), y.shape()], metric, options)
    })
}

#[pyfunction]
pub fn solve_matrix(
    py: Python,
    costs: &Bound<PyAny>,
    is_single: bool,
    options: Options,
) -> PyResult<Solved> {
    let (options, metric) = options.for_transport()?;
    // The matrix comes twice: with the weights of its rows, and with those of its columns.
    in_precision!(costs, is_single, Weighted, (rows, columns) => {
        let (shape, [first, second]) = (rows.shape(), [rows.cloud()?, columns.cloud()?]);
        let problem = || Problem::from_matrix(first.coordinates(), shape, [first.weights(), second.weights()]);
        Solved::new(py, problem, [shape, [shape[1], 0]], metric, options)
    })
}

type Array = Py<PyArrayDyn<f64>>;

/// A solve's results, and what it takes to use its plan.
#[pyclass(frozen)]
pub struct Solved {
    problem: Problem,
    potentials: Potentials,
    shapes: [[usize; 2]; 2],
    /// The value, ε, the iterations and the residual.
    #[pyo3(get)]
    figures: (f64, f64, usize, f64),
    /// f and g; the gradients of x and y; and those of a and b.
    #[pyo3(get)]
    arrays: Vec<Array>,
}

impl Solved {
    fn new(
        py: Python,
        problem: impl FnOnce() -> Result<Problem, transport::Error> + Send,
        shapes: [[usize; 2]; 2],
        metric: transport::Metric,
        options: DistanceOptions,
    ) -> PyResult<Self> {
        // For a cost matrix, that gradient is the plan, which is made only if it is read.
        let is_deferred = shapes[1][1] == 0 && metric == transport::Metric::Entropic;
        let (
            problem,
            (
                Distance {
                    value, convergence, ..
                },
                gradients,
                potentials,
            ),
        ) = detached(py, pass_size(shapes[0], shapes[1]), |pulse| {
            let problem = problem().map_err(raised)?.with_pulse(pulse);
            let solved = problem
                .solve_for([!is_deferred, true], metric, options.settings())
                .map_err(raised)?;
            Ok((problem, solved))
        })?;
        let (convergence, potentials) = convergence.zip(potentials).expect("transport is solved");
        let plan = problem.plan_of(&potentials);
        let ([x, y], [a, b], [f, g]) = (
            gradients.points,
            gradients.weights,
            [Side::X, Side::Y].map(|side| plan.potential(side)),
        );
        drop(plan);
        let [first, second] = &shapes;
        let arrays = [
            (f, &first[..1]),
            (g, &second[..1]),
            (x, if is_deferred { &[0] } else { first }),
            (y, second),
            (a, &first[..1]),
            (b, &second[..1]),
        ];
        Ok(Self {
            arrays: arrays
                .into_iter()
                .map(|(values, shape)| Ok(shaped(py, values, shape)?.unbind()))
                .collect::<PyResult<_>>()?,
            figures: (
                value,
                convergence.epsilon,
                convergence.iterations,
                convergence.residual,
            ),
            problem,
            potentials,
            shapes,
        })
    }

    fn ask(
        &self,
        py: Python,
        shape: &[usize],
        question: impl FnOnce(&mut Plan) -> Result<Vec<f64>, transport::Error> + Send,
    ) -> PyResult<Array> {
        let values = detached(py, pass_size(self.shapes[0], self.shapes[1]), |pulse| {
            question(
                &mut self
                    .problem
                    .clone()
                    .with_pulse(pulse)
                    .plan_of(&self.potentials),
            )
            .map_err(raised)
        })?;
        Ok(shaped(py, values, shape)?.unbind())
    }
}

#[pymethods]
impl Solved {
    fn plan(&self, py: Python) -> PyResult<Array> {
        let shape @ [rows, columns] = self.shapes.map(|shape| shape[0]);
        if rows.saturating_mul(columns) > MAX_PLAN && self.shapes[1][1] > 0 {
            return Err(PyMemoryError::new_err(format!(
                "a plan of {rows} × {columns} is over the limit of {MAX_PLAN} entries: use apply() or means()"
            )));
        }
        self.ask(py, &shape, |plan| Ok(plan.dense()))
    }

    fn apply(&self, py: Python, vector: PyReadonlyArray1<f64>, transpose: bool) -> PyResult<Array> {
        let (onto, vector) = (
            if transpose { Side::Y } else { Side::X },
            vector.as_slice()?,
        );
        self.ask(py, &self.shapes[onto as usize][..1], |plan| {
            plan.apply(onto, vector)
        })
    }

    fn means(&self, py: Python, values: PyReadonlyArray2<f64>) -> PyResult<Array> {
        let (shape, values) = ([self.shapes[0][0], values.shape()[1]], values.as_slice()?);
        self.ask(py, &shape, |plan| plan.means(values))
    }
}
