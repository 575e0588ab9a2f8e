//! What the commands that train share: the run's options, interruption and the result.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;

use serde::Serialize;
use sobolev_run::settings::{self, RunSettings};
use sobolev_run::team::{self, Sharing::Batches};
use sobolev_run::{Checkpoint, Observer, RunFolder, Start};

use crate::interrupt::{INTERRUPTED, Interruptible};

#[derive(clap::Args)]
pub struct Run {
    /// A TOML file of settings. Its keys are the flags' names, with _ for -, but for out, resume and json
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// The run folder, which must be new or empty [default: the next numbered one in runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Continue the run in --out, or the latest in runs/, with its own settings
    #[arg(long)]
    resume: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

/// The settings that every trainer has.
#[derive(clap::Args, Serialize)]
pub struct CommonFlags {
    /// The source of all randomness [default: 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    seed: Option<i64>,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<u32>,
    /// Where to compute [default: cpu]
    #[arg(long, value_parser = ["cpu", "ndarray", "cuda", "wgpu"])]
    backend: Option<String>,
    /// Steps between evaluations [default: a 40th of --steps]
    #[arg(long, value_name = "N")]
    evaluate_every: Option<u32>,
    /// Seconds between checkpoints [10 | 120]
    #[arg(long, value_name = "X")]
    checkpoint_seconds: Option<f64>,
}

/// How a run ended.
pub trait Ending: Serialize {
    /// The step that it was stopped after, unless it finished.
    fn stopped_after(&self) -> Option<u64>;
    /// The result in words.
    fn describe(&self) -> String;
}

impl Run {
    /// As [`train`](Self::train). Under MPI, the other ranks `follow` with rank 0's settings.
    pub fn train_in_team<S: RunSettings, R: Ending, E: Into<anyhow::Error>>(
        self,
        kind: &str,
        flags: &impl Serialize,
        train: impl FnOnce(&S, &Path, Start, &mut dyn Observer, &AtomicBool) -> Result<R, E>,
        follow: impl FnOnce(&S) -> Result<(), E>,
    ) -> anyhow::Result<ExitCode> {
        team::join(Batches, || {
            let [rank, _] = team::place(Batches);
            if rank == 0 {
                return self.train(kind, flags, train);
            }
            let settings = toml::from_slice(&team::broadcast(Batches, 0, Vec::new()))?;
            // When a signal reaches every rank, rank 0 needs the others to finish its step.
            Interruptible::new()?.0.defer();
            follow(&settings)
                .map_err(|error| anyhow::anyhow!("on rank {rank}, {}", error.into()))?;
            Ok(ExitCode::SUCCESS)
        })
    }

    /// Runs the command `train-KIND`. The `flags` that were given are the top layer of its settings.
    pub fn train<S: RunSettings, R: Ending, E: Into<anyhow::Error>>(
        self,
        kind: &str,
        flags: &impl Serialize,
        train: impl FnOnce(&S, &Path, Start, &mut dyn Observer, &AtomicBool) -> Result<R, E>,
    ) -> anyhow::Result<ExitCode> {
        let start = if self.resume {
            Start::Resume
        } else {
            Start::New
        };
        let out = self
            .out
            .unwrap_or_else(|| RunFolder::numbered(&Path::new("runs").join(kind), start));
        if let Ok(stored) = Checkpoint::read(&out)
            && self.resume
            && stored.kind() != kind
        {
            anyhow::bail!(
                "{} is a run of train-{}: resume it with that command",
                out.display(),
                stored.kind()
            );
        }
        let settings = settings::layered(
            self.resume.then_some(&out),
            self.config.as_deref(),
            settings::to_table(flags)?,
        )?;
        team::broadcast(
            Batches,
            0,
            settings::to_table(&settings)?.to_string().into(),
        );

        let (mut terminal, stop) = Interruptible::new()?;
        let ending = train(&settings, &out, start, &mut terminal, &stop).map_err(Into::into)?;
        let result = if self.json {
            serde_json::to_string(&ending)?
        } else {
            format!(
                "{}\nReport: {}",
                ending.describe(),
                out.join("report.html").display()
            )
        };
        writeln!(io::stdout(), "{result}")?;
        let Some(step) = ending.stopped_after() else {
            return Ok(ExitCode::SUCCESS);
        };
        let out = out.display();
        terminal.note(&format!(
            "Stopped and saved after step {step}. To go on: train-{kind} --resume --out {out}"
        ));
        Ok(ExitCode::from(INTERRUPTED))
    }
}
