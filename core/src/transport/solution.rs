//! A solved problem, and what follows from its potentials.

use super::geometry::total;
use super::settings::damping;
use super::{Factor, Geometry, Kernel, Side, Vector};

/// How far a solve got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convergence {
    /// The ε that was solved for.
    pub epsilon: f64,
    /// Sinkhorn iterations, those at larger ε included.
    pub iterations: usize,
    /// The L1 error of the plan's marginals. If unbalanced, the fixed point's relative error.
    pub residual: f64,
}

/// The potentials of the plan Pᵢⱼ = aᵢ·bⱼ·exp((fᵢ + gⱼ − Cᵢⱼ)/ε). Its rows are exact.
#[derive(Clone, Debug)]
pub struct Solution<V> {
    /// The potential on X.
    pub f: V,
    /// The potential on Y.
    pub g: V,
    /// How far the solve got.
    pub convergence: Convergence,
    /// The g that would make the columns exact.
    pub(super) next_g: V,
    pub(super) tau: Option<f64>,
}

impl<V: Vector> Solution<V> {
    /// The plan's kernel, seen from `side`.
    pub fn kernel(&self, side: Side) -> Kernel<'_, V> {
        let (own, other) = match side {
            Side::X => (&self.f, &self.g),
            Side::Y => (&self.g, &self.f),
        };
        Kernel {
            own,
            other,
            epsilon: self.convergence.epsilon,
        }
    }

    /// The potential under which each of `side`'s points sends a mass of exactly 1.
    pub fn softmin(&self, side: Side) -> V {
        self.exact(side).clone().scale(1.0 / self.damping())
    }

    /// The kernel of the plan's conditional laws, given `side`'s [`softmin`](Self::softmin).
    pub fn conditional<'a>(&'a self, side: Side, softmin: &'a V) -> Kernel<'a, V> {
        Kernel {
            own: softmin,
            ..self.kernel(side)
        }
    }

    /// P·v onto X, or Pᵀ·v onto Y, without storing the plan.
    pub fn apply(&self, geometry: &mut impl Geometry<Vector = V>, onto: Side, v: &V) -> V {
        geometry.sum(onto, &self.kernel(onto), &Factor::of(v)) * geometry.weights(onto).clone()
    }

    /// ⟨P, C⟩.
    pub fn transport_cost(&self, geometry: &mut impl Geometry<Vector = V>) -> f64 {
        let costs = geometry.sum(Side::X, &self.kernel(Side::X), &Factor::COST);
        costs.dot(geometry.weights(Side::X))
    }

    /// ⟨P, C⟩ + ε·KL(P ‖ a⊗b), plus the marginals' penalties if unbalanced. It is the dual's value,
    /// whose error is of second order in the residual.
    pub fn entropic(&self, geometry: &impl Geometry<Vector = V>) -> f64 {
        let [a, b] = [Side::X, Side::Y].map(|side| geometry.weights(side));
        let Some(tau) = self.tau else {
            return a.dot(&self.f) + b.dot(&self.next_g);
        };
        let [gain_x, gain_y] = [a.dot(&self.gain(Side::X)), b.dot(&self.gain(Side::Y))];
        let mass = total(b) + gain_y;
        -tau * (gain_x + gain_y) - self.convergence.epsilon * (mass - total(a) * total(b))
    }

    /// The gradient of [`entropic`](Self::entropic) with respect to one side's weights.
    pub(super) fn weight_gradient(&self, geometry: &impl Geometry<Vector = V>, side: Side) -> V {
        let epsilon = self.convergence.epsilon;
        match self.tau {
            None => self.exact(side).clone(),
            Some(tau) => {
                let other_mass = total(geometry.weights(side.other()));
                self.gain(side)
                    .scale(-tau - epsilon)
                    .shift(epsilon * (other_mass - 1.0))
            }
        }
    }

    /// The potential that makes `side`'s marginal exact.
    pub(super) fn exact(&self, side: Side) -> &V {
        match side {
            Side::X => &self.f,
            Side::Y => &self.next_g,
        }
    }

    /// Each point's marginal over its weight, minus 1.
    pub(super) fn gain(&self, side: Side) -> V {
        self.exact(side)
            .clone()
            .scale(self.tau.map_or(0.0, |tau| -1.0 / tau))
            .exp_m1()
    }

    /// The factor τ/(τ + ε) on each update, or 1 if balanced.
    pub fn damping(&self) -> f64 {
        damping(self.tau, self.convergence.epsilon)
    }
}
