//! Character n-grams: their frequencies, and a chain that samples from them.

use foldhash::HashMap;
use sobolev_core::random::Key;

use crate::alphabet::PAD;

/// The sorted counts of the n-grams that end at each position of a line but the first `skipped`.
/// `extend` packs one more symbol into an n-gram, which is 0 at a line's start.
fn tally(
    texts: impl IntoIterator<Item: AsRef<[u16]>>,
    length: usize,
    skipped: usize,
    extend: impl Fn(u64, u16) -> u64,
) -> Vec<(u64, u64)> {
    let mut counts = HashMap::<u64, u64>::default();
    for text in texts {
        for line in text.as_ref().chunks(length) {
            let mut gram = line[..skipped]
                .iter()
                .fold(0, |gram, symbol| extend(gram, *symbol));
            for symbol in &line[skipped..] {
                gram = extend(gram, *symbol);
                *counts.entry(gram).or_default() += 1;
            }
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|(gram, _)| *gram);
    counts
}

/// How often each 4-gram occurs within lines, padding included.
#[derive(Debug)]
pub(crate) struct FourGrams {
    /// Sorted, so that sums over it have one order.
    counts: Vec<(u64, u64)>,
    total: f64,
}

impl FourGrams {
    /// Each of `texts` is some lines of this `length`.
    pub fn count(texts: impl IntoIterator<Item: AsRef<[u16]>>, length: usize) -> Self {
        let counts = tally(texts, length, 3, |gram, symbol| {
            gram << 16 | u64::from(symbol)
        });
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

/// The bits for a symbol plus 1. 0 is the time before a line's start.
const BITS: u32 = 17;

fn trigram(before: u64, symbol: u16) -> u64 {
    (before << BITS | (u64::from(symbol) + 1)) % (1 << (3 * BITS))
}

/// A chain that draws each symbol as it follows the two before it in some lines. It holds each
/// trigram with the count of all that come before it, and then the count of all.
pub(crate) struct TrigramChain(Vec<(u64, u64)>);

impl TrigramChain {
    pub fn fit(texts: impl IntoIterator<Item: AsRef<[u16]>>, length: usize) -> Self {
        let (mut counts, mut total) = (tally(texts, length, 0, trigram), 0);
        counts.push((u64::MAX, 0));
        for (_, count) in &mut counts {
            (*count, total) = (total, total + *count);
        }
        Self(counts)
    }

    pub fn line(&self, length: usize, key: Key, sample: u32) -> Vec<u16> {
        let mut last = 0;
        let next = |position| {
            let [first, end] = [0, u16::MAX].map(|symbol| trigram(last, symbol));
            let first = self.0.partition_point(|(gram, _)| *gram < first);
            let followers = &self.0[first..=self.0.partition_point(|(gram, _)| *gram <= end)];
            // A pair seen only at the very end of lines has no follower.
            let symbol = match followers {
                [(_, before), .., (_, after)] => {
                    let target =
                        before + key.below(sample, position, (after - before) as usize) as u64;
                    let (gram, _) =
                        followers[followers.partition_point(|(_, before)| *before <= target) - 1];
                    (gram % (1 << BITS) - 1) as u16
                }
                _ => PAD,
            };
            last = trigram(last, symbol);
            symbol
        };
        (0..length as u32).map(next).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn js4(a: &[u16], b: &[u16]) -> f64 {
        FourGrams::count([a], 5).divergence(&FourGrams::count([b], 5))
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
        let chain = TrigramChain::fit([lines], 5);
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
