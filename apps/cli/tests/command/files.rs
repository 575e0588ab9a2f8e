//! Corpora as people save them, and files that are no corpus.

use std::io::Write;

use crate::{Place, corpus};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let (place, clean) = (Place::new(), corpus());
    place.write("clean.txt", &clean);
    place.train("--data clean.txt --steps 3 --out clean");

    let (first, second) = clean.split_at(clean.find("мир 100").unwrap());
    let utf16 = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants: [(&str, Vec<u8>); 9] = [
        ("bom", format!("\u{feff}{clean}").into()),
        ("crlf", clean.replace('\n', "\r\n").into()),
        ("cr", clean.replace('\n', "\r").into()),
        (
            "blank",
            format!("\n{}", clean.replace('\n', "  \n\n \t\r\n")).into(),
        ),
        ("unterminated", clean.trim_end().into()),
        ("joined", format!("\u{feff}{first}\u{feff}{second}").into()),
        ("utf16", utf16),
        ("zipped.GZ", gzip(&clean)),
        ("two-members.gz", [gzip(first), gzip(second)].concat()),
    ];
    for (name, bytes) in &variants {
        place.write(name, bytes);
    }
    place.write("folder/a.txt", first.trim_end());
    place.write("folder/b/c.gz", gzip(second));
    place.write("folder/.DS_Store", [0, 1, 2]);
    place.write("folder/Thumbs.db", [0, 1, 2]);
    place.train("--data folder --steps 3 --out folder/run");
    assert!(place.result("folder/run") == place.result("clean"));
    let names = variants.iter().map(|(name, _)| *name);
    for (index, data) in names.chain(["folder", "folder/a.txt folder/b"]).enumerate() {
        place.train(&format!("--data {data} --steps 3 --out run{index}"));
        assert!(
            place.result(&format!("run{index}")) == place.result("clean"),
            "{data}"
        );
    }
}

#[test]
fn a_file_that_is_no_corpus_is_named_and_leaves_no_run() {
    let place = Place::new();
    let zipped = gzip(&corpus());
    let cases: [(&str, &[u8], &str); 6] = [
        ("empty.txt", b"", "is empty"),
        ("blank.txt", b"\n \r\n", "is empty"),
        ("few.txt", b"one\ntwo\n", "at least 100 lines"),
        ("binary.dat", b"fine\nab\0cd", "line 2 has a NUL byte"),
        (
            "latin1.txt",
            b"fine\n\ncaf\xe9 noir\n",
            "line 3 is not UTF-8",
        ),
        ("cut.gz", &zipped[..zipped.len() / 2], "cannot read"),
    ];
    for (name, bytes, cause) in cases {
        place.write(name, bytes);
        place.fail(
            &format!("train-text --data {name} --out run"),
            &[name, cause],
        );
        assert!(!place.path("run").exists());
    }
    place.fail(
        "train-text --data absent.txt",
        &["cannot read", "absent.txt"],
    );
}

