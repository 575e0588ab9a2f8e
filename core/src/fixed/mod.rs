//! The traits on fixed-capacity storage, for targets without an allocator.
//!
//! A batch holds up to `N` samples of `D` coordinates. Nothing here differentiates: a critic
//! supplies its own input gradient to [`Evaluated::new`].

mod clouds;

use core::array;
use core::ops::{Add, Mul, Sub};

use heapless::{CapacityError, Vec};
use num_traits::Float;

use crate::{Noise, Points, Probe, Values, random::Key};

pub use clouds::Samples;

fn cast<T: Float>(value: f64) -> T {
    T::from(value).unwrap_or_else(T::nan)
}

fn widen<T: Float>(value: T) -> f64 {
    value.to_f64().unwrap_or(f64::NAN)
}

/// Up to `N` numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector<T, const N: usize>(Vec<T, N>);

impl<T: Float, const N: usize> Vector<T, N> {
    /// A single number.
    pub fn scalar(value: T) -> Self {
        Self(Vec::from_array([value]))
    }

    /// The numbers.
    pub fn as_slice(&self) -> &[T] {
        &self.0
    }

    fn map(self, function: impl Fn(T) -> T) -> Self {
        Self(self.0.into_iter().map(function).collect())
    }

    fn zip(self, other: Self, function: impl Fn(T, T) -> T) -> Self {
        assert_eq!(self.0.len(), other.0.len(), "the lengths differ");
        let pairs = self.0.into_iter().zip(other.0);
        Self(pairs.map(|(a, b)| function(a, b)).collect())
    }
}

impl<T: Float, const N: usize> Add for Vector<T, N> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.zip(other, T::add)
    }
}

impl<T: Float, const N: usize> Sub for Vector<T, N> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.zip(other, T::sub)
    }
}

impl<T: Float, const N: usize> Mul for Vector<T, N> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        self.zip(other, T::mul)
    }
}

impl<T: Float, const N: usize> Values for Vector<T, N> {
    fn scale(self, factor: f64) -> Self {
        self.map(|x| x * cast(factor))
    }

    fn shift(self, offset: f64) -> Self {
        self.map(|x| x + cast(offset))
    }

    fn sqrt(self) -> Self {
        self.map(T::sqrt)
    }

    fn mean(self) -> Self {
        let count = cast(self.0.len() as f64);
        Self::scalar(self.0.into_iter().fold(T::zero(), T::add) / count)
    }

    fn detach(self) -> Self {
        self
    }
}

impl<T: Float, const N: usize> crate::transport::Vector for Vector<T, N> {
    fn dot(&self, other: &Self) -> f64 {
        // Weights of 0 may meet potentials that have overflowed.
        let products = self
            .0
            .iter()
            .zip(&other.0)
            .filter(|(a, b)| !a.is_zero() && !b.is_zero());
        products.map(|(a, b)| widen(*a) * widen(*b)).sum()
    }

    fn exp_m1(self) -> Self {
        self.map(T::exp_m1)
    }

    fn abs(self) -> Self {
        self.map(T::abs)
    }
}

/// Up to `N` samples of `D` coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch<T, const N: usize, const D: usize>(Vec<[T; D], N>);

impl<T: Float, const N: usize, const D: usize> Batch<T, N, D> {
    /// Copies `rows`, or fails if there are more than `N`.
    pub fn from_rows(rows: &[[T; D]]) -> Result<Self, CapacityError> {
        Vec::from_slice(rows).map(Self)
    }

    /// The samples.
    pub fn rows(&self) -> &[[T; D]] {
        &self.0
    }

    /// Builds each row from the sample's index and its rows in both batches.
    fn zip(self, other: Self, row: impl Fn(usize, [T; D], [T; D]) -> [T; D]) -> Self {
        assert_eq!(self.0.len(), other.0.len(), "the batch sizes differ");
        let pairs = self.0.into_iter().zip(other.0).enumerate();
        Self(pairs.map(|(sample, (a, b))| row(sample, a, b)).collect())
    }
}

impl<T: Float, const N: usize, const D: usize> Points for Batch<T, N, D> {
    type Values = Vector<T, N>;

    fn symbols(&self) -> usize {
        D
    }

    fn squared_norms(self) -> Self::Values {
        Vector(self.0.iter().map(clouds::squared_norm).collect())
    }

    fn blend(self, other: Self, weights: Self::Values) -> Self {
        self.zip(other, |sample, a, b| {
            array::from_fn(|i| b[i] + weights.0[sample] * (a[i] - b[i]))
        })
    }

    fn softmax_of_sum(self, scale: f64, other: Self, other_scale: f64) -> Self {
        self.zip(other, |_, a, b| {
            let logits: [T; D] = array::from_fn(|i| a[i] * cast(scale) + b[i] * cast(other_scale));
            let largest = logits.into_iter().fold(T::neg_infinity(), T::max);
            let weights = logits.map(|logit| (logit - largest).exp());
            let total = weights.into_iter().fold(T::zero(), T::add);
            weights.map(|weight| weight / total)
        })
    }
}

impl<T: Float, const N: usize, const D: usize> Noise<Batch<T, N, D>> for Key {
    fn uniform_for_each(self, batch: &Batch<T, N, D>) -> Vector<T, N> {
        let draw = |sample| cast::<T>(self.uniform(sample, 0).into());
        Vector((0..batch.0.len() as u32).map(draw).collect())
    }

    fn normal_like(self, batch: &Batch<T, N, D>) -> Batch<T, N, D> {
        let element = |sample, i: usize| self.normal_pair(sample, i as u32 / 2, libm::sqrtf)[i % 2];
        let row = |sample| array::from_fn(|i| cast(element(sample, i).into()));
        Batch((0..batch.0.len() as u32).map(row).collect())
    }
}

/// A critic's values and input gradients on a [`Batch`].
#[derive(Clone, Debug)]
pub struct Evaluated<T, const N: usize, const D: usize> {
    values: Vector<T, N>,
    gradients: Batch<T, N, D>,
}

impl<T: Float, const N: usize, const D: usize> Evaluated<T, N, D> {
    /// Runs `critic`, which returns f(x) and ∇ₓf(x), on each sample.
    pub fn new(points: &Batch<T, N, D>, critic: impl Fn(&[T; D]) -> (T, [T; D])) -> Self {
        let (values, gradients) = points.0.iter().map(critic).unzip();
        Self {
            values: Vector(values),
            gradients: Batch(gradients),
        }
    }
}

impl<T: Float, const N: usize, const D: usize> Probe for Evaluated<T, N, D> {
    type Values = Vector<T, N>;
    type Points = Batch<T, N, D>;

    fn values(&self) -> Self::Values {
        self.values.clone()
    }

    fn gradients(&self) -> Self::Points {
        self.gradients.clone()
    }
}
