//! The augmented Lagrangian and its multipliers.

use crate::{Measured, Values};

/// One constraint's Lagrange multiplier λ and its quadratic weight ρ.
#[derive(Clone, Debug)]
pub struct Multiplier<V> {
    lambda: V,
    rho: f64,
}

impl<V: Values> Multiplier<V> {
    /// Starts from `lambda`, a single number, which is 0 in a new run.
    pub fn new(lambda: V, rho: f64) -> Self {
        Self { lambda, rho }
    }

    /// The current λ.
    pub fn lambda(&self) -> &V {
        &self.lambda
    }

    /// The weight ρ, which is also λ's step size.
    pub fn rho(&self) -> f64 {
        self.rho
    }

    /// What the constraint adds to the critic's loss: λ(Ω − 1) + (ρ/2)(Ω − 1)², or its pointwise
    /// penalty where it has one.
    pub fn cost(&self, measured: &Measured<V>) -> V {
        measured.penalty.clone().unwrap_or_else(|| {
            let excess = measured.omega.clone().shift(-1.0);
            self.lambda.clone() * excess.clone() + excess.square().scale(self.rho / 2.0)
        })
    }

    /// λ += ρ(Ω − 1), after the critic's step and with that batch's Ω. λ is not clamped.
    pub fn update(&mut self, measured: &Measured<V>) {
        if measured.penalty.is_none() {
            let excess = measured.omega.clone().detach().shift(-1.0);
            self.lambda = self.lambda.clone() + excess.scale(self.rho);
        }
    }
}

/// What the critic minimises: −Ê plus the [cost](Multiplier::cost) of each constraint.
///
/// # Panics
/// If there is not one multiplier for each constraint.
pub fn critic_loss<V: Values>(
    objective: V,
    constraints: &[Measured<V>],
    multipliers: &[Multiplier<V>],
) -> V {
    assert_eq!(
        constraints.len(),
        multipliers.len(),
        "each constraint needs one multiplier"
    );
    let costs = multipliers.iter().zip(constraints);
    costs.fold(objective.scale(-1.0), |loss, (multiplier, measured)| {
        loss + multiplier.cost(measured)
    })
}
