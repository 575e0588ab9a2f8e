//! `distance`, `compare` and `transport`.

use serde_json::Value;

use crate::Place;

fn json(place: &Place, arguments: &str) -> Value {
    serde_json::from_str(&place.succeed(&format!("{arguments} --json"))).unwrap()
}

fn shops() -> Place {
    let place = Place::new();
    place.write("a.csv", "=x,mass,name\n0,1,p\n1,1,q\n9,0,r\n");
    place.write("b.tsv", "mass\t=X\n3\t3\n3\t2\n");
    place
}

#[test]
fn distance_prints_its_value_and_how_it_got_there() {
    let place = shops();
    let found = json(
        &place,
        "distance a.csv b.tsv --weights mass --metric transport-cost --epsilon 0.001",
    );
    assert!((found["value"].as_f64().unwrap() - 4.0).abs() < 1e-4);
    assert!(found["metric"] == "transport-cost" && found["epsilon"] == 0.001);
    assert!(
        found["residual"].as_f64() <= Some(1e-5)
            && found["iterations"].is_u64()
            && found["seconds"].is_f64()
    );
    assert_eq!(
        json(
            &place,
            "distance a.csv b.tsv --weights mass --metric wasserstein --p 3"
        )["value"],
        8.0
    );

    let output = place
        .command("distance a.csv b.tsv --weights mass")
        .output()
        .unwrap();
    assert!(
        output.stdout.starts_with(b"sinkhorn ")
            && String::from_utf8(output.stdout)
                .unwrap()
                .contains("epsilon = 0.225")
    );
    assert_eq!(output.stderr, b"Left out `name`: it is text.\n");
}

#[cfg(feature = "ndarray")]
#[test]
fn distance_on_ndarray_agrees() {
    let place = shops();
    let on = |backend| {
        json(
            &place,
            &format!("distance a.csv b.tsv --weights mass --backend {backend}"),
        )["value"]
            .as_f64()
            .unwrap()
    };
    assert!((on("ndarray") / on("cpu") - 1.0).abs() < 1e-4);
    place.fail(
        "distance a.csv b.tsv --backend ndarray --metric fisher",
        &["only with --backend cpu"],
    );
}

#[test]
fn distance_fails_rather_than_print_a_doubtful_value() {
    let place = shops();
    for (flags, cause) in [
        ("--epsilon 0.01 --max-iterations 2", "not converged"),
        ("--metric energy --p 3", "p of at most 2"),
        ("--metric mmd --epsilon 1", "--epsilon has no meaning"),
        ("--metric cramer", "needs one column"),
        ("--epsilon -1", "epsilon must be a positive"),
        ("--columns name", "b.tsv: it has no column `name`"),
    ] {
        place.fail(&format!("distance a.csv b.tsv {flags}"), &[cause]);
    }
}

#[test]
fn transport_moves_and_matches_and_spares_its_inputs() {
    let place = shops();
    let command = "transport a.csv b.tsv --weights mass --epsilon 0.01 --tolerance 1e-8";
    place.succeed(&format!("{command} --out moved.csv"));
    let moved = place.text("moved.csv");
    assert!(moved.starts_with("'=x\n"));
    let places = moved
        .lines()
        .skip(1)
        .map(|line| (line.parse::<f64>().unwrap() * 1e4).round() / 1e4);
    assert_eq!(places.collect::<Vec<_>>(), [2.0, 3.0, 3.0]);
    place.succeed(&format!("{command} --matches 1 --out matches.tsv"));
    assert_eq!(
        place.text("matches.tsv"),
        "row\tmatch\tshare\n1\t2\t1.0\n2\t1\t1.0\n3\t1\t1.0\n"
    );
    place.fail(
        &format!("{command} --out ./a.csv"),
        &["is one of the inputs"],
    );
    place.fail(
        &format!("{command} --out absent/moved.csv"),
        &["cannot write absent/moved.csv"],
    );
}

#[test]
fn compare_finds_a_category_and_can_fail_a_pipeline() {
    let place = Place::new();
    for (name, period) in [("a.csv", 2), ("b.csv", 10)] {
        let row = |i: usize| {
            format!(
                "{},{}\n",
                i * 37 % 101,
                if i.is_multiple_of(period) {
                    "<script>"
                } else {
                    "plain"
                }
            )
        };
        place.write(
            name,
            format!("size,<b>kind\n{}", (0..200).map(row).collect::<String>()),
        );
    }
    let found = json(
        &place,
        "compare a.csv b.csv --permutations 99 --report report.html",
    );
    assert!(found["p_value"] == 0.01 && found["columns"][0]["name"] == "<b>kind");
    let report = place.text("report.html");
    assert!(
        report.contains("&lt;b&gt;kind")
            && report.contains("&lt;script&gt;")
            && !report.contains("<script")
    );

    let status = |arguments: &str| {
        place
            .command(&format!("compare {arguments}"))
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!(status("a.csv b.csv --fail-above 0.1"), Some(3));
    assert_eq!(status("a.csv b.csv --fail-above 50"), Some(0));
    assert_eq!(status("a.csv a.csv --fail-above 0"), Some(0));
    place.fail(
        "compare a.csv b.csv --fail-above 0 --permutations 5",
        &["--alpha must be from"],
    );
}
