//! A whole run: claiming its folder, starting or resuming, and training.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use sobolev_burn::Backend;

use crate::settings::RunSettings;
use crate::team::{self, Sharing};
use crate::{Error, Experiment, Observer, Outcome, Plan, RunFolder, Start, Trainer, checkpoint};

/// Trains what `build` makes from `settings` into the run folder `out`, on the current threads.
///
/// A stored run changes only once everything that can refuse it has passed. A new run that fails
/// before its first checkpoint leaves nothing behind, so that it can be tried again.
pub fn launch<E: Experiment, S: RunSettings, F: From<Error>>(
    settings: &S,
    (out, start): (&Path, Start),
    build: impl FnOnce(&mut dyn Observer) -> Result<(Trainer<E>, Plan), F>,
    observer: &mut dyn Observer,
    stop: &AtomicBool,
) -> Result<(Trainer<E>, Outcome), F> {
    let mut fixed = serde_json::to_value(settings)
        .map_err(|cause| Error::Settings(format!("a setting cannot be saved: {cause}")))?;
    fixed
        .as_object_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|key, _| !S::ADJUSTABLE.contains(&key.as_str())));
    let mut folder = RunFolder::open(out, start)?;
    folder.fixed = fixed;
    let attempt = || {
        match start {
            // Before the slow reading, so that a run killed during it knows its settings.
            Start::New => folder.write_settings(settings)?,
            Start::Resume => folder.check_settings(settings, S::ADJUSTABLE)?,
        }
        let (mut trainer, plan) = build(observer)?;
        if start == Start::Resume {
            trainer.resume(&folder)?;
            let (steps, taken) = (plan.steps, trainer.steps_taken());
            if taken > steps {
                let cause = format!("steps is {steps}, but the run has already taken {taken}");
                return Err(Error::Settings(cause).into());
            }
            folder.write_settings(settings)?;
        }
        let (out, place) = (out.display(), place(settings.backend()));
        let place = match team::place(Sharing::Batches) {
            [_, 1] => place,
            [_, ranks] => format!("{ranks} ranks, each on {place}"),
        };
        observer.note(&match trainer.steps_taken() {
            0 => format!("Training into {out} on {place}."),
            step => format!("Resuming {out} after step {step} on {place}."),
        });
        let outcome = crate::run(&mut trainer, &folder, plan, observer, stop)?;
        Ok((trainer, outcome))
    };
    let result = attempt();
    if result.is_err() && start == Start::New && !out.join(checkpoint::FILE).exists() {
        folder.abandon();
    }
    result
}

fn place(backend: Backend) -> String {
    match backend {
        Backend::Cpu => format!(
            "cpu ({}, threads: {})",
            sobolev_burn::instruction_set(),
            rayon::current_num_threads()
        ),
        other => other.to_string(),
    }
}
