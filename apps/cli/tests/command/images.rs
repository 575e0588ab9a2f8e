//! `train-ssl` and `classify`, on images as people store them.

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;
use image::{DynamicImage, GrayImage, ImageFormat};
use serde_json::{Value, json};

use crate::Place;

const SMALL: &str = "train-ssl --width 4 --generator-width 2 --batch 16 --threads 1 --json";

/// Stripes that run across in class 0 and down in class 1, with some noise.
fn stripes(class: u32, index: u32, [width, height]: [u32; 2]) -> GrayImage {
    GrayImage::from_fn(width, height, |x, y| {
        let place = if class == 0 {
            4 * y / height
        } else {
            4 * x / width
        };
        [(place % 2 * 170 + (x * 31 + y * 17 + index * 101) * (index + 3) % 80) as u8].into()
    })
}

impl Place {
    fn picture(&self, name: &str, image: impl Into<DynamicImage>) {
        self.write(name, "");
        let format = ImageFormat::from_path(name).unwrap_or(ImageFormat::Png);
        image
            .into()
            .save_with_format(self.path(name), format)
            .unwrap();
    }

    /// 20 images of each of two `classes`, and 30 without a label.
    fn folders(&self, root: &str, classes: [&str; 2], dress: impl Fn(GrayImage) -> DynamicImage) {
        for index in 0..70 {
            let folder = if index < 40 {
                classes[index as usize % 2]
            } else {
                "Unlabeled"
            };
            self.picture(
                &format!("{root}/{folder}/{index:02}.png"),
                dress(stripes(index % 2, index, [13, 9])),
            );
        }
    }

    #[track_caller]
    fn learn(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("{SMALL} {arguments}"))).unwrap()
    }

    #[track_caller]
    fn refuse(&self, arguments: &str, expected: &[&str]) {
        self.fail(
            &format!("{SMALL} --steps 1 --out refused {arguments}"),
            expected,
        );
        assert!(!self.path("refused").exists());
    }
}

#[test]
fn folders_train_a_classifier_that_takes_any_size_and_colours() {
    let place = Place::new();
    place.folders("data", ["=across()", "down <b>"], Into::into);
    let summary = place.learn("--data data --validation 4 --steps 200 --out run");
    assert_eq!(summary["test_error"], 0.0);
    let counts =
        ["labels", "validation_labels", "test_images", "unlabelled"].map(|key| &summary[key]);
    assert_eq!(counts, [28, 4, 8, 58]);
    let report = place.text("run/report.html");
    for part in [
        "28 to train, and 4 to choose",
        "Fisher λ",
        "Sobolev Ω",
        "<th>down &lt;b&gt;</th>",
        "data:image/png",
    ] {
        assert!(report.contains(part), "{part}");
    }

    place.picture(
        "=a.JPG",
        DynamicImage::from(stripes(0, 99, [400, 300])).into_rgb8(),
    );
    place.picture("new/b,c.png", stripes(1, 98, [13, 9]));
    place.write("new/.DS_Store", "x");
    let table = place.succeed("classify run =a.JPG new");
    let rows: Vec<_> = table
        .lines()
        .map(|line| line.rsplit_once(',').unwrap())
        .collect();
    assert_eq!(
        rows.iter().map(|row| row.0).collect::<Vec<_>>(),
        [
            "file,class",
            "./=a.JPG,'=across()",
            "\"new/b,c.png\",down <b>"
        ]
    );
    assert!(
        rows[1..]
            .iter()
            .all(|row| (0.6..=1.0).contains(&row.1.parse::<f64>().unwrap()))
    );

    // A broken file is named, and costs only its own row.
    place.write("new/broken.png", "not an image");
    place.fail(
        "classify run =a.JPG new --out classes.csv",
        &["broken.png", "1 of 3 files"],
    );
    assert_eq!(place.text("classes.csv"), table);
    place.fail(
        "classify run new --out run/checkpoint.safetensors",
        &["one of the inputs"],
    );
    place.fail("sample run", &["holds a classifier"]);
}

