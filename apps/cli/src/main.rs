//! The `sobolev` command: arguments in, the libraries' results out.

mod classify;
mod compare;
mod completions;
mod devices;
mod distance;
mod interrupt;
mod output;
mod progress;
mod sample;
mod study;
mod tables;
mod train_sinkhorn;
mod train_ssl;
mod train_text;
mod training;
mod transport;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

// Each training step frees and allocates the same large buffers. mimalloc keeps them, aligned and
// on huge pages, which makes wide models faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures how two distributions differ, and trains models with those measures.
#[derive(Parser)]
#[command(
    name = "sobolev",
    version,
    after_help = "\
Examples:
  sobolev compare before.csv after.csv
  sobolev train-text
  sobolev help distance"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Distance(distance::Arguments),
    Compare(compare::Arguments),
    Transport(transport::Arguments),
    TrainText(Box<train_text::Arguments>),
    TrainSinkhorn(Box<train_sinkhorn::Arguments>),
    Sample(sample::Arguments),
    TrainSsl(Box<train_ssl::Arguments>),
    Classify(classify::Arguments),
    Study(study::Arguments),
    Devices(devices::Arguments),
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Distance(arguments) => distance::run(arguments),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Transport(arguments) => transport::run(arguments),
        Command::TrainText(arguments) => train_text::run(*arguments),
        Command::TrainSinkhorn(arguments) => train_sinkhorn::run(*arguments),
        Command::Sample(arguments) => sample::run(arguments),
        Command::TrainSsl(arguments) => train_ssl::run(*arguments),
        Command::Classify(arguments) => classify::run(arguments),
        Command::Study(arguments) => study::run(arguments),
        Command::Completions(arguments) => completions::run(arguments, Arguments::command()),
        Command::Devices(arguments) => devices::run(arguments),
    };
    result.unwrap_or_else(|error| {
        if output::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        // Messages quote the user's files, and some have several lines.
        format!("error: {error}")
            .lines()
            .for_each(sobolev_run::tell);
        ExitCode::FAILURE
    })
}
