//! A user's points, and the centred, ordered copy that the kernels work from.

use sobolev_core::transport::{Cost, Fault, checked_total};

use super::numbers::dot;
use crate::lanes::Lanes;
use crate::simd::{kernel, vectorised};

/// Up to this dimension, costs come from differences, and neighbours are worth keeping together.
pub(super) const LOW_DIMENSION: usize = 6;
/// Smaller clouds have too few tiles for any to be skipped.
const ORDERED_POINTS: usize = 2_000;

/// Sums over points take this many at a time.
const BLOCK: usize = 16;

/// A pass over fewer numbers is not worth a second thread.
pub(super) const THREADED_NUMBERS: usize = 1 << 15;

/// Points in row-major order, in `f32` or `f64`, with optional weights.
#[derive(Clone, Copy, Debug)]
pub struct Cloud<'a, T> {
    coordinates: &'a [T],
    dimension: usize,
    weights: Option<&'a [T]>,
}

impl<'a, T: Copy + Into<f64>> Cloud<'a, T> {
    /// Points of `dimension` coordinates each, with equal weights that sum to 1.
    pub fn new(coordinates: &'a [T], dimension: usize) -> Self {
        Self {
            coordinates,
            dimension,
            weights: None,
        }
    }

    /// One weight for each point. Balanced transport normalises them.
    pub fn with_weights(self, weights: &'a [T]) -> Self {
        Self {
            weights: Some(weights),
            ..self
        }
    }

    /// The coordinates and the normalised weights, if they can be a cloud's.
    pub fn checked(self) -> Result<(Vec<f64>, Vec<f64>), Fault> {
        let (mut weights, mass) = checked_weights(self.weights, self.count()?)?;
        weights.iter_mut().for_each(|weight| *weight /= mass);
        let points = Vec::from_iter(self.coordinates.iter().map(|x| (*x).into()));
        finite(&points, self.dimension).map(|()| (points, weights))
    }
}

impl<'a, T> Cloud<'a, T> {
    fn count(&self) -> Result<usize, Fault> {
        match self.coordinates.len().checked_rem(self.dimension) {
            None => Err(Fault::Empty),
            Some(0) => Ok(self.coordinates.len() / self.dimension),
            Some(_) => Err(Fault::Shape),
        }
    }

    /// The points, one after another.
    pub fn coordinates(&self) -> &'a [T] {
        self.coordinates
    }

    /// The coordinates of each point.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The weights, if any were given.
    pub fn weights(&self) -> Option<&'a [T]> {
        self.weights
    }
}

/// Runs two passes over about this many `numbers` each, side by side if that is worth a thread.
pub(super) fn both<A: Send, B: Send>(
    numbers: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if numbers < THREADED_NUMBERS {
        (a(), b())
    } else {
        rayon::join(a, b)
    }
}

/// Checked weights, and their sum.
pub(super) fn checked_weights<T: Copy + Into<f64>>(
    weights: Option<&[T]>,
    count: usize,
) -> Result<(Vec<f64>, f64), Fault> {
    let weights: Vec<f64> = match weights {
        _ if count == 0 => return Err(Fault::Empty),
        Some(weights) if weights.len() != count => return Err(Fault::Shape),
        Some(weights) => weights.iter().map(|weight| (*weight).into()).collect(),
        None => return Ok((vec![1.0 / count as f64; count], 1.0)),
    };
    checked_total(weights.iter().copied()).map(|total| (weights, total))
}

/// A checked cloud. With a cost matrix it has weights only, and dimension 0.
#[derive(Clone, Debug, Default)]
pub(super) struct Prepared {
    pub dimension: usize,
    /// Minus the `mean`, so that distance from the origin costs no precision.
    pub points: Vec<f64>,
    pub mean: Vec<f64>,
    /// The weighted mean of the squared distance from the `mean`.
    pub variance: f64,
    pub weights: Vec<f64>,
    pub mass: f64,
    /// For the cosine: what each point was scaled by.
    pub scalings: Option<Vec<f64>>,
    /// The user's index of each point, if they were reordered.
    pub order: Option<Vec<usize>>,
}

