//! Transport on the CPU kernels: closed forms, finite differences, and inputs that break solvers.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sobolev_core::fixed::Samples;
use sobolev_core::random::Key;
use sobolev_core::transport::{self as core, line};
use sobolev_cpu::random;
use sobolev_cpu::transport::{
    Cloud, Cost, Error, Fault, Metric, Problem, Settings, Side, Stopping,
};

const TRANSPORT: [Metric; 4] = [
    Metric::Entropic,
    Metric::TransportCost,
    Metric::Sinkhorn,
    Metric::SinkhornSharp,
];
const KERNELS: [Metric; 2] = [Metric::Energy, Metric::Mmd { sigma: 0.7 }];

fn uniform(label: u64, count: usize, offset: f64) -> Vec<f64> {
    random::uniform(Key::new(label), [1, count])
        .into_iter()
        .map(|x| f64::from(x) + offset)
        .collect()
}

fn problem(x: &[f64], y: &[f64], dimension: usize, cost: Cost) -> Problem {
    Problem::new(Cloud::new(x, dimension), Cloud::new(y, dimension), cost).unwrap()
}

/// `inputs` are x, y, a and b.
fn weighted([x, y, a, b]: &[Vec<f64>; 4], cost: Cost) -> Problem {
    let cloud = |points, weights| Cloud::new(points, x.len() / a.len()).with_weights(weights);
    Problem::new(cloud(x, a), cloud(y, b), cost).unwrap()
}

fn inputs(n: usize, m: usize, dimension: usize) -> [Vec<f64>; 4] {
    [
        uniform(1, n * dimension, -0.5),
        uniform(2, m * dimension, -0.2),
        uniform(3, n, 0.2),
        uniform(4, m, 0.2),
    ]
}

fn exactly(epsilon: f64) -> Settings {
    Settings {
        stopping: Stopping::at(1e-11),
        ..Settings::with_epsilon(epsilon)
    }
}

fn value(problem: &Problem, metric: Metric, settings: Settings) -> f64 {
    problem.distance(metric, settings).unwrap().value
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance * expected.abs(),
        "{found} is not {expected}"
    );
}

fn distance_between(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter()
        .zip(b)
        .map(|(a, b)| (a - b).powi(2))
        .sum::<f64>()
        .sqrt()
}

#[track_caller]
fn assert_all_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let size = distance_between(expected, &vec![0.0; expected.len()]);
    assert!(
        distance_between(found, expected) <= tolerance * size,
        "{found:?} is not {expected:?}"
    );
}

#[test]
fn gradients_match_finite_differences() {
    let costs = [
        Cost::SQUARED,
        Cost::Power(1.0),
        Cost::Power(1.5),
        Cost::Cosine,
    ];
    for (metric, cost) in TRANSPORT
        .into_iter()
        .chain(KERNELS)
        .flat_map(|metric| costs.map(|cost| (metric, cost)))
    {
        for (dimension, tau) in [(2, None), (9, None), (3, Some(0.8))] {
            if tau.is_some() && metric == Metric::SinkhornSharp {
                continue;
            }
            let (inputs, settings) = (
                inputs(5, 7, dimension),
                Settings {
                    tau,
                    ..exactly(0.15)
                },
            );
            let (_, gradients) = weighted(&inputs, cost)
                .in_f64()
                .gradients(metric, settings)
                .unwrap();
            let (_, single) = weighted(&inputs, cost)
                .gradients(
                    metric,
                    Settings {
                        tau,
                        ..Settings::with_epsilon(0.15)
                    },
                )
                .unwrap();
            let found = gradients.points.iter().chain(&gradients.weights);
            for (which, (found, single)) in found
                .zip(single.points.iter().chain(&single.weights))
                .enumerate()
            {
                let at = |index: usize, step: f64| {
                    let mut moved = inputs.clone();
                    moved[which][index] += step;
                    value(&weighted(&moved, cost).in_f64(), metric, settings)
                };
                let expected: Vec<_> = (0..found.len())
                    .map(|index| (at(index, 1e-4) - at(index, -1e-4)) / 2e-4)
                    .collect();
                println!("{metric:?} {cost:?} {dimension} {tau:?} {which}");
                assert_all_near(found, &expected, 1e-5);
                assert_all_near(single, &expected, 1e-2);
            }
        }
    }
}

