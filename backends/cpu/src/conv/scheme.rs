//! Ways to turn a convolution into independent matrix products.
//!
//! A tile of outputs is `moments(WEIGHTS ⊙ evaluate(filter) ⊙ window(inputs))`. The filter and the
//! outputs' gradient play symmetric parts, so the filter's gradient is
//! `moments(WEIGHTS ⊙ evaluate(gradient) ⊙ window(inputs))`.

use pulp::Simd;

use crate::simd::Lanes;

/// The most points that a scheme has.
pub(super) const MAX_POINTS: usize = 8;

/// One register for each position or point. A scheme uses only the first few.
pub(super) type Column<S> = [Lanes<S>; MAX_POINTS];

pub(super) trait Scheme: Sync {
    const TAPS: usize;
    /// Outputs for each tile.
    const TILE: usize;
    /// Matrix products for each tile, and the inputs that it reads.
    const POINTS: usize = Self::TAPS + Self::TILE - 1;
    const WEIGHTS: [f32; MAX_POINTS];

    /// Transforms a tile's `POINTS` inputs.
    fn window<S: Simd>(inputs: Column<S>) -> Column<S>;

    /// The polynomial with the first `count` coefficients, at each point.
    fn evaluate<S: Simd>(coefficients: Column<S>, count: usize) -> Column<S>;

    /// The transpose of [`evaluate`](Self::evaluate).
    fn moments<S: Simd>(values: Column<S>, count: usize) -> Column<S>;
}

pub(super) struct Pointwise;

impl Scheme for Pointwise {
    const TAPS: usize = 1;
    const TILE: usize = 1;
    const WEIGHTS: [f32; MAX_POINTS] = [1.0; MAX_POINTS];

    #[inline(always)]
    fn window<S: Simd>(inputs: Column<S>) -> Column<S> {
        inputs
    }

    #[inline(always)]
    fn evaluate<S: Simd>(coefficients: Column<S>, _: usize) -> Column<S> {
        coefficients
    }

    #[inline(always)]
    fn moments<S: Simd>(values: Column<S>, _: usize) -> Column<S> {
        values
    }
}

/// F(4, 5) at the points 1, −1, 2, −2, ½, −½, 0 and ∞. Each ± pair shares its even and odd parts.
pub(super) struct Winograd;

impl Scheme for Winograd {
    const TAPS: usize = 5;
    const TILE: usize = 4;
    const WEIGHTS: [f32; MAX_POINTS] = {
        let (one, two, half) = (-2.0 / 9.0, 1.0 / 90.0, 32.0 / 45.0);
        [one, one, two, two, half, half, 1.0, 1.0]
    };

    #[inline(always)]
    fn window<S: Simd>(d: Column<S>) -> Column<S> {
        let even = [
            (d[2] + d[6]).plus(-4.25, d[4]),
            d[6].plus(0.25, d[2]).plus(-1.25, d[4]),
            d[6].plus(4.0, d[2]).plus(-5.0, d[4]),
        ];
        let shared = d[3] * -2.5;
        let odd = [
            (d[1] + d[5]).plus(-4.25, d[3]),
            shared.plus(0.5, d[1]).plus(2.0, d[5]),
            shared.plus(2.0, d[1]).plus(0.5, d[5]),
        ];
        let zero = (d[0] - d[6]).plus(5.25, d[4] - d[2]);
        let infinity = (d[7] - d[1]).plus(5.25, d[3] - d[5]);
        in_pairs(even, odd, zero, infinity)
    }

    #[inline(always)]
    fn evaluate<S: Simd>(c: Column<S>, count: usize) -> Column<S> {
        let mut even = [c[0] + c[2], c[0].plus(4.0, c[2]), c[0].plus(0.25, c[2])];
        if count == 5 {
            even = [
                even[0] + c[4],
                even[1].plus(16.0, c[4]),
                even[2].plus(0.0625, c[4]),
            ];
        }
        let odd = [
            c[1] + c[3],
            (c[1] * 2.0).plus(8.0, c[3]),
            (c[1] * 0.5).plus(0.125, c[3]),
        ];
        in_pairs(even, odd, c[0], c[count - 1])
    }

    #[inline(always)]
    fn moments<S: Simd>(v: Column<S>, count: usize) -> Column<S> {
        let even = [v[0] + v[1], v[2] + v[3], v[4] + v[5]];
        let odd = [v[0] - v[1], v[2] - v[3], v[4] - v[5]];
        let mut moments = v;
        moments[0] = even[0] + even[1] + even[2] + v[6];
        moments[1] = odd[0].plus(2.0, odd[1]).plus(0.5, odd[2]);
        moments[2] = even[0].plus(4.0, even[1]).plus(0.25, even[2]);
        moments[3] = odd[0].plus(8.0, odd[1]).plus(0.125, odd[2]);
        moments[4] = even[0].plus(16.0, even[1]).plus(0.0625, even[2]);
        moments[count - 1] = moments[count - 1] + v[7];
        moments
    }
}

#[inline(always)]
fn in_pairs<S: Simd>(
    even: [Lanes<S>; 3],
    odd: [Lanes<S>; 3],
    zero: Lanes<S>,
    infinity: Lanes<S>,
) -> Column<S> {
    [
        even[0] + odd[0],
        even[0] - odd[0],
        even[1] + odd[1],
        even[1] - odd[1],
        even[2] + odd[2],
        even[2] - odd[2],
        zero,
        infinity,
    ]
}
