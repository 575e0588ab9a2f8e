//! Random `f32` tensors that are the same on every backend. The first axis is the sample.
//!
//! burn's own generator is global and cannot be saved, so nothing in sobolev uses it.

use burn::tensor::{Device, Tensor};
use sobolev_core::random::Key;

pub use crate::lines::Lines;
#[cfg(feature = "gpu")]
use crate::ops::Gpu;
use crate::ops::upload;

/// Uniform on (0, 1).
pub fn uniform<const D: usize>(key: Key, shape: [usize; D], device: &Device) -> Tensor<D> {
    #[cfg(feature = "gpu")]
    if let Some(gpu) = Gpu::of(device) {
        return gpu.tensor(
            sobolev_gpu::random::uniform(&gpu.client, key, rows(shape)),
            shape,
        );
    }
    upload(
        sobolev_cpu::random::uniform(key, rows(shape)),
        shape,
        device,
    )
}

/// 1 where [`uniform`] is above `rate`, and 0 elsewhere.
pub(crate) fn mask<const D: usize>(
    key: Key,
    rate: f32,
    shape: [usize; D],
    device: &Device,
) -> Tensor<D> {
    if crate::is_gpu(device) {
        return uniform(key, shape, device).greater_elem(rate).float();
    }
    upload(
        sobolev_cpu::random::mask(key, rate, rows(shape)),
        shape,
        device,
    )
}

/// Standard normal.
pub fn normal<const D: usize>(key: Key, shape: [usize; D], device: &Device) -> Tensor<D> {
    #[cfg(feature = "gpu")]
    if let Some(gpu) = Gpu::of(device) {
        return gpu.tensor(
            sobolev_gpu::random::normal(&gpu.client, key, rows(shape)),
            shape,
        );
    }
    upload(sobolev_cpu::random::normal(key, rows(shape)), shape, device)
}

fn rows<const D: usize>(shape: [usize; D]) -> [usize; 2] {
    [shape[0], shape[1..].iter().product()]
}
