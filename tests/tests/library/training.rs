//! Whole training steps, through the library.

use std::fmt::Write;
use std::fs;
use std::process::Command;
use std::sync::atomic::AtomicBool;

use sobolev_burn::burn::tensor::Tensor;
use sobolev_burn::{AdamSettings, Backend, Batch, Evaluated, Layer, Value, random};
use sobolev_core::random::Key;
use sobolev_core::{Fisher, Measure, Round, Sobolev, generator_loss};
use sobolev_run::{
    CriticOptions, CriticTerms, Game, Metrics, Silent, Start, Trainer, TrainerSettings,
};
use sobolev_tests::{assert_close, backends, fixture, network_tolerance, numbers};
use sobolev_text::{
    Architecture, Critic, CriticKind, Generator, GeneratorKind, Loss, Mu, Sampler, Settings,
    TextGame,
};

fn small() -> Settings {
    Settings {
        hidden: 12,
        blocks: 1,
        length: 10,
        batch: 8,
        ..Settings::quick()
    }
}

fn steps<G: Game>(trainer: &mut Trainer<G>, count: usize) -> Vec<Metrics> {
    (0..count).map(|_| trainer.step().unwrap()).collect()
}

fn mean(steps: &[Metrics], name: &str) -> f32 {
    steps.iter().map(|metrics| metrics[name]).sum::<f32>() / steps.len() as f32
}

#[test]
fn first_steps_match_the_snapshot() {
    let mut on_cpu = None;
    for backend in backends() {
        let (mut table, mut values) = (String::new(), Vec::new());
        for loss in [Loss::Sobolev, Loss::Fisher, Loss::WganGp] {
            for mu in [Mu::Mix, Mu::Gp, Mu::Smoothed, Mu::Annealed] {
                // Small rates, because Adam enlarges differences in rounding by the rate.
                let (critic_rate, generator_rate) = (3e-4, 3e-4);
                let sizes = Settings {
                    batch: 24,
                    critic_steps: 2,
                    steps: 3,
                    ..small()
                };
                let settings = Settings {
                    loss,
                    mu,
                    backend,
                    critic_rate,
                    generator_rate,
                    ..sizes
                };
                let mut trainer = TextGame::new(&settings).unwrap().into_trainer();
                for metrics in steps(&mut trainer, 3) {
                    write!(table, "{loss:?} {mu:?}").unwrap();
                    for (name, value) in metrics {
                        values.push(f64::from(value));
                        let decimals = if value.abs() < 1.0 { 3 } else { 2 };
                        write!(table, "  {name} {value:.decimals$}").unwrap();
                    }
                    table.push('\n');
                }
            }
        }
        let expected = on_cpu.get_or_insert(values.clone());
        assert_close(
            &values,
            expected,
            network_tolerance(backend),
            &backend.to_string(),
        );
        // TF32 changes the last printed digit, so there the line above has to do.
        if backend != Backend::Cuda {
            insta::allow_duplicates!(insta::assert_snapshot!("first_steps", table));
        }
    }
}

#[test]
fn the_snapshot_holds_on_narrower_instruction_sets() {
    for set in ["avx2", "scalar"] {
        let mut tests = Command::new(std::env::current_exe().unwrap());
        tests
            .arg("first_steps_match_the_snapshot")
            .env("SOBOLEV_SIMD", set)
            .env("SOBOLEV_TEST_BACKENDS", "")
            .env("INSTA_UPDATE", "no");
        let report = String::from_utf8(tests.output().unwrap().stdout).unwrap();
        assert!(report.contains("ok. 2 passed"), "{set}: {report}");
    }
}

/// Normal noise against a generator, with Fisher's and Sobolev's constraints at once.
struct TwoConstraints;

impl TwoConstraints {
    const SIZES: Architecture = Architecture {
        symbols: 3,
        length: 4,
        hidden: 8,
        blocks: 1,
        critic: CriticKind::Resnet,
        generator: GeneratorKind::Resnet,
    };

    fn fake(generator: &Generator, key: Key) -> Tensor<3> {
        generator.forward(generator.noise(64, key.child(0), &Backend::Cpu.open().unwrap()))
    }
}

impl Game for TwoConstraints {
    type Critic = Critic;
    type Generator = Generator;

