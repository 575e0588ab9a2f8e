//! The text GAN as the shared training loop sees it.

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use sobolev_burn::{AdamSettings, Batch, Evaluated, Layer, Value, in_burst, random::Lines};
use sobolev_core::random::Key;
use sobolev_core::{Constraint, Round, generator_loss};
use sobolev_run::report::Report;
use sobolev_run::team::Share;
use sobolev_run::{
    CriticOptions, CriticTerms, Evaluation, Experiment, Game, History, Trainer, TrainerSettings,
    require_memory,
};

use crate::score::Scorer;
use crate::{Alphabet, Architecture, Corpus, Critic, Error, Generator, Settings, report, sample};

/// Any constraint that the text critic can be held to.
pub type TextConstraint = Box<dyn Constraint<Evaluated<3>>>;

/// Where the critic's gradient is clipped, the paper clips the multiplier's at this.
const MULTIPLIER_LIMIT: f64 = 1e4;

/// The children of a run's key. Their order is part of what a seed means.
enum RunStream {
    Critic,
    Generator,
    Batches,
    Evaluation,
}

/// The children of an update's key.
enum UpdateStream {
    Lines,
    Latent,
    Measure,
}

/// What a checkpoint says about its networks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "text")]
pub struct TextModel {
    pub(crate) architecture: Architecture,
    pub(crate) alphabet: Alphabet,
    corpus_lines: usize,
    corpus_checksum: u32,
}

/// A corpus, and the losses that a critic and a generator get on it.
pub struct TextGame {
    pub(crate) settings: Settings,
    pub(crate) corpus: Corpus,
    pub(crate) scorer: Scorer,
    lines: Lines,
    constraint: TextConstraint,
    model: TextModel,
    share: Share,
    device: Device,
}

impl TextGame {
    /// Checks `settings`, opens their backend and reads their corpus.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let settings = settings.resolved()?;
        let (device, share) = (settings.backend.open()?, Share::of(settings.batch)?);
        let fitting = |symbols| {
            let Settings {
                length,
                hidden,
                blocks,
                critic,
                generator,
                backend,
                ..
            } = settings;
            let sizes = Architecture {
                symbols,
                length,
                hidden,
                blocks,
                critic,
                generator,
            };
            let advice = "lower --hidden, --length, --batch, --blocks or --max-symbols";
            require_memory(sizes.training_bytes(share.count(), backend), advice).map(|()| sizes)
        };
        // First with the smallest alphabet, so that a hopeless size does not wait for the corpus.
        fitting(2)?;
        let corpus = Corpus::read(&settings.data, settings.length, settings.max_symbols)?;
        Ok(Self {
            model: TextModel {
                architecture: fitting(corpus.alphabet().symbols())?,
                alphabet: corpus.alphabet().clone(),
                corpus_lines: corpus.lines(),
                corpus_checksum: corpus.checksum(),
            },
            scorer: Scorer::new(&corpus),
            lines: Lines::new(corpus.lines(), settings.length, &device, || {
                corpus.encode_all()
            }),
            constraint: settings.constraint(),
            settings,
            corpus,
            share,
            device,
        })
    }

    /// Holds the critic to `constraint` in place of the one that the settings name.
    pub fn with_constraint(self, constraint: impl Constraint<Evaluated<3>> + 'static) -> Self {
        Self {
            constraint: Box::new(constraint),
            ..self
        }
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
            critic_steps: settings.critic_steps,
            critic: adam(settings.critic_rate),
            generator: adam(settings.generator_rate),
            rhos: vec![settings.rho],
            average: settings.average,
        };
        let critic = Critic::new(sizes, self.key(RunStream::Critic), &device);
        let generator = Generator::new(sizes, self.key(RunStream::Generator), &device);
        let options = CriticOptions {
            gradient_limit: settings.gradient_limit(),
            multiplier_limit: settings.gradient_limit().map(|_| MULTIPLIER_LIMIT),
            ..CriticOptions::default()
        };
        Trainer::new(self, critic, generator, updates, &device).with_critic_options(options)
    }

    fn key(&self, stream: RunStream) -> Key {
        Key::new(self.settings.seed).child(stream as u64)
    }

    fn real(&self, update: Key) -> Batch<3> {
        let key = update.child(UpdateStream::Lines as u64);
        let (batch, symbols) = (self.share.count(), self.model.architecture.symbols);
        Batch(
            self.lines
                .draw(key, batch, symbols, |indices| self.corpus.encode(indices)),
        )
    }

    /// Under the curriculum, the lines start as the same update's real ones do.
    fn fake(
        &self,
        generator: &Generator,
        step: u64,
        update: Key,
        real: impl FnOnce() -> Batch<3>,
    ) -> Batch<3> {
        let key = update.child(UpdateStream::Latent as u64);
        let given = self.settings.length - self.settings.generated_length(step);
        let prefixes = (given > 0).then(|| real().0.narrow(1, 0, given));
        Batch(generator.complete(
            generator.noise(self.share.count(), key, &self.device),
            prefixes,
        ))
    }
}

impl Game for TextGame {
    type Critic = Critic;
    type Generator = Generator;

    fn critic_terms(
        &self,
        critic: &Critic,
        generator: &Generator,
        step: u64,
        key: Key,
    ) -> CriticTerms {
        let real = self.real(key);
        let round = Round::new(
            |points| Evaluated::new(critic, points),
            real.clone(),
            self.fake(generator, step, key, || real),
            self.settings.measure(),
            step,
            key.child(UpdateStream::Measure as u64),
        );
        CriticTerms {
            objective: round.objective(),
            constraints: vec![round.measure(&*self.constraint)],
        }
    }

    fn share(&self) -> Option<&Share> {
        Some(&self.share)
    }

    fn generator_loss(&self, critic: &Critic, generator: &Generator, step: u64, key: Key) -> Value {
        generator_loss(Value(
            critic.forward(self.fake(generator, step, key, || self.real(key)).0),
        ))
    }
}

impl Experiment for TextGame {
    type Model = TextModel;

    fn model(&self) -> &TextModel {
        &self.model
    }

    fn conflict(&self, stored: &TextModel) -> Option<String> {
        (*stored != self.model).then(|| {
            let [then, now] = [stored, &self.model].map(|model| {
                let Architecture { symbols, length, hidden, blocks, .. } = model.architecture;
                format!(
                    "{} lines (checksum {:08x}, {symbols} symbols), length {length}, width {hidden}, {blocks} blocks",
                    model.corpus_lines, model.corpus_checksum
                )
            });
            format!("the data or the sizes have changed since it was saved. It has {then}; now there are {now}")
        })
    }

    fn evaluate(
        &self,
        _: &Critic,
        generator: &Generator,
    ) -> Result<Evaluation, sobolev_run::Error> {
        let key = self.key(RunStream::Evaluation);
        let lines = sample::symbols(generator, self.model.architecture, key, &self.device)
            .take(self.scorer.samples);
        let symbols = in_burst(|| lines.collect::<Result<Vec<_>, _>>())?;
        let samples: Vec<_> = symbols
            .iter()
            .map(|line| self.model.alphabet.decode(line))
            .collect();
        let (js4, copied) = (
            self.scorer.js4(&symbols),
            crate::score::copied_share(&samples, &self.corpus),
        );
        Ok(Evaluation {
            scores: [("js4".to_owned(), js4), ("copied".to_owned(), copied)].into(),
            headline: format!("JS-4 {js4:.3} (floor {:.3})", self.scorer.floor),
            samples,
        })
    }

    fn report(&self, step: u64, history: &History, latest: &Evaluation) -> Report {
        report::report(self, step, history, latest)
    }
}
