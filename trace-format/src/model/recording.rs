//! What a rank chose not to record: its pauses, and the functions that it excluded.
//!
//! A call that is left out makes no event and takes no request number. What later events depend on
//! goes into events of [`Function::Skipped`], which are no MPI calls and take no time:
//!
//! - [`Action::Skipped`](crate::Action::Skipped) counts the sends, receives and collectives that were
//!   left out. It comes before the thread's next recorded operation of that kind on that communicator.
//! - `Request` ends an operation whose start was recorded.
//! - `Make` and `Free` appear as they would have, with the call's own site.
//!
//! `MPI_Init`, `MPI_Finalize`, `MPI_Abort`, `MPI_Pcontrol` and calls in progress are always there.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Function, Ticks};

/// What one rank left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// When recording was switched on (`true`) or off. It starts on.
    pub switches: BTreeMap<Ticks, bool>,
    /// The functions of `MPITRACE_EXCLUDE`, without their large-count forms. In an imported trace: those whose calls
    /// are there, and lack some of what they did. `MPI_Init` is among them if the archive has no call of it.
    pub excluded: BTreeSet<Function>,
}

impl Recording {
    /// Whether any call may have been left out.
    pub fn is_partial(&self) -> bool {
        !self.excluded.is_empty() || self.pauses().next().is_some()
    }

    /// Whether the rank was recording at a moment.
    pub fn is_on(&self, at: Ticks) -> bool {
        self.switches.range(..=at).next_back().is_none_or(|(_, &on)| on)
    }

    /// The pauses in order. One that never ended goes on to `Ticks(u64::MAX)`.
    pub fn pauses(&self) -> impl Iterator<Item = Range<Ticks>> {
        let mut switches = self.switches.iter();
        std::iter::from_fn(move || {
            let (&start, _) = switches.find(|&(_, &on)| !on)?;
            Some(start..switches.find(|&(_, &on)| on).map_or(Ticks(u64::MAX), |(&end, _)| end))
        })
    }

    /// Makes one pause, as long as they were together, of all but the `latest` ones.
    pub(crate) fn merge_pauses(&mut self, latest: usize) {
        let pauses: Vec<_> = self.pauses().collect();
        let (older, kept) = pauses.split_at(pauses.len().saturating_sub(latest));
        let (Some(first), Some(next)) = (older.first(), kept.first()) else { return };
        self.switches = self.switches.split_off(&next.start);
        let length: Ticks = older.iter().map(|pause| pause.end - pause.start).sum();
        self.switches.entry(first.start + length).or_insert(true);
        self.switches.insert(first.start, false);
    }

    /// The time within `span` that was paused.
    pub fn paused_within(&self, span: Range<Ticks>) -> Ticks {
        self.pauses().map(|pause| pause.end.min(span.end) - pause.start.max(span.start)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_switches_make_one_pause() {
        let switches = [(5, true), (10, false), (12, false), (20, true), (25, true), (30, false)];
        let recording =
            Recording { switches: switches.map(|(at, on)| (Ticks(at), on)).into(), ..Recording::default() };
        let pauses: Vec<_> = recording.pauses().collect();
        assert_eq!(pauses, [Ticks(10)..Ticks(20), Ticks(30)..Ticks(u64::MAX)]);
        assert_eq!(recording.paused_within(Ticks(15)..Ticks(33)), Ticks(8));
        assert_eq!([9, 10, 20].map(|at| recording.is_on(Ticks(at))), [true, false, true]);
    }

    #[test]
    fn merged_pauses_are_as_long_as_before() {
        let switches = (1..=10).flat_map(|step| [(Ticks(100 * step), false), (Ticks(101 * step), true)]);
        let mut recording = Recording { switches: switches.collect(), ..Recording::default() };
        recording.merge_pauses(2);
        let pauses: Vec<_> = recording.pauses().map(|pause| (pause.start.0, pause.end.0)).collect();
        assert_eq!(pauses, [(100, 136), (900, 909), (1000, 1010)]);
    }
}
