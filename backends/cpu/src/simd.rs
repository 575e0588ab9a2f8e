//! The choice of instruction set, and running code compiled for it.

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
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Defines `fn name<T: Real>(arguments)`, whose body runs under [`dispatch`] with `simd: S` in scope.
macro_rules! kernel {
    ($(#[$attribute:meta])* $visibility:vis fn $name:ident<$life:lifetime>($simd:ident, $($argument:ident: $kind:ty),*) $body:block) => {
        $(#[$attribute])*
        $visibility fn $name<$life, T: $crate::real::Real>($($argument: $kind),*) {
            struct Call<$life, T> { $($argument: $kind),* }
            impl<T: $crate::real::Real> pulp::WithSimd for Call<'_, T> {
                type Output = ();
                #[inline(always)]
                fn with_simd<S: pulp::Simd>(self, $simd: S) {
                    let Self { $($argument),* } = self;
                    $body
                }
            }
            $crate::simd::dispatch(Call { $($argument),* });
        }
    };
}
pub(crate) use kernel;
