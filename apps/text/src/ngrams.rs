//! Character n-grams: their frequencies, and a chain that samples from them.

use foldhash::HashMap;
use sobolev_core::random::Key;

use crate::alphabet::PAD;

/// How often each 4-gram occurs within lines, padding included.
#[derive(Debug)]
pub(crate) struct FourGrams {
    /// Sorted, so that sums over it have one order.
    counts: Vec<([u16; 4], u64)>,
    total: f64,
}

impl FourGrams {
    /// Counts lines of `length` symbols that stand one after another.
    pub fn count(lines: &[u16], length: usize) -> Self {
        let mut counts = HashMap::<[u16; 4], u64>::default();
        for gram in lines.chunks(length).flat_map(<[u16]>::array_windows) {
            *counts.entry(*gram).or_default() += 1;
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_unstable();
        Self {
            total: counts.iter().map(|(_, count)| count).sum::<u64>() as f64,
            counts,
        }
    }

    /// The Jensen–Shannon divergence in bits, unsmoothed. It takes time in the size of `self`.
    pub fn divergence(&self, other: &Self) -> f64 {
        // An n-gram on one side only adds half its mass, so two disjoint laws give 1. Each shared
        // n-gram takes something off that.
        let shared = self.counts.iter().filter_map(|(gram, count)| {
            let index = other
                .counts
                .binary_search_by_key(gram, |(gram, _)| *gram)
                .ok()?;
            let (p, q) = (
                *count as f64 / self.total,
                other.counts[index].1 as f64 / other.total,
            );
            Some(p * (p / (p + q)).log2() + q * (q / (p + q)).log2())
        });
        (1.0 + shared.sum::<f64>() / 2.0).max(0.0)
    }
}

/// `count` lines from a chain that draws each symbol as it follows the two before it in `lines`.
pub(crate) fn trigram_chain(lines: &[u16], length: usize, count: usize, key: Key) -> Vec<u16> {
    // `None` is the time before a line's start.
    const START: [Option<u16>; 2] = [None; 2];
    let mut followers = HashMap::<[Option<u16>; 2], Vec<u16>>::default();
    for line in lines.chunks(length) {
        let mut context = START;
        for symbol in line {
            followers.entry(context).or_default().push(*symbol);
            context = [context[1], Some(*symbol)];
        }
    }
    let mut generated = Vec::with_capacity(count * length);
    for sample in 0..count as u32 {
        let mut context = START;
        for position in 0..length as u32 {
            // A pair seen only at the very end of lines has no follower.
            let draw = |options: &Vec<u16>| options[key.below(sample, position, options.len())];
            let symbol = followers.get(&context).map_or(PAD, draw);
            generated.push(symbol);
            context = [context[1], Some(symbol)];
        }
    }
    generated
}

#[cfg(test)]
mod tests {
    use super::*;

    fn js4(a: &[u16], b: &[u16]) -> f64 {
        FourGrams::count(a, 5).divergence(&FourGrams::count(b, 5))
    }

    #[test]
    fn the_divergence_has_its_closed_forms() {
        assert_eq!(js4(&[1, 2, 3, 4, 5], &[1, 2, 3, 4, 5]), 0.0);
        assert_eq!(js4(&[1, 2, 3, 4, 5], &[5, 4, 3, 2, 1]), 1.0);
        // (1, 0) against (½, ½): H(¾, ¼) − ½.
        let expected = -(0.75 * 0.75_f64.log2() + 0.25 * 0.25_f64.log2()) - 0.5;
        assert!((js4(&[1; 5], &[1, 1, 1, 1, 2]) - expected).abs() < 1e-12);
        assert!((js4(&[1, 1, 1, 1, 2], &[1; 5]) - expected).abs() < 1e-12);
    }

    #[test]
    fn no_n_gram_spans_two_lines() {
        assert_eq!(js4(&[1, 1, 1, 1, 1, 2, 2, 2, 2, 2], &[1, 1, 1, 2, 2]), 1.0);
    }

    #[test]
    fn the_chain_remembers_two_symbols_and_no_more() {
        let lines = [1, 3, 4, 5, 6, 2, 3, 4, 7, 8];
        let generated = trigram_chain(&lines, 5, 100, Key::new(0));
        let distinct: std::collections::BTreeSet<_> = generated.chunks(5).collect();
        let expected = [
            [1, 3, 4, 5, 6],
            [1, 3, 4, 7, 8],
            [2, 3, 4, 5, 6],
            [2, 3, 4, 7, 8],
        ];
        assert!(distinct.into_iter().eq(&expected));
    }
}
