//! Measures the process's memory and its traffic with storage, on the flusher's thread.

use std::time::Instant;

use trace_format::{Bytes, MemoryHistory, Nanos, Resources, StorageTraffic};

use crate::sys::process;
use trace_format::kernel::files::{row, text_of};

pub struct ResourceMeter {
    began: Instant,
    history: MemoryHistory,
    major_faults_at_start: u64,
    traffic: Option<Traffic>,
    /// The kernel's counts at the last reading, if the present flusher thread has made one.
    last_counts: Option<Traffic>,
}

/// The kernel's counts of a process's or a thread's traffic.
#[derive(Clone, Copy, Default)]
struct Traffic {
    fetched: u64,
    /// The pages of files that it has changed. Those of a ring and of MPI's shared memory are among them.
    dirtied: u64,
    /// What it has passed to `write` and its kin. Sockets and pipes are among that.
    passed: u64,
}

impl Traffic {
    fn of(file: &str) -> Option<Self> {
        let table = text_of(file)?;
        let [fetched, dirtied, passed] =
            ["read_bytes:", "write_bytes:", "wchar:"].map(|name| row(&table, name));
        Some(Self { fetched: fetched?, dirtied: dirtied?, passed: passed? })
    }

    fn of_other_threads() -> Option<Self> {
        Some(Self::of("/proc/self/io")?.combined(Self::of("/proc/thread-self/io")?, u64::saturating_sub))
    }

    fn combined(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            fetched: combine(self.fetched, other.fetched),
            dirtied: combine(self.dirtied, other.dirtied),
            passed: combine(self.passed, other.passed),
        }
    }

    /// Only what is written to a file is in both counts of writing.
    fn with_storage(self) -> StorageTraffic {
        StorageTraffic { read: Bytes(self.fetched), written: Bytes(self.dirtied.min(self.passed)) }
    }
}

fn major_faults() -> u64 {
    process::usage(libc::RUSAGE_SELF).ru_majflt as u64
}

impl ResourceMeter {
    pub fn start() -> Self {
        let (history, traffic, last_counts) = Default::default();
        let major_faults_at_start = major_faults();
        let mut meter = Self { began: Instant::now(), history, major_faults_at_start, traffic, last_counts };
        meter.read();
        meter
    }

    /// Is called before another thread takes the flusher over, whose own counts begin at zero.
    pub fn change_thread(&mut self) {
        self.last_counts = None;
    }

    pub fn read(&mut self) -> Option<Resources> {
        if let Some(counts) = Traffic::of_other_threads() {
            let new =
                counts.combined(self.last_counts.replace(counts).unwrap_or(counts), u64::saturating_sub);
            self.traffic = Some(self.traffic.unwrap_or_default().combined(new, u64::saturating_add));
        }
        // The peak of `getrusage` would include that of the launcher, from before its `exec`.
        let status = text_of("/proc/self/status")?;
        let size = |name| row(&status, name).map(|kibibytes| Bytes(kibibytes << 10));
        self.history.note(Nanos(self.began.elapsed().as_nanos() as u64), size("VmRSS:")?);
        Some(Resources {
            peak: size("VmHWM:")?,
            history: self.history.clone(),
            major_faults: major_faults() - self.major_faults_at_start,
            storage: self.traffic.map(Traffic::with_storage),
        })
    }
}
