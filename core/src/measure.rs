//! The dominant measure μ, under which a constraint is averaged.

use crate::{Annealing, Noise, Points};

/// The probability that smoothing leaves on a one-hot vector's own symbol.
const KEPT_PROBABILITY: f64 = 0.9;

/// A dominant measure, built from the real law P and the generated law Q.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// (P + Q)/2.
    Mix,
    /// Points on the segments between paired samples, with one uniform weight for each pair.
    Gp,
    /// (P smoothed + Q)/2, for one-hot samples of two symbols or more.
    Smoothed {
        /// The standard deviation of the noise on the log-probabilities.
        sigma: f64,
    },
    /// [`Smoothed`](Self::Smoothed), with a σ that falls to 0.
    Annealed(Annealing),
}

/// A sample of μ. It names the batches that it shares with the objective, so that the critic runs
/// on them once.
#[derive(Clone, Debug)]
pub(crate) enum Support<X> {
    RealAndFake,
    Own(X),
    OwnAndFake(X),
}

impl<X> Support<X> {
    pub(crate) fn map<Y>(self, function: impl FnOnce(X) -> Y) -> Support<Y> {
        match self {
            Self::RealAndFake => Support::RealAndFake,
            Self::Own(own) => Support::Own(function(own)),
            Self::OwnAndFake(own) => Support::OwnAndFake(function(own)),
        }
    }
}

impl Measure {
    pub(crate) fn draw<X: Points>(
        self,
        real: &X,
        fake: &X,
        step: u64,
        noise: impl Noise<X>,
    ) -> Support<X> {
        match self {
            Self::Mix => Support::RealAndFake,
            Self::Gp => Support::Own(
                real.clone()
                    .blend(fake.clone(), noise.uniform_for_each(real)),
            ),
            Self::Smoothed { sigma } => Support::OwnAndFake(smooth(real, sigma, noise)),
            Self::Annealed(sigma) => Support::OwnAndFake(smooth(real, sigma.at(step), noise)),
        }
    }
}

/// softmax(log p + σξ), where p has 0.9 in place of the one and shares 0.1 among the zeros.
fn smooth<X: Points>(one_hot: &X, sigma: f64, noise: impl Noise<X>) -> X {
    let other_probability = (1.0 - KEPT_PROBABILITY) / (one_hot.symbols() as f64 - 1.0);
    // log p is this multiple of the one-hot vector plus a constant, which softmax ignores.
    let gap = libm::log(KEPT_PROBABILITY / other_probability);
    let noise = noise.normal_like(one_hot);
    one_hot.clone().softmax_of_sum(gap, noise, sigma)
}
