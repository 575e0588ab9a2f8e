//! Sequences cut into tiles, and the transformed tiles in scratch space.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::scheme::{Column, MAX_POINTS, Scheme};
use crate::lanes::Lanes;
use crate::simd::LINE;

/// A batch of sequences, laid out `[sample][position][channel]`.
#[derive(Clone, Copy, Debug)]
pub struct Sequences<'a> {
    /// The numbers.
    pub values: &'a [f32],
    /// A value counts as 0 where this is not positive. `Some(values)` is a ReLU.
    pub gate: Option<&'a [f32]>,
    /// Positions in each sample.
    pub length: usize,
    /// Numbers at each position.
    pub channels: usize,
}

impl Sequences<'_> {
    /// Positions in the whole batch.
    pub(super) fn rows(&self) -> usize {
        let sample = self.length * self.channels;
        assert!(sample > 0 && self.values.len().is_multiple_of(sample));
        assert!(self.gate.is_none_or(|gate| gate.len() == self.values.len()));
        self.values.len() / self.channels
    }

    pub(super) fn tiles<W: Scheme>(&self) -> usize {
        self.rows() / self.length * self.length.div_ceil(W::TILE)
    }

    /// The sample that `tile` is in and the position where it starts.
    #[inline(always)]
    fn locate<W: Scheme>(&self, tile: usize) -> (usize, usize) {
        let per_sample = self.length.div_ceil(W::TILE);
        (tile / per_sample, tile % per_sample * W::TILE)
    }

    /// The rows of the batch that `tile` covers. A sample's last tile may be short.
    #[inline(always)]
    pub(super) fn rows_of<W: Scheme>(&self, tile: usize) -> Range<usize> {
        let (sample, position) = self.locate::<W>(tile);
        let first = sample * self.length + position;
        first..first + W::TILE.min(self.length - position)
    }

    /// Writes the transforms of `tiles`, for `channels`, to the first rows of `planes`. A `WINDOW`
    /// is a tile with its neighbours, as an input; otherwise the tile is an output's gradient.
    #[inline(always)]
    pub(super) fn transform<S: Simd, W: Scheme, const WINDOW: bool>(
        &self,
        simd: S,
        tiles: Range<usize>,
        channels: Range<usize>,
        planes: &mut Planes<W>,
    ) {
        let (count, margin) = if WINDOW {
            (W::POINTS, W::TAPS / 2)
        } else {
            (W::TILE, 0)
        };
        for (index, tile) in tiles.enumerate() {
            let (sample, start) = self.locate::<W>(tile);
            // The padding's rows stay empty, and so load as zeros.
            let mut rows: [&[f32]; MAX_POINTS] = [&[]; MAX_POINTS];
            let mut gates = rows;
            for i in 0..count {
                let position = (start + i).wrapping_sub(margin);
                if position < self.length {
                    let first = (sample * self.length + position) * self.channels;
                    let span = first + channels.start..first + channels.end;
                    rows[i] = &self.values[span.clone()];
                    gates[i] = &self.gate.unwrap_or(self.values)[span];
                }
            }
            for lane in (0..channels.len().next_multiple_of(LINE)).step_by(Lanes::<S>::COUNT) {
                let mut column = [Lanes::splat(simd, 0.0); MAX_POINTS];
                for i in 0..count {
                    column[i] = Lanes::load(simd, rows[i], lane);
                }
                if self.gate.is_some() {
                    for i in 0..count {
                        column[i] = column[i].gated(Lanes::load(simd, gates[i], lane));
                    }
                }
                let column = if WINDOW {
                    W::window(column)
                } else {
                    W::evaluate(column, W::TILE)
                };
                planes.store(index, lane, column);
            }
        }
    }
}

/// One matrix for each of a scheme's points.
pub(super) struct Planes<'a, W> {
    data: &'a mut [f32],
    /// The distance between rows.
    pub stride: usize,
    plane: usize,
    scheme: PhantomData<W>,
}

impl<'a, W: Scheme> Planes<'a, W> {
    /// The distances between rows and between planes. Both are odd numbers of cache lines, so that
    /// neither rows nor planes compete for the same cache sets.
    fn strides([rows, columns]: [usize; 2]) -> (usize, usize) {
        let row_lines = columns.div_ceil(LINE) | 1;
        (row_lines * LINE, ((rows * row_lines) | 1) * LINE)
    }

    /// The scratch space that planes of `shape` need.
    pub fn space(shape: [usize; 2]) -> usize {
        Self::strides(shape).1 * W::POINTS
    }

    pub fn new(data: &'a mut [f32], shape: [usize; 2]) -> Self {
        let (stride, plane) = Self::strides(shape);
        Self {
            data,
            stride,
            plane,
            scheme: PhantomData,
        }
    }

    #[inline(always)]
    pub fn point(&mut self, point: usize) -> &mut [f32] {
        &mut self.data[point * self.plane..][..self.plane]
    }

    /// Where a column starts in the first plane, checked to end within the last.
    #[inline(always)]
    fn offset<S: Simd>(&self, row: usize, lane: usize) -> usize {
        let offset = row * self.stride + lane;
        assert!(offset + (W::POINTS - 1) * self.plane + Lanes::<S>::COUNT <= self.data.len());
        offset
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, row: usize, lane: usize) -> Column<S> {
        let offset = self.offset::<S>(row, lane);
        let mut column = [Lanes::splat(simd, 0.0); MAX_POINTS];
        for (point, lanes) in column[..W::POINTS].iter_mut().enumerate() {
            // SAFETY: `offset` checked the last of these reads.
            *lanes =
                unsafe { Lanes::read(simd, self.data.as_ptr().add(offset + point * self.plane)) };
        }
        column
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, row: usize, lane: usize, column: Column<S>) {
        let offset = self.offset::<S>(row, lane);
        for (point, lanes) in column[..W::POINTS].iter().enumerate() {
            // SAFETY: `offset` checked the last of these writes.
            unsafe { lanes.write(self.data.as_mut_ptr().add(offset + point * self.plane)) };
        }
    }
}
