//! One pair of clouds' part in a metric, with its gradients.

use super::geometry::{noise, total, zeros_like};
use super::settings::Resolved;
use super::solver::Solver;
use super::{
    Convergence, Distance, Error, Factor, Geometry, Gradients, Kernel, Pair, Side, Solution,
    Vector, sharp,
};
use crate::Values;

/// How many sides' gradients to compute, and their coefficient: within one cloud both are the same.
fn distinct_sides(pair: Pair, coefficient: f64) -> (usize, f64) {
    if pair[0] == pair[1] {
        (1, 2.0 * coefficient)
    } else {
        (2, coefficient)
    }
}

/// One pair's part of a metric.
pub(super) struct Term<'a, G: Geometry> {
    pub geometry: &'a mut G,
    pub pair: Pair,
    pub coefficient: f64,
    pub gradients: Option<&'a mut Gradients<G::Vector, G::Gradient>>,
}

impl<G: Geometry> Term<'_, G> {
    /// E exp(−C/`width`) over all pairs, or E C if the width is infinite.
    pub fn kernel_mean(self, width: f64) -> Distance {
        let zeros = Side::BOTH.map(|side| zeros_like(self.geometry.weights(side)));
        let kernel = |side: Side| Kernel {
            own: &zeros[side as usize],
            other: &zeros[side.other() as usize],
            epsilon: width,
        };
        let (factor, slope) = match width {
            f64::INFINITY => (Factor::COST, 1.0),
            _ => (Factor::constant(1.0), -1.0 / width),
        };
        let means = self.geometry.sum(Side::X, &kernel(Side::X), &factor);
        let value = means.dot(self.geometry.weights(Side::X));
        if let Some(gradients) = self.gradients {
            let (sides, coefficient) = distinct_sides(self.pair, self.coefficient);
            let of_y = (sides > 1).then(|| self.geometry.sum(Side::Y, &kernel(Side::Y), &factor));
            for ((side, cloud), means) in Side::BOTH
                .into_iter()
                .zip(self.pair)
                .zip([means].into_iter().chain(of_y))
            {
                let factor = Factor::constant(coefficient * slope);
                self.geometry.add_gradient(
                    side,
                    &kernel(side),
                    &factor,
                    &mut gradients.points[cloud as usize],
                );
                gradients.add_to_weights(cloud, coefficient, means);
            }
        }
        let error = value * noise(self.geometry, width);
        Distance {
            value,
            error,
            convergence: None,
        }
    }

    /// `others` is the sum of the metric's other terms, over this one's coefficient.
    pub fn transport(
        self,
        sharp: bool,
        settings: Resolved,
        others: f64,
        observer: &mut impl FnMut(Convergence),
        keep: &mut impl FnMut(Solution<G::Vector>),
    ) -> Result<Distance, Error> {
        let Self {
            geometry,
            pair,
            coefficient,
            gradients,
        } = self;
        let solution = Solver::new(geometry, settings, pair[0] == pair[1], observer).run(others)?;
        let value = if sharp {
            solution.transport_cost(geometry)
        } else {
            solution.entropic(geometry)
        };
        if let Some(gradients) = gradients {
            let mut adjoints = sharp
                .then(|| sharp::adjoints(geometry, &solution, settings))
                .transpose()?;
            // Where a point is matched mostly with itself, only the sum of the two is accurate.
            if let (Some([s, t]), true) = (&mut adjoints, pair[0] == pair[1]) {
                *s = s.clone().plus(1.0, t).scale(0.5);
                *t = s.clone();
            }
            let (sides, coefficient) = distinct_sides(pair, coefficient);
            let slope = coefficient / settings.epsilon;
            let scaled = adjoints
                .clone()
                .map(|both| both.map(|adjoint| adjoint.scale(slope)));
            for (side, cloud) in Side::BOTH.into_iter().zip(pair).take(sides) {
                // For the entropic value, the envelope theorem leaves only the plan.
                let factor = Factor {
                    constant: coefficient,
                    own: scaled.as_ref().map(|both| &both[side as usize]),
                    other: scaled.as_ref().map(|both| &both[side.other() as usize]),
                    cost: if sharp { -slope } else { 0.0 },
                };
                geometry.add_gradient(
                    side,
                    &solution.kernel(side),
                    &factor,
                    &mut gradients.points[cloud as usize],
                );
                let weights = match &adjoints {
                    Some(both) => {
                        both[side as usize].clone().scale(1.0 / solution.damping())
                            * solution.gain(side).shift(1.0)
                    }
                    None => solution.weight_gradient(geometry, side),
                };
                gradients.add_to_weights(cloud, coefficient, weights);
            }
        }
        // Misplaced mass changes the cost by about that much of a typical cost.
        let size = (geometry.scale() + settings.epsilon) * total(geometry.weights(Side::Y));
        let error = size * (solution.convergence.residual + 8.0 * geometry.rounding());
        let convergence = Some(solution.convergence);
        if pair[0] != pair[1] {
            keep(solution);
        }
        Ok(Distance {
            value,
            error,
            convergence,
        })
    }
}
