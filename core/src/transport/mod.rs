//! Entropic optimal transport, and the distances that share its sums.
//!
//! The solver is written once, over the traits in this module. A backend supplies a [`Geometry`]:
//! how costs are stored or recomputed, and a few sums over them. [`solve`] finds the potentials of
//! one geometry; [`evaluate`] gives a [`Metric`] between two [`Clouds`], with its gradients.
//!
//! The cost has no factor ½, and ε is in the cost's units.

mod anderson;
mod cost;
mod geometry;
pub mod line;
mod metric;
mod settings;
mod sharp;
mod solution;
mod solver;
mod term;

pub use cost::{Cost, Fault, checked_total};
pub use geometry::{Clouds, Factor, Geometry, Kernel, Pair, Side, Vector};
pub use metric::{Distance, Gradients, Metric, evaluate, evaluate_with_solution};
pub use settings::{Error, Settings, Stopping};
pub use solution::{Convergence, Solution};
pub use solver::solve;
