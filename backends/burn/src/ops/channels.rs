//! The two halves of a normalising layer, on `[group, position, channel]` tensors.

use burn::tensor::Tensor;

use super::graph::{Operand, record};
use super::storage::{Storage, tuned};

/// `[group, 2, channel]`: Σx and Σx² over the positions.
pub(crate) fn moments(x: Tensor<3>) -> Tensor<3> {
    let found = tuned!(S => Operand::<S>::of(&x).map(|x| {
        let saved = x.values.clone();
        record([Some(x)], saved.channel_sums(&saved), move |gradient, _| [Some(saved.channel_affine(&gradient, [1.0, 2.0]))])
    }));
    found.unwrap_or_else(|| Tensor::cat(vec![x.clone().sum_dim(1), x.square().sum_dim(1)], 1))
}

/// `shift + scale·x`, from a `[group, 2, channel]` table of shifts and scales.
pub(crate) fn affine(x: Tensor<3>, table: Tensor<3>) -> Tensor<3> {
    let found = tuned!(S => Operand::<S>::of(&x).zip(Operand::<S>::of(&table)).map(|(x, table)| {
        let (points, entries) = (x.values.clone(), table.values.clone());
        record([Some(x), Some(table)], points.channel_affine(&entries, [1.0; 2]), move |gradient, [x, table]| {
            [x.then(|| gradient.channel_affine(&entries, [0.0, 1.0])), table.then(|| gradient.channel_sums(&points))]
        })
    }));
    found.unwrap_or_else(|| table.clone().narrow(1, 0, 1) + table.narrow(1, 1, 1) * x)
}
