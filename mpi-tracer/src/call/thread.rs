//! What a thread holds, and the guard that records each call only once.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::c_int;

use trace_format::ring::{Producer, RUNS, Ticket};
use trace_format::{Clock, Ticks};

use super::completion::ShortArray;
use super::describe::Draft;
use super::plan::Values;
use super::plans::Plans;
use super::polls::Run;
use super::stopwatch::Stopwatch;
use crate::abi::Abi;
use crate::features::teams::BetweenCalls;
use crate::features::{Features, backtraces};
use crate::flusher::census;
use crate::handles::{HANDLES, Handles};
use crate::sites::Paths;
use crate::state::Recorder;
use crate::sys::biased_lock::Access;
use crate::sys::clock;

/// A thread that has called MPI, or has a region.
pub struct Thread {
    pub outermost: Level,
    /// It is never borrowed while MPI works.
    pub state: RefCell<ThreadState>,
    pub recorder: &'static Recorder,
    pub(super) abi: &'static Abi,
    clock: Clock,
    /// The application's function that a trampoline is running, or 0.
    pub(super) callback: Cell<usize>,
    pub stopwatch: Stopwatch,
}

/// What all of a thread's calls share.
pub struct ThreadState {
    pub producer: Producer,
    pub paths: Paths,
    pub handles: Access<Handles>,
    pub features: Features,
    pub(super) has_called: bool,
}

impl ThreadState {
    /// Is called at the thread's first call of MPI.
    pub fn note_caller(&mut self) {
        self.has_called = true;
        census::note_caller();
        backtraces::note_thread(self.producer.next_request().thread);
    }
}

/// The calls at one depth. Those that a callback makes from within a call are one level deeper.
pub struct Level {
    /// It is borrowed for the whole of a call. So the calls that MPI makes itself find it taken, and
    /// are only forwarded.
    pub(super) state: RefCell<LevelState>,
    pub(super) depth: u8,
    /// Whether MPI is running a callback from within that call.
    in_callback: Cell<bool>,
    /// 0 until it has run one. From then on the error that a handler was given, or [`CALLED_BACK`].
    pub(super) disturbance: Cell<c_int>,
    nested: OnceCell<Box<Level>>,
}

/// No error code is negative.
pub(super) const CALLED_BACK: c_int = -1;

/// What the calls of one level keep to themselves.
pub struct LevelState {
    /// The [epoch](crate::state::epoch) in which `plans` hold.
    pub(super) epoch: u64,
    pub(super) plans: Plans,
    pub(super) runs: [Option<Run>; RUNS],
    pub(super) draft: Draft,
    /// The call in progress, and its tags and sizes.
    pub(super) ticket: Ticket,
    pub(super) values: Values,
    /// The requests of a wait as they were before it.
    pub(super) awaited: ShortArray,
}

impl Level {
    fn new(depth: u8) -> Self {
        let (runs, draft, ticket, values, awaited) = Default::default();
        let state = LevelState { epoch: 0, plans: Plans::new(), runs, draft, ticket, values, awaited }.into();
        Self { state, depth, in_callback: false.into(), disturbance: 0.into(), nested: OnceCell::new() }
    }

    /// Whether a call is in progress at this level.
    pub fn is_busy(&self) -> bool {
        self.state.try_borrow_mut().is_err()
    }
}

impl Thread {
    /// The state of the calling thread, which has `producer` to itself.
    pub fn new(recorder: &'static Recorder, producer: Producer) -> Self {
        let (paths, features) = (Paths::new(recorder.config.options.frames), Features::new(recorder));
        let state =
            ThreadState { producer, paths, handles: HANDLES.access(), features, has_called: false }.into();
        let (abi, clock) = (recorder.abi, recorder.clock);
        Self {
            outermost: Level::new(0),
            state,
            recorder,
            abi,
            clock,
            callback: 0.into(),
            stopwatch: Stopwatch::default(),
        }
    }

    #[inline(always)]
    pub fn now(&self) -> Ticks {
        clock::now(self.clock)
    }

    /// The level of the code that is running: a free one in the application, or a busy one within MPI.
    pub fn level(&self) -> &Level {
        let mut level = &self.outermost;
        while level.in_callback.get() {
            level = level.nested.get_or_init(|| Box::new(Level::new(level.depth.saturating_add(1))));
        }
        level
    }

    /// Runs a function of the application's that MPI calls back, so that its calls are recorded. An error
    /// handler has the `error` that it is given.
    pub fn call_back<T>(&self, function: usize, error: Option<c_int>, work: impl FnOnce() -> T) -> T {
        struct Restore<'a>(&'a Thread, &'a Level, usize);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.callback.set(self.2);
                self.1.in_callback.set(false);
            }
        }
        let level = self.level();
        let _restore = Restore(self, level, self.callback.replace(function));
        if level.is_busy() {
            level.in_callback.set(true);
            level
                .disturbance
                .update(|before| error.unwrap_or(if before == 0 { CALLED_BACK } else { before }));
        }
        work()
    }

    /// Runs `work`, unless the thread is within MPI or this library.
    #[inline]
    pub fn between_calls<T>(&self, work: impl FnOnce(BetweenCalls<'_>) -> T) -> Option<T> {
        let last_call = self.outermost.state.try_borrow_mut().ok()?.plans.current().template.head().site();
        let ThreadState { producer, paths, features, .. } = &mut *self.state.try_borrow_mut().ok()?;
        let (region, in_files) = (features.regions.innermost(), &mut features.accesses.serial_time);
        Some(work(BetweenCalls { producer, paths, in_files, last_call, region }))
    }

    /// Lets no further poll go untimed.
    pub fn end_runs(&self) {
        if let Ok(mut level) = self.outermost.state.try_borrow_mut() {
            level.runs = Default::default();
        }
    }
}
