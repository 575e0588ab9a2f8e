//! What can go wrong in the text GAN.

/// Why training or sampling failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A fault in a file, a setting or the run.
    #[error(transparent)]
    Run(#[from] sobolev_run::Error),
    /// The backend cannot be used.
    #[error(transparent)]
    Backend(#[from] sobolev_burn::BackendError),
    /// The corpus as a whole cannot be trained on.
    #[error("{name} {problem}")]
    Corpus {
        /// The paths that it was read from.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The threads could not be started.
    #[error("cannot start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}
