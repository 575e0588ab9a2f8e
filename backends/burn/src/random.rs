//! Random `f32` tensors that are the same on every backend. The first axis is the sample.
//!
//! burn's own generator is global and cannot be saved, so nothing in sobolev uses it.

use burn::tensor::{Device, Tensor};
use sobolev_core::random::Key;

use crate::ops::upload;

/// Uniform on (0, 1).
pub fn uniform<const D: usize>(key: Key, shape: [usize; D], device: &Device) -> Tensor<D> {
    upload(
        sobolev_cpu::random::uniform(key, rows(shape)),
        shape,
        device,
    )
}

/// Standard normal.
pub fn normal<const D: usize>(key: Key, shape: [usize; D], device: &Device) -> Tensor<D> {
    upload(sobolev_cpu::random::normal(key, rows(shape)), shape, device)
}

fn rows<const D: usize>(shape: [usize; D]) -> [usize; 2] {
    [shape[0], shape[1..].iter().product()]
}
