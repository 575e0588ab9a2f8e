//! Rows from a generator.

use std::path::Path;

use burn::tensor::Device;
use rayon::prelude::*;
use sobolev_burn::Backend;
use sobolev_core::random::Key;
use sobolev_run::Checkpoint;

use crate::decoder::Decoder;
use crate::game::SinkhornModel;
use crate::{Architecture, Error, Form, Perceptron};

/// Rows are generated this many at a time, so a shorter list is the start of a longer one.
const CHUNK: usize = 256;

/// A trained generator with the form of its samples.
#[derive(Debug)]
pub struct Sampler {
    source: Source,
    form: Form,
}

impl Sampler {
    /// Loads the generator of a run folder or checkpoint file.
    pub fn open(run: &Path, backend: Backend) -> Result<Self, Error> {
        Self::of(&Checkpoint::read(run)?, backend)
    }

    /// Loads the generator of a checkpoint.
    pub fn of(checkpoint: &Checkpoint, backend: Backend) -> Result<Self, Error> {
        let (device, model): (_, SinkhornModel) = (backend.open()?, checkpoint.model()?);
        let sizes = model.architecture;
        let possible = model.form.is_whole()
            && sizes.dimension == model.form.dimension()
            && sizes.latent.min(sizes.hidden).min(sizes.layers) > 0
            && sizes.weights(sizes.latent) <= checkpoint.numbers() as f64;
        if !possible {
            return Err(checkpoint.impossible().into());
        }
        let generator = checkpoint.load_generator(sizes.generator(Key::new(0), &device))?;
        Ok(Self {
            source: Source::new(generator, &model, &device)?,
            form: model.form,
        })
    }

    /// What the rows stand for.
    pub fn form(&self) -> &Form {
        &self.form
    }

    /// Endless rows, in the data's own units. The same `seed` gives the same rows.
    pub fn rows(&self, seed: u64) -> impl Iterator<Item = Result<Vec<f64>, Error>> {
        self.source
            .rows(&self.form, Key::new(seed))
            .map(|row| Ok(row?))
    }
}

/// A generator with the decoder that suits it.
#[derive(Debug)]
pub(crate) struct Source {
    generator: Perceptron,
    sizes: Architecture,
    decoder: Decoder,
    device: Device,
}

impl Source {
    pub fn new(
        generator: Perceptron,
        model: &SinkhornModel,
        device: &Device,
    ) -> Result<Self, sobolev_run::Error> {
        let (sizes, chunks) = (
            model.architecture,
            Decoder::points_wanted(&model.form).div_ceil(CHUNK) as u64,
        );
        let points = (0..chunks)
            .into_par_iter()
            .map(|chunk| points(&generator, sizes, Key::new(u64::MAX).child(chunk), device));
        let decoder = Decoder::new(
            &model.form,
            &points.collect::<Result<Vec<_>, _>>()?.concat(),
        );
        Ok(Self {
            generator,
            sizes,
            decoder,
            device: device.clone(),
        })
    }

    pub fn rows(
        &self,
        form: &Form,
        key: Key,
    ) -> impl Iterator<Item = Result<Vec<f64>, sobolev_run::Error>> {
        (0..).flat_map(move |chunk| {
            match points(&self.generator, self.sizes, key.child(chunk), &self.device) {
                Ok(points) => points
                    .par_chunks(self.sizes.dimension)
                    .map(|point| Ok(self.decoder.decode(form, point)))
                    .collect(),
                Err(error) => vec![Err(error)],
            }
        })
    }
}

fn points(
    generator: &Perceptron,
    sizes: Architecture,
    key: Key,
    device: &Device,
) -> Result<Vec<f32>, sobolev_run::Error> {
    let points: Vec<f32> = generator
        .forward(sizes.noise(CHUNK, key, device))
        .try_into_vec_as()?;
    points
        .iter()
        .all(|x| x.is_finite())
        .then_some(points)
        .ok_or(sobolev_run::Error::NotFiniteSample)
}
