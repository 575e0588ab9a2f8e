//! The Sinkhorn model as the shared training loop sees it.

use std::sync::{Arc, OnceLock};

use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use sobolev_burn::transport::{self, Cloud, Loss};
use sobolev_burn::{AdamSettings, Value, ops, parameters};
use sobolev_core::random::Key;
use sobolev_run::report::Report;
use sobolev_run::{
    CriticOptions, CriticTerms, Evaluation, Experiment, Game, History, Trainer, TrainerSettings,
    require_memory,
};

use crate::data::Data;
use crate::sample::Source;
use crate::score::Scorer;
use crate::{Architecture, Cost, Error, Form, Perceptron, Settings, report};

pub(crate) const ENERGY: &str = "energy";
/// The generated images in each row and each column of a picture.
pub(crate) const GRID: usize = 8;

/// The children of a run's key. Their order is part of what a seed means.
enum RunStream {
    Critic,
    Generator,
    Batches,
    Evaluation,
}

/// The children of an update's key.
enum UpdateStream {
    Rows,
    Latent,
}

/// What a checkpoint says about its networks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "sinkhorn")]
pub struct SinkhornModel {
    pub(crate) architecture: Architecture,
    pub(crate) form: Form,
    rows: usize,
    checksum: u32,
}

/// Rows or images, and the divergence between them and a generator's samples.
pub struct SinkhornGame {
    pub(crate) settings: Settings,
    pub(crate) data: Data,
    pub(crate) scorer: Scorer,
    pub(crate) loss: Loss,
    /// Why the loss is NaN, if the points are not the cause.
    pub(crate) failure: Arc<OnceLock<transport::Error>>,
    pub(crate) model: SinkhornModel,
    pub(crate) device: Device,
}

impl SinkhornGame {
    /// Checks `settings`, opens their backend and reads their data.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let settings = settings.resolved()?;
        let (device, data) = (settings.backend.open()?, Data::read(&settings)?);
        let architecture = Architecture {
            latent: settings.latent,
            hidden: settings.hidden,
            layers: settings.layers,
            dimension: data.form.dimension(),
            pixels: matches!(data.form, Form::Images(_)),
            features: (settings.cost == Cost::Learned).then_some(settings.features),
        };
        require_memory(
            architecture.training_bytes(settings.batch),
            "lower --hidden, --layers, --batch or --size",
        )?;
        let model = SinkhornModel {
            architecture,
            form: data.form.clone(),
            rows: data.training.len() + data.held_out.len(),
            checksum: data.checksum(),
        };
        let moments = data.moments(|indices| data.points(indices));
        Ok(Self {
            loss: settings.loss(moments.iter().map(|[_, variance]| variance).sum()),
            scorer: Scorer::new(&data),
            failure: Arc::default(),
            settings,
            data,
            model,
            device,
        })
    }

    /// A trainer at step 0, with new networks.
    pub fn into_trainer(self) -> Trainer<Self> {
        let (settings, sizes, device) =
            (&self.settings, self.model.architecture, self.device.clone());
        let adam = |rate| AdamSettings {
            rate,
            betas: [settings.beta1, settings.beta2],
        };
        let updates = TrainerSettings {
            key: self.key(RunStream::Batches),
            critic_steps: sizes.features.map_or(0, |_| settings.critic_steps),
            critic: adam(settings.critic_rate),
            generator: adam(settings.generator_rate),
            rhos: Vec::new(),
            average: settings.average,
        };
        let options = CriticOptions {
            weight_limit: Some(settings.clip),
            ..CriticOptions::default()
        };
        let critic = sizes.critic(self.key(RunStream::Critic), &device);
        // Adam would remember the far larger gradients of unclipped weights for thousands of steps.
        let critic = parameters::map(critic, |_, weight| ops::clipped(weight, settings.clip));
        let generator = sizes.generator(self.key(RunStream::Generator), &device);
        Trainer::new(self, critic, generator, updates, &device).with_critic_options(options)
    }

    fn key(&self, stream: RunStream) -> Key {
        Key::new(self.settings.seed).child(stream as u64)
    }

    fn divergence(&self, critic: &Perceptron, generator: &Perceptron, key: Key) -> Value {
        let (sizes, batch, pool) = (
            self.model.architecture,
            self.settings.batch,
            &self.data.training,
        );
        let rows = key.child(UpdateStream::Rows as u64);
        let drawn: Vec<_> = (0..batch as u32)
            .map(|sample| pool[rows.below(sample, 0, pool.len())])
            .collect();
        let real = ops::upload(
            self.data.points(&drawn),
            [batch, sizes.dimension],
            &self.device,
        );
        let fake = generator.forward(sizes.noise(
            batch,
            key.child(UpdateStream::Latent as u64),
            &self.device,
        ));
        let beside = sizes.features.is_some() && self.settings.keep_coordinates;
        let [fake, real] = [fake, real].map(|points| {
            let features = critic.forward(points.clone());
            if beside {
                Tensor::cat(vec![points, features], 1)
            } else {
                features
            }
        });
        let found = self
            .loss
            .forward(Cloud::new(fake.clone()), Cloud::new(real));
        // The loop stops at a NaN, and puts it down to the rates.
        let fail = |error| {
            let is_tame = || fake.clone().abs().max().into_scalar::<f32>() < 1e9;
            if matches!(error, transport::Error::Device(_))
                || is_tame() && !matches!(error, transport::Error::Cloud(..))
            {
                self.failure.get_or_init(|| error);
            }
            fake.clone().sum() * f32::NAN
        };
        Value(found.map_or_else(fail, |(value, _)| value))
    }

    /// The first `count` samples of the noise that evaluations use, one row after another.
    pub(crate) fn samples(
        &self,
        generator: &Perceptron,
        count: usize,
    ) -> Result<Vec<f64>, sobolev_run::Error> {
        let source = Source::new(generator.clone(), &self.model, &self.device)?;
        let rows = source.rows(&self.data.form, self.key(RunStream::Evaluation));
        Ok(rows.take(count).collect::<Result<Vec<_>, _>>()?.concat())
    }
}

