//! Random relabellings of the pooled rows, and the p-value that they give.

use sobolev_core::random::Key;

/// Deals the rows to the two samples in order. Relabelling 0 is the true one.
#[derive(Clone, Copy)]
pub(super) struct Dealer {
    key: Key,
    index: u32,
    rows: usize,
    dealt: usize,
    /// How many of the remaining rows go to the first sample.
    wanted: usize,
}

impl Dealer {
    pub fn new(key: Key, index: usize, [first, second]: [usize; 2]) -> Self {
        Self {
            key,
            index: index as u32,
            rows: first + second,
            dealt: 0,
            wanted: first,
        }
    }

    /// Whether the next row goes to the first sample. Every subset is equally likely.
    pub fn deal(&mut self) -> bool {
        let place = if self.index == 0 {
            0
        } else {
            self.key
                .below(self.index, self.dealt as u32, self.rows - self.dealt)
        };
        let first = place < self.wanted;
        (self.dealt, self.wanted) = (self.dealt + 1, self.wanted - usize::from(first));
        first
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
const TIE: f64 = 1e-6;
