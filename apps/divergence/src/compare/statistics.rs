//! The test's statistics under every labelling. The true one's come first, and are in `f64`.

use std::sync::atomic::{AtomicUsize, Ordering};

use faer::{Mat, MatRef, Par};
use foldhash::HashMap;
use rayon::prelude::*;
use sobolev_cpu::transport::{self, Cloud, Cost, Problem, Settings};

use super::permute::Labellings;
use crate::Error;
use crate::dense::{add_product, blocks};
use crate::features::{CHUNK, FEATURES, Features, Moments, evenly_signed, ipms};

/// Up to this many coordinates, every pair's product is a feature. Above it, only the squares are.
const MAX_PAIRED: usize = 64;
/// Energy and MMD take this many rows against as many at a time, and this many labellings.
const KERNEL_ROWS: usize = 256;
const KERNEL_LABELLINGS: usize = 1_024;

/// Told the share of the work that is done.
pub(super) type Progress<'a> = &'a (dyn Fn(f64) + Sync);

/// The IPM on the random features, and the largest IPM on a single coordinate and on a single
/// product of two. The last two find a change in one column or pair that the first would dilute.
///
/// It fills the `moments`. D does not depend on the labels, so it is factored once.
pub(super) fn on_features(
    features: &Features,
    moments: &mut Moments,
    labellings: Labellings,
    progress: Progress,
) -> Result<Vec<Vec<f64>>, Error> {
    let (rows, axes) = features.points.shape();
    let partners = |axis: usize| axis..if axes <= MAX_PAIRED { axes } else { axis + 1 };
    let singles = axes + (0..axes).map(|axis| partners(axis).len()).sum::<usize>();
    let (signed, weights) = (
        evenly_signed(labellings.sizes),
        vec![1.0 / rows as f64; CHUNK],
    );
    let (mut dealer, mut true_singles) = (
        labellings.dealer(1..labellings.count + 1),
        vec![0.0; singles],
    );
    let mut others = [FEATURES, singles].map(|count| Mat::<f32>::zeros(count, labellings.count));
    let chunk = CHUNK.min((1 << 23) / singles.max(labellings.count)).max(1);
    for chunk in blocks(rows, chunk) {
        let random = features.take(chunk.clone(), [&signed[chunk.clone()], &weights], moments);
        let mut single = vec![0.0; chunk.len() * singles];
        let fill = |(values, row): (&mut [f32], usize)| {
            let (point, mut rest) = values.split_at_mut(axes);
            point
                .iter_mut()
                .zip(features.points.row(row).iter())
                .for_each(|(x, own)| *x = *own as f32);
            for axis in 0..axes {
                let products = rest
                    .split_off_mut(..partners(axis).len())
                    .expect("they were counted");
                products
                    .iter_mut()
                    .zip(&point[axis..])
                    .for_each(|(product, x)| *product = point[axis] * x);
            }
        };
        single
            .par_chunks_mut(singles)
            .zip(chunk.clone())
            .with_min_len(64)
            .for_each(fill);
        for (values, sign) in single.chunks(singles).zip(&signed[chunk.clone()]) {
            true_singles
                .iter_mut()
                .zip(values)
                .for_each(|(sum, value)| *sum += sign * f64::from(*value));
        }
        let labels = dealer.deal(chunk.len());
        let labels = MatRef::from_row_major_slice(&labels, chunk.len(), labellings.count);
        for (others, values) in others.iter_mut().zip([random, single]) {
            let values = MatRef::from_column_major_slice(&values, others.nrows(), chunk.len());
            add_product(
                others.as_mut(),
                values,
                labels,
                faer::get_global_parallelism(),
            );
        }
        progress(chunk.end as f64 / rows as f64);
    }
    let after = |truth: &[f64], others: &Mat<f32>| {
        let mut all = Mat::from_fn(truth.len(), 1 + labellings.count, |row, _| truth[row]);
        faer::zip!(all.get_mut(.., 1..), others)
            .for_each(|faer::unzip!(entry, other)| *entry = f64::from(*other));
        all
    };
    let singles = after(&true_singles, &others[1]);
    // A feature that is constant, such as the square of a balanced flag, has only rounding in it.
    let least = 1e-4 * (labellings.count as f64 * (signed[0] - signed[rows - 1])).sqrt();
    Ok(vec![
        ipms(
            &features.factor(moments)?,
            after(moments.difference.col_as_slice(0), &others[0]),
        ),
        largest_single(singles.get(..axes, ..), least),
        largest_single(singles.get(axes.., ..), least),
    ])
}