#[test]
fn a_cost_matrix_equals_its_points_and_has_the_plan_as_its_gradient() {
    let [x, y, a, b] = inputs(9, 70, 1);
    let matrix: Vec<_> = x
        .iter()
        .flat_map(|x| y.iter().map(move |y| (x - y).abs()))
        .collect();
    let from = |matrix: &[f64]| {
        Problem::from_matrix(matrix, [9, 70], [Some(&a[..]), Some(&b[..])]).unwrap()
    };
    let points = weighted(&[x, y, a.clone(), b.clone()], Cost::Power(1.0));
    for metric in [Metric::Entropic, Metric::TransportCost] {
        let (distance, gradients) = from(&matrix).gradients(metric, exactly(0.05)).unwrap();
        assert_near(distance.value, value(&points, metric, exactly(0.05)), 1e-9);
        let at = |step: f64| {
            let mut moved = matrix.clone();
            moved[75] += step;
            value(&from(&moved), metric, exactly(0.05))
        };
        assert_near(gradients.points[0][75], (at(1e-4) - at(-1e-4)) / 2e-4, 1e-3);
    }
    assert_eq!(
        from(&matrix).distance(Metric::Sinkhorn, Settings::default()),
        Err(Error::NeedsPoints)
    );
}

#[test]
fn the_limits_in_epsilon_are_exact_transport_and_energy() {
    let (x, y) = (uniform(1, 40, 0.0), uniform(2, 55, 0.3));
    let sorted = |points: &[f64]| {
        let mut pairs: Vec<_> = points
            .iter()
            .map(|x| (*x, 1.0 / points.len() as f64))
            .collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        pairs
    };
    let problem = problem(&x, &y, 1, Cost::Power(1.5));
    let exact = line::wasserstein(&sorted(&x), &sorted(&y), 1.5);
    let energy = value(&problem, Metric::Energy, Settings::default());
    for (metric, factor) in [(Metric::Sinkhorn, 1.0), (Metric::SinkhornSharp, 2.0)] {
        assert_near(
            value(&problem, metric, Settings::with_epsilon(2e-5)),
            factor * exact,
            1e-3,
        );
        assert_near(
            value(&problem, metric, Settings::with_epsilon(1e4)),
            factor * energy / 2.0,
            1e-3,
        );
    }
    let energy = value(
        &self::problem(&x, &y, 1, Cost::Power(1.0)),
        Metric::Energy,
        Settings::default(),
    );
    assert_near(energy, 2.0 * line::cramer(&sorted(&x), &sorted(&y)), 1e-5);
}

#[test]
fn unbalanced_transport_has_the_known_value_and_mass() {
    let inputs = [
        vec![0.0, 1.0, 4.0],
        vec![0.5, 2.0],
        vec![1.0, 2.0, 1.0],
        vec![1.5, 1.0],
    ];
    let (problem, settings) = (
        weighted(&inputs, Cost::SQUARED),
        Settings {
            tau: Some(2.0),
            ..exactly(0.5)
        },
    );
    assert_near(
        value(&problem, Metric::Entropic, settings),
        5.368_081_5,
        1e-7,
    );
    assert_near(
        problem
            .plan(settings, &mut |_| {})
            .unwrap()
            .dense()
            .iter()
            .sum(),
        2.807_093_0,
        1e-7,
    );
    assert_eq!(
        problem.distance(Metric::SinkhornSharp, settings),
        Err(core::Error::UnbalancedSharp.into())
    );
}

