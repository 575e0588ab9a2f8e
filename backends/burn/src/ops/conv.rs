//! A 1-D convolution or its transpose, fused with the elementwise steps around it.
//!
//! The operation is `residual + scale·[output_gate > 0]·(conv([input_gate > 0]·x) + bias)`. Its
//! adjoint has the same form, with the convolution transposed and the gates exchanged. One kernel
//! therefore serves a layer, its pullback and the backward pass of both.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use burn::tensor::{Bytes, Tensor};
use sobolev_cpu::conv::{self, Epilogue, Filter, SUPPORTED_TAPS, Sequences};

use super::host::{Host, Operand, record};

/// A linear map along the last axis, which with several taps also mixes the axis before it.
#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    /// `[taps, inputs, outputs]`, with an odd number of taps.
    pub weight: Tensor<3>,
    pub cache: FilterCache,
    pub transposed: bool,
}

/// The steps around a [`Kernel`]. No gradient flows into the gates.
pub(crate) struct Fusion<const D: usize> {
    pub input_gate: Option<Tensor<D>>,
    /// Only for a kernel that is not transposed.
    pub bias: Option<Tensor<1>>,
    pub output_gate: Option<Tensor<D>>,
    pub scale: f64,
    pub residual: Option<Tensor<D>>,
}

impl<const D: usize> Fusion<D> {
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

    pub fn apply<const D: usize>(&self, input: Tensor<D>, fusion: Fusion<D>) -> Tensor<D> {
        let [taps, inputs, outputs] = self.weight.dims();
        let (from, to) = if self.transposed {
            (outputs, inputs)
        } else {
            (inputs, outputs)
        };
        let mut shape = input.dims();
        assert_eq!(
            shape[D - 1],
            from,
            "the layer takes {from} channels, on the last axis"
        );
        shape[D - 1] = to;
        let length = if taps == 1 { 1 } else { shape[D - 2] };
        self.tuned(&input, &fusion, length, shape)
            .unwrap_or_else(|| self.portable(input, fusion, length, shape))
    }

    /// One matrix product of the shifted inputs, which burn's backends run far faster than their
    /// own convolutions' gradients.
    fn portable<const D: usize>(
        &self,
        input: Tensor<D>,
        fusion: Fusion<D>,
        length: usize,
        shape: [usize; D],
    ) -> Tensor<D> {
        let gated = |tensor: Tensor<D>, gate: Option<Tensor<D>>| match gate {
            Some(gate) => tensor.mask_fill(gate.lower_equal_elem(0.0), 0.0),
            None => tensor,
        };
        let weight = self.weight.clone();
        let weight = if self.transposed {
            weight.flip([0]).swap_dims(1, 2)
        } else {
            weight
        };
        let [taps, from, to] = weight.dims();
        let samples = shape[..D - 1].iter().product::<usize>() / length;

        let mut windows = gated(input, fusion.input_gate).reshape([samples, length, from]);
        if taps > 1 {
            let options = (&windows.device(), windows.dtype());
            let margin = Tensor::zeros([samples, taps / 2, from], options);
            let padded = Tensor::cat(vec![margin.clone(), windows, margin], 1);
            let shifts = (0..taps).map(|tap| padded.clone().narrow(1, tap, length));
            windows = Tensor::cat(shifts.collect(), 2);
        }
        let windows = windows.reshape([samples * length, taps * from]);
        let mut output = windows.matmul(weight.reshape([taps * from, to]));
        if let Some(bias) = fusion.bias {
            output = output + bias.reshape([1, to]);
        }
        let mut output = gated(output.reshape(shape), fusion.output_gate);
        if fusion.scale != 1.0 {
            output = output * fusion.scale;
        }
        match fusion.residual {
            Some(residual) => residual + output,
            None => output,
        }
    }

