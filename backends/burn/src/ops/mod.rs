//! Operations that have a tuned form for `f32` on `cpu` and on GPUs, and a portable form elsewhere.

#[cfg(feature = "gpu")]
mod card;
pub(crate) mod channels;
mod conv;
mod filter_cache;
mod given;
pub(crate) mod graph;
mod host;
mod patches;
mod recurrence;
mod rows;
pub(crate) mod storage;

use burn::tensor::{DType, Device, Tensor, TensorData};

#[cfg(feature = "gpu")]
pub(crate) use card::{Card, Gpu};
pub(crate) use conv::{Fusion, Gate, Kernel};
pub(crate) use filter_cache::FilterCache;
pub(crate) use given::{with_gradient, with_gradient_tensor};
pub(crate) use host::Host;
pub(crate) use recurrence::recur;
pub(crate) use rows::follow;
pub use rows::{
    blend, clipped, largest_places, one_hot, sigmoid, softmax, softmax_of_sum, squared_norms, tanh,
};

/// A kernel's `output` as a constant of `device`, with autodiff if that has it.
fn beside<const D: usize>(output: Tensor<D>, device: &Device) -> Tensor<D> {
    if device.is_autodiff() {
        output.autodiff()
    } else {
        output
    }
}

/// A tensor that takes over `values`, without a copy on the CPU.
pub fn upload<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), (device, DType::F32))
}
