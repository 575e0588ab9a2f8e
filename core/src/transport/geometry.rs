//! What a backend supplies to the solver.

use super::{Error, Metric, Settings};
use crate::Values;

/// One number for each point of a cloud.
pub trait Vector: Values {
    /// The sum of the products.
    fn dot(&self, other: &Self) -> f64;

    /// eˣ − 1 of each number.
    fn exp_m1(self) -> Self;

    /// Absolute values.
    fn abs(self) -> Self;

    /// `self + factor·other`.
    fn plus(self, factor: f64, other: &Self) -> Self {
        self + other.clone().scale(factor)
    }
}

/// One of a geometry's two clouds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The first cloud, with weights a and potential f.
    X,
    /// The second cloud, with weights b and potential g.
    Y,
}

impl Side {
    /// X and Y, which as a [`Pair`] go across the clouds.
    pub const BOTH: [Self; 2] = [Self::X, Self::Y];

    /// The opposite side.
    pub fn other(self) -> Self {
        match self {
            Self::X => Self::Y,
            Self::Y => Self::X,
        }
    }
}

/// kᵢⱼ = exp((ownᵢ + otherⱼ − Cᵢⱼ)/ε), seen from the side that i runs over. With ε = ∞ it is 1.
#[derive(Debug)]
pub struct Kernel<'a, V> {
    /// The potential on this side.
    pub own: &'a V,
    /// The potential on the other side.
    pub other: &'a V,
    /// ε.
    pub epsilon: f64,
}

/// mᵢⱼ = constant + ownᵢ + otherⱼ + cost·Cᵢⱼ, seen from the side that i runs over.
#[derive(Debug)]
#[expect(missing_docs, reason = "the formula explains the fields")]
pub struct Factor<'a, V> {
    pub constant: f64,
    pub own: Option<&'a V>,
    pub other: Option<&'a V>,
    pub cost: f64,
}

impl<'a, V> Factor<'a, V> {
    /// mᵢⱼ = Cᵢⱼ.
    pub const COST: Self = Self {
        cost: 1.0,
        ..Self::constant(0.0)
    };

    /// mᵢⱼ = `constant`.
    pub const fn constant(constant: f64) -> Self {
        Self {
            constant,
            own: None,
            other: None,
            cost: 0.0,
        }
    }

    /// mᵢⱼ = `other`ⱼ.
    pub const fn of(other: &'a V) -> Self {
        Self {
            other: Some(other),
            ..Self::constant(0.0)
        }
    }
}

/// Two weighted clouds and the costs C between them. No method needs C to be stored.
///
/// In the formulas, i runs over the side `onto`, j over the other, and w are the other's weights.
pub trait Geometry {
    /// One number for each point.
    type Vector: Vector;
    /// A gradient with respect to one cloud's points.
    type Gradient;

    /// Whether vectors live on the stack. The solver then keeps 4 past steps and not 16, which
    /// takes more iterations on hard problems.
    const ON_STACK: bool = false;

    /// One side's weights, which may include zeros.
    fn weights(&self, side: Side) -> &Self::Vector;

    /// A typical cost, which is 0 only if all are.
    fn scale(&self) -> f64;

    /// The relative rounding error of the arithmetic in use.
    fn rounding(&self) -> f64;

    /// Changes to finer arithmetic and returns true, if there is any.
    fn refine(&mut self) -> bool {
        false
    }

    /// How many iterations to take between two looks at the residual.
    fn block(&self) -> usize {
        1
    }

    /// A rough g for some ε of at least `epsilon`, and that ε, if there is a cheaper way to one
    /// than iterating.
    fn guess(&mut self, _epsilon: f64, _tau: Option<f64>) -> Option<(Self::Vector, f64)> {
        None
    }

    /// −ε·log Σⱼ wⱼ·exp((potentialⱼ − Cᵢⱼ)/ε), without overflow or underflow.
    fn softmin(&mut self, onto: Side, potential: &Self::Vector, epsilon: f64) -> Self::Vector;

    /// One Sinkhorn iteration from `g`: the new f and g. A backend may fuse the two softmins.
    fn sweep(&mut self, g: &Self::Vector, epsilon: f64, damping: f64) -> [Self::Vector; 2] {
        let f = self.softmin(Side::X, g, epsilon).scale(damping);
        let g = self.softmin(Side::Y, &f, epsilon).scale(damping);
        [f, g]
    }

    /// `count` iterations from `g`: the g that the last one starts from, and its new f and g. A
    /// backend may keep what lies between to itself.
    fn sweeps(
        &mut self,
        mut g: Self::Vector,
        epsilon: f64,
        damping: f64,
        count: usize,
    ) -> [Self::Vector; 3] {
        for _ in 1..count {
            [_, g] = self.sweep(&g, epsilon, damping);
        }
        let [f, next] = self.sweep(&g, epsilon, damping);
        [g, f, next]
    }

    /// Σⱼ wⱼ·kᵢⱼ·mᵢⱼ.
    fn sum(
        &mut self,
        onto: Side,
        kernel: &Kernel<Self::Vector>,
        factor: &Factor<Self::Vector>,
    ) -> Self::Vector;

    /// Adds Σⱼ (point i's weight)·wⱼ·kᵢⱼ·mᵢⱼ·∇Cᵢⱼ to point i's `gradient`. Where two points
    /// coincide, ∇C is 0.
    fn add_gradient(
        &mut self,
        onto: Side,
        kernel: &Kernel<Self::Vector>,
        factor: &Factor<Self::Vector>,
        gradient: &mut Self::Gradient,
    );
}

/// Which of two [`Clouds`] stand on a geometry's X and Y sides.
pub type Pair = [Side; 2];

/// Two clouds, which a divergence pairs with each other and each with itself.
pub trait Clouds {
    /// One number for each point.
    type Vector: Vector;
    /// A gradient with respect to one cloud's points.
    type Gradient;

    /// The geometry of `pair`.
    fn geometry(
        &self,
        pair: Pair,
    ) -> impl Geometry<Vector = Self::Vector, Gradient = Self::Gradient>;

    /// One cloud's weights. They sum to 1 unless the transport is unbalanced.
    fn weights(&self, side: Side) -> &Self::Vector;

    /// Zeros in the shape of one cloud's points.
    fn zero_gradient(&self, side: Side) -> Self::Gradient;

    /// Fails if these clouds do not suit `metric` or `settings`.
    fn check(&self, _metric: Metric, _settings: Settings) -> Result<(), Error> {
        Ok(())
    }
}

pub(super) fn zeros_like<V: Vector>(weights: &V) -> V {
    weights.clone().scale(0.0)
}

pub(super) fn total<V: Vector>(weights: &V) -> f64 {
    weights.dot(&zeros_like(weights).shift(1.0))
}

/// The relative error that rounding gives a sum over the kernel. Its exponents are of the size of
/// cost over ε.
pub(super) fn noise(geometry: &impl Geometry, epsilon: f64) -> f64 {
    geometry.rounding() * (8.0 + 2.0 * geometry.scale() / epsilon)
}
