//! Lines from a generator.

use std::path::Path;

use burn::tensor::Device;
use sobolev_burn::{Backend, ops};
use sobolev_core::random::Key;
use sobolev_run::Checkpoint;

use crate::alphabet::MAX_SYMBOLS;
use crate::game::TextModel;
use crate::{Alphabet, Architecture, Error, Generator};

/// Lines are generated this many at a time, or fewer if a layer would have more numbers than
/// `CHUNK_NUMBERS`. Only the sizes decide, so a shorter list is the start of a longer one.
const CHUNK: usize = 64;
const CHUNK_NUMBERS: usize = 1 << 22;
const FIRST_LINES: usize = 12;

/// A trained generator with its alphabet.
#[derive(Debug)]
pub struct Sampler {
    generator: Generator,
    sizes: Architecture,
    alphabet: Alphabet,
    device: Device,
}

impl Sampler {
    /// Loads the generator of a run folder or checkpoint file.
    pub fn open(run: &Path, backend: Backend) -> Result<Self, Error> {
        Self::of(&Checkpoint::read(run)?, backend)
    }

    /// Loads the generator of a checkpoint.
    pub fn of(checkpoint: &Checkpoint, backend: Backend) -> Result<Self, Error> {
        let device = backend.open()?;
        let TextModel {
            architecture: sizes,
            alphabet,
            ..
        } = checkpoint.model()?;
        let possible = sizes.length > 0
            && sizes.hidden > 0
            && sizes.symbols == alphabet.symbols()
            && sizes.symbols <= MAX_SYMBOLS
            && sizes.weights()[1] <= checkpoint.numbers() as f64;
        if !possible {
            return Err(checkpoint.impossible().into());
        }
        let generator = checkpoint.load_generator(Generator::new(sizes, Key::new(0), &device))?;
        Ok(Self {
            generator,
            sizes,
            alphabet,
            device,
        })
    }

    /// Endless lines, without padding. The same `seed` gives the same lines.
    pub fn lines(&self, seed: u64) -> impl Iterator<Item = Result<String, Error>> {
        let lines = symbols(&self.generator, self.sizes, Key::new(seed), &self.device);
        lines.map(|line| Ok(self.alphabet.decode(&line?)))
    }
}

/// Endless lines of the likeliest symbol at each position.
pub(crate) fn symbols(
    generator: &Generator,
    sizes: Architecture,
    key: Key,
    device: &Device,
) -> impl Iterator<Item = Result<Vec<u16>, sobolev_run::Error>> {
    let Architecture {
        length,
        symbols,
        hidden,
        ..
    } = sizes;
    let lines = (CHUNK_NUMBERS / (length * symbols.max(hidden))).clamp(1, CHUNK);
    // Most users want a few lines, which need not wait for a whole chunk.
    let head = FIRST_LINES.min(lines);
    let start = [(0, 0..head), (0, head..lines)]
        .into_iter()
        .filter(|(_, part)| !part.is_empty());
    start
        .chain((1..).map(move |chunk| (chunk, 0..lines)))
        .flat_map(move |(chunk, part)| {
            let noise = generator.noise(
                part.len(),
                key.child(chunk).starting_at(part.start as u32),
                device,
            );
            match ops::largest_places(generator.preferences(noise)) {
                Ok(places) => {
                    let symbol = |place: &Option<usize>| {
                        place
                            .map(|place| place as u16)
                            .ok_or(sobolev_run::Error::NotFiniteSample)
                    };
                    places
                        .chunks(length)
                        .map(|line| line.iter().map(symbol).collect())
                        .collect()
                }
                Err(error) => vec![Err(error.into())],
            }
        })
}
