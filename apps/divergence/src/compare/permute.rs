//! Random relabellings of the pooled rows, and the p-value that they give.

use std::ops::Range;

use sobolev_core::random::Key;
use sobolev_cpu::random::shuffles;

/// The true labelling, which has the number 0, and `count` random ones.
#[derive(Clone, Copy)]
pub(super) struct Labellings {
    pub key: Key,
    pub count: usize,
    pub sizes: [usize; 2],
}

impl Labellings {
    /// For the random labellings with these `numbers`.
    pub fn dealer(self, numbers: Range<usize>) -> Dealer {
        Dealer {
            labellings: self,
            wanted: vec![self.sizes[0] as u32; numbers.len()],
            numbers: numbers.start as u32..numbers.end as u32,
            dealt: 0,
        }
    }
}

/// Deals the rows to the two samples in order, so that every subset is equally likely.
pub(super) struct Dealer {
    labellings: Labellings,
    numbers: Range<u32>,
    dealt: u32,
    /// For each labelling, how many of the remaining rows go to the first sample.
    wanted: Vec<u32>,
}

impl Dealer {
    /// For each of the next `rows`, its weight under each labelling: negative in the second sample.
    pub fn deal(&mut self, rows: usize) -> Vec<f32> {
        let (Labellings { key, sizes, .. }, end) = (self.labellings, self.dealt + rows as u32);
        let mut places = shuffles(
            key,
            self.numbers.clone(),
            self.dealt..end,
            (sizes[0] + sizes[1]) as u32,
        );
        let [first, second] = [1.0 / sizes[0] as f32, -1.0 / sizes[1] as f32].map(f32::to_bits);
        for row in places.chunks_mut(self.wanted.len()) {
            for (place, wanted) in row.iter_mut().zip(&mut self.wanted) {
                let is_first = place < wanted;
                (*place, *wanted) = (
                    if is_first { first } else { second },
                    *wanted - u32::from(is_first),
                );
            }
        }
        self.dealt = end;
        places.into_iter().map(f32::from_bits).collect()
    }

    /// As [`deal`](Self::deal) for all rows, with their weights summed in their `places` of `count`.
    pub fn deal_merged(mut self, places: &[usize], count: usize) -> Vec<f32> {
        if count == places.len() {
            return self.deal(count);
        }
        let (width, sizes) = (self.wanted.len(), self.labellings.sizes);
        let (mut firsts, mut totals) = (vec![0_u32; count * width], vec![0; count]);
        for places in places.chunks(1_024) {
            for (labels, place) in self.deal(places.len()).chunks(width).zip(places) {
                totals[*place] += 1;
                firsts[place * width..]
                    .iter_mut()
                    .zip(labels)
                    .for_each(|(first, label)| *first += u32::from(*label > 0.0));
            }
        }
        let weight = |(at, first): (usize, u32)| {
            (f64::from(first) / sizes[0] as f64
                - f64::from(totals[at / width] - first) / sizes[1] as f64) as f32
        };
        firsts.into_iter().enumerate().map(weight).collect()
    }
}

/// The p-value of relabelling 0, from one or more statistics of every relabelling.
///
/// Each relabelling is scored by its best rank under any statistic, and then by how far that
/// statistic stands out. All are treated alike, so the test is exact however many there are.
pub(super) fn p_value(statistics: &[Vec<f64>]) -> f64 {
    let count = statistics[0].len();
    let mut scores = vec![(0, f64::NEG_INFINITY); count];
    for values in statistics {
        let mut sorted = values.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let typical = sorted[count / 2].abs().max(f64::MIN_POSITIVE);
        for (score, value) in scores.iter_mut().zip(values) {
            let own = (
                sorted.partition_point(|other| *other < value - TIE * value.abs()),
                value / typical,
            );
            *score = if own > *score { own } else { *score };
        }
    }
    let (rank, size) = scores[0];
    let as_extreme = scores
        .iter()
        .filter(|score| **score >= (rank, size - TIE * size.abs()));
    as_extreme.count() as f64 / count as f64
}

/// Statistics this close are equal but for rounding, and count against the difference.
const TIE: f64 = 1e-4;
