//! A user's matrix of costs.

use std::ops::Range;

use rayon::prelude::*;
use sobolev_core::transport::Fault;

use super::cloud::THREADED_NUMBERS;
use crate::real::Real;
use crate::simd::{LINE, vectorised};

/// Row-major. Each iteration reads all of it, so it stays in single precision if it came so.
#[derive(Debug)]
enum Entries {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

#[derive(Debug)]
pub(super) struct Matrix {
    entries: Entries,
    columns: usize,
    /// The mean size of an entry.
    pub scale: f64,
}

impl Matrix {
    /// Fails on the first row with a cost that is not finite.
    pub fn new<T: Copy + Into<f64> + Sync>(costs: &[T], columns: usize) -> Result<Self, Fault> {
        let survey = |costs: &[T]| {
            let (mut sums, mut is_single) = ([0.0; LINE], true);
            vectorised(
                #[inline(always)]
                || {
                    let (mut own, mut exact) = ([0.0; LINE], true);
                    for line in costs.chunks(LINE) {
                        own.iter_mut()
                            .zip(line)
                            .for_each(|(sum, cost)| *sum += (*cost).into().abs());
                    }
                    costs.iter().for_each(|cost| {
                        exact &= f64::from((*cost).into() as f32) == (*cost).into()
                    });
                    (sums, is_single) = (own, exact);
                },
            );
            (sums.iter().sum::<f64>(), is_single)
        };
        let parts: Vec<_> = costs.par_chunks(THREADED_NUMBERS).map(survey).collect();
        let scale = parts.iter().map(|(sum, _)| sum).sum::<f64>() / costs.len() as f64;
        if !scale.is_finite()
            && let Some(at) = costs.iter().position(|cost| !(*cost).into().is_finite())
        {
            return Err(Fault::Cost([at / columns, at % columns]));
        }
        let copies = costs
            .par_iter()
            .with_min_len(THREADED_NUMBERS)
            .map(|cost| (*cost).into());
        let entries = if parts.iter().all(|(_, is_single)| *is_single) {
            Entries::Single(copies.map(|cost| cost as f32).collect())
        } else {
            Entries::Double(copies.collect())
        };
        Ok(Self {
            entries,
            columns,
            scale,
        })
    }

    /// Whether a copy in the kernels' own form would be read faster.
    pub fn is_slow(&self, transposed: bool) -> bool {
        transposed || matches!(self.entries, Entries::Double(_))
    }

    /// Writes `factor` times the costs in these `columns` of a `row`, of the transpose if `transposed`.
    pub fn read<T: Real>(
        &self,
        transposed: bool,
        row: usize,
        columns: Range<usize>,
        factor: f64,
        output: &mut [T],
    ) {
        let (start, step) = if transposed {
            (columns.start * self.columns + row, self.columns)
        } else {
            (row * self.columns + columns.start, 1)
        };
        let output = &mut output[..columns.len()];
        match &self.entries {
            Entries::Single(entries) => scaled(&entries[start..], step, factor, output),
            Entries::Double(entries) => scaled(&entries[start..], step, factor, output),
        }
    }
}

fn scaled<E: Real, T: Real>(entries: &[E], step: usize, factor: f64, output: &mut [T]) {
    let write = move |(target, entry): (&mut T, &E)| *target = T::of((*entry).into() * factor);
    if step > 1 {
        return output
            .iter_mut()
            .zip(entries.iter().step_by(step))
            .for_each(write);
    }
    vectorised(
        #[inline(always)]
        || output.iter_mut().zip(entries).for_each(write),
    );
}
