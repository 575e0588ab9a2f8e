//! The softmin, fused with the column sums that give the other potential.
//!
//! A block's exponentials stay in cache while its rows are normalised and added up by column, so a
//! whole Sinkhorn iteration computes each cost and each exponential once. Rows are shifted by
//! their last softmin, and redone with their true maximum if their sum leaves a safe range.

use std::f64::consts::LN_2;
use std::ops::Range;

use rayon::prelude::*;

use super::costs::{Costs, PANEL};
use crate::lanes::Lanes;
use crate::memory::with_scratch;
use crate::real::Real;
use crate::simd::kernel;

/// Stands for the exponent of a padding column or a weight of 0.
const ABSENT: f64 = -1e30;

/// A tile is skipped while each of its rows is proven to sum to less than 2 to this power, in a
/// row that sums to about 1.
fn negligible<T: Real>() -> f64 {
    T::ROUNDING.log2() - 6.0
}

/// One direction's softmin, with what it remembers from the last call. Exponents are in base 2.
pub(super) struct Softmin<'a, T> {
    pub costs: Costs<'a, T>,
    log_weights: Vec<f64>,
    /// The last result, in the cost's units.
    hints: Vec<f64>,
    /// The last call's ε, and its rows' and columns' exponents.
    epsilon: f64,
    shifts: Vec<T>,
    exponents: Vec<T>,
    /// For each tile, an upper bound on the logarithm of its rows' sums in the last call.
    bounds: Vec<f32>,
}

/// What a fused pass adds up by column.
#[derive(Clone, Copy)]
pub(super) struct Fused<'a> {
    pub row_weights: &'a [f64],
    pub damping: f64,
}

impl<'a, T: Real> Softmin<'a, T> {
    /// `weights` are the columns', and `guess` is roughly what a softmin will be.
    pub fn new(costs: Costs<'a, T>, weights: &[f64], guess: f64) -> Self {
        // Most clouds have equal weights, and one logarithm then serves them all.
        let first = weights[0].log2();
        let logarithm = |weight: &f64| {
            if *weight == weights[0] {
                first
            } else {
                weight.log2()
            }
        };
        Self {
            log_weights: weights.iter().map(logarithm).collect(),
            hints: vec![guess; costs.rows],
            epsilon: f64::NAN,
            shifts: vec![T::ZERO; costs.rows],
            exponents: vec![T::of(ABSENT); costs.columns],
            bounds: vec![f32::INFINITY; costs.blocks() * costs.spans().len()],
            costs,
        }
    }

    /// The rows' softmins of `potential`; with `only`, just those of the blocks that have such a
    /// row. If `fused`, also the columns' softmins of the damped result, NaN where they underflow.
    pub fn run(
        &mut self,
        potential: &[f64],
        epsilon: f64,
        only: Option<&[bool]>,
        fused: Option<Fused>,
    ) -> (&[f64], Vec<f64>) {
        if only.is_none() {
            self.costs.expect_more_passes();
        }
        let (costs, bit) = (&self.costs, epsilon * LN_2);
        let mut drifts = vec![f64::NEG_INFINITY; costs.spans().len()];
        let spans = self
            .exponents
            .chunks_mut(costs.width)
            .zip(potential.chunks(costs.width));
        for (((exponents, potential), log_weights), drift) in spans
            .zip(self.log_weights.chunks(costs.width))
            .zip(&mut drifts)
        {
            for ((exponent, potential), log_weight) in
                exponents.iter_mut().zip(potential).zip(log_weights)
            {
                let old =
                    std::mem::replace(exponent, T::of((potential / bit + log_weight).max(ABSENT)));
                *drift = drift.max((*exponent - old).into());
            }
        }
        // Bounds hold only from one whole pass to the next at the same ε.
        if self.epsilon != epsilon || only.is_some() {
            self.bounds.fill(f32::INFINITY);
        }
        self.epsilon = if only.is_none() { epsilon } else { f64::NAN };

        let pass = Pass {
            costs,
            exponents: &self.exponents,
            drifts: &drifts,
            bit,
            only,
            fused,
        };
        let blocks = costs.task_blocks();
        let tasks = (
            self.hints.par_chunks_mut(blocks * costs.height),
            self.shifts.par_chunks_mut(blocks * costs.height),
            self.bounds.par_chunks_mut(blocks * drifts.len()),
        );
        let run = |(task, (hints, shifts, bounds))| pass.task(task * blocks, hints, shifts, bounds);
        let parts: Vec<Vec<T>> = tasks.into_par_iter().enumerate().map(run).collect();

        let mut columns = vec![0.0; if fused.is_some() { potential.len() } else { 0 }];
        for part in parts {
            columns
                .iter_mut()
                .zip(part)
                .for_each(|(sum, part)| *sum += part.into());
        }
        // Skipped tiles and cut-off exponentials may have lost this much of a column.
        let floor = (columns.iter().sum::<f64>() * (negligible::<T>() + 4.0).exp2())
            .max((-T::EXPONENT_LIMIT).exp2());
        for (sum, exponent) in columns.iter_mut().zip(&self.exponents) {
            *sum = if *sum > floor {
                ((*exponent).into() - sum.log2()) * bit
            } else {
                f64::NAN
            };
        }
        (&self.hints, columns)
    }
}

