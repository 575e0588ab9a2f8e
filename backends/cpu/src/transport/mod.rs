//! Distances between clouds of points on plain slices: the core's solver on fused kernels.
//!
//! ```
//! use sobolev_cpu::transport::{Cloud, Cost, Metric, Problem, Settings};
//!
//! let x = Cloud::new(&[0.0, 0.0, 1.0, 0.0], 2);
//! let y = Cloud::new(&[0.0, 2.0, 1.0, 2.0], 2).with_weights(&[5.0, 5.0]);
//! let problem = Problem::new(x, y, Cost::SQUARED)?;
//!
//! let distance = problem.distance(Metric::Sinkhorn, Settings::default())?;
//! assert!((distance.value - 4.0).abs() < 1e-4);
//!
//! let (_, gradients) = problem.gradients(Metric::Sinkhorn, Settings::default())?;
//! assert!((gradients.points[0][1] + 2.0).abs() < 1e-3); // moving x up brings it closer
//! # Ok::<(), sobolev_cpu::transport::Error>(())
//! ```
//!
//! Memory is linear in the points. Kernels start in `f32`, and move to `f64` by themselves where
//! the tolerance or a small value needs it.

mod cloud;
pub mod coarse;
mod costs;
mod error;
mod geometry;
mod matrix;
mod median;
mod numbers;
mod packing;
mod plan;
mod problem;
mod pulse;
mod sums;
mod sweep;
mod tiles;

pub use cloud::Cloud;
pub use error::Error;
pub use numbers::Numbers;
pub use plan::{Match, Plan, Potentials};
pub use problem::{Gradients, Problem};
pub use pulse::Pulse;
pub use sobolev_core::transport::{
    Convergence, Cost, Distance, Error as SolverError, Fault, Metric, Settings, Side, Stopping,
};
