//! The median distance among the pooled points, the usual width of a Gaussian kernel.

use pulp::bytemuck::cast_slice;
use rayon::prelude::*;

use super::cloud::Prepared;
use super::costs::{Costs, Source};
use super::{Cloud, Cost, Problem};

/// Above this many pooled points, an evenly spaced choice of them stands for all.
const MAX_POINTS: usize = 4_096;

impl Problem {
    /// The median distance between two of the points of both clouds that have weight. If that is
    /// 0, the median of the distances that are not; if all are, 1.
    pub fn median_distance(&self) -> f64 {
        let (dimension, origin) = (self.clouds[0].dimension, &self.clouds[0].mean);
        let mut pooled = Vec::new();
        for cloud in &self.clouds {
            let points = cloud
                .points
                .chunks_exact(dimension.max(1))
                .zip(&cloud.weights);
            pooled.extend(
                points
                    .filter(|(_, weight)| **weight > 0.0)
                    .map(|(point, _)| (point, &cloud.mean)),
            );
        }
        let count = pooled.len().min(MAX_POINTS);
        let chosen = (0..count).map(|index| pooled[index * pooled.len() / count]);
        let shifted = chosen.flat_map(|(point, mean)| {
            (0..dimension).map(move |axis| point[axis] + (mean[axis] - origin[axis]))
        });
        let coordinates: Vec<f64> = shifted.collect();
        let Ok(cloud) = Prepared::new(Cloud::new(&coordinates, dimension), Cost::SQUARED) else {
            return 1.0;
        };
        let length = cloud.variance.sqrt().max(f64::MIN_POSITIVE);
        let costs = Costs::<f32>::new(Source {
            pulse: &self.pulse,
            clouds: [&cloud; 2],
            power: 1.0,
            matrix: None,
            length,
            unit: length,
        });

        median(&costs).map_or(1.0, |median| median * length)
    }
}

/// Folds the costs of all pairs of different points, as bits, into one state for each share of the
/// work. The bits of numbers that are not negative have their order.
fn fold_pairs<S: Send>(
    costs: &Costs<f32>,
    start: impl Fn() -> S + Sync,
    add: impl Fn(&mut S, &[u32]) + Sync,
) -> Vec<S> {
    let shares = (costs.rows / 256).clamp(1, 4);
    let share = |share: usize| {
        let (mut state, mut scratch) = (start(), vec![0.0; costs.height * costs.width]);
        for block in (share..costs.blocks()).step_by(shares) {
            let rows = costs.rows_of(block);
            for span in costs.spans().take_while(|span| span.start < rows.end) {
                let tile = costs
                    .tile(block, &span, &mut scratch)
                    .chunks_exact(span.len());
                for (row, values) in rows.clone().zip(tile) {
                    add(
                        &mut state,
                        cast_slice(&values[..row.saturating_sub(span.start).min(span.len())]),
                    );
                }
            }
        }
        state
    };
    (0..shares).into_par_iter().map(share).collect()
}

/// Counts the costs by their leading bits, and then sorts out those that share the middle ones'.
/// If the median is 0 it is that of the others, and `None` if there are none.
fn median(costs: &Costs<f32>) -> Option<f64> {
    let shift = if costs.rows < 256 { 23 } else { 17 };
    let bins = fold_pairs(
        costs,
        || vec![0_u32; 1 << (31 - shift)],
        |counts, row| {
            row.iter()
                .for_each(|bits| counts[(bits << 1 >> 1 >> shift) as usize] += 1)
        },
    );
    let (mut total, mut ends) = (0, Vec::new());
    for bin in 0..bins[0].len() {
        total += bins
            .iter()
            .map(|counts| counts[bin] as usize)
            .sum::<usize>();
        ends.push(total);
    }
    let zeros = if 2 * ends[0] > total { ends[0] } else { 0 };
    let ranks = [
        zeros + (total - zeros).checked_sub(1)? / 2,
        zeros + (total - zeros) / 2,
    ];
    let [low, high] = ranks.map(|rank| ends.partition_point(|end| *end <= rank) as u32);
    let is_near = |bits: &u32| (bits >> shift).wrapping_sub(low) <= high - low;
    let mut near = fold_pairs(costs, Vec::<u32>::new, |near, row| {
        near.extend(row.iter().copied().filter(is_near))
    })
    .concat();
    let below = low.checked_sub(1).map_or(0, |bin| ends[bin as usize]);
    let [lower, upper] =
        ranks.map(|rank| f32::from_bits(*near.select_nth_unstable(rank - below).1));
    Some((f64::from(lower) + f64::from(upper)) / 2.0).filter(|median| *median > 0.0)
}
