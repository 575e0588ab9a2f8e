//! The IPM objective.

use crate::measure::Support;
use crate::{Constraint, Measure, Measured, Noise, Probe, Values};

/// The critic evaluated on everything that one of its updates needs.
#[derive(Clone, Debug)]
pub struct Round<P> {
    real: P,
    fake: P,
    mu: Support<P>,
}

impl<P: Probe> Round<P> {
    /// Runs `critic` on a `real` and a `fake` batch of one shape, and on the sample of `measure`
    /// that `noise` draws from them. `step` sets an annealed measure's σ.
    pub fn new(
        critic: impl Fn(P::Points) -> P,
        real: P::Points,
        fake: P::Points,
        measure: Measure,
        step: u64,
        noise: impl Noise<P::Points>,
    ) -> Self {
        let mu = measure.draw(&real, &fake, step, noise);
        Self {
            real: critic(real),
            fake: critic(fake),
            mu: mu.map(critic),
        }
    }

    /// Ê = mean f(real) − mean f(fake), which the critic maximises.
    pub fn objective(&self) -> P::Values {
        self.real.values().mean() + generator_loss(self.fake.values())
    }

    /// Evaluates `constraint` under μ.
    pub fn measure(&self, constraint: &(impl Constraint<P> + ?Sized)) -> Measured<P::Values> {
        let on = |critic| Measured::new(constraint, critic);
        match &self.mu {
            Support::RealAndFake => on(&self.real).mix(on(&self.fake)),
            Support::Own(own) => on(own),
            Support::OwnAndFake(own) => on(own).mix(on(&self.fake)),
        }
    }
}

/// The part of Ê that depends on the generator, −mean f(fake), which the generator minimises.
pub fn generator_loss<V: Values>(fake_values: V) -> V {
    fake_values.mean().scale(-1.0)
}
