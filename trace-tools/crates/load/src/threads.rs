//! The threads that read a trace.

use std::error::Error;

use anyhow::{Result, bail};

/// A login node has hundreds of cores, and limits on threads and address space that so many would exceed.
const MOST: usize = 16;

/// Starts them, unless they are running.
pub(crate) fn start() -> Result<()> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // For 0, rayon reads the variable.
    let threads = if std::env::var_os("RAYON_NUM_THREADS").is_some() { 0 } else { cores.min(MOST) };
    let outcome = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    if let Some(why) = outcome.as_ref().err().and_then(Error::source) {
        bail!(
            "cannot start the threads that read the trace: {why}. Ask for fewer, as with RAYON_NUM_THREADS=2"
        );
    }
    Ok(())
}
