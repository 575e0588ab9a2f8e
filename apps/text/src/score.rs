//! How good generated lines are: JS-4 with its two yardsticks, and copying.

use foldhash::HashSet;
use rayon::prelude::*;
use sobolev_core::random::Key;

use crate::Corpus;
use crate::ngrams::{FourGrams, TrigramChain};

/// JS-4 depends on both counts. These are the ones that published figures use.
const SAMPLES: usize = 640;
const MAX_REFERENCE: usize = 100_000;

/// The reference lines of a corpus. They do not depend on the run's seed.
#[derive(Debug)]
pub(crate) struct Scorer {
    reference: FourGrams,
    /// The number of lines to score: fewer than usual if the corpus cannot spare as many.
    pub samples: usize,
    pub reference_lines: usize,
    /// The JS-4 of real lines held out of the reference.
    pub floor: f32,
    /// The JS-4 of a character-trigram chain fitted to the reference.
    pub trigram: f32,
}

impl Scorer {
    pub fn new(corpus: &Corpus) -> Self {
        let (key, length) = (Key::new(0), corpus.length());
        let samples = SAMPLES.min(corpus.lines() / 2);
        let chosen = choose(corpus.lines(), samples + MAX_REFERENCE, key.child(0));
        let (held_out, kept) = chosen.split_at(samples);
        // In order, the lines are read from memory as they lie.
        let mut kept = kept.to_vec();
        kept.sort_unstable();
        let lines = || {
            kept.chunks(256)
                .map(|indices| corpus.encode(indices.iter().copied()))
        };
        let (reference, chain) = rayon::join(
            || FourGrams::count(lines(), length),
            || TrigramChain::fit(lines(), length),
        );
        let chained = (0..samples as u32).map(|sample| chain.line(length, key.child(1), sample));
        Self {
            floor: FourGrams::count([corpus.encode(held_out.iter().copied())], length)
                .divergence(&reference) as f32,
            trigram: FourGrams::count(chained, length).divergence(&reference) as f32,
            reference,
            samples,
            reference_lines: kept.len(),
        }
    }

    pub fn js4(&self, lines: &[Vec<u16>]) -> f32 {
        FourGrams::count(lines, lines[0].len()).divergence(&self.reference) as f32
    }
}

/// Up to `count` different numbers below `total`, in random order: the start of a Fisher–Yates
/// shuffle that stores only what has moved.
fn choose(total: usize, count: usize, key: Key) -> Vec<usize> {
    let mut moved = foldhash::HashMap::<usize, usize>::default();
    let mut draw = |place: usize| {
        let other = place + key.below(place as u32, 0, total - place);
        let here = moved.remove(&place).unwrap_or(place);
        if other == place {
            here
        } else {
            moved.insert(other, here).unwrap_or(other)
        }
    };
    (0..count.min(total)).map(&mut draw).collect()
}

/// The share of `samples` that equal a training line.
pub(crate) fn copied_share(samples: &[String], corpus: &Corpus) -> f32 {
    let distinct: HashSet<&str> = samples.iter().map(String::as_str).collect();
    let copied: HashSet<&str> = corpus
        .par_lines()
        .filter(|line| distinct.contains(line))
        .collect();
    let copies = samples
        .iter()
        .filter(|sample| copied.contains(sample.as_str()));
    copies.count() as f32 / samples.len() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choosing_everything_is_a_permutation() {
        let mut chosen = choose(1_000, 5_000, Key::new(2));
        assert!(!chosen.is_sorted());
        chosen.sort_unstable();
        assert!(chosen.into_iter().eq(0..1_000));
    }

    #[test]
    fn every_copy_counts_and_nothing_else() {
        let corpus = Corpus::read(&[], 32, None).unwrap();
        let line = corpus.alphabet().decode(&corpus.encode([4_321]));
        let samples = [line.clone(), line[1..].to_owned(), line, String::new()];
        assert_eq!(copied_share(&samples, &corpus), 0.5);
    }
}
