//! Building the `sobolev` binary and handing over to it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{cargo, output};

/// The backends that are behind a cargo feature of the same name.
const OPTIONAL_BACKENDS: [&str; 3] = ["ndarray", "cuda", "wgpu"];

/// Builds the binary and returns its path.
pub fn build(feature: Option<&str>) -> Result<PathBuf> {
    let feature = feature.map(|feature| format!("--features={feature}"));
    build_program(&format!(
        "--package sobolev-cli {}",
        feature.unwrap_or_default()
    ))
}

/// Builds the program that cargo's `selection` names, and returns its path.
pub fn build_program(selection: &str) -> Result<PathBuf> {
    Ok(build_programs(selection)?
        .pop()
        .context("cargo built no binary")?
        .1)
}

/// The same for several, with their targets' names.
pub fn build_programs(selection: &str) -> Result<Vec<(String, PathBuf)>> {
    let mut build = cargo(&format!(
        "build --message-format json-render-diagnostics {selection}"
    ));
    let executable = |line: &str| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        Some((
            message["target"]["name"].as_str()?.to_owned(),
            message["executable"].as_str()?.into(),
        ))
    };
    Ok(output(&mut build)?.lines().filter_map(executable).collect())
}

/// Runs `sobolev` with `arguments`, in the caller's folder and in place of this process.
pub fn forward(arguments: &[OsString]) -> Result<()> {
    // The list of devices is of most use with the GPU backends built in.
    let features = if arguments[0] == "devices" {
        Some("cuda,wgpu")
    } else {
        feature(arguments)
    };
    let mut command = Command::new(build(features)?);
    command.args(arguments);
    // Signals and the exit status then go straight between the user and the trainer.
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command).into());
    #[cfg(not(unix))]
    std::process::exit(command.status()?.code().unwrap_or(1));
}

/// The feature for the backend that the flags name, or else their config file or resumed run.
fn feature(arguments: &[OsString]) -> Option<&'static str> {
    let words: Vec<_> = arguments
        .iter()
        .map(|word| word.to_string_lossy())
        .collect();
    let words: Vec<_> = words.iter().flat_map(|word| word.splitn(2, '=')).collect();
    let value = |flag| {
        words
            .windows(2)
            .find(|pair| pair[0] == flag)
            .map(|pair| pair[1].to_owned())
    };
    let in_file = |path: PathBuf| {
        let settings = std::fs::read_to_string(path).ok()?;
        let line = settings
            .lines()
            .find(|line| line.trim_start().starts_with("backend"))?;
        line.split(['"', '\'']).nth(1).map(str::to_owned)
    };
    let latest_run = || {
        let (stem, runs) = (
            words[0].strip_prefix("train-")?.to_owned() + "-",
            std::fs::read_dir("runs").ok()?,
        );
        let number = |run: &std::fs::DirEntry| {
            run.file_name()
                .to_str()?
                .strip_prefix(&stem)?
                .parse::<u32>()
                .ok()
        };
        runs.flatten()
            .filter_map(|run| Some((number(&run)?, run.path())))
            .max()
            .map(|(_, path)| path)
    };
    let resumed = || {
        value("--out")
            .map(PathBuf::from)
            .or_else(|| latest_run().filter(|_| words.contains(&"--resume")))
    };
    let named = value("--backend")
        .or_else(|| in_file(value("--config")?.into()))
        .or_else(|| in_file(resumed()?.join("config.toml")))?;
    OPTIONAL_BACKENDS
        .into_iter()
        .find(|backend| named == *backend)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_backend_flag_chooses_the_feature() {
        let feature =
            |line: &str| super::feature(&line.split(' ').map(Into::into).collect::<Vec<_>>());
        assert_eq!(feature("train-text --backend cuda --json"), Some("cuda"));
        assert_eq!(feature("sample run --backend=ndarray"), Some("ndarray"));
        assert_eq!(feature("train-text --backend cpu --out wgpu"), None);
    }
}
