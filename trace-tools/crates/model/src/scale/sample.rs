//! What `scale` keeps of a run.

use std::collections::BTreeMap;

use trace_load::Run;

use super::losses;
use super::losses::Parts;
use crate::summary::{Site, Summary};

/// What is kept of each run.
pub struct Sample {
    pub(super) summary: Summary,
    /// Unless the trace has totals only.
    pub(super) sites: Option<BTreeMap<Site, Parts>>,
}

impl Sample {
    /// Reads a run whose clocks have been corrected.
    pub fn of(run: &Run) -> Self {
        let summary = Summary::of(run);
        Self { sites: run.has_all_events().then(|| losses::by_site(run, &summary)), summary }
    }
}
