//! The maths of Sobolev GAN and of Sinkhorn divergences ([`transport`]), written once for every
//! backend.
//!
//! This crate needs neither `std` nor an allocator. A backend implements the traits in
//! [`algebra`]; [`fixed`] is the implementation for microcontrollers, and `sobolev-burn` has the
//! one for tensors. One critic update is:
//!
//! 1. [`Round::new`] evaluates the critic on a real batch, a generated batch and a sample of the
//!    dominant [`Measure`] μ.
//! 2. [`Round::objective`] gives Ê, and [`Round::measure`] gives a [`Constraint`]'s Ω.
//! 3. [`critic_loss`] combines them, with one [`Multiplier`] for each constraint.
//! 4. After the critic's step, [`Multiplier::update`] moves λ.
//!
//! ```
//! use sobolev_core::fixed::{Batch, Evaluated, Vector};
//! use sobolev_core::{Measure, Multiplier, Round, Sobolev, critic_loss, random::Key};
//!
//! // The linear critic f(x) = 3x₀ + 4x₁, with its gradient.
//! let critic = |points| Evaluated::new(&points, |x: &[f32; 2]| (3.0 * x[0] + 4.0 * x[1], [3.0, 4.0]));
//! let real = Batch::<f32, 8, 2>::from_rows(&[[1.0, 1.0], [1.0, 0.0]])?;
//! let fake = Batch::from_rows(&[[0.0, 0.0], [0.0, 1.0]])?;
//!
//! let round = Round::new(critic, real, fake, Measure::Gp, 0, Key::new(7));
//! let measured = [round.measure(&Sobolev)];
//! let mut multipliers = [Multiplier::new(Vector::scalar(0.0), 0.5)];
//! let loss = critic_loss(round.objective(), &measured, &multipliers);
//! multipliers[0].update(&measured[0]);
//!
//! assert_eq!(measured[0].omega.as_slice(), [25.0]);
//! assert_eq!(loss.as_slice(), [-3.0 + 0.25 * 24.0 * 24.0]);
//! assert_eq!(multipliers[0].lambda().as_slice(), [12.0]);
//! # Ok::<(), heapless::CapacityError>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]

pub mod algebra;
pub mod circle;
mod classifier;
mod constraint;
pub mod fixed;
mod lagrangian;
mod measure;
mod objective;
pub mod random;
mod schedule;
pub mod transport;

pub use algebra::{Noise, Points, Probe, Values};
pub use classifier::{KPlusOne, Scores, cross_entropy};
pub use constraint::{Constraint, Fisher, GradientPenalty, Measured, Sobolev};
pub use lagrangian::{Multiplier, critic_loss};
pub use measure::Measure;
pub use objective::{Round, generator_loss};
pub use schedule::Annealing;
