//! The three implementations of the transport traits against each other.

use std::fmt::Write;

use sobolev_burn::burn::tensor::{Device, Tensor};
use sobolev_burn::transport::{Cloud, Cost, Error, Loss, Metric, Settings, Stopping};
use sobolev_burn::{Backend, random};
use sobolev_core::fixed::Samples;
use sobolev_core::random::Key;
use sobolev_core::transport::{Gradients, Side, evaluate};
use sobolev_tests::{assert_close, devices, numbers};

fn inputs(device: &Device) -> ([Tensor<2>; 2], [Tensor<1>; 2]) {
    let points = |label, count| {
        (random::normal(Key::new(label), [count, 3], device) + label as f64 / 2.0).detach()
    };
    let weights = |label, count| random::uniform(Key::new(label), [count], device);
    (
        [points(1, 11), points(2, 14)].map(Tensor::require_grad),
        [weights(3, 11), weights(4, 14)].map(Tensor::require_grad),
    )
}

#[test]
fn fixed_capacity_and_every_backend_agree() {
    let metrics = [
        Metric::Entropic,
        Metric::TransportCost,
        Metric::Sinkhorn,
        Metric::SinkhornSharp,
        Metric::Energy,
        Metric::Mmd { sigma: 1.5 },
    ];
    let cases = [
        (Cost::SQUARED, None),
        (Cost::Power(1.5), None),
        (Cost::Cosine, None),
        (Cost::Power(1.0), Some(2.0)),
    ];
    let (points, weights) = inputs(&Backend::Cpu.open().unwrap().autodiff());
    let ([x, y], [a, b]) = (points.map(numbers), weights.map(numbers));
    let mut table = String::new();
    for (metric, (cost, tau)) in metrics
        .into_iter()
        .flat_map(|metric| cases.map(|case| (metric, case)))
    {
        if tau.is_some() && metric == Metric::SinkhornSharp {
            continue;
        }
        let settings = Settings {
            epsilon: Some(0.4),
            tau,
            stopping: Stopping::at(1e-5),
        };
        let samples = Samples::<f64, 16, 3>::new(x.as_chunks().0, y.as_chunks().0, cost).unwrap();
        let samples = samples
            .with_weights(Side::X, &a, tau.is_none())
            .unwrap()
            .with_weights(Side::Y, &b, tau.is_none())
            .unwrap();
        let (mut expected, exact) = (
            Gradients::zeros(&samples),
            Settings {
                stopping: Stopping::at(1e-12),
                ..settings
            },
        );
        let value = evaluate(&samples, metric, exact, Some(&mut expected), &mut |_| {})
            .unwrap()
            .value;
        let what = format!("{metric:?} {cost:?} {tau:?}");
        writeln!(table, "{what} {value:.5}").unwrap();

        for device in devices() {
            let (points, weights) = inputs(&device);
            let [x, y] = [0, 1]
                .map(|side| Cloud::new(points[side].clone()).with_weights(weights[side].clone()));
            let (loss, _) = Loss {
                metric,
                cost,
                settings,
            }
            .forward(x, y)
            .unwrap();
            let gradients = (loss.clone() * 2.0).backward();
            assert_close(&numbers(loss), &[value], 1e-4, &what);
            for (side, mass) in [&a, &b]
                .into_iter()
                .map(|weights| weights.iter().sum::<f64>())
                .enumerate()
            {
                let found = numbers(points[side].grad(&gradients).unwrap() / 2.0);
                assert_close(
                    &found,
                    expected.points[side].rows().as_flattened(),
                    1e-4,
                    &what,
                );
                let found = numbers(
                    weights[side].grad(&gradients).unwrap()
                        * if tau.is_none() { mass / 2.0 } else { 0.5 },
                );
                assert_close(&found, expected.weights[side].as_slice(), 1e-4, &what);
            }
        }
    }
    insta::assert_snapshot!("transport_values", table);
}

#[test]
fn hard_inputs_give_their_values_on_every_backend() {
    for device in devices() {
        let cloud = |points: [f64; 3]| {
            Tensor::<2>::from_data(points.map(|x| [x + 1e4]), &device).require_grad()
        };
        let weights = Tensor::from_data([1.0, 0.0, 1.0], &device);
        let (x, y) = (
            cloud([0.0, 7.0, 1.0]),
            Cloud::new(cloud([2.0, 1.0, 3.0])).with_weights(weights.clone()),
        );
        let settings = Settings {
            stopping: Stopping::at(1e-2),
            ..Settings::with_epsilon(1e-3)
        };
        let loss = Loss {
            metric: Metric::TransportCost,
            settings,
            ..Loss::default()
        };
        let (value, _) = loss
            .forward(
                Cloud::new(x.clone()).with_weights(weights.clone()),
                y.clone(),
            )
            .unwrap();
        assert!(
            numbers(x.grad(&value.backward()).unwrap())
                .iter()
                .all(|gradient| gradient.is_finite())
        );
        assert_close(&numbers(value), &[4.0], 1e-3, "no underflow");

        let same = cloud([5.0; 3]);
        let loss = Loss {
            cost: Cost::Power(1.0),
            ..Loss::default()
        };
        let (value, _) = loss
            .forward(Cloud::new(same.clone()), Cloud::new(same.clone()))
            .unwrap();
        assert_eq!(numbers(same.grad(&value.backward()).unwrap()), [0.0; 3]);
        assert_close(&numbers(value), &[0.0], 1e-6, "one point");
        assert!(matches!(
            loss.forward(Cloud::new(same).with_weights(-weights), y),
            Err(Error::Cloud(Side::X, _))
        ));
    }
}

#[test]
fn a_batch_equals_a_loop() {
    for device in devices() {
        let [x, y] = [(1, 6), (2, 9)]
            .map(|(label, count)| random::normal(Key::new(label), [3, count, 2], &device));
        let cloud =
            |batch: &Tensor<3>, index| Cloud::new(batch.clone().narrow(0, index, 1).squeeze_dim(0));
        let single = |index| {
            numbers(
                Loss::default()
                    .forward(cloud(&x, index), cloud(&y, index))
                    .unwrap()
                    .0,
            )[0]
        };
        assert_eq!(
            numbers(
                Loss::default()
                    .forward_batch(x.clone(), y.clone())
                    .unwrap()
                    .0
            ),
            [0, 1, 2].map(single)
        );
    }
}
