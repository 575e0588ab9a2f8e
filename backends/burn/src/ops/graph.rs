//! Tuned operations in burn's autodiff graph.

use std::fmt;

use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::NoCheckpointing};
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::tensor::FloatTensor;
use burn::backend::{
    Autodiff, BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind,
};
use burn::tensor::{DType, Tensor};

use super::storage::Storage;

type Tracked<S> = FloatTensor<Autodiff<<S as Storage>::Backend>>;

/// An input of a tuned operation.
pub(crate) struct Operand<S: Storage> {
    pub values: S,
    node: Option<Tracked<S>>,
    context: DispatchAutodiffContext,
}

impl<S: Storage> Operand<S> {
    /// `None` unless `tensor` is `f32`, on `S`'s backend and not empty.
    pub fn of<const D: usize>(tensor: &Tensor<D>) -> Option<Self> {
        (tensor.dtype() == DType::F32).then(|| Self::of_any_type(tensor))?
    }

    pub fn of_any_type<const D: usize>(tensor: &Tensor<D>) -> Option<Self> {
        if tensor.shape().num_elements() == 0 {
            return None;
        }
        let DispatchTensor { kind, autodiff } = tensor.clone().into_dispatch();
        let kind = match kind {
            DispatchTensorKind::Autodiff(inner) => *inner,
            plain => plain,
        };
        let (primitive, node) = match S::from_kind(kind)? {
            BackendTensor::Float(primitive) => (primitive, None),
            BackendTensor::Autodiff(node) => (node.primitive().clone(), Some(node)),
            _ => return None,
        };
        Some(Self {
            values: S::from_primitive(primitive),
            node,
            context: autodiff,
        })
    }
}

/// Makes `output` the result of an operation on `inputs`. `backward` receives the output's
/// gradient and which inputs want theirs, and returns at least those.
pub(crate) fn record<S: Storage, const N: usize, const D: usize>(
    inputs: [Option<Operand<S>>; N],
    output: S,
    backward: impl FnOnce(S, [bool; N]) -> [Option<S>; N] + Send + 'static,
) -> Tensor<D> {
    let contexts = inputs.iter().flatten().map(|input| input.context);
    let context = contexts.fold(DispatchAutodiffContext::Disabled, |a, b| a.merge(b));
    if context == DispatchAutodiffContext::Disabled {
        return output.into_tensor();
    }
    // burn wants a fixed number of parents, so a constant stands in for each missing one.
    let constant = || Tracked::<S>::new(output.clone().into_primitive());
    let parents = inputs.map(|input| input.and_then(|input| input.node).unwrap_or_else(constant));
    let tracked = Step(Box::new(backward))
        .prepare::<NoCheckpointing>(parents.each_ref().map(Tracked::<S>::node))
        .compute_bound()
        .stateless(output.into_primitive());
    let inner = S::into_kind(BackendTensor::Autodiff(tracked));
    Tensor::from_dispatch(DispatchTensor {
        kind: DispatchTensorKind::Autodiff(Box::new(inner)),
        autodiff: context,
    })
}

type BackwardFunction<S, const N: usize> = dyn FnOnce(S, [bool; N]) -> [Option<S>; N] + Send;

struct Step<S, const N: usize>(Box<BackwardFunction<S, N>>);

impl<S, const N: usize> fmt::Debug for Step<S, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("tuned operation")
    }
}

impl<S: Storage, const N: usize> Backward<S::Backend, N> for Step<S, N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = S::from_primitive(gradients.consume::<S::Backend>(&ops.node));
        let results = self.0(gradient, ops.parents.each_ref().map(Option::is_some));
        for (parent, result) in ops.parents.into_iter().zip(results) {
            if let (Some(parent), Some(result)) = (parent, result) {
                gradients.register::<S::Backend>(parent.id, result.into_primitive());
            }
        }
    }
}
