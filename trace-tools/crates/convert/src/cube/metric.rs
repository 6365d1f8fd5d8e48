//! What a Cube file measures, and where.

use trace_analysis::waits::Pattern;
use trace_format::*;

/// They sort in the order in which a file lists them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Metric {
    Time,
    Visits,
    Sent,
    Received,
    Read,
    Written,
    Waiting(Pattern),
    Caused,
    Critical,
    Computation,
    InFiles,
    Idle,
    Counter(String),
}

impl Metric {
    /// Those that every file lists.
    pub(super) fn fixed() -> impl Iterator<Item = Self> {
        let plain = [Self::Time, Self::Visits, Self::Sent, Self::Received, Self::Read, Self::Written];
        let further = [Self::Caused, Self::Critical, Self::Computation, Self::InFiles, Self::Idle];
        plain.into_iter().chain(Pattern::ALL.iter().map(|&pattern| Self::Waiting(pattern))).chain(further)
    }

    /// That of a counter. No two metrics may have the same name.
    pub(super) fn of_counter(name: &str) -> Self {
        let is_taken = name.is_empty() || Self::fixed().any(|metric| metric.words()[0] == name);
        Self::Counter(if is_taken { format!("counter_{name}") } else { name.into() })
    }

    /// Its name, unit and description.
    pub(super) fn words(&self) -> [&str; 3] {
        match self {
            Self::Time => ["time", "sec", "Time in MPI, in files and in computation."],
            Self::Visits => ["visits", "occ", "Number of calls, or of visits to a region."],
            Self::Sent => ["bytes_sent", "bytes", "Bytes sent, by the call that started the transfer."],
            Self::Received => {
                ["bytes_received", "bytes", "Bytes received, by the call that started the transfer."]
            }
            Self::Read => ["bytes_read", "bytes", "Bytes read from files."],
            Self::Written => ["bytes_written", "bytes", "Bytes written to files."],
            Self::Waiting(pattern) => [pattern.name(), "sec", pattern.definition()],
            Self::Caused => {
                ["caused_waiting", "sec", "The waiting of other ranks that this code is to blame for."]
            }
            Self::Critical => ["critical_path", "sec", "Time on the path that the run's length hangs on."],
            Self::Computation => {
                ["computation", "sec", "The part of the time that is outside MPI and files."]
            }
            Self::InFiles => {
                ["file_access", "sec", "The part of the time that goes into files, through MPI or not."]
            }
            Self::Idle => {
                ["idle_threads", "sec", "Time for which the threads of OpenMP's teams have no work."]
            }
            Self::Counter(name) => [name, "occ", "A counter."],
        }
    }

    pub(super) fn is_time(&self) -> bool {
        self.words()[1] == "sec"
    }
}

/// A rank's thread.
pub(super) type Location = (WorldRank, ThreadId);
