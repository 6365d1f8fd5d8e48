//! Accesses to the same memory that nothing orders (MPI 4.1, 12.7).
//!
//! The accesses come in the order of time. Each byte of a window remembers its latest put, get and accumulate, and
//! of each also the latest from another origin. A new access is compared with those.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::*;
use trace_load::{GlobalComm, Rank};

use super::epochs::Epoch;
use super::fit::{Aim, first_and_last};
use super::log::{Access, Log, NEVER};
use super::range_map::RangeMap;
use super::signals::Signals;
use super::{Clash, Excuse, OneSided, report};
use crate::Kind;
use crate::collector::Collector;

/// The most runs of one access that are looked at.
pub(super) const MOST_RUNS: usize = 1 << 18;
/// How many runs may be looked at in all: so many at first, and so many more for each access.
const FIRST_STEPS: usize = 1 << 21;
const STEPS_PER_ACCESS: usize = 8;

/// An access, with all that it refers to.
pub(super) struct Logged<'a> {
    pub origin: &'a Rank,
    pub log: &'a Log,
    pub access: &'a Access,
    pub aim: Aim<'a>,
}

impl Logged<'_> {
    fn precedes(&self, other: &Self) -> bool {
        let completed = self.access.completed;
        if self.log.rank == other.log.rank {
            return completed <= other.access.time.start;
        }
        let clock = &other.log.clocks[other.access.clock as usize];
        clock.has(self.log.rank, completed) && (completed != NEVER || clock.is_all())
    }

    /// The predefined type of its elements, which an accumulating call has only one of.
    fn basic_type(&self) -> Option<(&str, Bytes)> {
        let (datatypes, mut id) = (&self.origin.trace.definitions.datatypes, self.access.target.datatype);
        loop {
            let Datatype { size, signature, .. } = datatypes.get(&id)?;
            match signature {
                Signature::Named(name) => return Some((name, *size)),
                Signature::Sequence(parts) => id = Some(parts.first()?.0).filter(|&part| part < id)?,
                Signature::Unknown => return None,
            }
        }
    }

    /// Which of a byte's memories it goes into.
    fn class(&self) -> usize {
        if self.access.is_atomic() {
            ATOMIC
        } else if self.access.writes {
            PUT
        } else {
            GET
        }
    }
}

const PUT: usize = 0;
const GET: usize = 1;
const ATOMIC: usize = 2;

/// An access that has touched some memory, and where its run of bytes began.
#[derive(Clone, Copy)]
struct Touch {
    place: u32,
    run_start: i64,
}

/// What one rank's part of a window remembers, for each class: the latest touch, and that of another origin.
type Shadow = [[RangeMap<Touch>; 2]; 3];

/// Reports the conflicts among `accesses`, and says whether it has looked at all their bytes.
pub(super) fn report_all(accesses: &[Logged<'_>], signals: &Signals, found: &mut Collector<'_>) -> bool {
    let mut shadows = FxHashMap::<(GlobalComm, WorldRank), Shadow>::default();
    let (mut steps_left, mut is_whole) = (FIRST_STEPS + STEPS_PER_ACCESS * accesses.len(), true);
    let mut compared = FxHashSet::default();
    for (place, later) in (0..).zip(accesses) {
        let shadow = shadows.entry((later.aim.window, later.aim.target)).or_default();
        let mut runs = later.aim.runs(later.access.moved);
        compared = if compared.len() > 64 { FxHashSet::default() } else { compared };
        compared.clear();
        for run in runs.by_ref().take(MOST_RUNS).filter(|run| !run.is_empty()) {
            let classes = [PUT, GET, ATOMIC].into_iter().filter(|&class| class != GET || later.access.writes);
            let mut steps = 1;
            for (shared, touch) in classes.flat_map(|class| &shadow[class]).flat_map(|map| map.within(&run)) {
                steps += 1;
                if touch.place != place && compared.insert(touch.place) {
                    let distance = (run.start as i64).wrapping_sub(touch.run_start);
                    judge([&accesses[touch.place as usize], later], (&shared, distance), signals, found);
                }
            }
            let [latest, of_another] = &mut shadow[later.class()];
            for (part, touch) in latest.insert(&run, Touch { place, run_start: run.start as i64 }) {
                if accesses[touch.place as usize].log.rank != later.log.rank {
                    of_another.insert(&part, touch);
                }
            }
            let Some(left) = steps_left.checked_sub(steps) else { return false };
            steps_left = left;
        }
        let has_pieces = later.aim.datatype.layout.as_ref().is_some_and(|layout| layout.pieces.is_some());
        is_whole &= has_pieces && runs.next().is_none();
    }
    is_whole
}

/// Judges two accesses that touch the `shared` bytes, with runs that begin a `distance` apart.
fn judge(
    pair @ [earlier, later]: [&Logged<'_>; 2],
    (shared, distance): (&Offsets, i64),
    signals: &Signals,
    found: &mut Collector<'_>,
) {
    if earlier.precedes(later) || later.precedes(earlier) || exclude_each_other(pair) {
        return;
    }
    let Some(clash) = clash(pair, distance) else { return };
    let excuse = excuse(pair, signals);
    let kind = if excuse.is_some() { Kind::PossibleRmaRace } else { Kind::RmaRace };
    let fault = OneSided::Conflict { target: later.aim.target, bytes: first_and_last(shared), clash, excuse };
    report(found, kind, fault, &pair.map(|it| it.access.call(it.log.rank)));
}

fn exclude_each_other([earlier, later]: [&Logged<'_>; 2]) -> bool {
    match (earlier.access.epoch, later.access.epoch) {
        _ if earlier.log.rank == later.log.rank => false,
        (Epoch::Lock { is_exclusive: one }, Epoch::Lock { is_exclusive: other }) => one || other,
        _ => false,
    }
}

/// Why two accesses must not come at once, if they must not.
fn clash([earlier, later]: [&Logged<'_>; 2], distance: i64) -> Option<Clash> {
    let both = [earlier.access, later.access];
    if !both.iter().any(|access| access.writes) {
        return None;
    } else if !both.iter().all(|access| access.is_atomic()) {
        return Some(Clash::Write);
    }
    let (one @ (_, Bytes(size)), other) = (earlier.basic_type()?, later.basic_type()?);
    // The pairs for `MPI_MINLOC` have other sizes, and holes.
    if one != other || size.is_power_of_two() && !distance.unsigned_abs().is_multiple_of(size) {
        return Some(Clash::Elements);
    }
    // One origin's accumulates take effect in their order. `MPI_Compare_and_swap` has no operation.
    let [one, other] = both.map(|access| access.target.op);
    let goes_with_any = |op| matches!(op, ReduceOp::NoOp | ReduceOp::None);
    let agree =
        one == other || goes_with_any(one) || goes_with_any(other) || earlier.log.rank == later.log.rank;
    (!agree).then_some(Clash::Operations)
}

fn excuse([earlier, later]: [&Logged<'_>; 2], signals: &Signals) -> Option<Excuse> {
    let both @ [one, other] = [earlier.access, later.access];
    if earlier.log.rank == later.log.rank {
        return ((one.site, one.target) == (other.site, other.target)).then_some(Excuse::Rewrite);
    }
    // Only the target's own synchronisation completes an access in an active epoch, and that is in the trace.
    let is_passive = both.iter().any(|access| access.epoch.is_passive());
    let is_flag = both.iter().any(|access| access.is_poll || access.is_atomic() && access.fetches);
    let may_be_ordered = is_flag || signals.may_reach(later.log.rank, one.completed, other.time.start);
    (is_passive && may_be_ordered).then_some(Excuse::UnseenOrder)
}
