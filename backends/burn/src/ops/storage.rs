//! The bridge between tensors and the tuned kernels.

use burn::backend::tensor::FloatTensor;
use burn::backend::{
    Backend, BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind,
};
use burn::tensor::{Shape, Tensor};
use sobolev_cpu::AdamStep;
use sobolev_cpu::conv::Layout;

use super::conv::{Gate, Map};
use super::graph::Operand;

/// A contiguous `f32` tensor outside any graph, with the kernels of its device. Cloning shares its
/// numbers.
pub(crate) trait Storage: Clone + Send + 'static {
    type Backend: Backend;

    /// `None` for another backend's tensor.
    fn from_kind(kind: DispatchTensorKind) -> Option<BackendTensor<Self::Backend>>;
    fn into_kind(tensor: BackendTensor<Self::Backend>) -> DispatchTensorKind;
    fn from_primitive(tensor: FloatTensor<Self::Backend>) -> Self;
    fn into_primitive(self) -> FloatTensor<Self::Backend>;

    /// `softmax(scale·self + other_scale·other)` along the last axis.
    fn softmax(&self, scale: f32, other: Option<(f32, &Self)>) -> Self;
    /// The gradient of the softmax's input, for this output.
    fn softmax_gradient(&self, gradient: &Self) -> Self;
    fn blend(&self, other: &Self, weights: &Self) -> Self;
    fn squared_norms(&self) -> Self;
    fn squared_norms_gradient(&self, gradient: &Self) -> Self;
    /// The weights and their two moments after `step`.
    fn adam(step: AdamStep, state: [Self; 3], gradient: &Self) -> [Self; 3];

    /// As in [`sobolev_cpu::channels`], for `[group, position, channel]` numbers.
    fn channel_sums(&self, other: &Self) -> Self;
    fn channel_affine(&self, table: &Self, factors: [f32; 2]) -> Self;

    fn convolve(
        &self,
        map: &Map<Self>,
        bias: Option<&Self>,
        residual: Option<&Self>,
        shape: Shape,
    ) -> Self;
    /// The gradients of the weight and of the bias, times `scale`.
    fn weight_gradient(
        layout: Layout,
        from: (&Self, &Option<Gate<Self>>),
        to: (&Self, &Option<Gate<Self>>),
        scale: f32,
    ) -> [Self; 2];

    /// The numbers of `tensor`, if these kernels can read them.
    fn of<const D: usize>(tensor: &Tensor<D>) -> Option<Self> {
        Operand::of(tensor).map(|operand| operand.values)
    }

    fn into_tensor<const D: usize>(self) -> Tensor<D> {
        Tensor::from_dispatch(DispatchTensor {
            kind: Self::into_kind(BackendTensor::Float(self.into_primitive())),
            autodiff: DispatchAutodiffContext::Disabled,
        })
    }
}

/// Evaluates `$attempt`, an option, with `$storage` as each [`Storage`] until one takes it.
macro_rules! tuned {
    ($storage:ident => $attempt:expr) => {{
        let found = {
            type $storage = $crate::ops::Host;
            $attempt
        };
        #[cfg(feature = "gpu")]
        let found = match found {
            None => {
                type $storage = $crate::ops::Card;
                $attempt
            }
            found => found,
        };
        found
    }};
}
pub(crate) use tuned;
