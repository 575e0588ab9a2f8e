//! The gradient of a convolution with respect to its weights and bias.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::scheme::Scheme;
use super::tiles::Planes;
use super::{Sequences, with_scheme};
use crate::lanes::Lanes;
use crate::matmul::Product;
use crate::memory::{with_scratch, zeroed};
use crate::simd::{LINE, dispatch};

/// A task owns a block of the weights, whose sums stay in the second-level cache while all the
/// tiles stream past. These are the most input and output channels of a block.
const BLOCK: [usize; 2] = [128, 128];
/// The tiles transformed between two rounds of products.
const CHUNK: usize = 48;

/// What [`weight_gradient`] returns.
#[derive(Clone, Debug)]
pub struct Gradients {
    /// `[tap][input][output]`.
    pub weights: Vec<f32>,
    /// One number for each output channel.
    pub bias: Vec<f32>,
}

/// The gradients of `scale·(convolution + bias)`, from its `input` and its output's `gradient`.
pub fn weight_gradient(
    input: Sequences,
    gradient: Sequences,
    taps: usize,
    scale: f32,
) -> Gradients {
    assert!(input.rows() > 0);
    assert!(input.length == gradient.length && input.rows() == gradient.rows());
    let (inputs, outputs) = (input.channels, gradient.channels);
    let count = taps * inputs * outputs;
    let mut weights = Vec::with_capacity(count);
    let mut bias = vec![0.0; outputs];

    let [block_inputs, block_outputs] = block_shape(inputs, outputs);
    let across = outputs.div_ceil(block_outputs);
    let mut blocks: Vec<_> = (0..inputs.div_ceil(block_inputs) * across)
        .map(|block| Block {
            inputs: span(block / across, block_inputs, inputs),
            outputs: span(block % across, block_outputs, outputs),
            rows: Vec::with_capacity(taps * block_inputs),
            bias: &mut [],
        })
        .collect();
    for (index, row) in weights.spare_capacity_mut()[..count]
        .chunks_exact_mut(outputs)
        .enumerate()
    {
        let owners = &mut blocks[index % inputs / block_inputs * across..];
        for (block, part) in owners.iter_mut().zip(row.chunks_mut(block_outputs)) {
            block.rows.push(part);
        }
    }
    for (block, part) in blocks.iter_mut().zip(bias.chunks_mut(block_outputs)) {
        block.bias = part;
    }
    blocks.into_par_iter().for_each(|block| {
        with_scheme!(taps, W => dispatch(Task::<W> { input, gradient, scale, block, scheme: PhantomData }));
    });
    // SAFETY: every part of every row went to a block, whose task initialised it.
    unsafe { weights.set_len(count) };
    Gradients { weights, bias }
}

/// The largest even blocks within [`BLOCK`] that give each thread the same number of them.
fn block_shape(inputs: usize, outputs: usize) -> [usize; 2] {
    let threads = rayon::current_num_threads();
    let size = |channels: usize, parts: usize| channels.div_ceil(parts).next_multiple_of(LINE);
    let across = outputs.div_ceil(BLOCK[1]);
    let mut down = inputs.div_ceil(BLOCK[0]);
    while !(down * across).is_multiple_of(threads)
        && down * across < 4 * threads
        && size(inputs, down) > LINE
    {
        down += 1;
    }
    [size(inputs, down), size(outputs, across)]
}

fn span(index: usize, size: usize, end: usize) -> Range<usize> {
    index * size..end.min((index + 1) * size)
}

struct Block<'a> {
    inputs: Range<usize>,
    outputs: Range<usize>,
    /// The block's part of each row of the result, `[tap][input]`.
    rows: Vec<&'a mut [MaybeUninit<f32>]>,
    /// Empty unless the block has the first inputs.
    bias: &'a mut [f32],
}

struct Task<'a, W> {
    input: Sequences<'a>,
    gradient: Sequences<'a>,
    scale: f32,
    block: Block<'a>,
    scheme: PhantomData<W>,
}

impl<W: Scheme> WithSimd for Task<'_, W> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (inputs, outputs) = (self.block.inputs.clone(), self.block.outputs.clone());
        let rows = inputs.len().next_multiple_of(2);
        let columns = outputs.len().next_multiple_of(LINE);
        let shapes = [[CHUNK, rows], [CHUNK, columns], [rows, columns]];
        let total = self.input.tiles::<W>();
        with_scratch(
            shapes.map(Planes::<W>::space),
            #[inline(always)]
            |[windows, gradients, sums]| {
                let mut windows = Planes::<W>::new(windows, shapes[0]);
                let mut gradients = Planes::<W>::new(gradients, shapes[1]);
                let mut sums = Planes::<W>::new(sums, shapes[2]);
                for chunk in 0..total.div_ceil(CHUNK) {
                    let tiles = span(chunk, CHUNK, total);
                    let (input, gradient) = (self.input, self.gradient);
                    input.transform::<S, W, true>(
                        simd,
                        tiles.clone(),
                        inputs.clone(),
                        &mut windows,
                    );
                    gradient.transform::<S, W, false>(
                        simd,
                        tiles.clone(),
                        outputs.clone(),
                        &mut gradients,
                    );
                    for point in 0..W::POINTS {
                        dispatch(Product {
                            rows,
                            columns,
                            depth: tiles.len(),
                            a_strides: [1, windows.stride],
                            a: windows.point(point),
                            b_stride: gradients.stride,
                            b: gradients.point(point),
                            c_stride: sums.stride,
                            c: sums.point(point),
                            accumulate: chunk > 0,
                        });
                    }
                    self.add_to_bias(simd, tiles.len(), &mut gradients);
                }
                self.finish(simd, &sums);
            },
        );
    }
}

impl<W: Scheme> Task<'_, W> {
    /// Every scheme's first point is 1, where a tile's polynomial is the sum of its gradients.
    #[inline(always)]
    fn add_to_bias<S: Simd>(&mut self, simd: S, tiles: usize, gradients: &mut Planes<W>) {
        let stride = gradients.stride;
        let at_one = gradients.point(0);
        for lane in (0..self.block.bias.len()).step_by(Lanes::<S>::COUNT) {
            let mut sum = Lanes::splat(simd, 0.0);
            for tile in 0..tiles {
                sum = sum + Lanes::load(simd, at_one, tile * stride + lane);
            }
            let total = Lanes::load(simd, self.block.bias, lane).plus(self.scale, sum);
            total.store(self.block.bias, lane);
        }
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, sums: &Planes<W>) {
        let inputs = self.block.inputs.len();
        let mut rows: Vec<_> = self.block.rows.drain(..).map(zeroed).collect();
        for input in 0..inputs {
            for lane in (0..self.block.outputs.len()).step_by(Lanes::<S>::COUNT) {
                let mut column = sums.load(simd, input, lane);
                for (lanes, weight) in column[..W::POINTS].iter_mut().zip(W::WEIGHTS) {
                    *lanes = *lanes * (weight * self.scale);
                }
                for (tap, lanes) in W::moments(column, W::TAPS)[..W::TAPS].iter().enumerate() {
                    lanes.store(rows[tap * inputs + input], lane);
                }
            }
        }
    }
}
