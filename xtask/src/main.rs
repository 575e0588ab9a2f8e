//! Chores: `cargo xtask help` lists them.

mod bench;
mod checks;
mod gpu;
mod install;
mod package;
mod process;
mod sobolev;

use anyhow::{Result, bail};

const HELP: &str = "\
Usage: cargo xtask COMMAND [ARGS]

  distance, compare, transport, train-text, train-sinkhorn, sample, train-ssl, classify, study,
  devices, completions
                         Build sobolev with the features that ARGS need, and run the command
  bench text [FILTER]    Time the text GAN's step here and in PyTorch
  bench ssl [FILTER]     The same for the semi-supervised step, and for classify
  bench generate [FILTER]
                         The same for train-sinkhorn's step, with GeomLoss
  bench sinkhorn [FILTER]
                         Race POT, OTT-JAX, GeomLoss, RegOT and SciPy to the same accuracy
  bench loss [FILTER]    The same race, with sobolev as a loss on burn's tensors
  bench python [FILTER]  The same race, through the Python package
  bench torch            Race its SamplesLoss against GeomLoss's
  bench commands [FILTER]
                         Time whole commands on three sizes of input, beside Python
  bench functions [FILTER]
                         The same for the Python package's functions
  bench study            Race the study sample-complexity against the same in POT
  bench power            Measure the power of `compare` beside energy and MMD
  gpu-check [--backend cuda|wgpu] [--no-peers]
                         Test a GPU against the CPU, and race PyTorch and others on it
  gpu-check --pack       Write that check as one file, for a machine without Rust
  test-python            Install the Python package, and test it against POT and GeomLoss
  install-check          Install, package and depend on sobolev in every way, outside the checkout
  lint                   Run rustfmt, clippy, rustdoc, ruff and mypy
  no-std                 Link the core without std or an allocator

`cargo xtask train-text --help` lists that command's arguments.";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let words: Vec<_> = arguments
        .iter()
        .map(|word| word.to_str().unwrap_or_default())
        .collect();
    match words[..] {
        [] | ["help" | "--help" | "-h"] => println!("{HELP}"),
        ["bench", name] => bench::run(name, "")?,
        ["bench", name, filter] => bench::run(name, filter)?,
        ["gpu-check", ..] => gpu::run(&words[1..])?,
        ["test-python"] => package::test()?,
        ["install-check"] => install::check()?,
        ["lint"] => checks::lint()?,
        ["no-std"] => checks::no_std()?,
        [
            "bench" | "lint" | "no-std" | "test-python" | "install-check",
            ..,
        ] => {
            bail!("these arguments are not known\n\n{HELP}")
        }
        _ => sobolev::forward(&arguments)?,
    }
    Ok(())
}
