//! `sobolev-cpu`'s kernels on the `cpu` backend's tensors.

use std::ops::Deref;

use burn::backend::flex::FlexTensor;
use burn::backend::{BackendTensor, DispatchTensorKind, Flex, TensorMetadata};
use burn::tensor::{Shape, TensorData};
use sobolev_cpu::conv::{self, Epilogue, Gated, Layout};
use sobolev_cpu::{AdamStep, channels, rows};

use super::conv::{Gate, Map};
use super::storage::Storage;

/// A tensor in main memory.
#[derive(Clone, Debug)]
pub(crate) struct Host(FlexTensor);

impl Host {
    pub(super) fn new(values: Vec<f32>, shape: impl Into<Shape>) -> Self {
        Self(FlexTensor::from_data(TensorData::new(values, shape)))
    }

    pub(super) fn like(&self, values: Vec<f32>) -> Self {
        Self::new(values, self.0.shape())
    }

    pub(super) fn primitive(&self) -> &FlexTensor {
        &self.0
    }

    fn last_axis(&self) -> usize {
        self.0.shape()[self.0.rank() - 1]
    }

    pub(super) fn sample_size(&self) -> usize {
        self.len() / self.0.shape()[0]
    }

    /// Copies the numbers first if another tensor shares them.
    pub(super) fn as_mut_slice(&mut self) -> &mut [f32] {
        let (start, length) = (self.0.layout().start_offset(), self.len());
        &mut self.0.storage_mut()[start..start + length]
    }

    fn gated<'a>(&'a self, gate: &'a Option<Gate<Self>>) -> Gated<'a> {
        Gated {
            values: self,
            gate: view(gate),
        }
    }
}

fn view(gate: &Option<Gate<Host>>) -> Option<conv::Gate<'_>> {
    gate.as_ref().map(|gate| conv::Gate {
        values: &gate.values,
        slope: gate.slope as f32,
    })
}

impl Deref for Host {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.0.as_slice().expect("a host tensor is contiguous f32")
    }
}

impl Storage for Host {
    type Backend = Flex;

    fn from_kind(kind: DispatchTensorKind) -> Option<BackendTensor<Flex>> {
        match kind {
            DispatchTensorKind::Flex(tensor) => Some(tensor),
            _ => None,
        }
    }

    fn into_kind(tensor: BackendTensor<Flex>) -> DispatchTensorKind {
        DispatchTensorKind::Flex(tensor)
    }

    fn from_primitive(tensor: FlexTensor) -> Self {
        Self(tensor.to_contiguous())
    }

    fn into_primitive(self) -> FlexTensor {
        self.0
    }

    fn softmax(&self, scale: f32, other: Option<(f32, &Self)>) -> Self {
        let other = other.map(|(scale, other)| (scale, &**other));
        self.like(rows::softmax(scale, self, other, self.last_axis()))
    }

    fn softmax_gradient(&self, gradient: &Self) -> Self {
        self.like(rows::softmax_gradient(self, gradient, self.last_axis()))
    }

    fn blend(&self, other: &Self, weights: &Self) -> Self {
        self.like(rows::blend(self, other, weights, self.sample_size()))
    }

    fn squared_norms(&self) -> Self {
        Self::new(
            rows::squared_norms(self, self.sample_size()),
            [self.0.shape()[0]],
        )
    }

    fn squared_norms_gradient(&self, gradient: &Self) -> Self {
        let factors: Vec<f32> = gradient.iter().map(|g| 2.0 * g).collect();
        self.like(rows::scale(self, &factors, self.sample_size()))
    }

    fn adam(step: AdamStep, mut state: [Self; 3], gradient: &Self) -> [Self; 3] {
        let [weights, mean, square] = state.each_mut().map(Self::as_mut_slice);
        step.apply(weights, [mean, square], gradient);
        state
    }

    fn channel_sums(&self, other: &Self) -> Self {
        let shape = self.0.shape().dims();
        Self::new(channels::sums(self, other, shape), [shape[0], 2, shape[2]])
    }

    fn channel_affine(&self, table: &Self, factors: [f32; 2]) -> Self {
        self.like(channels::affine(
            self,
            table,
            factors,
            self.0.shape().dims(),
        ))
    }

    fn convolve(
        &self,
        map: &Map<Self>,
        bias: Option<&Self>,
        residual: Option<&Self>,
        shape: Shape,
    ) -> Self {
        let filter = map.cache.get(&map.weight, map.layout, map.transposed);
        let epilogue = Epilogue {
            bias: bias.map(Deref::deref),
            gate: view(&map.to),
            scale: map.scale,
            residual: residual.map(Deref::deref),
        };
        Self::new(
            conv::convolve(self.gated(&map.from), &filter, epilogue),
            shape,
        )
    }

    fn weight_gradient(
        layout: Layout,
        from: (&Self, &Option<Gate<Self>>),
        to: (&Self, &Option<Gate<Self>>),
        scale: f32,
    ) -> [Self; 2] {
        let found = conv::weight_gradient(layout, from.0.gated(from.1), to.0.gated(to.1), scale);
        let shape = [layout.taps(), layout.channels[0], layout.channels[1]];
        [
            Self::new(found.weights, shape),
            Self::new(found.bias, [shape[2]]),
        ]
    }
}
