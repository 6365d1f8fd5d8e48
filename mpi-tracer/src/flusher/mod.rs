//! The flusher: the one thread that touches the disk. It never calls MPI and blocks all signals.
//!
//! Application threads hand it small jobs through a [`Link`], and wait for it only as long as it
//! makes progress, so a disk that stalls cannot stall the job for good.

mod cadence;
pub mod census;
pub mod last_words;
mod link;
mod memory;
mod node;
mod output;
mod resources;
mod rings;
mod shared;
mod usage;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

pub use cadence::{Cadence, TICK};
pub use link::Link;
pub use output::Output;
pub use worker::Observer;

use crate::state;

/// The link to this process's flusher, once MPI has started.
pub static FLUSHER: OnceLock<Link> = OnceLock::new();

/// Runs a step of our own. If it panics the recording ends, and the application goes on.
#[inline(always)]
pub fn contained<T>(step: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(step)).map_err(give_up).ok()
}

#[cold]
fn give_up(_panic: Box<dyn std::any::Any + Send>) {
    if state::stop() {
        FLUSHER.get().inspect(|flusher| flusher.abandon("an internal error"));
    }
}
