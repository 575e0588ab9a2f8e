//! Each kernel against its definition in f64.

use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sobolev_core::random::Key;
use sobolev_cpu::conv::{Epilogue, Filter, Sequences, convolve, weight_gradient};
use sobolev_cpu::{random, rows};

fn normal(label: u64, count: usize) -> Vec<f32> {
    random::normal(Key::new(label), [1, count])
}

fn relative_error(found: &[f32], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let errors = found
        .iter()
        .zip(expected)
        .map(|(a, b)| (f64::from(*a) - b).powi(2));
    let norm: f64 = expected.iter().map(|x| x * x).sum();
    (errors.sum::<f64>() / norm.max(1e-30)).sqrt()
}

#[derive(Clone, Copy, Debug)]
struct Case {
    batch: usize,
    length: usize,
    shape: [usize; 3],
    gated: bool,
}

impl Case {
    /// The output, and the gradients of the input, the weights and the bias: found and expected.
    fn results(self) -> ([Vec<f32>; 4], [Vec<f64>; 4]) {
        let Self {
            batch,
            length,
            shape,
            gated,
        } = self;
        let [taps, inputs, outputs] = shape;
        let [x, in_gate] = [1, 2].map(|label| normal(label, batch * length * inputs));
        let [dy, out_gate, residual] =
            [3, 4, 5].map(|label| normal(label, batch * length * outputs));
        let (weights, bias) = (normal(6, taps * inputs * outputs), normal(7, outputs));
        let [in_gate, out_gate] = [&in_gate, &out_gate].map(|gate| gated.then_some(&gate[..]));

        let sequences = |values, gate, channels| Sequences {
            values,
            gate,
            length,
            channels,
        };
        let input = sequences(&x, in_gate, inputs);
        let gradient = sequences(&dy, out_gate, outputs);
        let scaled = |gate| Epilogue {
            gate,
            scale: 0.25,
            ..Epilogue::default()
        };
        let epilogue = Epilogue {
            bias: Some(&bias),
            residual: Some(&residual),
            ..scaled(out_gate)
        };
        let parameters = weight_gradient(input, gradient, taps, 0.25);
        let found = [
            convolve(input, &Filter::new(&weights, shape), epilogue),
            convolve(
                gradient,
                &Filter::transposed(&weights, shape),
                scaled(in_gate),
            ),
            parameters.weights,
            parameters.bias,
        ];

        let open =
            |gate: Option<&[f32]>, at: usize| f64::from(gate.is_none_or(|gate| gate[at] > 0.0));
        let [mut y, mut dx, mut dw, mut db] = found.each_ref().map(|v| vec![0.0; v.len()]);
        for at in 0..y.len() {
            let (row, output) = (at / outputs, at % outputs);
            let factor = 0.25 * open(out_gate, at);
            let g = factor * f64::from(dy[at]);
            y[at] = f64::from(residual[at]) + factor * f64::from(bias[output]);
            db[output] += g;
            for tap in (0..taps).filter(|tap| (row % length + tap).wrapping_sub(taps / 2) < length)
            {
                for channel in 0..inputs {
                    let from = (row + tap - taps / 2) * inputs + channel;
                    let weight = (tap * inputs + channel) * outputs + output;
                    let value = open(in_gate, from) * f64::from(x[from]);
                    y[at] += factor * value * f64::from(weights[weight]);
                    dx[from] += open(in_gate, from) * g * f64::from(weights[weight]);
                    dw[weight] += value * g;
                }
            }
        }
        (found, [y, dx, dw, db])
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn kernel_convolution_and_its_gradients(
        batch in 1..9usize, length in 1..47usize, inputs in 1..150usize, outputs in 1..150usize,
        wide: bool, gated: bool,
    ) {
        let shape = [if wide { 5 } else { 1 }, inputs, outputs];
        let (found, expected) = Case { batch, length, shape, gated }.results();
        for (found, expected) in found.iter().zip(&expected) {
            prop_assert!(relative_error(found, expected) < 1e-5);
        }
    }

    #[test]
    fn kernel_softmax_and_its_gradient(count in 1..90usize, width in 2..200usize, scale in 0.1..3.0f32) {
        let [a, b, gradient] = [1, 2, 3].map(|label| normal(label, count * width));
        let found = rows::softmax(scale, &a, Some((0.5, &b)), width);
        let weights: Vec<f64> = a.iter().zip(&b).map(|(a, b)| f64::from(scale * a + 0.5 * b).exp()).collect();
        let (mut expected, mut expected_gradient) = (Vec::new(), Vec::new());
        for (weights, gradient) in weights.chunks(width).zip(gradient.chunks(width)) {
            let total: f64 = weights.iter().sum();
            let pairs = weights.iter().zip(gradient).map(|(w, g)| (w / total, f64::from(*g)));
            let mean: f64 = pairs.clone().map(|(p, g)| p * g).sum();
            expected.extend(pairs.clone().map(|(p, _)| p));
            expected_gradient.extend(pairs.map(|(p, g)| p * (g - mean)));
        }
        prop_assert!(relative_error(&found, &expected) < 1e-6);
        let found = rows::softmax_gradient(&found, &gradient, width);
        prop_assert!(relative_error(&found, &expected_gradient) < 1e-5);
    }

    #[test]
    fn kernel_squared_norms(count in 1..20usize, width in 1..5_000usize) {
        let a = normal(1, count * width);
        let norm = |row: &[f32]| row.iter().map(|x| f64::from(*x).powi(2)).sum();
        let expected: Vec<f64> = a.chunks(width).map(norm).collect();
        prop_assert!(relative_error(&rows::squared_norms(&a, width), &expected) < 1e-6);
    }
}

#[test]
fn kernel_softmax_survives_extremes_and_keeps_nan() {
    let found = rows::softmax(1.0, &[1e30, -1e30, 0.0, f32::NAN], None, 2);
    assert_eq!(found[..2], [1.0, 0.0]);
    assert!(found[3].is_nan());
}

#[test]
fn kernel_noise_is_what_core_defines() {
    let key = Key::new(5);
    for (at, found) in random::normal(key, [300, 77]).into_iter().enumerate() {
        let (sample, element) = (at as u32 / 77, at % 77);
        let pair = key.normal_pair(sample, element as u32 / 2, f32::sqrt);
        assert_eq!(found, pair[element % 2]);
    }
}

#[test]
fn the_widest_convolution_keeps_its_accuracy() {
    let (found, expected) = Case {
        batch: 2,
        length: 32,
        shape: [5, 512, 512],
        gated: true,
    }
    .results();
    for (found, expected) in found.iter().zip(&expected) {
        assert!(relative_error(found, expected) < 2e-5);
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let case = Case {
        batch: 37,
        length: 45,
        shape: [5, 100, 70],
        gated: true,
    };
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap().install(|| case.results().0)
    };
    let single = on(1);
    assert!(single == on(2) && single == on(7));
}

#[test]
fn narrower_instruction_sets_pass_too() {
    for set in ["avx2", "scalar"] {
        let mut tests = Command::new(std::env::current_exe().unwrap());
        let run = tests
            .arg("kernel_")
            .env("SOBOLEV_SIMD", set)
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&run.stdout);
        assert!(
            run.status.success() && report.contains("ok. 5 passed"),
            "{set}: {report}"
        );
    }
}
