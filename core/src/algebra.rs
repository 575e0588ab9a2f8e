//! What a backend supplies. Each method covers a whole batch, so that a backend can fuse it.

use core::ops::{Add, Mul, Sub};

/// One number for each sample of a batch, or a single number such as Ω or λ.
///
/// The operators work element by element, on operands of one length.
pub trait Values: Clone + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    /// Multiplies each number by `factor`.
    fn scale(self, factor: f64) -> Self;

    /// Adds `offset` to each number.
    fn shift(self, offset: f64) -> Self;

    /// Square roots. A backend that differentiates must give a finite derivative at 0.
    fn sqrt(self) -> Self;

    /// The mean, as a single number.
    fn mean(self) -> Self;

    /// The same numbers, as constants that no gradient flows through.
    fn detach(self) -> Self;

    /// Squares.
    fn square(self) -> Self {
        self.clone() * self
    }
}

/// A batch of samples. In text, a sample's last axis runs over the alphabet.
pub trait Points: Clone {
    /// One number for each sample.
    type Values: Values;

    /// The size of a sample's last axis.
    fn symbols(&self) -> usize;

    /// Each sample's squared Euclidean norm, over all of its coordinates.
    fn squared_norms(self) -> Self::Values;

    /// `u·self + (1 − u)·other`, with one weight `u` for each sample.
    fn blend(self, other: Self, weights: Self::Values) -> Self;

    /// `softmax(scale·self + other_scale·other)` along the last axis.
    fn softmax_of_sum(self, scale: f64, other: Self, other_scale: f64) -> Self;
}

/// Random numbers for a batch. Each backend implements this for [`Key`](crate::random::Key).
pub trait Noise<X: Points> {
    /// One number from (0, 1) for each sample of `batch`.
    fn uniform_for_each(self, batch: &X) -> X::Values;

    /// Standard normal numbers in the shape of `batch`.
    fn normal_like(self, batch: &X) -> X;
}

/// A critic f evaluated on a batch.
pub trait Probe {
    /// One number for each sample.
    type Values: Values;
    /// A batch of the critic's inputs.
    type Points: Points<Values = Self::Values>;

    /// f(x) for each sample.
    fn values(&self) -> Self::Values;

    /// ∇ₓf(x) for each sample. A backend may compute it only when asked.
    fn gradients(&self) -> Self::Points;
}
