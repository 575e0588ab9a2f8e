//! Vectorised, threaded `f32` kernels on plain slices.
//!
//! The instruction set (AVX-512, AVX2, NEON or none) is chosen at run time, and the work runs on
//! the current rayon pool. No sum's order depends on either, so a result has the same bits for any
//! number of threads and on any vector width. The kernels panic if the slices' lengths disagree
//! with the shapes given.

#![allow(unsafe_code)]

mod adam;
pub mod conv;
mod matmul;
mod memory;
pub mod random;
pub mod rows;
mod simd;
mod threads;

pub use adam::AdamStep;
pub use simd::instruction_set;
pub use threads::{in_burst, with_threads};
