//! Operations on the rows of a matrix, each in one kernel.

use cubecl::prelude::*;

use crate::Buffer;
use crate::buffer::{cubes, for_each};

/// One cube for each row, with about four numbers for each thread.
fn by_rows(matrix: &Buffer, width: usize) -> (CubeCount, CubeDim, usize) {
    let threads = (width / 4).next_power_of_two().clamp(32, 256);
    (
        cubes(matrix.len() / width),
        CubeDim::new_1d(threads as u32),
        threads,
    )
}

/// `softmax(scale·a + other_scale·b)` of each row.
pub fn softmax(scale: f32, a: &Buffer, other: Option<(f32, &Buffer)>, width: usize) -> Buffer {
    let (output, (cubes, dim, threads)) = (a.beside(a.len()), by_rows(a, width));
    let (other_scale, b) = other.unwrap_or((0.0, a));
    softmax_rows::launch(
        a.client(),
        cubes,
        dim,
        a.argument(),
        b.argument(),
        output.argument(),
        scale,
        other_scale,
        width,
        other.is_some(),
        threads,
    );
    output
}

/// The gradient of a softmax's input, from its `output` and that output's `gradient`.
pub fn softmax_gradient(output: &Buffer, gradient: &Buffer, width: usize) -> Buffer {
    let (result, (cubes, dim, threads)) = (output.beside(output.len()), by_rows(output, width));
    softmax_gradient_rows::launch(
        output.client(),
        cubes,
        dim,
        output.argument(),
        gradient.argument(),
        result.argument(),
        width,
        threads,
    );
    result
}

/// Each row's product with `b`, which is one row or as many as `a` has, plus the number `offset`.
pub fn dots(a: &Buffer, b: &Buffer, offset: Option<&Buffer>, width: usize) -> Buffer {
    let (output, (cubes, dim, threads)) = (a.beside(a.len() / width), by_rows(a, width));
    dot_rows::launch(
        a.client(),
        cubes,
        dim,
        a.argument(),
        b.argument(),
        offset.unwrap_or(a).argument(),
        output.argument(),
        width,
        u32::from(offset.is_some()),
        threads,
    );
    output
}

/// `u·a + (1 − u)·b`, with one of `weights` for each row.
pub fn blend(a: &Buffer, b: &Buffer, weights: &Buffer, width: usize) -> Buffer {
    let output = a.beside(a.len());
    for_each!(blend_rows::launch, a.client(), a.len();
        a.argument(), b.argument(), weights.argument(), output.argument(), width,
    );
    output
}

/// Each row times `scale` and its own one of `factors`.
pub fn scale(matrix: &Buffer, scale: f32, factors: &Buffer, width: usize) -> Buffer {
    let output = matrix.beside(matrix.len());
    for_each!(scale_rows::launch, matrix.client(), matrix.len();
        matrix.argument(), factors.argument(), output.argument(), scale, width,
    );
    output
}

/// The sum, or the largest, of each thread's `value`.
#[cube]
fn across_cube(value: f32, #[comptime] largest: bool, #[comptime] threads: usize) -> f32 {
    let mut shared = Shared::<[f32]>::new_slice(threads);
    let me = UNIT_POS as usize;
    shared[me] = value;
    sync_cube();
    #[unroll]
    for level in 0..comptime!(threads.ilog2() as usize) {
        let half = comptime!(threads >> (level + 1));
        if me < half {
            let (a, b) = (shared[me], shared[me + half]);
            shared[me] = if largest { a.max(b) } else { a + b };
        }
        sync_cube();
    }
    let result = shared[0];
    sync_cube();
    result
}

/// Where this thread starts in its cube's row, and where the row ends. A spare cube gets nothing.
#[cube]
fn my_row(numbers: usize, width: usize) -> (usize, usize) {
    let start = CUBE_POS * width;
    (start + UNIT_POS as usize, (start + width).min(numbers))
}

/// Adding 0·a in place of this choice would turn a masked logit, −∞, into NaN.
#[cube]
fn logit(own: f32, other: f32, #[comptime] has_other: bool) -> f32 {
    if has_other { own + other } else { own }
}

#[cube(launch)]
fn softmax_rows(
    a: &[f32],
    b: &[f32],
    output: &mut [f32],
    scale: f32,
    other_scale: f32,
    width: usize,
    #[comptime] has_other: bool,
    #[comptime] threads: usize,
) {
    let (start, end) = my_row(a.len(), width);
    let mut top = f32::min_value();
    for at in range_stepped(start, end, threads) {
        top = top.max(logit(scale * a[at], other_scale * b[at], has_other));
    }
    let top = across_cube(top, true, threads);
    let mut sum = 0.0f32;
    for at in range_stepped(start, end, threads) {
        sum += (logit(scale * a[at], other_scale * b[at], has_other) - top).exp();
    }
    let sum = across_cube(sum, false, threads);
    for at in range_stepped(start, end, threads) {
        output[at] = (logit(scale * a[at], other_scale * b[at], has_other) - top).exp() / sum;
    }
}

#[cube(launch)]
fn softmax_gradient_rows(
    output: &[f32],
    gradient: &[f32],
    result: &mut [f32],
    width: usize,
    #[comptime] threads: usize,
) {
    let (start, end) = my_row(output.len(), width);
    let mut mean = 0.0f32;
    for at in range_stepped(start, end, threads) {
        mean += output[at] * gradient[at];
    }
    let mean = across_cube(mean, false, threads);
    for at in range_stepped(start, end, threads) {
        result[at] = output[at] * (gradient[at] - mean);
    }
}

#[cube(launch)]
fn dot_rows(
    a: &[f32],
    b: &[f32],
    offset: &[f32],
    output: &mut [f32],
    width: usize,
    has_offset: u32,
    #[comptime] threads: usize,
) {
    let (start, end) = my_row(a.len(), width);
    let skipped = select(b.len() == width, CUBE_POS * width, 0);
    let mut sum = 0.0f32;
    // Eight loads at a time, since few rows leave the GPU little else to do while it waits.
    for first in range_stepped(start, end, comptime!(8 * threads)) {
        #[unroll]
        for step in 0..8usize {
            let at = first + step * threads;
            let inside = at.min(end - 1);
            sum += select(at < end, a[inside] * b[inside - skipped], 0.0);
        }
    }
    let sum = across_cube(sum, false, threads);
    if UNIT_POS == 0 && CUBE_POS < output.len() {
        output[CUBE_POS] = sum + select(has_offset == 1, offset[0], 0.0);
    }
}

#[cube(launch)]
fn blend_rows(a: &[f32], b: &[f32], weights: &[f32], output: &mut [f32], width: usize) {
    let at = ABSOLUTE_POS;
    if at < a.len() {
        output[at] = b[at] + weights[at / width] * (a[at] - b[at]);
    }
}

#[cube(launch)]
fn scale_rows(matrix: &[f32], factors: &[f32], output: &mut [f32], scale: f32, width: usize) {
    let at = ABSOLUTE_POS;
    if at < matrix.len() {
        output[at] = scale * factors[at / width] * matrix[at];
    }
}
