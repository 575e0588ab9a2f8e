//! Trains a critic of your own under the Sobolev constraint, with exact weight gradients.
//!
//! Run it with `cargo run --example custom_critic`. It estimates the Sobolev IPM between two unit
//! normals one apart, which in one dimension has a closed form to compare with.

use sobolev_burn::burn::module::Module;
use sobolev_burn::burn::tensor::{Tensor, activation::sigmoid};
use sobolev_burn::layers::{Layer, Linear, Traced};
use sobolev_burn::{
    Adam, AdamSettings, Backend, Batch, Evaluated, Value, burn, parameters, random,
};
use sobolev_core::random::Key;
use sobolev_core::{Measure, Multiplier, Round, Sobolev, critic_loss};

/// √∫(F_P − F_Q)²/μ for N(1, 1) and N(0, 1), with μ their even mixture.
const EXACT: f32 = 1.005;

/// A layer of your own gives its output and its pullback, both in ordinary tensor operations.
struct Sigmoid;

impl Layer<2, 2> for Sigmoid {
    fn trace(&self, input: Tensor<2>) -> Traced<2, 2> {
        let output = sigmoid(input);
        Traced::new(output.clone(), move |gradient| {
            gradient * output.clone() * (1.0 - output.clone())
        })
    }
}

/// A critic is a burn module that chains layers.
#[derive(Module, Debug)]
struct Critic {
    hidden: Linear,
    output: Linear,
}

impl Layer<2, 1> for Critic {
    fn trace(&self, points: Tensor<2>) -> Traced<2, 1> {
        let samples = points.dims()[0];
        let hidden = self.hidden.trace(points).then(&Sigmoid);
        hidden.then(&self.output).reshape([samples])
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Backend::Cpu.open()?.autodiff();
    let mut critic = Critic {
        hidden: Linear::new(1, 32, Key::new(1), &device),
        output: Linear::new(32, 1, Key::new(2), &device),
    };
    let round = |critic: &Critic, samples, step| {
        let key = Key::new(0).child(step);
        let normal = |label| random::normal(key.child(label), [samples, 1], &device);
        let (p, q) = (Batch(normal(0) + 1.0), Batch(normal(1)));
        Round::new(
            |points| Evaluated::new(critic, points),
            p,
            q,
            Measure::Mix,
            step,
            key.child(2),
        )
    };

    let mut adam = Adam::new(&critic);
    let settings = AdamSettings {
        rate: 0.01,
        betas: [0.5, 0.9],
    };
    let mut multiplier = [Multiplier::new(Value(Tensor::zeros([1], &device)), 0.1)];
    for step in 1..=500 {
        let round = round(&critic, 512, step);
        let measured = [round.measure(&Sobolev)];
        let loss = critic_loss(round.objective(), &measured, &multiplier);
        let gradients = parameters::gradients(&critic, loss.0.backward());
        critic = adam.step(critic, gradients, settings);
        multiplier[0].update(&measured[0]);
    }

    let fresh = round(&critic.valid(), 200_000, 0);
    let objective: f32 = fresh.objective().0.into_scalar();
    let omega: f32 = fresh.measure(&Sobolev).omega.0.into_scalar();
    let estimate = objective / omega.sqrt();
    println!("Ω = {omega:.3}; Sobolev IPM = {estimate:.3}; closed form = {EXACT}");
    assert!((estimate - EXACT).abs() < 0.02 && (omega - 1.0).abs() < 0.25);
    Ok(())
}

#[test]
fn the_estimate_is_near_the_closed_form() {
    main().unwrap();
}
