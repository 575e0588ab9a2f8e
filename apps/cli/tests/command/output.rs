//! What a run prints and leaves behind.

use std::io::Read;
use std::process::Stdio;

use serde_json::Value;

use crate::{Place, TINY, corpus};

#[test]
fn the_summary_agrees_with_the_log() {
    let place = Place::new();
    let summary = place.train("--steps 130 --evaluate-every 50 --out run");
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    let log = place.text("run/metrics.jsonl");
    let log: Vec<_> = log.lines().map(parse).collect();

    assert_eq!(summary["steps"], 130);
    assert!(log.iter().zip(1..).all(|(line, step)| line["step"] == step));
    let evaluated = log.iter().filter(|line| line["js4"].is_number());
    assert!(
        evaluated
            .map(|line| &line["step"])
            .eq(&[50, 100, 130].map(Value::from))
    );
    assert_eq!(summary["js4"], log[129]["js4"]);
    let omega: f64 = log[30..]
        .iter()
        .map(|line| line["omega"].as_f64().unwrap())
        .sum();
    assert!((summary["omega"].as_f64().unwrap() - omega / 100.0).abs() < 1e-5);
    assert!(summary["seconds_per_step"].as_f64() > Some(0.0));
    assert!(summary["js4_floor"].as_f64() < summary["js4_trigram"].as_f64());
    assert_eq!(
        place.text("run/samples/step-000130.txt").lines().count(),
        640
    );
}

#[test]
fn progress_is_plain_lines_when_stderr_is_no_terminal() {
    let place = Place::new();
    let output = place
        .command(&format!("train-text {TINY} --steps 20"))
        .output()
        .unwrap();
    let progress = String::from_utf8(output.stderr).unwrap();
    assert!(
        progress.contains("step 10/20  ETA") && progress.contains("JS-4"),
        "{progress}"
    );
    assert!(!progress.contains(['\r', '\x1b']));
}

#[test]
fn samples_follow_their_seed_and_have_no_padding() {
    let place = Place::new();
    place.write("lines.txt", corpus());
    place.train("--data lines.txt --steps 20 --out run");
    let many = place.succeed("sample run -n 150 --seed 4");
    assert_eq!(many.lines().count(), 150);
    assert!(many.chars().all(|character| corpus().contains(character)));
    assert!(many.starts_with(&place.succeed("sample run -n 7 --seed 4")));
    assert_ne!(many, place.succeed("sample run -n 150 --seed 5"));
    assert_eq!(place.succeed("sample run -n 0"), "");
}

#[test]
fn a_closed_pipe_ends_sampling_quietly() {
    let place = Place::new();
    place.train("--steps 1 --out run");
    let mut command = place.command("sample run -n 1000000000000");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 10])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[cfg(unix)]
#[test]
fn text_that_looks_like_html_stays_text() {
    let place = Place::new();
    place.write("<i>.txt", "<script>\n".repeat(200));
    place.train("--data <i>.txt --steps 600 --out run");
    assert!(
        place
            .text("run/samples/step-000600.txt")
            .contains("<script>")
    );
    let report = place.text("run/report.html");
    assert!(report.contains("&lt;script&gt;") && report.contains("&lt;i&gt;.txt"));
    assert!(!report.contains("<script") && !report.contains("<i>") && !report.contains("http"));
    assert_eq!(report.matches("<svg").count(), 4);
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Place::new().succeed(&format!("completions {shell}"));
        assert!(
            script.contains("train-sinkhorn") && script.contains("curriculum-steps"),
            "{shell}"
        );
    }
}

#[test]
fn every_command_has_an_example_in_its_help() {
    let (place, mut commands) = (Place::new(), 0);
    let help = place.succeed("--help");
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    for command in listed.filter(|command| *command != "help") {
        let own = place.succeed(&format!("{command} --help"));
        assert!(
            own.split_once("Example")
                .is_some_and(|(_, examples)| examples.contains(&format!("sobolev {command}"))),
            "{command}"
        );
        commands += 1;
    }
    assert!(commands > 10 && help.contains("Examples:"));
}
