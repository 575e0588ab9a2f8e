//! The critics and the generators.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use sobolev_burn::layers::{Conv1d, Gru, Layer, Linear, ResidualBlock, Traced};
use sobolev_burn::{ops, parameters, random};
use sobolev_core::random::Key;

use crate::architecture::LATENT;
use crate::{Architecture, CriticKind, GeneratorKind};

/// The standard deviation of a recurrent generator's first state.
const STATE_DEVIATION: f64 = 10.0;

/// Takes `[sample, position, symbol]` probabilities to one number for each sample.
#[derive(Module, Debug)]
pub struct Critic {
    input: Option<Conv1d>,
    blocks: Vec<ResidualBlock>,
    recurrent: Option<Gru>,
    output: Linear,
}

impl Critic {
    /// A critic with random weights.
    pub fn new(sizes: Architecture, key: Key, device: &Device) -> Self {
        let Architecture {
            symbols,
            length,
            hidden,
            ..
        } = sizes;
        let (has_blocks, gru_inputs, features) = match sizes.critic {
            CriticKind::Resnet => (true, None, length * hidden),
            CriticKind::Gru => (false, Some(symbols), hidden),
            CriticKind::ResnetGru => (true, Some(hidden), hidden),
        };
        Self {
            input: has_blocks.then(|| Conv1d::new(1, symbols, hidden, key.child(0), device)),
            blocks: if has_blocks {
                sizes.residual_blocks(key.child(1), device)
            } else {
                Vec::new()
            },
            recurrent: gru_inputs.map(|inputs| Gru::new(inputs, hidden, key.child(3), device)),
            output: Linear::new(features, 1, key.child(2), device),
        }
    }
}

impl Layer<3, 1> for Critic {
    fn trace(&self, lines: Tensor<3>) -> Traced<3, 1> {
        let features = self.input.trace(lines).then(&self.blocks);
        let [samples, length, hidden] = features.output.dims();
        let features = match &self.recurrent {
            Some(gru) => features.then(gru),
            None => features.reshape([samples, length * hidden]),
        };
        features.then(&self.output).reshape([samples])
    }
}

/// Takes noise to `[sample, position, symbol]` probabilities.
#[derive(Module, Debug)]
pub struct Generator {
    input: Option<Linear>,
    blocks: Vec<ResidualBlock>,
    recurrent: Option<Gru>,
    output: Conv1d,
    #[module(skip)]
    sizes: Architecture,
}

impl Generator {
    /// A generator with random weights.
    pub fn new(sizes: Architecture, key: Key, device: &Device) -> Self {
        let Architecture {
            symbols,
            length,
            hidden,
            ..
        } = sizes;
        let has_blocks = sizes.generator == GeneratorKind::Resnet;
        let generator = Self {
            input: has_blocks.then(|| Linear::new(LATENT, length * hidden, key.child(0), device)),
            blocks: if has_blocks {
                sizes.residual_blocks(key.child(1), device)
            } else {
                Vec::new()
            },
            recurrent: (!has_blocks).then(|| Gru::new(symbols, hidden, key.child(3), device)),
            output: Conv1d::new(1, hidden, symbols, key.child(2), device),
            sizes,
        };
        if has_blocks {
            return generator;
        }
        // Unscaled, the large first state would saturate the gates and the softmax, and drown what is read.
        let weights = parameters::list(&generator);
        parameters::map(generator, |index, weight| {
            match weights[index].name.as_str() {
                "output.weight" | "recurrent.state.weight" => weight * STATE_DEVIATION.recip(),
                "recurrent.input.weight" => weight * STATE_DEVIATION,
                _ => weight,
            }
        })
    }

    /// The generator's input for `samples` lines.
    pub fn noise(&self, samples: usize, key: Key, device: &Device) -> Tensor<2> {
        match self.sizes.generator {
            GeneratorKind::Resnet => random::normal(key, [samples, LATENT], device),
            GeneratorKind::Gru => {
                random::normal(key, [samples, self.sizes.hidden], device) * STATE_DEVIATION
            }
        }
    }

    /// Each symbol's probability at each position.
    pub fn forward(&self, noise: Tensor<2>) -> Tensor<3> {
        self.complete(noise, None)
    }

    /// Numbers in the order of those probabilities: the residual generator's logits.
    pub(crate) fn preferences(&self, noise: Tensor<2>) -> Tensor<3> {
        if self.recurrent.is_some() {
            return self.forward(noise);
        }
        let shape = [noise.dims()[0], self.sizes.length, self.sizes.hidden];
        self.output.forward(
            self.blocks
                .forward(self.input.forward(noise).reshape(shape)),
        )
    }

    /// Lines that start with `prefixes`, which must be shorter than a line.
    ///
    /// # Panics
    /// If there are prefixes and the generator is not recurrent.
    pub fn complete(&self, noise: Tensor<2>, prefixes: Option<Tensor<3>>) -> Tensor<3> {
        let (
            Architecture {
                symbols, length, ..
            },
            samples,
        ) = (self.sizes, noise.dims()[0]);
        let Some(gru) = &self.recurrent else {
            assert!(prefixes.is_none(), "only a GRU can complete lines");
            return ops::softmax(self.preferences(noise));
        };
        // Zeros stand for the character before the first.
        let start = Tensor::zeros([samples, 1, symbols], (&noise.device(), noise.dtype()));
        let mut read = Tensor::cat([start].into_iter().chain(prefixes.clone()).collect(), 1);
        let (mut state, mut line) = (noise, Vec::from_iter(prefixes));
        for _ in read.dims()[1] - 1..length {
            state = gru.advance(state, read);
            read = ops::softmax(self.output.forward(state.clone().unsqueeze_dim(1)));
            line.push(read.clone());
        }
        Tensor::cat(line, 1)
    }
}
