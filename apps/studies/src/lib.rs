//! The experiments of "Sobolev GAN" and of the supplement to "Learning Generative Models with
//! Sinkhorn Divergences". [`run`] writes one's tables, plots and report into a folder.

mod cdf_vs_pdf;
mod cells;
mod descent;
mod findings;
mod folder;
mod neural_critic;
mod positivity;
mod sample_complexity;
mod settings;
mod sobolev_pde;
mod ssl;
mod text;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use serde::Serialize;
use serde_json::{Map, Value};
use sobolev_run::Observer;
use sobolev_run::team::{self, Sharing};

use crate::cells::Cells;
pub use crate::findings::Claim;
pub use crate::settings::{Settings, Size, Study};

/// What a study found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// What was run.
    #[serde(flatten)]
    pub settings: Settings,
    /// The study's folder.
    #[serde(serialize_with = "sobolev_run::files::serialize_path")]
    pub run: PathBuf,
    /// The time that this call took.
    pub seconds: f64,
    /// The study's own figures.
    #[serde(flatten)]
    pub figures: Map<String, Value>,
    /// The paper's claims.
    pub claims: Vec<Claim>,
}

/// Why a study has no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It was asked to stop. What is done is kept.
    #[error("stopped. The same command goes on from here")]
    Stopped,
    /// A fault in its folder or settings, or in training.
    #[error(transparent)]
    Run(#[from] sobolev_run::Error),
    /// A solve failed.
    #[error(transparent)]
    Transport(#[from] sobolev_cpu::transport::Error),
    /// A text GAN failed.
    #[error(transparent)]
    Text(#[from] sobolev_text::Error),
    /// A classifier failed.
    #[error(transparent)]
    Ssl(#[from] sobolev_ssl::Error),
    /// A closed form failed.
    #[error(transparent)]
    Divergence(#[from] sobolev_divergence::Error),
}

/// Runs a study on the current threads. `out` must be new or empty, or hold the same study, which
/// then goes on from the cells that it has. The ranks of a [`team`] share the cells.
pub fn run(
    settings: &Settings,
    out: &Path,
    observer: &mut dyn Observer,
    stop: &AtomicBool,
) -> Result<Summary, Error> {
    let settings = &settings.resolved()?;
    let (started, data_checksum) = (
        Instant::now(),
        settings.data.as_deref().map(folder::checksum).transpose()?,
    );
    let own: Vec<_> = data_checksum
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .collect();
    if team::broadcast(Sharing::Cells, 0, own.clone()) != own {
        return Err(
            sobolev_run::Error::Settings("a rank's data differs from rank 0's".to_owned()).into(),
        );
    }
    let folder = (team::place(Sharing::Cells)[0] == 0)
        .then(|| folder::open(settings, data_checksum, out))
        .transpose()?;
    let mut cells = Cells {
        path: out,
        folder: folder.as_ref(),
        observer,
        stop,
    };
    let findings = match settings.study {
        Study::SampleComplexity => sample_complexity::run(settings, &mut cells),
        Study::Positivity => positivity::run(settings, &mut cells),
        Study::SobolevPde => sobolev_pde::run(settings, &mut cells),
        Study::CdfVsPdf => cdf_vs_pdf::run(settings),
        Study::Descent => descent::run(settings, &mut cells),
        Study::Text => text::run(settings, &mut cells),
        Study::Ssl => ssl::run(settings, &mut cells),
    }?;
    folder.map_or(Ok(()), |folder| findings.write(settings, &folder))?;
    Ok(Summary {
        settings: settings.clone(),
        run: out.to_owned(),
        seconds: started.elapsed().as_secs_f64(),
        figures: findings.figures,
        claims: findings.claims,
    })
}
