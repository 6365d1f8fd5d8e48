//! The threads that read a trace.

use std::error::Error;

use anyhow::{Result, anyhow};
use rayon::ThreadPoolBuilder;

/// A login node has hundreds of cores, and limits on threads and address space that so many would exceed.
const MOST: usize = 16;

/// Starts them, unless they are running, or the calling thread belongs to a pool that takes their place.
pub fn start() -> Result<()> {
    if rayon::current_thread_index().is_some() {
        return Ok(());
    }
    let outcome = pool().build_global();
    outcome.as_ref().err().and_then(Error::source).map_or(Ok(()), |why| Err(cannot_start(why)))
}

/// A pool of as many.
pub(crate) fn pool() -> ThreadPoolBuilder {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // For 0, rayon reads the variable.
    let threads = if std::env::var_os("RAYON_NUM_THREADS").is_some() { 0 } else { cores.min(MOST) };
    ThreadPoolBuilder::new().num_threads(threads)
}

pub(crate) fn cannot_start(why: &dyn Error) -> anyhow::Error {
    anyhow!("cannot start the threads that read the trace: {why}. Ask for fewer, as with RAYON_NUM_THREADS=2")
}
