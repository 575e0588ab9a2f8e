//! Distances between two clouds, as sums of terms over pairs of them.

use super::geometry::{total, zeros_like};
use super::solver::DEFAULT_TOLERANCE;
use super::term::Term;
use super::{Clouds, Convergence, Error, Geometry, Settings, Side, Solution, Vector};
use crate::Values;

/// The transport cost's error is of first order in the residual, so it needs a smaller one.
const SHARP_TOLERANCE: f64 = 1e-5;

/// What to measure. P is the optimal entropic plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    /// OT(a, b) = ⟨P, C⟩ + ε·KL(P ‖ a⊗b).
    Entropic,
    /// W(a, b) = ⟨P, C⟩.
    TransportCost,
    /// OT(a, b) − ½OT(a, a) − ½OT(b, b). If unbalanced, plus (ε/2)(Σa − Σb)².
    Sinkhorn,
    /// 2W(a, b) − W(a, a) − W(b, b).
    SinkhornSharp,
    /// 2E C(X, Y) − E C(X, X′) − E C(Y, Y′), over all pairs.
    Energy,
    /// The squared MMD over all pairs, with the kernel exp(−C/2σ²).
    Mmd {
        /// σ.
        sigma: f64,
    },
}

impl Metric {
    /// The coefficients of the term across the clouds and of each cloud's term with itself.
    fn coefficients(self) -> (f64, f64) {
        match self {
            Self::Entropic | Self::TransportCost => (1.0, 0.0),
            Self::Sinkhorn => (1.0, -0.5),
            Self::SinkhornSharp | Self::Energy => (2.0, -1.0),
            Self::Mmd { .. } => (-2.0, 1.0),
        }
    }

    /// Whether it is a distance for the cost |x − y| to this `power`.
    pub fn allows(self, power: f64) -> bool {
        self != Self::Energy || power <= 2.0
    }

    fn is_sharp(self) -> bool {
        matches!(self, Self::TransportCost | Self::SinkhornSharp)
    }
}

/// A metric's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Distance {
    /// The value.
    pub value: f64,
    /// A cautious estimate of its absolute error, from the residuals and from rounding.
    pub error: f64,
    /// For transport: the iterations of all solves, and the largest of their residuals.
    pub convergence: Option<Convergence>,
}

impl Distance {
    /// Whether `f32` leaves this value of `metric` fewer than four digits. `typical` is the cost
    /// between the clouds, and the smaller has this many `points`.
    pub fn needs_f64(self, metric: Metric, typical: f64, points: usize) -> bool {
        let (size, rounded) = match (self.convergence, metric) {
            // Rounding in the costs averages out over the points. That in the logarithms, times ε, does not.
            (Some(solved), _) => (
                self.value.abs(),
                solved.epsilon + typical / libm::sqrt(points as f64),
            ),
            // MMD is at most 2, unless rounding has ruined it.
            (None, Metric::Mmd { sigma }) => (
                self.value.abs().min(2.0),
                0.1 * (typical / (2.0 * sigma * sigma)).max(1.0),
            ),
            (None, _) => (self.value.abs(), 0.1 * typical),
        };
        size < 1e4 * f64::from(f32::EPSILON) * rounded
    }
}

/// A metric's gradients, for X and for Y.
#[derive(Clone, Debug)]
pub struct Gradients<V, P> {
    /// With respect to the points.
    pub points: [P; 2],
    /// With respect to the weights. For normalised weights, along changes that keep their sum.
    pub weights: [V; 2],
}

impl<V: Vector, P> Gradients<V, P> {
    /// Zeros, for [`evaluate`] to add to.
    pub fn zeros(clouds: &impl Clouds<Vector = V, Gradient = P>) -> Self {
        Self {
            points: Side::BOTH.map(|side| clouds.zero_gradient(side)),
            weights: Side::BOTH.map(|side| zeros_like(clouds.weights(side))),
        }
    }

