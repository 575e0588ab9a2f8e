//! Matrices of counter-based random numbers, with one row for each sample.

use std::ops::Range;

use rayon::prelude::*;
use sobolev_core::random::Key;

use crate::memory::{TASK_ELEMENTS, fill_rows};
use crate::simd::vectorised;

/// Uniform on (0, 1).
pub fn uniform(key: Key, shape: [usize; 2]) -> Vec<f32> {
    from_uniform(
        key,
        shape,
        #[inline(always)]
        |draw| draw,
    )
}

/// 1 where [`uniform`] is above `rate`, and 0 elsewhere.
pub fn mask(key: Key, rate: f32, shape: [usize; 2]) -> Vec<f32> {
    from_uniform(
        key,
        shape,
        #[inline(always)]
        move |draw| f32::from(u8::from(draw > rate)),
    )
}

#[inline(always)]
fn from_uniform(
    key: Key,
    [samples, width]: [usize; 2],
    value: impl Fn(f32) -> f32 + Sync,
) -> Vec<f32> {
    fill_rows(
        [samples, width],
        width,
        #[inline(always)]
        |sample, row| {
            for (element, out) in row.iter_mut().enumerate() {
                *out = value(key.uniform(sample as u32, element as u32));
            }
        },
    )
}

/// Standard normal.
pub fn normal(key: Key, [samples, width]: [usize; 2]) -> Vec<f32> {
    fill_rows(
        [samples, width],
        width,
        #[inline(always)]
        |sample, row| {
            let (pairs, rest) = row.as_chunks_mut::<2>();
            for (pair, out) in pairs.iter_mut().enumerate() {
                *out = key.normal_pair(sample as u32, pair as u32, f32::sqrt);
            }
            if let [last] = rest {
                *last = key.normal_pair(sample as u32, pairs.len() as u32, f32::sqrt)[0];
            }
        },
    )
}

/// For each of `elements`, a row with [`Key::below`] `total` minus that element for each of `samples`.
/// These are the choices of Fisher–Yates shuffles of `total` things.
pub fn shuffles(key: Key, samples: Range<u32>, elements: Range<u32>, total: u32) -> Vec<u32> {
    let mut choices = vec![0; elements.len() * samples.len()];
    let rows = choices.par_chunks_mut(samples.len().max(1)).zip(elements);
    rows.with_min_len(TASK_ELEMENTS / samples.len().max(1))
        .for_each(|(row, element)| {
            vectorised(
                #[inline(always)]
                || {
                    for (index, choice) in row.iter_mut().enumerate() {
                        *choice = key.below(
                            samples.start + index as u32,
                            element,
                            (total - element) as usize,
                        ) as u32;
                    }
                },
            );
        });
    choices
}
