//! Constraints that keep the critic bounded.

use crate::{Points, Probe, Values};

/// A constraint Ω = 1, where Ω is the mean under μ of some quantity of the critic.
///
/// A new constraint implements [`per_sample`](Self::per_sample) and works on every backend:
///
/// ```
/// use sobolev_core::{Constraint, Points, Probe, Values};
///
/// /// The full H¹ norm: f² + ‖∇f‖².
/// struct FullNorm;
///
/// impl<P: Probe> Constraint<P> for FullNorm {
///     fn per_sample(&self, critic: &P) -> P::Values {
///         critic.values().square() + critic.gradients().squared_norms()
///     }
/// }
/// ```
pub trait Constraint<P: Probe> {
    /// The quantity whose mean is Ω, for each sample.
    fn per_sample(&self, critic: &P) -> P::Values;

    /// Each sample's penalty, for a constraint that holds point by point. The penalty then takes
    /// the multiplier's place, and Ω is only reported.
    fn pointwise_penalty(&self, _per_sample: &P::Values) -> Option<P::Values> {
        None
    }
}

/// A constraint evaluated on a sample of μ.
#[derive(Clone, Debug)]
pub struct Measured<V> {
    /// Ω, a single number.
    pub omega: V,
    /// The mean of [`Constraint::pointwise_penalty`], where there is one.
    pub penalty: Option<V>,
}

impl<V: Values> Measured<V> {
    /// Evaluates `constraint` on one batch.
    pub fn new<P: Probe<Values = V>>(
        constraint: &(impl Constraint<P> + ?Sized),
        critic: &P,
    ) -> Self {
        let per_sample = constraint.per_sample(critic);
        Self {
            penalty: constraint.pointwise_penalty(&per_sample).map(V::mean),
            omega: per_sample.mean(),
        }
    }

    /// The constraint under the even mixture of two measures.
    pub fn mix(self, other: Self) -> Self {
        let middle = |(a, b): (V, V)| (a + b).scale(0.5);
        Self {
            omega: middle((self.omega, other.omega)),
            penalty: self.penalty.zip(other.penalty).map(middle),
        }
    }
}

/// The Sobolev constraint: Ω = E‖∇ₓf‖².
#[derive(Clone, Copy, Debug)]
pub struct Sobolev;

impl<P: Probe> Constraint<P> for Sobolev {
    fn per_sample(&self, critic: &P) -> P::Values {
        critic.gradients().squared_norms()
    }
}

/// The Fisher constraint: Ω = E f².
#[derive(Clone, Copy, Debug)]
pub struct Fisher;

impl<P: Probe> Constraint<P> for Fisher {
    fn per_sample(&self, critic: &P) -> P::Values {
        critic.values().square()
    }
}

/// WGAN-GP's penalty, `weight`·E(‖∇ₓf‖ − 1)². It reports [`Sobolev`]'s Ω.
#[derive(Clone, Copy, Debug)]
pub struct GradientPenalty {
    /// The penalty's weight, usually 10.
    pub weight: f64,
}

impl<P: Probe> Constraint<P> for GradientPenalty {
    fn per_sample(&self, critic: &P) -> P::Values {
        Sobolev.per_sample(critic)
    }

    fn pointwise_penalty(&self, squared_norms: &P::Values) -> Option<P::Values> {
        let excess = squared_norms.clone().sqrt().shift(-1.0);
        Some(excess.square().scale(self.weight))
    }
}
