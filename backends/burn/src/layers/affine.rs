//! Layers with a weight and a bias.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use sobolev_core::random::Key;

use super::{Layer, Traced};
use crate::ops::{FilterCache, Fusion, Kernel};
use crate::random;

/// `x·weight + bias` along the last axis.
#[derive(Module, Debug)]
pub struct Linear {
    weight: Param<Tensor<2>>,
    bias: Param<Tensor<1>>,
    #[module(skip)]
    cache: FilterCache,
}

impl Linear {
    /// Uniform weights of variance 2/(inputs + outputs), and a zero bias.
    pub fn new(inputs: usize, outputs: usize, key: Key, device: &Device) -> Self {
        let variance = 2.0 / (inputs + outputs) as f64;
        let (weight, bias) = initial([inputs, outputs], variance, key, device);
        Self::from_parameters(weight, bias)
    }

    /// `weight` is `[inputs, outputs]`.
    pub fn from_parameters(weight: Param<Tensor<2>>, bias: Param<Tensor<1>>) -> Self {
        let cache = FilterCache::default();
        Self {
            weight,
            bias,
            cache,
        }
    }
}

impl<const D: usize> Layer<D, D> for Linear {
    fn trace(&self, input: Tensor<D>) -> Traced<D, D> {
        let kernel = Kernel {
            weight: self.weight.val().unsqueeze(),
            cache: self.cache.clone(),
            transposed: false,
        };
        trace_affine(kernel, self.bias.val(), input)
    }
}

/// A convolution over positions, with zero padding that keeps their number.
#[derive(Module, Debug)]
pub struct Conv1d {
    weight: Param<Tensor<3>>,
    pub(super) bias: Param<Tensor<1>>,
    #[module(skip)]
    cache: FilterCache,
}

impl Conv1d {
    /// Uniform weights of variance 4/(fan in + fan out), and a zero bias. One and five `taps` have
    /// tuned kernels.
    ///
    /// # Panics
    /// If `taps` is even.
    pub fn new(taps: usize, inputs: usize, outputs: usize, key: Key, device: &Device) -> Self {
        assert!(taps % 2 == 1, "a convolution needs an odd number of taps");
        let variance = 4.0 / (taps * (inputs + outputs)) as f64;
        let (weight, bias) = initial([taps, inputs, outputs], variance, key, device);
        let cache = FilterCache::default();
        Self {
            weight,
            bias,
            cache,
        }
    }

    pub(super) fn kernel(&self) -> Kernel {
        Kernel {
            weight: self.weight.val(),
            cache: self.cache.clone(),
            transposed: false,
        }
    }
}

impl Layer<3, 3> for Conv1d {
    fn trace(&self, input: Tensor<3>) -> Traced<3, 3> {
        trace_affine(self.kernel(), self.bias.val(), input)
    }
}

fn trace_affine<const D: usize>(kernel: Kernel, bias: Tensor<1>, input: Tensor<D>) -> Traced<D, D> {
    let output = kernel.apply(
        input,
        Fusion {
            bias: Some(bias),
            ..Fusion::NONE
        },
    );
    let transposed = kernel.transpose();
    Traced::new(output, move |gradient| {
        transposed.apply(gradient, Fusion::NONE)
    })
}

fn initial<const D: usize>(
    shape: [usize; D],
    variance: f64,
    key: Key,
    device: &Device,
) -> (Param<Tensor<D>>, Param<Tensor<1>>) {
    let weight = (random::uniform(key, shape, device) - 0.5) * (12.0 * variance).sqrt();
    let bias = Tensor::zeros([shape[D - 1]], device);
    (Param::from_tensor(weight), Param::from_tensor(bias))
}
