//! Detects drift in a three-axis sensor, with no allocator and no `std` in the detector.
//!
//! Run it with `cargo run --example drift`. The detector compares each window with a reference
//! window, and takes its alarm threshold from windows that are known to be healthy.

use sobolev_core::fixed::Samples;
use sobolev_core::random::Key;
use sobolev_core::transport::{Cost, Metric, Settings, evaluate};

const WINDOW: usize = 32;
/// The largest of n healthy scores is exceeded by a new healthy one with probability 1/(n + 1).
/// This many therefore give one false alarm in 500 windows.
const CALIBRATION_WINDOWS: u64 = 499;
/// What the detector's thread gets. Its stack holds all of the solver's state.
const STACK_BYTES: usize = 16 << 10;

type Window = [[f32; 3]; WINDOW];

struct Detector {
    reference: Window,
    threshold: f64,
}

impl Detector {
    fn calibrate(reference: Window, healthy: impl Iterator<Item = Window>) -> Option<Self> {
        let mut detector = Self {
            reference,
            threshold: 0.0,
        };
        for window in healthy {
            detector.threshold = detector.threshold.max(detector.score(&window)?);
        }
        Some(detector)
    }

    /// `None` for a window with a NaN, or one that the solver cannot settle.
    fn score(&self, window: &Window) -> Option<f64> {
        let samples =
            Samples::<f32, WINDOW, 3>::new(&self.reference, window, Cost::SQUARED).ok()?;
        // One ε for every window, of the size of the sensor's variance, keeps scores comparable.
        let distance = evaluate(
            &samples,
            Metric::Sinkhorn,
            Settings::with_epsilon(2.0),
            None,
            &mut |_| {},
        );
        Some(distance.ok()?.value)
    }

    fn alarms(&self, window: &Window) -> bool {
        self.score(window)
            .is_none_or(|score| score > self.threshold)
    }
}

/// Simulated readings with unit noise, whose first axis is off by `bias`.
fn read_sensor(index: u64, bias: f32) -> Window {
    let noise = |sample, axis| Key::new(index).normal_pair(sample, axis, libm::sqrtf)[0];
    core::array::from_fn(|sample| {
        [0, 1, 2].map(|axis| noise(sample as u32, axis) + if axis == 0 { bias } else { 0.0 })
    })
}

/// The threshold, and the alarms among 200 healthy windows and among 200 biased ones.
fn simulate() -> Option<(f64, [usize; 2])> {
    let healthy = (1..=CALIBRATION_WINDOWS).map(|index| read_sensor(index, 0.0));
    let detector = Detector::calibrate(read_sensor(0, 0.0), healthy)?;
    let alarms = |bias| {
        (1_000..1_200)
            .filter(|index| detector.alarms(&read_sensor(*index, bias)))
            .count()
    };
    Some((detector.threshold, [0.0, 1.5].map(alarms)))
}

fn main() {
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(simulate);
    let (threshold, [healthy, biased]) =
        thread.unwrap().join().unwrap().expect("calibration failed");
    println!(
        "The detector holds {} bytes, and ran in a stack of {STACK_BYTES}.",
        size_of::<Detector>()
    );
    println!(
        "Threshold {threshold:.3}: alarms on {healthy} of 200 healthy windows and {biased} of 200 biased ones."
    );
    assert!(healthy <= 8 && biased >= 190);
}

#[test]
fn drift_raises_the_alarm_and_health_does_not() {
    main();
}
