//! What a Cube file measures, and where.

use trace_analysis::waits::Pattern;
use trace_format::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Metric {
    Time,
    Visits,
    Sent,
    Received,
    Read,
    Written,
    Waiting(Pattern),
}

impl Metric {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let plain = [Self::Time, Self::Visits, Self::Sent, Self::Received, Self::Read, Self::Written];
        plain.into_iter().chain(Pattern::ALL.iter().map(|&pattern| Self::Waiting(pattern)))
    }

    /// Its name, unit and description.
    pub(super) fn words(self) -> [&'static str; 3] {
        match self {
            Self::Time => {
                ["time", "sec", "Time in MPI calls; at the root, the first thread's time outside them."]
            }
            Self::Visits => ["visits", "occ", "Number of calls."],
            Self::Sent => ["bytes_sent", "bytes", "Bytes sent, by the call that started the transfer."],
            Self::Received => {
                ["bytes_received", "bytes", "Bytes received, by the call that started the transfer."]
            }
            Self::Read => ["bytes_read", "bytes", "Bytes read from files."],
            Self::Written => ["bytes_written", "bytes", "Bytes written to files."],
            Self::Waiting(pattern) => [pattern.name(), "sec", pattern.definition()],
        }
    }

    pub(super) fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::Waiting(_))
    }
}

/// A rank's thread.
pub(super) type Location = (WorldRank, ThreadId);
