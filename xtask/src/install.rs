//! `install-check`: every way to install or depend on sobolev, used from outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{cargo, output, root, run, scratch, without_cargo_variables};

const JOBS: [&str; 5] = [
    "train-text --steps 2 --hidden 8 --out text",
    "sample text",
    "train-ssl --steps 2 --width 2 --out ssl",
    "train-sinkhorn --steps 2 --hidden 8 --out sinkhorn",
    "distance a.csv b.csv",
];

/// The git URL gives what is committed.
pub fn check() -> Result<()> {
    let (outside, url) = (tempfile::tempdir()?, format!("file://{}", root().display()));
    let (outside, path) = (outside.path(), root().join("apps/cli"));
    for (name, source) in [
        ("path", vec!["--path".as_ref(), path.as_os_str()]),
        (
            "git",
            vec!["--git".as_ref(), url.as_ref(), "sobolev-cli".as_ref()],
        ),
    ] {
        let place = outside.join(name);
        run(shared(cargo("install --locked --root"), outside)
            .arg(&place)
            .args(source))?;
        fs::write(place.join("a.csv"), "x\n0\n1\n")?;
        fs::write(place.join("b.csv"), "x\n2\n3\n")?;
        for job in JOBS {
            output(
                Command::new(place.join("bin/sobolev"))
                    .current_dir(&place)
                    .args(job.split(' ')),
            )?;
        }
        println!("ok: cargo install --{name}");
    }
    wheel(outside)?;
    println!("ok: pip install");
    dependent(outside, &url)?;
    println!("ok: the README's example, in a project of its own");
    let unpublished = "--exclude xtask --exclude sobolev-tests";
    run(&mut shared(
        cargo(&format!("package --workspace --allow-dirty {unpublished}")),
        root(),
    ))?;
    println!("ok: cargo package");
    Ok(())
}

fn shared(mut command: Command, folder: &Path) -> Command {
    command
        .current_dir(folder)
        .env("CARGO_TARGET_DIR", scratch("install-check"));
    command
}

/// The first block of code in `language` on a `page` of the checkout.
fn example(page: &str, language: &str) -> Result<String> {
    let text = fs::read_to_string(root().join(page))?;
    let block = text
        .split("```")
        .find_map(|block| block.strip_prefix(&format!("{language}\n")));
    Ok(block
        .with_context(|| format!("{page} has no {language} example"))?
        .to_owned())
}

fn wheel(outside: &Path) -> Result<()> {
    run(Command::new("python3")
        .args(["-m", "venv"])
        .arg(outside.join("venv")))?;
    let python = || {
        shared(
            without_cargo_variables(Command::new(outside.join("venv/bin/python"))),
            outside,
        )
    };
    run(python()
        .args(["-m", "pip", "install", "--quiet"])
        .arg(root().join("apps/python")))?;
    run(python()
        .arg("-c")
        .arg(example("docs/python.md", "python")? + "assert test.p_value < 0.01"))
}

fn dependent(outside: &Path, url: &str) -> Result<()> {
    let project = outside.join("project");
    run(cargo("new --vcs none").arg(&project))?;
    run(shared(cargo("add sobolev-cpu sobolev-divergence --git"), &project).arg(url))?;
    fs::write(project.join("src/main.rs"), example("README.md", "rust")?)?;
    let printed = output(&mut shared(cargo("run --release"), &project))?;
    ensure!(printed.trim() == "4.000", "the example printed {printed}");
    Ok(())
}