    fn critic_terms(
        &self,
        critic: &Critic,
        generator: &Generator,
        step: u64,
        key: Key,
    ) -> CriticTerms {
        let fake = Self::fake(generator, key);
        let real = random::normal(key.child(1), fake.dims(), &fake.device());
        let critic = |points| Evaluated::new(critic, points);
        let round = Round::new(
            critic,
            Batch(real),
            Batch(fake),
            Measure::Mix,
            step,
            key.child(2),
        );
        CriticTerms {
            objective: round.objective(),
            constraints: vec![round.measure(&Fisher), round.measure(&Sobolev)],
        }
    }

    fn generator_loss(&self, critic: &Critic, generator: &Generator, _: u64, key: Key) -> Value {
        generator_loss(Value(critic.forward(Self::fake(generator, key))))
    }
}

#[test]
fn two_constraints_are_held_at_once() {
    let (device, sizes) = (Backend::Cpu.open().unwrap(), TwoConstraints::SIZES);
    let adam = AdamSettings {
        rate: 2e-3,
        betas: [0.5, 0.9],
    };
    let settings = TrainerSettings {
        key: Key::new(0),
        critic_steps: 1,
        critic: adam,
        generator: adam,
        rhos: vec![0.1, 0.1],
        average: 0.0,
    };
    let (critic, generator) = (
        Critic::new(sizes, Key::new(1), &device),
        Generator::new(sizes, Key::new(2), &device),
    );
    let log = steps(
        &mut Trainer::new(TwoConstraints, critic, generator, settings, &device),
        1_000,
    );
    for name in ["omega", "omega_2"] {
        let omega = mean(&log[600..], name);
        assert!((omega - 1.0).abs() < 0.1, "{name} is {omega}");
    }
    assert_ne!(log[999]["lambda"], log[999]["lambda_2"]);
}

#[test]
fn gradients_weights_and_multipliers_are_clipped() {
    let options = CriticOptions {
        gradient_limit: Some(1e-3),
        weight_limit: Some(0.1),
        multiplier_limit: Some(0.01),
        ..CriticOptions::default()
    };
    let mut trainer = TextGame::new(&small())
        .unwrap()
        .into_trainer()
        .with_critic_options(options);
    let first = trainer.step().unwrap();
    assert!(
        (first["omega"] - 1.0).abs() > 0.1 && (first["lambda"].abs() / 1e-4 - 1.0).abs() < 1e-4,
        "{first:?}"
    );
    let largest = |trainer: &Trainer<TextGame>, prefix| {
        let tensors = trainer
            .state()
            .into_iter()
            .filter(|tensor| tensor.name.starts_with(prefix));
        tensors
            .map(|tensor| tensor.values.abs().max().into_scalar())
            .fold(0.0, f32::max)
    };
    // After one update, Adam's mean is half of the gradient.
    assert_eq!(
        [
            largest(&trainer, "adam_mean.critic"),
            largest(&trainer, "critic")
        ],
        [5e-4, 0.1]
    );

    let recurrent = Settings {
        critic: CriticKind::Gru,
        loss: Loss::WganGp,
        penalty: 1e4,
        ..small()
    };
    let mut trainer = TextGame::new(&recurrent).unwrap().into_trainer();
    trainer.step().unwrap();
    assert_eq!(largest(&trainer, "adam_mean.critic"), 0.25);
}

#[test]
fn a_rank_draws_its_part_of_the_batch() {
    let lines = |device| random::Lines::new(9, 1, device, || (0..9).collect());
    for device in &Vec::from_iter(sobolev_tests::devices()) {
        let draw = |first: u32, samples| {
            let key = Key::new(3).starting_at(first).child(1);
            let real = lines(device).draw(key, samples, 9, |indices| {
                indices.into_iter().map(|index| index as u16).collect()
            });
            [
                numbers(random::normal(key, [samples, 9], device)),
                numbers(random::uniform(key, [samples, 9], device)),
                numbers(real),
            ]
        };
        assert_eq!(draw(4, 3), draw(0, 7).map(|whole| whole[4 * 9..].to_vec()));
    }
}

#[test]
fn the_curriculum_takes_each_length_in_turn() {
    let settings = Settings {
        curriculum: true,
        steps: 50,
        ..small()
    };
    assert_eq!(
        [0, 4, 5, 44, 45, 900].map(|step| settings.generated_length(step)),
        [1, 1, 2, 9, 10, 10]
    );
}

