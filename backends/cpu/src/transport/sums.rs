//! Sums over the terms wⱼ·kᵢⱼ·mᵢⱼ of the core's kernels and factors.

use std::f64::consts::LN_2;
use std::ops::Range;

use rayon::prelude::*;
use sobolev_core::transport::{Factor, Kernel};

use super::cloud::THREADED_NUMBERS;
use super::costs::{Costs, raise};
use super::numbers::Numbers;
use crate::lanes::Lanes;
use crate::matmul::Product;
use crate::memory::with_scratch;
use crate::real::Real;
use crate::simd::{LINE, dispatch, kernel};

/// The terms of one direction, with everything scaled to be of order 1.
pub(super) struct Terms<'a, T> {
    pub costs: &'a Costs<'a, T>,
    /// The rows' and the columns' parts of k's exponent in base 2, and of m.
    exponents: [Vec<T>; 2],
    factors: [Vec<T>; 2],
    /// The cost's coefficients in the exponent and in m.
    slopes: [T; 2],
    weights: Vec<T>,
    /// What the terms were divided by.
    pub size: f64,
}

impl<'a, T: Real> Terms<'a, T> {
    /// `weights` are the columns'.
    pub fn new(
        costs: &'a Costs<'a, T>,
        weights: &[f64],
        kernel: &Kernel<Numbers>,
        factor: &Factor<Numbers>,
    ) -> Self {
        let largest = |values: &[f64]| values.iter().fold(0.0, |top: f64, x| top.max(x.abs()));
        let [own, other] =
            [factor.own, factor.other].map(|vector| vector.map_or(&[][..], |vector| &vector.0));
        let (cost, bit) = (factor.cost * costs.source.unit, kernel.epsilon * LN_2);
        let size = largest(&[
            factor.constant,
            cost,
            largest(own),
            largest(other),
            f64::MIN_POSITIVE,
        ]);
        let heaviest = largest(weights);
        let padded = |values: &[f64], length: usize, offset: f64, divisor: f64| {
            let mut padded: Vec<_> = values
                .iter()
                .map(|x| T::of((x + offset) / divisor))
                .collect();
            padded.resize(length, T::of(offset / divisor));
            padded
        };
        let (rows, columns) = (costs.blocks() * costs.height, costs.columns);
        Self {
            costs,
            exponents: [
                padded(&kernel.own.0, rows, 0.0, bit),
                padded(&kernel.other.0, columns, 0.0, bit),
            ],
            factors: [
                padded(own, rows, factor.constant, size),
                padded(other, columns, 0.0, size),
            ],
            slopes: [-costs.source.unit / bit, cost / size].map(T::of),
            weights: padded(weights, columns, 0.0, heaviest),
            size: size * heaviest,
        }
    }

    /// Gives `each` the span, the terms and the rows' sums of each tile of `block`. If `sloped`,
    /// the terms (not the sums) are multiplied by C/|x − y|².
    pub fn for_each_tile(
        &self,
        block: usize,
        sloped: bool,
        mut each: impl FnMut(Range<usize>, &[T], &[T]),
    ) {
        let Costs {
            height,
            width,
            source,
            ..
        } = *self.costs;
        with_scratch(
            [height * width, height * width, height * width, height],
            |[scratch, tile, slopes, sums]| {
                for span in self.costs.spans() {
                    let (costs, rows) = (
                        self.costs.tile(block, &span, scratch),
                        block * height..(block + 1) * height,
                    );
                    let (tile, sums) = (&mut tile[..costs.len()], &mut sums[..height]);
                    let own =
                        [&self.exponents[0], &self.factors[0]].map(|values| &values[rows.clone()]);
                    let other = [&self.exponents[1], &self.factors[1], &self.weights]
                        .map(|values| &values[span.clone()]);
                    terms(costs, own, other, self.slopes, tile, sums);
                    if sloped && source.power != 2.0 {
                        slopes[..costs.len()].copy_from_slice(costs);
                        raise(&mut slopes[..costs.len()], 1.0 - 2.0 / source.power);
                        tile.iter_mut()
                            .zip(&*slopes)
                            .for_each(|(term, slope)| *term = *term * *slope);
                    }
                    each(span, tile, sums);
                }
            },
        );
    }

    pub fn row_sums(&self) -> Vec<f64> {
        self.costs.map_blocks(1, |block, totals: &mut [f64]| {
            self.for_each_tile(block, false, |_, _, sums| {
                totals
                    .iter_mut()
                    .zip(sums)
                    .for_each(|(total, sum)| *total += self.size * (*sum).into());
            });
        })
    }

