//! `sobolev sample`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use sobolev_burn::{Backend, in_burst, with_threads};
use sobolev_generate::{Cell, Form};
use sobolev_run::{Checkpoint, Error};

use crate::output::{Output, has_extension, inert};

/// The most images in one PNG file.
const GRID_IMAGES: usize = 10_000;
/// The threads turn about this many values into text or files at a time.
const BATCH_VALUES: usize = 1 << 16;

/// Generate lines, table rows or images from a trained run
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sobolev sample runs/text-1 -n 20 --seed 7
  sobolev sample runs/sinkhorn-1 -n 1000 --out synthetic.csv
  sobolev sample runs/digits -n 64 --out grid.png")]
pub struct Arguments {
    /// A run folder of train-text or train-sinkhorn, or its checkpoint file
    run: PathBuf,
    /// How many samples
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    count: usize,
    /// Write to this file, not to stdout. Images also go to a .png grid, or to a new folder
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// The same seed gives the same samples
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// CPU threads; 0 is one for each core
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u16).range(..=1024))]
    threads: u16,
    /// Where to compute: cpu, ndarray, cuda or wgpu
    #[arg(long, default_value_t)]
    backend: Backend,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    with_threads(arguments.threads.into(), || {
        let checkpoint = Checkpoint::read(&arguments.run)?;
        match checkpoint.kind() {
            "sinkhorn" => arguments.rows(&checkpoint),
            "ssl" => bail!(
                "{} holds a classifier: use `sobolev classify`",
                arguments.run.display()
            ),
            _ => arguments.lines(&checkpoint),
        }
    })??;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn output(&self, checkpoint: &Checkpoint) -> Result<Output> {
        let run = checkpoint.path().with_file_name("");
        let mut kept = sobolev_run::settings::data_of(&run);
        kept.extend([
            checkpoint.path().to_owned(),
            run.join("config.toml"),
            run.join("metrics.jsonl"),
        ]);
        Output::new(self.out.as_deref(), kept.iter().map(PathBuf::as_path))
    }

    fn lines(&self, checkpoint: &Checkpoint) -> Result<()> {
        let (sampler, output) = (
            sobolev_text::Sampler::of(checkpoint, self.backend)?,
            self.output(checkpoint)?,
        );
        ensure!(
            !output.has_extension("png"),
            "this run generates text, not images"
        );
        let mut lines = sampler.lines(self.seed).take(self.count);
        output.write_with(|output| {
            in_burst(|| lines.try_for_each(|line| Ok(writeln!(output, "{}", line?)?)))
        })
    }

    fn rows(&self, checkpoint: &Checkpoint) -> Result<()> {
        let sampler = sobolev_generate::Sampler::of(checkpoint, self.backend)?;
        let (form, mut rows) = (sampler.form(), sampler.rows(self.seed).take(self.count));
        let size = BATCH_VALUES.div_ceil(form.values());
        let batches = std::iter::from_fn(|| {
            let batch: Result<Vec<_>, _> = in_burst(|| rows.by_ref().take(size).collect());
            Some(batch.map(|rows| rows.concat()).map_err(anyhow::Error::from))
                .filter(|batch| !batch.as_ref().is_ok_and(Vec::is_empty))
        });
        let is_folder = |path: &Path| {
            path.extension().is_none()
                || path.is_dir()
                || path.to_string_lossy().ends_with(std::path::is_separator)
        };
        match (form, &self.out) {
            (Form::Images(_), Some(path)) if has_extension(path, "png") => {
                ensure!(
                    (1..=GRID_IMAGES).contains(&self.count),
                    "a grid holds 1 to {GRID_IMAGES} images: give --out a folder"
                );
                let output = self.output(checkpoint)?;
                let images = form
                    .images(&batches.collect::<Result<Vec<_>>>()?.concat())
                    .expect("they are images");
                output.write(&images.grid((self.count - 1).isqrt() + 1))
            }
            (Form::Images(_), Some(folder)) if is_folder(folder) => {
                write_pictures(form, batches, folder)
            }
            _ => {
                let output = self.output(checkpoint)?;
                if let Some(name) = self.out.as_deref().and_then(Path::extension) {
                    let is_text = ["csv", "tsv", "txt"]
                        .iter()
                        .any(|text| output.has_extension(text));
                    ensure!(
                        is_text,
                        "these samples cannot be written as .{}: choose .csv or .tsv",
                        name.display()
                    );
                }
                let format = output.table_format()?;
                output.write_with(|output| write_table(form, batches, &format, output))
            }
        }
    }
}

/// Each file appears whole. Waiting for the disk after each would take ten times as long.
fn write_pictures(
    form: &Form,
    batches: impl Iterator<Item = Result<Vec<f64>>>,
    folder: &Path,
) -> Result<()> {
    fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
    ensure!(
        folder.read_dir()?.next().is_none(),
        "{} already holds files: choose another --out",
        folder.display()
    );
    let mut written = 0;
    for batch in batches {
        let (batch, partial) = (batch?, folder.join(".partial"));
        let (images, count) = (
            form.images(&batch).expect("they are images"),
            batch.len() / form.values(),
        );
        for png in (0..count)
            .into_par_iter()
            .map(|index| images.png(index))
            .collect::<Vec<_>>()
        {
            written += 1;
            let path = folder.join(format!("{written:06}.png"));
            let attempt = fs::write(&partial, png).and_then(|()| fs::rename(&partial, &path));
            attempt
                .inspect_err(|_| drop(fs::remove_file(&partial)))
                .map_err(Error::io("write", &path))?;
        }
    }
    Ok(())
}

fn write_table(
    form: &Form,
    batches: impl Iterator<Item = Result<Vec<f64>>>,
    format: &csv::WriterBuilder,
    output: &mut dyn Write,
) -> Result<()> {
    if let Form::Table {
        columns,
        has_header: true,
    } = form
    {
        let mut header = format.from_writer(Vec::new());
        header.write_record(columns.iter().map(|column| inert(&column.name)))?;
        output.write_all(&header.into_inner()?)?;
    }
    let cell = |(index, value): (usize, &f64)| match form {
        Form::Images(_) => (*value as u8).to_string(),
        Form::Table { columns, .. } => match columns[index].cell(*value) {
            Cell::Number(number) => number,
            Cell::Text(text) => inert(text),
        },
    };
    let text = |rows: &[f64]| {
        let mut table = format.from_writer(Vec::new());
        for row in rows.chunks(form.values()) {
            table.write_record(row.iter().enumerate().map(cell))?;
        }
        anyhow::Ok(table.into_inner()?)
    };
    for batch in batches {
        let parts: Vec<_> = batch?
            .par_chunks(4_096_usize.next_multiple_of(form.values()))
            .map(text)
            .collect();
        parts
            .into_iter()
            .try_for_each(|part| anyhow::Ok(output.write_all(&part?)?))?;
    }
    Ok(())
}
