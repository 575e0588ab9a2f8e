//! Operations on the rows of row-major matrices that are `width` wide.

use rayon::prelude::*;

use crate::gru::cell::{through_sigmoid, through_tanh};
use crate::lanes::Lanes;
use crate::memory::{TASK_ELEMENTS, fill_rows};
use crate::simd::{LINE, kernel, vectorised};

/// The softmax of each row of `scale·a + other_scale·b`, where `other` is `(other_scale, b)`.
pub fn softmax(scale: f32, a: &[f32], other: Option<(f32, &[f32])>, width: usize) -> Vec<f32> {
    map_pairs(
        a,
        other.map_or(a, |(_, b)| b),
        width,
        #[inline(always)]
        |_, a, b, out| {
            // A factor of 0 in place of this choice would turn a masked logit, −∞, into NaN.
            match other {
                Some((other_scale, _)) => combine(out, a, b, |a, b| scale * a + other_scale * b),
                None => combine(out, a, a, |a, _| scale * a),
            }
            let largest = fold(out, out, f32::NEG_INFINITY, |a, _| a, larger);
            exponentiate(out, largest);
            let inverse = 1.0 / fold(out, out, 0.0, |a, _| a, |sum, x| sum + x);
            for x in out.iter_mut() {
                *x *= inverse;
            }
        },
    )
}

/// The gradient of a softmax's input, from its `output` and that output's `gradient`.
pub fn softmax_gradient(output: &[f32], gradient: &[f32], width: usize) -> Vec<f32> {
    map_pairs(
        output,
        gradient,
        width,
        #[inline(always)]
        |_, output, gradient, out| {
            let mean = dot(output, gradient);
            combine(out, output, gradient, |p, g| p * (g - mean));
        },
    )
}

/// `u·a + (1 − u)·b`, with one weight `u` for each row.
pub fn blend(a: &[f32], b: &[f32], weights: &[f32], width: usize) -> Vec<f32> {
    assert_eq!(weights.len() * width, a.len());
    map_pairs(
        a,
        b,
        width,
        #[inline(always)]
        |row, a, b, out| {
            let weight = weights[row];
            combine(out, a, b, |a, b| between(a, b, weight));
        },
    )
}

/// Moves `average` in place to `decay·average + (1 − decay)·current`.
pub fn follow(average: &mut [f32], current: &[f32], decay: f32) {
    assert_eq!(average.len(), current.len());
    let parts = average
        .par_chunks_mut(4 * TASK_ELEMENTS)
        .zip(current.par_chunks(4 * TASK_ELEMENTS));
    parts.for_each(|(average, current)| {
        vectorised(
            #[inline(always)]
            || {
                average
                    .iter_mut()
                    .zip(current)
                    .for_each(|(a, b)| *a = between(*a, *b, decay))
            },
        );
    });
}

#[inline(always)]
fn between(a: f32, b: f32, weight: f32) -> f32 {
    b + weight * (a - b)
}

/// The first place of each row's largest number, or `None` if a number is NaN or +∞.
pub fn largest_places(a: &[f32], width: usize) -> Vec<Option<usize>> {
    let places = fill_rows(
        [row_count(a, width), 1],
        width,
        #[inline(always)]
        |row, out| {
            let row = &a[row * width..][..width];
            let largest = fold(
                row,
                row,
                f32::NEG_INFINITY,
                |a, _| if a.is_nan() { f32::INFINITY } else { a },
                larger,
            );
            let numbered = row
                .iter()
                .zip(0..)
                .map(|(x, place)| if *x == largest { place } else { u32::MAX });
            out[0] = f32::from_bits(if largest.is_finite() {
                numbered.fold(u32::MAX, u32::min)
            } else {
                u32::MAX
            });
        },
    );
    places
        .into_iter()
        .map(|place| Some(place.to_bits() as usize).filter(|place| *place < width))
        .collect()
}

/// Multiplies each row by its factor.
pub fn scale(a: &[f32], factors: &[f32], width: usize) -> Vec<f32> {
    assert_eq!(factors.len() * width, a.len());
    map_pairs(
        a,
        a,
        width,
        #[inline(always)]
        |row, a, _, out| {
            let factor = factors[row];
            combine(out, a, a, |a, _| factor * a);
        },
    )
}

/// Each row's sum of squares.
pub fn squared_norms(a: &[f32], width: usize) -> Vec<f32> {
    fill_rows(
        [row_count(a, width), 1],
        width,
        #[inline(always)]
        |row, out| {
            let row = &a[row * width..][..width];
            out[0] = dot(row, row);
        },
    )
}

/// The hyperbolic tangent, to within 2e-7.
pub fn tanh(a: &[f32], width: usize) -> Vec<f32> {
    map_pairs(
        a,
        a,
        width,
        #[inline(always)]
        |_, a, _, out| squash(a, false, out),
    )
}

