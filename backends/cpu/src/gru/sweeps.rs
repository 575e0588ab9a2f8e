//! The loops over the steps, in both directions.

use std::mem::MaybeUninit;
use std::ops::Range;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::cell::Dual;
use super::{Adjoint, Cell, Curvature, InnerAdjoint, Sizes, Trajectory};
use crate::conv::Filter;
use crate::lanes::Lanes;
use crate::memory::{with_scratch, zeroed};
use crate::simd::{LINE, dispatch};

/// The most samples in a task. More would push their states out of the cache.
const TASK_SAMPLES: usize = 48;

type Unwritten<'a> = &'a mut [MaybeUninit<f32>];

#[derive(Clone, Copy)]
pub(super) enum Forward<'a> {
    Values { bias: &'a [f32] },
    TangentOf(&'a Trajectory),
}

pub(super) fn forwards(
    sizes: Sizes,
    inputs: &[f32],
    first: Option<&[f32]>,
    filter: &Filter,
    kind: Forward,
) -> Trajectory {
    let Sizes {
        samples,
        steps,
        width,
    } = sizes;
    assert!(steps > 0 && inputs.len() == samples * steps * 3 * width);
    let task = |samples, outputs: [Unwritten; 3]| {
        dispatch(Forwards {
            sizes,
            samples,
            inputs,
            first,
            filter,
            kind,
            outputs,
        });
    };
    // SAFETY: the task writes each step's row of the first two, and each sample's of the third.
    let [previous, gates, last] =
        unsafe { in_tasks(samples, [steps * width, steps * 4 * width, width], task) };
    Trajectory {
        sizes,
        previous,
        gates,
        last,
    }
}

pub(super) fn backwards(
    trajectory: &Trajectory,
    last: &[f32],
    curvature: Option<Curvature>,
    filter: &Filter,
) -> Adjoint {
    let Sizes {
        samples,
        steps,
        width,
    } = trajectory.sizes;
    assert_eq!(last.len(), samples * width);
    let task = |samples, outputs: [Unwritten; 4]| {
        dispatch(Backwards {
            trajectory,
            samples,
            last,
            curvature,
            filter,
            outputs,
        });
    };
    let lengths = [steps * 3 * width, steps * 3 * width, steps * width, width];
    // SAFETY: the task writes each step's row of the first three, and each sample's of the fourth.
    let [inputs, products, next, first] = unsafe { in_tasks(samples, lengths, task) };
    Adjoint {
        inputs,
        first,
        inner: InnerAdjoint { products, next },
    }
}

/// New vectors with `lengths` numbers for each sample.
///
/// # Safety
/// `task` must initialise all of the parts that it gets.
unsafe fn in_tasks<const N: usize>(
    samples: usize,
    lengths: [usize; N],
    task: impl Fn(Range<usize>, [Unwritten; N]) + Sync,
) -> [Vec<f32>; N] {
    let tasks = samples
        .div_ceil(TASK_SAMPLES)
        .next_multiple_of(rayon::current_num_threads());
    let share = samples.div_ceil(tasks).next_multiple_of(2);
    let mut outputs = lengths.map(|length| Vec::with_capacity(samples * length));
    let mut rests = outputs.each_mut().map(Vec::spare_capacity_mut);
    let parts = (0..samples).step_by(share).map(|start| {
        let samples = start..samples.min(start + share);
        let parts = std::array::from_fn(|index| {
            rests[index]
                .split_off_mut(..samples.len() * lengths[index])
                .expect("just reserved")
        });
        (samples, parts)
    });
    parts
        .collect::<Vec<_>>()
        .into_par_iter()
        .for_each(|(samples, parts)| task(samples, parts));
    for (output, length) in outputs.iter_mut().zip(lengths) {
        // SAFETY: the parts cover this length, and the caller promised that each was initialised.
        unsafe { output.set_len(samples * length) };
    }
    outputs
}

/// Scratch rows have room for whole registers, and do not all start in one set of the cache.
fn stride(numbers: usize) -> usize {
    numbers.next_multiple_of(LINE) + LINE
}

#[inline(always)]
fn row<T>(matrix: &[T], index: usize, width: usize) -> &[T] {
    &matrix[index * width..][..width]
}

#[inline(always)]
fn fresh_row<'a>(matrix: &'a mut Unwritten, index: usize, width: usize) -> &'a mut [f32] {
    zeroed(&mut matrix[index * width..][..width])
}

/// The same lanes of three parts that lie one after another. Lanes past a part's end are junk.
#[inline(always)]
fn load_three<S: Simd>(simd: S, row: &[f32], width: usize, lane: usize) -> [Lanes<S>; 3] {
    [
        Lanes::load(simd, row, lane),
        Lanes::load(simd, row, width + lane),
        Lanes::load(simd, row, 2 * width + lane),
    ]
}

#[inline(always)]
fn store_parts<S: Simd, const N: usize>(
    parts: [Lanes<S>; N],
    row: &mut [f32],
    width: usize,
    lane: usize,
) {
    for (index, part) in parts.iter().enumerate() {
        part.store(&mut row[..(index + 1) * width], index * width + lane);
    }
}

impl Trajectory {
    #[inline(always)]
    fn cell<S: Simd>(&self, simd: S, at: usize, lane: usize) -> Cell<Lanes<S>> {
        let width = self.sizes.width;
        let [reset, update, candidate] =
            load_three(simd, &self.gates, width, at * 4 * width + lane);
        Cell {
            previous: Lanes::load(simd, &self.previous, at * width + lane),
            reset,
            update,
            candidate,
            recalled: Lanes::load(simd, &self.gates, (at * 4 + 3) * width + lane),
        }
    }
}