#[test]
fn the_way_that_images_are_saved_changes_nothing() {
    let place = Place::new();
    place.folders("clean", ["a", "b"], Into::into);
    place.folders("deep/Train", ["a", "b"], |image| {
        DynamicImage::from(image).into_rgba16().into()
    });
    for stray in [
        ".DS_Store",
        "Train/a/._00.png",
        "Train/b/Thumbs.db",
        "README.txt",
        "__MACOSX/a/._1.png",
    ] {
        place.write(&format!("deep/{stray}"), "stray");
    }
    fs::rename(
        place.path("deep/Train/a/00.png"),
        place.path("deep/Train/a/00.JPEG"),
    )
    .unwrap();
    place.learn("--data clean --steps 3 --out run");
    for out in ["deep/runs/ssl-1", "deep/again"] {
        place.learn(&format!("--data deep --steps 3 --out {out}"));
        assert!(place.result(out) == place.result("run"));
    }
}

#[test]
fn usual_layouts_give_their_classes_and_held_out_copies_are_not_trained_on() {
    let place = Place::new();
    for (root, parts) in [
        (
            "kaggle",
            ["training_set/*", "Test Set/*", "unlabelled_images"],
        ),
        ("nested", ["*", "*/test", "*/unlabelled"]),
    ] {
        for (class, name) in ["bus", "train"].into_iter().enumerate() {
            let name = if root == "nested" && class == 1 {
                "tram"
            } else {
                name
            };
            // The unlabelled images 4 and 5 are the test images again. No two sizes are alike.
            for (part, indices) in parts.into_iter().zip([0..4, 4..6, 4..9]) {
                for index in indices {
                    let size = if index == 0 {
                        [9, 900]
                    } else {
                        [40 + index, 20 + index]
                    };
                    place.picture(
                        &format!("{root}/{}/{name}{index}.png", part.replace('*', name)),
                        stripes(class as u32, index, size),
                    );
                }
            }
        }
        let summary = place.learn(&format!("--data {root} --steps 1 --out {root}-run"));
        assert_eq!(
            ["labels", "test_images", "unlabelled"].map(|key| &summary[key]),
            [8, 4, 14]
        );
        assert_eq!(summary["classes"].as_array().unwrap().len(), 2);
        assert!(
            place
                .text(&format!("{root}-run/report.html"))
                .contains("images of 32 × 18")
        );
    }
}

#[test]
fn faults_in_folders_are_named() {
    let place = Place::new();
    place.folders("data", ["a", "b"], Into::into);
    place.refuse("--data data --labels 1", &["2 classes without a label"]);
    place.refuse(
        "--data data --labels 44",
        &["take 22 of the class", "has 20"],
    );
    place.refuse("--data typo", &["typo"]);
    place.refuse("--data data/a", &["00.png", "has no class"]);

    let whole = fs::read(place.path("data/b/01.png")).unwrap();
    for cut in [0, 30, whole.len() - 30] {
        place.write("data/b/01.png", &whole[..cut]);
        place.refuse("--data data", &["01.png", "not a whole PNG or JPEG"]);
    }
    place.write("data/b/01.png", whole);
    place.picture("data/b/photo.jpg", stripes(1, 1, [200, 200]));
    let whole = fs::read(place.path("data/b/photo.jpg")).unwrap();
    place.write("data/b/photo.jpg", &whole[..whole.len() / 2]);
    place.refuse("--data data", &["photo.jpg", "not a whole PNG or JPEG"]);
    let (mut absurd, frame) = (
        whole.clone(),
        whole
            .windows(2)
            .position(|pair| pair == [0xFF, 0xC0])
            .unwrap(),
    );
    absurd[frame + 5..frame + 9].copy_from_slice(&[50, 0, 50, 0]);
    place.write("data/b/photo.jpg", absurd);
    place.refuse("--data data", &["photo.jpg", "too short for 12800 × 12800"]);
    place.write("data/b/photo.jpg", whole);

    for class in ["A", "b"] {
        place.picture(&format!("data/eval/{class}/0.png"), stripes(0, 0, [5, 5]));
    }
    place.refuse("--data data", &["`eval` holds folders of other classes"]);
    fs::remove_dir_all(place.path("data/eval")).unwrap();

    fs::create_dir(place.path("data/c")).unwrap();
    place.refuse("--data data", &["`c` has no labelled image"]);
    place.picture("data/test/c/0.png", stripes(0, 0, [5, 5]));
    place.refuse("--data data", &["`c` has no labelled image"]);
}

