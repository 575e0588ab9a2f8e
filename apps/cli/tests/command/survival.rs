//! Nothing is lost: repeating, stopping, killing, resuming, sharing and failing.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::{Place, TINY, assert_failed, corpus};

/// Annealing, two critic steps and the average make every part of the state matter.
const RUN: &str = "--mu annealed --critic-steps 2 --steps 900 --evaluate-every 300";

fn spawn(place: &Place, arguments: &str) -> Child {
    let mut command = place.command(&format!("train-text {TINY} {arguments}"));
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

fn wait_for_step(place: &Place, child: &mut Child, step: usize) {
    let logged =
        || fs::read_to_string(place.path("run/metrics.jsonl")).map_or(0, |log| log.lines().count());
    while logged() < step {
        assert!(
            child.try_wait().unwrap().is_none(),
            "the run ended before step {step}"
        );
        sleep(Duration::from_millis(1));
    }
}

#[test]
fn the_seed_decides_the_run_and_the_threads_do_not() {
    let place = Place::new();
    for (run, flags) in [
        ("a", "--threads 1"),
        ("b", "--threads 3"),
        ("c", "--seed 1"),
    ] {
        place.succeed(&format!(
            "train-text --hidden 40 --batch 21 --mu smoothed --steps 4 --out {run} {flags}"
        ));
    }
    assert!(place.result("a") == place.result("b"));
    assert!(place.result("a")[1] != place.result("c")[1]);
}

#[test]
fn ctrl_c_saves_and_resuming_ends_as_an_unbroken_run() {
    let place = Place::new();
    let mut child = spawn(
        &place,
        "--steps 10000000 --evaluate-every 300 --out run --json",
    );
    wait_for_step(&place, &mut child, 20);
    let signal = Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status();
    assert!(signal.unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    let summary: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(summary["finished"], false);

    let steps = summary["steps"].as_u64().unwrap();
    place.fail(
        "train-text --out run --resume --steps 1",
        &[&format!("already taken {steps}")],
    );
    place.succeed(&format!(
        "train-text --out run --resume --steps {}",
        steps + 30
    ));
    place.train(&format!(
        "--steps {} --evaluate-every 300 --out whole",
        steps + 30
    ));
    assert!(place.result("run") == place.result("whole"));
}

#[test]
fn kills_at_any_moment_end_as_an_unbroken_run() {
    let place = Place::new();
    place.train(&format!("{RUN} --out whole"));
    fs::create_dir(place.path("run")).unwrap();
    // First during start-up, then while training. With a checkpoint at every step, most kills land
    // in a write; without, the log is left ahead of the checkpoint.
    let moments = [0, 2, 5, 10, 20].map(|millis| (0, millis, 0)).into_iter();
    for (step, millis, seconds) in moments.chain([
        (10, 0, 0),
        (20, 1, 0),
        (30, 2, 0),
        (40, 3, 0),
        (310, 0, 1_000),
    ]) {
        let mut child = spawn(
            &place,
            &format!("{RUN} --out run --resume --checkpoint-seconds {seconds}"),
        );
        wait_for_step(&place, &mut child, step);
        sleep(Duration::from_millis(millis));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    place.write(
        "run/metrics.jsonl",
        place.text("run/metrics.jsonl") + "{\"step\":9",
    );
    place.succeed("train-text --out run --resume");
    assert!(place.result("run") == place.result("whole"));
}

#[test]
fn an_existing_run_is_never_overwritten() {
    let place = Place::new();
    assert_eq!(place.train("--steps 2")["run"], "runs/text-1");
    let first = place.result("runs/text-1");
    assert_eq!(place.train("--steps 3")["run"], "runs/text-2");
    assert_eq!(place.train("--resume --steps 4")["run"], "runs/text-2");
    place.fail("train-text --out runs/text-1", &["already holds files"]);
    assert_eq!(place.train("--out runs/text-1 --resume")["steps"], 2);
    assert!(place.result("runs/text-1") == first);

    place.write("mine/config.toml", "steps = 2");
    place.fail("train-text --out mine", &["already holds files"]);
    place.fail("train-text --out mine --resume", &["holds no run"]);
    fs::create_dir(place.path("empty")).unwrap();
    place.fail("train-text --out empty --resume", &["holds no run"]);
    fs::remove_file(place.path("runs/text-2/checkpoint.safetensors")).unwrap();
    place.fail("train-text --resume", &["checkpoint is missing"]);
    place.fail("train-text --out typo --resume", &["holds no run"]);
    assert_eq!(fs::read_dir(place.path("mine")).unwrap().count(), 1);
}

#[test]
fn resuming_refuses_other_settings_and_other_data() {
    let place = Place::new();
    place.write("lines.txt", corpus());
    place.train("--data lines.txt --steps 2 --out run");
    let before = (place.result("run"), place.text("run/config.toml"));
    place.fail(
        "train-text --out run --resume --seed 5",
        &["seed = 5", "the run has seed = 0"],
    );
    place.write("lines.txt", corpus() + "мир 1\n");
    place.fail(
        "train-text --out run --resume --steps 5",
        &["the data or the sizes have changed"],
    );
    assert!((place.result("run"), place.text("run/config.toml")) == before);

    place.write("moved.txt", corpus());
    place.succeed("train-text --out run --resume --steps 5 --data moved.txt");
}

#[test]
fn two_processes_cannot_share_a_run() {
    let place = Place::new();
    let mut child = spawn(&place, "--steps 10000000 --out run");
    wait_for_step(&place, &mut child, 1);
    let [second, reader] = ["train-text --out run --resume", "sample run"]
        .map(|arguments| place.command(arguments).output());
    child.kill().unwrap();
    child.wait().unwrap();
    assert_failed(&second.unwrap(), &["in use by another sobolev process"]);
    assert!(reader.unwrap().status.success());
}

#[test]
fn a_full_disk_leaves_the_last_checkpoint_whole() {
    let place = Place::new();
    place.train("--steps 10 --out run");
    let [checkpoint, _] = place.result("run");
    // A limit on the size of files fails a write part-way, as a full disk does.
    let script = "trap '' XFSZ; ulimit -f 64; exec \"$0\" train-text --out run --resume --steps 20";
    let mut limited = Command::new("sh");
    limited
        .current_dir(&place.0)
        .args(["-c", script, env!("CARGO_BIN_EXE_sobolev")]);
    assert_failed(
        &limited.output().unwrap(),
        &["cannot write", "checkpoint.safetensors"],
    );
    assert!(place.result("run")[0] == checkpoint);
    assert_eq!(std::fs::read_dir(place.path("run")).unwrap().count(), 6);

    place.succeed("train-text --out run --resume");
    place.train("--steps 20 --out whole");
    assert!(place.result("run") == place.result("whole"));
}

#[test]
fn a_blow_up_is_named_and_keeps_the_last_good_checkpoint() {
    let place = Place::new();
    let rates = "--critic-rate 1e30 --generator-rate 1e30";
    place.fail(
        &format!("train-text {TINY} {rates} --out run"),
        &["step 1: generator_loss is not finite"],
    );
    assert_eq!(place.succeed("sample run -n 3").lines().count(), 3);
    place.train("--out run --resume --steps 5 --critic-rate 1e-3 --generator-rate 1e-3");

    // One such step leaves finite weights that nothing can be done with.
    let [good, _] = place.result("run");
    let last_step = "train-text --out run --resume --steps 6 --generator-rate 1e20";
    place.fail(last_step, &["is not finite"]);
    assert!(place.result("run")[0] == good);
}
