//! Has the flusher write everything out, and why, when a signal or `_exit` ends the process.
//!
//! A handler can neither walk a stack nor write a file safely. So it leaves a notice, and waits for the flusher.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use trace_format::ring::Ring;

use super::shared::BELL;
use crate::state::{self, Mode};
use crate::sys::termination::{self, Cause, Notice};
use crate::sys::{loader, lock};

/// The end is held up for at most so long. The flusher may need a lock that the dying thread has.
const PATIENCE_MILLISECONDS: u32 = 3000;
/// The libraries whose handlers only report the signal and end the process: MPI's, UCX's and Fortran's.
const RUNTIMES: [&str; 8] =
    ["libmpi.", "libopen-pal", "libucs", "libpsm", "libinfinipath", "libgfortran", "libifcore", "libflang"];

/// How many notices have come, and how many of them the flusher has written everything out for.
static RECEIVED: AtomicU32 = AtomicU32::new(0);
static SERVED: AtomicU32 = AtomicU32::new(0);
/// The first notice that the flusher has yet to see.
static NOTICE: Mutex<Option<Notice>> = Mutex::new(None);
/// A ring of the process, which keeps a signal's number even if the flusher gets no further.
static RING: OnceLock<Ring> = OnceLock::new();

thread_local! {
    static CALLS_MPI: Cell<bool> = const { Cell::new(false) };
}

/// Installs the handlers, where the program has none of its own.
pub fn watch() {
    let is_a_runtimes = |handler| {
        let name = loader::module_at(handler).map(|module| module.file_name()).unwrap_or_default();
        RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
    };
    termination::watch(wait_for_flusher, is_a_runtimes);
}

/// Is called on a thread at its first call of MPI.
pub fn watch_thread() {
    CALLS_MPI.set(true);
    termination::prepare_thread();
}

/// Is shown each new ring.
pub(super) fn note_ring(ring: Ring) {
    RING.get_or_init(|| ring);
}

fn wait_for_flusher(notice: Notice) {
    match (notice.cause, RING.get()) {
        // MPI's own threads leave like this once the launcher is gone, which says nothing of the program.
        (Cause::Exit(_), _) if !CALLS_MPI.get() => return,
        (Cause::Signal(number, _), Some(ring)) if notice.is_fatal => ring.mark_signal(number),
        _ => {}
    }
    if let Ok(mut first) = NOTICE.try_lock() {
        first.get_or_insert(notice);
    }
    let number = RECEIVED.fetch_add(1, SeqCst) + 1;
    BELL.ring();
    for _ in 0..PATIENCE_MILLISECONDS {
        if SERVED.load(SeqCst) >= number || state::mode() != Mode::Recording {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Runs `flush` if a thread is waiting for that.
pub(super) fn serve<E>(flush: impl FnOnce(Notice) -> Result<(), E>) -> Result<(), E> {
    let received = RECEIVED.load(SeqCst);
    if SERVED.load(SeqCst) != received {
        let notice = lock(&NOTICE).take();
        notice.map(flush).transpose()?;
        SERVED.store(received, SeqCst);
    }
    Ok(())
}
