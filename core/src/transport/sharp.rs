//! The gradient of the transport cost ⟨P, C⟩, by implicit differentiation.
//!
//! The envelope theorem does not apply, because P minimises another objective. Differentiating the
//! marginal constraints gives ∂/∂Cᵢⱼ = Pᵢⱼ·(1 + (sᵢ + tⱼ − Cᵢⱼ)/ε), where s = κ·Qₓ(C − t) and
//! t = κ·Qᵧ(C − s). Here Q takes means under the plan's rows or columns, and κ is the damping.

use super::geometry::{noise, total, zeros_like};
use super::settings::Resolved;
use super::{Convergence, Error, Factor, Geometry, Side, Solution, Vector};
use crate::Values;

/// Returns s and t. Memory does not grow with the iterations.
pub(super) fn adjoints<G: Geometry>(
    geometry: &mut G,
    solution: &Solution<G::Vector>,
    settings: Resolved,
) -> Result<[G::Vector; 2], Error> {
    let (epsilon, damping) = (settings.epsilon, solution.damping());
    let softmins = [Side::X, Side::Y].map(|side| solution.softmin(side));
    // The columns' masses: the inner product in which t ↦ t − κ²·QᵧQₓt is symmetric.
    let masses = solution
        .g
        .clone()
        .plus(-1.0, &softmins[1])
        .scale(1.0 / epsilon)
        .exp_m1()
        .shift(1.0);
    let masses = masses * geometry.weights(Side::Y).clone();
    let mass = total(&masses).max(f64::MIN_POSITIVE);
    let inner = |u: &G::Vector, v: &G::Vector| (u.clone() * masses.clone()).dot(v) / mass;
    // A balanced plan fixes t only up to a constant, which rounding must not be left to inflate.
    let centred = |v: G::Vector| match settings.tau {
        None => v.clone().shift(-masses.dot(&v) / mass),
        Some(_) => v,
    };
    let noise = noise(geometry, epsilon);
    let mut damped_mean = |side: Side, cost: f64, other: &G::Vector| {
        let kernel = solution.conditional(side, &softmins[side as usize]);
        let negated = other.clone().scale(-1.0);
        geometry
            .sum(
                side,
                &kernel,
                &Factor {
                    cost,
                    ..Factor::of(&negated)
                },
            )
            .scale(damping)
    };

    // Conjugate gradients.
    let mut t = zeros_like(&masses);
    let row_costs = damped_mean(Side::X, 1.0, &t);
    let mut residual = centred(damped_mean(Side::Y, 1.0, &row_costs));
    let size = libm::sqrt(inner(&residual, &residual)) + epsilon;
    let goal = settings.tolerance.unwrap_or(0.0).max(noise);
    let (mut direction, mut squared) = (residual.clone(), inner(&residual, &residual));
    for iterations in 0.. {
        let reached = libm::sqrt(squared) / size;
        if reached <= goal || (iterations == settings.iterations && settings.tolerance.is_none()) {
            break;
        }
        if iterations == settings.iterations || reached.is_nan() {
            return Err(Error::NotConverged(Convergence {
                epsilon,
                iterations,
                residual: reached,
            }));
        }
        let across = damped_mean(Side::X, 0.0, &direction);
        let image = centred(direction.clone() - damped_mean(Side::Y, 0.0, &across));
        let curvature = inner(&direction, &image);
        // Parts of the plan that exchange no mass leave directions that change nothing.
        if curvature <= noise * inner(&direction, &direction) {
            break;
        }
        t = t.plus(squared / curvature, &direction);
        residual = residual.plus(-squared / curvature, &image);
        let previous = core::mem::replace(&mut squared, inner(&residual, &residual));
        direction = direction.scale(squared / previous).plus(1.0, &residual);
    }
    // The last half-step gives t its value at points of weight 0, which the inner product ignores.
    let s = damped_mean(Side::X, 1.0, &t);
    let t = damped_mean(Side::Y, 1.0, &s);
    Ok([s, t])
}
