//! A run's whole state in one safetensors file.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use burn::module::Module;
use burn::tensor::Tensor;
use flate2::Crc;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sobolev_burn::ops::upload;
use sobolev_burn::parameters::{self, Parameter};

use crate::{Error, RunFolder, files};

/// The version of the checkpoint and of the run folder around it.
const FORMAT: u64 = 1;
/// Everything but the tensors is JSON under this one key, so that equal runs have equal bytes.
const HEADER_KEY: &str = "sobolev";

/// The safetensors format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// Tensors are read and written this many numbers at a time.
const PIECE: usize = 1 << 16;

pub(crate) const FILE: &str = "checkpoint.safetensors";
pub(crate) const GENERATOR: &str = "generator";
pub(crate) const AVERAGE: &str = "average";
pub(crate) const CRITIC: &str = "critic";
pub(crate) const CRITIC_AVERAGE: &str = "critic_average";
pub(crate) const CHOSEN: &str = "chosen";

#[derive(Debug, Serialize, Deserialize)]
struct Header {
    format: u64,
    step: u64,
    model: serde_json::Value,
    /// The settings that the run must keep.
    #[serde(default)]
    settings: serde_json::Value,
    /// Each tensor's CRC-32.
    #[serde(default)]
    checksums: BTreeMap<String, String>,
    /// The CRC-32 of this header's text before these digits. It must stay the last field.
    checksum: Option<String>,
}