#[test]
fn small_epsilon_does_not_underflow() {
    let problem = Problem::new(
        Cloud::new(&[0.0_f32, 1.0], 1),
        Cloud::new(&[2.0, 3.0], 1),
        Cost::SQUARED,
    );
    assert_near(
        value(
            &problem.unwrap(),
            Metric::TransportCost,
            Settings::with_epsilon(1e-3),
        ),
        4.0,
        1e-5,
    );
}

#[test]
fn zero_weights_and_unnormalised_weights_change_nothing() {
    let with = weighted(
        &[
            vec![0.0, 50.0, 1.0],
            vec![0.3, -9.0, 2.0],
            vec![1.0, 0.0, 1.0],
            vec![1.5, 0.0, 1.5],
        ],
        Cost::SQUARED,
    );
    let without = problem(&[0.0, 1.0], &[0.3, 2.0], 1, Cost::SQUARED);
    for metric in TRANSPORT.into_iter().chain(KERNELS) {
        let (distance, gradients) = with.gradients(metric, Settings::default()).unwrap();
        assert_near(
            distance.value,
            value(&without, metric, Settings::default()),
            1e-4,
        );
        assert!(
            gradients
                .points
                .iter()
                .chain(&gradients.weights)
                .flatten()
                .all(|x| x.is_finite())
        );
    }
}

#[test]
fn unusable_inputs_are_named() {
    let good = Cloud::new(&[1.0, 2.0], 1);
    let fault = |cloud, cost| Problem::new(good, cloud, cost).unwrap_err();
    assert_eq!(
        fault(good.with_weights(&[1.0, -1.0]), Cost::SQUARED),
        Error::Cloud(Side::Y, Fault::Weight(1))
    );
    assert_eq!(
        fault(good.with_weights(&[0.0, 0.0]), Cost::SQUARED),
        Error::Cloud(Side::Y, Fault::Mass)
    );
    assert_eq!(
        fault(Cloud::new(&[1.0, f64::NAN], 1), Cost::SQUARED),
        Error::Cloud(Side::Y, Fault::Point(1))
    );
    assert_eq!(
        fault(Cloud::new(&[], 1), Cost::SQUARED),
        Error::Cloud(Side::Y, Fault::Empty)
    );
    assert_eq!(
        fault(Cloud::new(&[0.0], 1), Cost::Cosine),
        Error::Cloud(Side::Y, Fault::Origin(0))
    );
    assert_eq!(
        fault(Cloud::new(&[1.0, 2.0], 2), Cost::SQUARED),
        Error::Cost(Fault::Shape)
    );
    assert_eq!(fault(good, Cost::Power(0.5)), Error::Cost(Fault::Power));
    let cubic = Problem::new(good, good, Cost::Power(3.0)).unwrap();
    assert_eq!(
        cubic.distance(Metric::Energy, Settings::default()),
        Err(Error::EnergyPower)
    );
    assert!(
        cubic
            .distance(Metric::Sinkhorn, Settings::with_epsilon(0.0))
            .is_err()
    );
}

#[test]
fn coincident_points_have_finite_values_and_gradients() {
    for metric in TRANSPORT.into_iter().chain(KERNELS) {
        for p in [1.0, 1.5, 2.0] {
            let (distance, gradients) = problem(&[3.0; 2], &[3.0; 2], 2, Cost::Power(p))
                .gradients(metric, Settings::default())
                .unwrap();
            assert!(distance.value.abs() < 1e-12 && gradients.points.concat() == [0.0; 4]);
            let shared = problem(&[0.0, 0.0, 1.0], &[0.0, 1.0, 2.0], 1, Cost::Power(p));
            let (_, gradients) = shared.gradients(metric, Settings::default()).unwrap();
            assert!(gradients.points.concat().iter().all(|x| x.abs() < 10.0));
        }
    }
}

#[test]
fn single_points_have_the_closed_form_gradients() {
    for (metric, expected) in [(Metric::Sinkhorn, -2.0), (Metric::SinkhornSharp, -4.0)] {
        let (_, gradients) = problem(&[0.0], &[1.0], 1, Cost::SQUARED)
            .gradients(metric, Settings::default())
            .unwrap();
        assert_near(gradients.points[0][0], expected, 1e-4);
    }
}