impl Prepared {
    pub fn new<T: Copy + Into<f64>>(cloud: Cloud<T>, cost: Cost) -> Result<Self, Fault> {
        let (dimension, count) = (cloud.dimension, cloud.count()?);
        let (weights, mass) = checked_weights(cloud.weights, count)?;
        let mut points = Vec::with_capacity(cloud.coordinates.len());
        vectorised(
            #[inline(always)]
            || points.extend(cloud.coordinates.iter().map(|x| (*x).into())),
        );
        let normalised =
            || finite(&points, dimension).and_then(|()| normalise(&mut points, dimension));
        let scalings = (cost == Cost::Cosine).then(normalised).transpose()?;
        let (mut mean, mut variance) = (vec![0.0; dimension], 0.0);
        centre(&mut points, &weights, 1.0 / mass, &mut mean, &mut variance);
        if !variance.is_finite() {
            finite(cloud.coordinates, dimension)?;
        }
        let mut prepared = Self {
            dimension,
            points,
            mean,
            variance,
            weights,
            mass,
            scalings,
            order: None,
        };
        if dimension <= LOW_DIMENSION && count >= ORDERED_POINTS {
            let mut order: Vec<_> = (0..count).collect();
            prepared.group_neighbours(&mut order);
            prepared.order = Some(order);
            prepared.points = prepared.reordered(&prepared.points);
            prepared.weights = prepared.reordered(&prepared.weights);
            prepared.scalings = prepared
                .scalings
                .as_ref()
                .map(|scalings| prepared.reordered(scalings));
        }
        Ok(prepared)
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    /// Splits at the middle of the widest axis, again and again. Each cut is at a power of two, so
    /// that the kernels' tiles coincide with cells.
    fn group_neighbours(&self, order: &mut [usize]) {
        if order.len() <= 16 {
            return;
        }
        let at = |index: usize, axis: usize| self.points[index * self.dimension + axis];
        let extent = |axis| {
            let probes = order
                .iter()
                .step_by(order.len().div_ceil(64))
                .map(|index| at(*index, axis));
            probes.clone().fold(f64::MIN, f64::max) - probes.fold(f64::MAX, f64::min)
        };
        let widest = (0..self.dimension)
            .map(|axis| (extent(axis), axis))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        let (axis, cut) = (
            widest.map_or(0, |(_, axis)| axis),
            order.len().next_power_of_two() / 2,
        );
        order.select_nth_unstable_by(cut, |a, b| at(*a, axis).total_cmp(&at(*b, axis)));
        let (low, high) = order.split_at_mut(cut);
        self.group_neighbours(low);
        self.group_neighbours(high);
    }

    /// Rows in the user's order, put into the kernels'.
    pub fn reordered<V: Clone>(&self, rows: &[V]) -> Vec<V> {
        let Some(order) = &self.order else {
            return rows.to_vec();
        };
        let width = rows.len() / order.len();
        order
            .iter()
            .flat_map(|index| &rows[index * width..][..width])
            .cloned()
            .collect()
    }

    /// Rows in the kernels' order, put back into the user's.
    pub fn restored<V: Clone>(&self, rows: Vec<V>) -> Vec<V> {
        let Some(order) = self.order.as_ref().filter(|_| !rows.is_empty()) else {
            return rows;
        };
        let (width, mut restored) = (rows.len() / order.len(), rows.clone());
        for (index, row) in order.iter().zip(rows.chunks_exact(width)) {
            restored[index * width..][..width].clone_from_slice(row);
        }
        restored
    }

    /// Takes a gradient from the points that the cosine sees to the user's.
    pub fn unscale(&self, gradient: &mut [f64]) {
        let Some(scalings) = &self.scalings else {
            return;
        };
        let rows = gradient
            .chunks_exact_mut(self.dimension)
            .zip(self.points.chunks_exact(self.dimension));
        for ((gradient, point), scaling) in rows.zip(scalings) {
            let placed = || point.iter().zip(&self.mean).map(|(x, mean)| x + mean);
            let along: f64 = placed().zip(&*gradient).map(|(x, g)| 2.0 * x * g).sum();
            gradient
                .iter_mut()
                .zip(placed())
                .for_each(|(g, x)| *g = scaling * (*g - along * x));
        }
    }
}

/// Fails on the first row of `width` numbers that is not finite.
fn finite<T: Copy + Into<f64>>(values: &[T], width: usize) -> Result<(), Fault> {
    let is_finite = |x: &T| (*x).into().is_finite();
    if values.iter().fold(true, |all, x| all & is_finite(x)) {
        return Ok(());
    }
    Err(Fault::Point(
        values.iter().take_while(|x| is_finite(x)).count() / width,
    ))
}

kernel! {
    /// Subtracts the `mean` under the `weights` times `share`, and finds the `variance`.
    fn centre<'a>(simd, points: &'a mut [T], weights: &'a [T], share: T, mean: &'a mut [T], variance: &'a mut T) {
        let (lanes, dimension, zero) = (Lanes::<S, T>::COUNT, mean.len(), Lanes::splat(simd, T::ZERO));
        let mut squares = zero;
        // A few points at a time, so that each sum is loaded once for all of them.
        let blocks = || weights.chunks(BLOCK).enumerate().map(|(block, weights)| (block * BLOCK * dimension.., weights));
        for (rest, weights) in blocks() {
            for at in (0..dimension).step_by(lanes) {
                let mut sum = zero;
                for (point, weight) in points[rest.clone()].chunks_exact(dimension).zip(weights) {
                    sum = sum.plus(*weight * share, Lanes::load(simd, point, at));
                }
                (Lanes::load(simd, mean, at) + sum).store(mean, at);
            }
        }
        for (rest, weights) in blocks() {
            for at in (0..dimension).step_by(lanes) {
                let (middle, mut sum) = (Lanes::load(simd, mean, at), zero);
                for (point, weight) in points[rest.clone()].chunks_exact_mut(dimension).zip(weights) {
                    let centred = Lanes::load(simd, point, at) - middle;
                    sum = sum.plus(*weight * share, centred * centred);
                    centred.store(point, at);
                }
                squares = squares + sum;
            }
        }
        *variance = squares.sum();
    }
}

fn normalise(points: &mut [f64], dimension: usize) -> Result<Vec<f64>, Fault> {
    let scale = |(index, point): (usize, &mut [f64])| {
        let scaling = (2.0 * squared_norm(point)).sqrt().recip();
        point.iter_mut().for_each(|x| *x *= scaling);
        scaling
            .is_normal()
            .then_some(scaling)
            .ok_or(Fault::Origin(index))
    };
    points
        .chunks_exact_mut(dimension)
        .enumerate()
        .map(scale)
        .collect()
}

pub(super) fn squared_norm(point: &[f64]) -> f64 {
    if point.len() <= LOW_DIMENSION {
        return point.iter().map(|x| x * x).sum();
    }
    let mut total = 0.0;
    dot(point, point, &mut total);
    total
}
