//! What the whole process knows of its recording. Data only.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};
use std::sync::{Mutex, OnceLock};

use trace_format::{Bytes, Clock, Flaw, Misses, Nanos, OwnCost, ThreadId, Ticks, WorldRank};

use crate::abi::{Abi, Handle};
use crate::config::Config;

/// How calls are treated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// MPI is not running: calls are forwarded, and one that starts it starts the recording.
    Idle,
    Recording,
    /// Forwarding only, for good: after a failure, and in a forked child.
    Off,
}

static MODE: AtomicU8 = AtomicU8::new(Mode::Idle as u8);
static THREADS: AtomicU32 = AtomicU32::new(0);
static EPOCH: AtomicU64 = AtomicU64::new(1);
pub static RECORDER: OnceLock<Recorder> = OnceLock::new();
/// The end of the first call that has started MPI.
pub static STARTED: OnceLock<Ticks> = OnceLock::new();
pub static WORLD: World =
    World { stage: AtomicU8::new(World::AHEAD), highest_tag: AtomicU32::new(i32::MAX as u32) };
pub static MISSES: MissCounts = MissCounts { calls: AtomicU64::new(0), paths: AtomicU64::new(0) };
pub static OWN_COST: OwnCostSums = OwnCostSums {
    calls: AtomicU64::new(0),
    in_calls: AtomicU64::new(0),
    polls: AtomicU64::new(0),
    in_polls: AtomicU64::new(0),
};

/// This process's recording.
pub struct Recorder {
    pub abi: &'static Abi,
    pub config: Config,
    pub clock: Clock,
    /// The ticks in a microsecond, roughly.
    pub microsecond: Ticks,
    pub rank: WorldRank,
    pub world_size: u32,
    /// The open sessions. They and the [`WORLD`] keep MPI running.
    pub sessions: Mutex<Vec<Handle>>,
}

/// What `MPI_Init` starts and `MPI_Finalize` ends. Sessions come and go apart from it.
pub struct World {
    stage: AtomicU8,
    highest_tag: AtomicU32,
}

impl World {
    const AHEAD: u8 = 0;
    const RUNNING: u8 = 1;
    const ENDED: u8 = 2;

    /// Notes its start, and the value of `MPI_TAG_UB` if there is one.
    pub fn start(&self, highest_tag: Option<u32>) {
        highest_tag.inspect(|&tag| self.highest_tag.store(tag, Relaxed));
        self.stage.store(Self::RUNNING, Relaxed);
    }

    pub fn end(&self) {
        self.stage.store(Self::ENDED, Relaxed);
    }

    /// Why it cannot be used, unless it is running.
    #[inline(always)]
    pub fn absence(&self) -> Option<Flaw> {
        match self.stage.load(Relaxed) {
            Self::RUNNING => None,
            Self::AHEAD => Some(Flaw::BeforeInit),
            _ => Some(Flaw::AfterFinalize),
        }
    }

    pub fn is_running(&self) -> bool {
        self.absence().is_none()
    }

    pub fn highest_tag(&self) -> u32 {
        self.highest_tag.load(Relaxed)
    }
}

/// The memory that the program has attached for buffered sends.
pub struct SendBuffer {
    bytes: AtomicU64,
    /// Whether a communicator or session has been given a buffer of its own. Those are not followed.
    has_others: AtomicBool,
}

pub static SEND_BUFFER: SendBuffer =
    SendBuffer { bytes: AtomicU64::new(0), has_others: AtomicBool::new(false) };

impl SendBuffer {
    pub fn set(&self, bytes: Bytes) {
        self.bytes.store(bytes.0, Relaxed);
    }

    pub fn note_another(&self) {
        self.has_others.store(true, Relaxed);
    }

    /// No buffered message can be longer than this.
    pub fn room(&self) -> Bytes {
        Bytes(if self.has_others.load(Relaxed) { u64::MAX } else { self.bytes.load(Relaxed) })
    }
}

/// See [`Misses`].
pub struct MissCounts {
    pub calls: AtomicU64,
    pub paths: AtomicU64,
}

impl MissCounts {
    pub fn now(&self) -> Misses {
        Misses { calls: self.calls.load(Relaxed), paths: self.paths.load(Relaxed) }
    }
}

/// See [`OwnCost`].
pub struct OwnCostSums {
    pub calls: AtomicU64,
    pub in_calls: AtomicU64,
    pub polls: AtomicU64,
    pub in_polls: AtomicU64,
}

impl OwnCostSums {
    pub fn with(&self, flusher: Nanos) -> OwnCost {
        let [in_calls, in_polls] = [&self.in_calls, &self.in_polls].map(|time| Ticks(time.load(Relaxed)));
        OwnCost {
            calls: self.calls.load(Relaxed),
            in_calls,
            polls: self.polls.load(Relaxed),
            in_polls,
            flusher,
        }
    }
}

/// The id for one more thread in the trace.
pub fn new_thread_id() -> ThreadId {
    ThreadId(THREADS.fetch_add(1, Relaxed))
}

/// Whether the thread that has started MPI has its id, which must be the first.
pub fn has_first_thread() -> bool {
    THREADS.load(Relaxed) > 0
}

thread_local! {
    static STARTING: Cell<bool> = const { Cell::new(false) };
}

/// Whether the calling thread is inside the call that starts MPI, or being given its state.
pub fn is_starting() -> bool {
    STARTING.get()
}

pub fn while_starting<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            STARTING.set(self.0);
        }
    }
    let _restore = Restore(STARTING.replace(true));
    work()
}

pub fn mode() -> Mode {
    [Mode::Idle, Mode::Recording, Mode::Off][usize::from(MODE.load(SeqCst))]
}

/// Changes the mode, and says whether it was `from`.
pub fn change_mode(from: Mode, to: Mode) -> bool {
    let changed = MODE.compare_exchange(from as u8, to as u8, SeqCst, Relaxed).is_ok();
    end_epoch();
    changed
}

/// Ends the recording for good, and says whether it was going on.
pub fn stop() -> bool {
    let was = MODE.swap(Mode::Off as u8, SeqCst);
    end_epoch();
    was != Mode::Off as u8
}

/// For as long as this stays the same, what threads have cached still holds. It is never 0.
#[inline(always)]
pub fn epoch() -> u64 {
    EPOCH.load(Relaxed)
}

/// Has every thread drop its caches before its next call. Gives the epoch that has ended.
pub fn end_epoch() -> u64 {
    EPOCH.fetch_add(1, SeqCst)
}
