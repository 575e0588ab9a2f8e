//! What to solve, when to stop, and why a solve can fail.

use core::fmt;

use super::Convergence;

/// The regularisation and the stopping rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// ε, in the cost's units. `None` is a twentieth of the typical cost between the clouds.
    pub epsilon: Option<f64>,
    /// τ, the weight of the KL penalties on the marginals. `None` is balanced transport.
    pub tau: Option<f64>,
    /// When to stop.
    pub stopping: Stopping,
}

/// When to stop iterating.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stopping {
    /// When the residual is within the tolerance. Anything else is an error.
    Converged {
        /// `None` requires 1e-3, or 1e-5 for the values built on the transport cost, and less in
        /// proportion where ε exceeds the typical cost. It then goes on, up to a thousand times
        /// further, while the residual could still change the value's fourth digit.
        tolerance: Option<f64>,
        /// The most iterations for one solve.
        max_iterations: usize,
    },
    /// After at most this many iterations, whatever the residual: for training losses.
    Budget(usize),
}

impl Stopping {
    /// The default limit on iterations.
    pub const MAX_ITERATIONS: usize = 100_000;

    /// Converges to `tolerance`.
    pub fn at(tolerance: f64) -> Self {
        Self::Converged {
            tolerance: Some(tolerance),
            max_iterations: Self::MAX_ITERATIONS,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        let stopping = Stopping::Converged {
            tolerance: None,
            max_iterations: Stopping::MAX_ITERATIONS,
        };
        Self {
            epsilon: None,
            tau: None,
            stopping,
        }
    }
}

impl Settings {
    /// The defaults, with this ε.
    pub fn with_epsilon(epsilon: f64) -> Self {
        Self {
            epsilon: Some(epsilon),
            ..Self::default()
        }
    }

    /// What weights of this total `mass` are divided by: balanced transport normalises them.
    pub fn divisor(self, mass: f64) -> f64 {
        if self.tau.is_none() { mass } else { 1.0 }
    }

    /// Checks the values and fills in the defaults, for costs of this `scale`.
    pub(super) fn resolve(self, scale: f64, default_tolerance: f64) -> Result<Resolved, Error> {
        if !scale.is_finite() {
            return Err(Error::NotFinite);
        }
        let epsilon = self
            .epsilon
            .unwrap_or(if scale > 0.0 { scale / 20.0 } else { 1.0 });
        // A value's error grows with ε, and above the costs' size the value no longer does.
        let default_tolerance =
            default_tolerance * (scale / epsilon).clamp(if scale > 0.0 { 1e-6 } else { 1.0 }, 1.0);
        let (tolerance, iterations) = match self.stopping {
            Stopping::Converged {
                tolerance,
                max_iterations,
            } => (Some(tolerance.unwrap_or(default_tolerance)), max_iterations),
            Stopping::Budget(iterations) => (None, iterations),
        };
        let named = [
            ("epsilon", Some(epsilon)),
            ("tau", self.tau),
            ("the tolerance", tolerance),
            ("the number of iterations", Some(iterations as f64)),
        ];
        for (name, value) in named {
            value.map_or(Ok(()), |value| Error::unless_positive(name, value))?;
        }
        Ok(Resolved {
            adaptive: matches!(
                self.stopping,
                Stopping::Converged {
                    tolerance: None,
                    ..
                }
            ),
            epsilon,
            tau: self.tau,
            tolerance,
            iterations,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Resolved {
    pub epsilon: f64,
    pub tau: Option<f64>,
    /// `None` for a fixed budget.
    pub tolerance: Option<f64>,
    pub iterations: usize,
    /// Whether the tolerance is the default, which a solve may go beyond.
    pub adaptive: bool,
}

/// The factor τ/(τ + ε) on each unbalanced update.
pub(super) fn damping(tau: Option<f64>, epsilon: f64) -> f64 {
    tau.map_or(1.0, |tau| tau / (tau + epsilon))
}

/// Why there is no result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    /// The named setting is not a positive, finite number.
    NotPositive(&'static str),
    /// `sinkhorn-sharp` was asked for with a τ.
    UnbalancedSharp,
    /// The clouds do not suit the metric or the settings, for this reason.
    Unsuited(&'static str),
    /// The iterations ran out.
    NotConverged(Convergence),
    /// Rounding keeps the residual above the tolerance, and there is no finer arithmetic.
    PrecisionFloor(Convergence),
    /// A cost or a potential overflowed.
    NotFinite,
}

impl Error {
    pub(super) fn unless_positive(name: &'static str, value: f64) -> Result<(), Self> {
        (value > 0.0 && value.is_finite())
            .then_some(())
            .ok_or(Self::NotPositive(name))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::NotPositive(name) => write!(output, "{name} must be a positive number"),
            Self::Unsuited(reason) => output.write_str(reason),
            Self::UnbalancedSharp => write!(
                output,
                "sinkhorn-sharp is not defined for unbalanced transport"
            ),
            Self::NotConverged(Convergence {
                iterations,
                residual,
                ..
            }) => write!(
                output,
                "not converged: the residual is still {residual:.1e} after {iterations} iterations. \
                 Allow more iterations, or raise epsilon or the tolerance"
            ),
            Self::PrecisionFloor(Convergence { residual, .. }) => write!(
                output,
                "not converged: rounding stops the residual near {residual:.1e}. Raise epsilon or the tolerance"
            ),
            Self::NotFinite => write!(
                output,
                "the costs overflow: rescale the points, lower p, or raise epsilon if it is set"
            ),
        }
    }
}

impl core::error::Error for Error {}
