//! Measures the process's use of the processors, on the flusher's thread.

use std::time::Instant;

use trace_format::{Nanos, Usage};

use super::census::Census;
use crate::sys::process;

pub struct Meter {
    census: Census,
    start: Usage,
    /// The processor time at the last reading, and when that was.
    last: (Nanos, Instant),
    /// The totals at the start of `MPI_Finalize`, in which some MPIs sleep thousands of times.
    at_end: Option<Usage>,
}

fn so_far() -> Usage {
    totals(&process::usage(libc::RUSAGE_SELF))
}

fn totals(used: &libc::rusage) -> Usage {
    let own = process::usage(libc::RUSAGE_THREAD);
    Usage {
        cpu: process::processor_time(used),
        involuntary_switches: used.ru_nivcsw as u64,
        // The flusher's own sleeps would pass for the program's.
        voluntary_switches: (used.ru_nvcsw - own.ru_nvcsw).max(0) as u64,
        page_faults: (used.ru_minflt + used.ru_majflt) as u64,
        ..Usage::default()
    }
}

impl Meter {
    pub fn start(thread_multiple: bool) -> Self {
        let start = so_far();
        Self {
            census: Census::start(thread_multiple),
            start,
            last: (start.cpu, Instant::now()),
            at_end: None,
        }
    }

    /// Stops the totals where the rank's run time ends, when the process had `used` so much.
    pub fn stop(&mut self, used: &libc::rusage) {
        self.at_end = Some(totals(used));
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
            threads: self.census.count(),
            threads_at_start: self.census.founders(),
        }
    }
}
