//! A Sinkhorn backend of your own: angles on a circle, with the squared arc as the cost.
//!
//! Run it with `cargo run --example custom_backend`. A backend supplies three sums over the costs.
//! The core adds annealing, acceleration, debiasing, unbalanced transport and the gradients.

use std::f64::consts::{PI, TAU};

use sobolev_core::transport::{
    Clouds, Error, Factor, Geometry, Gradients, Kernel, Metric, Pair, Settings, Side, evaluate,
};
use sobolev_cpu::transport::Numbers;

/// Two sets of angles. Vectors are `Numbers` here; a device would implement `Vector` for its own.
struct Angles {
    angles: [Vec<f64>; 2],
    weights: [Numbers; 2],
}

impl Clouds for Angles {
    type Vector = Numbers;
    type Gradient = Vec<f64>;

    fn geometry(&self, pair: Pair) -> impl Geometry<Vector = Numbers, Gradient = Vec<f64>> {
        Arcs(pair.map(|side| (&self.angles[side as usize][..], self.weights(side))))
    }

    fn weights(&self, side: Side) -> &Numbers {
        &self.weights[side as usize]
    }

    fn zero_gradient(&self, side: Side) -> Vec<f64> {
        vec![0.0; self.angles[side as usize].len()]
    }
}

/// The angles and the weights of each side.
struct Arcs<'a>([(&'a [f64], &'a Numbers); 2]);

impl Arcs<'_> {
    /// For each point j of the other side: j, its weight, and the signed arc from it to point i.
    fn row(&self, onto: Side, i: usize) -> impl Iterator<Item = (usize, f64, f64)> + Clone {
        let (own, (others, weights)) = (self.0[onto as usize].0[i], self.0[onto.other() as usize]);
        (0..others.len())
            .map(move |j| (j, weights.0[j], (own - others[j] + PI).rem_euclid(TAU) - PI))
    }

    /// Σⱼ wⱼ·kᵢⱼ·mᵢⱼ·`times`(arc), for each i.
    fn sums(
        &self,
        onto: Side,
        kernel: &Kernel<Numbers>,
        factor: &Factor<Numbers>,
        times: fn(f64) -> f64,
    ) -> Numbers {
        let at =
            |vector: Option<&Numbers>, index: usize| vector.map_or(0.0, |vector| vector.0[index]);
        self.each_point(onto, |i| {
            let term = |(j, weight, arc): (usize, f64, f64)| {
                let k = ((kernel.own.0[i] + kernel.other.0[j] - arc * arc) / kernel.epsilon).exp();
                let m = factor.constant
                    + at(factor.own, i)
                    + at(factor.other, j)
                    + factor.cost * arc * arc;
                weight * k * m * times(arc)
            };
            self.row(onto, i).map(term).sum()
        })
    }

    fn each_point(&self, side: Side, value: impl Fn(usize) -> f64) -> Numbers {
        Numbers((0..self.0[side as usize].0.len()).map(value).collect())
    }
}

impl Geometry for Arcs<'_> {
    type Vector = Numbers;
    type Gradient = Vec<f64>;

    fn weights(&self, side: Side) -> &Numbers {
        self.0[side as usize].1
    }

    /// The mean cost between uniform angles.
    fn scale(&self) -> f64 {
        PI * PI / 3.0
    }

    fn rounding(&self) -> f64 {
        f64::EPSILON
    }

    fn softmin(&mut self, onto: Side, potential: &Numbers, epsilon: f64) -> Numbers {
        self.each_point(onto, |i| {
            let exponents = self
                .row(onto, i)
                .map(|(j, weight, arc)| weight.ln() + (potential.0[j] - arc * arc) / epsilon);
            let top = exponents.clone().fold(f64::NEG_INFINITY, f64::max);
            -epsilon
                * (top
                    + exponents
                        .map(|exponent| (exponent - top).exp())
                        .sum::<f64>()
                        .ln())
        })
    }

    fn sum(&mut self, onto: Side, kernel: &Kernel<Numbers>, factor: &Factor<Numbers>) -> Numbers {
        self.sums(onto, kernel, factor, |_| 1.0)
    }

    fn add_gradient(
        &mut self,
        onto: Side,
        kernel: &Kernel<Numbers>,
        factor: &Factor<Numbers>,
        gradient: &mut Vec<f64>,
    ) {
        let slopes = self.sums(onto, kernel, factor, |arc| 2.0 * arc) * self.weights(onto).clone();
        gradient
            .iter_mut()
            .zip(slopes.0)
            .for_each(|(total, slope)| *total += slope);
    }
}

fn main() -> Result<(), Error> {
    // The same three angles, turned by 0.5 across the place where 2π meets 0.
    let x = vec![5.9, 6.0, 6.2];
    let y = x.iter().map(|angle| (angle + 0.5) % TAU).collect();
    let clouds = Angles {
        angles: [x, y],
        weights: [(); 2].map(|()| Numbers(vec![1.0 / 3.0; 3])),
    };

    let (settings, mut gradients) = (Settings::with_epsilon(0.01), Gradients::zeros(&clouds));
    let distance = evaluate(
        &clouds,
        Metric::Sinkhorn,
        settings,
        Some(&mut gradients),
        &mut |_| {},
    )?;
    println!(
        "divergence {:.4}; gradient {:.4?}",
        distance.value, gradients.points[0]
    );
    // A shift by t has the divergence t² at any ε, and each point's gradient is −2t times its weight.
    assert!((distance.value - 0.25).abs() < 1e-4);
    assert!(
        gradients.points[0]
            .iter()
            .all(|slope| (slope + 1.0 / 3.0).abs() < 1e-3)
    );
    Ok(())
}

#[test]
fn a_turn_has_its_closed_form() {
    main().unwrap();
}
