//! The choice of instruction set, and arithmetic on one register.

use std::ops::{Add, Mul, Sub};
use std::sync::LazyLock;

use pulp::{Arch, Simd, WithSimd};

/// Scratch rows are padded to this many numbers: a cache line, and the widest register.
pub(crate) const LINE: usize = 16;

static ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var("SOBOLEV_SIMD").as_deref() {
    Ok("scalar") => Arch::Scalar,
    #[cfg(target_arch = "x86_64")]
    Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
    _ => Arch::new(),
});

/// The instruction set that the kernels use: the widest that the processor has, unless the
/// environment variable `SOBOLEV_SIMD` is `avx2` or `scalar`.
pub fn instruction_set() -> &'static str {
    match *ARCH {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Arch::V3(_) => "avx2",
        #[cfg(target_arch = "aarch64")]
        Arch::Neon(_) => "neon",
        _ => "scalar",
    }
}

/// Runs `kernel` compiled for the chosen instruction set. Only what is inlined into it is compiled
/// that way, so closures and helpers below it are `#[inline(always)]`.
#[inline(always)]
pub(crate) fn dispatch<K: WithSimd>(kernel: K) -> K::Output {
    ARCH.dispatch(kernel)
}

/// Runs a closure of plain loops, for the compiler to vectorise, under [`dispatch`].
#[inline(always)]
pub(crate) fn vectorised(work: impl FnMut()) {
    // pulp would call the closure through a `FnOnce` adapter, which is not inlined.
    struct Kernel<F>(F);
    impl<F: FnMut()> WithSimd for Kernel<F> {
        type Output = ();
        #[inline(always)]
        fn with_simd<S: Simd>(mut self, _: S) {
            self.0();
        }
    }
    dispatch(Kernel(work));
}

/// Asks for the line at `address` in the second-level cache. Any address will do.
#[inline(always)]
pub(crate) fn prefetch(address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// One register of `f32`.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd>(S, S::f32s);

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = S::F32_LANES;

    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    /// Reads from `row[start..]`. Lanes past the row's end are 0.
    #[inline(always)]
    pub fn load(simd: S, row: &[f32], start: usize) -> Self {
        if start + Self::COUNT <= row.len() {
            // SAFETY: the lanes were just checked to lie within the row.
            unsafe { Self::read(simd, row.as_ptr().add(start)) }
        } else if start < row.len() {
            Self(simd, simd.partial_load_f32s(&row[start..]))
        } else {
            Self::splat(simd, 0.0)
        }
    }

    /// Writes to `row[start..]`. Lanes past the row's end are dropped.
    #[inline(always)]
    pub fn store(self, row: &mut [f32], start: usize) {
        if start + Self::COUNT <= row.len() {
            // SAFETY: the lanes were just checked to lie within the row.
            unsafe { self.write(row.as_mut_ptr().add(start)) }
        } else if start < row.len() {
            self.0.partial_store_f32s(&mut row[start..], self.1);
        }
    }

    /// # Safety
    /// `source` must be readable for [`Self::COUNT`] numbers.
    #[inline(always)]
    pub unsafe fn read(simd: S, source: *const f32) -> Self {
        // SAFETY: the caller's promise; any bits are a valid register.
        Self(simd, unsafe { source.cast::<S::f32s>().read_unaligned() })
    }

    /// # Safety
    /// `target` must be writable for [`Self::COUNT`] numbers.
    #[inline(always)]
    pub unsafe fn write(self, target: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<S::f32s>().write_unaligned(self.1) }
    }

    /// `self + a·b`, fused where the processor can.
    #[inline(always)]
    pub fn plus_product(self, a: Self, b: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(a.1, b.1, self.1))
    }

    /// `self + factor·other`.
    #[inline(always)]
    pub fn plus(self, factor: f32, other: Self) -> Self {
        self.plus_product(Self::splat(self.0, factor), other)
    }

    /// Zeroes the lanes where `gate` is not positive.
    #[inline(always)]
    pub fn gated(self, gate: Self) -> Self {
        let (simd, zero) = (self.0, self.0.splat_f32s(0.0));
        let open = simd.greater_than_f32s(gate.1, zero);
        Self(simd, simd.select_f32s(open, self.1, zero))
    }
}

impl<S: Simd> Add for Lanes<S> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0, self.0.add_f32s(self.1, other.1))
    }
}

impl<S: Simd> Sub for Lanes<S> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0, self.0.sub_f32s(self.1, other.1))
    }
}

impl<S: Simd> Mul<f32> for Lanes<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self(self.0, self.0.mul_f32s(self.1, self.0.splat_f32s(factor)))
    }
}