fn idx(sizes: &[u32], bytes: impl Iterator<Item = u8>) -> Vec<u8> {
    let header = sizes.iter().flat_map(|size| size.to_be_bytes());
    [0, 0, 8, sizes.len() as u8]
        .into_iter()
        .chain(header)
        .chain(bytes)
        .collect()
}

#[test]
fn idx_files_are_read_plain_or_gzipped() {
    let place = Place::new();
    for (set, count) in [("train", 60), ("t10k", 14)] {
        let images = idx(
            &[count, 9, 13],
            (0..count).flat_map(|index| stripes(index % 2, index, [13, 9]).into_raw()),
        );
        let labels = idx(&[count], (0..count).map(|index| [3, 7][index as usize % 2]));
        for (name, axes, bytes) in [("images", 3, images), ("labels", 1, labels)] {
            let mut zipped = GzEncoder::new(Vec::new(), Default::default());
            zipped.write_all(&bytes).unwrap();
            place.write(
                &format!("zipped/raw/{set}-{name}-idx{axes}-ubyte.gz"),
                zipped.finish().unwrap(),
            );
            place.write(&format!("plain/{set}-{name}.idx{axes}-ubyte"), bytes);
        }
    }
    let summary = place.learn("--data zipped --labels 10 --steps 150 --out a");
    assert_eq!(
        [
            &summary["classes"],
            &summary["test_images"],
            &summary["test_error"]
        ],
        [&json!(["3", "7"]), &json!(14), &json!(0.0)]
    );
    place.learn("--data plain/train-images.idx3-ubyte --labels 10 --steps 150 --out b");
    assert!(place.result("a") == place.result("b"));

    place.write(
        "plain/t10k-labels.idx1-ubyte",
        idx(&[14], (0..14).map(|_| 5)),
    );
    place.refuse("--data plain", &["`5` has no labelled image"]);
    place.write("plain/t10k-labels.idx1-ubyte", idx(&[3], 0..3));
    place.refuse("--data plain", &["t10k-labels", "each of 14 images"]);
    place.write("plain/train-images.idx3-ubyte", idx(&[60, 9, 13], 0..100));
    place.refuse("--data plain", &["train-images", "cut short"]);
    place.write("plain/train-images.idx3-ubyte", idx(&[u32::MAX; 3], 0..100));
    place.refuse("--data plain", &["train-images", "4294967295"]);
}