#[test]
fn first_steps_of_the_sinkhorn_model_agree_on_every_backend() {
    use sobolev_generate::{Cost, Divergence, Settings, SinkhornGame};
    for (cost, divergence) in [
        (Cost::Fixed, Divergence::Sinkhorn),
        (Cost::Learned, Divergence::SinkhornSharp),
    ] {
        let losses = |backend| {
            let settings = Settings {
                cost,
                divergence,
                backend,
                hidden: 20,
                batch: 30,
                features: 5,
                iterations: 50,
                ..Settings::quick()
            };
            let logged = steps(&mut SinkhornGame::new(&settings).unwrap().into_trainer(), 3);
            Vec::from_iter(
                logged
                    .iter()
                    .map(|metrics| f64::from(metrics["generator_loss"])),
            )
        };
        let expected = losses(Backend::Cpu);
        assert!(expected.iter().all(|loss| *loss > 0.0), "{expected:?}");
        for backend in sobolev_tests::other_backends() {
            assert_close(
                &losses(backend),
                &expected,
                network_tolerance(backend),
                &backend.to_string(),
            );
        }
    }
}

#[test]
fn the_paper_preset_is_the_papers_setting() {
    let Settings {
        loss,
        mu,
        length,
        hidden,
        blocks,
        batch,
        critic_steps,
        steps,
        ..
    } = Settings::paper();
    assert_eq!((loss, mu), (Loss::Sobolev, Mu::Annealed));
    assert_eq!(
        (length, hidden, blocks, batch, critic_steps, steps),
        (32, 512, 4, 64, 5, 30_000)
    );
    let Settings {
        critic_rate,
        generator_rate,
        beta1,
        beta2,
        rho,
        sigma,
        penalty,
        average,
        ..
    } = Settings::paper();
    assert_eq!(
        [critic_rate, generator_rate, beta1, beta2],
        [1e-4, 1e-4, 0.5, 0.9]
    );
    assert_eq!([rho, sigma, penalty, average], [1e-5, 1.5, 10.0, 0.0]);
}

#[test]
fn a_short_run_learns_a_simple_language() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("words.txt");
    fs::write(&data, "αβγδ\nwxyzwxyz\n".repeat(100)).unwrap();
    let settings = Settings {
        data: vec![data],
        hidden: 16,
        batch: 32,
        steps: 1_500,
        ..small()
    };
    let run = folder.path().join("run");
    let summary = sobolev_text::train(
        &settings,
        &run,
        Start::New,
        &mut Silent,
        &AtomicBool::new(false),
    );
    let summary = summary.unwrap();
    assert!(summary.js4 < 0.15 && summary.copied > 0.8, "{summary:?}");

    let sampler = Sampler::open(&run, Backend::Cpu).unwrap();
    let lines: Vec<_> = sampler.lines(0).take(50).map(Result::unwrap).collect();
    assert!(lines.contains(&"αβγδ".to_owned()) && lines.contains(&"wxyzwxyz".to_owned()));
}

#[test]
fn a_run_of_format_1_samples_and_resumes() {
    let stored = fixture("run-format-1");
    for backend in backends() {
        let sampler = Sampler::open(&stored, backend).unwrap();
        let lines: Vec<_> = sampler.lines(0).take(4).map(Result::unwrap).collect();
        // TF32 may change which of two close symbols is the likelier.
        if backend != Backend::Cuda {
            insta::allow_duplicates!(insta::assert_debug_snapshot!("format_1_samples", lines));
        }

        let copy = tempfile::tempdir().unwrap();
        for name in ["config.toml", "metrics.jsonl", "checkpoint.safetensors"] {
            fs::copy(stored.join(name), copy.path().join(name)).unwrap();
        }
        let settings = Settings::layered(Some(copy.path()), None, Default::default()).unwrap();
        let settings = Settings {
            steps: settings.steps + 2,
            backend,
            ..settings
        };
        let stop = AtomicBool::new(false);
        let summary =
            sobolev_text::train(&settings, copy.path(), Start::Resume, &mut Silent, &stop).unwrap();
        let [before, after] = [&stored, copy.path()]
            .map(|run| fs::read_to_string(run.join("metrics.jsonl")).unwrap());
        assert!(summary.finished && after.starts_with(&before));
        assert_eq!(after.lines().count(), before.lines().count() + 2);
    }
}
