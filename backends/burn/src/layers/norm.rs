//! Batch and layer normalisation of images, with a scale and a shift for each channel.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};

use super::{Layer, Traced};
use crate::ops::channels::{affine, moments};

/// PyTorch's.
const EPSILON: f64 = 1e-5;
/// A batch is summed in this many groups, which threads share, or else sample by sample. One
/// thread of a GPU sums a group's pixels.
const GROUPS: usize = 8;
const GROUP_PIXELS: usize = 8_192;

/// Standardises each channel over the batch, always by that batch's own moments. It mixes samples,
/// so it is no [`Layer`] for a critic.
#[derive(Module, Debug)]
pub struct BatchNorm {
    scale: Param<Tensor<1>>,
    shift: Param<Tensor<1>>,
}

/// Standardises each sample over all of its numbers.
#[derive(Module, Debug)]
pub struct LayerNorm {
    scale: Param<Tensor<1>>,
    shift: Param<Tensor<1>>,
}

fn identity(channels: usize, device: &Device) -> [Param<Tensor<1>>; 2] {
    [
        Tensor::ones([channels], device),
        Tensor::zeros([channels], device),
    ]
    .map(Param::from_tensor)
}

/// The mean and 1/σ, from `[.., 2, ..]` means of x and x².
fn standardisation(means: Tensor<3>) -> [Tensor<3>; 2] {
    let (mean, square) = (means.clone().narrow(1, 0, 1), means.narrow(1, 1, 1));
    let variance = (square - mean.clone().square()).clamp_min(0.0);
    [mean, (variance + EPSILON).sqrt().recip()]
}

/// The table of `shift + scale·(x − mean)/σ`.
fn table(
    [mean, inverse]: [Tensor<3>; 2],
    scale: &Param<Tensor<1>>,
    shift: &Param<Tensor<1>>,
) -> Tensor<3> {
    let slope = inverse * scale.val().unsqueeze();
    Tensor::cat(
        vec![shift.val().unsqueeze() - mean * slope.clone(), slope],
        1,
    )
}

impl BatchNorm {
    /// A scale of 1 and a shift of 0.
    pub fn new(channels: usize, device: &Device) -> Self {
        let [scale, shift] = identity(channels, device);
        Self { scale, shift }
    }

    /// The normalised `images`.
    pub fn forward(&self, images: Tensor<4>) -> Tensor<4> {
        let shape @ [samples, height, width, channels] = images.dims();
        let pixels = samples * height * width;
        let groups = if samples.is_multiple_of(GROUPS) && pixels <= GROUPS * GROUP_PIXELS {
            GROUPS
        } else {
            samples
        };
        let x = images.reshape([groups, pixels / groups, channels]);
        // burn would round the gradient of a division to `f32`.
        let means = moments(x.clone()).sum_dim(0) * (pixels as f64).recip();
        let table = table(standardisation(means), &self.scale, &self.shift);
        affine(x, table.expand([groups, 2, channels])).reshape(shape)
    }
}

impl LayerNorm {
    /// A scale of 1 and a shift of 0.
    pub fn new(channels: usize, device: &Device) -> Self {
        let [scale, shift] = identity(channels, device);
        Self { scale, shift }
    }
}

impl Layer<4, 4> for LayerNorm {
    fn trace(&self, images: Tensor<4>) -> Traced<4, 4> {
        let shape @ [samples, height, width, channels] = images.dims();
        let (flat, share) = (
            [samples, height * width, channels],
            ((height * width * channels) as f64).recip(),
        );
        let x = images.reshape(flat);
        let [mean, inverse] = standardisation(moments(x.clone()).sum_dim(2) * share);
        let table = table([mean.clone(), inverse.clone()], &self.scale, &self.shift);
        Traced::new(
            affine(x.clone(), table.clone()).reshape(shape),
            move |gradient| {
                let scaled = gradient.reshape(flat) * table.clone().narrow(1, 1, 1);
                let standard = (x.clone() - mean.clone()) * inverse.clone();
                let average = |values: Tensor<3>| values.sum_dim(1).sum_dim(2) * share;
                let along = average(scaled.clone() * standard.clone());
                (scaled.clone() - average(scaled) - standard * along).reshape(shape)
            },
        )
    }
}
