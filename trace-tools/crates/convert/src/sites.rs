//! Per-site values that are made once and asked for per event.

use rustc_hash::FxHashMap;
use trace_format::SiteId;
use trace_load::symbols::Location;
use trace_load::{Rank, Run};

/// What an output makes of each site of one rank.
pub struct PerSite<'a, T> {
    run: &'a Run,
    rank: &'a Rank,
    known: FxHashMap<SiteId, T>,
}

impl<'a, T> PerSite<'a, T> {
    /// Knows no site yet.
    pub fn new(run: &'a Run, rank: &'a Rank) -> Self {
        Self { run, rank, known: FxHashMap::default() }
    }

    /// The value of a site, which `make` gives the first time.
    #[inline]
    pub fn get(&mut self, site: SiteId, make: impl FnOnce(&Location) -> T) -> &T {
        self.known.entry(site).or_insert_with(|| make(&self.run.location(self.rank, site)))
    }
}
