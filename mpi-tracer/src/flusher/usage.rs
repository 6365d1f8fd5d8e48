//! Measures the process's use of the processors, on the flusher's thread.

use std::sync::OnceLock;
use std::time::Instant;

use trace_format::{Nanos, Usage};

pub struct Meter {
    start: Usage,
    /// The processor time at the last reading, and when that was.
    last: (Nanos, Instant),
    /// The totals at the start of `MPI_Finalize`, in which some MPIs sleep thousands of times.
    at_end: Option<Usage>,
}

/// The program's other threads before MPI started. Unlike MPI's helpers, they may come to call it.
static EARLY_THREADS: OnceLock<u32> = OnceLock::new();

/// Counts the threads. It is called just before MPI starts.
pub fn note_early_threads() {
    EARLY_THREADS.get_or_init(|| so_far().threads.saturating_sub(1));
}

fn used_by(who: libc::c_int) -> libc::rusage {
    // SAFETY: all zeros is a valid `rusage`, which the kernel then fills in.
    unsafe {
        let mut used = std::mem::zeroed();
        libc::getrusage(who, &mut used);
        used
    }
}

fn so_far() -> Usage {
    let (own, used) = (used_by(libc::RUSAGE_THREAD), used_by(libc::RUSAGE_SELF));
    let nanos = |time: libc::timeval| Nanos(time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000);
    let names = std::fs::read_dir("/proc/self/task")
        .into_iter()
        .flatten()
        .flatten()
        .map(|task| std::fs::read(task.path().join("comm")));
    Usage {
        cpu: nanos(used.ru_utime) + nanos(used.ru_stime),
        involuntary_switches: used.ru_nivcsw as u64,
        // The flusher's own sleeps would pass for the program's.
        voluntary_switches: (used.ru_nvcsw - own.ru_nvcsw) as u64,
        page_faults: (used.ru_minflt + used.ru_majflt) as u64,
        threads: names.flatten().filter(|name| !name.starts_with(b"mpitrace")).count() as u32,
        ..Usage::default()
    }
}

impl Meter {
    pub fn start() -> Self {
        let start = so_far();
        Self { start, last: (start.cpu, Instant::now()), at_end: None }
    }

    /// Stops the totals where the rank's run time ends.
    pub fn stop(&mut self) {
        self.at_end = Some(so_far());
    }

    /// Lets them run again, for a session that begins after MPI was finished.
    pub fn resume(&mut self) {
        self.at_end = None;
    }

    pub fn read(&mut self) -> Usage {
        let (now, start) = (so_far(), self.start);
        let (cpu, at) = std::mem::replace(&mut self.last, (now.cpu, Instant::now()));
        let total = self.at_end.unwrap_or(now);
        Usage {
            cpu: total.cpu - start.cpu,
            involuntary_switches: total.involuntary_switches - start.involuntary_switches,
            voluntary_switches: total.voluntary_switches.saturating_sub(start.voluntary_switches),
            page_faults: total.page_faults - start.page_faults,
            recent_cpu: now.cpu - cpu,
            recent: Nanos(at.elapsed().as_nanos() as u64),
            threads: now.threads,
            threads_at_start: start.threads.saturating_sub(*EARLY_THREADS.get().unwrap_or(&0)),
        }
    }
}
