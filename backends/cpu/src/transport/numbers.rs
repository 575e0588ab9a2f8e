//! The core's vectors, always in `f64`: next to the sums over pairs, they cost little.

use std::ops::{Add, Mul, Sub};

use sobolev_core::{Values, transport::Vector};

use crate::lanes::Lanes;
use crate::simd::{kernel, vectorised};

/// One number for each point of a cloud.
#[derive(Clone, Debug)]
pub struct Numbers(pub Vec<f64>);

impl Numbers {
    #[inline(always)]
    fn map(mut self, function: impl Fn(f64) -> f64) -> Self {
        self.0.iter_mut().for_each(|x| *x = function(*x));
        self
    }

    #[inline(always)]
    fn zip(mut self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Self {
        assert_eq!(self.0.len(), other.0.len());
        vectorised(
            #[inline(always)]
            || {
                for (a, b) in self.0.iter_mut().zip(&other.0) {
                    *a = function(*a, *b);
                }
            },
        );
        self
    }
}

impl Add for Numbers {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.zip(&other, f64::add)
    }
}

impl Sub for Numbers {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.zip(&other, f64::sub)
    }
}

impl Mul for Numbers {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        self.zip(&other, f64::mul)
    }
}

impl Values for Numbers {
    fn scale(self, factor: f64) -> Self {
        self.map(|x| x * factor)
    }

    fn shift(self, offset: f64) -> Self {
        self.map(|x| x + offset)
    }

    fn sqrt(self) -> Self {
        self.map(f64::sqrt)
    }

    fn mean(self) -> Self {
        Self(vec![self.0.iter().sum::<f64>() / self.0.len() as f64])
    }

    fn detach(self) -> Self {
        self
    }
}

impl Vector for Numbers {
    fn dot(&self, other: &Self) -> f64 {
        let mut total = 0.0;
        dot(&self.0, &other.0, &mut total);
        total
    }

    fn exp_m1(mut self) -> Self {
        exp_m1(&mut self.0);
        self
    }

    fn abs(self) -> Self {
        self.map(f64::abs)
    }

    fn plus(self, factor: f64, other: &Self) -> Self {
        self.zip(other, |a, b| a + factor * b)
    }
}

kernel! {
    pub(super) fn dot<'a>(simd, a: &'a [T], b: &'a [T], total: &'a mut T) {
        let mut sum = Lanes::splat(simd, T::ZERO);
        for at in (0..a.len()).step_by(Lanes::<S, T>::COUNT) {
            sum = sum.plus_product(Lanes::load(simd, a, at), Lanes::load(simd, b, at));
        }
        *total = sum.sum();
    }
}

kernel! {
    /// Large results are cut off, so a weight of 0 never meets an infinity.
    fn exp_m1<'a>(simd, values: &'a mut [T]) {
        let constant = |value| Lanes::splat(simd, T::of(value));
        let (one, half, sixth, small) = (constant(1.0), constant(0.5), constant(1.0 / 6.0), constant(1e-8));
        for at in (0..values.len()).step_by(Lanes::<S, T>::COUNT) {
            let x = Lanes::load(simd, values, at);
            let direct = (x * T::of(std::f64::consts::LOG2_E)).exp2() - one;
            // Near 0 that subtraction loses digits, and three terms of the series lose none.
            let series = x * one.plus_product(x, half.plus_product(x, sixth));
            (direct + (series - direct).gated(small - x * x)).store(values, at);
        }
    }
}
