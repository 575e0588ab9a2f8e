//! The softmin, fused with the column sums that give the other potential.
//!
//! A block's exponentials stay in cache while its rows are normalised and added up by column, so a
//! whole Sinkhorn iteration computes each cost and each exponential once. Rows are shifted by
//! their last softmin, and redone with their true maximum if their sum leaves a safe range.
//!
//! A small problem keeps its exponentials, and while the potential stays near only rescales them.

use std::f64::consts::LN_2;
use std::ops::Range;

use rayon::prelude::*;

use super::costs::Costs;
use super::tiles::{add_columns, add_rows, exponentiate, logarithms, powers_of_two, raise_maxima};
use crate::memory::with_scratch;
use crate::real::Real;
use crate::simd::vectorised;

/// Stands for the exponent of a padding column or a weight of 0.
const ABSENT: f64 = -1e30;
/// Exponentials are kept up to this size. Past the cache, computing them is as fast as reading.
const KEPT_BYTES: usize = 4 << 20;
/// They are rescaled by up to this many bits, which leaves those that were cut off negligible.
const KEPT_DRIFT: f64 = 12.0;
/// The blocks between two beats of the pulse.
const PULSE_BLOCKS: usize = 32;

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
    /// Whether `exponentials` holds every block for this ε, these shifts and these exponents.
    keeps: bool,
    exponentials: Vec<T>,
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
            keeps: false,
            exponentials: Vec::new(),
            costs,
        }
    }

    /// What takes the kept exponentials' columns to `potential`, if they are near enough.
    fn scalings(&self, potential: &[f64], bit: f64) -> Option<Vec<T>> {
        let (mut scalings, mut near, inverse) =
            (vec![T::ZERO; self.exponents.len()], true, 1.0 / bit);
        vectorised(
            #[inline(always)]
            || {
                let (columns, mut all) = (
                    potential.iter().zip(&self.log_weights).zip(&self.exponents),
                    true,
                );
                for (scaling, ((potential, log_weight), exponent)) in
                    scalings.iter_mut().zip(columns)
                {
                    let drift = potential * inverse + log_weight - (*exponent).into();
                    let drift = if log_weight.is_finite() { drift } else { 0.0 };
                    all &= drift.abs() <= KEPT_DRIFT;
                    *scaling = T::of(drift);
                }
                near = all;
            },
        );
        powers_of_two(&mut scalings);
        near.then_some(scalings)
    }

    /// Takes the columns' exponents from `potential`, and returns the most that each span's rose.
    fn set_exponents(&mut self, potential: &[f64], bit: f64) -> Vec<f64> {
        let width = self.costs.width;
        let mut drifts = vec![f64::NEG_INFINITY; self.costs.spans().len()];
        let spans = self
            .exponents
            .chunks_mut(width)
            .zip(potential.chunks(width));
        for (((exponents, potential), log_weights), drift) in
            spans.zip(self.log_weights.chunks(width)).zip(&mut drifts)
        {
            for ((exponent, potential), log_weight) in
                exponents.iter_mut().zip(potential).zip(log_weights)
            {
                let old =
                    std::mem::replace(exponent, T::of((potential / bit + log_weight).max(ABSENT)));
                *drift = drift.max((*exponent - old).into());
            }
        }
        drifts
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
        let (bit, block_size) = (epsilon * LN_2, self.costs.height * self.costs.columns);
        let numbers = self.costs.blocks() * block_size;
        // Beside dear costs, exponentials take less time than the fresh memory for them would.
        let keeps =
            fused.is_some() && numbers * size_of::<T>() <= KEPT_BYTES && !self.costs.are_dear();
        let rescalable = keeps && self.keeps && self.epsilon == epsilon;
        let scalings = rescalable.then(|| self.scalings(potential, bit)).flatten();
        let mut drifts = Vec::new();
        if scalings.is_none() {
            // The first exponentials that are kept may also be the last, so their costs can wait.
            if only.is_none() && (self.keeps || !keeps) {
                self.costs.expect_more_passes();
            }
            drifts = self.set_exponents(potential, bit);
        }
        // Bounds hold only from one whole pass to the next at the same ε, and a kept tile is never skipped.
        if self.epsilon != epsilon || only.is_some() || keeps {
            self.bounds.fill(f32::INFINITY);
        }
        self.keeps = keeps;
        self.exponentials
            .resize(if keeps { numbers } else { 0 }, T::ZERO);
        self.epsilon = if only.is_none() { epsilon } else { f64::NAN };

        let costs = &self.costs;
        let pass = Pass {
            costs,
            scalings: scalings.as_deref(),
            exponents: &self.exponents,
            drifts: &drifts,
            bit,
            only,
            fused,
        };
        let blocks = costs.task_blocks();
        let mut kept = self.exponentials.chunks_mut(blocks * block_size);
        let tasks = (self.hints.chunks_mut(blocks * costs.height))
            .zip(self.shifts.chunks_mut(blocks * costs.height))
            .zip(self.bounds.chunks_mut(blocks * costs.spans().len()));
        let tasks: Vec<_> = tasks.map(|task| (task, kept.next())).collect();
        let run = |(task, (((hints, shifts), bounds), kept))| {
            pass.task(task * blocks, hints, shifts, bounds, kept)
        };
        let parts: Vec<Vec<T>> = tasks.into_par_iter().enumerate().map(run).collect();

        let mut columns = vec![0.0; if fused.is_some() { potential.len() } else { 0 }];
        for part in parts {
            columns
                .iter_mut()
                .zip(part)
                .for_each(|(sum, part)| *sum += part.into());
        }
        // Skipped tiles and cut-off exponentials may have lost this much of a column.
        let (groups, rest) = columns.as_chunks::<8>();
        let total: f64 = groups
            .iter()
            .map(|group| group.iter().sum::<f64>())
            .chain(rest.iter().copied())
            .sum();
        let floor = (total * (negligible::<T>() + 4.0).exp2()).max((-T::EXPONENT_LIMIT).exp2());
        let sums = columns.clone();
        logarithms(&sums, &mut columns);
        vectorised(
            #[inline(always)]
            || {
                for ((column, sum), exponent) in columns.iter_mut().zip(&sums).zip(&self.exponents)
                {
                    let softmin = ((*exponent).into() - *column) * bit;
                    *column = if (*sum > floor) & sum.is_finite() {
                        softmin
                    } else {
                        f64::NAN
                    };
                }
            },
        );
        (&self.hints, columns)
    }
}

