//! Collectives in the replay: what each member brings, and what it learns by leaving.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use trace_format::*;
use trace_load::{GlobalComm, Rank};
use trace_replay::completion::always_needs_everyone;
use trace_replay::{Operation, Partner, Plan, Role, Scope, Side};

use crate::agreement;
use crate::collector::Collector;
use crate::gathering::Gathering;
use crate::past::is_whole;
use crate::signature::Signatures;
use crate::stamp::{Part, Stamp};
use crate::vector_clock::VectorClock;

/// Past this many sources, a member is taken to learn from all. That can only hide a race.
const FEW_SOURCES: usize = 64;

pub(crate) fn part(
    rank: &Rank,
    event: &Event<'_>,
    entry: &Action,
    after: &VectorClock,
    is_out_of_step: bool,
) -> Rc<Part> {
    let following = event.shape.actions.iter().skip_while(|&action| !std::ptr::eq(action, entry)).skip(1);
    let blocks = following.take_while(|action| matches!(action, Action::Give(_) | Action::Take(_)));
    let mut clocks = BTreeMap::new();
    clocks.extend((!after.is_empty()).then(|| (rank.id(), after.clone())));
    Rc::new(Part { blocks: blocks.copied().collect(), is_out_of_step, clocks })
}

pub(crate) fn merge(into: &mut Stamp, other: &Stamp) {
    if let (Some(all), Some(part), false) = (&mut into.part, &other.part, other.after.is_empty()) {
        into.after.learn(&other.after);
        Rc::make_mut(all).clocks.extend(part.clocks.clone());
    }
}

/// The ranks whose data a member takes.
pub(crate) fn sources<'a>(rank: &'a Rank, stamp: &'a Stamp) -> impl Iterator<Item = WorldRank> + 'a {
    let taken = stamp.part.iter().flat_map(|part| &part.blocks).filter_map(|action| match action {
        Action::Take(blocks) if blocks.bytes > Bytes(0) => Some(blocks.peers),
        _ => None,
    });
    taken.flat_map(Peers::iter).map_while(|peer| rank.peer(stamp.action.comm()?, peer))
}

/// Whether a member needs all the others in any MPI.
pub(crate) fn needs_everyone(operation: &Operation<Stamp>) -> bool {
    let Role::Collective(entered, scope) = &operation.role else { return false };
    let is_intra = entered.own_rank.is_some();
    is_intra && (always_needs_everyone(entered) || *scope == Scope::Everyone && operation.binding)
}

/// Adds what precedes the members that a collective must have waited for.
pub(crate) fn learn(rank: &Rank, operation: &Operation<Stamp>, clock: &mut VectorClock) {
    let is_whole = matches!(&operation.partner, Partner::Group(group) if group.whole);
    if !is_whole && needs_everyone(operation) {
        clock.lose_order();
    }
    let (Role::Collective(entered, _), Partner::Group(group)) = (&operation.role, &operation.partner) else {
        return;
    };
    let Some(all) = group.stamp.part.as_ref().filter(|all| !all.clocks.is_empty()) else { return };
    // Fences, and the making of things, synchronise in every MPI that exists.
    let synchronises = match entered.kind {
        CollectiveKind::Manage => entered.function != Function::Comm_free,
        kind => matches!(kind, CollectiveKind::Barrier | CollectiveKind::Fence),
    };
    let sources = || sources(rank, &operation.own.stamp);
    if synchronises || sources().nth(FEW_SOURCES).is_some() {
        clock.learn(&group.stamp.after);
    } else {
        sources().filter_map(|source| all.clocks.get(&source)).for_each(|after| clock.learn(after));
    }
}

/// Judges the collectives that one worker gathers.
#[derive(Default)]
pub(crate) struct Collectives {
    /// The communicators whose members are out of step.
    pub tainted: FxHashSet<GlobalComm>,
    gathering: Gathering,
}

impl Collectives {
    pub fn judge<'s>(
        &mut self,
        plan: &Plan<'_>,
        comm: GlobalComm,
        members: impl Iterator<Item = &'s Side<Stamp>>,
        signatures: &Signatures,
        found: &mut Collector<'_>,
    ) {
        let Self { tainted, gathering } = self;
        gathering.clear();
        for (side, part) in members.filter_map(|side| Some((side, side.stamp.part.as_ref()?))) {
            gathering.add(side.into(), &part.blocks);
            let lacks_records = |rank: &Rank| rank.is_imported() && rank.is_partial();
            if part.is_out_of_step || plan.run.rank(side.rank).is_some_and(lacks_records) {
                tainted.insert(comm);
            }
        }
        if tainted.contains(&comm) {
            return;
        }
        let group = &plan.run.comms[comm];
        if gathering.entries.len() < group.size() as usize {
            let entered: FxHashSet<_> = gathering.entries.iter().map(|entry| entry.call.rank).collect();
            let has_finished = |rank| plan.run.rank(rank).is_some_and(|rank| is_whole(plan, rank));
            let all = group.members.iter().chain(group.remote.iter().flat_map(Members::iter)).flatten();
            gathering.absentees.extend(all.filter(|rank| !entered.contains(rank) && has_finished(*rank)));
        }
        if agreement::judge(gathering, group.size(), signatures, found) {
            tainted.insert(comm);
        }
    }
}
