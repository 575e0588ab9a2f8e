//! A whole run of the Sinkhorn model, from settings to a run folder.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use sobolev_burn::Backend;
use sobolev_run::{Observer, Plan, Start};

use crate::game::ENERGY;
use crate::{Error, Settings, SinkhornGame};

/// How a run ended.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The run's folder.
    #[serde(serialize_with = "sobolev_run::files::serialize_path")]
    pub run: PathBuf,
    /// The steps taken since the run began.
    pub steps: u64,
    /// False if it was stopped early.
    pub finished: bool,
    /// The median over this call's steps, without evaluation. `None` if it took none.
    pub seconds_per_step: Option<f64>,
    /// The energy distance from samples to the held-out rows.
    pub energy: f32,
    /// The same from training rows.
    pub energy_floor: f32,
    /// The same from a diagonal Gaussian fitted to the training rows.
    pub energy_gaussian: f32,
    /// The number of samples that each of those scores.
    pub energy_samples: usize,
    /// The rows that it was trained on.
    pub rows: usize,
    /// The rows that were held out.
    pub held_out: usize,
    /// Where it was computed.
    pub backend: Backend,
}

/// Trains a generator into the run folder `out`, until its steps are done or `stop` is set.
pub fn train(
    settings: &Settings,
    out: &Path,
    start: Start,
    observer: &mut dyn Observer,
    stop: &AtomicBool,
) -> Result<Summary, Error> {
    let settings = &settings.resolved()?;
    sobolev_burn::with_threads(settings.threads, || {
        let failure = Arc::new(OnceLock::new());
        let build = |observer: &mut dyn Observer| {
            let game = SinkhornGame {
                failure: Arc::clone(&failure),
                ..SinkhornGame::new(settings)?
            };
            game.data.notes.iter().for_each(|note| observer.note(note));
            let plan = Plan::new(
                settings.steps,
                settings.evaluate_every,
                settings.checkpoint_seconds,
            );
            Ok::<_, Error>((game.into_trainer(), plan))
        };
        let launched = sobolev_run::launch(settings, (out, start), build, observer, stop);
        let (trainer, outcome) =
            launched.map_err(|error| failure.get().cloned().map_or(error, Error::Loss))?;
        let SinkhornGame { scorer, data, .. } = trainer.game();
        Ok(Summary {
            run: out.to_owned(),
            steps: outcome.steps,
            finished: outcome.steps == settings.steps,
            seconds_per_step: outcome.seconds_per_step,
            energy: outcome.evaluation.scores[ENERGY],
            energy_floor: scorer.floor,
            energy_gaussian: scorer.gaussian,
            energy_samples: scorer.samples,
            rows: data.training.len(),
            held_out: data.held_out.len(),
            backend: settings.backend,
        })
    })?
}
