//! Log-domain Sinkhorn with ε-annealing and safeguarded acceleration.

use super::anderson::Anderson;
use super::geometry::{noise, total, zeros_like};
use super::settings::{Resolved, damping};
use super::{Convergence, Error, Geometry, Settings, Side, Solution, Vector};
use crate::Values;

pub(super) const DEFAULT_TOLERANCE: f64 = 1e-3;

/// By default, a value is sought to this relative accuracy, with a residual down to this share of
/// the default tolerance.
const ACCURACY: f64 = 1e-4;
const FURTHEST: f64 = 1e-3;

/// Annealing starts at the typical cost over this, where a few iterations converge from nothing.
const FIRST_RATIO: f64 = 12.0;
/// ε falls by at most this factor from one level to the next.
const LEVEL_FACTOR: f64 = 2.5;
/// A level before the last ends at this residual, or after this many iterations.
const LEVEL_TOLERANCE: f64 = 0.03;
const LEVEL_ITERATIONS: usize = 30;
/// A mixed step that fails is shortened by this factor, this many times, before a plain one is taken.
const RETREAT: f64 = 0.25;
const RETREATS: usize = 2;
/// A mixed step that lowers the residual may lose this much of the dual, in units of ε × residual.
const SLACK: f64 = 0.1;
/// The residual is flat where a step changes it by less than this share, as it is until an outlier's
/// surplus of mass starts to move. It then tells mixing neither a direction nor a length.
const FLAT: f64 = 1e-3;
const FLAT_RETREATS: usize = 10;
/// A mixed step moves the potential by at most this many ε on average.
const REACH: f64 = 100.0;
/// Within this factor of rounding noise, a solve that has not improved for this long has stalled.
const NOISE_MARGIN: f64 = 30.0;
const STALL_ITERATIONS: usize = 40;

/// Solves entropic transport on `geometry`. `observer` sees each look at the residual.
pub fn solve<G: Geometry>(
    geometry: &mut G,
    settings: Settings,
    observer: &mut impl FnMut(Convergence),
) -> Result<Solution<G::Vector>, Error> {
    let settings = settings.resolve(geometry.scale(), DEFAULT_TOLERANCE)?;
    Solver::new(geometry, settings, false, observer).run(0.0)
}

pub(super) struct Solver<'a, G: Geometry, O> {
    geometry: &'a mut G,
    settings: Resolved,
    /// Whether both sides are one cloud. Averaged updates then converge in a few steps at any ε.
    symmetric: bool,
    observer: &'a mut O,
    iterations: usize,
    mass: f64,
}

/// The residual that ends a level, and the iteration at which it ends anyway.
#[derive(Clone, Copy)]
struct Goal {
    epsilon: f64,
    tolerance: f64,
    deadline: usize,
}

impl<'a, G: Geometry, O: FnMut(Convergence)> Solver<'a, G, O> {
    pub fn new(
        geometry: &'a mut G,
        settings: Resolved,
        symmetric: bool,
        observer: &'a mut O,
    ) -> Self {
        let mass = total(geometry.weights(Side::Y));
        Self {
            geometry,
            settings,
            symmetric,
            observer,
            iterations: 0,
            mass,
        }
    }

    /// `offset` is what the metric adds to this problem's entropic value.
    pub fn run(mut self, offset: f64) -> Result<Solution<G::Vector>, Error> {
        let g = self.anneal()?;
        let (solution, floor) = self.converge(g, self.settings.tolerance)?;
        if let Some(reached) = floor {
            return Err(Error::PrecisionFloor(reached));
        }
        let Some(tolerance) = self.settings.tolerance.filter(|_| self.settings.adaptive) else {
            return Ok(solution);
        };
        let noise = noise(self.geometry, self.settings.epsilon);
        let wanted = if self.symmetric {
            // Its error is of second order, so the arithmetic in use is always enough.
            4.0 * noise
        } else {
            // Mass that is still misplaced may have to travel a typical cost.
            let share = (solution.entropic(self.geometry) + offset).abs()
                / (self.geometry.scale() * self.mass);
            tolerance.min(ACCURACY) * share
        };
        let wanted = wanted.max(FURTHEST * tolerance);
        if solution.convergence.residual + noise <= wanted
            || self.iterations >= self.settings.iterations
        {
            return Ok(solution);
        }
        // Without finer arithmetic, as close as it gets has to do: the tolerance itself was met.
        let (closer, _) = self.converge(solution.next_g.clone(), Some(wanted))?;
        Ok(
            if closer.convergence.residual <= solution.convergence.residual {
                closer
            } else {
                solution
            },
        )
    }