#[test]
fn cifar_batches_give_the_same_model_as_their_pictures() {
    let place = Place::new();
    let mut batches = [Vec::new(), Vec::new(), Vec::new()];
    // In the order that the folders below have.
    for (batch, part, class, name) in [
        (0, "labelled", 3, "cat"),
        (1, "labelled", 5, "dog"),
        (2, "test", 3, "cat"),
    ] {
        for index in 0..12 {
            let planes = [0, 1, 2]
                .map(|channel| stripes(channel % 2, index + 20 * channel + batch as u32, [32, 32]));
            batches[batch].extend(
                [class]
                    .into_iter()
                    .chain(planes.iter().flat_map(|plane| plane.to_vec())),
            );
            let picture = image::RgbImage::from_fn(32, 32, |x, y| {
                planes.each_ref().map(|plane| plane[(x, y)][0]).into()
            });
            place.picture(&format!("folders/{part}/{name}/{index:02}.png"), picture);
        }
    }
    for (name, bytes) in ["data_batch_1.bin", "data_batch_4.bin", "test_batch.bin"]
        .iter()
        .zip(&batches)
    {
        place.write(&format!("cifar/cifar-10-batches-bin/{name}"), bytes);
    }
    for data in ["cifar", "folders"] {
        assert_eq!(
            place.learn(&format!("--data {data} --steps 2 --out {data}-run"))["test_images"],
            12
        );
    }
    assert!(place.result("cifar-run") == place.result("folders-run"));

    place.write(
        "cifar/cifar-10-batches-bin/data_batch_2.bin",
        &batches[0][..7_000],
    );
    place.refuse("--data cifar", &["data_batch_2.bin", "within image 3"]);
}

#[test]
fn resuming_and_more_threads_give_the_same_run_and_keep_the_best_model() {
    let place = Place::new();
    // So high a rate makes the validation error go up and down.
    let flags = "--evaluate-every 10 --critic-rate 0.05 --average 0.5";
    let whole = place.learn(&format!("{flags} --steps 120 --out whole"));
    place.learn(&format!("{flags} --steps 50 --out run"));
    place.succeed("train-ssl --resume --out run --steps 120 --threads 3");
    assert!(place.result("run") == place.result("whole"));
    place.fail("train-ssl --resume --out run --labels 60", &["labels = 60"]);

    let log = place.text("run/metrics.jsonl");
    let steps = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let scored = steps.filter_map(|step| Some((step["validation_error"].as_f64()?, step)));
    let (_, best) = scored.rev().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    assert!(
        best["step"] != 120
            && best["step"] == whole["chosen_step"]
            && best["test_error"] == whole["test_error"]
    );
    place.learn(&format!("{flags} --steps {} --out short", best["step"]));
    let [kept, short] =
        ["run", "short"].map(|run| place.succeed(&format!("classify {run} whole/samples")));
    assert_eq!(kept, short);
}

#[test]
fn each_constraint_logs_its_own_terms() {
    let place = Place::new();
    for (constraint, terms) in [
        ("fisher-sobolev", 8),
        ("fisher", 6),
        ("wgan-gp", 6),
        ("none", 2),
    ] {
        place.learn(&format!(
            "--constraint {constraint} --preset paper --layer-norm --steps 2 --out {constraint}"
        ));
        let log = place.text(&format!("{constraint}/metrics.jsonl"));
        let first: serde_json::Map<_, _> =
            serde_json::from_str(log.lines().next().unwrap()).unwrap();
        assert_eq!(first.len() - 1, terms, "{first:?}");
    }
    assert!(
        place
            .text("wgan-gp/config.toml")
            .contains("critic_steps = 5")
    );
}

#[test]
fn twin_folders_are_one_class_and_litter_is_none() {
    let place = Place::new();
    for (index, folder) in [
        "caf\u{e9}",
        "cafe\u{301}",
        "tea",
        "test/CAFÉ",
        "test/Tea",
        "@eaDir",
    ]
    .into_iter()
    .enumerate()
    {
        place.picture(
            &format!("data/{folder}/0.PNG"),
            stripes(0, index as u32, [8, 8]),
        );
    }
    let summary = place.learn("--data data --steps 1 --out run");
    assert_eq!(summary["classes"], json!(["cafe\u{301}", "tea"]));
    assert_eq!(["labels", "test_images"].map(|key| &summary[key]), [3, 2]);
    place.fail(
        "classify run data/tea --out data/test/Tea/0.PNG",
        &["cannot be written as .png"],
    );
    place.succeed("classify run data/tea --out classes.TSV");
    assert!(place.text("classes.TSV").starts_with("file\tclass\t"));
}