#[test]
fn a_cloud_is_not_below_zero_from_a_slightly_moved_copy() {
    let x = uniform(1, 900, 0.0);
    let y: Vec<_> = x
        .iter()
        .zip(uniform(2, 900, -0.5))
        .map(|(x, noise)| x + 1e-3 * noise)
        .collect();
    for epsilon in [1.0, 0.05, 0.003] {
        let distance = problem(&x, &y, 3, Cost::SQUARED)
            .distance(Metric::Sinkhorn, Settings::with_epsilon(epsilon))
            .unwrap();
        assert!(
            distance.value >= -distance.error && distance.value.abs() < 1e-5,
            "{distance:?}"
        );
    }
}

#[test]
fn defaults_reach_four_digits_where_the_terms_nearly_cancel() {
    let x = uniform(1, 900, 0.0);
    let shifted: Vec<_> = x.iter().map(|x| x + 0.003).collect();
    assert_near(
        value(
            &problem(&x, &shifted, 3, Cost::SQUARED),
            Metric::Sinkhorn,
            Settings::default(),
        ),
        2.7e-5,
        1e-4,
    );

    // One point in 2,000 must cross between two distant clusters.
    let clusters = |label, near| {
        uniform(label, 2_000, 0.0)
            .iter()
            .zip(0..)
            .map(|(x, i)| x + if i < near { 0.0 } else { 90.0 })
            .collect::<Vec<_>>()
    };
    let crossing = problem(&clusters(1, 1_000), &clusters(2, 1_001), 1, Cost::SQUARED);
    let exact = value(
        &crossing,
        Metric::Sinkhorn,
        Settings {
            stopping: Stopping::at(1e-10),
            ..Settings::default()
        },
    );
    assert_near(
        value(&crossing, Metric::Sinkhorn, Settings::default()),
        exact,
        1e-4,
    );

    let [x, y] = [1, 2].map(|label| [uniform(label, 2_400, 0.0), vec![999_999.0; 8]].concat());
    let (sentinels, mmd) = (
        problem(&x, &y, 8, Cost::SQUARED),
        Metric::Mmd { sigma: 1.0 },
    );
    assert_near(
        value(&sentinels, mmd, Settings::default()),
        value(&sentinels.clone().in_f64(), mmd, Settings::default()),
        1e-4,
    );
}

#[test]
fn place_and_units_cost_no_accuracy() {
    let [x, y, ..] = inputs(60, 50, 12);
    for metric in TRANSPORT.into_iter().chain([Metric::Energy]) {
        let at = |factor: f64, offset: f64| {
            let [x, y] = [&x, &y].map(|points| {
                points
                    .iter()
                    .map(|x| x * factor + offset)
                    .collect::<Vec<_>>()
            });
            value(
                &problem(&x, &y, 12, Cost::SQUARED),
                metric,
                Settings::default(),
            ) / (factor * factor)
        };
        for (factor, offset) in [(1.0, 1e7), (1e40, 0.0), (1e-40, 0.0)] {
            assert_near(at(factor, offset), at(1.0, 0.0), 1e-5);
        }
    }
}

#[test]
fn too_few_iterations_are_an_error_unless_they_are_a_budget() {
    let problem = weighted(&inputs(50, 60, 2), Cost::SQUARED);
    let solve = |stopping| {
        problem.distance(
            Metric::Entropic,
            Settings {
                stopping,
                ..Settings::with_epsilon(1e-3)
            },
        )
    };
    let limited = solve(Stopping::Converged {
        tolerance: None,
        max_iterations: 6,
    });
    assert!(
        matches!(limited, Err(Error::Solver(core::Error::NotConverged(reached))) if reached.iterations == 6)
    );
    let budget = solve(Stopping::Budget(6)).unwrap().convergence.unwrap();
    assert!(budget.iterations == 6 && budget.residual > 1e-3);
    assert!(matches!(
        solve(Stopping::at(1e-17)),
        Err(Error::Solver(core::Error::PrecisionFloor(_)))
    ));
}

