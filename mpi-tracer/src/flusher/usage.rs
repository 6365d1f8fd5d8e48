//! Measures the process's use of the processors.

use std::sync::OnceLock;
use std::time::Instant;

use trace_format::{Nanos, Usage};

pub struct Meter {
    start: Usage,
    /// The processor time at the last reading, and when that was.
    last: (Nanos, Instant),
}

/// The program's other threads before MPI started. Unlike MPI's helpers, they may come to call it.
static EARLY_THREADS: OnceLock<u32> = OnceLock::new();

/// Counts the threads. It is called just before MPI starts.
pub fn note_early_threads() {
    EARLY_THREADS.get_or_init(|| so_far().threads.saturating_sub(1));
}

fn so_far() -> Usage {
    // SAFETY: all zeros is a valid `rusage`, which the kernel then fills in.
    let used = unsafe {
        let mut used = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut used);
        used
    };
    let nanos = |time: libc::timeval| Nanos(time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000);
    let names = std::fs::read_dir("/proc/self/task")
        .into_iter()
        .flatten()
        .flatten()
        .map(|task| std::fs::read(task.path().join("comm")));
    Usage {
        cpu: nanos(used.ru_utime) + nanos(used.ru_stime),
        involuntary_switches: used.ru_nivcsw as u64,
        voluntary_switches: used.ru_nvcsw as u64,
        page_faults: (used.ru_minflt + used.ru_majflt) as u64,
        threads: names.flatten().filter(|name| !name.starts_with(b"mpitrace")).count() as u32,
        ..Usage::default()
    }
}

impl Meter {
    pub fn start() -> Self {
        let start = so_far();
        Self { start, last: (start.cpu, Instant::now()) }
    }

    pub fn read(&mut self) -> Usage {
        let (now, start) = (so_far(), self.start);
        let (cpu, at) = std::mem::replace(&mut self.last, (now.cpu, Instant::now()));
        Usage {
            cpu: now.cpu - start.cpu,
            involuntary_switches: now.involuntary_switches - start.involuntary_switches,
            voluntary_switches: now.voluntary_switches - start.voluntary_switches,
            page_faults: now.page_faults - start.page_faults,
            recent_cpu: now.cpu - cpu,
            recent: Nanos(at.elapsed().as_nanos() as u64),
            threads: now.threads,
            threads_at_start: start.threads.saturating_sub(*EARLY_THREADS.get().unwrap_or(&0)),
        }
    }
}
