//! Each kernel against its definition in f64.

use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sobolev_core::random::Key;
use sobolev_cpu::conv::{Epilogue, Filter, Gate, Gated, Layout, convolve, weight_gradient};
use sobolev_cpu::{channels, random, rows};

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
    layout: Layout,
    /// That of both gates, if there are any.
    slope: Option<f32>,
}

/// With PyTorch's output size, or one more: transposed layers may ask for that.
fn image(
    kernel: [usize; 2],
    stride: usize,
    padding: usize,
    input: [usize; 2],
    extra: usize,
    channels: [usize; 2],
) -> Layout {
    let output = [0, 1]
        .map(|axis| (input[axis] + 2 * padding).saturating_sub(kernel[axis]) / stride + 1 + extra);
    Layout {
        kernel,
        stride,
        padding: [padding; 2],
        input,
        output,
        channels,
    }
}

impl Case {
    /// The output, and the gradients of the input, the weights and the bias: found and expected.
    fn results(self) -> ([Vec<f32>; 4], [Vec<f64>; 4]) {
        let Self {
            batch,
            layout,
            slope,
        } = self;
        let ([inputs, outputs], [before, after]) = (layout.channels, layout.numbers());
        let [x, in_gate] = [1, 2].map(|label| normal(label, batch * before));
        let [dy, out_gate, residual] = [3, 4, 5].map(|label| normal(label, batch * after));
        let (weights, bias) = (
            normal(6, layout.taps() * inputs * outputs),
            normal(7, outputs),
        );
        let [in_gate, out_gate] =
            [&in_gate, &out_gate].map(|values| slope.map(|slope| Gate { values, slope }));

        let (input, gradient) = (
            Gated {
                values: &x,
                gate: in_gate,
            },
            Gated {
                values: &dy,
                gate: out_gate,
            },
        );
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
        let parameters = weight_gradient(layout, input, gradient, 0.25);
        let found = [
            convolve(input, &Filter::new(&weights, layout), epilogue),
            convolve(
                gradient,
                &Filter::transposed(&weights, layout),
                scaled(in_gate),
            ),
            parameters.weights,
            parameters.bias,
        ];

        let open = |gate: Option<Gate>, at: usize| {
            gate.filter(|gate| gate.values[at] <= 0.0)
                .map_or(1.0, |gate| f64::from(gate.slope))
        };
        let [mut y, mut dx, mut dw, mut db] = found.each_ref().map(|v| vec![0.0; v.len()]);
        for at in 0..y.len() {
            let (sample, pixel, output) = (at / after, at % after / outputs, at % outputs);
            let factor = 0.25 * open(out_gate, at);
            let g = factor * f64::from(dy[at]);
            y[at] = f64::from(residual[at]) + factor * f64::from(bias[output]);
            db[output] += g;
            for tap in 0..layout.taps() {
                let row = (pixel / layout.output[1] * layout.stride + tap / layout.kernel[1])
                    .wrapping_sub(layout.padding[0]);
                let column = (pixel % layout.output[1] * layout.stride + tap % layout.kernel[1])
                    .wrapping_sub(layout.padding[1]);
                if row >= layout.input[0] || column >= layout.input[1] {
                    continue;
                }
                for channel in 0..inputs {
                    let from =
                        sample * before + (row * layout.input[1] + column) * inputs + channel;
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

    fn error(self) -> f64 {
        let (found, expected) = self.results();
        let errors = found
            .iter()
            .zip(&expected)
            .map(|(found, expected)| relative_error(found, expected));
        errors.max_by(f64::total_cmp).unwrap()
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
        taps in prop::sample::select(&[1, 3, 5, 5]), gated: bool,
    ) {
        let batch = if taps == 1 { batch * length } else { batch };
        let layout = Layout::line(taps, length, [inputs, outputs]);
        let error = Case { batch, layout, slope: gated.then_some(0.0) }.error();
prop_assert!(error < 1e-5, "{}", error);
    }

    #[test]
    fn kernel_any_window_and_its_gradients(
        batch in 1..7usize, kernel in [1..6usize, 1..6usize], stride in 1..4usize, padding in 0..3usize,
        input in [1..15usize, 1..15usize], extra in 0..2usize, channels in [1..40usize, 1..80usize],
        slope in prop::option::of(0.0..0.5f32),
    ) {
        let layout = image(kernel, stride, padding, input, extra, channels);
        let error = Case { batch, layout, slope }.error();
prop_assert!(error < 1e-5, "{}", error);
    }

    #[test]
    fn kernel_three_by_three_and_its_gradients(
        batch in 1..4usize, padding in 0..3usize, input in [3..12usize, 3..12usize],
        channels in [16..110usize, 16..110usize], slope in prop::option::of(0.0..0.5f32),
    ) {
        let layout = image([3, 3], 1, padding, input, 0, channels);
        let error = Case { batch, layout, slope }.error();
prop_assert!(error < 1e-5, "{}", error);
    }

    #[test]
    fn kernel_channel_sums_and_affine(shape in [1..9usize, 1..300usize, 1..40usize]) {
        let [groups, positions, width] = shape;
        let [a, b] = [1, 2].map(|label| normal(label, groups * positions * width));
        let table = normal(3, 2 * groups * width);
        let (mut sums, mut mapped) = (vec![0.0; table.len()], Vec::new());
        for at in 0..a.len() {
            let entry = at / (positions * width) * 2 * width + at % width;
            sums[entry] += f64::from(a[at]);
            sums[entry + width] += f64::from(a[at]) * f64::from(b[at]);
            mapped.push(0.5 * f64::from(table[entry]) + 2.0 * f64::from(table[entry + width]) * f64::from(a[at]));
        }
        prop_assert!(relative_error(&channels::sums(&a, &b, shape), &sums) < 1e-5);
        prop_assert!(relative_error(&channels::affine(&a, &table, [0.5, 2.0], shape), &mapped) < 1e-6);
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
fn the_widest_convolutions_keep_their_accuracy() {
    for layout in [
        Layout::line(5, 32, [512, 512]),
        image([3, 3], 1, 0, [6, 6], 0, [384, 384]),
    ] {
        assert!(
            Case {
                batch: 2,
                layout,
                slope: Some(0.0)
            }
            .error()
                < 2e-5
        );
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    for layout in [
        Layout::line(5, 45, [100, 70]),
        image([3, 3], 1, 1, [13, 14], 0, [33, 40]),
        image([4, 4], 2, 1, [13, 14], 0, [37, 20]),
    ] {
        let case = Case {
            batch: 37,
            layout,
            slope: Some(0.2),
        };
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
            pool.unwrap().install(|| case.results().0)
        };
        let single = on(1);
        assert!(case.error() < 1e-5 && single == on(2) && single == on(7));
    }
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
            run.status.success() && report.contains("ok. 8 passed"),
            "{set}: {report}"
        );
    }
}

#[test]
fn a_masked_logit_gets_no_probability_and_nan_no_place() {
    use sobolev_cpu::rows::{largest_places, softmax};
    assert_eq!(
        softmax(1.0, &[2.0, f32::NEG_INFINITY, 2.0], None, 3),
        [0.5, 0.0, 0.5]
    );
    assert!(
        softmax(1.0, &[2.0, f32::NAN], None, 2)
            .iter()
            .all(|p| p.is_nan())
    );
    let mut rows = [[-3.0; 37]; 3];
    (rows[0][20], rows[0][35], rows[1][36], rows[2][5]) = (1.0, 1.0, -2.0, f32::NAN);
    assert_eq!(
        largest_places(rows.as_flattened(), 37),
        [Some(20), Some(36), None]
    );
}
