//! Weights, transformed and packed for the matrix products.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::scheme::{MAX_POINTS, Scheme};
use super::{PANEL, with_scheme};
use crate::lanes::Lanes;
use crate::memory::{fill_parts, with_scratch};
use crate::simd::{LINE, dispatch};

/// A convolution's weights, ready for [`convolve`](super::convolve). Make it once for each update
/// of the weights.
#[derive(Clone, Debug)]
pub struct Filter {
    /// `[panel][point][input][output within the panel]`, each panel padded to whole lines.
    packed: Vec<f32>,
    points: usize,
    pub(super) taps: usize,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
}

impl Filter {
    /// Packs `weights` of shape `[taps, inputs, outputs]`.
    pub fn new(weights: &[f32], shape: [usize; 3]) -> Self {
        with_scheme!(shape[0], W => Self::pack::<W>(weights, shape, false))
    }

    /// Packs the transposed convolution of the same `weights`, which takes the gradient of the
    /// outputs to the gradient of the inputs.
    pub fn transposed(weights: &[f32], [taps, inputs, outputs]: [usize; 3]) -> Self {
        with_scheme!(taps, W => Self::pack::<W>(weights, [taps, outputs, inputs], true))
    }

    fn pack<W: Scheme>(weights: &[f32], shape: [usize; 3], transposed: bool) -> Self {
        let [taps, inputs, outputs] = shape;
        assert!(inputs > 0 && outputs > 0 && weights.len() == taps * inputs * outputs);
        let mut filter = Self {
            packed: Vec::new(),
            points: W::POINTS,
            taps,
            inputs,
            outputs,
        };
        let lengths = (0..filter.panels()).map(|panel| W::POINTS * inputs * filter.width(panel));
        filter.packed = fill_parts(lengths, |panel, packed| {
            dispatch(PackPanel::<W> {
                filter: &filter,
                weights,
                transposed,
                panel,
                packed,
                scheme: PhantomData,
            });
        });
        filter
    }

    pub(super) fn panels(&self) -> usize {
        self.outputs.div_ceil(PANEL)
    }

    /// The padded number of outputs in `panel`.
    pub(super) fn width(&self, panel: usize) -> usize {
        PANEL.min((self.outputs - panel * PANEL).next_multiple_of(LINE))
    }

    /// The `inputs × width` matrix of one panel at one point.
    pub(super) fn matrix(&self, panel: usize, point: usize) -> &[f32] {
        let size = self.inputs * self.width(panel);
        &self.packed[panel * PANEL * self.inputs * self.points + point * size..][..size]
    }
}

struct PackPanel<'a, W> {
    filter: &'a Filter,
    weights: &'a [f32],
    transposed: bool,
    panel: usize,
    packed: &'a mut [f32],
    scheme: PhantomData<W>,
}

impl<W: Scheme> WithSimd for PackPanel<'_, W> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (inputs, outputs) = (self.filter.inputs, self.filter.outputs);
        let (first, width) = (self.panel * PANEL, self.filter.width(self.panel));
        let used = PANEL.min(outputs - first);
        with_scratch(
            [W::TAPS * LINE * PANEL],
            #[inline(always)]
            |[flipped]| {
                for input in 0..inputs {
                    if self.transposed && input % LINE == 0 {
                        // Transposes one line of inputs at a time, and reverses the taps.
                        for (tap, block) in flipped.chunks_exact_mut(LINE * PANEL).enumerate() {
                            for output in 0..used {
                                let row = ((W::TAPS - 1 - tap) * outputs + first + output) * inputs;
                                let line = &self.weights[row + input..row + inputs];
                                for (target, weight) in block.chunks_exact_mut(PANEL).zip(line) {
                                    target[output] = *weight;
                                }
                            }
                        }
                    }
                    for lane in (0..width).step_by(Lanes::<S>::COUNT) {
                        let mut column = [Lanes::splat(simd, 0.0); MAX_POINTS];
                        for (tap, lanes) in column[..W::TAPS].iter_mut().enumerate() {
                            let row = if self.transposed {
                                &flipped[(tap * LINE + input % LINE) * PANEL..]
                            } else {
                                &self.weights[(tap * inputs + input) * outputs + first..]
                            };
                            *lanes = Lanes::load(simd, &row[..used], lane);
                        }
                        let column = W::evaluate(column, W::TAPS);
                        for (point, lanes) in column[..W::POINTS].iter().enumerate() {
                            let start = (point * inputs + input) * width + lane;
                            (*lanes * W::WEIGHTS[point]).store(self.packed, start);
                        }
                    }
                }
            },
        );
    }
}
