//! Finding and opening a user's data, and replacing files whole.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use flate2::bufread::MultiGzDecoder;
use walkdir::WalkDir;

use crate::{Error, RunFolder};

const BUFFER_BYTES: usize = 1 << 16;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// What Windows, macOS's archives and network drives leave among a user's files.
const LITTER: [&str; 4] = ["Thumbs.db", "desktop.ini", "__MACOSX", "@eaDir"];

/// The files below `path` in order of name, without [hidden](is_hidden) ones and run folders; or
/// `path` itself if it is no folder.
pub fn below(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let walk = WalkDir::new(path)
        .follow_links(true)
        .sort_by(|a, b| a.file_name().cmp(b.file_name()));
    let visible = walk.into_iter().filter_entry(|entry| {
        let hidden = is_hidden(entry.path());
        // With `--data .`, runs lie below the data, this one among them.
        entry.depth() == 0
            || !(hidden || entry.file_type().is_dir() && RunFolder::is_at(entry.path()))
    });
    let mut files = Vec::new();
    for entry in visible {
        match entry {
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
            // A link to nothing is a fault only if someone opens it.
            Err(cause) => match cause
                .path()
                .filter(|link| link.is_symlink() && !link.exists())
            {
                Some(link) => files.extend((!is_hidden(link)).then(|| link.to_owned())),
                None => return Err(Error::file(path, cause)),
            },
        }
    }
    Ok(files)
}

/// `path` as a run records it, so that it can be resumed from any folder.
pub fn absolute(path: impl AsRef<Path>) -> Result<PathBuf, Error> {
    std::path::absolute(&path).map_err(Error::io("find", path.as_ref()))
}

/// Whether the name starts with a dot, or is one that systems make for themselves.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| {
        name.as_encoded_bytes().starts_with(b".")
            || LITTER
                .iter()
                .any(|litter| name.eq_ignore_ascii_case(litter))
    })
}

/// Replaces the file at `path` by what `produce` writes, or fails and leaves it as it was. It keeps
/// its permissions. A link is replaced, and not followed.
pub fn replace<E: From<Error>>(
    path: &Path,
    produce: impl FnOnce(&mut File) -> Result<(), E>,
) -> Result<(), E> {
    let mut file = replacement(path)?;
    produce(file.as_file_mut())?;
    Ok(file.commit().map_err(Error::io("write", path))?)
}

/// Fails if [`replace`] could not even start, so that a bad path is refused before the work.
pub fn check_replaceable(path: &Path) -> Result<(), Error> {
    replacement(path).map(drop)
}

fn replacement(path: &Path) -> Result<AtomicWriteFile, Error> {
    // The library would read `name/` as `name`, which the callers' checks have not looked at.
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    if !path.as_os_str().as_encoded_bytes().ends_with(name) {
        return Err(Error::file(
            path,
            "a file's name cannot end as a folder's does",
        ));
    }
    let mut options = AtomicWriteFile::options();
    // A link's own permissions allow everything.
    #[cfg(unix)]
    atomic_write_file::unix::OpenOptionsExt::preserve_mode(&mut options, !path.is_symlink());
    options.open(path).map_err(Error::io("write", path))
}

/// The bytes of the file at `path`, unzipped if it is gzipped.
pub fn open(path: &Path) -> Result<Box<dyn Read>, Error> {
    let file = File::open(path).map_err(Error::io("read", path))?;
    let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
    let start = file.fill_buf().map_err(Error::io("read", path))?;
    Ok(if start.starts_with(&GZIP_MAGIC) {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    })
}

/// For serde's `serialize_with`: a path as text, even if it is not Unicode.
pub fn serialize_path<S: serde::Serializer>(path: &Path, output: S) -> Result<S::Ok, S::Error> {
    output.collect_str(&path.display())
}