#[test]
fn a_damaged_checkpoint_is_named() {
    let place = Place::new();
    place.train("--steps 1 --out run");
    let [whole, _] = place.result("run");
    let edited = |from: &str, to: &str| {
        let at = whole
            .windows(from.len())
            .position(|window| window == from.as_bytes())
            .unwrap();
        [&whole[..at], to.as_bytes(), &whole[at + from.len()..]].concat()
    };
    let mut flipped = whole.clone();
    // The last tensor is λ, which has one number.
    flipped[whole.len() - 8] ^= 1;
    let cases = [
        (
            whole[..whole.len() - 1].to_vec(),
            "not a whole sobolev checkpoint",
        ),
        (vec![0xff; 64], "not a whole sobolev checkpoint"),
        (edited(r#"format\":1"#, r#"format\":9"#), "upgrade sobolev"),
        (edited(r#"hidden\":8"#, r#"hidden\":0"#), "checksum"),
        (flipped, "`average.output.bias` does not match its checksum"),
    ];
    for (bytes, cause) in cases {
        place.write("run/checkpoint.safetensors", &bytes);
        place.fail("sample run", &["checkpoint.safetensors", cause]);
        place.fail(
            "train-text --out run --resume",
            &["checkpoint.safetensors", cause],
        );
        assert!(place.result("run")[0] == bytes);
    }
    place.fail("sample nowhere", &["nowhere holds no run"]);
}

#[test]
fn sizes_are_checked_in_a_checkpoint_without_checksums() {
    let place = Place::new();
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../fixtures/run-format-1/checkpoint.safetensors"
    );
    let mut bytes = std::fs::read(fixture).unwrap();
    let key = br#"hidden\":4"#;
    let at = bytes
        .windows(key.len())
        .position(|window| window == key)
        .unwrap();
    bytes[at + key.len() - 1] = b'0';
    place.write("old.safetensors", bytes);
    place.fail("sample old.safetensors", &["the sizes in its header"]);
}

#[test]
fn a_run_is_not_resumed_with_an_edited_config_or_by_another_command() {
    let place = Place::new();
    place.train("--steps 2 --out run");
    place.fail("train-ssl --resume --out run", &["is a run of train-text"]);
    place.write(
        "run/config.toml",
        place
            .text("run/config.toml")
            .replace("seed = 0", "seed = 1"),
    );
    place.fail(
        "train-text --resume --out run --steps 3",
        &["it was trained with seed = 0"],
    );
}

#[cfg(unix)]
#[test]
fn a_file_that_is_replaced_keeps_its_permissions_and_its_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let place = Place::new();
    place.train("--steps 1 --out run");
    place.write("private.txt", "old");
    std::fs::set_permissions(place.path("private.txt"), PermissionsExt::from_mode(0o600)).unwrap();
    symlink("private.txt", place.path("link.txt")).unwrap();
    place.succeed("sample run -n 70 --out link.txt");
    assert_eq!(place.text("private.txt"), place.succeed("sample run -n 70"));
    assert_eq!(
        place
            .path("private.txt")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
}

#[test]
fn a_gzipped_table_is_read() {
    let place = Place::new();
    place.write("a.csv", "x\n1\n4\n2\n");
    place.write("b_é.CSV.GZ", gzip("x\n3\n6\n4\n"));
    assert!(
        place
            .succeed("distance a.csv b_é.CSV.GZ --metric wasserstein")
            .starts_with("wasserstein 4.0 ")
    );
}

#[test]
fn a_slash_after_an_inputs_name_does_not_get_it_replaced() {
    let place = Place::new();
    place.write("a.csv", "x\n1\n4\n2\n");
    for name in ["a.csv/", "a.csv/.", "new/"] {
        place.fail(
            &format!("transport a.csv a.csv --out {name}"),
            &["cannot end as a folder's does"],
        );
    }
    assert!(place.text("a.csv") == "x\n1\n4\n2\n" && !place.path("new").exists());
}

#[test]
fn a_stored_run_with_checksums_is_sampled_and_resumed() {
    let (place, fixture) = (
        Place::new(),
        concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../fixtures/run-format-1-checksums"
        ),
    );
    for name in [
        "config.toml",
        "checkpoint.safetensors",
        "metrics.jsonl",
        "first-samples.txt",
    ] {
        place.write(
            &format!("run/{name}"),
            std::fs::read(format!("{fixture}/{name}")).unwrap(),
        );
    }
    assert_eq!(
        place.succeed("sample run -n 3"),
        place.text("run/first-samples.txt")
    );
    let config = place.text("run/config.toml");
    place.write("run/config.toml", config.clone() + "clip = 0.1\n");
    place.fail(
        "train-text --resume --out run --steps 12",
        &["trained without clip"],
    );
    place.write("run/config.toml", config);
    place.succeed("train-text --resume --out run --steps 12");
    assert_eq!(place.text("run/metrics.jsonl").lines().count(), 12);
}