struct Forwards<'a, 'b> {
    sizes: Sizes,
    samples: Range<usize>,
    inputs: &'a [f32],
    first: Option<&'a [f32]>,
    filter: &'a Filter,
    kind: Forward<'a>,
    outputs: [Unwritten<'b>; 3],
}

impl WithSimd for Forwards<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Sizes { steps, width, .. }, [mut previous, mut gates, mut last]) =
            (self.sizes, self.outputs);
        let (rows, [narrow, wide]) = (
            self.samples.len().next_multiple_of(2),
            [stride(width), stride(3 * width)],
        );
        with_scratch(
            [rows * narrow, rows * wide],
            #[inline(always)]
            |[states, products]| {
                states.fill(0.0);
                match self.first {
                    Some(first) => {
                        for (state, sample) in states.chunks_mut(narrow).zip(self.samples.clone()) {
                            state[..width].copy_from_slice(row(first, sample, width));
                        }
                    }
                    None => products.fill(0.0),
                }
                for step in 0..steps {
                    if step > 0 || self.first.is_some() {
                        self.filter
                            .multiply_rows(rows, (states, narrow), (products, wide));
                    }
                    for (index, sample) in self.samples.clone().enumerate() {
                        let (at, own) = (sample * steps + step, index * steps + step);
                        let (state, product) = (
                            &mut states[index * narrow..][..width],
                            row(products, index, wide),
                        );
                        fresh_row(&mut previous, own, width).copy_from_slice(state);
                        let gates = fresh_row(&mut gates, own, 4 * width);
                        for lane in (0..width).step_by(Lanes::<S>::COUNT) {
                            let input = load_three(simd, self.inputs, width, at * 3 * width + lane);
                            let (product, before) = (
                                load_three(simd, product, width, lane),
                                Lanes::load(simd, state, lane),
                            );
                            let (cell, next) = match self.kind {
                                Forward::Values { bias } => {
                                    let bias = load_three(simd, bias, width, lane);
                                    let product = [
                                        product[0] + bias[0],
                                        product[1] + bias[1],
                                        product[2] + bias[2],
                                    ];
                                    let cell = Cell::of(input, product, before);
                                    (cell, cell.next())
                                }
                                Forward::TangentOf(values) => {
                                    let values = values.cell(simd, at, lane);
                                    let cell = values.tangent(input, product, before);
                                    (cell, values.with_tangent(cell).next().1)
                                }
                            };
                            store_parts(
                                [cell.reset, cell.update, cell.candidate, cell.recalled],
                                gates,
                                width,
                                lane,
                            );
                            next.store(state, lane);
                        }
                    }
                }
                for index in 0..self.samples.len() {
                    fresh_row(&mut last, index, width)
                        .copy_from_slice(&states[index * narrow..][..width]);
                }
            },
        );
    }
}

struct Backwards<'a, 'b> {
    trajectory: &'a Trajectory,
    samples: Range<usize>,
    last: &'a [f32],
    curvature: Option<Curvature<'a>>,
    filter: &'a Filter,
    outputs: [Unwritten<'b>; 4],
}

impl WithSimd for Backwards<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Sizes { steps, width, .. } = self.trajectory.sizes;
        let [mut inputs, mut products, mut nexts, mut first] = self.outputs;
        let (rows, [narrow, wide]) = (
            self.samples.len().next_multiple_of(2),
            [stride(width), stride(3 * width)],
        );
        // A state's gradient is what it `kept`, plus what `returned` through its product.
        with_scratch(
            [rows * narrow, rows * narrow, rows * wide],
            #[inline(always)]
            |[kept, returned, left]| {
                returned.fill(0.0);
                left.fill(0.0);
                for (kept, sample) in kept.chunks_mut(narrow).zip(self.samples.clone()) {
                    kept[..width].copy_from_slice(row(self.last, sample, width));
                }
                for step in (0..steps).rev() {
                    for (index, sample) in self.samples.clone().enumerate() {
                        let (at, own) = (sample * steps + step, index * steps + step);
                        let (kept, left) = (
                            &mut kept[index * narrow..][..width],
                            &mut left[index * wide..][..3 * width],
                        );
                        let (inputs, nexts) = (
                            fresh_row(&mut inputs, own, 3 * width),
                            fresh_row(&mut nexts, own, width),
                        );
                        for lane in (0..width).step_by(Lanes::<S>::COUNT) {
                            let next = Lanes::load(simd, kept, lane)
                                + Lanes::load(simd, returned, index * narrow + lane);
                            let cell = self.trajectory.cell(simd, at, lane);
                            let found = match self.curvature {
                                None => cell.pull_back(next),
                                // A pullback is linear in `next`, so the ordinary gradient rides along.
                                Some(Curvature { adjoint, tangent }) => {
                                    let next = Dual(
                                        Lanes::load(simd, &adjoint.next, at * width + lane),
                                        next,
                                    );
                                    cell.with_tangent(tangent.cell(simd, at, lane))
                                        .pull_back(next)
                                        .tangent()
                                }
                            };
                            next.store(nexts, lane);
                            store_parts(found.input, inputs, width, lane);
                            store_parts(found.product, left, width, lane);
                            found.previous.store(kept, lane);
                        }
                        fresh_row(&mut products, own, 3 * width).copy_from_slice(left);
                    }
                    self.filter
                        .multiply_rows(rows, (left, wide), (returned, narrow));
                }
                for index in 0..self.samples.len() {
                    let parts = row(kept, index, narrow)
                        .iter()
                        .zip(row(returned, index, narrow));
                    for (first, (kept, returned)) in
                        fresh_row(&mut first, index, width).iter_mut().zip(parts)
                    {
                        *first = kept + returned;
                    }
                }
            },
        );
    }
}
