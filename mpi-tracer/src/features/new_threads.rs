//! Samples and counts each thread that the program creates, from its first instruction to its last.
//!
//! Threads that are older than MPI, or are created past the hook, are searched for instead.

use super::{counters, sampler};
use crate::flusher::contained;
use crate::sites::serves_mpi;
use crate::state::{self, Mode, RECORDER};
use crate::sys::per_thread::PerThread;
use crate::sys::process::keeping_errno;
use crate::sys::stack::on_spare_stack;
use crate::sys::thread_start;

/// What ends with the thread.
static MEASURED: PerThread<(Option<sampler::Sampled>, counters::others::Counted)> = PerThread::new();

/// Hooks the creation of threads, if the settings ask for samples or counters.
pub fn follow_if_wanted() {
    let Some(options) = RECORDER.get().map(|recorder| &recorder.config.options) else { return };
    if options.sample_rate.is_some() || !options.counters.is_empty() {
        thread_start::begin_with(measure_this_thread, |module| !serves_mpi(module));
    }
}

fn measure_this_thread() {
    let Some(recorder) = RECORDER.get().filter(|_| state::mode() == Mode::Recording) else { return };
    let start = || MEASURED.fill(|| (sampler::cover_this_thread(recorder), counters::others::join()));
    keeping_errno(|| state::while_starting(|| contained(|| on_spare_stack(start))));
}
