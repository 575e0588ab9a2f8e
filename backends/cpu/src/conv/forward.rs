//! The convolution itself.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::scheme::Scheme;
use super::tiles::Planes;
use super::{Filter, PANEL, Sequences, with_scheme};
use crate::lanes::Lanes;
use crate::matmul::Product;
use crate::memory::{fill_parts, with_scratch};
use crate::simd::dispatch;

/// A task takes about this many tiles: enough to repay reading the filter, and few enough that
/// their transforms stay in the second-level cache.
const TASK_TILES: usize = 48;
/// Fewer tiles make a task where this many would transform to more numbers than this.
const TASK_NUMBERS: usize = 300_000;

/// What follows the convolution: `residual + scale·gate(convolution + bias)`.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue<'a> {
    /// One number for each output channel.
    pub bias: Option<&'a [f32]>,
    /// In the output's shape. The convolution counts as 0 where this is not positive.
    pub gate: Option<&'a [f32]>,
    /// The factor on everything but the residual.
    pub scale: f32,
    /// In the output's shape.
    pub residual: Option<&'a [f32]>,
}

impl Default for Epilogue<'_> {
    fn default() -> Self {
        Self {
            bias: None,
            gate: None,
            scale: 1.0,
            residual: None,
        }
    }
}

/// Convolves `input` with `filter`. The output is `[sample][position][output channel]`.
pub fn convolve(input: Sequences, filter: &Filter, epilogue: Epilogue) -> Vec<f32> {
    assert_eq!(input.channels, filter.inputs);
    assert!(
        epilogue
            .bias
            .is_none_or(|bias| bias.len() == filter.outputs)
    );
    for operand in [epilogue.gate, epilogue.residual].into_iter().flatten() {
        assert_eq!(operand.len(), input.rows() * filter.outputs);
    }
    with_scheme!(filter.taps, W => in_tasks::<W>(input, filter, epilogue))
}

fn in_tasks<W: Scheme>(input: Sequences, filter: &Filter, epilogue: Epilogue) -> Vec<f32> {
    let total = input.tiles::<W>();
    let most = (TASK_NUMBERS / (W::POINTS * filter.inputs)).clamp(6, TASK_TILES);
    let pairs = total.div_ceil(2);
    let tasks = total.div_ceil(most);
    let tasks = tasks
        .next_multiple_of(rayon::current_num_threads())
        .min(pairs);
    let first_tile = |task: usize| (task * pairs / tasks * 2).min(total);
    let first_row = |task: usize| input.rows_of::<W>(first_tile(task)).start;
    let lengths = (0..tasks).map(|task| (first_row(task + 1) - first_row(task)) * filter.outputs);
    fill_parts(lengths, |task, output| {
        dispatch(Task::<W> {
            input,
            filter,
            epilogue,
            tiles: first_tile(task)..first_tile(task + 1),
            output,
            scheme: PhantomData,
        });
    })
}

struct Task<'a, W> {
    input: Sequences<'a>,
    filter: &'a Filter,
    epilogue: Epilogue<'a>,
    tiles: Range<usize>,
    /// The rows that `tiles` cover.
    output: &'a mut [f32],
    scheme: PhantomData<W>,
}

impl<W: Scheme> WithSimd for Task<'_, W> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let filter = self.filter;
        // With an odd count, one row of leftovers is multiplied too, and never read.
        let rows = self.tiles.len().next_multiple_of(2);
        let shapes = [[rows, filter.inputs], [rows, PANEL]];
        with_scratch(
            shapes.map(Planes::<W>::space),
            #[inline(always)]
            |[windows, products]| {
                let mut windows = Planes::<W>::new(windows, shapes[0]);
                let mut products = Planes::<W>::new(products, shapes[1]);
                let (tiles, channels) = (self.tiles.clone(), 0..filter.inputs);
                (self.input).transform::<S, W, true>(simd, tiles, channels, &mut windows);
                for panel in 0..filter.panels() {
                    for point in 0..W::POINTS {
                        dispatch(Product {
                            rows,
                            columns: filter.width(panel),
                            depth: filter.inputs,
                            a_strides: [windows.stride, 1],
                            a: windows.point(point),
                            b: filter.matrix(panel, point),
                            b_stride: filter.width(panel),
                            c_stride: products.stride,
                            c: products.point(point),
                            accumulate: false,
                        });
                    }
                    self.finish(simd, panel, &products);
                }
            },
        );
    }
}

impl<W: Scheme> Task<'_, W> {
    /// Transforms one panel's products back, applies the epilogue and writes the output.
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, panel: usize, products: &Planes<W>) {
        let (epilogue, outputs) = (self.epilogue, self.filter.outputs);
        let first_row = self.input.rows_of::<W>(self.tiles.start).start;
        let (first, end) = (panel * PANEL, outputs.min((panel + 1) * PANEL));
        for (index, tile) in self.tiles.clone().enumerate() {
            let rows = self.input.rows_of::<W>(tile);
            for channel in (first..end).step_by(Lanes::<S>::COUNT) {
                let column = W::moments(products.load(simd, index, channel - first), W::TILE);
                let bias = Lanes::load(simd, epilogue.bias.unwrap_or(&[]), channel);
                for (offset, lanes) in column[..W::TILE].iter().enumerate() {
                    if offset >= rows.len() {
                        break;
                    }
                    // Lanes loaded from beyond this row are dropped by the store.
                    let at = (rows.start + offset) * outputs + channel;
                    let mut value = (*lanes + bias) * epilogue.scale;
                    if let Some(gate) = epilogue.gate {
                        value = value.gated(Lanes::load(simd, gate, at));
                    }
                    if let Some(residual) = epilogue.residual {
                        value = value + Lanes::load(simd, residual, at);
                    }
                    let row = (rows.start + offset - first_row) * outputs;
                    value.store(&mut self.output[row..row + outputs], channel);
                }
            }
        }
    }
}
