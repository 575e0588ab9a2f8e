//! Two clouds and a cost, and what can be asked of them.

use std::sync::Arc;

use rayon::prelude::*;
use sobolev_core::Values;
use sobolev_core::transport::{
    self as core, Clouds, Convergence, Cost, Distance, Factor, Fault, Geometry, Kernel, Metric,
    Pair, Settings, Side, Stopping,
};

use super::cloud::{Prepared, both, checked_weights, squared_norm};
use super::costs::Source;
use super::geometry::{Paired, in_precision};
use super::matrix::Matrix;
use super::numbers::Numbers;
use super::{Cloud, Error, Plan, Potentials, Pulse};
use crate::in_burst;

/// Problems with fewer pairs than this stay on the calling thread.
const THREADED_PAIRS: usize = 1 << 17;

/// Gradients for X and for Y, with respect to the points and weights as they were given. With a
/// cost matrix, X's `points` are the gradient with respect to the matrix, and Y's are empty.
pub type Gradients = core::Gradients<Vec<f64>, Vec<f64>>;

/// Two checked clouds and the cost between them.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(super) clouds: [Prepared; 2],
    power: f64,
    matrix: Option<Arc<Matrix>>,
    double: bool,
    pub(super) pulse: Pulse,
}

impl Problem {
    /// Checks and copies the clouds.
    pub fn new<T: Copy + Into<f64> + Sync>(
        x: Cloud<T>,
        y: Cloud<T>,
        cost: Cost,
    ) -> Result<Self, Error> {
        let power = cost.power().map_err(Error::Cost)?;
        let prepare =
            |cloud, side| Prepared::new(cloud, cost).map_err(|fault| Error::Cloud(side, fault));
        let (x, y) = both(
            x.coordinates().len(),
            || prepare(x, Side::X),
            || prepare(y, Side::Y),
        );
        let clouds = [x?, y?];
        if clouds[0].dimension != clouds[1].dimension {
            return Err(Error::Cost(Fault::Shape));
        }
        Ok(Self {
            clouds,
            power,
            matrix: None,
            double: false,
            pulse: Pulse::default(),
        })
    }

    /// A problem with the row-major cost `matrix` of this `shape`, and optional `weights` for its
    /// rows and its columns.
    pub fn from_matrix<T: Copy + Into<f64> + Sync>(
        matrix: &[T],
        shape: [usize; 2],
        weights: [Option<&[T]>; 2],
    ) -> Result<Self, Error> {
        if shape[0].checked_mul(shape[1]) != Some(matrix.len()) {
            return Err(Error::Cost(Fault::Shape));
        } else if matrix.is_empty() {
            return Err(Error::Cost(Fault::Empty));
        }
        let prepare = |side: Side| {
            let checked = checked_weights(weights[side as usize], shape[side as usize]);
            let (weights, mass) = checked.map_err(|fault| Error::Cloud(side, fault))?;
            Ok::<_, Error>(Prepared {
                weights,
                mass,
                ..Prepared::default()
            })
        };
        let clouds = [prepare(Side::X)?, prepare(Side::Y)?];
        Ok(Self {
            clouds,
            power: 2.0,
            matrix: Some(Arc::new(
                Matrix::new(matrix, shape[1]).map_err(Error::Cost)?,
            )),
            double: false,
            pulse: Pulse::default(),
        })
    }

    /// Computes in `f64` from the start.
    pub fn in_f64(self) -> Self {
        Self {
            double: true,
            ..self
        }
    }

    /// Calls `pulse` during every pass over the costs.
    pub fn with_pulse(self, pulse: Pulse) -> Self {
        Self { pulse, ..self }
    }

    /// The sums of both clouds' weights, as they were given.
    pub fn masses(&self) -> [f64; 2] {
        self.clouds.each_ref().map(|cloud| cloud.mass)
    }

    /// Fails if `metric` is not defined for this cost.
    pub fn check(&self, metric: Metric) -> Result<(), Error> {
        match metric {
            Metric::Entropic | Metric::TransportCost => Ok(()),
            _ if self.matrix.is_some() => Err(Error::NeedsPoints),
            _ if !metric.allows(self.power) => Err(Error::EnergyPower),
            _ => Ok(()),
        }
    }

    /// The problem for another solver: each cloud's row-major points, around the middle of the two
    /// means and in any order, with their weights; and the cost's power. `None` for a cost matrix.
    #[expect(clippy::type_complexity, reason = "it is taken apart at once")]
    pub fn centred(&self) -> Option<([(Vec<f64>, &[f64]); 2], f64)> {
        let source = Source {
            length: 1.0,
            ..self.source(Side::BOTH).0
        };
        let cloud = |side: usize| {
            let placer = source.placer(side);
            let points = (0..self.clouds[side].count())
                .flat_map(|index| placer.point(index))
                .collect();
            (points, &self.clouds[side].weights[..])
        };
        self.matrix
            .is_none()
            .then(|| ([cloud(0), cloud(1)], self.power))
    }

