//! Products of dense matrices, block by block.

use std::ops::Range;

use faer::traits::RealField;
use faer::{Accum, MatMut, MatRef, Par};

pub(crate) fn blocks(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..count)
        .step_by(size)
        .map(move |start| start..count.min(start + size))
}

pub(crate) fn add_product<T: RealField>(
    target: MatMut<T>,
    a: MatRef<T>,
    b: MatRef<T>,
    threads: Par,
) {
    faer::linalg::matmul::matmul(target, Accum::Add, a, b, T::one_impl(), threads);
}