/// On one feature, the IPM is |δ| over a constant. Each is measured against its own typical size,
/// if that is above the `least`.
fn largest_single(differences: MatRef<f64>, least: f64) -> Vec<f64> {
    let mut squares = vec![0.0; differences.nrows()];
    for column in differences.col_iter() {
        squares
            .iter_mut()
            .zip(column.iter())
            .for_each(|(sum, difference)| *sum += difference * difference);
    }
    let scales = Vec::from_iter(squares.iter().map(|sum| {
        if sum.sqrt() > least {
            sum.sqrt().recip()
        } else {
            0.0
        }
    }));
    let largest = |column: faer::ColRef<f64>| {
        let sizes = column
            .iter()
            .zip(&scales)
            .map(|(difference, scale)| difference.abs() * scale);
        sizes.fold(0.0, f64::max)
    };
    differences.col_iter().map(largest).collect()
}

/// Energy or MMD between row-major `points`. With signed weights s, each is sᵀKs for one matrix K,
/// so all the labellings share its entries.
pub(super) fn on_kernel(
    points: &[f64],
    (metric, cost): (transport::Metric, Cost),
    labellings: Labellings,
    progress: Progress,
) -> Result<Vec<f64>, Error> {
    let rows = labellings.sizes[0] + labellings.sizes[1];
    let axes = points.len() / rows;
    let (x, y) = points.split_at(labellings.sizes[0] * axes);
    let truth = Problem::new(Cloud::new(x, axes), Cloud::new(y, axes), cost)?.in_f64();
    let mut values = vec![
        truth
            .observed_distance(metric, Settings::default(), &mut |_| progress(0.0))?
            .value,
    ];

    // Equal rows count as one, so that labellings that only exchange them tie exactly.
    let (mut places, mut distinct) = (HashMap::default(), Vec::new());
    let place = |point: &[f64]| {
        *places
            .entry(Vec::from_iter(point.iter().map(|x| x.to_bits())))
            .or_insert_with(|| {
                distinct.extend_from_slice(point);
                distinct.len() / axes - 1
            })
    };
    let (places, rows) = (
        Vec::from_iter(points.chunks(axes).map(place)),
        distinct.len() / axes,
    );
    let cloud = |rows: &std::ops::Range<usize>| {
        Cloud::new(&distinct[rows.start * axes..rows.end * axes], axes)
    };
    let (parts, done) = (
        Vec::from_iter(blocks(rows, KERNEL_ROWS)),
        AtomicUsize::new(0),
    );
    let total = labellings.count.div_ceil(KERNEL_LABELLINGS) * parts.len() * (parts.len() + 1) / 2;
    for group in blocks(labellings.count, KERNEL_LABELLINGS) {
        let labels = labellings
            .dealer(group.start + 1..group.end + 1)
            .deal_merged(&places, rows);
        let labels = MatRef::from_column_major_slice(&labels, group.len(), rows);
        // K is symmetric, so the blocks below its diagonal count twice and those above are left out.
        let form = |(index, own): (usize, &std::ops::Range<usize>)| {
            let mut products = Mat::<f32>::zeros(group.len(), own.len());
            for other in &parts[..=index] {
                if other == own {
                    faer::zip!(&mut products).for_each(|faer::unzip!(product)| *product *= 2.0);
                }
                let kernel = Problem::new(cloud(own), cloud(other), cost)?.kernel(metric)?;
                let kernel = MatRef::from_column_major_slice(&kernel, other.len(), own.len());
                add_product(
                    products.as_mut(),
                    labels.get(.., other.clone()),
                    kernel,
                    Par::Seq,
                );
                progress(done.fetch_add(1, Ordering::Relaxed) as f64 / total as f64);
            }
            let mut sums = vec![0.0; group.len()];
            for (products, labels) in products
                .col_iter()
                .zip(labels.get(.., own.clone()).col_iter())
            {
                faer::zip!(faer::ColMut::from_slice_mut(&mut sums), products, labels).for_each(
                    |faer::unzip!(sum, product, label)| *sum += f64::from(product * label),
                );
            }
            Ok::<_, Error>(sums)
        };
        // The longest first, one at a time, so that the threads end together.
        let forms: Vec<_> = parts
            .par_iter()
            .enumerate()
            .rev()
            .with_max_len(1)
            .map(form)
            .collect::<Result<_, _>>()?;
        values.extend(
            (0..group.len()).map(|index| forms.iter().map(|sums| sums[index]).sum::<f64>()),
        );
    }
    Ok(values)
}

