//! The transport traits on fixed-capacity storage. Costs are recomputed, never stored.

use core::array;

use num_traits::Float;

use super::{Batch, Vector, cast, widen};
use crate::transport::{
    Clouds, Cost, Error, Factor, Fault, Geometry, Kernel, Metric, Pair, Settings, Side,
    checked_total,
};

/// Two borrowed clouds of up to `N` points in `D` dimensions.
///
/// ```
/// use sobolev_core::fixed::Samples;
/// use sobolev_core::transport::{Cost, Metric, Settings, evaluate};
///
/// let samples = Samples::<f32, 8, 1>::new(&[[0.0], [1.0]], &[[2.0], [3.0]], Cost::SQUARED)?;
/// let distance = evaluate(&samples, Metric::Sinkhorn, Settings::with_epsilon(0.01), None, &mut |_| {})?;
/// assert!((distance.value - 4.0).abs() < 1e-2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Samples<'a, T, const N: usize, const D: usize> {
    points: [&'a [[T; D]]; 2],
    weights: [Vector<T, N>; 2],
    cosine: bool,
    power: f64,
}

impl<'a, T: Float, const N: usize, const D: usize> Samples<'a, T, N, D> {
    /// Clouds with equal weights that sum to 1.
    pub fn new(x: &'a [[T; D]], y: &'a [[T; D]], cost: Cost) -> Result<Self, Fault> {
        let cosine = cost == Cost::Cosine;
        for points in [x, y] {
            match points.len() {
                count if count == 0 || D == 0 => return Err(Fault::Empty),
                count if count > N => return Err(Fault::Shape),
                _ => {}
            }
            for (index, point) in points.iter().enumerate() {
                if !point.iter().all(|coordinate| coordinate.is_finite()) {
                    return Err(Fault::Point(index));
                } else if cosine && point.iter().all(T::is_zero) {
                    return Err(Fault::Origin(index));
                }
            }
        }
        let equal = |points: &[[T; D]]| {
            Vector(
                points
                    .iter()
                    .map(|_| cast(1.0 / points.len() as f64))
                    .collect(),
            )
        };
        Ok(Self {
            points: [x, y],
            weights: [x, y].map(equal),
            cosine,
            power: cost.power()?,
        })
    }

    /// Gives one side other weights. Balanced transport must `normalise` them.
    pub fn with_weights(
        mut self,
        side: Side,
        weights: &[T],
        normalise: bool,
    ) -> Result<Self, Fault> {
        if weights.len() != self.points[side as usize].len() {
            return Err(Fault::Shape);
        }
        let total = checked_total(weights.iter().copied().map(widen))?;
        let divisor = cast(if normalise { total } else { 1.0 });
        self.weights[side as usize] =
            Vector(weights.iter().map(|weight| *weight / divisor).collect());
        Ok(self)
    }

    fn mass(&self, side: Side) -> T {
        self.weights[side as usize]
            .0
            .iter()
            .copied()
            .fold(T::zero(), T::add)
    }

    /// One cloud's mean as the cost sees it, and the mean squared distance from that.
    fn moments(&self, side: Side) -> ([T; D], T) {
        let (mass, weights) = (self.mass(side), &self.weights[side as usize].0);
        let points = || {
            self.points[side as usize]
                .iter()
                .zip(weights)
                .map(|(point, weight)| (self.placed(point).0, *weight / mass))
        };
        // From the first point, so that equal points have no variance.
        let (origin, _) = self.placed(&self.points[side as usize][0]);
        let mean = points().fold(origin, |mean, (point, share)| {
            array::from_fn(|k| mean[k] + share * (point[k] - origin[k]))
        });
        let spread = |(point, share): ([T; D], T)| {
            share * squared_norm(&array::from_fn::<_, D, _>(|k| point[k] - mean[k]))
        };
        (mean, points().map(spread).fold(T::zero(), T::add))
    }

    /// A point as the cost sees it, and the factor that it was scaled by.
    fn placed(&self, point: &[T; D]) -> ([T; D], T) {
        if !self.cosine {
            return (*point, T::one());
        }
        let factor = (squared_norm(point) * cast(2.0)).sqrt().recip();
        (point.map(|coordinate| coordinate * factor), factor)
    }
}

pub(super) fn squared_norm<T: Float, const D: usize>(point: &[T; D]) -> T {
    point.iter().fold(T::zero(), |sum, x| sum + *x * *x)
}

impl<T: Float, const N: usize, const D: usize> Clouds for Samples<'_, T, N, D> {
    type Vector = Vector<T, N>;
    type Gradient = Batch<T, N, D>;

    fn geometry(
        &self,
        pair: Pair,
    ) -> impl Geometry<Vector = Self::Vector, Gradient = Self::Gradient> {
        // E|x − y|² is the squared gap between the means, plus both variances.
        let [(first, own), (second, other)] = pair.map(|side| self.moments(side));
        let gap = squared_norm(&array::from_fn::<_, D, _>(|k| first[k] - second[k]));
        Paired {
            samples: self,
            pair,
            scale: libm::pow(widen(gap + own + other), self.power / 2.0),
        }
    }

    fn check(&self, metric: Metric, settings: Settings) -> Result<(), Error> {
        let is_normalised = |side| (widen(self.mass(side)) - 1.0).abs() < 1e-3;
        if !metric.allows(self.power) {
            return Err(Error::Unsuited("the energy distance needs p of at most 2"));
        } else if settings.tau.is_none() && !Side::BOTH.into_iter().all(is_normalised) {
            return Err(Error::Unsuited(
                "without tau, the weights must be normalised",
            ));
        }
        Ok(())
    }

    fn weights(&self, side: Side) -> &Self::Vector {
        &self.weights[side as usize]
    }

    fn zero_gradient(&self, side: Side) -> Self::Gradient {
        Batch(
            self.points[side as usize]
                .iter()
                .map(|_| [T::zero(); D])
                .collect(),
        )
    }
}

