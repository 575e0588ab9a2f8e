//! What can go wrong in the Sinkhorn model.

/// Why training or sampling failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A fault in an image, a setting or the run.
    #[error(transparent)]
    Run(#[from] sobolev_run::Error),
    /// A fault in a table.
    #[error(transparent)]
    Table(#[from] sobolev_divergence::Error),
    /// The divergence cannot be computed.
    #[error("the loss failed: {0}")]
    Loss(sobolev_burn::transport::Error),
    /// The backend cannot be used.
    #[error(transparent)]
    Backend(#[from] sobolev_burn::BackendError),
    /// The threads could not be started.
    #[error("cannot start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}
