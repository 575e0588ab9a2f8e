//! A first guess at the potentials, from a sample of each cloud.

use sobolev_core::Values;
use sobolev_core::random::Key;
use sobolev_core::transport::{Geometry, Settings, Side, Stopping, solve};

use super::cloud::Prepared;
use super::costs::Source;
use super::geometry::Paired;
use super::numbers::Numbers;

/// A sample has one point in this many, so its iterations cost next to nothing.
const THINNING: usize = 8;
const MIN_POINTS: usize = 100;
/// Above this, computing the costs once outweighs all the iterations that a guess would save.
const MAX_DIMENSION: usize = 200;
/// A sample stands for its cloud only while ε blurs over the gaps between its points. That holds
/// down to the typical cost over this, and further for many points in low dimension.
const RATIO: usize = 60;
const STOPPING: Stopping = Stopping::Converged {
    tolerance: Some(5e-3),
    max_iterations: 300,
};

/// See [`Geometry::guess`]. `masses` are the sums of the weights in use.
pub(super) fn guess(
    source: Source,
    masses: [f64; 2],
    scale: f64,
    epsilon: f64,
    tau: Option<f64>,
) -> Option<(Numbers, f64)> {
    let fewest = source.clouds[0].count().min(source.clouds[1].count()) / THINNING;
    if fewest < MIN_POINTS || source.matrix.is_some() || source.clouds[0].dimension > MAX_DIMENSION
    {
        return None;
    }
    let ordered = source.clouds.iter().all(|cloud| cloud.order.is_some());
    let epsilon = epsilon.max(
        scale
            / if ordered {
                fewest.clamp(RATIO, 1_000)
            } else {
                RATIO
            } as f64,
    );
    let [x, y] = source.clouds.map(sample);
    let paired = |clouds: [_; 2]| {
        let weights = [0, 1].map(|side| {
            let cloud: &Prepared = clouds[side];
            Numbers(cloud.weights.clone()).scale(masses[side] / cloud.mass)
        });
        Paired::new(Source { clouds, ..source }, weights, scale, false)
    };
    let settings = Settings {
        epsilon: Some(epsilon),
        tau,
        stopping: STOPPING,
    };
    let solution = solve(&mut paired([&x, &y]), settings, &mut |_| {}).ok()?;
    let g = paired([&x, source.clouds[1]]).softmin(Side::Y, &solution.f, epsilon);
    Some((g.scale(solution.damping()), epsilon))
}

/// One point from each equal share of the mass, in order. Ordered clouds are then evenly covered.
fn sample(cloud: &Prepared) -> Prepared {
    let (count, dimension) = (cloud.count() / THINNING, cloud.dimension);
    let (mut points, mut index, mut passed) =
        (Vec::with_capacity(count * dimension), 0, cloud.weights[0]);
    for share in 0..count {
        // A random place within the share, so that rows that repeat in a cycle are all seen.
        let target = (share as f64 + f64::from(Key::new(0).uniform(share as u32, 0)))
            / count as f64
            * cloud.mass;
        while passed < target && index + 1 < cloud.count() {
            index += 1;
            passed += cloud.weights[index];
        }
        points.extend_from_slice(&cloud.points[index * dimension..][..dimension]);
    }
    Prepared {
        dimension,
        points,
        mean: cloud.mean.clone(),
        weights: vec![1.0; count],
        mass: count as f64,
        order: cloud.order.as_ref().map(|_| (0..count).collect()),
        ..Prepared::default()
    }
}
