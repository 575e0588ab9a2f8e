//! Arithmetic on one register.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::{Add, Mul, Sub};

use pulp::Simd;

use crate::real::Real;

/// One register of numbers.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd, T: Real = f32>(S, T::Register<S>);

/// ln(2)ᵏ/k!.
const EXP2_SERIES: [f64; 13] = {
    let (mut series, mut k) = ([1.0; 13], 1);
    while k < series.len() {
        series[k] = series[k - 1] * LN_2 / k as f64;
        k += 1;
    }
    series
};

impl<S: Simd, T: Real> Lanes<S, T> {
    pub const COUNT: usize = size_of::<T::Register<S>>() / size_of::<T>();

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        Self(simd, T::splat(simd, value))
    }

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.0, T::of(value))
    }

    /// Reads from `row[start..]`. Lanes past the row's end are 0.
    #[inline(always)]
    pub fn load(simd: S, row: &[T], start: usize) -> Self {
        if start + Self::COUNT <= row.len() {
            // SAFETY: the lanes were just checked to lie within the row.
            unsafe { Self::read(simd, row.as_ptr().add(start)) }
        } else if start < row.len() {
            Self(simd, T::partial_load(simd, &row[start..]))
        } else {
            Self::splat(simd, T::ZERO)
        }
    }

    /// Writes to `row[start..]`. Lanes past the row's end are dropped.
    #[inline(always)]
    pub fn store(self, row: &mut [T], start: usize) {
        if start + Self::COUNT <= row.len() {
            // SAFETY: the lanes were just checked to lie within the row.
            unsafe { self.write(row.as_mut_ptr().add(start)) }
        } else if start < row.len() {
            T::partial_store(self.0, &mut row[start..], self.1);
        }
    }

    /// Reads the first [`Self::COUNT`] numbers of `values`, which must have as many.
    #[inline(always)]
    pub fn of(simd: S, values: &[T]) -> Self {
        Self::load(simd, &values[..Self::COUNT], 0)
    }

    /// Writes the first [`Self::COUNT`] numbers of `target`, which must have as many.
    #[inline(always)]
    pub fn put(self, target: &mut [T]) {
        self.store(&mut target[..Self::COUNT], 0);
    }

    /// # Safety
    /// `source` must be readable for [`Self::COUNT`] numbers.
    #[inline(always)]
    pub unsafe fn read(simd: S, source: *const T) -> Self {
        // SAFETY: the caller's promise; any bits are a valid register.
        Self(simd, unsafe {
            source.cast::<T::Register<S>>().read_unaligned()
        })
    }

    /// # Safety
    /// `target` must be writable for [`Self::COUNT`] numbers.
    #[inline(always)]
    pub unsafe fn write(self, target: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<T::Register<S>>().write_unaligned(self.1) }
    }

    /// `self + a·b`, fused where the processor can.
    #[inline(always)]
    pub fn plus_product(self, a: Self, b: Self) -> Self {
        Self(self.0, T::fma(self.0, [a.1, b.1, self.1]))
    }

    /// `self + factor·other`.
    #[inline(always)]
    pub fn plus(self, factor: T, other: Self) -> Self {
        self.plus_product(Self::splat(self.0, factor), other)
    }

    /// The quotients of the lanes.
    #[inline(always)]
    pub fn over(self, other: Self) -> Self {
        Self(self.0, T::div_lanes(self.0, self.1, other.1))
    }

    /// These lanes where `gate` is positive, and those of `otherwise` elsewhere.
    #[inline(always)]
    pub fn where_positive(self, gate: Self, otherwise: Self) -> Self {
        Self(
            self.0,
            T::select_lanes(self.0, gate.1, [self.1, otherwise.1]),
        )
    }

    /// Zeroes the lanes where `gate` is not positive.
    #[inline(always)]
    pub fn gated(self, gate: Self) -> Self {
        self.where_positive(gate, self.constant(0.0))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, T::max_lanes(self.0, self.1, other.1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, T::sqrt_lanes(self.0, self.1))
    }

    #[inline(always)]
    pub fn sum(self) -> T {
        T::sum_of(self.0, self.1)
    }

    #[inline(always)]
    pub fn largest(self) -> T {
        T::max_of(self.0, self.1)
    }

    /// 2ˣ, with x cut off at ±[`Real::EXPONENT_LIMIT`].
    #[inline(always)]
    pub fn exp2(self) -> Self {
        let low = self.constant(-T::EXPONENT_LIMIT).max(self);
        let x = Self(
            self.0,
            T::min_lanes(self.0, self.constant(T::EXPONENT_LIMIT).1, low.1),
        );
        let rounded = x + self.constant(T::ROUNDER);
        let fraction = x - (rounded - self.constant(T::ROUNDER));
        let last = T::SERIES_TERMS[0] - 1;
        let mut series = self.constant(EXP2_SERIES[last]);
        for k in 1..last + 1 {
            series = self
                .constant(EXP2_SERIES[last - k])
                .plus_product(series, fraction);
        }
        series * Self(self.0, T::power_of_two::<S>(rounded.1))
    }

    /// Not every processor's cut-off keeps a NaN, which must reach the loss to stop the training.
    #[inline(always)]
    fn exp2_or_nan(self) -> Self {
        self.exp2().plus(T::ZERO, self)
    }

    /// eˣ. Results under 2⁻⁶⁰ are 0: their products would be subnormal, which is slow.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let power = self * T::of(LOG2_E);
        self.constant(0.0)
            .where_positive(self.constant(-60.0) - power, power.exp2_or_nan())
    }

    /// The logistic function.
    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        let one = self.constant(1.0);
        one.over(one + (self * T::of(-LOG2_E)).exp2_or_nan())
    }

    #[inline(always)]
    pub fn tanh(self) -> Self {
        let one = self.constant(1.0);
        (one + one).over(one + (self * T::of(-2.0 * LOG2_E)).exp2_or_nan()) - one
    }

    /// The base-2 logarithm of positive, normal numbers.
    #[inline(always)]
    pub fn log2(self) -> Self {
        let [whole, mantissa] = T::split::<S>(self.1);
        let (mantissa, one) = (Self(self.0, mantissa), self.constant(1.0));
        // log m = 2·artanh((m − 1)/(m + 1)).
        let t = (mantissa - one).over(mantissa + one);
        let mut series = self.constant(0.0);
        for k in 0..T::SERIES_TERMS[1] {
            let odd = 2 * (T::SERIES_TERMS[1] - k) - 1;
            series = self
                .constant(2.0 * LOG2_E / odd as f64)
                .plus_product(series, t * t);
        }
        (Self(self.0, whole) - self.constant(T::ROUNDER)).plus_product(series, t)
    }

    /// xᵉ, and 0 where x is not positive.
    #[inline(always)]
    pub fn power(self, exponent: T) -> Self {
        (self.log2() * exponent).exp2().gated(self)
    }
}

impl<S: Simd, T: Real> Add for Lanes<S, T> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0, T::add_lanes(self.0, self.1, other.1))
    }
}

impl<S: Simd, T: Real> Sub for Lanes<S, T> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0, T::sub_lanes(self.0, self.1, other.1))
    }
}

impl<S: Simd, T: Real> Mul<T> for Lanes<S, T> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: T) -> Self {
        self * Self::splat(self.0, factor)
    }
}

impl<S: Simd, T: Real> Mul for Lanes<S, T> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0, T::mul_lanes(self.0, self.1, other.1))
    }
}
