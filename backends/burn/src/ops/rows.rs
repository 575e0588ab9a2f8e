//! Operations on each sample, or along the last axis.

use burn::tensor::{Device, Tensor, activation};
use sobolev_cpu::rows;

use super::host::{Host, Operand, record};
use super::upload;

/// The softmax along the last axis.
pub fn softmax<const D: usize>(logits: Tensor<D>) -> Tensor<D> {
    let Some(operand) = Operand::of(&logits) else {
        return activation::softmax(logits, D - 1);
    };
    let shape = logits.dims();
    let output = Host::new(rows::softmax(1.0, &operand.host, None, shape[D - 1]), shape);
    record([Some(operand)], output.clone(), move |gradient, _| {
        let gradient = rows::softmax_gradient(&output, &gradient, shape[D - 1]);
        [Some(Host::new(gradient, shape))]
    })
}

/// `softmax(scale·a + other_scale·b)` along the last axis.
pub fn softmax_of_sum<const D: usize>(
    scale: f64,
    a: Tensor<D>,
    other_scale: f64,
    b: Tensor<D>,
) -> Tensor<D> {
    let (Some(x), Some(y)) = (constant(&a), constant(&b)) else {
        return softmax(a * scale + b * other_scale);
    };
    let other = Some((other_scale as f32, &*y));
    let output = rows::softmax(scale as f32, &x, other, a.dims()[D - 1]);
    upload(output, a.dims(), &a.device())
}

/// `u·a + (1 − u)·b`, with one weight `u` for each index of the first axis.
pub fn blend<const D: usize>(a: Tensor<D>, b: Tensor<D>, weights: Tensor<1>) -> Tensor<D> {
    let shape = a.dims();
    let (Some(x), Some(y), Some(u)) = (constant(&a), constant(&b), constant(&weights)) else {
        let mut column = [1; D];
        column[0] = shape[0];
        return b.clone() + weights.reshape(column) * (a - b);
    };
    upload(
        rows::blend(&x, &y, &u, x.len() / shape[0]),
        shape,
        &a.device(),
    )
}

/// Each sample's sum of squares, over all axes but the first.
pub fn squared_norms<const D: usize>(points: Tensor<D>) -> Tensor<1> {
    let shape = points.dims();
    let (samples, width) = (shape[0], shape[1..].iter().product());
    let Some(operand) = Operand::of(&points) else {
        let rows = points.reshape([samples, width]);
        return (rows.clone() * rows).sum_dim(1).reshape([samples]);
    };
    let points = operand.host.clone();
    let output = Host::new(rows::squared_norms(&points, width), [samples]);
    record([Some(operand)], output, move |gradient, _| {
        let factors: Vec<f32> = gradient.iter().map(|g| 2.0 * g).collect();
        [Some(Host::new(
            rows::scale(&points, &factors, width),
            shape,
        ))]
    })
}

/// One-hot vectors along the last axis of `shape`, one for each of `symbols`.
pub fn one_hot<const D: usize>(symbols: &[u16], shape: [usize; D], device: &Device) -> Tensor<D> {
    upload(rows::one_hot(symbols, shape[D - 1]), shape, device)
}

/// The numbers of a tensor that needs no gradient, if the kernels can read them.
fn constant<const D: usize>(tensor: &Tensor<D>) -> Option<Host> {
    Host::of(tensor).filter(|_| !tensor.is_tracked())
}
