//! Matrices of counter-based random numbers, with one row for each sample.

use sobolev_core::random::Key;

use crate::memory::fill_rows;

/// Uniform on (0, 1).
pub fn uniform(key: Key, [samples, width]: [usize; 2]) -> Vec<f32> {
    fill_rows(
        [samples, width],
        width,
        #[inline(always)]
        |sample, row| {
            for (element, out) in row.iter_mut().enumerate() {
                *out = key.uniform(sample as u32, element as u32);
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
