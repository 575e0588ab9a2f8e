//! What can go wrong between two files and a result.

use sobolev_cpu::transport;

/// Why there is no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read, or holds something unusable.
    #[error("{name}: {cause}")]
    File {
        /// The file, and the place in it where there is one.
        name: String,
        /// What is wrong there.
        cause: String,
    },
    /// The tables or the options do not go together.
    #[error("{0}")]
    Mismatch(String),
    /// The solver failed.
    #[error(transparent)]
    Transport(#[from] transport::Error),
}

impl Error {
    pub(crate) fn file(name: impl ToString, cause: impl ToString) -> Self {
        Self::File {
            name: name.to_string(),
            cause: cause.to_string(),
        }
    }
}
