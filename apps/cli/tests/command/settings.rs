//! Presets, config files, flags and their limits.

use crate::{Place, corpus};

fn resolved(place: &Place, run: &str) -> toml::Table {
    place.text(&format!("{run}/config.toml")).parse().unwrap()
}

#[test]
fn flags_override_the_config_which_overrides_the_preset() {
    let place = Place::new();
    place.write("project/lines.txt", corpus());
    let config = "\u{feff}preset = 'paper'\r\ndata = 'lines.txt'\r\nsteps = 9\r\nsigma = 2\r\n";
    place.write("project/settings.toml", config);
    place.train("--config project/settings.toml --steps 2 --out run");
    let settings = resolved(&place, "run");
    assert_eq!(settings["steps"], 2.into());
    assert_eq!(settings["sigma"], 2.0.into());
    assert_eq!(settings["rho"], 1e-5.into());

    place.succeed("train-text --config run/config.toml --out again");
    assert!(place.result("again") == place.result("run"));
}

#[test]
fn the_papers_other_losses_use_mu_gp_unless_told_otherwise() {
    let place = Place::new();
    for (run, flag, expected) in [("a", "", "gp"), ("b", "--mu mix", "mix")] {
        place.train(&format!(
            "--preset paper --loss wgan-gp --steps 1 --out {run} {flag}"
        ));
        assert_eq!(resolved(&place, run)["mu"], expected.into());
    }
}

#[test]
fn a_wrong_config_is_pointed_at() {
    let place = Place::new();
    for (text, cause) in [
        ("steps = 3\nhiden = 8", "unknown field `hiden`"),
        ("\nloss = 'hinge'", "wgan-gp"),
        ("\nbatch = -1", "-1"),
    ] {
        place.write("bad.toml", text);
        place.fail(
            "train-text --config bad.toml",
            &["bad.toml", "line 2", cause],
        );
    }
    assert!(!place.path("runs").exists());
}

#[test]
fn impossible_settings_are_refused_before_training() {
    let place = Place::new();
    for (flags, cause) in [
        ("--hidden 0", "hidden is 0"),
        ("--hidden 1000000", "hidden is 1000000"),
        ("--length 3", "length is 3"),
        ("--batch 0", "batch is 0"),
        ("--steps 0", "steps is 0"),
        ("--critic-rate -1", "critic_rate is -1"),
        ("--rho nan", "rho is NaN"),
        (
            "--hidden 8192 --blocks 64 --length 4096 --batch 65536",
            "GB of memory",
        ),
    ] {
        place.fail(&format!("train-text {flags} --out run"), &[cause]);
        assert!(!place.path("run").exists());
    }
}

#[test]
fn a_backend_that_is_not_built_in_is_an_error() {
    let place = Place::new();
    let missing = [
        ("cuda", !cfg!(feature = "cuda")),
        ("wgpu", !cfg!(feature = "wgpu")),
    ];
    for (backend, _) in missing.into_iter().filter(|(_, missing)| *missing) {
        place.fail(
            &format!("train-text --backend {backend}"),
            &[&format!("--features {backend}")],
        );
    }
    place.fail("sample run --backend tpu", &["`tpu` is not a backend"]);
}
