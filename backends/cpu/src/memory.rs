//! Output buffers that threads fill, and each thread's scratch space.

use std::cell::Cell;
use std::mem::MaybeUninit;

use rayon::prelude::*;

use crate::real::Real;
use crate::simd::{LINE, vectorised};

/// A share of work this small is not worth waking another thread for.
pub(crate) const TASK_ELEMENTS: usize = 8_192;

/// A new vector of consecutive parts with the given `lengths`, each written by `fill(index, part)`
/// on some thread. A part starts as zeros.
pub(crate) fn fill_parts(
    lengths: impl Iterator<Item = usize> + Clone,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Vec<f32> {
    let total = lengths.clone().sum();
    let mut output = Vec::with_capacity(total);
    let mut rest = &mut output.spare_capacity_mut()[..total];
    let parts: Vec<_> = lengths
        .map(|length| rest.split_off_mut(..length).expect("the lengths add up"))
        .collect();
    assert!(rest.is_empty());
    parts.into_par_iter().enumerate().for_each(|(index, part)| {
        fill(index, zeroed(part));
    });
    // SAFETY: the parts cover `0..total`, and each was initialised.
    unsafe { output.set_len(total) };
    output
}

/// Zeroes `part`. Doing so where it is used, not in `vec!`, brings it to the right thread's cache.
#[inline(always)]
pub(crate) fn zeroed(part: &mut [MaybeUninit<f32>]) -> &mut [f32] {
    part.fill(MaybeUninit::new(0.0));
    // SAFETY: the line above initialised the whole part.
    unsafe { part.assume_init_mut() }
}

/// A new `rows × width` matrix, each row written by the vectorised `fill(index, row)`. `cost` is
/// the number of elements that one row reads.
pub(crate) fn fill_rows(
    [rows, width]: [usize; 2],
    cost: usize,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Vec<f32> {
    if width == 0 {
        return Vec::new();
    }
    let task_rows = TASK_ELEMENTS.div_ceil(cost.max(1));
    let starts = (0..rows).step_by(task_rows);
    let lengths = starts.map(|start| task_rows.min(rows - start) * width);
    fill_parts(lengths, |task, part| {
        vectorised(
            #[inline(always)]
            || {
                for (index, row) in part.chunks_exact_mut(width).enumerate() {
                    fill(task * task_rows + index, row);
                }
            },
        );
    })
}

/// Lends this thread's scratch space as cache-aligned slices of `lengths`. They hold whatever was
/// left in them.
#[inline(always)]
pub(crate) fn with_scratch<T: Real, const N: usize, R>(
    lengths: [usize; N],
    work: impl FnOnce([&mut [T]; N]) -> R,
) -> R {
    thread_local!(static SCRATCH: Cell<Vec<f64>> = const { Cell::new(Vec::new()) });

    let lengths = lengths.map(|length| length.next_multiple_of(LINE));
    let needed =
        ((lengths.iter().sum::<usize>() + LINE) * size_of::<T>()).div_ceil(size_of::<f64>());
    let mut scratch = SCRATCH.take();
    if scratch.len() < needed {
        scratch = vec![0.0; needed];
    }
    let misalignment = scratch.as_ptr().addr() / size_of::<T>() % LINE;
    let mut rest = &mut pulp::bytemuck::cast_slice_mut(&mut scratch)[LINE - misalignment..];
    let result = work(lengths.map(|length| rest.split_off_mut(..length).expect("just reserved")));
    SCRATCH.set(scratch);
    result
}
