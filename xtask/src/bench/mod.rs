//! Benchmarks beside the peers, on the same machine in one run.

mod text;

use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{python, root};
use crate::sobolev::{build, build_program};

pub use text::text;

/// Runs the cases whose name contains `filter`.
pub fn sinkhorn(filter: &str) -> Result<()> {
    let ours = build_program("--workspace --example time_transport")?;
    show(peer("bench_sinkhorn.py")?.arg(ours).arg(filter))
}

pub fn power() -> Result<()> {
    show(peer("power.py")?.arg(build(None)?))
}

/// A script of `xtask/peers`, in an environment that has the peers.
fn peer(script: &str) -> Result<Command> {
    let mut command = Command::new(python("peers", "xtask/peers/requirements.txt")?);
    command.arg(root().join("xtask/peers").join(script));
    // Some machines set these for old OpenBLAS builds, and they slow current ones.
    command
        .env_remove("OPENBLAS_CORETYPE")
        .env_remove("OPENBLAS_L2_SIZE");
    Ok(command)
}

fn show(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "the benchmark failed");
    Ok(())
}
