//! The residual critic and generator.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use sobolev_burn::layers::{Conv1d, Layer, Linear, ResidualBlock, Traced};
use sobolev_burn::{Backend, ops, random};
use sobolev_core::random::Key;

/// The normal values that the generator starts from.
const LATENT: usize = 128;

/// The sizes of both networks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Architecture {
    /// The alphabet's size, with the padding.
    pub symbols: usize,
    /// Positions in a line.
    pub length: usize,
    /// Channels.
    pub hidden: usize,
    /// Residual blocks in each network.
    pub blocks: usize,
}

impl Architecture {
    /// About how many weights the critic and the generator have. A float cannot overflow.
    pub(crate) fn weights(self) -> [f64; 2] {
        let [symbols, length, hidden, blocks] =
            [self.symbols, self.length, self.hidden, self.blocks].map(|size| size as f64);
        let shared = hidden * (symbols + 10.0 * blocks * hidden);
        [
            shared + length * hidden,
            shared + LATENT as f64 * length * hidden,
        ]
    }

    /// About how much main memory training takes at its peak.
    pub(crate) fn training_bytes(self, batch: usize, backend: Backend) -> f64 {
        // Each weight has two moments, a gradient, an average and two packed forms, each 2.4 times its size.
        let weights = 10.0 * self.weights().iter().sum::<f64>();
        // The graph holds every layer for three batches and two pullbacks. burn's own operations
        // also keep each layer's shifted inputs.
        let copies = match backend {
            Backend::Cpu => 5,
            Backend::Ndarray => 40,
            Backend::Cuda | Backend::Wgpu => 0,
        };
        let position = copies * (2 * self.blocks + 2) * self.hidden + 7 * self.symbols;
        let activations = position as f64 * self.length as f64 * batch as f64;
        size_of::<f32>() as f64 * (weights + activations)
    }

    fn blocks(self, key: Key, device: &Device) -> Vec<ResidualBlock> {
        let block = |index| ResidualBlock::new(self.hidden, key.child(index), device);
        (0..self.blocks as u64).map(block).collect()
    }
}

/// Takes `[sample, position, symbol]` probabilities to one number for each sample.
#[derive(Module, Debug)]
pub struct Critic {
    input: Conv1d,
    blocks: Vec<ResidualBlock>,
    output: Linear,
}

impl Critic {
    /// A critic with random weights.
    pub fn new(sizes: Architecture, key: Key, device: &Device) -> Self {
        Self {
            input: Conv1d::new(1, sizes.symbols, sizes.hidden, key.child(0), device),
            blocks: sizes.blocks(key.child(1), device),
            output: Linear::new(sizes.length * sizes.hidden, 1, key.child(2), device),
        }
    }
}

impl Layer<3, 1> for Critic {
    fn trace(&self, lines: Tensor<3>) -> Traced<3, 1> {
        let features = self.input.trace(lines).then(&self.blocks);
        let [samples, length, hidden] = features.output.dims();
        features
            .reshape([samples, length * hidden])
            .then(&self.output)
            .reshape([samples])
    }
}

/// Takes noise to `[sample, position, symbol]` probabilities.
#[derive(Module, Debug)]
pub struct Generator {
    input: Linear,
    blocks: Vec<ResidualBlock>,
    output: Conv1d,
    length: usize,
}

impl Generator {
    /// A generator with random weights.
    pub fn new(sizes: Architecture, key: Key, device: &Device) -> Self {
        Self {
            input: Linear::new(LATENT, sizes.length * sizes.hidden, key.child(0), device),
            blocks: sizes.blocks(key.child(1), device),
            output: Conv1d::new(1, sizes.hidden, sizes.symbols, key.child(2), device),
            length: sizes.length,
        }
    }

    /// The generator's input for `samples` lines.
    pub fn noise(samples: usize, key: Key, device: &Device) -> Tensor<2> {
        random::normal(key, [samples, LATENT], device)
    }

    /// Each symbol's probability at each position.
    pub fn forward(&self, noise: Tensor<2>) -> Tensor<3> {
        ops::softmax(self.logits(noise))
    }

    pub(crate) fn logits(&self, noise: Tensor<2>) -> Tensor<3> {
        let features = self.input.forward(noise);
        let [samples, width] = features.dims();
        let features = features.reshape([samples, self.length, width / self.length]);
        self.output.forward(self.blocks.forward(features))
    }
}
