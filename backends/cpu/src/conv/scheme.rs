//! Ways to turn a convolution into independent matrix products.
//!
//! A tile of outputs is `moments(WEIGHTS ⊙ evaluate(filter) ⊙ window(inputs))`. The filter and the
//! outputs' gradient play symmetric parts, so the filter's gradient is
//! `moments(WEIGHTS ⊙ evaluate(gradient) ⊙ window(inputs))`.

use pulp::Simd;

use crate::lanes::Lanes;

/// The most points that a scheme has.
pub(super) const MAX_POINTS: usize = 2 * PAIRS + 2;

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

/// F(8, 5) at ± each of [`NODES`], then 0 and ∞. A ± pair shares its even and odd parts.
pub(super) struct Winograd;

const PAIRS: usize = 5;
/// These gave the least rounding error among sets of simple fractions: 9e-6 at 512 channels.
const NODES: [f64; PAIRS] = [1.0, 1.5, 2.0 / 3.0, 3.0, 1.0 / 3.0];
const ZERO: usize = 2 * PAIRS;
const INFINITY: usize = ZERO + 1;

/// Each node's powers, from the 0th.
const POWERS: [[f32; MAX_POINTS]; PAIRS] = {
    let mut powers = [[0.0; MAX_POINTS]; PAIRS];
    let mut index = 0;
    while index < PAIRS * MAX_POINTS {
        let (pair, exponent) = (index / MAX_POINTS, index % MAX_POINTS);
        powers[pair][exponent] = power(NODES[pair], exponent) as f32;
        index += 1;
    }
    powers
};

/// Row i has the coefficients, in x², of Π(x² − q²) over the nodes q but the i-th. The last row
/// leaves none out. Up to a factor, these make the points' Lagrange polynomials.
const PRODUCTS: [[f64; PAIRS + 1]; PAIRS + 1] = {
    let mut products = [[0.0; PAIRS + 1]; PAIRS + 1];
    let mut row = 0;
    while row <= PAIRS {
        products[row][0] = 1.0;
        let mut node = 0;
        while node < PAIRS {
            let mut degree = PAIRS + 1;
            while node != row && degree > 0 {
                degree -= 1;
                let lower = if degree > 0 {
                    products[row][degree - 1]
                } else {
                    0.0
                };
                products[row][degree] = lower - power(NODES[node], 2) * products[row][degree];
            }
            node += 1;
        }
        row += 1;
    }
    products
};

const fn power(base: f64, exponent: usize) -> f64 {
    if exponent == 0 {
        1.0
    } else {
        base * power(base, exponent - 1)
    }
}

impl Scheme for Winograd {
    const TAPS: usize = 5;
    const TILE: usize = MAX_POINTS + 1 - Self::TAPS;
    /// The factors that make each Lagrange polynomial 1 at its own point.
    const WEIGHTS: [f32; MAX_POINTS] = {
        let mut weights = [1.0; MAX_POINTS];
        weights[ZERO] = (1.0 / PRODUCTS[PAIRS][0]) as f32;
        let mut point = 0;
        while point < ZERO {
            let (mut value, mut degree) = (0.0, 0);
            while degree < PAIRS {
                value += PRODUCTS[point / 2][degree] * power(NODES[point / 2], 2 * degree + 2);
                degree += 1;
            }
            weights[point] = (0.5 / value) as f32;
            point += 1;
        }
        weights
    };

    #[inline(always)]
    fn window<S: Simd>(inputs: Column<S>) -> Column<S> {
        let mut points = inputs;
        for pair in 0..PAIRS {
            // The pair's polynomials are x(x ± node) times the product over the other nodes.
            let even = product_of(pair, PAIRS - 1, &inputs[2..]);
            let odd = product_of(pair, PAIRS - 1, &inputs[1..]);
            points[2 * pair] = even.plus(POWERS[pair][1], odd);
            points[2 * pair + 1] = even.plus(-POWERS[pair][1], odd);
        }
        points[ZERO] = product_of(PAIRS, PAIRS, &inputs);
        points[INFINITY] = product_of(PAIRS, PAIRS, &inputs[1..]);
        points
    }

    #[inline(always)]
    fn evaluate<S: Simd>(coefficients: Column<S>, count: usize) -> Column<S> {
        let mut points = coefficients;
        for pair in 0..PAIRS {
            let mut parts = [coefficients[0], coefficients[1] * POWERS[pair][1]];
            for degree in 2..count {
                parts[degree % 2] =
                    parts[degree % 2].plus(POWERS[pair][degree], coefficients[degree]);
            }
            points[2 * pair] = parts[0] + parts[1];
            points[2 * pair + 1] = parts[0] - parts[1];
        }
        points[ZERO] = coefficients[0];
        points[INFINITY] = coefficients[count - 1];
        points
    }

    #[inline(always)]
    fn moments<S: Simd>(points: Column<S>, count: usize) -> Column<S> {
        let mut moments = points;
        for pair in 0..PAIRS {
            let (positive, negative) = (points[2 * pair], points[2 * pair + 1]);
            let parts = [positive + negative, positive - negative];
            for degree in 0..count {
                moments[degree] = match pair {
                    0 => parts[degree % 2],
                    _ => moments[degree].plus(POWERS[pair][degree], parts[degree % 2]),
                };
            }
        }
        moments[0] = moments[0] + points[ZERO];
        moments[count - 1] = moments[count - 1] + points[INFINITY];
        moments
    }
}

/// Every second one of `inputs`, weighted by a `row` of [`PRODUCTS`] that has this `degree`.
#[inline(always)]
fn product_of<S: Simd>(row: usize, degree: usize, inputs: &[Lanes<S>]) -> Lanes<S> {
    let mut sum = inputs[2 * degree];
    for lower in 0..degree {
        sum = sum.plus(PRODUCTS[row][lower] as f32, inputs[2 * lower]);
    }
    sum
}