    /// The value of `metric`.
    pub fn distance(&self, metric: Metric, settings: Settings) -> Result<Distance, Error> {
        self.observed_distance(metric, settings, &mut |_| {})
    }

    /// As [`distance`](Self::distance), telling `observer` of each iteration.
    pub fn observed_distance(
        &self,
        metric: Metric,
        settings: Settings,
        observer: &mut (dyn FnMut(Convergence) + Send),
    ) -> Result<Distance, Error> {
        Ok(self.evaluate(metric, settings, None, observer)?.0)
    }

    /// For energy or MMD, the row-major matrix K across the clouds, in single precision. Among the
    /// pooled points, the value is sᵀKs for X's weights and Y's negated weights s.
    pub fn kernel(&self, metric: Metric) -> Result<Vec<f32>, Error> {
        self.check(metric)?;
        let (epsilon, factor) = match metric {
            Metric::Energy => (
                f64::INFINITY,
                Factor {
                    cost: -1.0,
                    ..Factor::constant(0.0)
                },
            ),
            Metric::Mmd { sigma } if sigma > 0.0 => (2.0 * sigma * sigma, Factor::constant(1.0)),
            _ => return Err(core::Error::NotPositive("the kernel's sigma").into()),
        };
        let ([x, y], (source, scale)) = (&self.clouds, self.source(Side::BOTH));
        let [own, other] = [x, y].map(|cloud| Numbers(vec![0.0; cloud.count()]));
        let mut geometry = Paired::new(
            source,
            [&own, &other].map(|zeros| zeros.clone().shift(1.0)),
            scale,
            self.double,
        );
        let kernel = Kernel {
            own: &own,
            other: &other,
            epsilon,
        };
        let entries = in_precision!(&mut geometry.precision, directions => {
            directions.terms(Side::X, &kernel, &factor).dense(|_, term| term as f32)
        });
        Ok(x.restored(entries))
    }

    /// The value of `metric` with its gradients.
    pub fn gradients(
        &self,
        metric: Metric,
        settings: Settings,
    ) -> Result<(Distance, Gradients), Error> {
        self.gradients_of([true; 2], metric, settings)
    }

    /// As [`gradients`](Self::gradients), but empty for the points of a cloud that is not `wanted`.
    pub fn gradients_of(
        &self,
        wanted: [bool; 2],
        metric: Metric,
        settings: Settings,
    ) -> Result<(Distance, Gradients), Error> {
        let (distance, gradients, _) = self.solve_for(wanted, metric, settings)?;
        Ok((distance, gradients))
    }

    /// The value and the gradients of `metric`, and for transport the potentials across the clouds.
    pub fn solve(
        &self,
        metric: Metric,
        settings: Settings,
    ) -> Result<(Distance, Gradients, Option<Potentials>), Error> {
        self.solve_for([true; 2], metric, settings)
    }

    /// As [`solve`](Self::solve), with empty gradients for the points of a cloud that is not `wanted`.
    pub fn solve_for(
        &self,
        wanted: [bool; 2],
        metric: Metric,
        settings: Settings,
    ) -> Result<(Distance, Gradients, Option<Potentials>), Error> {
        let (distance, gradients, potentials) =
            self.evaluate(metric, settings, Some(wanted), &mut |_| {})?;
        Ok((distance, self.for_the_user(gradients, settings), potentials))
    }

