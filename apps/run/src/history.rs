//! The values logged at each step, in memory and in `metrics.jsonl`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Error, RunFolder};

pub(crate) const FILE: &str = "metrics.jsonl";

/// Named values at one step.
pub type Metrics = BTreeMap<String, f32>;

#[derive(Serialize, Deserialize)]
struct Line {
    step: u64,
    #[serde(flatten)]
    metrics: Metrics,
}

/// Every value logged so far.
#[derive(Debug)]
pub struct History {
    series: BTreeMap<String, Vec<(u64, f32)>>,
    path: PathBuf,
    file: File,
}

impl History {
    /// Reads the log up to `step`. Later lines come from steps that no checkpoint kept and that are
    /// about to be taken again, so they are cut off, along with any half-written one.
    pub(crate) fn open(folder: &RunFolder, step: u64) -> Result<Self, Error> {
        let path = folder.path().join(FILE);
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path);
        let file = file.map_err(Error::io("open", &path))?;
        let mut reader = BufReader::new(file.try_clone().map_err(Error::io("open", &path))?);
        let mut history = Self {
            series: BTreeMap::new(),
            path: path.clone(),
            file,
        };

        let (mut text, mut kept, mut last) = (Vec::new(), 0, 0);
        for number in 1.. {
            text.clear();
            reader
                .read_until(b'\n', &mut text)
                .map_err(Error::io("read", &path))?;
            if last >= step || !text.ends_with(b"\n") {
                break;
            }
            if !text.trim_ascii().is_empty() {
                let line: Line = serde_json::from_slice(&text).map_err(|_| {
                    Error::file(
                        &path,
                        format!("line {number} is damaged: mend or delete it"),
                    )
                })?;
                if line.step > step {
                    break;
                }
                last = line.step;
                history.remember(line);
            }
            kept += text.len() as u64;
        }
        // Through a handle of its own: Windows does not shorten a file opened for appending.
        let shortened = File::options()
            .write(true)
            .open(&path)
            .and_then(|file| file.set_len(kept));
        shortened.map_err(Error::io("write", &path))?;
        Ok(history)
    }

    /// Whether the run in `folder` has logged a step.
    pub(crate) fn exists(folder: &RunFolder) -> bool {
        folder
            .path()
            .join(FILE)
            .metadata()
            .is_ok_and(|log| log.len() > 0)
    }

    pub(crate) fn append(&mut self, step: u64, metrics: Metrics) -> Result<(), Error> {
        let line = Line { step, metrics };
        let mut text = serde_json::to_vec(&line).map_err(|cause| Error::file(&self.path, cause))?;
        text.push(b'\n');
        self.file
            .write_all(&text)
            .map_err(Error::io("write", &self.path))?;
        self.remember(line);
        Ok(())
    }

    /// Puts the log on disk, so that it never ends before the checkpoint that follows.
    pub(crate) fn sync(&self) -> Result<(), Error> {
        self.file
            .sync_data()
            .map_err(Error::io("write", &self.path))
    }

    fn remember(&mut self, line: Line) {
        for (name, value) in line.metrics {
            self.series
                .entry(name)
                .or_default()
                .push((line.step, value));
        }
    }

    pub(crate) fn last_step(&self) -> u64 {
        let ends = self.series.values().filter_map(|series| series.last());
        ends.map(|(step, _)| *step).max().unwrap_or(0)
    }

    /// The steps at which `name` was logged, with its values.
    pub fn series(&self, name: &str) -> &[(u64, f32)] {
        self.series.get(name).map_or(&[], Vec::as_slice)
    }

    /// The lowest value of `name`, with the last step that had it.
    pub fn lowest(&self, name: &str) -> Option<(u64, f32)> {
        self.series(name)
            .iter()
            .rev()
            .copied()
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The mean of the last `count` values of `name`, if it has any.
    pub fn recent_mean(&self, name: &str, count: usize) -> Option<f32> {
        let recent = self.series(name).rchunks(count).next()?;
        let total: f64 = recent.iter().map(|(_, value)| f64::from(*value)).sum();
        Some((total / recent.len() as f64) as f32)
    }
}
