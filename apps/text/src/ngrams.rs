//! Character n-grams: their frequencies, and a chain that samples from them.

use std::collections::BTreeMap;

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
    pub fn count(lines: impl IntoIterator<Item: AsRef<[u16]>>) -> Self {
        let mut counts = HashMap::<[u16; 4], u64>::default();
        for line in lines {
            for gram in line.as_ref().array_windows() {
                *counts.entry(*gram).or_default() += 1;
            }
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

/// The two symbols before a position. `None` is the time before a line's start.
type Context = [Option<u16>; 2];

/// A chain that draws each symbol as it follows the two before it in some lines.
pub(crate) struct TrigramChain(HashMap<Context, BTreeMap<u16, usize>>);

impl TrigramChain {
    pub fn fit(lines: impl IntoIterator<Item: AsRef<[u16]>>) -> Self {
        let mut followers = HashMap::<Context, BTreeMap<u16, usize>>::default();
        for line in lines {
            let mut context = [None; 2];
            for symbol in line.as_ref() {
                *followers
                    .entry(context)
                    .or_default()
                    .entry(*symbol)
                    .or_default() += 1;
                context = [context[1], Some(*symbol)];
            }
        }
        Self(followers)
    }

    pub fn line(&self, length: usize, key: Key, sample: u32) -> Vec<u16> {
        let mut context = [None; 2];
        let next = |position| {
            let draw = |followers: &BTreeMap<u16, usize>| {
                let (target, mut passed) =
                    (key.below(sample, position, followers.values().sum()), 0);
                followers.iter().find_map(|(symbol, count)| {
                    passed += count;
                    (passed > target).then_some(*symbol)
                })
            };
            // A pair seen only at the very end of lines has no follower.
            let symbol = self.0.get(&context).and_then(draw).unwrap_or(PAD);
            context = [context[1], Some(symbol)];
            symbol
        };
        (0..length as u32).map(next).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn js4(a: &[u16], b: &[u16]) -> f64 {
        FourGrams::count(a.chunks(5)).divergence(&FourGrams::count(b.chunks(5)))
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
        let chain = TrigramChain::fit(lines.chunks(5));
        let generated = (0..100).map(|sample| chain.line(5, Key::new(0), sample));
        let distinct: std::collections::BTreeSet<_> = generated.collect();
        let expected = [
            [1, 3, 4, 5, 6],
            [1, 3, 4, 7, 8],
            [2, 3, 4, 5, 6],
            [2, 3, 4, 7, 8],
        ];
        assert!(distinct.into_iter().eq(expected));
    }
}
