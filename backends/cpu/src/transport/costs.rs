//! The costs between two clouds, one tile at a time: computed, or kept while they fit a budget.

use std::ops::Range;
use std::sync::OnceLock;

use pulp::Simd;
use rayon::prelude::*;

use super::Pulse;
use super::cloud::{LOW_DIMENSION, Prepared, both};
use super::matrix::Matrix;
use super::packing::Placer;
use crate::lanes::Lanes;
use crate::matmul::Product;
use crate::real::Real;
use crate::simd::{dispatch, kernel};

/// Columns come in panels of this many, and are padded to whole ones.
pub(super) const PANEL: usize = 64;
/// The most memory that one direction's costs are kept in. Rows past it are recomputed.
const CACHE_BYTES: usize = 128 << 20;
/// Fresh memory is slow to touch. Large costs are kept once recomputing them has cost about as
/// much, in multiplications for each pair; small ones are kept at once.
const CACHE_EXPENSE: usize = 400;
const SMALL_PAIRS: usize = 1 << 19;
/// A thread's share of a pass is at least this much work, in cheap pairs.
const TASK_PAIRS: usize = 1 << 17;
const MAX_TASKS: usize = 32;

/// What the costs come from, seen from the side of the rows.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub clouds: [&'a Prepared; 2],
    pub power: f64,
    /// A user's matrix, and whether it is seen transposed.
    pub matrix: Option<(&'a Matrix, bool)>,
    /// Points are divided by this and costs by `unit`, which keeps `f32` in range.
    pub length: f64,
    pub unit: f64,
    pub pulse: &'a Pulse,
}

impl Source<'_> {
    pub fn transposed(self) -> Self {
        Self {
            clouds: [self.clouds[1], self.clouds[0]],
            matrix: self
                .matrix
                .map(|(matrix, transposed)| (matrix, !transposed)),
            ..self
        }
    }

    /// The rows' points (`side` 0) or the columns' (1), around the middle of the two means.
    pub fn placer(&self, side: usize) -> Placer<'_> {
        Placer::new(self.clouds[side], self.clouds[1 - side], self.length)
    }
}

/// Costs in tiles of `height` rows by up to `width` columns. A row of tiles is a block.
pub(super) struct Costs<'a, T> {
    pub source: Source<'a>,
    pub rows: usize,
    /// With the padding.
    pub columns: usize,
    pub height: usize,
    pub width: usize,
    /// The [`Placer`]'s rows and columns.
    x: Vec<T>,
    y: Vec<T>,
    /// About how many multiplications a cost takes, beyond those of the cheapest kind.
    expense: usize,
    spent: usize,
    /// One entry for each block that is kept.
    cache: Vec<OnceLock<Vec<T>>>,
}

impl<'a, T: Real> Costs<'a, T> {
    pub fn new(source: Source<'a>) -> Self {
        let [rows, columns] = source.clouds.map(Prepared::count);
        let (dimension, columns) = (source.clouds[0].dimension, columns.next_multiple_of(PANEL));
        let (height, width) = match dimension {
            // Narrow tiles of neighbours can often be skipped.
            _ if source.clouds[1].order.is_some() => (8, 256),
            ..=LOW_DIMENSION => (8, 512),
            // Taller blocks read the columns' points less often, but must stay in cache.
            _ => {
                let most = ((1 << 17) / columns)
                    .min(18)
                    .max(dimension / 4)
                    .clamp(6, 48)
                    / 6
                    * 6;
                // Few blocks are made equal and even in number, so that threads end together.
                let even = rows
                    .div_ceil(rows.div_ceil(most).next_multiple_of(2))
                    .next_multiple_of(2);
                (
                    if rows < 16 * most && dimension > 100 {
                        even
                    } else {
                        most
                    },
                    256,
                )
            }
        };
        // A softmin keeps a number for each tile, so a block has a bounded number of them.
        let width = (columns / 256).next_power_of_two().max(width);
        let (x, y) = both(
            rows.max(columns) * (dimension + 2),
            || source.placer(0).rows(rows.next_multiple_of(height)),
            || source.placer(1).columns(columns),
        );
        let expense = if dimension > LOW_DIMENSION {
            dimension
        } else {
            0
        };
        let expense = expense
            + if source.power != 2.0
                || source
                    .matrix
                    .is_some_and(|(matrix, transposed)| matrix.is_slow(transposed))
            {
                40
            } else {
                0
            };
        Self {
            source,
            rows,
            columns,
            height,
            width,
            x,
            y,
            expense,
            spent: 0,
            cache: Vec::new(),
        }
    }

