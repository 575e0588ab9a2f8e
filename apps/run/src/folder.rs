//! A run's folder, and who may write to it.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::{Error, checkpoint, files, history};

pub(crate) const CONFIG: &str = "config.toml";
/// The first line of a run's settings. It tells a run from a user's folder with a file of that name.
pub(crate) const CONFIG_MARK: &str = "# The settings of a sobolev run.\n";
/// The operating system releases the lock on this file when its process ends, however it ends.
const LOCK: &str = ".lock";
const LOCK_NOTE: &[u8] =
    b"sobolev locks this file while it trains here. It never needs deleting.\n";

/// Whether a run is new or goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// The folder must be absent or empty.
    New,
    /// The folder must exist. Training goes on from its checkpoint, or from step 0 if it has none.
    Resume,
}

impl Start {
    /// Goes on if there is a run at `path`.
    pub fn at(path: &Path) -> Self {
        if RunFolder::is_at(path) {
            Self::Resume
        } else {
            Self::New
        }
    }
}

/// A run folder that this process alone may write to.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    /// Whether [`open`](Self::open) made the folder.
    created: bool,
    /// The settings that the run must keep, which its checkpoints record.
    pub(crate) fixed: serde_json::Value,
    _lock: File,
}

impl RunFolder {
    /// Claims the folder at `path`.
    pub fn open(path: &Path, start: Start) -> Result<Self, Error> {
        let created = !path.exists();
        let usable = || match start {
            Start::New if !is_empty(path)? => Err(Error::Occupied(path.to_owned())),
            Start::Resume if created || !(Self::is_at(path) || is_empty(path)?) => {
                Err(Error::NoRun(path.to_owned()))
            }
            _ => Ok(()),
        };
        if start == Start::New {
            fs::create_dir_all(path).map_err(Error::io("create", path))?;
        }
        // Checked first, to leave no lock file in a stranger's folder, and again under the lock.
        usable()?;
        let lock = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path.join(LOCK));
        let mut lock = lock.map_err(Error::io("write to", path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(path.to_owned()),
            TryLockError::Error(cause) => Error::io("lock", path)(cause),
        })?;
        usable()?;
        lock.write_all(LOCK_NOTE)
            .map_err(Error::io("write to", path))?;
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        entries
            .filter(is_partial)
            .for_each(|entry| drop(fs::remove_file(entry.path())));
        Ok(Self {
            path: path.to_owned(),
            created,
            fixed: serde_json::Value::Null,
            _lock: lock,
        })
    }

    /// The first unused of `stem-1`, `stem-2`, … for a new run, or the last used one to resume.
    pub fn numbered(stem: &Path, start: Start) -> PathBuf {
        let prefix = format!("{}-", stem.file_name().unwrap_or_default().display());
        let siblings = stem.parent().and_then(|parent| fs::read_dir(parent).ok());
        let numbers = siblings
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| {
                entry
                    .file_name()
                    .to_str()?
                    .strip_prefix(&prefix)?
                    .parse::<u32>()
                    .ok()
            });
        let last = numbers.max().map_or(0, u64::from);
        let number = match start {
            Start::New => last + 1,
            Start::Resume => last.max(1),
        };
        stem.with_file_name(format!("{prefix}{number}"))
    }

    /// Whether `path` is a folder that a run has written to.
    pub fn is_at(path: &Path) -> bool {
        let marked = |text: Vec<u8>| text.starts_with(CONFIG_MARK.trim_end().as_bytes());
        let config = path.join(CONFIG);
        config.is_file()
            && (path.join(checkpoint::FILE).exists() || fs::read(config).is_ok_and(marked))
    }

    /// The folder's place.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces the file `name` by `contents`, or fails and leaves it as it was.
    pub fn write(&self, name: &str, contents: &[u8]) -> Result<(), Error> {
        let target = self.path.join(name);
        let failed = Error::io("write", &target);
        fs::create_dir_all(target.parent().unwrap_or(&self.path)).map_err(&failed)?;
        files::replace(&target, |file| file.write_all(contents).map_err(failed))
    }

    /// Undoes the start of a new run that failed before training, so that it can be tried again.
    pub fn abandon(self) {
        // The run's own error is the one to report, and what cannot be removed does no harm.
        for name in [CONFIG, history::FILE, LOCK] {
            let _ = fs::remove_file(self.path.join(name));
        }
        if self.created {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

fn is_empty(path: &Path) -> Result<bool, Error> {
    let mut entries = fs::read_dir(path).map_err(Error::io("read", path))?;
    let ours = |entry: fs::DirEntry| entry.file_name() == LOCK || is_partial(&entry);
    Ok(entries.all(|entry| entry.is_ok_and(ours)))
}

/// Whether a crash has left it half written, on a file system without unnamed files.
fn is_partial(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().into_owned();
    let is_of = |target: &str| {
        name.strip_prefix(&format!(".{target}."))
            .is_some_and(|random| random.len() == 6)
    };
    name == ".partial"
        || [CONFIG, checkpoint::FILE, "report.html"]
            .into_iter()
            .any(is_of)
}
