//! How a rank is doing: written with each flush, as a heartbeat, and at the end.

use serde::{Deserialize, Serialize};

use crate::{
    Backtrace, ClockReading, LastWords, MemoryShortage, Nanos, NodeReadings, Resources, ThreadId, Ticks,
};

/// A rank at one moment. A reader wants the last one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// When.
    pub clock: ClockReading,
    /// How far the rank has come.
    pub phase: Phase,
    /// The start of `MPI_Finalize`, where the rank's run time ends.
    pub finalizing: Option<Ticks>,
    /// The events of all threads that were written before this.
    pub events: u64,
    /// What the process has used since the end of `MPI_Init`.
    pub usage: Usage,
    /// How long threads have waited for room in their rings.
    pub stalled: Nanos,
    /// The accelerator libraries that are loaded (`CUDA`, `HIP`, `NCCL`), whose work is not recorded.
    pub accelerators: Vec<String>,
    /// Each living thread that has called MPI.
    pub threads: Vec<Activity>,
    /// How often the tracer's caches lacked a call.
    pub misses: Misses,
    /// The stacks of threads that have stayed outside MPI, and of the one that had the last words.
    pub backtraces: Vec<Backtrace>,
    /// What has ended the process, or is about to.
    pub last_words: Option<LastWords>,
    /// Its memory, if that is near a limit.
    pub memory: Option<MemoryShortage>,
    /// How long the thread that started MPI has since been ready to run and had no core, if the kernel tells.
    pub run_delay: Option<Nanos>,
    /// What the tracer has cost so far.
    pub own_cost: OwnCost,
    /// The end of `MPI_Init`, once the tracer has also set up its thread. The rank's run time begins there.
    pub started: Option<Ticks>,
    /// Its memory and its traffic with storage.
    pub resources: Option<Resources>,
    /// The node's energy, temperatures and network traffic, if this rank reads them.
    pub node: Option<NodeReadings>,
}

/// The tracer's own time, on all threads together. All but `flusher` is estimated from a sample of the calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnCost {
    /// The calls that went through it, without the failed polls.
    pub calls: u64,
    /// Its time in those.
    pub in_calls: Ticks,
    /// The failed polls.
    pub polls: u64,
    /// Its time in those of them that it timed.
    pub in_polls: Ticks,
    /// The flusher's processor time.
    pub flusher: Nanos,
}

/// The calls that the tracer had to work out anew. It found all the others in its caches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Misses {
    /// Calls that were described from their arguments.
    pub calls: u64,
    /// Those among them whose stack was walked too.
    pub paths: u64,
}

/// The last thing that a rank said of its life.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// It was running. A killed rank stays so until its rings are collected.
    #[default]
    Running,
    /// It finished `MPI_Finalize`, or its last session.
    Finished,
    /// It called `MPI_Abort`.
    Aborted,
    /// It called `exit`, or returned from `main`, without finishing MPI.
    Exited,
    /// The tracer gave up, for this reason, and the rank went on unrecorded.
    Stopped(String),
    /// It was killed or crashed, and its rings hold nothing that its file lacks.
    Killed,
}

/// The processor time and scheduling of a process, all its threads together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Processor time, in and out of the kernel.
    pub cpu: Nanos,
    /// Times that a thread lost its processor against its will.
    pub involuntary_switches: u64,
    /// Times that a thread gave its processor up.
    pub voluntary_switches: u64,
    /// Minor and major page faults.
    pub page_faults: u64,
    /// The processor time within `recent`.
    pub recent_cpu: Nanos,
    /// The time since the state before this one.
    pub recent: Nanos,
    /// The threads at the start and those that have come since and still live, without the tracer's own. Under
    /// `MPI_THREAD_MULTIPLE`, also without those that never called MPI and sleep until another thread wakes them.
    pub threads: u32,
    /// The thread that called `MPI_Init`, and the helpers that MPI started in that call.
    pub threads_at_start: u32,
}

/// What a thread has begun and not yet made an event of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// The thread.
    pub thread: ThreadId,
    /// The number of its next event.
    pub next_event: u64,
    /// The number of its next request.
    pub next_request: u64,
    /// Its open folds of failed polls, oldest first.
    pub folds: Vec<Fold>,
    /// The calls that it is in, outermost first.
    pub calls: Vec<Entered>,
}

/// Failed polls from one site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fold {
    /// Their shape, as words.
    pub shape: Vec<u64>,
    /// Their times.
    pub span: Span,
}

/// The times of an event, in ticks. See [`Event`](crate::Event).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Span {
    pub start: Ticks,
    pub end: Ticks,
    pub time: Ticks,
    pub calls: u64,
}

impl Span {
    /// One call.
    #[inline]
    pub fn call(start: Ticks, end: Ticks) -> Self {
        Self { start, end: end.max(start), time: end - start, calls: 1 }
    }
}

/// A call in progress.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entered {
    /// What is known of it beforehand, as words.
    pub shape: Vec<u64>,
    /// When it began.
    pub start: Ticks,
    /// The thread's next request number at that time.
    pub next_request: u64,
}