    /// The terms times a matrix with `width` values for each column, which `fill(column, values)`
    /// writes. `finish(row, product, sum of the terms, values)` writes `width` values of `output`.
    pub fn times(
        &self,
        sloped: bool,
        fill: impl Fn(usize, &mut [T]) + Sync,
        output: &mut [f64],
        finish: impl Fn(usize, &[T], T, &mut [f64]) + Sync,
    ) {
        let (height, width) = (self.costs.height, output.len() / self.costs.rows);
        let (stride, columns) = (
            (width + 1).next_multiple_of(LINE),
            self.costs.source.clouds[1].count(),
        );
        let mut matrix = vec![T::ZERO; self.costs.columns * stride];
        let rows = matrix[..columns * stride]
            .par_chunks_mut(stride)
            .with_min_len(THREADED_NUMBERS / stride);
        rows.enumerate().for_each(|(column, values)| {
            fill(column, &mut values[..width]);
            values[width] = T::of(1.0);
        });
        self.costs.update_blocks(output, |block, rows| {
            let mut sums = vec![T::ZERO; height * stride];
            self.for_each_tile(block, sloped, |span, tile, _| {
                dispatch(Product {
                    rows: height,
                    columns: stride,
                    // The padding's terms are 0.
                    depth: span.end.min(columns) - span.start,
                    a: tile,
                    a_axes: [span.len(), 1],
                    b: &matrix[span.start * stride..],
                    b_stride: stride,
                    c: &mut sums,
                    c_stride: stride,
                    accumulate: true,
                });
            });
            for ((row, values), sums) in self
                .costs
                .rows_of(block)
                .zip(rows.chunks_exact_mut(width))
                .zip(sums.chunks_exact(stride))
            {
                finish(row, &sums[..width], sums[width], values);
            }
        });
    }

    /// Adds each row's gradient, times its weight, to `gradient`. For a cost matrix, that is the
    /// gradient with respect to the matrix.
    pub fn add_gradient(&self, weights: &[f64], gradient: &mut [f64]) {
        let source = self.costs.source;
        if source.matrix.is_some() {
            self.update_all(gradient, |row, term, gradient| {
                *gradient += weights[row] * term
            });
            return;
        }
        // ∇C = p·(C/|x − y|²)·(x − y), so a row needs its terms' sum and their product with y.
        let [x, y] = [0, 1].map(|side| source.placer(side));
        let fill = |column, values: &mut [T]| {
            values
                .iter_mut()
                .zip(y.point(column))
                .for_each(|(value, y)| *value = T::of(y))
        };
        self.times(true, fill, gradient, |row, moments, sum, gradient| {
            let (factor, sum) = (
                self.size * weights[row] * source.power * source.unit / source.length,
                sum.into(),
            );
            for ((gradient, x), moment) in gradient.iter_mut().zip(x.point(row)).zip(moments) {
                *gradient += factor * (x * sum - (*moment).into());
            }
        });
    }

    /// `convert(row, term)` of all the terms, with the columns in the user's order.
    pub fn dense<V: Clone + Default + Send>(
        &self,
        convert: impl Fn(usize, f64) -> V + Sync,
    ) -> Vec<V> {
        let mut all = vec![V::default(); self.costs.rows * self.costs.source.clouds[1].count()];
        self.update_all(&mut all, |row, term, entry| *entry = convert(row, term));
        all
    }

    /// Calls `update(row, term, entry)` on a row-major matrix with the columns in the user's order.
    fn update_all<V: Send>(&self, entries: &mut [V], update: impl Fn(usize, f64, &mut V) + Sync) {
        let (cloud, size) = (self.costs.source.clouds[1], self.size);
        self.costs.update_blocks(entries, |block, rows| {
            self.for_each_tile(block, false, |span, tile, _| {
                let rows = rows
                    .chunks_exact_mut(cloud.count())
                    .zip(self.costs.rows_of(block));
                for ((entries, row), terms) in rows.zip(tile.chunks_exact(span.len())) {
                    let terms = terms.iter().map(|term| size * (*term).into());
                    match &cloud.order {
                        Some(order) => terms
                            .zip(&order[span.start..])
                            .for_each(|(term, column)| update(row, term, &mut entries[*column])),
                        None => terms
                            .zip(&mut entries[span.start..])
                            .for_each(|(term, entry)| update(row, term, entry)),
                    }
                }
            });
        });
    }
}

kernel! {
    /// `own` and `other` start with the exponents and the factors; `other` ends with the weights.
    fn terms<'a>(
        simd, costs: &'a [T], own: [&'a [T]; 2], other: [&'a [T]; 3], slopes: [T; 2], tile: &'a mut [T], sums: &'a mut [T]
    ) {
        let (lanes, width) = (Lanes::<S, T>::COUNT, other[0].len());
        let flat = slopes[0] == T::ZERO && own[0].iter().chain(other[0]).all(|exponent| *exponent == T::ZERO);
        for (row, (costs, out)) in costs.chunks_exact(width).zip(tile.chunks_exact_mut(width)).enumerate() {
            let (shift, constant) = (Lanes::splat(simd, own[0][row]), Lanes::splat(simd, own[1][row]));
            let mut total = Lanes::splat(simd, T::ZERO);
            let columns = other[0].chunks_exact(lanes).zip(other[1].chunks_exact(lanes)).zip(other[2].chunks_exact(lanes));
            for ((cost, out), ((exponent, factor), weight)) in costs.chunks_exact(lanes).zip(out.chunks_exact_mut(lanes)).zip(columns) {
                let cost = Lanes::of(simd, cost);
                let mut term = (constant + Lanes::of(simd, factor)).plus(slopes[1], cost) * Lanes::of(simd, weight);
                if !flat {
                    term = term * (Lanes::of(simd, exponent).plus(slopes[0], cost) + shift).exp2();
                }
                term.put(out);
                total = total + term;
            }
            sums[row] = total.sum();
        }
    }
}
