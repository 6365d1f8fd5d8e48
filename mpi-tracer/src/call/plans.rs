//! A thread's cache of plans.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::RegionId;
use trace_format::ring::GOLDEN;

use super::plan::Plan;
use crate::abi::{Arguments, Handle, Role};
use crate::sites::{Footprint, PathId};
use crate::sys::boxed_array;
use crate::sys::selecting_list::SelectingList;

const HASH_BITS: u32 = 13;
/// With so many plans the cache starts afresh.
const MOST_PLANS: usize = 2 << HASH_BITS;
/// Of the plans with one hash, so many of the latest are kept.
const MOST_ALIKE: usize = 8;

/// The place of the plan that is made for one call only.
const SCRATCH: usize = 0;

pub struct Plans {
    /// That of the latest call is selected.
    all: SelectingList<Plan>,
    /// The first plan with each hash, or 0.
    first: Box<[u16; 1 << HASH_BITS]>,
    /// The plans that have looked up each handle.
    dependents: FxHashMap<Handle, FxHashSet<u16>>,
}

/// Only arguments that MPI never ignores go into the hash, and only 32 bits of each.
#[inline(always)]
fn hash(path: PathId, region: RegionId, args: &Arguments<'_>) -> usize {
    use Role::*;
    let mut sum = 0u32;
    for role in [Comm, Window, Destination, Source, Root, Target] {
        if args.has(role) {
            sum = sum.rotate_left(11).wrapping_add(args.int(role) as u32);
        }
    }
    if args.has(Datatype) && [Destination, Source, Target].into_iter().any(|peer| args.has(peer)) {
        sum ^= args.int(Datatype) as u32;
    }
    if args.has(Displacement) {
        sum ^= (args.key_word(Displacement) as u32).rotate_left(22);
    }
    if args.has(Requests) && !args.has(Status) && !args.has(Statuses) {
        sum ^= args.requests().handle(0).bits() as u32;
    }
    let place = path.index() as u64 | u64::from(region.0) << 32;
    (place.wrapping_add(u64::from(sum) << 20).wrapping_mul(GOLDEN) >> (u64::BITS - HASH_BITS)) as usize
}

impl Plans {
    pub fn new() -> Self {
        Self {
            all: SelectingList::new(Plan::default()),
            first: boxed_array(0),
            dependents: FxHashMap::default(),
        }
    }

    /// The plan of the call in progress, or else of the latest.
    #[inline(always)]
    pub fn current(&mut self) -> &mut Plan {
        self.all.selected()
    }

    /// Makes the scratch plan the current one.
    pub fn scratch(&mut self) -> &mut Plan {
        self.all.select(SCRATCH);
        self.current()
    }

    /// Goes on to the plan that followed the current one the last time, if that is this call's.
    #[inline(always)]
    pub fn go_on(&mut self, region: RegionId, args: &Arguments<'_>) -> bool {
        let expected = self.current().successor.into();
        self.all.select_if(
            expected,
            #[inline(always)]
            |plan| plan.footprint.fits(args.raw.caller()) && plan.region == region && plan.fits(args),
        )
    }

    /// Goes to the plan for any call, if there is one. The call has left this `footprint`.
    #[inline(always)]
    pub fn find(
        &mut self,
        path: PathId,
        region: RegionId,
        footprint: Option<&Footprint>,
        args: &Arguments<'_>,
    ) -> Option<()> {
        let mut index = self.first[hash(path, region, args)];
        loop {
            let plan = &self.all[usize::from(index)];
            if plan.path == path && plan.region == region && plan.fits(args) {
                break;
            }
            index = Some(plan.next).filter(|&next| next != 0)?;
        }
        self.current().successor = index;
        self.all.select(index.into());
        if let Some(footprint) = footprint {
            self.current().footprint.copy(footprint);
        }
        Some(())
    }

    /// Keeps the scratch plan for later calls like this one, until one of these `handles` is freed.
    pub fn keep(&mut self, path: PathId, region: RegionId, args: &Arguments<'_>, handles: &[Handle]) {
        if self.all.len() == MOST_PLANS {
            self.clear();
        }
        let hash = hash(path, region, args);
        let index = self.unlink_spare(hash).unwrap_or_else(|| {
            self.all.push(Plan::default());
            self.all.len() - 1
        });
        self.all.swap(SCRATCH, index);
        (self.all[SCRATCH].symbol, self.all[SCRATCH].next) = (0, 0);
        let plan = &mut self.all[index];
        plan.footprint = Footprint::default();
        (plan.symbol, plan.path, plan.region) = (std::ptr::from_ref(args.raw.symbol()).addr(), path, region);
        plan.next = std::mem::replace(&mut self.first[hash], index as u16);
        for &handle in handles {
            self.dependents.entry(handle).or_default().insert(index as u16);
        }
    }

    /// Takes a plan that is forgotten, or one too many, out of those with this hash.
    fn unlink_spare(&mut self, hash: usize) -> Option<usize> {
        let (mut previous, mut index) = (None::<usize>, usize::from(self.first[hash]));
        for count in 1.. {
            if index == 0 {
                return None;
            } else if self.all[index].symbol == 0 || count == MOST_ALIKE {
                break;
            }
            (previous, index) = (Some(index), self.all[index].next.into());
        }
        let next = self.all[index].next;
        *previous.map_or(&mut self.first[hash], |previous| &mut self.all[previous].next) = next;
        Some(index)
    }

    /// Forgets the plans that have looked up a handle, whose value may now come to mean another.
    pub fn forget(&mut self, handle: Handle) {
        for index in self.dependents.remove(&handle).into_iter().flatten() {
            self.all[usize::from(index)].symbol = 0;
        }
    }

    pub fn clear(&mut self) {
        if self.all.len() > 1 {
            self.all.keep_first();
            self.first.fill(0);
            self.dependents.clear();
        }
    }
}
