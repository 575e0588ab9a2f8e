//! Layers with a weight and a bias.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use sobolev_core::random::Key;
use sobolev_cpu::conv::Layout;

use super::{Layer, Traced};
use crate::ops::{FilterCache, Fusion, Gate, Kernel};
use crate::random;

/// `x·weight + bias` along the last axis.
#[derive(Module, Debug)]
pub struct Linear {
    weight: Param<Tensor<2>>,
    pub(super) bias: Param<Tensor<1>>,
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

    /// `self(relu(x))` in one pass over memory.
    pub fn after_relu<const D: usize>(&self) -> impl Layer<D, D> {
        AfterRelu(self)
    }

    pub(super) fn kernel(&self) -> Kernel {
        Kernel {
            weight: self.weight.val().unsqueeze(),
            layout: Layout::line(1, 1, self.weight.dims()),
            cache: self.cache.clone(),
            transposed: false,
        }
    }
}

impl<const D: usize> Layer<D, D> for Linear {
    fn trace(&self, input: Tensor<D>) -> Traced<D, D> {
        trace_affine(self.kernel(), biased(&self.bias), input)
    }
}

struct AfterRelu<'a>(&'a Linear);

impl<const D: usize> Layer<D, D> for AfterRelu<'_> {
    fn trace(&self, input: Tensor<D>) -> Traced<D, D> {
        trace_affine(self.0.kernel(), after_relu(&self.0.bias, &input), input)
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
    /// Uniform weights of variance 4/(fan in + fan out), and a zero bias.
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

    pub(super) fn kernel(&self, input: &Tensor<3>) -> Kernel {
        let [taps, inputs, outputs] = self.weight.dims();
        Kernel {
            layout: Layout::line(taps, input.dims()[1], [inputs, outputs]),
            weight: self.weight.val(),
            cache: self.cache.clone(),
            transposed: false,
        }
    }
}

impl Layer<3, 3> for Conv1d {
    fn trace(&self, input: Tensor<3>) -> Traced<3, 3> {
        trace_affine(self.kernel(&input), biased(&self.bias), input)
    }
}

fn biased<const D: usize>(bias: &Param<Tensor<1>>) -> Fusion<D> {
    Fusion {
        bias: Some(bias.val()),
        ..Fusion::NONE
    }
}

pub(super) fn after_relu<const D: usize>(bias: &Param<Tensor<1>>, input: &Tensor<D>) -> Fusion<D> {
    Fusion {
        input_gate: Gate::shut_by(input),
        ..biased(bias)
    }
}

/// `fusion` must have no residual.
pub(super) fn trace_affine<const D: usize>(
    kernel: Kernel,
    fusion: Fusion<D>,
    input: Tensor<D>,
) -> Traced<D, D> {
    let adjoint = fusion.adjoint();
    let (output, transposed) = (kernel.apply(input, fusion), kernel.transpose());
    Traced::new(output, move |gradient| {
        transposed.apply(gradient, adjoint.clone())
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
