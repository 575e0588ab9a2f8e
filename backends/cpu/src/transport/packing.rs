//! Points in the layout whose product is their squared distances.

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::cloud::{Prepared, THREADED_NUMBERS};
use super::costs::PANEL;
use crate::lanes::Lanes;
use crate::memory::with_scratch;
use crate::real::Real;
use crate::simd::{LINE, dispatch, vectorised};

/// One cloud's points as the costs see them.
pub(super) struct Placer<'a> {
    cloud: &'a Prepared,
    offset: Vec<f64>,
    inverse: f64,
}

impl<'a> Placer<'a> {
    /// Around the middle of the two clouds' means, and divided by `length`.
    pub fn new(cloud: &'a Prepared, other: &Prepared, length: f64) -> Self {
        let offset = cloud
            .mean
            .iter()
            .zip(&other.mean)
            .map(|(a, b)| (a - b) / 2.0);
        Self {
            cloud,
            offset: offset.collect(),
            inverse: 1.0 / length,
        }
    }

    #[inline(always)]
    fn own(&self, index: usize) -> &[f64] {
        &self.cloud.points[index * self.offset.len()..][..self.offset.len()]
    }

    #[inline(always)]
    pub fn point(&self, index: usize) -> impl Iterator<Item = f64> {
        let inverse = self.inverse;
        self.own(index)
            .iter()
            .zip(&self.offset)
            .map(move |(x, offset)| (x + offset) * inverse)
    }

    /// `[row][depth]`, padded to `count` rows: x, then |x|² and 1.
    pub fn rows<T: Real>(&self, count: usize) -> Vec<T> {
        self.in_panels(count, |first, rows| {
            dispatch(Rows {
                placer: self,
                first,
                rows,
            })
        })
    }

    /// `[panel][depth][column]`, padded to `count` columns: −2y, then 1 and |y|².
    pub fn columns<T: Real>(&self, count: usize) -> Vec<T> {
        let (dimension, depth) = (self.offset.len(), self.offset.len() + 2);
        self.in_panels(count, |first, panel: &mut [T]| {
            let count = PANEL.min(self.cloud.count() - first);
            with_scratch([LINE * depth], |[rows]| {
                // A line of points at a time, so that each store fills a whole cache line.
                for start in (0..count).step_by(LINE) {
                    let rows = &mut rows[..LINE * depth];
                    rows[LINE.min(count - start) * depth..].fill(T::ZERO);
                    dispatch(Rows {
                        placer: self,
                        first: first + start,
                        rows: &mut *rows,
                    });
                    let points: [&[T]; LINE] =
                        std::array::from_fn(|index| &rows[index * depth..][..depth]);
                    let lines = &mut panel.as_chunks_mut::<PANEL>().0[..depth];
                    vectorised(
                        #[inline(always)]
                        || {
                            for axis in 0..depth {
                                let (line, factor) = if axis < dimension {
                                    (axis, -2.0)
                                } else {
                                    (2 * dimension + 1 - axis, 1.0)
                                };
                                for (target, point) in
                                    lines[line][start..][..LINE].iter_mut().zip(points)
                                {
                                    *target = T::of(factor) * point[axis];
                                }
                            }
                        },
                    );
                }
            });
        })
    }

    /// Calls `fill(first point, its panel's part)` on zeros for `count` points.
    fn in_panels<T: Real>(&self, count: usize, fill: impl Fn(usize, &mut [T]) + Sync) -> Vec<T> {
        let depth = self.offset.len() + 2;
        let mut packed = vec![T::ZERO; count * depth];
        let panels = packed
            .par_chunks_mut(PANEL * depth)
            .with_min_len(THREADED_NUMBERS / (PANEL * depth));
        panels
            .enumerate()
            .for_each(|(panel, part)| fill(panel * PANEL, part));
        packed
    }
}

/// Writes the points from `first` on, as far as there are `rows` and points.
struct Rows<'a, T> {
    placer: &'a Placer<'a>,
    first: usize,
    rows: &'a mut [T],
}

impl<T: Real> WithSimd for Rows<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (
            Placer {
                cloud,
                offset,
                inverse,
            },
            lanes,
        ) = (self.placer, Lanes::<S, f64>::COUNT);
        let whole = offset.len() / lanes * lanes;
        for (index, row) in
            (self.first..cloud.count()).zip(self.rows.chunks_exact_mut(offset.len() + 2))
        {
            let (mut squares, mut norm, mut placed) = (Lanes::splat(simd, 0.0), 0.0, [0.0; 8]);
            let groups = self
                .placer
                .own(index)
                .chunks_exact(lanes)
                .zip(offset.chunks_exact(lanes));
            for ((own, offset), targets) in groups.zip(row.chunks_exact_mut(lanes)) {
                let x = (Lanes::of(simd, own) + Lanes::of(simd, offset)) * *inverse;
                squares = squares.plus_product(x, x);
                x.put(&mut placed);
                targets
                    .iter_mut()
                    .zip(placed)
                    .for_each(|(target, x)| *target = T::of(x));
            }
            for (target, x) in row.iter_mut().zip(self.placer.point(index)).skip(whole) {
                (*target, norm) = (T::of(x), norm + x * x);
            }
            norm += if whole > 0 { squares.sum() } else { 0.0 };
            row[offset.len()..].copy_from_slice(&[T::of(norm), T::of(1.0)]);
        }
    }
}