/// A header's `text` without its checksum and what closes it.
fn checked_part(text: &str) -> &[u8] {
    &text.as_bytes()[..text.len().saturating_sub(r#"01234567"}"#.len())]
}

fn checksum(bytes: &[u8]) -> String {
    let mut checksum = Crc::new();
    checksum.update(bytes);
    hex(checksum.sum())
}

/// Of one length, so that the header can be completed once the tensors are written.
fn hex(checksum: u32) -> String {
    format!("{checksum:08x}")
}

trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

/// An open checkpoint. Its tensors are read as they are asked for.
pub struct Checkpoint {
    path: PathBuf,
    header: Header,
    tensors: Metadata,
    /// A run that goes on replaces its file, and this handle keeps the old one.
    source: Mutex<Box<dyn Source>>,
    /// Where the tensors start in it.
    start: u64,
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::file(path, format!("not a whole sobolev checkpoint ({cause})"))
}

impl Checkpoint {
    /// Opens a checkpoint file, or the one in a run folder. The run may still be training.
    pub fn read(run: &Path) -> Result<Self, Error> {
        let path = if run.is_file() {
            run.to_owned()
        } else {
            run.join(FILE)
        };
        if !path.exists() {
            return Err(Error::NoRun(run.to_owned()));
        }
        let file = File::open(&path).map_err(Error::io("read", &path))?;
        Self::parse(path, file)
    }

    pub(crate) fn parse(
        path: PathBuf,
        mut source: impl Read + Seek + Send + 'static,
    ) -> Result<Self, Error> {
        let (tensors, start) = layout(&mut source).map_err(|cause| damaged(&path, cause))?;
        let header = tensors
            .metadata()
            .as_ref()
            .and_then(|all| all.get(HEADER_KEY));
        let header = header.ok_or_else(|| damaged(&path, "another program wrote it"))?;
        let own_checksum = checksum(checked_part(header));
        let header: serde_json::Value =
            serde_json::from_str(header).map_err(|cause| damaged(&path, cause))?;
        if header["format"] != FORMAT {
            let format = &header["format"];
            let cause = format!(
                "it has format {format}, and this release reads format {FORMAT}: upgrade sobolev"
            );
            return Err(Error::file(&path, cause));
        }
        let checkpoint = Self {
            header: serde_json::from_value(header).map_err(|cause| damaged(&path, cause))?,
            source: Mutex::new(Box::new(source)),
            start,
            path,
            tensors,
        };
        checkpoint.verify(
            "the header",
            checkpoint.header.checksum.as_ref(),
            own_checksum,
        )?;
        Ok(checkpoint)
    }

    fn verify(&self, part: &str, stored: Option<&String>, checksum: String) -> Result<(), Error> {
        match stored {
            Some(stored) if *stored != checksum => Err(damaged(
                &self.path,
                format!("{part} does not match its checksum"),
            )),
            _ => Ok(()),
        }
    }

    /// Fails if one of the run's `fixed` settings is not what it was when this was saved.
    pub(crate) fn check_settings(&self, fixed: &serde_json::Value) -> Result<(), Error> {
        let mut stored = self.header.settings.as_object().into_iter().flatten();
        match stored.find(|(key, then)| !fixed.is_null() && fixed[key] != **then) {
            Some((key, serde_json::Value::Null)) => Err(Error::file(
                &self.path,
                format!("it was trained without {key}: take that out of config.toml to resume"),
            )),
            Some((key, then)) => Err(Error::file(
                &self.path,
                format!(
                    "it was trained with {key} = {then}: put that back into config.toml to resume"
                ),
            )),
            None => Ok(()),
        }
    }

    /// The file's place.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number of steps taken.
    pub fn step(&self) -> u64 {
        self.header.step
    }

    /// How many numbers the file holds: a bound on the size of any model in it.
    pub fn numbers(&self) -> usize {
        self.tensors.data_len() / size_of::<f32>()
    }

    /// The error for a model that the file is too small for, or that cannot be built.
    pub fn impossible(&self) -> Error {
        Error::file(
            &self.path,
            "the sizes in its header do not match its contents",
        )
    }

    /// The kind of its model, such as `text`.
    pub fn kind(&self) -> &str {
        self.header.model["kind"].as_str().unwrap_or_default()
    }

    /// What [`Experiment::model`](crate::Experiment::model) returned.
    pub fn model<M: DeserializeOwned>(&self) -> Result<M, Error> {
        M::deserialize(&self.header.model).map_err(|cause| {
            Error::file(
                &self.path,
                format!(
                    "it holds another kind of model, `{}` ({cause})",
                    self.kind()
                ),
            )
        })
    }

    /// Fills `generator` with the weights to sample from: the moving average where there is one.
    pub fn load_generator<M: Module>(&self, generator: M) -> Result<M, Error> {
        self.load(&[AVERAGE], GENERATOR, generator)
    }

    /// Fills `critic` with the weights to use: the chosen ones, or else the moving average, where
    /// there are such.
    pub fn load_critic<M: Module>(&self, critic: M) -> Result<M, Error> {
        self.load(&[CHOSEN, CRITIC_AVERAGE], CRITIC, critic)
    }

    /// Whether there is a network under `prefix`.
    pub(crate) fn has(&self, prefix: &str) -> bool {
        self.tensors
            .tensors()
            .keys()
            .any(|name| name.split('.').next() == Some(prefix))
    }

    /// The network under the first of `preferred` that has one, or else under `prefix`.
    pub(crate) fn load<M: Module>(
        &self,
        preferred: &[&str],
        prefix: &str,
        network: M,
    ) -> Result<M, Error> {
        let prefix = preferred
            .iter()
            .find(|prefix| self.has(prefix))
            .unwrap_or(&prefix);
        let mut wanted = parameters::list(&network);
        for parameter in &mut wanted {
            parameter.name = format!("{prefix}.{}", parameter.name);
        }
        let tensors = self.tensors_like(wanted)?;
        Ok(parameters::map(network, |index, _| tensors[index].clone()))
    }

    /// The stored tensors with the names, shapes and devices of `wanted`.
    pub(crate) fn tensors_like(&self, wanted: Vec<Parameter>) -> Result<Vec<Tensor<1>>, Error> {
        let read = |Parameter {
                        name,
                        shape,
                        values,
                    }| {
            let info = self.tensors.info(&name);
            let Some(info) = info.filter(|info| info.dtype == Dtype::F32 && info.shape == shape)
            else {
                let cause = format!("it has no f32 tensor `{name}` of shape {shape:?}");
                return Err(Error::file(&self.path, cause));
            };
            let (numbers, checksum) = self
                .numbers_of(info)
                .map_err(Error::io("read", &self.path))?;
            self.verify(
                &format!("`{name}`"),
                self.header.checksums.get(&name),
                hex(checksum),
            )?;
            Ok(upload(numbers, values.dims(), &values.device()))
        };
        wanted.into_iter().map(read).collect()
    }

    fn numbers_of(&self, info: &TensorInfo) -> io::Result<(Vec<f32>, u32)> {
        let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
        source.seek(SeekFrom::Start(self.start + info.data_offsets.0 as u64))?;
        let count = info.shape.iter().product();
        let (mut numbers, mut checksum) = (Vec::with_capacity(count), Crc::new());
        let mut piece = vec![[0; size_of::<f32>()]; PIECE.min(count)];
        while numbers.len() < count {
            piece.truncate(count - numbers.len());
            source.read_exact(piece.as_flattened_mut())?;
            checksum.update(piece.as_flattened());
            numbers.extend(piece.iter().copied().map(f32::from_le_bytes));
        }
        Ok((numbers, checksum.sum()))
    }

    /// Writes a checkpoint one tensor at a time, so that saving takes no more memory than training.
    /// It refuses a state that is not finite.
    pub(crate) fn write(
        folder: &RunFolder,
        step: u64,
        model: impl Serialize,
        state: Vec<Parameter>,
    ) -> Result<(), Error> {
        let path = folder.path().join(FILE);
        let (failed, unsaved) = (Error::io("write", &path), |cause| Error::file(&path, cause));
        let mut header = Header {
            format: FORMAT,
            step,
            model: serde_json::to_value(model).map_err(unsaved)?,
            settings: folder.fixed.clone(),
            checksums: state
                .iter()
                .map(|parameter| (parameter.name.clone(), hex(0)))
                .collect(),
            checksum: Some(hex(0)),
        };
        let encoded =
            |header: &Header| encode(header, &state).map_err(|cause| Error::file(&path, cause));
        files::replace(&path, |file| {
            file.write_all(&encoded(&header)?).map_err(&failed)?;
            for Parameter { name, values, .. } in &state {
                let mut checksum = Crc::new();
                for numbers in values.clone().try_into_vec_as::<f32>()?.chunks(PIECE) {
                    if !numbers
                        .iter()
                        .fold(true, |finite, x| finite & x.is_finite())
                    {
                        return Err(Error::NotFinite {
                            name: name.clone(),
                            step,
                        });
                    }
                    let bytes: Vec<_> = numbers.iter().copied().map(f32::to_le_bytes).collect();
                    checksum.update(bytes.as_flattened());
                    file.write_all(bytes.as_flattened()).map_err(&failed)?;
                }
                header.checksums.insert(name.clone(), hex(checksum.sum()));
            }
            file.rewind().map_err(&failed)?;
            file.write_all(&encoded(&header)?).map_err(&failed)
        })
    }
}

/// The tensors of a safetensors file that has all of their bytes, and where those start.
fn layout(source: &mut (impl Read + Seek)) -> Result<(Metadata, u64), Box<dyn std::error::Error>> {
    let (size, mut length) = (source.seek(SeekFrom::End(0))?, [0; size_of::<u64>()]);
    source.rewind()?;
    source
        .read_exact(&mut length)
        .map_err(|_| "it is empty or cut short")?;
    let length = u64::from_le_bytes(length);
    if length > MAX_HEADER_BYTES.min(size) {
        return Err("its header is cut short, or is none".into());
    }
    let mut text = Vec::new();
    source.take(length).read_to_end(&mut text)?;
    let (tensors, start): (Metadata, _) = (
        serde_json::from_slice(&text)?,
        size_of::<u64>() as u64 + length,
    );
    match start.saturating_add(tensors.data_len() as u64) {
        whole if whole == size => Ok((tensors, start)),
        whole => Err(format!("it has {size} bytes, and should have {whole}").into()),
    }
}

/// The start of a safetensors file of `state`, padded so that the numbers after it are aligned.
fn encode(ours: &Header, state: &[Parameter]) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut end = 0;
    let place = |parameter: &Parameter| {
        let start = end;
        end += parameter.shape.iter().product::<usize>() * size_of::<f32>();
        let info = TensorInfo {
            dtype: Dtype::F32,
            shape: parameter.shape.clone(),
            data_offsets: (start, end),
        };
        (parameter.name.clone(), info)
    };
    let mut text = serde_json::to_string(ours)?;
    let (start, digits) = (checked_part(&text).len(), checksum(checked_part(&text)));
    text.replace_range(start..start + digits.len(), &digits);
    let ours = HashMap::from([(HEADER_KEY.to_owned(), text)]);
    let mut header = serde_json::to_vec(&Metadata::new(
        Some(ours),
        state.iter().map(place).collect(),
    )?)?;
    header.resize(header.len().next_multiple_of(size_of::<u64>()), b' ');
    Ok([&(header.len() as u64).to_le_bytes(), &header[..]].concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sobolev_burn::Backend;

    use super::*;
    use crate::Start;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn damage_is_an_error_or_changes_nothing(place in 0..10_000usize, bit in 0..8u32, cut: bool) {
            let (values, temporary) = (upload(vec![1.5, -2.0, 3.0], [3], &Backend::Cpu.open().unwrap()), tempfile::tempdir().unwrap());
            let state = vec![Parameter { name: "weight".to_owned(), shape: vec![3], values }];
            Checkpoint::write(&RunFolder::open(temporary.path(), Start::New).unwrap(), 7, "model", state.clone()).unwrap();
            let read = |bytes: Vec<u8>| {
                let checkpoint = Checkpoint::parse("f".into(), io::Cursor::new(bytes))?;
                let numbers: Vec<f32> = checkpoint.tensors_like(state.clone())?.remove(0).try_into_vec_as()?;
                Ok::<_, Error>((checkpoint.step(), checkpoint.model::<String>()?, numbers))
            };
            let mut bytes = std::fs::read(temporary.path().join(FILE)).unwrap();
            let (whole, place) = (read(bytes.clone()).unwrap(), place % bytes.len());
            prop_assert_eq!(&whole, &(7, "model".to_owned(), vec![1.5, -2.0, 3.0]));
            bytes[place] ^= 1_u8 << bit;
            bytes.truncate(if cut { place } else { usize::MAX });
            prop_assert!(read(bytes).ok().is_none_or(|found| !cut && found == whole));
        }
    }
}
