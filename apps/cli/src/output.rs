//! Where results go, and in what form.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use sobolev_run::{Error, files};

/// A table under such a name would not open, or would replace something else.
const NO_TABLES: &str = "arrow bmp feather gif gz h5 heic html jpeg jpg json jsonl npy npz ods parquet pdf pkl png safetensors tif tiff toml webp xls xlsx zip";

/// A file that is replaced whole or not at all, by its name and where that leads. Or else stdout.
pub struct Output(Option<[PathBuf; 2]>);

impl Output {
    /// Makes ready to write `path`, so that a bad one is refused before the work and not after it.
    pub fn new<'a>(
        path: Option<&Path>,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self(None));
        };
        let is_input = |target: PathBuf| {
            inputs
                .into_iter()
                .any(|input| input.canonicalize().is_ok_and(|input| input == target))
        };
        if path.canonicalize().is_ok_and(is_input) {
            bail!(
                "{} is one of the inputs: write to another file",
                path.display()
            );
        } else if path.exists() && !path.is_file() {
            bail!("{} is not an ordinary file", path.display());
        }
        let target = path
            .canonicalize()
            .ok()
            .filter(|_| path.is_symlink())
            .unwrap_or(path.to_owned());
        files::check_replaceable(&target)?;
        Ok(Self(Some([path.to_owned(), target])))
    }

    pub fn has_extension(&self, wanted: &str) -> bool {
        self.0
            .as_ref()
            .is_some_and(|[path, _]| has_extension(path, wanted))
    }

    /// How a table is written here: as TSV if the file is called so, and otherwise as CSV.
    pub fn table_format(&self) -> Result<csv::WriterBuilder> {
        if let Some(extension) = NO_TABLES.split(' ').find(|name| self.has_extension(name)) {
            bail!(
                "the output is a table of text, and cannot be written as .{extension}: choose .csv or .tsv"
            );
        }
        let mut format = csv::WriterBuilder::new();
        format.delimiter(if self.has_extension("tsv") {
            b'\t'
        } else {
            b','
        });
        Ok(format)
    }

    pub fn write(&self, contents: &[u8]) -> Result<()> {
        self.write_with(|output| Ok(output.write_all(contents)?))
    }

    /// Writes what `produce` passes on piece by piece.
    pub fn write_with(&self, produce: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let buffered = |target: &mut dyn Write| {
            let mut buffered = io::BufWriter::with_capacity(1 << 16, target);
            produce(&mut buffered)?;
            anyhow::Ok(buffered.flush()?)
        };
        let Some([path, target]) = &self.0 else {
            return buffered(&mut io::stdout().lock());
        };
        let located = |error: anyhow::Error| {
            error.downcast().map_or_else(
                |other| other,
                |cause| Error::io("write", path)(cause).into(),
            )
        };
        files::replace(target, |file| buffered(file).map_err(located))
    }
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// A reader such as `head` that has seen enough is no failure.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Text that a spreadsheet would run as a formula gets the quote that keeps it text.
pub fn inert(text: &str) -> String {
    let formula = text.trim_start().starts_with(['=', '+', '-', '@'])
        && !text.parse().is_ok_and(f64::is_finite);
    format!("{}{text}", if formula { "'" } else { "" })
}

/// Seven significant digits.
pub fn short(value: f64) -> String {
    format!("{:?}", format!("{value:.6e}").parse().unwrap_or(value))
}
