//! A static library with its own panic handler and no allocator. It stops building if
//! `sobolev-core` gains `std` (a second panic handler) or `alloc` (no global allocator).

#![no_std]

use sobolev_core::fixed::{Batch, Evaluated, Samples, Vector};
use sobolev_core::random::Key;
use sobolev_core::transport::{Cost, Gradients, Metric, Settings, evaluate};
use sobolev_core::{
    Annealing, Fisher, GradientPenalty, Measure, Multiplier, Round, Sobolev, critic_loss,
};

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}

/// The loss of the critic f(x) = `weight`·x₀ under every constraint, after one update of λ.
// The symbol is unique to this library, and exporting it keeps the code from being dropped.
#[unsafe(no_mangle)]
pub extern "C" fn sobolev_link_check(weight: f32, step: u64) -> f32 {
    let (Ok(real), Ok(fake)) = (
        Batch::<f32, 4, 2>::from_rows(&[[1.0, 0.0]]),
        Batch::from_rows(&[[0.5, 0.5]]),
    ) else {
        return f32::NAN;
    };
    let critic = |points| Evaluated::new(&points, |x| (weight * x[0], [weight, 0.0]));
    let measure = Measure::Annealed(Annealing {
        start: 1.5,
        steps: 100,
    });
    let round = Round::new(critic, real, fake, measure, step, Key::new(step));
    let measured = [
        round.measure(&Sobolev),
        round.measure(&Fisher),
        round.measure(&GradientPenalty { weight: 10.0 }),
    ];
    let multipliers = measured.each_ref().map(|measured| {
        let mut multiplier = Multiplier::new(Vector::scalar(0.0), 0.01);
        multiplier.update(measured);
        multiplier
    });
    critic_loss(round.objective(), &measured, &multipliers).as_slice()[0]
}

/// The sharp Sinkhorn divergence between two windows, plus one entry of its gradient.
// Exported for the same reason.
#[unsafe(no_mangle)]
pub extern "C" fn sobolev_link_check_transport(x: &[[f32; 3]; 16], y: &[[f32; 3]; 16]) -> f32 {
    let Ok(samples) = Samples::<f32, 16, 3>::new(x, y, Cost::SQUARED) else {
        return f32::NAN;
    };
    let mut gradients = Gradients::zeros(&samples);
    let distance = evaluate(
        &samples,
        Metric::SinkhornSharp,
        Settings::default(),
        Some(&mut gradients),
        &mut |_| {},
    );
    distance.map_or(f32::NAN, |distance| {
        distance.value as f32 + gradients.points[0].rows()[0][0]
    })
}
