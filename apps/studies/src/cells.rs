//! A study's independent pieces of work, saved as they are done.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use sobolev_run::team::{self, Sharing};
use sobolev_run::{Metrics, Observer, RunFolder, Start};

use crate::Error;

pub(crate) struct Cells<'a> {
    pub path: &'a Path,
    /// Only rank 0 has it.
    pub folder: Option<&'a RunFolder>,
    pub observer: &'a mut dyn Observer,
    pub stop: &'a AtomicBool,
}

/// Lets a cell's work end early.
#[derive(Clone, Copy)]
pub(crate) struct Stop<'a>(&'a AtomicBool);

impl Stop<'_> {
    pub fn check(self) -> Result<(), Error> {
        if self.0.load(Ordering::Relaxed) {
            Err(Error::Stopped)
        } else {
            Ok(())
        }
    }

    /// `work` for each of `count` draws, on all threads and in order.
    pub fn draws<R: Send>(
        self,
        count: usize,
        work: impl Fn(u64) -> Result<R, Error> + Sync,
    ) -> Result<Vec<R>, Error> {
        (0..count as u64)
            .into_par_iter()
            .map(|draw| self.check().and_then(|()| work(draw)))
            .collect()
    }
}

impl Cells<'_> {
    /// As [`compute`](Self::compute), for cells that each train into a run folder of their own,
    /// and go on from its checkpoint. `train` returns `None` if it was stopped.
    pub fn train<C, R: Serialize + DeserializeOwned>(
        &mut self,
        cells: &[C],
        name: impl Fn(&C) -> String,
        train: impl Fn(&C, &Path, Start, &AtomicBool) -> Result<Option<R>, Error>,
    ) -> Result<Vec<R>, Error> {
        let runs = self.path.join("runs");
        self.compute(cells, &name, |cell, stop| {
            stop.check()?;
            let run = runs.join(name(cell));
            train(cell, &run, Start::at(&run), stop.0)?.ok_or(Error::Stopped)
        })
    }

    /// The result of each of `cells`: the saved one, or else `work`'s. A result must depend only on
    /// its cell and the study's settings.
    pub fn compute<C, R: Serialize + DeserializeOwned>(
        &mut self,
        cells: &[C],
        name: impl Fn(&C) -> String,
        work: impl Fn(&C, Stop) -> Result<R, Error>,
    ) -> Result<Vec<R>, Error> {
        let file = |index: usize| format!("cells/{}.json", name(&cells[index]));
        let from_rank = |rank, bytes| team::broadcast(Sharing::Cells, rank, bytes);
        // A cell that is missing or damaged is only work to do again.
        let saved = |index| {
            let bytes = self
                .folder
                .and_then(|_| fs::read(self.path.join(file(index))).ok());
            serde_json::from_slice(&from_rank(0, bytes.unwrap_or_default())).ok()
        };
        let mut results: Vec<Option<R>> = (0..cells.len()).map(saved).collect();
        let missing = Vec::from_iter((0..cells.len()).filter(|index| results[*index].is_none()));
        let ([rank, ranks], mut done) = (
            team::place(Sharing::Cells),
            (cells.len() - missing.len()) as u64,
        );
        self.observer.started(done, cells.len() as u64);
        for round in missing.chunks(ranks) {
            // No bytes tell the others that this rank was stopped.
            let mut own = match round
                .get(rank)
                .map(|index| work(&cells[*index], Stop(self.stop)))
            {
                None | Some(Err(Error::Stopped)) => Vec::new(),
                Some(result) => serde_json::to_vec(&result?).expect("results are plain data"),
            };
            for (owner, index) in round.iter().enumerate() {
                let bytes = from_rank(
                    owner,
                    if owner == rank {
                        std::mem::take(&mut own)
                    } else {
                        Vec::new()
                    },
                );
                if !bytes.is_empty() {
                    let read = serde_json::from_slice(&bytes);
                    results[*index] = Some(read.map_err(|_| {
                        sobolev_run::Error::file(
                            &self.path.join(file(*index)),
                            "its result is not finite",
                        )
                    })?);
                    self.folder
                        .map_or(Ok(()), |folder| folder.write(&file(*index), &bytes))?;
                    done += 1;
                    self.observer.stepped(done, &Metrics::new());
                }
            }
            if round.iter().any(|index| results[*index].is_none()) {
                return Err(Error::Stopped);
            }
        }
        self.observer.finished();
        Ok(results.into_iter().flatten().collect())
    }
}
