//! The training loop: steps, evaluations, checkpoints and the report.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::{Serialize, de::DeserializeOwned};

use crate::report::{self, Report};
use crate::team::{self, Sharing::Batches};
use crate::{Checkpoint, Error, Game, History, Metrics, Observer, RunFolder, Trainer, checkpoint};

/// A GPU takes about this long a run of steps between two reads of their values.
const READ_SECONDS: f64 = 0.5;

/// A [`Game`] that can be scored and reported.
pub trait Experiment: Game {
    /// What it takes to rebuild the networks and to recognise their data.
    type Model: Serialize + DeserializeOwned;

    /// The score whose lowest value chooses the critic to keep, if evaluations have it.
    const CHOSEN_BY: Option<&str> = None;

    /// The description that checkpoints carry.
    fn model(&self) -> &Self::Model;

    /// Says why a checkpoint of `stored` cannot be continued here, if it cannot.
    fn conflict(&self, stored: &Self::Model) -> Option<String>;

    /// Scores the networks, which are frozen.
    fn evaluate(
        &self,
        critic: &Self::Critic,
        generator: &Self::Generator,
    ) -> Result<Evaluation, Error>;

    /// The report's figures and charts. The loop adds the samples and the settings.
    fn report(&self, step: u64, history: &History, latest: &Evaluation) -> Report;

    /// For a generator of images, a PNG file of some, always from the same noise.
    fn picture(&self, _generator: &Self::Generator) -> Result<Option<Vec<u8>>, Error> {
        Ok(None)
    }

    /// HTML on the chosen critic or the generator, to follow the charts.
    fn details(
        &self,
        _chosen: &Self::Critic,
        _generator: &Self::Generator,
    ) -> Result<String, Error> {
        Ok(String::new())
    }
}

/// The networks' quality at one step.
#[derive(Clone, Debug)]
pub struct Evaluation {
    /// Logged beside the step's own metrics.
    pub scores: Metrics,
    /// The scores in a few words, for the progress display.
    pub headline: String,
    /// Generated lines, if the generator writes any.
    pub samples: Vec<String>,
}

/// How long to train, and how often to pause.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The step to stop after.
    pub steps: u64,
    /// Steps between evaluations, at least 1. The last step is evaluated too.
    pub evaluate_every: u64,
    /// The time between checkpoints. There is also one at the start and one at the end.
    pub checkpoint_every: Duration,
}

impl Plan {
    /// Without `evaluate_every`, there are about 40 evaluations, at least 10 steps apart.
    pub fn new(steps: u64, evaluate_every: Option<u64>, checkpoint_seconds: f64) -> Self {
        Self {
            steps,
            evaluate_every: evaluate_every.unwrap_or((steps / 40).max(10)),
            checkpoint_every: Duration::from_secs_f64(checkpoint_seconds),
        }
    }
}

/// How a call of [`run`] ended.
#[derive(Debug)]
pub struct Outcome {
    /// The steps taken since the run began. Fewer than planned if it was asked to stop.
    pub steps: u64,
    /// The median over this call's steps, without evaluation. `None` if it took none.
    pub seconds_per_step: Option<f64>,
    /// The evaluation at `steps`.
    pub evaluation: Evaluation,
    /// The whole run's log.
    pub history: History,
}

impl<E: Experiment> Trainer<E> {
    /// Restores the checkpoint in `folder`, if it has one.
    pub fn resume(&mut self, folder: &RunFolder) -> Result<(), Error> {
        let checkpoint = match Checkpoint::read(folder.path()) {
            // Step 0 is saved before anything is logged, so someone has taken the checkpoint away.
            Err(Error::NoRun(_)) if History::exists(folder) => {
                return Err(Error::file(
                    folder.path(),
                    "its checkpoint is missing: put it back to resume",
                ));
            }
            Err(Error::NoRun(_)) => return Ok(()),
            other => other?,
        };
        checkpoint.check_settings(&folder.fixed)?;
        self.take_over(&checkpoint)
    }

    fn take_over(&mut self, checkpoint: &Checkpoint) -> Result<(), Error> {
        match self.game().conflict(&checkpoint.model()?) {
            Some(cause) => Err(Error::file(checkpoint.path(), cause)),
            None => self.restore(checkpoint),
        }
    }

    fn evaluate(&self) -> Result<Evaluation, Error> {
        self.game().evaluate(&self.critic(), &self.generator())
    }

