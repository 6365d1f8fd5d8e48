//! Keeps once what the definitions of many ranks have in common.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use trace_format::*;

/// The values of one type that have been seen.
type Known<T> = Mutex<FxHashSet<T>>;

/// The module of a frame that names one which its trace does not define.
const UNDEFINED: ModuleId = ModuleId(u32::MAX);

/// All that has been seen of the ranks opened so far.
#[derive(Default)]
pub(crate) struct Pool {
    /// Without this, n ranks of an irregular group would hold n² members.
    groups: Known<Members>,
    datatypes: Known<Arc<BTreeMap<DatatypeId, Datatype>>>,
    /// Each rank numbers its modules as it meets them. Only with these ids do equal stacks look equal.
    module_ids: Mutex<FxHashMap<Module, ModuleId>>,
    modules: Known<Arc<BTreeMap<ModuleId, Module>>>,
    /// In several sets, so that the threads that open files seldom wait for each other.
    stacks: [Known<Arc<[Frame]>>; 32],
    sites: Known<Arc<BTreeMap<SiteId, Site>>>,
    regions: Known<Arc<BTreeMap<RegionId, Region>>>,
}

impl Pool {
    /// Makes a rank's groups, stacks and tables refer to equal ones of earlier ranks.
    pub fn share(&self, definitions: &mut Definitions) {
        definitions.comms.retain(|_, comm| comm.members.len().max(comm.peers().len()) <= MAX_RANKS);
        for comm in definitions.comms.values_mut() {
            for members in std::iter::once(&mut comm.members).chain(&mut comm.remote) {
                share(&self.groups, members);
            }
        }
        let new_ids = self.renumber_modules(definitions);
        for used in definitions.buffer_uses.values_mut() {
            used.module = new_ids.get(&used.module).copied().unwrap_or(UNDEFINED);
        }
        let shared = |(&id, site): (&SiteId, &Site)| {
            (id, Site { frames: self.shared_stack(&site.frames, &new_ids), ..site.clone() })
        };
        definitions.sites = Arc::new(definitions.sites.iter().map(shared).collect());
        share(&self.datatypes, &mut definitions.datatypes);
        share(&self.modules, &mut definitions.modules);
        share(&self.sites, &mut definitions.sites);
        share(&self.regions, &mut definitions.regions);
    }

    /// Gives a rank's modules the pool's ids, and says which each of its own ids has become.
    fn renumber_modules(&self, definitions: &mut Definitions) -> FxHashMap<ModuleId, ModuleId> {
        let mut known = self.module_ids.lock().expect("no reader panics");
        let (mut new_ids, mut modules) = (FxHashMap::default(), BTreeMap::new());
        for (&old, module) in definitions.modules.iter() {
            let next = ModuleId(known.len() as u32);
            let new = *known.entry(module.clone()).or_insert(next);
            new_ids.insert(old, new);
            modules.insert(new, module.clone());
        }
        definitions.modules = Arc::new(modules);
        new_ids
    }

    fn shared_stack(&self, frames: &[Frame], new_ids: &FxHashMap<ModuleId, ModuleId>) -> Arc<[Frame]> {
        let renumbered = |frame: &Frame| match *frame {
            Frame::Native { module, address } => {
                Frame::Native { module: new_ids.get(&module).copied().unwrap_or(UNDEFINED), address }
            }
            Frame::Source { .. } => frame.clone(),
        };
        let mut stack: Arc<[Frame]> = frames.iter().map(renumbered).collect();
        let set = FxBuildHasher.hash_one((stack.first(), stack.len())) as usize % self.stacks.len();
        share(&self.stacks[set], &mut stack);
        stack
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
    use crate::synthetic;

    #[test]
    fn only_ranks_with_the_same_sites_share_them() {
        let barrier_at =
            |trace: TraceBuilder, (rank, line)| trace.rank(rank, |r| r.line(line).at(1..2).barrier());
        let run = synthetic([(0, 7), (1, 7), (2, 8)].into_iter().fold(TraceBuilder::ranks(3), barrier_at));
        let sites = |rank: usize| &run.ranks[rank].trace.definitions.sites;
        assert!(Arc::ptr_eq(sites(0), sites(1)));
        assert_ne!(sites(0), sites(2));
    }

    #[test]
    fn ranks_share_a_stack_however_they_number_their_sites_and_modules() {
        let run = synthetic(TraceBuilder::ranks(2).each(|rank, r| {
            if rank == 1 {
                r.line(7).at(0..1).send(0, 8);
            }
            let module = ModuleId(rank + 5);
            let program =
                Module { path: b"app".into(), build_id: vec![1], size: Bytes(1), modified: Nanos(1) };
            let frames = [Frame::Native { module, address: 0x10 }].into();
            r.define(Definition::Module(module, program));
            r.site(Site { frames, ..Site::default() }).at(1..2).barrier()
        }));
        let stack = |rank: usize, site| &run.ranks[rank].trace.definitions.sites[&SiteId(site)].frames;
        assert!(Arc::ptr_eq(stack(0, 1), stack(1, 2)));
        assert_eq!(run.location(&run.ranks[1], SiteId(2)).caller, "app+0x10");
    }
}
