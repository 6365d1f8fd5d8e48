//! Runs that have totals in place of some or all of their events: `MPITRACE_KEEP` and summary mode.

use anyhow::{Result, ensure};
use trace_base::units;
use trace_format::{Nanos, Retention};

use crate::{Rank, Run};

impl Rank {
    /// The time from which it has all its events, if it has dropped earlier ones.
    pub fn events_since(&self) -> Option<Nanos> {
        let dropped = &self.trace.header.dropped;
        (dropped.count() > 0).then(|| self.timebase.time(dropped.until))
    }
}

impl Run {
    /// Whether it was recorded in summary mode. A few events may be left even so.
    pub fn is_summary(&self) -> bool {
        self.ranks.iter().any(|rank| rank.trace.header.retention == Retention::Totals)
    }

    /// The time from which all ranks have all their events, if any has dropped earlier ones.
    pub fn events_since(&self) -> Option<Nanos> {
        self.ranks.iter().filter_map(Rank::events_since).max()
    }

    /// Whether it has its events from the start, and not only their totals.
    pub fn has_all_events(&self) -> bool {
        !self.is_summary() && self.events_since().is_none()
    }

    /// For work that reads events: refuses a summary, and warns if the early events are gone.
    pub fn need_events(&self) -> Result<()> {
        ensure!(
            !self.is_summary(),
            "this command needs events, and the run in {} has only totals (MPITRACE_MODE=summary).\n\
             Record without that setting, or with MPITRACE_KEEP=5min for the recent events. \
             info, matrix, profile, place, scale and diff read totals",
            self.folder.display()
        );
        if let Some(since) = self.events_since() {
            self.warn(format!(
                "MPITRACE_KEEP dropped events up to {}, and this answer is for the rest. \
                 matrix and profile cover the whole run",
                units::time(since)
            ));
        }
        Ok(())
    }
}
