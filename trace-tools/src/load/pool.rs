//! Keeps once what the definitions of many ranks have in common.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashSet;
use trace_format::*;

/// The values of one type that have been seen.
type Known<T> = Mutex<FxHashSet<T>>;

/// All that has been seen of the ranks opened so far.
#[derive(Default)]
pub(super) struct Pool {
    /// Without this, n ranks of an irregular group would hold n² members.
    groups: Known<Members>,
    datatypes: Known<Arc<BTreeMap<DatatypeId, Datatype>>>,
    modules: Known<Arc<BTreeMap<ModuleId, Module>>>,
    sites: Known<Arc<BTreeMap<SiteId, Site>>>,
    regions: Known<Arc<BTreeMap<RegionId, Region>>>,
}

impl Pool {
    /// Makes a rank's groups and tables refer to equal ones of earlier ranks.
    pub fn share(&self, definitions: &mut Definitions) {
        definitions.comms.retain(|_, comm| comm.members.len().max(comm.peers().len()) <= MAX_RANKS);
        for comm in definitions.comms.values_mut() {
            for members in std::iter::once(&mut comm.members).chain(&mut comm.remote) {
                share(&self.groups, members);
            }
        }
        share(&self.datatypes, &mut definitions.datatypes);
        share(&self.modules, &mut definitions.modules);
        share(&self.sites, &mut definitions.sites);
        share(&self.regions, &mut definitions.regions);
    }
}

/// Cloning a `T` copies only a reference.
fn share<T: Clone + Eq + Hash>(known: &Known<T>, value: &mut T) {
    let mut known = known.lock().expect("no reader panics");
    match known.get(value) {
        Some(equal) => *value = equal.clone(),
        None => _ = known.insert(value.clone()),
    }
}

#[cfg(test)]
mod tests {
    use trace_format::builder::TraceBuilder;

    use super::*;
    use crate::load::synthetic;

    #[test]
    fn only_ranks_with_the_same_sites_share_them() {
        let barrier_at =
            |trace: TraceBuilder, (rank, line)| trace.rank(rank, |r| r.line(line).at(1..2).barrier());
        let run = synthetic([(0, 7), (1, 7), (2, 8)].into_iter().fold(TraceBuilder::ranks(3), barrier_at));
        let sites = |rank: usize| &run.ranks[rank].trace.definitions.sites;
        assert!(Arc::ptr_eq(sites(0), sites(1)));
        assert_ne!(sites(0), sites(2));
    }
}
