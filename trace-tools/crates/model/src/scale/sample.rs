//! What `scale` keeps of a run.

use std::collections::BTreeMap;

use trace_load::Run;
use trace_predict::ideal_run;

use super::losses::{self, Parts};
use crate::keys::{Path, Site};
use crate::summary::Summary;

/// What is kept of each run.
pub struct Sample {
    pub(super) summary: Summary,
    /// Unless the trace has totals only.
    pub(super) sites: Option<BTreeMap<Site, Parts>>,
    pub(super) paths: Option<BTreeMap<Path, Parts>>,
}

impl Sample {
    /// Reads a run whose clocks have been corrected.
    pub fn of(run: &Run) -> Self {
        let (summary, ideal) = (Summary::of(run), run.has_all_events().then(|| ideal_run(run)));
        Self {
            sites: ideal.as_ref().map(|ideal| losses::split(run, &summary, ideal, &summary.sites, Site::new)),
            paths: ideal.as_ref().map(|ideal| losses::split(run, &summary, ideal, &summary.paths, Path::new)),
            summary,
        }
    }
}
