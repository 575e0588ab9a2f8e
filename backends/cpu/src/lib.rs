//! Vectorised, threaded kernels on plain slices: [`transport`] distances, and what networks need.
//!
//! The instruction set (AVX-512, AVX2, NEON or none) is chosen at run time, and the work runs on
//! the current rayon pool. A result has the same bits for any number of threads, and outside
//! `transport` also on any vector width. The network kernels panic if the slices' lengths disagree
//! with the shapes given.

#![allow(unsafe_code)]

mod adam;
pub mod channels;
mod circle;
pub mod conv;
pub mod gru;
mod lanes;
mod matmul;
mod memory;
pub mod random;
mod real;
pub mod rows;
mod simd;
mod threads;
pub mod transport;

pub use adam::AdamStep;
pub use circle::sines_and_cosines;
pub use simd::instruction_set;
pub use threads::{in_burst, with_threads};
