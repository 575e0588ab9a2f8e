//! A study's folder, which holds the cells of one study on one set of data.

use std::path::Path;

use serde::{Deserialize, Serialize};
use sobolev_run::{RunFolder, Start};

use crate::Settings;

/// The version of a study's folder. It changes with what the cells mean.
const FORMAT: u64 = 1;

/// What a study's `config.toml` holds.
#[derive(Serialize, Deserialize)]
struct Recorded {
    format: u64,
    /// Cells from other data must not be mixed in.
    #[serde(skip_serializing_if = "Option::is_none")]
    data_checksum: Option<u32>,
    #[serde(flatten)]
    settings: Settings,
}

pub(crate) fn checksum(data: &Path) -> Result<u32, sobolev_run::Error> {
    let mut sink = flate2::CrcWriter::new(std::io::sink());
    for file in sobolev_run::files::below(data)? {
        let copied =
            std::fs::File::open(&file).and_then(|mut file| std::io::copy(&mut file, &mut sink));
        copied.map_err(sobolev_run::Error::io("read", &file))?;
    }
    Ok(sink.crc().sum())
}

pub(crate) fn open(
    settings: &Settings,
    data_checksum: Option<u32>,
    out: &Path,
) -> Result<RunFolder, sobolev_run::Error> {
    let recorded = Recorded {
        format: FORMAT,
        data_checksum,
        settings: settings.clone(),
    };
    let folder = RunFolder::open(out, Start::at(out)).map_err(|error| match error {
        sobolev_run::Error::Occupied(_) => sobolev_run::Error::file(
            out,
            "it holds other files than this study's: choose another --out",
        ),
        other => other,
    })?;
    folder
        .check_settings(&recorded, &["backend"])
        .map_err(|cause| {
            sobolev_run::Error::Settings(format!(
                "{} holds another run, so choose another --out ({cause})",
                out.display()
            ))
        })?;
    folder.write_settings(&recorded)?;
    Ok(folder)
}
