//! What all of sobolev's trainers share. It knows no particular model.
//!
//! - A [`Game`] gives the losses of a critic and a generator, and a [`Trainer`] takes steps on it.
//! - An [`Experiment`] adds evaluation and a report, and [`run`] trains it into a [`RunFolder`],
//!   with checkpoints that resume exactly.
//! - [`launch`] does both for a user's [settings](settings::RunSettings).

mod checkpoint;
mod error;
mod experiment;
pub mod files;
mod folder;
mod history;
mod launch;
mod log;
mod memory;
mod network;
mod progress;
pub mod report;
pub mod settings;
pub mod team;
mod trainer;

pub use checkpoint::Checkpoint;
pub use error::Error;
pub use experiment::{Evaluation, Experiment, Outcome, Plan, follow, run};
pub use folder::{RunFolder, Start};
pub use history::{History, Metrics};
pub use launch::launch;
pub use memory::require_memory;
pub use progress::{Observer, Silent, Terminal, plain, tell};
pub use trainer::{
    CriticOptions, CriticTerms, Game, Opponent, Supervision, Trainer, TrainerSettings,
};