    /// Notes a pass of a kind that is repeated.
    pub fn expect_more_passes(&mut self) {
        self.spent += self.expense;
        let worthwhile = self.spent >= CACHE_EXPENSE || self.rows * self.columns <= SMALL_PAIRS;
        if self.expense > 0 && worthwhile {
            let blocks = CACHE_BYTES / (self.height * self.columns * size_of::<T>());
            self.cache
                .resize_with(blocks.min(self.blocks()), OnceLock::new);
        }
    }

    /// Whether computing the costs takes much longer than storing them.
    pub fn are_dear(&self) -> bool {
        self.expense > CACHE_EXPENSE / 4
    }

    pub fn blocks(&self) -> usize {
        self.rows.div_ceil(self.height)
    }

    /// The rows of `block`, without the padding.
    pub fn rows_of(&self, block: usize) -> Range<usize> {
        block * self.height..self.rows.min((block + 1) * self.height)
    }

    /// The columns of each tile of a block.
    pub fn spans(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<T> {
        let (columns, width) = (self.columns, self.width);
        (0..columns)
            .step_by(width)
            .map(move |start| start..columns.min(start + width))
    }

    /// How many consecutive blocks one task takes. Only the sizes decide, so that sums over tasks
    /// do not depend on the number of threads.
    pub fn task_blocks(&self) -> usize {
        let work = self.rows * self.columns * (1 + self.expense / 16);
        self.blocks()
            .div_ceil((work / TASK_PAIRS).next_power_of_two().min(MAX_TASKS))
    }

    /// Calls `fill(block, its part)` on an output with `width` values for each row.
    pub fn map_blocks<V: Clone + Default + Send>(
        &self,
        width: usize,
        fill: impl Fn(usize, &mut [V]) + Sync,
    ) -> Vec<V> {
        let mut output = vec![V::default(); self.rows * width];
        self.update_blocks(&mut output, fill);
        output
    }

    /// Calls `update(block, its part)` on an `output` with equally many values for each row.
    pub fn update_blocks<V: Send>(
        &self,
        output: &mut [V],
        update: impl Fn(usize, &mut [V]) + Sync,
    ) {
        let (size, blocks) = (output.len() / self.rows * self.height, self.task_blocks());
        output
            .par_chunks_mut(blocks * size)
            .enumerate()
            .for_each(|(task, part)| {
                for (index, rows) in part.chunks_mut(size).enumerate() {
                    self.source.pulse.beat();
                    update(task * blocks + index, rows);
                }
            });
    }

    /// The `height × span` costs of one tile, in `unit`s. `scratch` must hold a whole tile.
    pub fn tile<'b>(&'b self, block: usize, span: &Range<usize>, scratch: &'b mut [T]) -> &'b [T] {
        let Some(kept) = self.cache.get(block) else {
            let tile = &mut scratch[..self.height * span.len()];
            self.compute(block, span, tile);
            return tile;
        };
        let place = |span: &Range<usize>| span.start * self.height..span.end * self.height;
        let whole = kept.get_or_init(|| {
            let mut whole = vec![T::ZERO; self.height * self.columns];
            self.spans()
                .for_each(|span| self.compute(block, &span, &mut whole[place(&span)]));
            whole
        });
        &whole[place(span)]
    }

    fn compute(&self, block: usize, span: &Range<usize>, tile: &mut [T]) {
        if let Some((matrix, transposed)) = self.source.matrix {
            let columns = span.start..span.end.min(self.source.clouds[1].count());
            if columns.len() * self.rows_of(block).len() < tile.len() {
                tile.fill(T::ZERO);
            }
            for (row, targets) in self.rows_of(block).zip(tile.chunks_exact_mut(span.len())) {
                matrix.read(
                    transposed,
                    row,
                    columns.clone(),
                    1.0 / self.source.unit,
                    targets,
                );
            }
            return;
        }
        let (dimension, power) = (self.source.clouds[0].dimension, self.source.power);
        let depth = dimension + 2;
        let x = &self.x[block * self.height * depth..][..self.height * depth];
        let y = &self.y[span.start * depth..span.end * depth];
        if dimension <= LOW_DIMENSION {
            squared_distances(x, y, depth, tile);
        } else {
            for (panel, b) in y.chunks_exact(PANEL * depth).enumerate() {
                dispatch(Product {
                    rows: self.height,
                    columns: PANEL,
                    depth,
                    a: x,
                    a_axes: [depth, 1],
                    b,
                    b_stride: PANEL,
                    c: &mut tile[panel * PANEL..],
                    c_stride: span.len(),
                    accumulate: false,
                });
            }
            if power != 2.0 {
                mend_small_distances(x, y, depth, tile);
            }
        }
        if power != 2.0 {
            raise(tile, power / 2.0);
        }
    }
}

/// The squared distances from `ROWS` points to one `panel`, by differences.
#[inline(always)]
fn differences<S: Simd, T: Real, const ROWS: usize>(
    simd: S,
    x: [&[T]; ROWS],
    panel: &[T],
    out: [&mut [T]; ROWS],
) {
    let lanes = Lanes::<S, T>::COUNT;
    let lines = panel.as_chunks::<PANEL>().0;
    for start in (0..PANEL).step_by(4 * lanes) {
        let mut sums = [[Lanes::splat(simd, T::ZERO); 4]; ROWS];
        for (axis, line) in lines[..lines.len() - 2].iter().enumerate() {
            for row in 0..ROWS {
                let own = Lanes::splat(simd, x[row][axis] + x[row][axis]);
                for j in 0..4 {
                    let twice = own + Lanes::of(simd, &line[start + j * lanes..]);
                    sums[row][j] = sums[row][j].plus_product(twice, twice);
                }
            }
        }
        for row in 0..ROWS {
            let out = &mut out[row][..PANEL];
            for j in 0..4 {
                (sums[row][j] * T::of(0.25)).put(&mut out[start + j * lanes..]);
            }
        }
    }
}

kernel! {
    fn squared_distances<'a>(simd, x: &'a [T], y: &'a [T], depth: usize, tile: &'a mut [T]) {
        let width = y.len() / depth;
        for (pair, rows) in x.chunks_exact(2 * depth).zip(tile.chunks_exact_mut(2 * width)) {
            let (upper, lower) = rows.split_at_mut(width);
            let outputs = upper.chunks_exact_mut(PANEL).zip(lower.chunks_exact_mut(PANEL));
            for (panel, (upper, lower)) in y.chunks_exact(PANEL * depth).zip(outputs) {
                differences(simd, [&pair[..depth], &pair[depth..]], panel, [upper, lower]);
            }
        }
    }
}

