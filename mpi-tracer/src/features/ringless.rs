//! The call paths of a thread that has never called MPI, and so has no ring to define them in.

use std::cell::RefCell;

use trace_format::Definition;

use crate::flusher::FLUSHER;
use crate::sites::{Definer, Paths};
use crate::state::Recorder;
use crate::sys::per_thread::PerThread;

static PATHS: PerThread<RefCell<Box<Paths>>> = PerThread::new();

/// Has the flusher write such a thread's definitions.
pub struct ThroughFlusher;

impl Definer for ThroughFlusher {
    fn define(&mut self, definition: &Definition) {
        FLUSHER.get().inspect(|flusher| flusher.define(definition.clone()));
    }
}

/// Gives the calling thread its paths, unless it has them.
pub fn prepare(recorder: &Recorder) {
    PATHS.fill(|| Paths::boxed(recorder.config.options.frames).into());
}

/// Gives `look` those paths, if the thread has them and they are not in use. This allocates nothing.
pub fn with_paths<T>(look: impl FnOnce(&mut Paths) -> T) -> Option<T> {
    PATHS.with(|paths| Some(look(&mut *paths?.try_borrow_mut().ok()?)))
}