    /// Iterates at the final ε from `g`. Without a `tolerance`, it spends the budget. If rounding
    /// keeps it from the tolerance, it also returns what was reached.
    fn converge(
        &mut self,
        mut g: G::Vector,
        tolerance: Option<f64>,
    ) -> Result<(Solution<G::Vector>, Option<Convergence>), Error> {
        let (epsilon, deadline) = (self.settings.epsilon, self.settings.iterations);
        loop {
            // The true residual may be larger by the noise. Where that is too much, finer
            // arithmetic takes over.
            let noise = noise(self.geometry, epsilon);
            let wanted = tolerance.unwrap_or(noise);
            let solution = self.iterate(
                g,
                Goal {
                    epsilon,
                    tolerance: (wanted - noise).max(noise),
                    deadline,
                },
            )?;
            let mut reached = solution.convergence;
            if tolerance.is_none() || reached.residual + noise <= wanted {
                return Ok((solution, None));
            }
            reached.residual += noise;
            reached.iterations = self.iterations;
            if self.iterations >= deadline {
                return Err(Error::NotConverged(reached));
            }
            if !self.geometry.refine() {
                return Ok((solution, Some(reached)));
            }
            g = solution.g;
        }
    }

    /// A starting g, from problems with larger ε. They get at most half of the iterations, or most of
    /// a budget: mass that a level leaves misplaced hardly moves at a smaller ε.
    fn anneal(&mut self) -> Result<G::Vector, Error> {
        let zeros = zeros_like(self.geometry.weights(Side::Y));
        if self.symmetric {
            return Ok(zeros);
        }
        let guess = self
            .geometry
            .guess(self.settings.epsilon, self.settings.tau);
        let (mut g, first) = guess.unwrap_or((zeros, self.geometry.scale() / FIRST_RATIO));
        let ratio = first / self.settings.epsilon;
        if ratio < LEVEL_FACTOR {
            return Ok(g);
        }
        let allowed = match self.settings.tolerance {
            Some(_) => self.settings.iterations / 2,
            None => self.settings.iterations - self.settings.iterations.div_ceil(8),
        };
        let levels = (libm::ceil(libm::log(ratio) / libm::log(LEVEL_FACTOR)) as usize)
            .min(allowed)
            .min(64);
        for level in (1..=levels).rev() {
            let epsilon = self.settings.epsilon * libm::pow(ratio, level as f64 / levels as f64);
            if noise(self.geometry, epsilon) > LEVEL_TOLERANCE {
                self.geometry.refine();
            }
            let share = (allowed.saturating_sub(self.iterations) / level).min(LEVEL_ITERATIONS);
            let goal = Goal {
                epsilon,
                tolerance: LEVEL_TOLERANCE,
                deadline: self.iterations + share,
            };
            g = self.iterate(g, goal)?.next_g;
        }
        Ok(g)
    }

    /// Iterates at one ε until the goal is met or the residual stalls in the noise.
    fn iterate(&mut self, x: G::Vector, goal: Goal) -> Result<Solution<G::Vector>, Error> {
        if G::ON_STACK {
            self.accelerate::<4>(x, goal)
        } else {
            self.accelerate::<16>(x, goal)
        }
    }