struct Pass<'a, T> {
    costs: &'a Costs<'a, T>,
    exponents: &'a [T],
    /// The most that any exponent of each span has risen since the last pass.
    drifts: &'a [f64],
    /// The cost that halves an exponential.
    bit: f64,
    only: Option<&'a [bool]>,
    fused: Option<Fused<'a>>,
}

/// One block's state and scratch space.
struct Block<'a, T> {
    index: usize,
    shifts: &'a mut [T],
    bounds: &'a mut [f32],
    costs: &'a mut [T],
    /// The exponentials of the tiles in `kept`, one after another; of one tile if not fused.
    exponentials: &'a mut [T],
    kept: &'a mut Vec<Range<usize>>,
    sums: &'a mut [f64],
}

impl<T: Real> Pass<'_, T> {
    /// Runs the blocks from `first` on, and returns their column sums.
    fn task(
        &self,
        first: usize,
        hints: &mut [f64],
        shifts: &mut [T],
        bounds: &mut [f32],
    ) -> Vec<T> {
        let Costs {
            height,
            width,
            columns,
            ..
        } = *self.costs;
        let stored = if self.fused.is_some() { columns } else { 0 };
        let (mut kept, mut sums, mut shares) =
            (Vec::new(), vec![0.0; height], vec![T::ZERO; height]);
        with_scratch(
            [height * width, height * stored.max(width), stored],
            |[costs, exponentials, totals]| {
                totals.fill(T::ZERO);
                let rows = hints.chunks_mut(height).zip(shifts.chunks_mut(height));
                for (index, ((hints, shifts), bounds)) in
                    (first..).zip(rows.zip(bounds.chunks_mut(self.drifts.len())))
                {
                    let rows = self.costs.rows_of(index);
                    if self
                        .only
                        .is_some_and(|only| !only[rows.clone()].contains(&true))
                    {
                        continue;
                    }
                    let (sums, shares) = (&mut sums[..rows.len()], &mut shares[..rows.len()]);
                    self.normalise(
                        hints,
                        Block {
                            index,
                            shifts,
                            bounds,
                            costs,
                            exponentials,
                            kept: &mut kept,
                            sums,
                        },
                    );
                    for ((hint, shift), sum) in hints.iter_mut().zip(&*shifts).zip(&*sums) {
                        *hint = ((*shift).into() - sum.log2()) * self.bit;
                    }
                    let Some(Fused {
                        row_weights,
                        damping,
                    }) = self.fused
                    else {
                        continue;
                    };
                    for (((share, weight), sum), softmin) in shares
                        .iter_mut()
                        .zip(&row_weights[rows])
                        .zip(&*sums)
                        .zip(&*hints)
                    {
                        let gain = if damping == 1.0 {
                            1.0
                        } else {
                            ((damping - 1.0) * softmin / self.bit).exp2()
                        };
                        *share = T::of(weight * gain / sum);
                    }
                    for (span, tile) in kept.iter().zip(exponentials.chunks(height * width)) {
                        add_rows(tile, shares, &mut totals[span.clone()]);
                    }
                }
                totals.to_vec()
            },
        )
    }

    /// Finds shifts under which the block's row sums are accurate, and those sums.
    fn normalise(&self, hints: &[f64], mut block: Block<T>) {
        let mut drift = f64::NEG_INFINITY;
        for (shift, hint) in block.shifts.iter_mut().zip(hints) {
            let old = std::mem::replace(shift, T::of(hint / self.bit));
            drift = drift.max((*shift - old).into());
        }
        let skipped = self.exponentiate(&mut block, drift);
        let safe = if skipped { 1.0 / 16.0 } else { 1e-9 }..1e15;
        if block.sums.iter().all(|sum| safe.contains(sum)) {
            return;
        }
        block.shifts.fill(T::of(f64::NEG_INFINITY));
        for span in self.costs.spans() {
            let costs = self.costs.tile(block.index, &span, block.costs);
            raise_maxima(costs, &self.exponents[span], self.slope(), block.shifts);
        }
        block.shifts.iter_mut().for_each(|shift| *shift = -*shift);
        self.exponentiate(&mut block, f64::INFINITY);
    }

    /// Sums the block's exponentials, and says whether it skipped a tile. `drift` is the most that
    /// a shift has risen since the bounds were taken.
    fn exponentiate(&self, block: &mut Block<T>, drift: f64) -> bool {
        block.sums.fill(0.0);
        block.kept.clear();
        let negligible = negligible::<T>() as f32;
        for ((span, bound), column_drift) in
            self.costs.spans().zip(&mut *block.bounds).zip(self.drifts)
        {
            *bound += (drift + column_drift) as f32;
            if *bound < negligible {
                continue;
            }
            let costs = self.costs.tile(block.index, &span, block.costs);
            let slot = if self.fused.is_some() {
                block.kept.len()
            } else {
                0
            };
            let tile = &mut block.exponentials[slot * self.costs.height * self.costs.width..];
            let mut largest = 0.0;
            let exponents = &self.exponents[span.clone()];
            exponentiate(
                costs,
                exponents,
                self.slope(),
                block.shifts,
                tile,
                block.sums,
                &mut largest,
            );
            // The exponent's bits, rounded up. A sum that may have been cut off bounds nothing.
            *bound = if largest < 1e15 {
                (largest.to_bits() >> 52) as f32 - 1022.0
            } else {
                f32::INFINITY
            };
            block.kept.push(span);
        }
        block.kept.len() < self.drifts.len()
    }

    fn slope(&self) -> T {
        T::of(-self.costs.source.unit / self.bit)
    }
}

