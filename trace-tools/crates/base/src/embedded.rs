//! Work inside another program, such as Python, which owns the signals, may fork, and may lose interest.
//!
//! Such work has threads of its own, since a forked child has lost those of rayon's global pool. It is
//! cancelled by unwinding them at their next [step](crate::progress::advance).

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{panic, thread};

use anyhow::Result;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::threads;

/// As much as a process's main thread usually has.
const STACK_BYTES: usize = 8 << 20;
/// The most threads in the pool of a thread that the work starts. There may be eight such pools.
const MOST_NESTED_THREADS: usize = 4;

thread_local! {
    static CURRENT: OnceCell<Arc<Work>> = const { OnceCell::new() };
}

/// One piece of work, such as a command.
pub struct Work {
    tool: Option<PathBuf>,
    cancelled: AtomicBool,
}

impl Work {
    /// Work for a program that is installed together with this `trace-tools`.
    pub fn new(tool: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self { tool, cancelled: AtomicBool::new(false) })
    }

    /// The work that this thread belongs to. A process of our own has none.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.with(|current| current.get().cloned())
    }

    /// What takes the place of the running executable, for finding the installation's files.
    pub fn tool(&self) -> Option<&Path> {
        self.tool.as_deref()
    }

    /// Does `task` as this work. It unwinds if the work is cancelled.
    pub fn run<T: Send>(self: Arc<Self>, task: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.start(threads::pool())?.install(task)
    }

    fn start(self: Arc<Self>, pool: ThreadPoolBuilder) -> Result<ThreadPool> {
        let join = move |_| CURRENT.with(|current| _ = current.set(self.clone()));
        let pool = pool.stack_size(STACK_BYTES).thread_name(|_| "mpitrace".into()).start_handler(join);
        pool.build().map_err(|why| threads::cannot_start(&why))
    }

    /// Has the work stop soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Whether it has been told to stop.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }
}

/// Wraps the task of a new thread, so that it belongs to the same work as the calling thread.
pub fn inherit<T: Send>(task: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    let pool = Work::current().map(|work| {
        let threads = rayon::current_num_threads().min(MOST_NESTED_THREADS);
        work.start(ThreadPoolBuilder::new().num_threads(threads)).unwrap_or_else(|error| panic!("{error}"))
    });
    move || match pool {
        Some(pool) => pool.install(task),
        None => task(),
    }
}

pub(crate) fn unwind_if_cancelled() {
    if Work::current().is_some_and(|work| work.is_cancelled()) && !thread::panicking() {
        panic::resume_unwind(Box::new("cancelled"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::progress::advance;

    #[test]
    fn cancelling_stops_the_threads_of_that_work_and_of_no_other() {
        let is_stopped = |work: Arc<Work>| {
            let nested = || rayon::join(|| advance(1), || advance(1));
            let task = || Ok(thread::scope(|scope| scope.spawn(inherit(nested)).join().is_err()));
            work.run(task).unwrap()
        };
        let [cancelled, other] = [None, None].map(Work::new);
        cancelled.cancel();
        assert!(is_stopped(cancelled) && !is_stopped(other));
    }
}
