//! `sobolev classify`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use sobolev_burn::{Backend, with_threads};
use sobolev_images::image_files;
use sobolev_run::tell;
use sobolev_ssl::Classifier;

use crate::output::{Output, inert, is_closed_pipe};
use crate::progress::Progress;

/// The files between two looks at the progress.
const CHUNK: usize = 1_024;

/// Write each image's class and its probability as CSV
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sobolev classify runs/photos new/*.jpg
  sobolev classify runs/photos photos/unlabelled --out classes.csv")]
pub struct Arguments {
    /// A folder that train-ssl wrote, or its checkpoint file
    run: PathBuf,
    /// PNG or JPEG files, or folders of them
    #[arg(required = true)]
    images: Vec<PathBuf>,
    /// Write to this file instead of stdout
    #[arg(long, value_name = "FILE.csv")]
    out: Option<PathBuf>,
    /// CPU threads; 0 is one for each core
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u16).range(..=1024))]
    threads: u16,
    /// Where to compute: cpu, ndarray, cuda or wgpu
    #[arg(long, default_value_t)]
    backend: Backend,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments {
        run,
        images,
        out,
        threads,
        backend,
    } = arguments;
    let (classifier, mut files) = (Classifier::open(&run, backend)?, Vec::new());
    for path in &images {
        let found = image_files(path)?;
        ensure!(
            !found.images.is_empty(),
            "{} holds no PNG or JPEG images",
            path.display()
        );
        found.note().inspect(|note| tell(note));
        files.extend(found.images);
    }
    let inputs = files
        .iter()
        .map(PathBuf::as_path)
        .chain([classifier.path()]);
    let output = Output::new(out.as_deref(), inputs)?;

    let (mut table, mut broken) = (output.table_format()?.from_writer(Vec::new()), 0);
    table.write_record(["file", "class", "probability"])?;
    with_threads(threads.into(), || {
        let progress = Progress::new();
        for (index, chunk) in files.chunks(CHUNK).enumerate() {
            progress.show(|| format!("{} of {} images", index * CHUNK, files.len()));
            for (file, result) in chunk.iter().zip(classifier.classify(chunk)?) {
                match result {
                    Ok(found) => {
                        let class = inert(&classifier.classes()[found.class]);
                        table.write_record([
                            inert_path(file),
                            class,
                            format!("{:.4}", found.probability),
                        ])?;
                    }
                    Err(error) => {
                        tell(&format!("error: {error}"));
                        broken += 1;
                    }
                }
            }
        }
        anyhow::Ok(())
    })??;
    // One broken image must not cost the other results.
    if broken < files.len() {
        output.write(&table.into_inner()?).or_else(|error| {
            if is_closed_pipe(&error) {
                Ok(())
            } else {
                Err(error)
            }
        })?;
    }
    ensure!(
        broken == 0,
        "{broken} of {} files could not be read",
        files.len()
    );
    Ok(ExitCode::SUCCESS)
}

/// `./` keeps a name from being a formula, and still leads to the file.
fn inert_path(file: &Path) -> String {
    let name = file.display().to_string();
    if inert(&name) == name {
        name
    } else {
        format!("./{name}")
    }
}