    fn tuned<const D: usize>(
        &self,
        input: &Tensor<D>,
        fusion: &Fusion<D>,
        length: usize,
        shape: [usize; D],
    ) -> Option<Tensor<D>> {
        /// An absent operand is fine; one that the kernels cannot read is not.
        fn optional<const R: usize>(tensor: &Option<Tensor<R>>) -> Option<Option<Operand>> {
            tensor
                .as_ref()
                .map_or(Some(None), |tensor| Operand::of(tensor).map(Some))
        }
        let weight_shape = self.weight.dims();
        if !SUPPORTED_TAPS.contains(&weight_shape[0]) {
            return None;
        }
        let input_shape = input.dims();
        let (input, weight) = (Operand::of(input)?, Operand::of(&self.weight)?);
        let (bias, residual) = (optional(&fusion.bias)?, optional(&fusion.residual)?);
        let side = |gate, shape: [usize; D]| {
            let gate = optional(gate)?.map(|gate| gate.host);
            Some(Side {
                gate,
                length,
                channels: shape[D - 1],
            })
        };
        let map = HostMap {
            weight: weight.host.clone(),
            weight_shape,
            cache: self.cache.clone(),
            transposed: self.transposed,
            scale: fusion.scale as f32,
            from: side(&fusion.input_gate, input_shape)?,
            to: side(&fusion.output_gate, shape)?,
        };
        let [bias_values, residual_values] =
            [&bias, &residual].map(|operand| operand.as_ref().map(|operand| &*operand.host));
        let output = Host::new(map.apply(&input.host, bias_values, residual_values), shape);

        let saved = input.host.clone();
        let operands = [Some(input), Some(weight), bias, residual];
        Some(record(
            operands,
            output,
            move |gradient, [input, weight, bias, _]| {
                let (weight, bias) = (weight || bias)
                    .then(|| map.parameter_gradients(&saved, &gradient))
                    .unzip();
                let input = input
                    .then(|| Host::new(map.adjoint().apply(&gradient, None, None), input_shape));
                [input, weight, bias, Some(gradient)]
            },
        ))
    }
}

/// The input or the output of a [`HostMap`].
struct Side {
    gate: Option<Host>,
    length: usize,
    channels: usize,
}

impl Side {
    fn view<'a>(&'a self, values: &'a [f32]) -> Sequences<'a> {
        Sequences {
            values,
            gate: self.gate.as_deref(),
            length: self.length,
            channels: self.channels,
        }
    }
}

/// The linear part of the operation, in main memory.
struct HostMap {
    weight: Host,
    weight_shape: [usize; 3],
    cache: FilterCache,
    transposed: bool,
    scale: f32,
    from: Side,
    to: Side,
}

impl HostMap {
    fn adjoint(self) -> Self {
        Self {
            transposed: !self.transposed,
            from: self.to,
            to: self.from,
            ..self
        }
    }

    fn apply(&self, input: &[f32], bias: Option<&[f32]>, residual: Option<&[f32]>) -> Vec<f32> {
        let filter = self
            .cache
            .get(&self.weight, self.weight_shape, self.transposed);
        let epilogue = Epilogue {
            bias,
            gate: self.to.gate.as_deref(),
            scale: self.scale,
            residual,
        };
        conv::convolve(self.from.view(input), &filter, epilogue)
    }

    /// The gradients of the weight and of the bias.
    fn parameter_gradients(&self, input: &[f32], gradient: &[f32]) -> (Host, Host) {
        let (from, to) = (self.from.view(input), self.to.view(gradient));
        let (from, to) = if self.transposed {
            (to, from)
        } else {
            (from, to)
        };
        let found = conv::weight_gradient(from, to, self.weight_shape[0], self.scale);
        (
            Host::new(found.weights, self.weight_shape),
            Host::new(found.bias, [to.channels]),
        )
    }
}

/// A layer's packed filter and its transpose, kept until the weights change.
#[derive(Clone, Default)]
pub(crate) struct FilterCache(Arc<[Mutex<Option<Packed>>; 2]>);

struct Packed {
    /// The storage that `filter` was made from. Flex writes through `Arc::make_mut`, which moves
    /// the storage away from weak references, so the same storage still has the same numbers.
    storage: Weak<Bytes>,
    place: (usize, [usize; 3]),
    filter: Arc<Filter>,
}

impl FilterCache {
    fn get(&self, weight: &Host, shape: [usize; 3], transposed: bool) -> Arc<Filter> {
        let slot = || {
            self.0[usize::from(transposed)]
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let storage = Arc::downgrade(&weight.0.data_arc());
        let place = (weight.0.layout().start_offset(), shape);
        // A stale filter is freed here, and the lock is not held while other threads help to pack.
        let kept = slot()
            .take()
            .filter(|kept| kept.storage.ptr_eq(&storage) && kept.place == place);
        let packed = kept.unwrap_or_else(|| {
            let pack = if transposed {
                Filter::transposed
            } else {
                Filter::new
            };
            Packed {
                storage,
                place,
                filter: Arc::new(pack(weight, shape)),
            }
        });
        slot().insert(packed).filter.clone()
    }
}

impl fmt::Debug for FilterCache {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("FilterCache")
    }
}