    fn save(&self, folder: &RunFolder, history: &History) -> Result<(), Error> {
        self.check()?;
        history.sync()?;
        Checkpoint::write(
            folder,
            self.steps_taken(),
            self.game().model(),
            self.state(),
        )
    }
}

/// Trains until the `plan` is done or `stop` is set, and then saves.
pub fn run<E: Experiment>(
    trainer: &mut Trainer<E>,
    folder: &RunFolder,
    plan: Plan,
    observer: &mut dyn Observer,
    stop: &AtomicBool,
) -> Result<Outcome, Error> {
    let mut history = History::open(folder, trainer.steps_taken())?;
    if trainer.steps_taken() == 0 {
        trainer.save(folder, &history)?;
    } else if history.last_step() < trainer.steps_taken() {
        observer.note(&format!("metrics.jsonl ends at step {}, before the checkpoint. The report lacks the steps between, and their scores choose no model.", history.last_step()));
    }
    if team::place(Batches)[1] > 1 {
        let path = folder.path().join(checkpoint::FILE);
        team::broadcast(
            Batches,
            0,
            std::fs::read(&path).map_err(Error::io("read", &path))?,
        );
    }
    observer.started(trainer.steps_taken(), plan.steps);

    let (mut seconds, mut saved, mut latest) = (Vec::new(), Instant::now(), None);
    let running =
        |trainer: &Trainer<E>| trainer.steps_taken() < plan.steps && !stop.load(Ordering::Relaxed);
    while running(trainer) {
        if saved.elapsed() >= plan.checkpoint_every {
            trainer.save(folder, &history)?;
            saved = Instant::now();
        }
        if let Some(evaluation) = latest.take() {
            report::write(trainer, folder, &history, &evaluation)?;
        }
        let before = trainer.steps_taken();
        let until_evaluation =
            (plan.evaluate_every - before % plan.evaluate_every).min(plan.steps - before);
        let pace = seconds
            .last()
            .filter(|_| trainer.is_on_gpu())
            .map_or(1, |last| (READ_SECONDS / last) as u64);
        let (count, started) = (pace.clamp(1, until_evaluation), Instant::now());
        let logged = trainer.steps(order(count))?;
        seconds.extend((0..count).map(|_| started.elapsed().as_secs_f64() / count as f64));

        for (step, mut metrics) in (before + 1..).zip(logged) {
            observer.stepped(step, &metrics);
            if step == before + until_evaluation {
                let evaluation = trainer.evaluate()?;
                report::save_samples(trainer, folder, &evaluation)?;
                let is_best = |name| {
                    let lowest = history
                        .lowest(name)
                        .map_or(f32::INFINITY, |(_, lowest)| lowest);
                    evaluation
                        .scores
                        .get(name)
                        .is_some_and(|score| *score <= lowest)
                };
                if E::CHOSEN_BY.is_some_and(is_best) {
                    trainer.choose();
                }
                metrics.extend(evaluation.scores.clone());
                observer.evaluated(step, &evaluation);
                latest = Some(evaluation);
            }
            history.append(step, metrics)?;
        }
    }
    order(0);
    if !seconds.is_empty() {
        trainer.save(folder, &history)?;
    }
    // An evaluation after an early stop is not logged, so the log matches an unbroken run's.
    let evaluation = latest.map_or_else(|| trainer.evaluate(), Ok)?;
    report::write(trainer, folder, &history, &evaluation)?;
    observer.finished();
    Ok(Outcome {
        steps: trainer.steps_taken(),
        seconds_per_step: median(seconds),
        evaluation,
        history,
    })
}

/// The steps that the leader's `count` tells every rank to take. 0 ends the run.
fn order(count: u64) -> u64 {
    let bytes = team::broadcast(Batches, 0, count.to_le_bytes().into());
    bytes.try_into().map_or(0, u64::from_le_bytes)
}

/// On the other ranks of a [`team`], takes the steps of the leader's [`run`], from its checkpoint.
pub fn follow<E: Experiment>(mut trainer: Trainer<E>) -> Result<(), Error> {
    let bytes = team::broadcast(Batches, 0, Vec::new());
    trainer.take_over(&Checkpoint::parse(
        "rank 0's checkpoint".into(),
        std::io::Cursor::new(bytes),
    )?)?;
    while let count @ 1.. = order(0) {
        trainer.steps(count)?;
    }
    Ok(())
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some((values[(values.len() - 1) / 2] + upper) / 2.0)
}
