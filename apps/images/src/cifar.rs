//! CIFAR-10's binary batches: a label, and then 32 × 32 pixels of red, of green and of blue.

use std::io::Read;
use std::path::{Path, PathBuf};

use sobolev_run::{Error, files};

use crate::source::{one_set, plain_name, siblings};
use crate::{Dataset, Images, Role, Shape};

const PIXELS: usize = 32 * 32;
const RECORD: usize = 1 + 3 * PIXELS;
/// Twenty times the whole of CIFAR-10.
const MAX_RECORDS: usize = 1_200_000;
const TEST_BATCH: &str = "test_batch.bin";
const CLASSES: [&str; 10] = [
    "airplane",
    "automobile",
    "bird",
    "cat",
    "deer",
    "dog",
    "frog",
    "horse",
    "ship",
    "truck",
];

pub(crate) fn is_batch(file: &Path) -> bool {
    let name = plain_name(file);
    name == TEST_BATCH || name.starts_with("data_batch") && name.ends_with(".bin")
}

/// Reads the `batches` found at `path`. A single one brings the test batch beside it.
pub(crate) fn read(path: &Path, mut batches: Vec<PathBuf>) -> Result<Dataset, Error> {
    if path.is_file() {
        batches.extend(
            siblings(path)?
                .into_iter()
                .filter(|file| plain_name(file) == TEST_BATCH),
        );
    }
    let (mut pixels, mut roles, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
    for file in one_set(path, batches)? {
        let room = (MAX_RECORDS - roles.len()) * RECORD;
        bytes.clear();
        files::open(&file)?
            .take(room as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(Error::io("read", &file))?;
        let (records, rest) = bytes.as_chunks::<RECORD>();
        if bytes.len() > room {
            return Err(Error::file(
                &file,
                format!("the batches have more than {MAX_RECORDS} images"),
            ));
        } else if records.is_empty() || !rest.is_empty() {
            let cause = format!(
                "it ends within image {}: it is cut short, or not in CIFAR-10's binary format",
                records.len() + 1
            );
            return Err(Error::file(&file, cause));
        }
        let role = if plain_name(&file) == TEST_BATCH {
            Role::Test
        } else {
            Role::Training
        };
        for (index, [label, planes @ ..]) in records.iter().enumerate() {
            if usize::from(*label) >= CLASSES.len() {
                return Err(Error::file(
                    &file,
                    format!(
                        "image {} has the label {label}, and CIFAR-10's are 0 to 9",
                        index + 1
                    ),
                ));
            }
            roles.push(role((*label).into()));
            pixels.extend(
                (0..PIXELS).flat_map(|at| [0, 1, 2].map(|channel| planes[channel * PIXELS + at])),
            );
        }
    }
    let images = Images {
        shape: Shape {
            size: [32, 32],
            channels: 3,
        },
        pixels,
    };
    Ok(Dataset::numbered(images, roles, |class| {
        CLASSES[usize::from(class)].to_owned()
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn only_whole_records_with_known_labels_are_read(labels in prop::collection::vec(0..12u8, 0..4), cut in prop_oneof![Just(0), 1..RECORD]) {
            let (folder, mut bytes) = (tempfile::tempdir().unwrap(), Vec::from_iter(labels.iter().flat_map(|label| [*label; RECORD])));
            bytes.truncate(bytes.len().saturating_sub(cut));
            let file = folder.path().join("data_batch_1.bin");
            std::fs::write(&file, bytes).unwrap();
            let is_whole = cut == 0 && !labels.is_empty() && labels.iter().all(|label| *label < 10);
            let found = read(folder.path(), vec![file]).map(|data| Vec::from_iter((0..data.roles.len()).map(|index| data.images.get(index)[9])));
            prop_assert_eq!(found.ok(), is_whole.then_some(labels));
        }
    }
}
