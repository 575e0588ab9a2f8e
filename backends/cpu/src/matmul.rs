//! The product of two blocks that are already in cache.
//!
//! A general gemm packs both operands on every call. Here the filters are packed once for each
//! update and the transforms write the other operand, so only the register tile is left.

use pulp::{Simd, WithSimd};

use crate::lanes::Lanes;
use crate::real::Real;
use crate::simd::{LINE, prefetch};

/// `c = a·b`, or `c += a·b`. Each element is summed in order of depth.
pub(crate) struct Product<'a, T> {
    /// An even number.
    pub rows: usize,
    /// A multiple of [`LINE`].
    pub columns: usize,
    pub depth: usize,
    pub a: &'a [T],
    /// The distances in `a` between rows and between steps of depth.
    pub a_strides: [usize; 2],
    pub b: &'a [T],
    pub b_stride: usize,
    pub c: &'a mut [T],
    pub c_stride: usize,
    pub accumulate: bool,
}

impl<T: Real> WithSimd for Product<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (rows, columns, depth) = (self.rows, self.columns, self.depth);
        assert!(rows > 0 && rows % 2 == 0 && columns % LINE == 0 && depth > 0);
        assert!((rows - 1) * self.a_strides[0] + (depth - 1) * self.a_strides[1] < self.a.len());
        assert!((depth - 1) * self.b_stride + columns <= self.b.len());
        assert!((rows - 1) * self.c_stride + columns <= self.c.len());

        // Six rows of this many registers leave room for one row of `b` and one element of `a`.
        let widest = if S::REGISTER_COUNT >= 32 { 4 } else { 2 };
        let mut column = 0;
        while column < columns {
            let registers = ((columns - column) / Lanes::<S, T>::COUNT).min(widest);
            match registers {
                4 => self.strip::<S, 4>(simd, column),
                3 => self.strip::<S, 3>(simd, column),
                2 => self.strip::<S, 2>(simd, column),
                _ => self.strip::<S, 1>(simd, column),
            }
            column += registers * Lanes::<S, T>::COUNT;
        }
    }
}

impl<T: Real> Product<'_, T> {
    #[inline(always)]
    fn strip<S: Simd, const WIDTH: usize>(&mut self, simd: S, column: usize) {
        let mut row = 0;
        while row < self.rows {
            row += match self.rows - row {
                2 => self.tile::<S, 2, WIDTH>(simd, row, column),
                4 | 8 => self.tile::<S, 4, WIDTH>(simd, row, column),
                _ => self.tile::<S, 6, WIDTH>(simd, row, column),
            };
        }
    }

    /// Computes `HEIGHT` rows by `WIDTH` registers of `c`, and returns `HEIGHT`.
    #[inline(always)]
    #[expect(
        clippy::needless_range_loop,
        reason = "constant ranges unroll into registers"
    )]
    fn tile<S: Simd, const HEIGHT: usize, const WIDTH: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
    ) -> usize {
        let lanes = Lanes::<S, T>::COUNT;
        assert!(row + HEIGHT <= self.rows && column + WIDTH * lanes <= self.columns);
        let [a_row, a_step] = self.a_strides;
        let zero = Lanes::splat(simd, T::ZERO);
        let mut sums = [[zero; WIDTH]; HEIGHT];
        // SAFETY: the tile lies within `rows × columns`, and `with_simd` checked that the last
        // element of each operand lies within its slice. Bounds checks here would halve the speed.
        unsafe {
            let mut a = self.a.as_ptr().add(row * a_row);
            let mut b = self.b.as_ptr().add(column);
            let c = self.c.as_mut_ptr().add(row * self.c_stride + column);
            if self.accumulate {
                for i in 0..HEIGHT {
                    for j in 0..WIDTH {
                        sums[i][j] = Lanes::read(simd, c.add(i * self.c_stride + j * lanes));
                    }
                }
            }
            // The next product's `b` follows this one in memory. Each tile fetches a share of it.
            let ahead = self.depth * self.b_stride + row.div_ceil(6) * LINE % (WIDTH * lanes);
            for _ in 0..self.depth {
                prefetch(b.wrapping_add(ahead));
                let mut b_row = [zero; WIDTH];
                for j in 0..WIDTH {
                    b_row[j] = Lanes::read(simd, b.add(j * lanes));
                }
                for i in 0..HEIGHT {
                    let factor = Lanes::splat(simd, *a.add(i * a_row));
                    for j in 0..WIDTH {
                        sums[i][j] = sums[i][j].plus_product(factor, b_row[j]);
                    }
                }
                a = a.wrapping_add(a_step);
                b = b.wrapping_add(self.b_stride);
            }
            for i in 0..HEIGHT {
                for j in 0..WIDTH {
                    sums[i][j].write(c.add(i * self.c_stride + j * lanes));
                }
            }
        }
        HEIGHT
    }
}