/// A transport metric between row-major `points`, solved anew for each labelling.
pub(super) fn on_transport(
    points: &[f64],
    metric: transport::Metric,
    sigma: f64,
    labellings: Labellings,
    progress: Progress,
) -> Result<Vec<f64>, Error> {
    // ε must not depend on the labels.
    let settings = Settings::with_epsilon(sigma * sigma / 10.0);
    let (rows, done) = (
        labellings.sizes[0] + labellings.sizes[1],
        AtomicUsize::new(0),
    );
    let axes = points.len() / rows;
    let measure = |index: usize| {
        let report =
            || progress(done.load(Ordering::Relaxed) as f64 / (1 + labellings.count) as f64);
        report();
        let mut samples = [Vec::new(), Vec::new()];
        let labels = (index > 0).then(|| labellings.dealer(index..index + 1).deal(rows));
        for (row, point) in points.chunks(axes).enumerate() {
            let is_second = labels
                .as_ref()
                .map_or(row >= labellings.sizes[0], |labels| labels[row] < 0.0);
            samples[usize::from(is_second)].extend_from_slice(point);
        }
        let [x, y] = samples.each_ref().map(|sample| Cloud::new(sample, axes));
        let distance =
            Problem::new(x, y, Cost::SQUARED)?
                .observed_distance(metric, settings, &mut |_| report())?;
        done.fetch_add(1, Ordering::Relaxed);
        Ok(distance.value)
    };
    (0..labellings.count + 1)
        .into_par_iter()
        .map(measure)
        .collect()
}

#[cfg(test)]
mod tests {
    use sobolev_core::random::Key;

    use super::*;

    #[test]
    fn labellings_that_only_exchange_equal_rows_tie() {
        let points = Vec::from_iter((0..4_000).map(|row| f64::from(row == 7)));
        let labellings = Labellings {
            key: Key::new(2),
            count: 99,
            sizes: [2_000; 2],
        };
        let values = on_kernel(
            &points,
            (transport::Metric::Mmd { sigma: 1.0 }, Cost::SQUARED),
            labellings,
            &|_| {},
        );
        assert_eq!(super::super::permute::p_value(&[values.unwrap()]), 1.0);
    }

    #[test]
    fn shared_kernels_give_each_labellings_own_distance() {
        let points = Vec::from_iter(
            sobolev_cpu::random::normal(Key::new(1), [600, 3])
                .into_iter()
                .map(f64::from),
        );
        let labellings = Labellings {
            key: Key::new(2),
            count: 1_030,
            sizes: [250, 350],
        };
        for (metric, cost) in [
            (transport::Metric::Energy, Cost::Power(1.0)),
            (transport::Metric::Mmd { sigma: 1.5 }, Cost::SQUARED),
        ] {
            let values = on_kernel(&points, (metric, cost), labellings, &|_| {}).unwrap();
            for number in [1, 500, 1_030] {
                let labels = labellings.dealer(number..number + 1).deal(600);
                let [x, y] = [true, false].map(|first| {
                    let own = points
                        .chunks(3)
                        .zip(&labels)
                        .filter(|(_, label)| (**label > 0.0) == first);
                    own.flat_map(|(point, _)| point)
                        .copied()
                        .collect::<Vec<_>>()
                });
                let problem = Problem::new(Cloud::new(&x, 3), Cloud::new(&y, 3), cost)
                    .unwrap()
                    .in_f64();
                let alone = problem.distance(metric, Settings::default()).unwrap().value;
                assert!(
                    x.len() == 750 && (values[number] / alone - 1.0).abs() < 2e-5,
                    "{} and {alone}",
                    values[number]
                );
            }
        }
    }
}
