//! `sobolev train-text`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;
use sobolev_run::{Observer, RunFolder, Start, settings};
use sobolev_text::{Settings, Summary};

use crate::interrupt::{INTERRUPTED, Interruptible};

const AFTER_HELP: &str = "\
Flags override the config file, which overrides the preset. [a | b] are the values of quick and paper.

Examples:
  sobolev train-text
  sobolev train-text --data names.txt --length 16 --out runs/names
  sobolev train-text --out runs/names --resume --steps 40000";

/// Train a character-level GAN on lines of text
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, allow_negative_numbers = true)]
pub struct Arguments {
    /// A TOML file of settings. Its keys are the flags' names, with _ for -
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// The run folder, which must be new or empty [default: the next of runs/text-1, runs/text-2, …]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Continue the run in --out, or the latest in runs/, with its own settings
    #[arg(long)]
    resume: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Flags,
}

/// The flags that are given become the top layer of the settings.
#[derive(clap::Args, Serialize)]
struct Flags {
    /// Files or folders with one example on each line, plain or gzipped [default: built-in English]
    #[arg(long, value_name = "FILE|DIR", num_args = 1..)]
    data: Option<Vec<PathBuf>>,
    /// The settings to start from [default: quick]
    #[arg(long, value_parser = ["quick", "paper"])]
    preset: Option<String>,
    /// The source of all randomness [default: 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    seed: Option<i64>,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<u32>,
    /// Where to compute [default: cpu]
    #[arg(long, value_parser = ["cpu", "ndarray", "cuda", "wgpu"])]
    backend: Option<String>,

    /// Characters kept of each line [32]
    #[arg(long, value_name = "N", help_heading = "Model")]
    length: Option<u32>,
    /// Beyond this many symbols, the rarest characters become � [no limit | 2048]
    #[arg(long, value_name = "N", help_heading = "Model")]
    max_symbols: Option<u32>,
    /// Channels of both networks [64 | 512]
    #[arg(long, value_name = "N", help_heading = "Model")]
    hidden: Option<u32>,
    /// Residual blocks in each network [2 | 4]
    #[arg(long, value_name = "N", help_heading = "Model")]
    blocks: Option<u32>,

    /// The constraint on the critic [sobolev]
    #[arg(long, value_parser = ["sobolev", "fisher", "wgan-gp"], help_heading = "Loss")]
    loss: Option<String>,
    /// Where the constraint is measured [gp | annealed; gp for the other losses]
    #[arg(long, value_parser = ["mix", "gp", "smoothed", "annealed"], help_heading = "Loss")]
    mu: Option<String>,
    /// ρ, the multiplier's step and the weight of (Ω − 1)² [1e-2 | 1e-5]
    #[arg(long, value_name = "X", help_heading = "Loss")]
    rho: Option<f64>,
    /// σ, the noise of smoothed and the first noise of annealed [1.5]
    #[arg(long, value_name = "X", help_heading = "Loss")]
    sigma: Option<f64>,
    /// The step at which annealed noise reaches 0 [--steps]
    #[arg(long, value_name = "N", help_heading = "Loss")]
    anneal_steps: Option<u32>,
    /// The weight of wgan-gp's penalty [10]
    #[arg(long, value_name = "X", help_heading = "Loss")]
    penalty: Option<f64>,

    /// Generator updates [18000 | 30000]
    #[arg(long, value_name = "N", help_heading = "Training")]
    steps: Option<u32>,
    /// Critic updates for each generator update [1 | 5]
    #[arg(long, value_name = "N", help_heading = "Training")]
    critic_steps: Option<u32>,
    /// Lines in each batch [64]
    #[arg(long, value_name = "N", help_heading = "Training")]
    batch: Option<u32>,
    /// The critic's learning rate [7e-3 | 1e-4]
    #[arg(long, value_name = "X", help_heading = "Training")]
    critic_rate: Option<f64>,
    /// The generator's learning rate [1e-3 | 1e-4]
    #[arg(long, value_name = "X", help_heading = "Training")]
    generator_rate: Option<f64>,
    /// Adam's decay of the gradient's mean [0.5]
    #[arg(long, value_name = "X", help_heading = "Training")]
    beta1: Option<f64>,
    /// Adam's decay of the gradient's square [0.9]
    #[arg(long, value_name = "X", help_heading = "Training")]
    beta2: Option<f64>,
    /// The decay of the generator's moving average, which samples come from [0.999 | 0: none]
    #[arg(long, value_name = "X", help_heading = "Training")]
    average: Option<f64>,
    /// Steps between evaluations [a 40th of --steps]
    #[arg(long, value_name = "N", help_heading = "Training")]
    evaluate_every: Option<u32>,
    /// Seconds between checkpoints [10 | 120]
    #[arg(long, value_name = "X", help_heading = "Training")]
    checkpoint_seconds: Option<f64>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let start = if arguments.resume {
        Start::Resume
    } else {
        Start::New
    };
    let out = arguments
        .out
        .unwrap_or_else(|| RunFolder::numbered(Path::new("runs/text"), start));
    let settings = Settings::layered(
        arguments.resume.then_some(&out),
        arguments.config.as_deref(),
        settings::to_table(&arguments.settings)?,
    )?;

    let (mut terminal, stop) = Interruptible::new()?;
    let summary = sobolev_text::train(&settings, &out, start, &mut terminal, &stop)?;

    let result = if arguments.json {
        serde_json::to_string(&summary)?
    } else {
        describe(&summary)
    };
    writeln!(io::stdout(), "{result}")?;
    if summary.finished {
        return Ok(ExitCode::SUCCESS);
    }
    let (step, out) = (summary.steps, out.display());
    terminal.note(&format!(
        "Stopped and saved after step {step}. To go on: train-text --resume --out {out}"
    ));
    Ok(ExitCode::from(INTERRUPTED))
}

fn describe(summary: &Summary) -> String {
    let Summary {
        steps,
        js4,
        js4_floor,
        js4_trigram,
        js4_samples,
        js4_reference_lines,
        ..
    } = summary;
    format!(
        "After {steps} steps, JS-4 is {js4:.3} (floor {js4_floor:.3}, trigram baseline {js4_trigram:.3}; \
         {js4_samples} samples against {js4_reference_lines} lines).\n\
         {:.1}% of the samples copy a training line.\n\
         Report: {}",
        100.0 * summary.copied,
        summary.run.join("report.html").display(),
    )
}
