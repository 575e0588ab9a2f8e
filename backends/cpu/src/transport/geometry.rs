//! The core's geometry on the kernels, in `f32` until it asks for more.

use sobolev_core::Values;
use sobolev_core::transport::{Factor, Geometry, Kernel, Side};

use super::costs::{Costs, Source};
use super::numbers::Numbers;
use super::sums::Terms;
use super::sweep::{Fused, Softmin};
use crate::real::Real;

/// The softmins onto X and onto Y, each made when first needed.
pub(super) struct Directions<'a, T> {
    source: Source<'a>,
    pub weights: [Numbers; 2],
    /// A first guess at the softmins.
    guess: f64,
    softmins: [Option<Softmin<'a, T>>; 2],
}

impl<'a, T: Real> Directions<'a, T> {
    fn onto(&mut self, side: Side) -> (&mut Softmin<'a, T>, [&[f64]; 2]) {
        let weights = [side, side.other()].map(|side| &self.weights[side as usize].0[..]);
        let softmin = self.softmins[side as usize].get_or_insert_with(|| {
            let source = if side == Side::X {
                self.source
            } else {
                self.source.transposed()
            };
            Softmin::new(Costs::new(source), weights[1], self.guess)
        });
        (softmin, weights)
    }

    pub fn terms(
        &mut self,
        side: Side,
        kernel: &Kernel<Numbers>,
        factor: &Factor<Numbers>,
    ) -> Terms<'_, T> {
        let (softmin, weights) = self.onto(side);
        // Means over the plan come many in a row, for gradients of the transport cost.
        if factor.other.is_some() {
            softmin.costs.expect_more_passes();
        }
        Terms::new(&softmin.costs, weights[1], kernel, factor)
    }

    fn sweep(&mut self, g: &Numbers, epsilon: f64, damping: f64) -> [Numbers; 2] {
        let (softmin, [row_weights, _]) = self.onto(Side::X);
        let (rows, mut columns) = softmin.run(
            &g.0,
            epsilon,
            None,
            Some(Fused {
                row_weights,
                damping,
            }),
        );
        let f = Numbers(rows.to_vec()).scale(damping);
        if columns.iter().any(|column| !column.is_finite()) {
            let lost: Vec<_> = columns.iter().map(|column| !column.is_finite()).collect();
            let (exact, _) = self.onto(Side::Y).0.run(&f.0, epsilon, Some(&lost), None);
            let pairs = columns
                .iter_mut()
                .zip(exact)
                .filter(|(column, _)| !column.is_finite());
            pairs.for_each(|(column, exact)| *column = *exact);
        }
        [f, Numbers(columns).scale(damping)]
    }
}

pub(super) enum Precision<'a> {
    Single(Directions<'a, f32>),
    Double(Directions<'a, f64>),
}

/// Evaluates `$body` with `$directions` bound to the [`Directions`] in either precision.
macro_rules! in_precision {
    ($precision:expr, $directions:ident => $body:expr) => {
        match $precision {
            $crate::transport::geometry::Precision::Single($directions) => $body,
            $crate::transport::geometry::Precision::Double($directions) => $body,
        }
    };
}
pub(super) use in_precision;

pub(super) struct Paired<'a> {
    pub precision: Precision<'a>,
    scale: f64,
}

impl<'a> Paired<'a> {
    pub fn new(source: Source<'a>, weights: [Numbers; 2], scale: f64, double: bool) -> Self {
        // Against itself, each point has a cost of 0.
        let guess = if std::ptr::eq(source.clouds[0], source.clouds[1]) {
            0.0
        } else {
            scale / 2.0
        };
        let single = Directions {
            source,
            weights,
            guess,
            softmins: [None, None],
        };
        let mut paired = Self {
            precision: Precision::Single(single),
            scale,
        };
        if double {
            paired.refine();
        }
        paired
    }
}

impl Geometry for Paired<'_> {
    type Vector = Numbers;
    type Gradient = Vec<f64>;

    fn weights(&self, side: Side) -> &Numbers {
        in_precision!(&self.precision, directions => &directions.weights[side as usize])
    }

    fn scale(&self) -> f64 {
        self.scale
    }

    fn rounding(&self) -> f64 {
        match self.precision {
            Precision::Single(_) => f32::ROUNDING,
            Precision::Double(_) => f64::ROUNDING,
        }
    }

    fn refine(&mut self) -> bool {
        let Precision::Single(Directions {
            source,
            weights,
            guess,
            ..
        }) = &self.precision
        else {
            return false;
        };
        let (source, weights, guess) = (*source, weights.clone(), *guess);
        self.precision = Precision::Double(Directions {
            source,
            weights,
            guess,
            softmins: [None, None],
        });
        true
    }

    fn guess(&mut self, epsilon: f64, tau: Option<f64>) -> Option<(Numbers, f64)> {
        let source = in_precision!(&self.precision, directions => directions.source);
        let masses = Side::BOTH.map(|side| self.weights(side).0.iter().sum());
        super::coarse::guess(source, masses, self.scale, epsilon, tau)
    }

    fn softmin(&mut self, onto: Side, potential: &Numbers, epsilon: f64) -> Numbers {
        in_precision!(&mut self.precision, directions => {
            Numbers(directions.onto(onto).0.run(&potential.0, epsilon, None, None).0.to_vec())
        })
    }

    fn sweep(&mut self, g: &Numbers, epsilon: f64, damping: f64) -> [Numbers; 2] {
        in_precision!(&mut self.precision, directions => directions.sweep(g, epsilon, damping))
    }

    fn sum(&mut self, onto: Side, kernel: &Kernel<Numbers>, factor: &Factor<Numbers>) -> Numbers {
        in_precision!(&mut self.precision, directions => Numbers(directions.terms(onto, kernel, factor).row_sums()))
    }

    fn add_gradient(
        &mut self,
        onto: Side,
        kernel: &Kernel<Numbers>,
        factor: &Factor<Numbers>,
        gradient: &mut Vec<f64>,
    ) {
        // It is empty where it is not wanted. A cost matrix has one gradient, which X holds.
        if !gradient.is_empty() {
            let weights = self.weights(onto).0.clone();
            in_precision!(&mut self.precision, directions => {
                directions.terms(onto, kernel, factor).add_gradient(&weights, gradient);
            });
        }
    }
}
