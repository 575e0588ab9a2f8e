//! The threads that kernels run on.

use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};

/// Runs `work` on a new pool of `threads` threads, or one for each core if that is 0.
///
/// Kernels work without this, on rayon's global pool. Short ones are faster with it, because the
/// calling thread takes a share instead of waiting to be woken.
pub fn with_threads<R: Send>(
    threads: usize,
    work: impl FnOnce() -> R + Send,
) -> Result<R, ThreadPoolBuildError> {
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(8 << 20);
    Ok(pool.build()?.install(work))
}