struct Pass<'a, T> {
    costs: &'a Costs<'a, T>,
    exponents: &'a [T],
    /// If given, the kept exponentials stand, times these.
    scalings: Option<&'a [T]>,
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
        mut own_exponentials: Option<&mut [T]>,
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
                    (first..).zip(rows.zip(bounds.chunks_mut(self.costs.spans().len())))
                {
                    if (index - first).is_multiple_of(PULSE_BLOCKS) {
                        self.costs.source.pulse.beat();
                    }
                    let rows = self.costs.rows_of(index);
                    if self
                        .only
                        .is_some_and(|only| !only[rows.clone()].contains(&true))
                    {
                        continue;
                    }
                    let (sums, shares) = (&mut sums[..rows.len()], &mut shares[..rows.len()]);
                    let exponentials = match &mut own_exponentials {
                        Some(own) => {
                            &mut own[(index - first) * height * columns..][..height * columns]
                        }
                        None => &mut *exponentials,
                    };
                    let block = Block {
                        index,
                        shifts,
                        bounds,
                        costs,
                        exponentials,
                        kept: &mut kept,
                        sums,
                    };
                    match self.scalings {
                        Some(scalings) => self.rescale(scalings, block),
                        None => self.normalise(hints, block),
                    }
                    logarithms(sums, hints);
                    for ((hint, shift), sum) in hints.iter_mut().zip(&*shifts).zip(&*sums) {
                        // The product keeps a sum that is not finite from passing for one.
                        *hint = ((*shift).into() - *hint + 0.0 * sum) * self.bit;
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

    fn rescale(&self, scalings: &[T], block: Block<T>) {
        block.sums.fill(0.0);
        block.kept.clear();
        let tiles = block
            .exponentials
            .chunks(self.costs.height * self.costs.width);
        for (span, tile) in self.costs.spans().zip(tiles) {
            add_columns(tile, &scalings[span.clone()], block.sums);
            block.kept.push(span);
        }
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
