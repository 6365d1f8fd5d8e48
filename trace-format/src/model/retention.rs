//! Traces that do not keep all their events, so that a long job's stays small.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Nanos, ThreadId, Ticks};

/// Which events a rank keeps. Its totals always cover the whole run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Retention {
    /// All of them.
    #[default]
    Everything,
    /// Those of at least this long before the last one: `MPITRACE_KEEP`.
    Recent(Nanos),
    /// None, but for the few that are not summed up yet: `MPITRACE_MODE=summary`.
    Totals,
    /// The latest that fit a file of about this size: `MPITRACE_KEEP`.
    Newest(Bytes),
}

/// The events that have left a rank's file. Its first checkpoint is their sum.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    /// The latest end among them.
    pub until: Ticks,
    /// How many of each thread, which is the number of its first event that is kept.
    pub events: BTreeMap<ThreadId, u64>,
    /// How many bytes later the kept frames would lie if nothing had been dropped, less the header.
    pub(crate) shift: i64,
}

impl Dropped {
    /// How many there are in all.
    pub fn count(&self) -> u64 {
        self.events.values().fold(0, |sum, &events| sum.saturating_add(events))
    }
}
