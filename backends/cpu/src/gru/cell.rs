//! One step's formulas.

use std::ops::{Add, Mul, Sub};

use pulp::Simd;

use crate::lanes::Lanes;

/// What one step of a GRU leaves for its gradient.
#[derive(Clone, Copy, Debug)]
pub struct Cell<T> {
    /// The state before the step.
    pub previous: T,
    /// The reset gate r.
    pub reset: T,
    /// The update gate z.
    pub update: T,
    /// The candidate state n.
    pub candidate: T,
    /// The third part of the state's product, which r multiplies.
    pub recalled: T,
}

/// The gradients of one step's operands.
#[derive(Clone, Copy, Debug)]
pub struct CellGradient<T> {
    /// Of the three parts of the input's product.
    pub input: [T; 3],
    /// Of the three parts of the state's product.
    pub product: [T; 3],
    /// Of the previous state, without what flows through its product.
    pub previous: T,
}

impl<T: Clone + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Cell<T> {
    /// A step from the three parts of the input's product and of the `previous` state's.
    #[inline(always)]
    pub fn new(
        [reset, update, candidate]: [T; 3],
        [state_reset, state_update, recalled]: [T; 3],
        previous: T,
        sigmoid: impl Fn(T) -> T,
        tanh: impl Fn(T) -> T,
    ) -> Self {
        let reset = sigmoid(reset + state_reset);
        Self {
            previous,
            update: sigmoid(update + state_update),
            candidate: tanh(candidate + reset.clone() * recalled.clone()),
            reset,
            recalled,
        }
    }

    /// The state after the step.
    #[inline(always)]
    pub fn next(self) -> T {
        self.candidate.clone() + self.update * (self.previous - self.candidate)
    }

    /// The operands' gradients, from that of the [next](Self::next) state.
    #[inline(always)]
    pub fn pull_back(self, next: T) -> CellGradient<T> {
        let kept = next.clone() * self.update.clone();
        let candidate = through_tanh(self.candidate.clone(), next.clone() - kept.clone());
        let update = through_sigmoid(self.update, next * (self.previous - self.candidate));
        let reset = through_sigmoid(self.reset.clone(), candidate.clone() * self.recalled);
        CellGradient {
            product: [
                reset.clone(),
                update.clone(),
                candidate.clone() * self.reset,
            ],
            input: [reset, update, candidate],
            previous: kept,
        }
    }
}

#[inline(always)]
pub(crate) fn through_sigmoid<T: Clone + Sub<Output = T> + Mul<Output = T>>(
    output: T,
    change: T,
) -> T {
    change * (output.clone() - output.clone() * output)
}

#[inline(always)]
pub(crate) fn through_tanh<T: Clone + Sub<Output = T> + Mul<Output = T>>(
    output: T,
    change: T,
) -> T {
    change.clone() - change * output.clone() * output
}

impl<S: Simd> Cell<Lanes<S>> {
    #[inline(always)]
    pub(super) fn of(input: [Lanes<S>; 3], product: [Lanes<S>; 3], previous: Lanes<S>) -> Self {
        Self::new(
            input,
            product,
            previous,
            #[inline(always)]
            |x| x.sigmoid(),
            #[inline(always)]
            |x| x.tanh(),
        )
    }

    /// How this step changes, when its operands change by these.
    #[inline(always)]
    pub(super) fn tangent(
        self,
        input: [Lanes<S>; 3],
        product: [Lanes<S>; 3],
        previous: Lanes<S>,
    ) -> Self {
        let reset = through_sigmoid(self.reset, input[0] + product[0]);
        let inside = input[2] + reset * self.recalled + self.reset * product[2];
        Self {
            previous,
            reset,
            update: through_sigmoid(self.update, input[1] + product[1]),
            candidate: through_tanh(self.candidate, inside),
            recalled: product[2],
        }
    }

    #[inline(always)]
    pub(super) fn with_tangent(self, tangent: Self) -> Cell<Dual<S>> {
        Cell {
            previous: Dual(self.previous, tangent.previous),
            reset: Dual(self.reset, tangent.reset),
            update: Dual(self.update, tangent.update),
            candidate: Dual(self.candidate, tangent.candidate),
            recalled: Dual(self.recalled, tangent.recalled),
        }
    }
}

/// Numbers with their derivatives along one direction.
#[derive(Clone, Copy)]
pub(super) struct Dual<S: Simd>(pub Lanes<S>, pub Lanes<S>);

impl<S: Simd> CellGradient<Dual<S>> {
    #[inline(always)]
    pub(super) fn tangent(self) -> CellGradient<Lanes<S>> {
        CellGradient {
            input: [self.input[0].1, self.input[1].1, self.input[2].1],
            product: [self.product[0].1, self.product[1].1, self.product[2].1],
            previous: self.previous.1,
        }
    }
}

impl<S: Simd> Add for Dual<S> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<S: Simd> Sub for Dual<S> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl<S: Simd> Mul for Dual<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(
            self.0 * other.0,
            (self.0 * other.1).plus_product(self.1, other.0),
        )
    }
}
