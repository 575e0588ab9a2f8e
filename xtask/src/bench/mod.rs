//! Benchmarks beside the peers, on the same machine in one run.

pub mod generate;
mod race;
pub mod ssl;
pub mod text;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::package::install;
use crate::process::{python, root};
use crate::sobolev::{build, build_program};

/// The head of a table of races.
pub const HEAD: &str = "\
| Case | sobolev, ms | Best peer, ms | Ratio | Best peer | Others, ms |
|---|--:|--:|--:|---|---|";

/// Runs the cases of the benchmark `name` that have `filter` in theirs.
pub fn run(name: &str, filter: &str) -> Result<()> {
    let with_package = |script| install(&peers()?).and_then(|()| peer(script));
    let race = |mut race: Command, ours: PathBuf, place| {
        println!("{HEAD}");
        show(race.arg(ours).args([place, filter]))
    };
    let example = || build_program("--workspace --example time_transport");
    match (name, filter) {
        ("text", _) => text::run(filter),
        ("ssl", _) => ssl::run(filter),
        ("generate", _) => generate::run(filter),
        ("sinkhorn", _) => race(peer("bench_sinkhorn.py")?, example()?, "slices"),
        ("loss", _) => race(peer("bench_sinkhorn.py")?, example()?, "cpu"),
        ("python", _) => race(
            with_package("bench_sinkhorn.py")?,
            "sobolev".into(),
            "python",
        ),
        ("commands", _) => show(peer("bench_commands.py")?.arg(build(None)?).arg(filter)),
        ("functions", _) => show(with_package("bench_functions.py")?.arg(filter)),
        ("torch", "") => show(&mut with_package("bench_torch.py")?),
        ("study", "") => show(peer("sample_complexity.py")?.arg(build(None)?)),
        ("power", "") => show(peer("power.py")?.arg(build(None)?)),
        _ => bail!("this benchmark is not known, or takes no filter: see `cargo xtask help`"),
    }
}

/// A script of `xtask/peers`, in an environment that has the peers.
fn peer(name: &str) -> Result<Command> {
    Ok(script(&peers()?, root(), name))
}

fn peers() -> Result<PathBuf> {
    python("peers", "xtask/peers/requirements.txt")
}

/// A script of `xtask/peers` under `root`.
pub fn script(python: &Path, root: &Path, name: &str) -> Command {
    let mut command = Command::new(python);
    command.arg(root.join("xtask/peers").join(name));
    // Some machines set these for old OpenBLAS builds, and they slow current ones.
    command
        .env_remove("OPENBLAS_CORETYPE")
        .env_remove("OPENBLAS_L2_SIZE");
    command
}

pub fn show(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "the benchmark failed");
    Ok(())
}
