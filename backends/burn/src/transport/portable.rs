//! The transport traits in burn's own operations, a band of rows at a time.

use burn::tensor::{DType, Tensor};
use sobolev_core::transport::{
    self as core, Clouds, Factor, Geometry, Gradients, Kernel, Pair, Side, Vector,
};

use super::{Cloud, Error, Found, Loss, first_order};
use crate::Value;

/// A band has about this many coordinates of differences.
const BAND: usize = 1 << 22;
/// Exponents are cut off here, so that a weight of 0 never meets an infinity.
const EXPONENT_LIMIT: f64 = 60.0;

impl Vector for Value {
    fn dot(&self, other: &Self) -> f64 {
        (self.0.clone() * other.0.clone()).sum().into_scalar()
    }

    fn exp_m1(self) -> Self {
        // 2·e^(x/2)·sinh(x/2), which keeps its digits near 0.
        let half = self.0.clamp(-EXPONENT_LIMIT, EXPONENT_LIMIT) / 2.0;
        Self(half.clone().exp() * half.sinh() * 2.0)
    }

    fn abs(self) -> Self {
        Self(self.0.abs())
    }
}

pub(super) fn evaluate(loss: Loss, clouds: [Cloud; 2], tracked: bool) -> Result<Found, Error> {
    let device = clouds[0].points.device();
    let dtype = DType::F64;
    // Both normalisations are ordinary operations, so burn differentiates them.
    let clouds = clouds.map(|Cloud { points, weights }| {
        let count = points.dims()[0];
        let points = Cloud::new(points.cast(dtype)).scaled_for(loss.cost).points;
        let weights = weights.map_or_else(
            || Tensor::full([count], 1.0 / count as f64, (&device, dtype)),
            |weights| weights.cast(dtype),
        );
        let weights = if loss.settings.tau.is_none() {
            weights.clone() / weights.sum()
        } else {
            weights
        };
        (points, weights)
    });
    let tensors = Tensors {
        points: clouds
            .each_ref()
            .map(|(points, _)| points.clone().without_autodiff()),
        weights: clouds
            .each_ref()
            .map(|(_, weights)| Value(weights.clone().without_autodiff())),
        power: loss.cost.power().map_err(Error::Cost)?,
    };
    let mut gradients = tracked.then(|| Gradients::zeros(&tensors));
    let distance = core::evaluate(
        &tensors,
        loss.metric,
        loss.settings,
        gradients.as_mut(),
        &mut |_| {},
    )?;
    let change = gradients.and_then(|gradients| {
        let gradients = gradients.points.into_iter().zip(gradients.weights);
        let changes = clouds.into_iter().zip(gradients).map(
            |((points, weights), (of_points, of_weights))| {
                first_order(
                    Cloud::new(points).with_weights(weights),
                    of_points.flatten(0, 1),
                    of_weights.0,
                )
            },
        );
        changes.reduce(Tensor::add)
    });
    Ok((distance, change))
}

/// Two clouds, and also the geometry between them.
#[derive(Clone)]
struct Tensors {
    points: [Tensor<2>; 2],
    weights: [Value; 2],
    power: f64,
}

impl Clouds for Tensors {
    type Vector = Value;
    type Gradient = Tensor<2>;

    fn geometry(&self, pair: Pair) -> impl Geometry<Vector = Value, Gradient = Tensor<2>> {
        let points = pair.map(|side| self.points[side as usize].clone());
        let tensors = Self {
            points,
            weights: pair.map(|side| self.weights[side as usize].clone()),
            ..*self
        };
        let [(x_mean, x_variance), (y_mean, y_variance)] = [0, 1].map(|side| {
            let (points, Value(weights)) =
                (tensors.points[side].clone(), tensors.weights[side].clone());
            let shares = (weights.clone() / weights.sum()).unsqueeze_dim::<2>(1);
            let mean = (points.clone() * shares.clone()).sum_dim(0);
            (mean.clone(), ((points - mean).square() * shares).sum())
        });
        let squared: f64 =
            ((x_mean - y_mean).square().sum() + x_variance + y_variance).into_scalar();
        Paired {
            tensors,
            scale: squared.powf(self.power / 2.0),
        }
    }

    fn weights(&self, side: Side) -> &Value {
        &self.weights[side as usize]
    }

