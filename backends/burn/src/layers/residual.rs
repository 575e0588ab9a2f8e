//! The residual block of the text networks.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use sobolev_core::random::Key;

use super::affine::after_relu;
use super::{Conv1d, Layer, Traced};
use crate::ops::Fusion;

const TAPS: usize = 5;
const BRANCH_SCALE: f64 = 0.3;

/// `x + 0.3·conv(relu(conv(relu(x))))`, with five taps.
#[derive(Module, Debug)]
pub struct ResidualBlock {
    first: Conv1d,
    second: Conv1d,
}

impl ResidualBlock {
    /// A block on `channels` channels.
    pub fn new(channels: usize, key: Key, device: &Device) -> Self {
        let conv = |label| Conv1d::new(TAPS, channels, channels, key.child(label), device);
        Self {
            first: conv(0),
            second: conv(1),
        }
    }
}

impl Layer<3, 3> for ResidualBlock {
    fn trace(&self, input: Tensor<3>) -> Traced<3, 3> {
        let (first, second) = (self.first.kernel(&input), self.second.kernel(&input));
        let opening = after_relu(&self.first.bias, &input);
        let hidden = first.apply(input.clone(), opening.clone());
        let closing = Fusion {
            scale: BRANCH_SCALE,
            residual: Some(input),
            ..after_relu(&self.second.bias, &hidden)
        };
        let [through_first, through_second] = [&opening, &closing].map(Fusion::adjoint);
        let output = second.apply(hidden, closing);

        let (first, second) = (first.transpose(), second.transpose());
        Traced::new(output, move |gradient| {
            let through_first = Fusion {
                residual: Some(gradient.clone()),
                ..through_first.clone()
            };
            first.apply(
                second.apply(gradient, through_second.clone()),
                through_first,
            )
        })
    }
}
