//! The formulas against closed forms, on the fixed-capacity backend.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sobolev_core::fixed::{Batch, Evaluated, Vector};
use sobolev_core::random::Key;
use sobolev_core::{
    Annealing, Fisher, GradientPenalty, Measure, Measured, Multiplier, Round, Sobolev, critic_loss,
};

type Scalar = Vector<f64, 8>;

fn number(value: &Scalar) -> f64 {
    assert_eq!(value.as_slice().len(), 1);
    value.as_slice()[0]
}

fn linear_round([a, b]: [f64; 2]) -> Round<Evaluated<f64, 8, 2>> {
    let critic = |points| Evaluated::new(&points, |x| (a * x[0] + b * x[1], [a, b]));
    let real = Batch::from_rows(&[[1.0, 0.0], [0.0, 1.0]]).unwrap();
    let fake = Batch::from_rows(&[[0.0, 0.0], [-1.0, 0.0]]).unwrap();
    Round::new(critic, real, fake, Measure::Mix, 0, Key::new(0))
}

/// The batch that `measure` gives the critic beside the real and the fake one.
fn own_points(measure: Measure, step: u64, real: [f64; 3], fake: [f64; 3]) -> Vec<[f64; 3]> {
    let last = RefCell::new(Vec::new());
    let critic = |points: Batch<f64, 8, 3>| {
        last.replace(points.rows().to_vec());
        Evaluated::new(&points, |_| (0.0, [0.0; 3]))
    };
    let [real, fake] = [real, fake].map(|row| Batch::from_rows(&[row; 8]).unwrap());
    Round::new(critic, real, fake, measure, step, Key::new(1));
    last.into_inner()
}

#[test]
fn a_linear_critic_has_the_closed_form_values() {
    let round = linear_round([3.0, 4.0]);
    assert_eq!(number(&round.objective()), 3.5 + 1.5);
    assert_eq!(number(&round.measure(&Sobolev).omega), 25.0);
    assert_eq!(number(&round.measure(&Fisher).omega), 34.0 / 4.0);
    let penalty = round.measure(&GradientPenalty { weight: 1.0 }).penalty;
    assert_eq!(number(&penalty.unwrap()), 16.0);
}

#[test]
fn each_constraint_has_its_own_multiplier() {
    let round = linear_round([3.0, 4.0]);
    let measured = [round.measure(&Sobolev), round.measure(&Fisher)];
    let mut multipliers = [(2.0, 0.5), (-1.0, 0.25)]
        .map(|(lambda, rho)| Multiplier::new(Scalar::scalar(lambda), rho));
    let loss = critic_loss(round.objective(), &measured, &multipliers);
    let expected = -5.0 + (2.0 * 24.0 + 0.25 * 576.0) + (-7.5 + 0.125 * 56.25);
    assert_eq!(number(&loss), expected);

    for (multiplier, measured) in multipliers.iter_mut().zip(&measured) {
        multiplier.update(measured);
    }
    assert_eq!(multipliers.map(|m| number(m.lambda())), [14.0, 0.875]);
}

#[test]
fn a_pointwise_penalty_replaces_the_multiplier() {
    let round = linear_round([3.0, 4.0]);
    let measured = round.measure(&GradientPenalty { weight: 10.0 });
    let mut multiplier = Multiplier::new(Scalar::scalar(0.0), 1.0);
    multiplier.update(&measured);
    assert_eq!(number(multiplier.lambda()), 0.0);
    assert_eq!(number(&multiplier.cost(&measured)), 160.0);
}

#[test]
fn mu_gp_draws_one_weight_for_each_sample() {
    let points = own_points(Measure::Gp, 0, [0.0; 3], [1.0; 3]);
    for point in &points {
        assert_eq!(*point, [point[0]; 3]);
        assert!(point[0] > 0.0 && point[0] < 1.0);
    }
    assert_ne!(points[0], points[1]);
}

#[test]
fn annealing_moves_from_the_smoothed_measure_to_no_noise() {
    let draw = |measure, step| own_points(measure, step, [0.0, 1.0, 0.0], [0.0; 3]);
    let annealed = Measure::Annealed(Annealing {
        start: 1.5,
        steps: 100,
    });
    assert_eq!(draw(annealed, 0), draw(Measure::Smoothed { sigma: 1.5 }, 9));
    assert_eq!(
        draw(annealed, 50),
        draw(Measure::Smoothed { sigma: 0.75 }, 0)
    );
    for step in [100, 1_000] {
        for (found, expected) in draw(annealed, step)[0].iter().zip([0.05, 0.9, 0.05]) {
            assert!((found - expected).abs() < 1e-15);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_update_is_an_ascent_step_on_lambda(
        lambda in -5.0..5.0f64, omega in 0.0..9.0f64, rho in 0.0..1.0f64,
    ) {
        let measured = Measured { omega: Scalar::scalar(omega), penalty: None };
        let at = |lambda| Multiplier::new(Scalar::scalar(lambda), rho);
        let slope = number(&at(lambda + 1.0).cost(&measured)) - number(&at(lambda).cost(&measured));
        let mut multiplier = at(lambda);
        multiplier.update(&measured);
        prop_assert!((number(multiplier.lambda()) - lambda - rho * slope).abs() < 1e-12);
    }

    #[test]
    fn smoothed_points_are_probabilities(sigma in 0.0..500.0f64) {
        for point in own_points(Measure::Smoothed { sigma }, 0, [1.0, 0.0, 0.0], [0.0; 3]) {
            prop_assert!(point.iter().all(|p| (0.0..=1.0).contains(p)));
            prop_assert!((point.iter().sum::<f64>() - 1.0).abs() < 1e-12);
        }
    }

    #[test]
    fn draws_stay_below_their_bound(seed: u64, sample: u32, count in 1..usize::MAX) {
        prop_assert!(Key::new(seed).below(sample, 0, count) < count);
    }
}