#[test]
fn a_batch_equals_a_loop_on_any_number_of_threads() {
    let problems =
        [(5, 9), (700, 450), (1, 3)].map(|(n, m)| weighted(&inputs(n, m, 3), Cost::SQUARED));
    let ask = |problem: &Problem| problem.distance(Metric::Sinkhorn, Settings::default());
    let looped = sobolev_cpu::with_threads(1, || problems.iter().map(ask).collect()).unwrap();
    assert_eq!(
        sobolev_cpu::with_threads(3, || Problem::batch(&problems, ask)).unwrap(),
        looped
    );
}

/// Large enough that points are reordered and tiles are skipped.
#[test]
fn a_large_plan_is_right_in_the_users_order() {
    const EPSILON: f64 = 1e-3;
    let inputs = inputs(2_100, 2_500, 2);
    let problem = weighted(&inputs, Cost::SQUARED);
    let mut plan = problem
        .plan(Settings::with_epsilon(EPSILON), &mut |_| {})
        .unwrap();
    let [x, y, a, b] = &inputs;
    let [a, b] = [a, b].map(|weights| {
        weights
            .iter()
            .map(|w| w / weights.iter().sum::<f64>())
            .collect::<Vec<_>>()
    });
    let (f, g) = (plan.potential(Side::X), plan.potential(Side::Y));
    let entry = |i: usize, j: usize| {
        let cost = distance_between(&x[2 * i..][..2], &y[2 * j..][..2]).powi(2);
        a[i] * b[j] * ((f[i] + g[j] - cost) / EPSILON).exp()
    };
    let expected: Vec<_> = (0..a.len() * b.len())
        .map(|at| entry(at / b.len(), at % b.len()))
        .collect();
    let rows = || expected.chunks(b.len());
    let columns: Vec<f64> = (0..b.len())
        .map(|j| rows().map(|row| row[j]).sum())
        .collect();
    let error: f64 = columns.iter().zip(&b).map(|(c, b)| (c - b).abs()).sum();
    assert!(
        error < 1e-3 && (error - plan.convergence().residual).abs() < 5e-5,
        "{error}"
    );
    assert_all_near(
        &rows().map(|row| row.iter().sum()).collect::<Vec<_>>(),
        &a,
        1e-4,
    );
    assert!(distance_between(&plan.dense(), &expected) < 1e-6);
    assert_all_near(
        &plan.apply(Side::Y, &vec![1.0; a.len()]).unwrap(),
        &columns,
        1e-4,
    );

    let mean = |row: &[f64], axis: usize| {
        row.iter()
            .zip(y.chunks(2))
            .map(|(p, y)| p * y[axis])
            .sum::<f64>()
            / row.iter().sum::<f64>()
    };
    let moved: Vec<_> = rows()
        .flat_map(|row| [mean(row, 0), mean(row, 1)])
        .collect();
    assert_all_near(&plan.means(y).unwrap(), &moved, 1e-4);
    for ((row, best), weight) in rows().zip(plan.matches(2)).zip(&a) {
        let top = row.iter().copied().fold(0.0, f64::max);
        assert!(
            best.len() == 2 && row[best[0].index] > 0.999 * top && best[1].share <= best[0].share
        );
        assert_near(best[0].share, top / weight, 1e-3);
    }
}

#[test]
fn the_median_distance_is_over_pooled_pairs() {
    // The distances are 1, 2, 3, 4, 6 and 7.
    assert_near(
        problem(&[0.0, 1.0], &[3.0, 7.0], 1, Cost::SQUARED).median_distance(),
        3.5,
        1e-6,
    );
    assert_near(
        problem(&[0.0; 5], &[2.0], 1, Cost::SQUARED).median_distance(),
        2.0,
        1e-6,
    );
    assert_eq!(
        problem(&[4.0], &[4.0], 1, Cost::SQUARED).median_distance(),
        1.0
    );
}

