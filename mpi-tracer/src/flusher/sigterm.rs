//! Has the flusher write everything out when `SIGTERM` comes, as it does at a job's time limit.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use super::shared::BELL;
use crate::state::{self, Mode};
use crate::sys::{loader, termination};

/// The signal is held up for at most so long.
const PATIENCE_MILLISECONDS: u32 = 3000;
/// The libraries whose handlers only report the signal and end the process: MPI's, UCX's and Fortran's.
const RUNTIMES: [&str; 8] =
    ["libmpi.", "libopen-pal", "libucs", "libpsm", "libinfinipath", "libgfortran", "libifcore", "libflang"];

/// How many signals have come, and how many of them the flusher has written everything out for.
static RECEIVED: AtomicU32 = AtomicU32::new(0);
static SERVED: AtomicU32 = AtomicU32::new(0);
static IS_FATAL: AtomicBool = AtomicBool::new(false);

/// Installs the handler, unless the program has one of its own.
pub fn watch() {
    let is_a_runtimes = |handler| {
        let name = loader::module_at(handler).map(|module| module.file_name()).unwrap_or_default();
        RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
    };
    termination::watch(wait_for_flusher, is_a_runtimes);
}

fn wait_for_flusher(is_fatal: bool) {
    IS_FATAL.fetch_or(is_fatal, SeqCst);
    let number = RECEIVED.fetch_add(1, SeqCst) + 1;
    BELL.ring();
    for _ in 0..PATIENCE_MILLISECONDS {
        if SERVED.load(SeqCst) >= number || state::mode() != Mode::Recording {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Runs `flush` if a handler is waiting for that. It is told whether the process is sure to end.
pub(super) fn serve<E>(flush: impl FnOnce(bool) -> Result<(), E>) -> Result<(), E> {
    let received = RECEIVED.load(SeqCst);
    if SERVED.load(SeqCst) != received {
        flush(IS_FATAL.load(SeqCst))?;
        SERVED.store(received, SeqCst);
    }
    Ok(())
}
