//! A convolution or its transpose, fused with the elementwise steps around it.
//!
//! The operation is `residual + scale·output_gate(conv(input_gate(x)) + bias)`. Its adjoint has the
//! same form, with the convolution transposed and the gates exchanged. One kernel therefore serves
//! a layer, its pullback and the backward pass of both.

use burn::tensor::Tensor;
use sobolev_cpu::conv::Layout;

use super::graph::{Operand, record};
use super::storage::{Storage, tuned};
use super::{FilterCache, patches};

/// A linear map that mixes the last axis, and by its layout the axes before it.
#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    /// `[taps, inputs, outputs]`.
    pub weight: Tensor<3>,
    pub layout: Layout,
    pub cache: FilterCache,
    pub transposed: bool,
}

/// Multiplies by `slope` where `values` are not positive. No gradient flows into them.
#[derive(Clone)]
pub(crate) struct Gate<T> {
    pub values: T,
    pub slope: f64,
}

impl<const D: usize> Gate<Tensor<D>> {
    /// The gate that makes zeros.
    pub fn shut_by(values: &Tensor<D>) -> Option<Self> {
        Some(Self {
            values: values.clone(),
            slope: 0.0,
        })
    }

    pub fn apply(gate: Option<Self>, tensor: Tensor<D>) -> Tensor<D> {
        match gate {
            Some(Self { values, slope: 0.0 }) => {
                tensor.mask_fill(values.lower_equal_elem(0.0), 0.0)
            }
            Some(Self { values, slope }) => tensor
                .clone()
                .mask_where(values.lower_equal_elem(0.0), tensor * slope),
            None => tensor,
        }
    }
}

/// The steps around a [`Kernel`].
#[derive(Clone)]
pub(crate) struct Fusion<const D: usize> {
    pub input_gate: Option<Gate<Tensor<D>>>,
    /// Only for a kernel that is not transposed.
    pub bias: Option<Tensor<1>>,
    pub output_gate: Option<Gate<Tensor<D>>>,
    pub scale: f64,
    pub residual: Option<Tensor<D>>,
}

impl<const D: usize> Fusion<D> {
    /// The steps around the transposed kernel that pull a gradient back, but for the residual's.
    pub fn adjoint(&self) -> Self {
        Self {
            input_gate: self.output_gate.clone(),
            output_gate: self.input_gate.clone(),
            scale: self.scale,
            ..Self::NONE
        }
    }

    pub const NONE: Self = Self {
        input_gate: None,
        bias: None,
        output_gate: None,
        scale: 1.0,
        residual: None,
    };
}

impl Kernel {
    pub fn transpose(self) -> Self {
        Self {
            transposed: !self.transposed,
            ..self
        }
    }

    /// The size and the channels of what goes in, and of what comes out.
    fn sides(&self) -> [([usize; 2], usize); 2] {
        let Layout {
            input,
            output,
            channels,
            ..
        } = self.layout;
        let [before, after] = [(input, channels[0]), (output, channels[1])];
        if self.transposed {
            [after, before]
        } else {
            [before, after]
        }
    }

    pub fn apply<const D: usize>(&self, input: Tensor<D>, fusion: Fusion<D>) -> Tensor<D> {
        let ([(before, from), (after, to)], mut shape) = (self.sides(), input.dims());
        assert_eq!(
            shape[D - 1],
            from,
            "the layer takes {from} channels, on the last axis"
        );
        shape[D - 1] = to;
        if before != after {
            shape[D - 3..D - 1].copy_from_slice(&after);
        }
        tuned!(S => self.tuned::<S, D>(&input, &fusion, shape))
            .unwrap_or_else(|| self.portable(input, fusion, shape))
    }