    fn zero_gradient(&self, side: Side) -> Tensor<2> {
        self.points[side as usize].zeros_like()
    }
}

struct Paired {
    tensors: Tensors,
    scale: f64,
}

/// Some rows against every column.
struct Band {
    start: usize,
    differences: Tensor<3>,
    squared: Tensor<2>,
    costs: Tensor<2>,
}

impl Band {
    fn of_rows(&self, vector: &Value) -> Tensor<2> {
        vector
            .0
            .clone()
            .narrow(0, self.start, self.costs.dims()[0])
            .unsqueeze_dim(1)
    }

    /// wⱼ·kᵢⱼ·mᵢⱼ.
    fn terms(&self, weights: &Value, kernel: &Kernel<Value>, factor: &Factor<Value>) -> Tensor<2> {
        let exponents = (self.of_rows(kernel.own) + across(kernel.other) - self.costs.clone())
            * (1.0 / kernel.epsilon);
        let parts = factor
            .own
            .map(|own| self.of_rows(own))
            .into_iter()
            .chain(factor.other.map(across));
        let factors = parts.fold(
            self.costs.clone() * factor.cost + factor.constant,
            Tensor::add,
        );
        exponents.clamp_max(EXPONENT_LIMIT).exp() * across(weights) * factors
    }
}

fn across(vector: &Value) -> Tensor<2> {
    vector.0.clone().unsqueeze()
}

impl Paired {
    fn map_bands(&self, onto: Side, function: impl Fn(Band) -> Tensor<2>) -> Tensor<2> {
        let [own, other] = [onto, onto.other()].map(|side| &self.tensors.points[side as usize]);
        let (rows, height) = (own.dims()[0], (BAND / other.shape().num_elements()).max(1));
        let band = |start: usize| {
            let differences = own
                .clone()
                .narrow(0, start, height.min(rows - start))
                .unsqueeze_dim::<3>(1)
                - other.clone().unsqueeze();
            let squared = differences.clone().square().sum_dim(2).squeeze_dim::<2>(2);
            let costs = squared.clone().powf_scalar(self.tensors.power / 2.0);
            function(Band {
                start,
                differences,
                squared,
                costs,
            })
        };
        Tensor::cat((0..rows).step_by(height).map(band).collect(), 0)
    }
}

impl Geometry for Paired {
    type Vector = Value;
    type Gradient = Tensor<2>;

    fn weights(&self, side: Side) -> &Value {
        self.tensors.weights(side)
    }

    fn scale(&self) -> f64 {
        self.scale
    }

    fn rounding(&self) -> f64 {
        f64::EPSILON / 2.0
    }

    fn softmin(&mut self, onto: Side, potential: &Value, epsilon: f64) -> Value {
        let shifts = across(potential) / epsilon + across(self.weights(onto.other())).log();
        let softmins = self.map_bands(onto, |band| {
            let exponents = shifts.clone() - band.costs / epsilon;
            let top = exponents.clone().max_dim(1);
            ((exponents - top.clone()).exp().sum_dim(1).log() + top) * -epsilon
        });
        Value(softmins.squeeze_dim(1))
    }

    fn sum(&mut self, onto: Side, kernel: &Kernel<Value>, factor: &Factor<Value>) -> Value {
        let sums = self.map_bands(onto, |band| {
            band.terms(self.weights(onto.other()), kernel, factor)
                .sum_dim(1)
        });
        Value(sums.squeeze_dim(1))
    }

    fn add_gradient(
        &mut self,
        onto: Side,
        kernel: &Kernel<Value>,
        factor: &Factor<Value>,
        gradient: &mut Tensor<2>,
    ) {
        let change = self.map_bands(onto, |band| {
            // Coincident points have a cost of 0, and so get no slope.
            let slopes = band.costs.clone()
                / band
                    .squared
                    .clone()
                    .mask_fill(band.squared.clone().equal_elem(0.0), 1.0);
            let terms = band.terms(self.weights(onto.other()), kernel, factor)
                * slopes
                * band.of_rows(self.weights(onto));
            (terms.unsqueeze_dim::<3>(2) * band.differences)
                .sum_dim(1)
                .squeeze_dim(1)
                * self.tensors.power
        });
        *gradient = gradient.clone() + change;
    }
}
