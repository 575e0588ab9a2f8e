//! Costs between points, and what makes a cloud unusable.

use core::fmt;

/// The cost of moving a unit of mass from x to y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// |x − y|ᵖ, for p ≥ 1.
    Power(f64),
    /// 1 − cos(x, y). It is |x̂ − ŷ|², for points scaled to length 1/√2.
    Cosine,
}

impl Cost {
    /// |x − y|².
    pub const SQUARED: Self = Self::Power(2.0);

    /// The power of the distance, after any scaling of the points.
    pub fn power(self) -> Result<f64, Fault> {
        match self {
            Self::Power(p) if p >= 1.0 && p.is_finite() => Ok(p),
            Self::Power(_) => Err(Fault::Power),
            Self::Cosine => Ok(2.0),
        }
    }
}

/// What is wrong with a cloud or a cost. Points count from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// There are no points, or no coordinates.
    Empty,
    /// Lengths that must agree do not.
    Shape,
    /// This point has an infinite or NaN coordinate.
    Point(usize),
    /// The cost in this row and column of a matrix is infinite or NaN.
    Cost([usize; 2]),
    /// This point is the origin, which has no direction for the cosine.
    Origin(usize),
    /// This point's weight is negative, infinite or NaN.
    Weight(usize),
    /// The weights are all 0, or their sum overflows.
    Mass,
    /// p is below 1.
    Power,
}

impl fmt::Display for Fault {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Empty => write!(output, "there are no points"),
            Self::Shape => write!(
                output,
                "the numbers of points, coordinates or weights do not match"
            ),
            Self::Point(index) => write!(output, "point {index} (from 0) is not finite"),
            Self::Cost([row, column]) => write!(
                output,
                "the cost in row {row} and column {column} (from 0) is not finite: to forbid a pair, give it a large cost"
            ),
            Self::Origin(index) => write!(
                output,
                "point {index} (from 0) is all zeros, and has no cosine"
            ),
            Self::Weight(index) => {
                write!(output, "weight {index} (from 0) is negative or not finite")
            }
            Self::Mass => write!(output, "the weights must have a positive, finite sum"),
            Self::Power => write!(output, "p must be at least 1"),
        }
    }
}

impl core::error::Error for Fault {}

/// The sum of `weights`, if they can be a cloud's.
pub fn checked_total(weights: impl IntoIterator<Item = f64>) -> Result<f64, Fault> {
    let add = |total, (index, weight): (usize, f64)| {
        (weight >= 0.0 && weight.is_finite())
            .then_some(total + weight)
            .ok_or(Fault::Weight(index))
    };
    let total = weights.into_iter().enumerate().try_fold(0.0, add)?;
    (total > 0.0 && total.is_finite())
        .then_some(total)
        .ok_or(Fault::Mass)
}