    /// One matrix product of the patches, which burn's backends run far faster than their own
    /// convolutions' gradients.
    fn portable<const D: usize>(
        &self,
        input: Tensor<D>,
        fusion: Fusion<D>,
        shape: [usize; D],
    ) -> Tensor<D> {
        let [taps, inputs, outputs] = self.weight.dims();
        let (input, weight) = (
            Gate::apply(fusion.input_gate, input),
            self.weight.clone().reshape([taps * inputs, outputs]),
        );
        let mut output = if self.transposed {
            let rows: Tensor<2> = input.reshape([-1, outputs as i64]);
            patches::add_up(rows.matmul(weight.transpose()), self.layout)
        } else {
            patches::gather(input.reshape([-1, inputs as i64]), self.layout).matmul(weight)
        };
        if let Some(bias) = fusion.bias {
            output = output + bias.unsqueeze();
        }
        let mut output = Gate::apply(fusion.output_gate, output.reshape(shape));
        if fusion.scale != 1.0 {
            output = output * fusion.scale;
        }
        match fusion.residual {
            Some(residual) => residual + output,
            None => output,
        }
    }

    fn tuned<S: Storage, const D: usize>(
        &self,
        input: &Tensor<D>,
        fusion: &Fusion<D>,
        shape: [usize; D],
    ) -> Option<Tensor<D>> {
        /// An absent operand is fine; one that the kernels cannot read is not.
        fn optional<S: Storage, const R: usize>(
            tensor: &Option<Tensor<R>>,
        ) -> Option<Option<Operand<S>>> {
            tensor
                .as_ref()
                .map_or(Some(None), |tensor| Operand::of(tensor).map(Some))
        }
        let gate = |gate: &Option<Gate<Tensor<D>>>| {
            gate.as_ref().map_or(Some(None), |gate| {
                Some(Some(Gate {
                    values: S::of(&gate.values)?,
                    slope: gate.slope,
                }))
            })
        };
        let (input_shape, weight, input) = (
            input.dims(),
            Operand::<S>::of(&self.weight)?,
            Operand::<S>::of(input)?,
        );
        let (bias, residual) = (optional(&fusion.bias)?, optional(&fusion.residual)?);
        let map = Map {
            weight: weight.values.clone(),
            layout: self.layout,
            cache: self.cache.clone(),
            transposed: self.transposed,
            scale: fusion.scale as f32,
            from: gate(&fusion.input_gate)?,
            to: gate(&fusion.output_gate)?,
        };
        let [bias_values, residual_values] =
            [&bias, &residual].map(|operand| operand.as_ref().map(|operand| &operand.values));
        let output = input
            .values
            .convolve(&map, bias_values, residual_values, shape.into());

        let saved = input.values.clone();
        let operands = [Some(input), Some(weight), bias, residual];
        Some(record(
            operands,
            output,
            move |gradient, [input, weight, bias, _]| {
                let (weight, bias) = (weight || bias)
                    .then(|| map.parameter_gradients(&saved, &gradient).into())
                    .unzip();
                let input = input
                    .then(|| gradient.convolve(&map.adjoint(), None, None, input_shape.into()));
                [input, weight, bias, Some(gradient)]
            },
        ))
    }
}

/// The linear part of the operation, as the tuned kernels take it.
pub(crate) struct Map<S> {
    pub weight: S,
    pub layout: Layout,
    pub cache: FilterCache,
    pub transposed: bool,
    pub scale: f32,
    pub from: Option<Gate<S>>,
    pub to: Option<Gate<S>>,
}

impl<S: Storage> Map<S> {
    fn adjoint(self) -> Self {
        Self {
            transposed: !self.transposed,
            from: self.to,
            to: self.from,
            ..self
        }
    }

    /// The gradients of the weight and of the bias.
    fn parameter_gradients(&self, input: &S, gradient: &S) -> [S; 2] {
        let (from, to) = ((input, &self.from), (gradient, &self.to));
        let (from, to) = if self.transposed {
            (to, from)
        } else {
            (from, to)
        };
        S::weight_gradient(self.layout, from, to, self.scale)
    }
}
