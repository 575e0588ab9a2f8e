//! Trains the text GAN under a constraint of your own, and beside it under Sobolev's.
//!
//! Run it with `cargo run --example custom_constraint`.

use sobolev_core::{Constraint, Points, Probe, Values};
use sobolev_run::Metrics;
use sobolev_text::{Error, Settings, TextGame};

/// Ω = 4·E(f² + ‖∇f‖²). Written on the core's traits, it runs on every backend.
struct QuadrupleNorm;

impl<P: Probe> Constraint<P> for QuadrupleNorm {
    fn per_sample(&self, critic: &P) -> P::Values {
        (critic.values().square() + critic.gradients().squared_norms()).scale(4.0)
    }
}

fn late_mean(steps: &[Metrics], name: &str) -> f32 {
    steps[400..]
        .iter()
        .map(|metrics| metrics[name])
        .sum::<f32>()
        / steps[400..].len() as f32
}

fn main() -> Result<(), Error> {
    let settings = Settings {
        hidden: 12,
        blocks: 1,
        length: 10,
        batch: 32,
        rho: 0.1,
        ..Settings::quick()
    };
    let custom = TextGame::new(&settings)?
        .with_constraint(QuadrupleNorm)
        .into_trainer()
        .steps(600)?;
    let sobolev = TextGame::new(&settings)?.into_trainer().steps(600)?;

    let omega = late_mean(&custom, "omega");
    let [own, usual] = [&custom, &sobolev].map(|steps| late_mean(steps, "objective"));
    println!("Ω = {omega:.2}; Ê = {own:.2}, against {usual:.2} under Sobolev's constraint");
    assert!(custom[0]["omega"] > 4.0 * sobolev[0]["omega"] && (omega - 1.0).abs() < 0.1);
    // Its critics are at most half as steep, so they tell the two laws apart less.
    assert!(own > 0.0 && own < 0.6 * usual);
    Ok(())
}

#[test]
fn the_multiplier_holds_it_at_one() {
    main().unwrap();
}
