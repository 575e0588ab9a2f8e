//! How two tables differ: distances, and a permutation test that says which columns changed.
//!
//! ```
//! use sobolev_divergence::{Columns, DistanceOptions, Metric, Paired, Table, distance};
//!
//! let a = Table::from_columns("a", [("x", vec![0.0, 1.0])]);
//! let b = Table::from_columns("b", [("x", vec![2.0, 3.0])]);
//! let paired = Paired::numeric([a, b], &Columns::default())?;
//! let options = DistanceOptions { metric: Metric::Wasserstein, ..DistanceOptions::default() };
//! assert_eq!(distance(&paired, options, &mut |_| {})?.value, 4.0);
//! # Ok::<(), sobolev_divergence::Error>(())
//! ```
//!
//! For points that are already in memory, `sobolev-cpu`'s `transport` module is enough.

mod choice;
mod compare;
mod dense;
mod distance;
mod error;
mod features;
mod fields;
pub mod grid;
mod options;
mod paired;
mod table;

pub use choice::left_out_note;
pub use compare::{ColumnShare, CompareOptions, Comparison, compare};
pub use distance::{Measurement, distance, distance_between, distance_by};
pub use error::Error;
pub use features::sobolev_drift;
pub use fields::{Field, Fields};
pub use options::{DistanceOptions, Metric};
pub use paired::{Columns, Paired};
pub use table::Table;
