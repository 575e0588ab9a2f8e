//! Characters as numbered symbols.

use serde::{Deserialize, Serialize};

/// The symbol that fills a line out to its length.
pub(crate) const PAD: u16 = 0;
/// Symbols are `u16`.
pub(crate) const MAX_SYMBOLS: usize = 1 << 16;
/// Stands for the characters that a capped alphabet leaves out.
const OTHER: char = char::REPLACEMENT_CHARACTER;

/// The characters of a corpus, in order. Symbol 0 is the padding, and symbol i + 1 is character i.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Alphabet {
    characters: Vec<char>,
    /// The symbols of the first characters of Unicode, which most text is made of.
    common: Vec<u16>,
}

impl Alphabet {
    /// The most frequent characters that fit in `max_symbols`, with the padding and, if some are
    /// left out, their stand-in.
    pub(crate) fn new(mut counts: Vec<(char, u64)>, max_symbols: usize) -> Self {
        if counts.len() + 1 > max_symbols {
            counts.retain(|(character, _)| *character != OTHER);
            counts.sort_by_key(|&(character, count)| (std::cmp::Reverse(count), character));
            counts.truncate(max_symbols - 2);
            counts.push((OTHER, 0));
        }
        let mut characters: Vec<_> = counts.into_iter().map(|(character, _)| character).collect();
        characters.sort_unstable();
        Self::of(characters)
    }

    fn of(characters: Vec<char>) -> Self {
        let mut alphabet = Self {
            characters,
            common: Vec::new(),
        };
        alphabet.common = ('\0'..'\u{800}')
            .map(|character| alphabet.symbol(character))
            .collect();
        alphabet
    }

    fn symbol(&self, character: char) -> u16 {
        self.common
            .get(character as usize)
            .copied()
            .unwrap_or_else(|| {
                let index = self
                    .characters
                    .binary_search(&character)
                    .or_else(|_| self.characters.binary_search(&OTHER));
                index.map_or(PAD, |index| (index as u16).wrapping_add(1))
            })
    }

    /// The number of symbols, with the padding.
    pub fn symbols(&self) -> usize {
        self.characters.len() + 1
    }

    pub(crate) fn contains(&self, character: char) -> bool {
        self.characters.binary_search(&character).is_ok()
    }

    /// The first `length` symbols of `line`, padded on the right.
    pub(crate) fn encode(&self, line: &str, length: usize) -> impl Iterator<Item = u16> {
        line.chars()
            .map(|character| self.symbol(character))
            .chain(std::iter::repeat(PAD))
            .take(length)
    }

    /// The line that `symbols` spell. It ends at the first padding.
    pub(crate) fn decode(&self, symbols: &[u16]) -> String {
        let character = |symbol: &u16| self.characters.get(usize::from(symbol.checked_sub(1)?));
        symbols.iter().map_while(character).collect()
    }
}

impl From<String> for Alphabet {
    fn from(characters: String) -> Self {
        Self::of(characters.chars().collect())
    }
}

impl From<Alphabet> for String {
    fn from(alphabet: Alphabet) -> Self {
        alphabet.characters.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capped_alphabet_keeps_the_most_frequent_characters() {
        let counts = vec![('a', 1), ('語', 9), ('c', 5), ('d', 2)];
        for (cap, expected) in [(5, "a語cd"), (4, "�語c�")] {
            let alphabet = Alphabet::new(counts.clone(), cap);
            let symbols: Vec<_> = alphabet.encode("a語cd", 6).collect();
            assert_eq!(alphabet.symbols(), cap);
            assert_eq!(symbols[4..], [PAD; 2]);
            assert_eq!(alphabet.decode(&symbols), expected);
        }
    }
}
