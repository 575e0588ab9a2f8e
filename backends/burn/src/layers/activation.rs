//! Elementwise nonlinearities.

use burn::tensor::Tensor;

use super::{Layer, Traced};
use crate::ops::Gate;

/// max(x, 0).
#[derive(Clone, Copy, Debug)]
pub struct Relu;

impl<const D: usize> Layer<D, D> for Relu {
    fn trace(&self, input: Tensor<D>) -> Traced<D, D> {
        LeakyRelu { slope: 0.0 }.trace(input)
    }
}

/// x where it is positive, and `slope`·x elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct LeakyRelu {
    /// The slope left of 0.
    pub slope: f64,
}

impl<const D: usize> Layer<D, D> for LeakyRelu {
    fn trace(&self, input: Tensor<D>) -> Traced<D, D> {
        let gate = Some(Gate {
            values: input.clone(),
            slope: self.slope,
        });
        Traced::new(Gate::apply(gate.clone(), input), move |gradient| {
            Gate::apply(gate.clone(), gradient)
        })
    }
}

/// The hyperbolic tangent.
#[derive(Clone, Copy, Debug)]
pub struct Tanh;

impl<const D: usize> Layer<D, D> for Tanh {
    fn trace(&self, input: Tensor<D>) -> Traced<D, D> {
        let output = crate::ops::tanh(input);
        Traced::new(output.clone(), move |gradient| {
            gradient * (1.0 - output.clone().square())
        })
    }
}