kernel! {
    /// Writes 2^(shiftᵢ + exponentⱼ + slope·costᵢⱼ), and adds each row's total to its sum.
    fn exponentiate<'a>(
        simd, costs: &'a [T], exponents: &'a [T], slope: T, shifts: &'a [T], tile: &'a mut [T],
        sums: &'a mut [f64], largest: &'a mut f64
    ) {
        let lanes = Lanes::<S, T>::COUNT;
        let rows = costs.chunks_exact(exponents.len()).zip(tile.chunks_exact_mut(exponents.len()));
        for ((costs, row), (shift, sum)) in rows.zip(shifts.iter().zip(sums)) {
            let (shift, mut total) = (Lanes::splat(simd, *shift), Lanes::splat(simd, T::ZERO));
            // Four registers at a time, because one exponential is a long chain of dependent steps.
            let inputs = costs.chunks_exact(4 * lanes).zip(exponents.chunks_exact(4 * lanes));
            for ((cost, exponent), out) in inputs.zip(row.chunks_exact_mut(4 * lanes)) {
                let mut values = [shift; 4];
                for (j, value) in values.iter_mut().enumerate() {
                    let (cost, exponent) = (Lanes::of(simd, &cost[j * lanes..]), Lanes::of(simd, &exponent[j * lanes..]));
                    *value = (exponent.plus(slope, cost) + shift).exp2();
                }
                for (j, value) in values.iter().enumerate() {
                    value.put(&mut out[j * lanes..]);
                }
                total = total + ((values[0] + values[1]) + (values[2] + values[3]));
            }
            let total: f64 = total.sum().into();
            *sum += total;
            *largest = largest.max(total);
        }
    }
}

kernel! {
    fn raise_maxima<'a>(simd, costs: &'a [T], exponents: &'a [T], slope: T, maxima: &'a mut [T]) {
        let lanes = Lanes::<S, T>::COUNT;
        for (costs, maximum) in costs.chunks_exact(exponents.len()).zip(maxima) {
            let mut top = Lanes::splat(simd, *maximum);
            for (cost, exponent) in costs.chunks_exact(lanes).zip(exponents.chunks_exact(lanes)) {
                top = top.max(Lanes::of(simd, exponent).plus(slope, Lanes::of(simd, cost)));
            }
            *maximum = top.largest();
        }
    }
}

kernel! {
    /// Adds the tile's rows, each times its share, to `totals`.
    fn add_rows<'a>(simd, tile: &'a [T], shares: &'a [T], totals: &'a mut [T]) {
        let (lanes, width) = (Lanes::<S, T>::COUNT, totals.len());
        debug_assert!(width % PANEL == 0);
        for (group, totals) in totals.chunks_exact_mut(4 * lanes).enumerate() {
            let mut sums = [Lanes::splat(simd, T::ZERO); 4];
            for (row, share) in shares.iter().enumerate() {
                let values = &tile[row * width + group * 4 * lanes..][..4 * lanes];
                for (sum, values) in sums.iter_mut().zip(values.chunks_exact(lanes)) {
                    *sum = sum.plus(*share, Lanes::of(simd, values));
                }
            }
            for (sum, total) in sums.into_iter().zip(totals.chunks_exact_mut(lanes)) {
                (sum + Lanes::of(simd, total)).put(total);
            }
        }
    }
}