    pub(super) fn add_to_weights(&mut self, cloud: Side, factor: f64, gradient: V) {
        let slot = &mut self.weights[cloud as usize];
        *slot = gradient.scale(factor).plus(1.0, slot);
    }
}

/// Measures `metric` between `clouds`, and adds its gradients to `gradients` if that is given.
pub fn evaluate<C: Clouds>(
    clouds: &C,
    metric: Metric,
    settings: Settings,
    gradients: Option<&mut Gradients<C::Vector, C::Gradient>>,
    observer: &mut impl FnMut(Convergence),
) -> Result<Distance, Error> {
    evaluate_with_solution(clouds, metric, settings, gradients, observer, &mut drop)
}

/// As [`evaluate`], and gives `keep` the solution across the clouds, if the metric has one.
pub fn evaluate_with_solution<C: Clouds>(
    clouds: &C,
    metric: Metric,
    settings: Settings,
    mut gradients: Option<&mut Gradients<C::Vector, C::Gradient>>,
    observer: &mut impl FnMut(Convergence),
    keep: &mut impl FnMut(Solution<C::Vector>),
) -> Result<Distance, Error> {
    match metric {
        Metric::SinkhornSharp if settings.tau.is_some() => return Err(Error::UnbalancedSharp),
        Metric::Mmd { sigma } => Error::unless_positive("sigma", sigma * sigma * sigma.signum())?,
        _ => {}
    }
    clouds.check(metric, settings)?;
    let (across, within) = metric.coefficients();
    // The term across the clouds sets the defaults. It comes last, so that its solve knows how
    // much of its value the other two cancel.
    let terms = [
        ([Side::X; 2], within),
        ([Side::Y; 2], within),
        (Side::BOTH, across),
    ];
    let tolerance = if metric.is_sharp() {
        SHARP_TOLERANCE
    } else {
        DEFAULT_TOLERANCE
    };
    let resolved = settings.resolve(clouds.geometry(Side::BOTH).scale(), tolerance)?;
    let mut distance = Distance {
        value: 0.0,
        error: 0.0,
        convergence: None,
    };
    for (pair, coefficient) in terms
        .into_iter()
        .filter(|(_, coefficient)| *coefficient != 0.0)
    {
        let mut geometry = clouds.geometry(pair);
        let term = Term {
            geometry: &mut geometry,
            pair,
            coefficient,
            gradients: gradients.as_deref_mut(),
        };
        let part = match metric {
            Metric::Energy => term.kernel_mean(f64::INFINITY),
            Metric::Mmd { sigma } => term.kernel_mean(2.0 * sigma * sigma),
            _ => term.transport(
                metric.is_sharp(),
                resolved,
                distance.value / across,
                observer,
                keep,
            )?,
        };
        distance.value += coefficient * part.value;
        distance.error += coefficient.abs() * part.error;
        distance.convergence = part.convergence.map(|new| {
            distance.convergence.map_or(new, |old| Convergence {
                iterations: old.iterations + new.iterations,
                residual: old.residual.max(new.residual),
                ..new
            })
        });
    }

    if metric == Metric::Sinkhorn && settings.tau.is_some() {
        let epsilon = resolved.epsilon;
        let excess = total(clouds.weights(Side::X)) - total(clouds.weights(Side::Y));
        distance.value += epsilon / 2.0 * excess * excess;
        if let Some(Gradients {
            weights: [a, b], ..
        }) = gradients.as_deref_mut()
        {
            (*a, *b) = (
                a.clone().shift(epsilon * excess),
                b.clone().shift(-epsilon * excess),
            );
        }
    }
    if let (None, Some(gradients)) = (settings.tau, gradients) {
        for (gradient, side) in gradients.weights.iter_mut().zip(Side::BOTH) {
            *gradient = gradient.clone().shift(-gradient.dot(clouds.weights(side)));
        }
    }
    distance
        .value
        .is_finite()
        .then_some(distance)
        .ok_or(Error::NotFinite)
}