#[test]
fn the_median_of_many_points_is_that_of_their_sorted_distances() {
    let line = |index: usize| (index * index % 1_009) as f64;
    let (x, y) = (
        Vec::from_iter((0..300).map(line)),
        Vec::from_iter((300..701).map(line)),
    );
    let mut all =
        Vec::from_iter((0..701).flat_map(|i| (0..i).map(move |j| (line(i) - line(j)).abs())));
    all.sort_by(f64::total_cmp);
    let expected = (all[all.len() / 2 - 1] + all[all.len() / 2]) / 2.0;
    assert_near(
        problem(&x, &y, 1, Cost::SQUARED).median_distance(),
        expected,
        1e-5,
    );
}

#[test]
fn fixed_samples_refuse_what_would_be_no_distance() {
    let samples = Samples::<f32, 4, 1>::new(&[[0.0], [1.0]], &[[2.0]], Cost::Power(3.0)).unwrap();
    let heavy = samples
        .clone()
        .with_weights(Side::X, &[2.0, 3.0], false)
        .unwrap();
    for (samples, metric) in [(samples, Metric::Energy), (heavy, Metric::Entropic)] {
        let result = core::evaluate(&samples, metric, Settings::default(), None, &mut |_| {});
        assert!(
            matches!(result, Err(core::Error::Unsuited(_))),
            "{result:?}"
        );
    }
}

#[test]
fn without_f64_the_precision_floor_has_its_own_error() {
    let (x, y) = ([[0.0], [1.0], [0.4]], [[2.0], [3.0]]);
    let samples = Samples::<f32, 4, 1>::new(&x, &y, Cost::SQUARED).unwrap();
    let settings = Settings {
        stopping: Stopping::at(1e-7),
        ..Settings::with_epsilon(0.01)
    };
    let result = core::evaluate(&samples, Metric::Entropic, settings, None, &mut |_| {});
    assert!(
        matches!(result, Err(core::Error::PrecisionFloor(_))),
        "{result:?}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn fixed_capacity_agrees_with_the_kernels(
        n in 1..20usize, m in 1..20usize, metric in 0..6usize, p in 0.9..2.0f64, epsilon in 0.02..2.0f64,
    ) {
        let metric = TRANSPORT.into_iter().chain(KERNELS).nth(metric).unwrap();
        let (inputs, cost) = (inputs(n, m, 8), if p < 1.0 { Cost::Cosine } else { Cost::Power(p) });
        let [x, y, a, b] = &inputs;
        let samples = Samples::<f64, 20, 8>::new(x.as_chunks().0, y.as_chunks().0, cost).unwrap();
        let samples = samples.with_weights(Side::X, a, true).unwrap().with_weights(Side::Y, b, true).unwrap();
        let mut gradients = core::Gradients::zeros(&samples);
        let fixed = core::evaluate(&samples, metric, exactly(epsilon), Some(&mut gradients), &mut |_| {}).unwrap();
        let problem = weighted(&inputs, cost);
        assert_near(value(&problem, metric, Settings::with_epsilon(epsilon)), fixed.value, 1e-4);
        let (distance, expected) = problem.in_f64().gradients(metric, exactly(epsilon)).unwrap();
        assert_near(distance.value, fixed.value, 1e-8);
        assert_all_near(gradients.points[0].rows().as_flattened(), &expected.points[0], 1e-6);
    }

    #[test]
    fn a_converged_plan_has_its_marginals(
        n in 1..90usize, m in 1..90usize, dimension in 1..12usize, log_epsilon in -4.0..1.0f64, log_tolerance in -8.0..-2.0f64,
    ) {
        let (inputs, tolerance) = (inputs(n, m, dimension), 10_f64.powf(log_tolerance));
        let (problem, epsilon) = (weighted(&inputs, Cost::SQUARED), 10_f64.powf(log_epsilon));
        let settings = Settings { stopping: Stopping::at(tolerance), ..Settings::with_epsilon(epsilon) };
        let plan = problem.plan(settings, &mut |_| {}).unwrap();
        let (f, g, [x, y, a, b]) = (plan.potential(Side::X), plan.potential(Side::Y), &inputs);
        let share = |weights: &[f64], index: usize| weights[index] / weights.iter().sum::<f64>();
        let entry = |i: usize, j: usize| {
            let cost = distance_between(&x[dimension * i..][..dimension], &y[dimension * j..][..dimension]).powi(2);
            share(a, i) * share(b, j) * ((f[i] + g[j] - cost) / epsilon).exp()
        };
        let rows: f64 = (0..n).map(|i| ((0..m).map(|j| entry(i, j)).sum::<f64>() - share(a, i)).abs()).sum();
        let columns: f64 = (0..m).map(|j| ((0..n).map(|i| entry(i, j)).sum::<f64>() - share(b, j)).abs()).sum();
        prop_assert!(rows + columns <= tolerance, "{rows} + {columns}");
    }
}

