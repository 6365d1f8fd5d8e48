//! `MPITRACE_IO=on`: sums up the accesses to files that do not go through MPI.
//!
//! A thread's sums become events before its next call of MPI, so each stretch of computation has its own.

pub mod descriptors;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use descriptors::FileId;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use trace_format::ring::Producer;
use trace_format::sums::totals::SizeClass;
use trace_format::*;

use crate::sites::{self, PathId};
use crate::state::Recorder;
use crate::sys::{clock, lock, process};

/// An access also has the sums written if that was last done so many microseconds ago. This bounds how late
/// they appear, and what a kill can take away.
const LONGEST_DELAY: u64 = 20_000;

/// One call of the C library's.
#[derive(Clone, Copy)]
pub struct Access {
    pub function: Function,
    pub file: FileId,
    pub bytes: Bytes,
    pub start: Ticks,
    pub end: Ticks,
}

/// Where an access comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source {
    pub path: PathId,
    pub region: RegionId,
    /// The parallel region in which its thread is at work.
    pub parallel: Option<SiteId>,
    /// Whether it takes nothing from the rank's computation: it is within a call of MPI or a signal's handler, or its
    /// thread never calls MPI.
    pub is_aside: bool,
}

/// Where an access comes from that its own thread cannot write to the trace. A handler's has neither.
type Origin = (Option<PathId>, Option<SiteId>);

/// What the accesses of one sum share, beside their source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Kind {
    function: Function,
    file: FileId,
    size: SizeClass,
}

#[derive(Default)]
struct Sum {
    calls: u64,
    bytes: Bytes,
    time: Ticks,
}

type Sums<Key> = IndexMap<Key, Sum, FxBuildHasher>;

/// The sums of signal handlers, and of the threads that never call MPI and so have no ring. Any thread with a
/// ring writes them. The table never grows: half full at most, it reuses the places of removed entries.
static SET_ASIDE: LazyLock<Mutex<Sums<(Origin, Kind)>>> = LazyLock::new(|| {
    let of_further_files = 2000;
    Mutex::new(Sums::with_capacity_and_hasher(2 * (MOST_SET_ASIDE + of_further_files), FxBuildHasher))
});
const MOST_SET_ASIDE: usize = 16_000;
static HAS_SET_ASIDE: AtomicBool = AtomicBool::new(false);

/// The signals that the thread which started MPI had blocked. Other threads inherit those.
static BLOCKED_AT_START: AtomicU64 = AtomicU64::new(0);

/// Allocates what a signal's handler could not. It must come before the first access.
pub fn prepare() {
    descriptors::prepare();
    LazyLock::force(&SET_ASIDE);
    BLOCKED_AT_START.store(process::blocked_signals(), Relaxed);
}

/// As [`Accesses::may_be_in_handler`], for a thread that has never called MPI.
pub fn ringless_may_be_in_handler() -> bool {
    process::blocked_signals() & !BLOCKED_AT_START.load(Relaxed) != 0
}

impl Access {
    fn kind(&self) -> Kind {
        Kind { function: self.function, file: self.file, size: SizeClass::of(self.bytes) }
    }

    /// Notes it for a thread with a ring to write. This allocates nothing.
    pub fn set_aside(self, path: Option<PathId>, parallel: Option<SiteId>) {
        let (mut sums, key) = (lock(&SET_ASIDE), ((path, parallel), self.kind()));
        let has_room = sums.len() < MOST_SET_ASIDE || sums.contains_key(&key);
        let further = ((None, None), Kind { file: FileId::FURTHER, ..self.kind() });
        sums.entry(if has_room { key } else { further }).or_default().add(self);
        HAS_SET_ASIDE.store(true, Relaxed);
    }
}

/// One thread's accesses that are not yet events.
pub struct Accesses {
    sums: Sums<(Source, Kind)>,
    /// The time of those outside parallel regions, since the last call of MPI or the last such region.
    pub serial_time: Ticks,
    sites_in_parallel: FxHashSet<SiteId>,
    last_written: Ticks,
    marker: Template,
    /// The signals that the thread has blocked at a call of MPI, and whether it has since been seen to block more.
    usually_blocked: u64,
    has_blocked_more: bool,
}

