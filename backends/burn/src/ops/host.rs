//! The bridge between tensors and the CPU kernels' slices, and into burn's autodiff graph.

use std::fmt;
use std::ops::Deref;

use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::NoCheckpointing};
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{
    Autodiff, BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind, Flex,
};
use burn::tensor::{DType, Shape, Tensor, TensorData};

type Tracked = FloatTensor<Autodiff<Flex>>;

/// A contiguous `f32` tensor in main memory, outside any graph. Cloning shares its numbers.
#[derive(Clone, Debug)]
pub(crate) struct Host(pub FlexTensor);

impl Host {
    pub fn new(values: Vec<f32>, shape: impl Into<Shape>) -> Self {
        Self(FlexTensor::from_data(TensorData::new(values, shape)))
    }

    /// The numbers of `tensor`, if the kernels can read them.
    pub fn of<const D: usize>(tensor: &Tensor<D>) -> Option<Self> {
        Operand::of(tensor).map(|operand| operand.host)
    }

    /// Copies the numbers first if another tensor shares them.
    pub fn as_mut_slice(&mut self) -> &mut [f32] {
        let (start, length) = (self.0.layout().start_offset(), self.len());
        &mut self.0.storage_mut()[start..start + length]
    }

    pub fn into_tensor<const D: usize>(self) -> Tensor<D> {
        Tensor::from_primitive::<Flex>(self.0)
    }
}

impl Deref for Host {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.0.as_slice().expect("a host tensor is contiguous f32")
    }
}

/// An input of a tuned operation.
pub(crate) struct Operand {
    pub host: Host,
    node: Option<Tracked>,
    context: DispatchAutodiffContext,
}

impl Operand {
    /// `None` unless `tensor` is `f32`, on the `cpu` backend and not empty.
    pub fn of<const D: usize>(tensor: &Tensor<D>) -> Option<Self> {
        if tensor.dtype() != DType::F32 || tensor.shape().num_elements() == 0 {
            return None;
        }
        let DispatchTensor { kind, autodiff } = tensor.clone().into_dispatch();
        let kind = match kind {
            DispatchTensorKind::Autodiff(inner) => *inner,
            plain => plain,
        };
        let (flex, node) = match kind {
            DispatchTensorKind::Flex(BackendTensor::Float(flex)) => (flex, None),
            DispatchTensorKind::Flex(BackendTensor::Autodiff(node)) => {
                (node.primitive().clone(), Some(node))
            }
            _ => return None,
        };
        Some(Self {
            host: Host(flex.to_contiguous()),
            node,
            context: autodiff,
        })
    }
}

/// Makes `output` the result of an operation on `inputs`. `backward` receives the output's
/// gradient and which inputs want theirs, and returns at least those.
pub(crate) fn record<const N: usize, const D: usize>(
    inputs: [Option<Operand>; N],
    output: Host,
    backward: impl FnOnce(Host, [bool; N]) -> [Option<Host>; N] + Send + 'static,
) -> Tensor<D> {
    let contexts = inputs.iter().flatten().map(|input| input.context);
    let context = contexts.fold(DispatchAutodiffContext::Disabled, |a, b| a.merge(b));
    if context == DispatchAutodiffContext::Disabled {
        return output.into_tensor();
    }
    // burn wants a fixed number of parents, so a constant stands in for each missing one.
    let constant = || Tracked::new(output.0.clone());
    let parents = inputs.map(|input| input.and_then(|input| input.node).unwrap_or_else(constant));
    let tracked = Step(Box::new(backward))
        .prepare::<NoCheckpointing>(parents.each_ref().map(Tracked::node))
        .compute_bound()
        .stateless(output.0);
    let inner = DispatchTensorKind::Flex(BackendTensor::Autodiff(tracked));
    Tensor::from_dispatch(DispatchTensor {
        kind: DispatchTensorKind::Autodiff(Box::new(inner)),
        autodiff: context,
    })
}

type BackwardFunction<const N: usize> = dyn FnOnce(Host, [bool; N]) -> [Option<Host>; N] + Send;

struct Step<const N: usize>(Box<BackwardFunction<N>>);

impl<const N: usize> fmt::Debug for Step<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("tuned CPU operation")
    }
}

impl<const N: usize> Backward<Flex, N> for Step<N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = Host(gradients.consume::<Flex>(&ops.node).to_contiguous());
        let results = self.0(gradient, ops.parents.each_ref().map(Option::is_some));
        for (parent, result) in ops.parents.into_iter().zip(results) {
            if let (Some(parent), Some(result)) = (parent, result) {
                gradients.register::<Flex>(parent.id, result.0);
            }
        }
    }
}