/// Until the outlier's surplus of mass starts to move, the residual is the same at every iteration.
#[test]
fn a_far_outlier_gives_the_cost_of_its_surplus() {
    for (seed, far) in (0..40).flat_map(|seed| [300.0, 3e4].map(|far| (seed, far))) {
        let [x, y] = [200, 220].map(|count| {
            let mut points = sobolev_cpu::random::normal(Key::new(seed + count as u64), [count, 3]);
            points[..3].fill(far);
            points
        });
        let problem = Problem::new(Cloud::new(&x, 3), Cloud::new(&y, 3), Cost::SQUARED).unwrap();
        let [single, double] = [problem.clone(), problem.in_f64()].map(|problem| {
            problem
                .distance(Metric::Sinkhorn, Settings::default())
                .unwrap()
                .value
        });
        let surplus = (1.0 / 200.0 - 1.0 / 220.0) * 3.0 * f64::from(far).powi(2);
        assert!(
            (double / surplus - 1.0).abs() < 0.1 && (single / double - 1.0).abs() < 1e-4,
            "seed {seed}: {single} and {double} for {surplus}"
        );
    }
}

#[test]
fn outliers_of_unequal_mass_take_few_iterations() {
    let stopping = Stopping::Converged {
        tolerance: None,
        max_iterations: 1000,
    };
    let settings = Settings {
        stopping,
        ..Settings::default()
    };
    for (counts, outliers) in [([100, 300], 3), ([300, 301], 1)] {
        for (seed, far) in (0..10).flat_map(|seed| [30.0, 300.0, 3e4].map(|far| (seed, far))) {
            let [x, y] = counts.map(|count| {
                let mut points =
                    sobolev_cpu::random::normal(Key::new(seed + count as u64), [count, 3]);
                points[..3 * outliers].fill(far);
                points
            });
            let problem =
                Problem::new(Cloud::new(&x, 3), Cloud::new(&y, 3), Cost::SQUARED).unwrap();
            for problem in [problem.clone(), problem.in_f64()] {
                let found = problem.distance(Metric::Sinkhorn, settings);
                assert!(found.is_ok(), "{counts:?} at {far}, seed {seed}: {found:?}");
            }
        }
    }
}

#[test]
fn heavy_unbalanced_points_take_few_iterations() {
    let settings = Settings {
        tau: Some(1.0),
        ..Settings::with_epsilon(1.0)
    };
    let [x, y] = [&[0.0], &[1.0]].map(|point| Cloud::new(point, 1).with_weights(&[10.0]));
    let found = Problem::new(x, y, Cost::SQUARED)
        .unwrap()
        .distance(Metric::Sinkhorn, settings);
    let iterations = found.unwrap().convergence.unwrap().iterations;
    assert!(iterations < 20, "{iterations}");
}