impl Game for SinkhornGame {
    type Critic = Perceptron;
    type Generator = Perceptron;

    fn critic_terms(
        &self,
        critic: &Perceptron,
        generator: &Perceptron,
        _: u64,
        key: Key,
    ) -> CriticTerms {
        CriticTerms {
            objective: self.divergence(critic, generator, key),
            constraints: Vec::new(),
        }
    }

    fn generator_loss(
        &self,
        critic: &Perceptron,
        generator: &Perceptron,
        _: u64,
        key: Key,
    ) -> Value {
        self.divergence(critic, generator, key)
    }
}

impl Experiment for SinkhornGame {
    type Model = SinkhornModel;

    fn model(&self) -> &SinkhornModel {
        &self.model
    }

    fn conflict(&self, stored: &SinkhornModel) -> Option<String> {
        (*stored != self.model).then(|| {
            let [then, now] = [stored, &self.model].map(|SinkhornModel { form, rows, checksum, .. }| format!("{rows} rows of {} values (checksum {checksum:08x})", form.values()));
            format!("the data, its columns' names or the sizes have changed since it was saved. It has {then}; now there are {now}")
        })
    }

    fn evaluate(
        &self,
        _: &Perceptron,
        generator: &Perceptron,
    ) -> Result<Evaluation, sobolev_run::Error> {
        let (scorer, samples) = (&self.scorer, self.samples(generator, self.scorer.samples)?);
        let energy = scorer.energy(&self.data.form.scaled(&samples));
        Ok(Evaluation {
            scores: [(ENERGY.to_owned(), energy)].into(),
            headline: format!(
                "energy {energy:.4} (floor {:.4}, Gaussian {:.4})",
                scorer.floor, scorer.gaussian
            ),
            samples: Vec::new(),
        })
    }

    fn picture(&self, generator: &Perceptron) -> Result<Option<Vec<u8>>, sobolev_run::Error> {
        if !self.model.architecture.pixels {
            return Ok(None);
        }
        Ok(self
            .data
            .form
            .images(&self.samples(generator, GRID * GRID)?)
            .map(|images| images.grid(GRID)))
    }

    fn report(&self, step: u64, history: &History, latest: &Evaluation) -> Report {
        report::report(self, step, history, latest)
    }

    fn details(
        &self,
        _: &Perceptron,
        generator: &Perceptron,
    ) -> Result<String, sobolev_run::Error> {
        report::beside_the_data(self, generator)
    }
}
