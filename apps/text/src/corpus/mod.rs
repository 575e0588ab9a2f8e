//! The training lines.

mod lines;

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sobolev_run::{files, require_memory};

use crate::alphabet::MAX_SYMBOLS;
use crate::{Alphabet, Error};

/// Sentences of the State of the Union addresses. `data/README.md` has their origin.
const BUILT_IN: &str = include_str!("../../data/state-of-the-union.txt");
const MIN_LINES: usize = 100;
/// Lines are stored this many to an allocation. An index for each line would take more memory
/// than short lines themselves.
const PAGE_LINES: usize = 64;
/// The memory is checked each time this much more text is held.
const MEMORY_CHECK_BYTES: usize = 1 << 28;

/// The start of each line of some files, held as UTF-8 and so no larger than the files.
#[derive(Debug)]
pub struct Corpus {
    name: String,
    pages: Vec<Box<str>>,
    lines: usize,
    length: usize,
    cut_lines: usize,
    alphabet: Alphabet,
    left_out: usize,
    checksum: u32,
}

impl Corpus {
    /// Reads the first `length` characters of each line that is not blank.
    ///
    /// A folder stands for the files below it, in order of name, without hidden ones and run
    /// folders. No `paths` means the built-in corpus.
    pub fn read(
        paths: &[PathBuf],
        length: usize,
        max_symbols: Option<usize>,
    ) -> Result<Self, Error> {
        let mut builder = Builder::default();
        if paths.is_empty() {
            lines::read(BUILT_IN.as_bytes(), Path::new(""), length, |line| {
                builder.push(line)
            })?;
        }
        for path in paths {
            for file in files::below(path)? {
                lines::read(lines::open(&file)?, &file, length, |line| {
                    builder.push(line)
                })?;
            }
        }
        builder.close_page();

        let name = match paths {
            [] => "the built-in corpus".to_owned(),
            [path] => path.display().to_string(),
            [first, rest @ ..] => format!("{} (with {} more)", first.display(), rest.len()),
        };
        let counts = builder
            .counts
            .iter()
            .zip(0..)
            .filter(|(count, _)| **count > 0);
        let counts: Vec<_> = counts
            .filter_map(|(count, code)| Some((char::from_u32(code)?, *count)))
            .collect();
        let problem = match builder.lines {
            0 => Some(format!(
                "is empty: training needs at least {MIN_LINES} lines of text"
            )),
            lines @ ..MIN_LINES => Some(format!(
                "is too small: training needs at least {MIN_LINES} lines, one example on each, and it has {lines}"
            )),
            _ if max_symbols.is_none() && counts.len() >= MAX_SYMBOLS => Some(format!(
                "has {} different characters, and the limit is {}: set max_symbols",
                counts.len(),
                MAX_SYMBOLS - 1
            )),
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(Error::Corpus { name, problem });
        }
        let alphabet = Alphabet::new(counts.clone(), max_symbols.unwrap_or(MAX_SYMBOLS));
        Ok(Self {
            name,
            pages: builder.pages,
            lines: builder.lines,
            length,
            cut_lines: builder.cut_lines,
            left_out: counts
                .iter()
                .filter(|(character, _)| !alphabet.contains(*character))
                .count(),
            alphabet,
            checksum: builder.checksum.sum(),
        })
    }

    /// The number of lines.
    pub fn lines(&self) -> usize {
        self.lines
    }

    /// The number of symbols that a line is padded to.
    pub fn length(&self) -> usize {
        self.length
    }

    /// The characters.
    pub fn alphabet(&self) -> &Alphabet {
        &self.alphabet
    }

    /// A CRC-32 of the lines, which does not depend on how the files were saved.
    pub fn checksum(&self) -> u32 {
        self.checksum
    }

    /// What was read, and what of it is not trained on.
    pub fn describe(&self) -> String {
        let Self {
            name,
            lines,
            length,
            cut_lines,
            left_out,
            ..
        } = self;
        let mut text = format!(
            "Read {lines} lines with {} symbols from {name}.",
            self.alphabet.symbols()
        );
        if *cut_lines > 0 {
            text += &format!(
                " {cut_lines} are longer than --length {length}, so only their start is learned."
            );
        }
        if *left_out > 0 {
            text +=
                &format!(" The {left_out} rarest characters are over --max-symbols and become �.");
        }
        text
    }

    /// The lines at `indices`, encoded one after another.
    pub(crate) fn encode(&self, indices: impl IntoIterator<Item = usize>) -> Vec<u16> {
        let mut symbols = Vec::new();
        for index in indices {
            let page = &self.pages[index / PAGE_LINES];
            let mut ends = memchr::memchr_iter(b'\n', page.as_bytes());
            let start = (index % PAGE_LINES)
                .checked_sub(1)
                .and_then(|line| ends.nth(line))
                .map_or(0, |end| end + 1);
            symbols.extend(
                self.alphabet
                    .encode(&page[start..ends.next().unwrap_or(start)], self.length),
            );
        }
        symbols
    }

    /// Every line, encoded one after another.
    pub(crate) fn encode_all(&self) -> Vec<u16> {
        let mut symbols = vec![0; self.lines * self.length];
        let pages = symbols
            .par_chunks_mut(PAGE_LINES * self.length)
            .zip(&self.pages);
        pages.for_each(|(symbols, page)| {
            for (symbols, line) in symbols.chunks_mut(self.length).zip(page.split('\n')) {
                symbols
                    .iter_mut()
                    .zip(self.alphabet.encode(line, self.length))
                    .for_each(|(slot, symbol)| *slot = symbol);
            }
        });
        symbols
    }

    pub(crate) fn par_lines(&self) -> impl ParallelIterator<Item = &str> {
        self.pages
            .par_iter()
            .flat_map_iter(|page| page.split_terminator('\n'))
    }
}

#[derive(Default)]
struct Builder {
    pages: Vec<Box<str>>,
    page: String,
    lines: usize,
    cut_lines: usize,
    bytes: usize,
    /// How often each character occurs, by its code.
    counts: Vec<u64>,
    checksum: flate2::Crc,
}

impl Builder {
    fn push(&mut self, line: lines::Line) -> Result<(), sobolev_run::Error> {
        for code in line.text.chars().map(|character| character as usize) {
            if code >= self.counts.len() {
                self.counts.resize(code + 1, 0);
            }
            self.counts[code] += 1;
        }
        self.page.push_str(line.text);
        self.page.push('\n');
        self.lines += 1;
        self.cut_lines += usize::from(line.cut);
        if self.lines.is_multiple_of(PAGE_LINES) {
            let checks = self.bytes / MEMORY_CHECK_BYTES;
            self.close_page();
            if self.bytes / MEMORY_CHECK_BYTES > checks {
                // Pages waste some space, and the networks still need theirs.
                require_memory(
                    1.5 * self.bytes as f64,
                    "train on fewer lines or a shorter --length",
                )?;
            }
        }
        Ok(())
    }

    fn close_page(&mut self) {
        self.bytes += self.page.len();
        self.checksum.update(self.page.as_bytes());
        self.pages.push(self.page.as_str().into());
        self.page.clear();
    }
}