kernel! {
    /// A product loses the digits of a distance that is small beside |x|, and a root would enlarge
    /// that loss. Panels that have such a distance are done again by differences.
    fn mend_small_distances<'a>(simd, x: &'a [T], y: &'a [T], depth: usize, tile: &'a mut [T]) {
        for (point, row) in x.chunks_exact(depth).zip(tile.chunks_exact_mut(y.len() / depth)) {
            let limit = Lanes::splat(simd, point[depth - 2] * T::of(0.03));
            for (panel, out) in y.chunks_exact(PANEL * depth).zip(row.chunks_exact_mut(PANEL)) {
                let mut shortfall = Lanes::splat(simd, T::ZERO);
                for values in out.chunks_exact(Lanes::<S, T>::COUNT) {
                    shortfall = shortfall.max(limit - Lanes::of(simd, values));
                }
                if shortfall.largest() > T::ZERO {
                    differences(simd, [point], panel, [out]);
                }
            }
        }
    }
}

kernel! {
    /// Raises each value to `exponent`. Zeros stay zeros.
    pub(super) fn raise<'a>(simd, values: &'a mut [T], exponent: f64) {
        for values in values.chunks_exact_mut(Lanes::<S, T>::COUNT) {
            let value = Lanes::of(simd, values);
            let raised = if exponent == 0.5 { value.sqrt() } else { value.power(T::of(exponent)) };
            raised.put(values);
        }
    }
}