struct Paired<'a, T, const N: usize, const D: usize> {
    samples: &'a Samples<'a, T, N, D>,
    pair: Pair,
    scale: f64,
}

/// Point i against point j of the other side.
struct Entry<T, const D: usize> {
    j: usize,
    weight: T,
    difference: [T; D],
    cost: T,
}

impl<T: Float, const N: usize, const D: usize> Paired<'_, T, N, D> {
    fn points(&self, side: Side) -> &[[T; D]] {
        self.samples.points[self.pair[side as usize] as usize]
    }

    /// Point i against each point of the other side that has weight.
    fn row(&self, onto: Side, i: usize) -> impl Iterator<Item = Entry<T, D>> {
        let (own, _) = self.samples.placed(&self.points(onto)[i]);
        let others = self
            .points(onto.other())
            .iter()
            .zip(&self.weights(onto.other()).0)
            .enumerate();
        others
            .filter(|(_, (_, weight))| !weight.is_zero())
            .map(move |(j, (other, weight))| {
                let (other, _) = self.samples.placed(other);
                let difference = array::from_fn(|k| own[k] - other[k]);
                let cost = match (squared_norm(&difference), self.samples.power) {
                    (squared, 2.0) => squared,
                    (squared, 1.0) => squared.sqrt(),
                    (squared, power) => squared.powf(cast(power / 2.0)),
                };
                Entry {
                    j,
                    weight: *weight,
                    difference,
                    cost,
                }
            })
    }

    /// Each entry of row i with its wⱼ·kᵢⱼ·mᵢⱼ.
    fn terms(
        &self,
        onto: Side,
        i: usize,
        kernel: &Kernel<Vector<T, N>>,
        factor: &Factor<Vector<T, N>>,
    ) -> impl Iterator<Item = (Entry<T, D>, T)> {
        let at = |vector: Option<&Vector<T, N>>, index: usize| {
            vector.map_or(T::zero(), |vector| vector.0[index])
        };
        let (inverse, slope) = (cast::<T>(1.0 / kernel.epsilon), cast::<T>(factor.cost));
        let own = cast::<T>(factor.constant) + at(factor.own, i);
        self.row(onto, i).map(move |entry| {
            let exponent = (kernel.own.0[i] + kernel.other.0[entry.j] - entry.cost) * inverse;
            let term = entry.weight
                * exponent.exp()
                * (own + at(factor.other, entry.j) + slope * entry.cost);
            (entry, term)
        })
    }
}

impl<T: Float, const N: usize, const D: usize> Geometry for Paired<'_, T, N, D> {
    type Vector = Vector<T, N>;
    type Gradient = Batch<T, N, D>;

    const ON_STACK: bool = true;

    fn weights(&self, side: Side) -> &Self::Vector {
        self.samples.weights(self.pair[side as usize])
    }

    fn scale(&self) -> f64 {
        self.scale
    }

    fn rounding(&self) -> f64 {
        widen(T::epsilon()) / 2.0
    }

    fn softmin(&mut self, onto: Side, potential: &Self::Vector, epsilon: f64) -> Self::Vector {
        let (epsilon, inverse) = (cast::<T>(epsilon), cast::<T>(1.0 / epsilon));
        let softmin = |i| {
            // One pass, which rescales the sum whenever it meets a new maximum.
            let add =
                |(top, sum): (T, T), entry: Entry<T, D>| match potential.0[entry.j] - entry.cost {
                    value if value > top => {
                        (value, sum * ((top - value) * inverse).exp() + entry.weight)
                    }
                    value => (top, sum + entry.weight * ((value - top) * inverse).exp()),
                };
            let (top, sum) = self.row(onto, i).fold((T::neg_infinity(), T::zero()), add);
            -top - epsilon * sum.ln()
        };
        Vector((0..self.points(onto).len()).map(softmin).collect())
    }

    fn sum(
        &mut self,
        onto: Side,
        kernel: &Kernel<Self::Vector>,
        factor: &Factor<Self::Vector>,
    ) -> Self::Vector {
        let sum = |i| {
            self.terms(onto, i, kernel, factor)
                .fold(T::zero(), |sum, (_, term)| sum + term)
        };
        Vector((0..self.points(onto).len()).map(sum).collect())
    }

    fn add_gradient(
        &mut self,
        onto: Side,
        kernel: &Kernel<Self::Vector>,
        factor: &Factor<Self::Vector>,
        gradient: &mut Self::Gradient,
    ) {
        for (i, target) in gradient.0.iter_mut().enumerate() {
            let mut sum = [T::zero(); D];
            for (entry, term) in self
                .terms(onto, i, kernel, factor)
                .filter(|(entry, _)| entry.cost > T::zero())
            {
                let slope =
                    term * cast(self.samples.power) * entry.cost / squared_norm(&entry.difference);
                sum = array::from_fn(|k| sum[k] + slope * entry.difference[k]);
            }
            // The cosine ignores a point's length, so the part of the gradient along it goes.
            let (placed, scaling) = self.samples.placed(&self.points(onto)[i]);
            let along = (0..D).fold(T::zero(), |along, k| along + sum[k] * placed[k]);
            let along = if self.samples.cosine {
                along + along
            } else {
                T::zero()
            };
            let weight = self.weights(onto).0[i] * scaling;
            *target = array::from_fn(|k| target[k] + weight * (sum[k] - along * placed[k]));
        }
    }
}
