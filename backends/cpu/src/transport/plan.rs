//! An optimal plan, used without being stored.

use sobolev_core::transport::{Convergence, Factor, Fault, Geometry, Settings, Side, Solution};

use super::geometry::{Paired, in_precision};
use super::numbers::Numbers;
use super::sums::Terms;
use super::{Error, Problem};
use crate::real::Real;

/// The plan Pᵢⱼ = aᵢ·bⱼ·exp((fᵢ + gⱼ − Cᵢⱼ)/ε) of a [`Problem`]. Everything is in the user's order.
pub struct Plan<'a> {
    pub(super) problem: &'a Problem,
    pub(super) geometry: Paired<'a>,
    pub(super) solution: Solution<Numbers>,
}

/// What [`Problem::plan_of`] makes a [`Plan`] from, with no second solve.
#[derive(Clone, Debug)]
pub struct Potentials {
    pub(super) solution: Solution<Numbers>,
    pub(super) settings: Settings,
}

/// A point of Y that a point of X sends mass to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Match {
    /// Its index in Y.
    pub index: usize,
    /// Its share of what the point of X sends.
    pub share: f64,
}

impl Plan<'_> {
    /// How far the solve got.
    pub fn convergence(&self) -> Convergence {
        self.solution.convergence
    }

    /// f for X, or g for Y.
    pub fn potential(&self, side: Side) -> Vec<f64> {
        self.problem.clouds[side as usize].restored(self.solution.kernel(side).own.0.clone())
    }

    /// P·v onto X, or Pᵀ·v onto Y.
    pub fn apply(&mut self, onto: Side, v: &[f64]) -> Result<Vec<f64>, Error> {
        let [own, other] = [onto, onto.other()].map(|side| &self.problem.clouds[side as usize]);
        if v.len() != other.count() {
            return Err(Error::Cloud(onto.other(), Fault::Shape));
        }
        Ok(own.restored(
            self.solution
                .apply(&mut self.geometry, onto, &Numbers(other.reordered(v)))
                .0,
        ))
    }

    /// For each point of X, the mean of `values` over where its mass goes. `values` has a row for
    /// each point of Y; with Y's own coordinates, this moves X onto Y.
    pub fn means(&mut self, values: &[f64]) -> Result<Vec<f64>, Error> {
        let [x, y] = &self.problem.clouds;
        let width = values.len() / y.count();
        if width == 0 || width * y.count() != values.len() {
            return Err(Error::Cloud(Side::Y, Fault::Shape));
        }
        // Each column goes to within [0, 1], so that `f32` loses nothing to its offset or size.
        let column = |axis: usize| values.iter().skip(axis).step_by(width).copied();
        let lows: Vec<_> = (0..width)
            .map(|axis| column(axis).fold(f64::MAX, f64::min))
            .collect();
        let range = |axis| {
            column(axis).fold(f64::MIN_POSITIVE, |range, value| {
                range.max(value - lows[axis])
            })
        };
        let ranges: Vec<_> = (0..width).map(range).collect();
        let (values, mut means) = (y.reordered(values), vec![0.0; x.count() * width]);
        let softmin = self.solution.softmin(Side::X);
        let (kernel, one) = (
            self.solution.conditional(Side::X, &softmin),
            Factor::constant(1.0),
        );
        in_precision!(&mut self.geometry.precision, directions => {
            weighted_means(&directions.terms(Side::X, &kernel, &one), &values, [&lows, &ranges], &mut means)
        });
        Ok(x.restored(means))
    }

    /// For each point of X, the `count` points of Y that get most of its mass, largest first. There
    /// are fewer where Y has fewer points with weight.
    pub fn matches(&mut self, count: usize) -> Vec<Vec<Match>> {
        let [x, y] = &self.problem.clouds;
        let softmin = self.solution.softmin(Side::X);
        let (kernel, one) = (
            self.solution.conditional(Side::X, &softmin),
            Factor::constant(1.0),
        );
        let mut matches = in_precision!(&mut self.geometry.precision, directions => {
            largest(&directions.terms(Side::X, &kernel, &one), count)
        });
        if let Some(order) = &y.order {
            matches
                .iter_mut()
                .flatten()
                .for_each(|found| found.index = order[found.index]);
        }
        x.restored(matches)
    }

    /// The whole plan, row-major. This alone takes memory for every pair.
    pub fn dense(&mut self) -> Vec<f64> {
        let (kernel, one) = (self.solution.kernel(Side::X), Factor::constant(1.0));
        let weights = self.geometry.weights(Side::X).0.clone();
        let entries = in_precision!(&mut self.geometry.precision, directions => {
            directions.terms(Side::X, &kernel, &one).dense(|row, term| weights[row] * term)
        });
        self.problem.clouds[0].restored(entries)
    }
}

fn weighted_means<T: Real>(
    terms: &Terms<T>,
    values: &[f64],
    [lows, ranges]: [&[f64]; 2],
    means: &mut [f64],
) {
    let scales = || lows.iter().zip(ranges);
    let fill = |column: usize, scaled: &mut [T]| {
        for ((scaled, value), (low, range)) in scaled
            .iter_mut()
            .zip(&values[column * lows.len()..])
            .zip(scales())
        {
            *scaled = T::of((value - low) / range);
        }
    };
    terms.times(false, fill, means, |_, moments, sum, means| {
        for ((mean, moment), (low, range)) in means.iter_mut().zip(moments).zip(scales()) {
            *mean = low + range * (*moment).into() / sum.into();
        }
    });
}

fn largest<T: Real>(terms: &Terms<T>, count: usize) -> Vec<Vec<Match>> {
    terms.costs.map_blocks(1, |block, rows: &mut [Vec<Match>]| {
        terms.for_each_tile(block, false, |span, tile, _| {
            for (best, row) in rows.iter_mut().zip(tile.chunks_exact(span.len())) {
                let mut least = 0.0;
                for (index, term) in span.clone().zip(row) {
                    let share = terms.size * (*term).into();
                    if share > least {
                        best.insert(
                            best.partition_point(|other| other.share >= share),
                            Match { index, share },
                        );
                        if best.len() > count {
                            least = best.pop().map_or(0.0, |dropped| dropped.share);
                        }
                    }
                }
            }
        });
    })
}
