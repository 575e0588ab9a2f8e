//! Operations on each sample, or along the last axis.

use burn::tensor::{Device, Tensor, TensorReadError, activation};
use sobolev_cpu::rows;

use super::graph::{Operand, record};
use super::storage::{Storage, tuned};
use super::{Host, beside, upload};

/// The softmax along the last axis.
pub fn softmax<const D: usize>(logits: Tensor<D>) -> Tensor<D> {
    let found = tuned!(S => Operand::<S>::of(&logits).map(|logits| {
        let output = logits.values.softmax(1.0, None);
        record([Some(logits)], output.clone(), move |gradient, _| [Some(output.softmax_gradient(&gradient))])
    }));
    found.unwrap_or_else(|| activation::softmax(logits, D - 1))
}

/// `softmax(scale·a + other_scale·b)` along the last axis.
pub fn softmax_of_sum<const D: usize>(
    scale: f64,
    a: Tensor<D>,
    other_scale: f64,
    b: Tensor<D>,
) -> Tensor<D> {
    let found = tuned!(S => constant::<S, D>(&a).zip(constant(&b)).map(|(a, b)| {
        a.softmax(scale as f32, Some((other_scale as f32, &b))).into_tensor()
    }));
    match found {
        Some(output) => beside(output, &a.device()),
        None => softmax(a * scale + b * other_scale),
    }
}

/// `u·a + (1 − u)·b`, with one weight `u` for each index of the first axis.
pub fn blend<const D: usize>(a: Tensor<D>, b: Tensor<D>, weights: Tensor<1>) -> Tensor<D> {
    let found = tuned!(S => constant::<S, D>(&a).zip(constant(&b)).zip(constant(&weights)).map(|((a, b), weights)| {
        a.blend(&b, &weights).into_tensor()
    }));
    let Some(output) = found else {
        let mut column = [1; D];
        column[0] = a.dims()[0];
        return b.clone() + weights.reshape(column) * (a - b);
    };
    beside(output, &a.device())
}

/// Each sample's sum of squares, over all axes but the first.
pub fn squared_norms<const D: usize>(points: Tensor<D>) -> Tensor<1> {
    let found = tuned!(S => Operand::<S>::of(&points).map(|points| {
        let saved = points.values.clone();
        record([Some(points)], saved.squared_norms(), move |gradient, _| [Some(saved.squared_norms_gradient(&gradient))])
    }));
    found.unwrap_or_else(|| {
        let shape = points.dims();
        let rows = points.reshape([shape[0], shape[1..].iter().product()]);
        (rows.clone() * rows).sum_dim(1).reshape([shape[0]])
    })
}

/// The hyperbolic tangent. burn's own is fast on a GPU, and on the CPU takes one number at a time.
pub fn tanh<const D: usize>(x: Tensor<D>) -> Tensor<D> {
    on_host(&x, rows::tanh, rows::tanh_gradient).unwrap_or_else(|| x.tanh())
}

/// The logistic function. burn's own is only as exact as `f32` on `ndarray`.
pub fn sigmoid<const D: usize>(x: Tensor<D>) -> Tensor<D> {
    on_host(&x, rows::sigmoid, rows::sigmoid_gradient)
        .unwrap_or_else(|| (x * 0.5).tanh() * 0.5 + 0.5)
}

/// An elementwise `function`, whose output and its gradient give the input's `slope`.
fn on_host<const D: usize>(
    x: &Tensor<D>,
    function: fn(&[f32], usize) -> Vec<f32>,
    slope: fn(&[f32], &[f32], usize) -> Vec<f32>,
) -> Option<Tensor<D>> {
    let operand = Operand::<Host>::of(x)?;
    let width = operand.values.sample_size();
    let output = operand.values.like(function(&operand.values, width));
    Some(record(
        [Some(operand)],
        output.clone(),
        move |gradient, _| [Some(output.like(slope(&output, &gradient, width)))],
    ))
}

/// Cuts each number off at ±`limit`, outside the graph.
///
/// # Panics
/// If `limit` is negative or NaN.
pub fn clipped(x: Tensor<1>, limit: f64) -> Tensor<1> {
    let Some(mut host) = Host::of(&x) else {
        return x.clamp(-limit, limit);
    };
    // With the tensor gone, the numbers have one owner and change in place.
    drop(x);
    rows::clip(host.as_mut_slice(), limit as f32);
    host.into_tensor()
}

/// `decay·average + (1 − decay)·current`, outside the graph.
pub(crate) fn follow(average: Tensor<1>, current: Tensor<1>, decay: f64) -> Tensor<1> {
    let Some((mut own, current)) = Host::of(&average).zip(Host::of(&current)) else {
        let decay = Tensor::full([1], decay, (&average.device(), average.dtype()));
        return blend::<2>(average.unsqueeze(), current.unsqueeze(), decay).flatten(0, 1);
    };
    drop(average);
    rows::follow(own.as_mut_slice(), &current, decay as f32);
    own.into_tensor()
}

/// The first place of the largest number along the last axis, or `None` where one is NaN or +∞.
pub fn largest_places<const D: usize>(x: Tensor<D>) -> Result<Vec<Option<usize>>, TensorReadError> {
    let width = x.dims()[D - 1];
    Ok(match Host::of(&x) {
        Some(host) => rows::largest_places(&host, width),
        None => rows::largest_places(&x.try_into_vec_as::<f32>()?, width),
    })
}

/// One-hot vectors along the last axis of `shape`, one for each of `symbols`.
pub fn one_hot<const D: usize>(symbols: &[u16], shape: [usize; D], device: &Device) -> Tensor<D> {
    upload(rows::one_hot(symbols, shape[D - 1]), shape, device)
}

/// The numbers of a tensor that needs no gradient, if the kernels can read them.
fn constant<S: Storage, const D: usize>(tensor: &Tensor<D>) -> Option<S> {
    S::of(tensor).filter(|_| !tensor.is_tracked())
}