    /// The plan of `potentials`, which must be from this problem.
    pub fn plan_of(&self, potentials: &Potentials) -> Plan<'_> {
        let Potentials { solution, settings } = potentials.clone();
        // The plan's entries must be about as exact as its marginals were found to be.
        let Convergence {
            epsilon, residual, ..
        } = solution.convergence;
        let is_fine =
            residual * epsilon < 16.0 * f64::from(f32::EPSILON) * self.source(Side::BOTH).1;
        Plan {
            problem: self,
            geometry: self
                .weighted(settings, self.double || is_fine)
                .paired(Side::BOTH),
            solution,
        }
    }

    fn for_the_user(
        &self,
        gradients: Option<core::Gradients<Numbers, Vec<f64>>>,
        settings: Settings,
    ) -> Gradients {
        let core::Gradients {
            mut points,
            weights: [a, b],
        } = gradients.expect("they were asked for");
        let mut weights = [a.0, b.0];
        for ((cloud, points), weights) in self.clouds.iter().zip(&mut points).zip(&mut weights) {
            cloud.unscale(points);
            let divisor = settings.divisor(cloud.mass);
            *points = cloud.restored(std::mem::take(points));
            *weights = cloud.restored(weights.iter().map(|gradient| gradient / divisor).collect());
        }
        Gradients { points, weights }
    }

    /// Runs `ask` on each of `problems`, sharing them among the threads.
    pub fn batch<R: Send>(
        problems: &[Self],
        ask: impl Fn(&Self) -> Result<R, Error> + Sync,
    ) -> Result<Vec<R>, Error> {
        let results: Vec<_> = problems.par_iter().map(&ask).collect();
        results.into_iter().collect()
    }

    /// The optimal entropic plan.
    pub fn plan(
        &self,
        settings: Settings,
        mut observer: &mut (dyn FnMut(Convergence) + Send),
    ) -> Result<Plan<'_>, Error> {
        let mut geometry = self.weighted(settings, self.double).paired(Side::BOTH);
        let solution = self.on_threads(|| core::solve(&mut geometry, settings, &mut observer))?;
        Ok(Plan {
            problem: self,
            geometry,
            solution,
        })
    }

    #[expect(clippy::type_complexity, reason = "its callers take it apart")]
    fn evaluate(
        &self,
        metric: Metric,
        settings: Settings,
        wanted: Option<[bool; 2]>,
        mut observer: &mut (dyn FnMut(Convergence) + Send),
    ) -> Result<
        (
            Distance,
            Option<core::Gradients<Numbers, Vec<f64>>>,
            Option<Potentials>,
        ),
        Error,
    > {
        self.check(metric)?;
        let mut attempt = |double| {
            let clouds = self.weighted(settings, double);
            let mut gradients = wanted.map(|wanted| {
                let mut zeros = core::Gradients::zeros(&clouds);
                for (points, _) in zeros
                    .points
                    .iter_mut()
                    .zip(wanted)
                    .filter(|(_, wanted)| !wanted)
                {
                    points.clear();
                }
                zeros
            });
            let mut potentials = None;
            let keep = &mut |solution| potentials = Some(Potentials { solution, settings });
            let distance = core::evaluate_with_solution(
                &clouds,
                metric,
                settings,
                gradients.as_mut(),
                &mut observer,
                keep,
            )?;
            Ok((distance, gradients, potentials))
        };
        let needs_f64 = |distance: Distance| {
            let points = self.clouds[0].count().min(self.clouds[1].count());
            distance.needs_f64(metric, self.source(Side::BOTH).1, points)
        };
        let can_refine = !self.double && !matches!(settings.stopping, Stopping::Budget(_));
        self.on_threads(|| match attempt(self.double) {
            Ok((distance, ..)) if can_refine && needs_f64(distance) => attempt(true),
            result => result,
        })
    }

    fn on_threads<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let [n, m] = self.clouds.each_ref().map(Prepared::count);
        if rayon::current_thread_index().is_some() || n.max(m).pow(2) < THREADED_PAIRS {
            return work();
        }
        rayon::scope(|_| in_burst(work))
    }

    fn weighted(&self, settings: Settings, double: bool) -> Weighted<'_> {
        let weights = self
            .clouds
            .each_ref()
            .map(|cloud| Numbers(cloud.weights.clone()).scale(1.0 / settings.divisor(cloud.mass)));
        Weighted {
            problem: self,
            weights,
            double,
        }
    }

    /// The costs of `pair`, and their typical size.
    fn source(&self, pair: Pair) -> (Source<'_>, f64) {
        let clouds = pair.map(|side| &self.clouds[side as usize]);
        let gap: Vec<_> = clouds[0]
            .mean
            .iter()
            .zip(&clouds[1].mean)
            .map(|(a, b)| a - b)
            .collect();
        let length = (squared_norm(&gap) + clouds[0].variance + clouds[1].variance).sqrt();
        let scale = match &self.matrix {
            Some(matrix) => matrix.scale,
            None => length.powf(self.power),
        };
        let [length, unit] = if scale > 0.0 {
            [length, scale]
        } else {
            [1.0; 2]
        };
        let matrix = self.matrix.as_deref().map(|matrix| (matrix, false));
        (
            Source {
                clouds,
                power: self.power,
                matrix,
                length,
                unit,
                pulse: &self.pulse,
            },
            scale,
        )
    }
}

/// A problem with its weights as the settings use them.
struct Weighted<'a> {
    problem: &'a Problem,
    weights: [Numbers; 2],
    double: bool,
}

impl<'a> Weighted<'a> {
    fn paired(&self, pair: Pair) -> Paired<'a> {
        let (source, scale) = self.problem.source(pair);
        Paired::new(
            source,
            pair.map(|side| self.weights(side).clone()),
            scale,
            self.double,
        )
    }
}

impl Clouds for Weighted<'_> {
    type Vector = Numbers;
    type Gradient = Vec<f64>;

    fn geometry(&self, pair: Pair) -> impl Geometry<Vector = Numbers, Gradient = Vec<f64>> {
        self.paired(pair)
    }

    fn weights(&self, side: Side) -> &Numbers {
        &self.weights[side as usize]
    }

    fn zero_gradient(&self, side: Side) -> Vec<f64> {
        let [x, y] = self.problem.clouds.each_ref().map(Prepared::count);
        let count = match (&self.problem.matrix, side) {
            (Some(_), Side::X) => x * y,
            _ => self.problem.clouds[side as usize].points.len(),
        };
        vec![0.0; count]
    }
}
