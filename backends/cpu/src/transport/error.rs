//! What can go wrong with a problem.

use std::fmt;

use sobolev_core::transport::{self as core, Fault, Side};

/// Why there is no result.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// One of the clouds cannot be used.
    Cloud(Side, Fault),
    /// The cost cannot be used, or the clouds differ in dimension.
    Cost(Fault),
    /// The metric needs costs within each cloud, which a cost matrix does not give.
    NeedsPoints,
    /// The energy distance is no distance for p above 2.
    EnergyPower,
    /// The solver failed.
    Solver(core::Error),
    /// A GPU failed, as this message says.
    Device(String),
}

impl fmt::Display for Error {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cloud(Side::X, fault) => write!(output, "in the first cloud, {fault}"),
            Self::Cloud(Side::Y, fault) => write!(output, "in the second cloud, {fault}"),
            Self::Cost(fault) => fault.fmt(output),
            Self::NeedsPoints => write!(
                output,
                "with a cost matrix, the metric must be entropic or transport-cost"
            ),
            Self::EnergyPower => write!(output, "the energy distance needs p of at most 2"),
            Self::Solver(error) => error.fmt(output),
            Self::Device(message) => message.fmt(output),
        }
    }
}

impl std::error::Error for Error {}

impl From<core::Error> for Error {
    fn from(error: core::Error) -> Self {
        Self::Solver(error)
    }
}
