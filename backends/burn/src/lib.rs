//! Sobolev's objectives on [burn](https://burn.dev) tensors, on any of its backends.
//!
//! # Gradients of input gradients
//!
//! The Sobolev constraint and WGAN-GP's penalty are functions of ∇ₓf, and training needs their
//! gradients with respect to the weights. burn has no second derivatives, so each [`Layer`] here
//! returns its output together with its pullback, written with ordinary differentiable operations.
//! ∇ₓf is then a normal part of the graph, and one `backward` gives exact weight gradients.
//!
//! ```
//! use sobolev_burn::burn::{module::Param, tensor::Tensor};
//! use sobolev_burn::layers::{Layer, Linear};
//! use sobolev_burn::Backend;
//!
//! let device = Backend::Cpu.open()?.autodiff();
//! let weight = Param::from_data([[3.0], [4.0]], &device);
//! let critic = Linear::from_parameters(weight.clone(), Param::from_data([0.0], &device));
//!
//! let x = Tensor::<2>::from_data([[0.5, -1.0]], &device);
//! let penalty = critic.trace(x).gradient_of_sum().square().sum(); // ‖∇ₓf‖² = ‖w‖²
//! let gradient = weight.val().grad(&penalty.backward()).unwrap();
//! assert_eq!(gradient.try_into_vec_as::<f32>()?, [6.0, 8.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `examples/custom_critic.rs` trains a critic of its own, with a layer of its own.
//!
//! # Speed
//!
//! In `f32`, the layers and operations run `sobolev-cpu`'s kernels on [`Backend::Cpu`] and
//! `sobolev-gpu`'s on a GPU. Everywhere else they are compositions of burn's operations. All give
//! the same values to rounding, which on [`Backend::Cuda`] is TF32's in the layers' products.

mod adam;
mod algebra;
mod device;
mod failure;
pub mod layers;
mod lines;
pub mod ops;
pub mod parameters;
pub mod random;
pub mod transport;

pub use adam::{Adam, AdamSettings};
pub use algebra::{Batch, Evaluated, Value};
pub use burn;
pub use device::{Backend, BackendError, is_gpu};
pub use failure::explain_failure;
#[doc(no_inline)]
pub use layers::Layer;
pub use sobolev_cpu::{in_burst, instruction_set, with_threads};
