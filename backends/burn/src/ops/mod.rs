//! Operations that have a tuned form for `f32` on the `cpu` backend and a portable form elsewhere.

mod conv;
pub(crate) mod host;
mod rows;

use burn::tensor::{DType, Device, Tensor, TensorData};

pub(crate) use conv::{FilterCache, Fusion, Kernel};
pub use rows::{blend, one_hot, softmax, softmax_of_sum, squared_norms};

/// A tensor that takes over `values`, without a copy on the CPU.
pub fn upload<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), (device, DType::F32))
}
