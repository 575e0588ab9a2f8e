//! A GRU's recurrence over whole sequences, with its first and second derivatives.
//!
//! Each thread takes some samples through all of their steps, so threads never wait between steps,
//! and the weights' gradient is one product at the end. Sequences are `[sample][step][number]`. An
//! input has three times the state's width: its products for r, z and n, in that order.
//!
//! The gradient of a function of the input's gradient comes from the Hessian's symmetry: it is the
//! derivative of the whole backward pass along one direction of the input.

pub(crate) mod cell;
mod sweeps;

pub use cell::{Cell, CellGradient};

use crate::conv::{Filter, Gated, Gradients, Layout, weight_gradient};

/// The sizes of a recurrence.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The sequences.
    pub samples: usize,
    /// The steps in each, at least 1.
    pub steps: usize,
    /// The numbers in a state.
    pub width: usize,
}

impl Sizes {
    /// The layout of the state's weights.
    pub fn layout(self) -> Layout {
        Layout::line(1, 1, [self.width, 3 * self.width])
    }
}

/// Every step's [`Cell`], or its derivative along a direction.
#[derive(Debug)]
pub struct Trajectory {
    sizes: Sizes,
    previous: Vec<f32>,
    gates: Vec<f32>,
    /// Each sample's last state.
    pub last: Vec<f32>,
}

/// The gradients along a [`Trajectory`].
#[derive(Debug)]
pub struct Adjoint {
    /// Of the inputs.
    pub inputs: Vec<f32>,
    /// Of the first state.
    pub first: Vec<f32>,
    /// What it takes to go on to the weights, or to second derivatives.
    pub inner: InnerAdjoint,
}

/// The gradients of each step's product and next state.
#[derive(Debug)]
pub struct InnerAdjoint {
    products: Vec<f32>,
    next: Vec<f32>,
}

/// A [pullback](Trajectory::pull_back) whose result the loss depends on.
#[derive(Clone, Copy, Debug)]
pub struct Curvature<'a> {
    /// What that pullback left.
    pub adjoint: &'a InnerAdjoint,
    /// The trajectory's [tangent](Trajectory::tangent) along the gradient of that result.
    pub tangent: &'a Trajectory,
}

impl Trajectory {
    /// Runs the recurrence from the `first` state, or from zeros.
    pub fn new(
        sizes: Sizes,
        inputs: &[f32],
        first: Option<&[f32]>,
        filter: &Filter,
        bias: &[f32],
    ) -> Self {
        sweeps::forwards(
            sizes,
            inputs,
            first,
            filter,
            sweeps::Forward::Values { bias },
        )
    }

    /// The derivative along a `direction` of the inputs.
    pub fn tangent(&self, direction: &[f32], filter: &Filter) -> Self {
        sweeps::forwards(
            self.sizes,
            direction,
            None,
            filter,
            sweeps::Forward::TangentOf(self),
        )
    }

    /// The gradients that follow from that of the `last` state, and from `curvature`.
    pub fn pull_back(
        &self,
        last: &[f32],
        curvature: Option<Curvature>,
        transposed: &Filter,
    ) -> Adjoint {
        sweeps::backwards(self, last, curvature, transposed)
    }

    /// The gradients of the state's weights, from a pullback with the same `curvature`.
    pub fn weight_gradient(
        &self,
        adjoint: &InnerAdjoint,
        curvature: Option<Curvature>,
    ) -> Gradients {
        let product = |states: &Self, adjoint: &InnerAdjoint| {
            let [from, to] =
                [&states.previous, &adjoint.products].map(|values| Gated { values, gate: None });
            weight_gradient(self.sizes.layout(), from, to, 1.0)
        };
        let mut found = product(self, adjoint);
        if let Some(Curvature { adjoint, tangent }) = curvature {
            for (sum, term) in found
                .weights
                .iter_mut()
                .zip(product(tangent, adjoint).weights)
            {
                *sum += term;
            }
        }
        found
    }
}