/// The gradient of a hyperbolic tangent's input, from its `output` and that output's `gradient`.
pub fn tanh_gradient(output: &[f32], gradient: &[f32], width: usize) -> Vec<f32> {
    map_pairs(
        output,
        gradient,
        width,
        #[inline(always)]
        |_, output, gradient, out| combine(out, output, gradient, through_tanh),
    )
}

/// The logistic function, to within 2e-7.
pub fn sigmoid(a: &[f32], width: usize) -> Vec<f32> {
    map_pairs(
        a,
        a,
        width,
        #[inline(always)]
        |_, a, _, out| squash(a, true, out),
    )
}

/// The gradient of a logistic function's input, from its `output` and that output's `gradient`.
pub fn sigmoid_gradient(output: &[f32], gradient: &[f32], width: usize) -> Vec<f32> {
    map_pairs(
        output,
        gradient,
        width,
        #[inline(always)]
        |_, output, gradient, out| combine(out, output, gradient, through_sigmoid),
    )
}

/// Cuts each number off at ±`limit`.
pub fn clip(values: &mut [f32], limit: f32) {
    values.par_chunks_mut(4 * TASK_ELEMENTS).for_each(|part| {
        vectorised(
            #[inline(always)]
            || part.iter_mut().for_each(|x| *x = x.clamp(-limit, limit)),
        );
    });
}

/// One row for each of `symbols`, with a 1 in that column.
pub fn one_hot(symbols: &[u16], width: usize) -> Vec<f32> {
    fill_rows([symbols.len(), width], width, |row, out| {
        out[usize::from(symbols[row])] = 1.0;
    })
}

fn row_count(matrix: &[f32], width: usize) -> usize {
    assert!(width > 0 && matrix.len().is_multiple_of(width));
    matrix.len() / width
}

/// A matrix of the same shape, each row written by `fill(index, a's row, b's row, row)`.
#[inline(always)]
fn map_pairs(
    a: &[f32],
    b: &[f32],
    width: usize,
    fill: impl Fn(usize, &[f32], &[f32], &mut [f32]) + Sync,
) -> Vec<f32> {
    assert_eq!(a.len(), b.len());
    fill_rows(
        [row_count(a, width), width],
        width,
        #[inline(always)]
        |row, out| {
            fill(
                row,
                &a[row * width..][..width],
                &b[row * width..][..width],
                out,
            )
        },
    )
}

#[inline(always)]
fn combine(out: &mut [f32], a: &[f32], b: &[f32], function: impl Fn(f32, f32) -> f32) {
    for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
        *out = function(*a, *b);
    }
}

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    fold(a, b, 0.0, |a, b| a * b, |sum, x| sum + x)
}

#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Merges `term(a, b)` over a row in [`LINE`] independent lanes, whatever the registers' width.
#[inline(always)]
fn fold(
    a: &[f32],
    b: &[f32],
    identity: f32,
    term: impl Fn(f32, f32) -> f32,
    merge: impl Fn(f32, f32) -> f32,
) -> f32 {
    let ((a_lines, a_rest), (b_lines, b_rest)) = (a.as_chunks::<LINE>(), b.as_chunks::<LINE>());
    let mut lanes = [identity; LINE];
    for (a, b) in a_lines.iter().zip(b_lines) {
        for lane in 0..LINE {
            lanes[lane] = merge(lanes[lane], term(a[lane], b[lane]));
        }
    }
    // Without this, the compiler narrows the loop above to suit the scalar steps below.
    let mut lanes = std::hint::black_box(lanes);
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = merge(lanes[lane], lanes[lane + half]);
        }
    }
    let rest = a_rest.iter().zip(b_rest);
    rest.fold(lanes[0], |total, (a, b)| merge(total, term(*a, *b)))
}

kernel! {
    fn exponentiate<'a>(simd, values: &'a mut [T], largest: T) {
        for at in (0..values.len()).step_by(Lanes::<S, T>::COUNT) {
            (Lanes::load(simd, values, at) - Lanes::splat(simd, largest)).exp().store(values, at);
        }
    }
}

kernel! {
    /// The `logistic` function, or else the hyperbolic tangent.
    fn squash<'a>(simd, values: &'a [T], logistic: bool, results: &'a mut [T]) {
        for at in (0..values.len()).step_by(Lanes::<S, T>::COUNT) {
            let x = Lanes::load(simd, values, at);
            // As in `exp`, what is next to nothing becomes 0.
            let (zero, least) = (Lanes::splat(simd, T::ZERO), Lanes::splat(simd, T::of(-40.0)));
            if logistic { zero.where_positive(least - x, x.sigmoid()) } else { x.tanh() }.store(results, at);
        }
    }
}
