//! Finds the site of a parallel region, and the runtime that runs it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use trace_format::{RegionId, SiteId};

use super::Opening;
use crate::sites::{self, Definer, PathId, Paths};
use crate::sys::openmp::Runtime;

/// Past so many sites of regions, new ones lack the path that has opened them. The rest is for MPI's calls.
const MOST_WHOLE_SITES: usize = 2000;

static SITES: AtomicUsize = AtomicUsize::new(0);

/// What one thread knows of the regions that it has opened.
#[derive(Default)]
pub struct Places {
    sites: FxHashMap<(Option<PathId>, usize, RegionId), SiteId>,
    /// By the address of a function of theirs.
    runtimes: Vec<(usize, Option<Runtime>)>,
}

impl Places {
    #[inline]
    pub fn runtime(&mut self, function: usize) -> Option<Runtime> {
        if let Some(&(_, runtime)) = self.runtimes.iter().find(|(known, _)| *known == function) {
            return runtime;
        }
        self.runtimes.push((function, Runtime::at(function)));
        self.runtimes.last()?.1
    }

    /// The site of a parallel region within a named `region`, with the path that opens it.
    #[inline]
    pub fn site(
        &mut self,
        opening: Opening,
        region: RegionId,
        paths: &mut Paths,
        trace: &mut dyn Definer,
    ) -> SiteId {
        let path = paths.recognise(opening.caller).map(|(path, _)| path).or_else(|| {
            (SITES.load(Relaxed) < MOST_WHOLE_SITES).then(|| paths.find(opening.caller, 0, trace))?
        });
        *self.sites.entry((path, opening.body, region)).or_insert_with(|| {
            SITES.fetch_add(1, Relaxed);
            sites::site(sites::path_into(opening.body, path, trace), region, trace)
        })
    }
}