    fn accelerate<const MEMORY: usize>(
        &mut self,
        mut x: G::Vector,
        goal: Goal,
    ) -> Result<Solution<G::Vector>, Error> {
        let (mut anderson, mut retreats, mut flat) = (Anderson::<_, MEMORY>::new(), 0, false);
        let mut accepted: Option<(Solution<G::Vector>, f64)> = None;
        let (mut least, mut improved) = (f64::INFINITY, self.iterations);
        loop {
            let (trial, image) = self.step(&x, goal);
            let (residual, dual) = (trial.convergence.residual, trial.entropic(self.geometry));
            (self.observer)(trial.convergence);
            let before = accepted
                .as_ref()
                .map_or(f64::INFINITY, |(last, _)| last.convergence.residual);
            let failed = residual.is_nan() || !dual.is_finite();
            if !failed && residual <= goal.tolerance {
                return Ok(trial);
            }
            // A plain step always raises the dual. Mixed ones that may lose much of it go in circles,
            // but a cloud against itself has no exact dual to judge them by.
            let slack = if residual > before {
                0.0
            } else if self.symmetric {
                f64::INFINITY
            } else {
                SLACK * before * goal.epsilon * self.mass
            };
            let current = match accepted.take() {
                Some(last) if anderson.mixed() && (failed || dual < last.1 - slack) => {
                    // The direction is often right and the length wrong, so first try less of it.
                    retreats += 1;
                    let allowed = if flat { FLAT_RETREATS } else { RETREATS };
                    x = if failed || retreats > allowed {
                        anderson.forget();
                        last.0.next_g.clone()
                    } else {
                        x.scale(RETREAT).plus(1.0 - RETREAT, &last.0.next_g)
                    };
                    last
                }
                _ if failed
                    && self.iterations < self.settings.iterations
                    && self.geometry.refine() =>
                {
                    continue;
                }
                _ if failed => return Err(Error::NotFinite),
                _ => {
                    (retreats, flat) = (0, (residual - before).abs() < FLAT * residual);
                    let mut proposal = anderson.propose(&x, &image, self.geometry.weights(Side::Y));
                    if flat {
                        proposal = self.uphill(proposal, &x, &image);
                    }
                    x = self.within_reach(proposal, &image, goal.epsilon);
                    (trial, dual)
                }
            };
            if current.0.convergence.residual < 0.9 * least {
                (least, improved) = (current.0.convergence.residual, self.iterations);
            }
            let stalled = least < NOISE_MARGIN * noise(self.geometry, goal.epsilon)
                && self.iterations - improved > STALL_ITERATIONS;
            if stalled || self.iterations >= goal.deadline {
                return Ok(current.0);
            }
            accepted = Some(current);
        }
    }

    /// Mirrors a step that runs against the plain one, from `x` to `image`: the dual is concave.
    fn uphill(&self, proposal: G::Vector, x: &G::Vector, image: &G::Vector) -> G::Vector {
        let ascent = image.clone().plus(-1.0, x) * self.geometry.weights(Side::Y).clone();
        if proposal.clone().plus(-1.0, x).dot(&ascent) < 0.0 {
            proposal.scale(-1.0).plus(2.0, image)
        } else {
            proposal
        }
    }

    /// Shortens a step from `image` that is longer than a potential can need. Where the residual is
    /// flat, mixing leaps so far that rounding hides the residual, and the result looks converged.
    fn within_reach(&self, proposal: G::Vector, image: &G::Vector, epsilon: f64) -> G::Vector {
        let step = proposal.clone().plus(-1.0, image).abs();
        let length = step.dot(self.geometry.weights(Side::Y)) / self.mass;
        let reach = (self.geometry.scale() + epsilon).min(REACH * epsilon)
            + self.settings.tau.unwrap_or(0.0);
        if length > reach {
            proposal
                .scale(reach / length)
                .plus(1.0 - reach / length, image)
        } else {
            proposal
        }
    }

    /// One block of iterations from `x`: the last one's plan, and the g that follows it.
    fn step(&mut self, x: &G::Vector, goal: Goal) -> (Solution<G::Vector>, G::Vector) {
        let (epsilon, tau) = (goal.epsilon, self.settings.tau);
        let damping = damping(tau, epsilon);
        let [g, f, image] = if self.symmetric {
            self.iterations += 1;
            let f = self.geometry.softmin(Side::X, x, epsilon).scale(damping);
            [x.clone(), f.clone(), f.plus(1.0, x).scale(0.5)]
        } else {
            let left = goal.deadline.saturating_sub(self.iterations);
            let count = self.geometry.block().min(left).max(1);
            self.iterations += count;
            self.geometry.sweeps(x.clone(), epsilon, damping, count)
        };

        // In the symmetric case the plan of (g, g) is measured, which bounds that of (f, g).
        let (target, next_g) = if self.symmetric {
            (&f, g.clone())
        } else {
            (&image, image.clone())
        };
        let errors = g
            .clone()
            .plus(-1.0, target)
            .scale(1.0 / (damping * epsilon))
            .exp_m1()
            .abs();
        let residual = errors.dot(self.geometry.weights(Side::Y)) / self.mass;
        let convergence = Convergence {
            epsilon,
            iterations: self.iterations,
            residual,
        };
        (
            Solution {
                f,
                g,
                convergence,
                next_g,
                tau,
            },
            image,
        )
    }
}