impl Accesses {
    /// For the calling thread.
    pub fn new() -> Self {
        let (sums, serial_time, sites_in_parallel, last_written, marker) = Default::default();
        Self {
            sums,
            serial_time,
            sites_in_parallel,
            last_written,
            marker,
            usually_blocked: process::blocked_signals(),
            has_blocked_more: false,
        }
    }

    /// Whether the thread may be running a signal's handler, during which the kernel blocks that signal.
    pub fn may_be_in_handler(&mut self) -> bool {
        let blocks_more = process::blocked_signals() & !self.usually_blocked != 0;
        self.has_blocked_more |= blocks_more;
        blocks_more
    }

    pub fn add(&mut self, source: Source, access: Access, recorder: &Recorder, producer: &mut Producer) {
        self.sums.entry((source, access.kind())).or_default().add(access);
        if !source.is_aside && source.parallel.is_none() {
            self.serial_time += access.end - access.start;
        }
        if (access.end - self.last_written).0 > LONGEST_DELAY * recorder.microsecond.0 {
            self.write(recorder, producer);
        }
    }

    /// Writes the sums before a call of MPI.
    pub fn before_call(&mut self, recorder: &Recorder, producer: &mut Producer) {
        self.serial_time = Ticks(0);
        if std::mem::take(&mut self.has_blocked_more) {
            self.usually_blocked = process::blocked_signals();
        }
        self.write(recorder, producer);
    }

    /// Writes the sums as the thread or the process ends. A handler's access would wait for the locks held here.
    pub fn finish(&mut self, recorder: &Recorder, producer: &mut Producer) {
        process::without_signals(|| self.write(recorder, producer));
    }

    /// Turns the sums so far into events.
    fn write(&mut self, recorder: &Recorder, producer: &mut Producer) {
        let has_aside = HAS_SET_ASIDE.load(Relaxed) && HAS_SET_ASIDE.swap(false, Relaxed);
        if self.sums.is_empty() && !has_aside {
            return;
        }
        // A handler may wait for their lock while its thread holds that of `malloc`, so nothing is allocated under it.
        let count = if has_aside { lock(&SET_ASIDE).len() } else { 0 };
        let source = |(path, parallel): Origin| {
            let path = path.unwrap_or_else(sites::no_path);
            Source { path, region: RegionId::NONE, parallel, is_aside: true }
        };
        let aside = (0..count).map_while(|_| lock(&SET_ASIDE).pop());
        let aside = aside.map(|((origin, kind), sum)| ((source(origin), kind), sum));
        let now = clock::now(recorder.clock);
        for ((source, Kind { function, file, .. }), sum) in self.sums.drain(..).chain(aside) {
            let site = sites::site_in_file(source.path, source.region, Some(file.path()), producer);
            if let Some(region) = source.parallel.filter(|_| self.sites_in_parallel.insert(site)) {
                producer.define(&Definition::InParallel(site, region));
            }
            let head = Head::new(function, site, source.is_aside.into());
            for (calls, bytes, time) in sum.evenly() {
                let action = |direction| Action::Io { file: CommId::NONE, direction, bytes, pending: false };
                self.marker.set(head, function.plain_direction().map(action).as_slice());
                producer.mark(&mut self.marker, Span { start: now, end: now, time, calls });
            }
        }
        self.last_written = now;
    }
}

impl Sum {
    fn add(&mut self, Access { bytes, start, end, .. }: Access) {
        *self = Self { calls: self.calls + 1, bytes: self.bytes + bytes, time: self.time + (end - start) };
    }

    /// The calls of an event all have one size. This gives the calls, size and time of one or two events that
    /// have the same totals: those of the mean size rounded down, and those of one byte more.
    fn evenly(&self) -> impl Iterator<Item = (u64, Bytes, Ticks)> {
        let (mean, larger) = (self.bytes.0 / self.calls, self.bytes.0 % self.calls);
        let their_time = Ticks(self.time.0 / self.calls * larger);
        [(self.calls - larger, Bytes(mean), self.time - their_time), (larger, Bytes(mean + 1), their_time)]
            .into_iter()
            .filter(|(calls, ..)| *calls > 0)
    }
}
