//! Which study to run, and how large.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sobolev_burn::Backend;
use sobolev_run::settings::within;

/// An experiment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Study {
    /// How fast the Sinkhorn divergence between two samples of one law falls with their size.
    SampleComplexity,
    /// Whether it is positive between a measure and a small change of it.
    Positivity,
    /// The optimal Sobolev critic between two Gaussians.
    SobolevPde,
    /// Sobolev, Fisher and Wasserstein as two supports move apart.
    CdfVsPdf,
    /// Particles that follow the Sobolev critic, beside Sinkhorn and MMD flows.
    Descent,
    /// JS-4 of text GANs by loss, measure, critic and curriculum.
    Text,
    /// A classifier's error by constraint and number of labels.
    Ssl,
}

/// How much work a study does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Size {
    /// Minutes at most, on two cores.
    Quick,
    /// As in the paper.
    Paper,
}

impl fmt::Display for Study {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Everything that decides a study's results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Which one.
    pub study: Study,
    /// How large.
    pub size: Size,
    /// The source of all randomness.
    pub seed: u64,
    /// Random draws for each figure, in place of the size's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draws: Option<usize>,
    /// What a study that trains reads. `None` means the built-in data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<PathBuf>,
    /// The steps in each of its runs, in place of the size's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<u64>,
    /// Where it trains. `None` means `cpu`. It may change when a study goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
}

impl Settings {
    /// `runs/NAME-SIZE`, with the seed, the draws and the steps where they are not the usual ones.
    pub fn default_folder(&self) -> PathBuf {
        let unusual = [
            ("seed", Some(self.seed).filter(|seed| *seed > 0)),
            ("draws", self.draws.map(|draws| draws as u64)),
            ("steps", self.steps),
        ];
        let suffix: String = unusual
            .into_iter()
            .filter_map(|(name, value)| Some(format!("-{name}-{}", value?)))
            .collect();
        Path::new("runs").join(format!("{}-{}{suffix}", self.study, self.size))
    }

    /// Checks the limits, and makes the data's path absolute.
    pub(crate) fn resolved(&self) -> Result<Self, sobolev_run::Error> {
        let (study, trains) = (self.study, matches!(self.study, Study::Text | Study::Ssl));
        let refuse = |cause| Err(sobolev_run::Error::Settings(cause));
        within("seed", self.seed, 0..1 << 62, "below 2^62")?;
        within(
            "draws",
            self.draws.unwrap_or(2),
            2..=1_000_000,
            "from 2 to 1000000",
        )?;
        within(
            "steps",
            self.steps.unwrap_or(1),
            1..=10_000_000,
            "from 1 to 10000000",
        )?;
        if self.draws.is_some() && !matches!(study, Study::SampleComplexity | Study::Positivity) {
            return refuse(format!("{study} has no draws to set"));
        } else if !trains && (self.data.is_some() || self.steps.is_some() || self.backend.is_some())
        {
            return refuse(format!("{study} has no data, steps or backend to set"));
        } else if trains && self.size == Size::Paper && self.data.is_none() {
            let data = if study == Study::Text {
                "the One Billion Word Benchmark"
            } else {
                "CIFAR-10's binary files"
            };
            return refuse(format!(
                "at the paper's size, {study} needs --data with {data}"
            ));
        }
        let found = |path: &PathBuf| {
            path.canonicalize()
                .map_err(sobolev_run::Error::io("read", path))
        };
        Ok(Self {
            data: self.data.as_ref().map(found).transpose()?,
            ..self.clone()
        })
    }

    pub(crate) fn by_size<T>(&self, quick: T, paper: T) -> T {
        match self.size {
            Size::Quick => quick,
            Size::Paper => paper,
        }
    }
}
