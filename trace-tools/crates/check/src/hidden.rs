//! Hidden deadlocks: the cycles that the strict replay runs into, and the real run did not.
//!
//! When all ranks stand still, each that is held waits for one other. Every worker keeps that graph, finds
//! the same cycles in it, and lets the same operation of each go on as a lenient MPI would.

use std::collections::BTreeSet;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use trace_format::*;
use trace_load::exchange::Exchange;
use trace_load::{Communicator, GlobalComm, Run};
use trace_replay::{Envelope, Held, Instance, Place, Release, Role, Side, Slot};

use crate::call_ref::CallRef;
use crate::cycles::Cycles;
use crate::races::History;
use crate::request_leaks::Requests;
use crate::stamp::Stamp;
use crate::{Kind, collectives};

/// Where a rank is held.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hold {
    call: CallRef,
    /// The operation that the call cannot end, and its slot.
    operation: Side<Stamp>,
    slot: Slot,
    awaits: Awaits,
    /// Whether any MPI would hold the operation for all that it awaits.
    is_binding: bool,
    /// Whether the call could not have returned without the operation.
    insists: bool,
    /// The communicators and tags of the rank's wildcards that could yet take a message.
    open_to: BTreeSet<(GlobalComm, Tag)>,
    /// Whether it has open receives of which the trace does not tell if they are such wildcards.
    may_be_open: bool,
    leeway: Leeway,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Awaits {
    Receive(Envelope),
    Send(Envelope),
    Members(Instance),
}

/// What an operation has been let off.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Leeway {
    Nothing,
    /// The members of its collective whose data it does not take.
    Bystanders,
    Everything,
}

impl Hold {
    pub fn new<S>(
        run: &Run,
        held: &Held<'_, S, Stamp>,
        requests: &Requests,
        history: &History,
    ) -> Option<Self> {
        let Held { event, operation, .. } = held;
        let rank = run.rank(operation.own.rank)?;
        let (awaits, is_binding) = match (operation.role, operation.place) {
            (_, Place::Nowhere(_)) => return None,
            (_, Place::Instance(instance)) => {
                (Awaits::Members(instance), collectives::needs_everyone(operation))
            }
            (Role::Send, Place::Envelope(envelope)) => (Awaits::Receive(envelope), operation.binding),
            (_, Place::Envelope(envelope)) => (Awaits::Send(envelope), true),
        };
        Some(Self {
            call: CallRef::of(rank, event, None),
            operation: operation.own.clone(),
            slot: held.slot,
            awaits,
            is_binding,
            insists: insists(held, requests)
                && !operation.request.is_some_and(|request| requests.is_cancelled_send(request))
                && !operation.own.stamp.is_ambiguous
                && rank.callers().nth(1).is_none(),
            open_to: history.open().collect(),
            may_be_open: rank.is_imported()
                && (held.has_other_requests || event.shape.actions.iter().any(is_receive)),
            leeway: Leeway::Nothing,
        })
    }

    /// Whether it has to wait for the operation of `next`, the rank that it needs, and no other would do.
    fn has_no_way_out(&self, next: &Self) -> bool {
        let Awaits::Receive(Envelope { comm, tag, .. }) = self.awaits else { return self.insists };
        let is_open = next.open_to.contains(&(comm, tag)) || next.open_to.contains(&(comm, Tag::ANY));
        self.insists && !is_open && !next.may_be_open
    }
}

fn is_receive(action: &Action) -> bool {
    matches!(action, Action::Receive(_) | Action::Request(Request { operation: Operation::Receive, .. }))
}

/// Whether a call returns only once all that it ended in the trace has.
fn insists<S>(held: &Held<'_, S, Stamp>, requests: &Requests) -> bool {
    match held.event.shape.function {
        Function::Wait | Function::Waitall | Function::Probe | Function::Mprobe => true,
        Function::Waitany | Function::Waitsome => {
            let ended = held.event.shape.actions.iter().filter(|action| matches!(action, Action::Request(_)));
            ended.count() == 1 && !held.has_other_requests && !requests.has_open()
        }
        function => !matches!(function.family(), Family::Completion | Family::Probe),
    }
}

/// How many collectives each rank has entered, on each communicator and channel.
type Attendance = FxHashMap<(WorldRank, GlobalComm, u16), u64>;

/// Who waits for whom. Ranks are given by their places in the run.
pub(crate) struct WaitsFor<'a> {
    run: &'a Run,
    /// Of all ranks that have not finished.
    holds: FxHashMap<usize, Hold>,
    /// As of the last standstill, and this worker's news since.
    entered: Attendance,
    newly_entered: Attendance,
    /// For each communicator and channel: a collective, and how many of its first members it no longer awaits.
    passed: FxHashMap<(GlobalComm, u16), (u64, u32)>,
    /// The ranks that have moved since the last search, and those that have been given leeway.
    moved: BTreeSet<usize>,
    let_off: BTreeSet<usize>,
    pub cycles: Cycles,
}

fn member(comm: &Communicator, index: u32) -> Option<WorldRank> {
    match index.checked_sub(comm.members.len()) {
        Some(index) => comm.remote.as_ref()?.get(CommRank(index)),
        None => comm.members.get(CommRank(index)),
    }
}

impl<'a> WaitsFor<'a> {
    pub fn new(run: &'a Run) -> Self {
        let (holds, entered, newly_entered, passed, moved, let_off, cycles) = Default::default();
        Self { run, holds, entered, newly_entered, passed, moved, let_off, cycles }
    }

    /// Notes that one of this worker's ranks enters a collective.
    pub fn enter(&mut self, rank: WorldRank, Instance { comm, channel, number }: Instance) {
        self.newly_entered.insert((rank, comm, channel), number + 1);
    }

    /// Takes in the holds of this worker's ranks that have moved, and those of the other workers.
    pub fn update(&mut self, own: Vec<(usize, Option<Hold>)>, exchange: &mut dyn Exchange) -> Result<()> {
        for (holds, entered) in exchange.allgather((own, std::mem::take(&mut self.newly_entered)))? {
            self.entered.extend(entered);
            for (place, hold) in holds {
                let before = self.holds.remove(&place);
                let Some(mut hold) = hold else { continue };
                let same = before.filter(|before| before.operation.stamp.post == hold.operation.stamp.post);
                hold.leeway = same.map_or(Leeway::Nothing, |before| before.leeway);
                self.holds.insert(place, hold);
                self.moved.insert(place);
            }
        }
        Ok(())
    }

    /// Gives leeway in each cycle until some operation can end. With `has_clocks`, one that leaves a collective
    /// early still learns of those who are in it.
    pub fn break_cycles(&mut self, has_clocks: bool) -> Vec<Release> {
        loop {
            let mut releases = Vec::new();
            for place in std::mem::take(&mut self.let_off) {
                match (self.needs(place), self.holds.get(&place)) {
                    (_, None | Some(Hold { leeway: Leeway::Nothing, .. })) => {}
                    (Some(_), _) => _ = self.let_off.insert(place),
                    (None, Some(&Hold { call, slot, awaits, .. })) => {
                        let hears =
                            if let Awaits::Members(instance) = awaits { Some(instance) } else { None };
                        releases.push(Release { rank: call.rank, slot, hears: hears.filter(|_| has_clocks) });
                    }
                }
            }
            if !releases.is_empty() {
                return releases;
            }
            // A new cycle nearly always has a rank that has moved.
            let moved = std::mem::take(&mut self.moved);
            let mut cycles = self.cycles_from(moved);
            if cycles.is_empty() {
                cycles = self.cycles_from(self.holds.keys().copied().collect());
            }
            if cycles.is_empty() {
                return releases;
            }
            cycles.iter().for_each(|cycle| self.break_cycle(cycle));
        }
    }

    /// The rank that a rank waits for, unless there is none or that has finished.
    fn needs(&mut self, place: usize) -> Option<usize> {
        let (run, hold) = (self.run, self.holds.get(&place)?);
        let if_held = |rank| run.position(rank).filter(|place| self.holds.contains_key(place));
        let Instance { comm, channel, number } = match hold.awaits {
            _ if hold.leeway == Leeway::Everything => return None,
            Awaits::Receive(envelope) => return if_held(envelope.to),
            Awaits::Send(envelope) => return if_held(envelope.from),
            Awaits::Members(instance) => instance,
        };
        let has_entered =
            |rank| self.entered.get(&(rank, comm, channel)).is_some_and(|&count| count > number);
        let if_missing = |rank| if_held(rank).filter(|_| !has_entered(rank));
        if hold.leeway == Leeway::Bystanders {
            return collectives::sources(&run.ranks[place], &hold.operation.stamp).find_map(if_missing);
        }
        let passed = self.passed.entry((comm, channel)).or_default();
        // Who has entered a collective has entered the earlier ones too.
        let first = if passed.0 >= number { passed.1 } else { 0 };
        let (index, missing) = (first..run.comms[comm].size())
            .find_map(|index| Some((index, if_missing(member(&run.comms[comm], index)?)?)))?;
        *passed = (number, index);
        Some(missing)
    }

    /// The cycles that some ranks lead to, each from its lowest rank on.
    fn cycles_from(&mut self, starts: BTreeSet<usize>) -> Vec<Vec<usize>> {
        let (mut cycles, mut seen) = (Vec::new(), FxHashSet::default());
        for start in starts {
            let (mut path, mut next) = (Vec::new(), Some(start));
            while let Some(place) = next.filter(|&place| seen.insert(place)) {
                path.push(place);
                next = self.needs(place);
            }
            if let Some(first) = path.iter().position(|&place| Some(place) == next) {
                let mut cycle = path.split_off(first);
                let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index]).unwrap_or(0);
                cycle.rotate_left(lowest);
                cycles.push(cycle);
            }
        }
        cycles
    }

    /// Notes a cycle of ranks, each of which needs the next, and gives one of them leeway.
    fn break_cycle(&mut self, cycle: &[usize]) {
        let holds: Vec<&Hold> = cycle.iter().map(|place| &self.holds[place]).collect();
        let edges = || holds.iter().zip(holds.iter().cycle().skip(1));
        let needless = edges().position(|(hold, next)| {
            let mut sources = collectives::sources(hold.call.owner(self.run), &hold.operation.stamp);
            matches!(hold.awaits, Awaits::Members(_))
                && !hold.is_binding
                && !sources.any(|rank| rank == next.call.rank)
        });
        let buffered =
            holds.iter().position(|hold| matches!(hold.awaits, Awaits::Receive(_)) && !hold.is_binding);
        let (index, leeway, kind) = match (needless, buffered) {
            (Some(index), _) => (index, Leeway::Bystanders, Some(Kind::SynchronisationDeadlock)),
            (_, Some(index)) => (index, Leeway::Everything, Some(Kind::BufferingDeadlock)),
            // Only the merging of threads, or a broken program, orders calls like this.
            _ => (0, Leeway::Everything, None),
        };
        if let Some(kind) = kind
            && edges().all(|(hold, next)| hold.has_no_way_out(next))
        {
            let operations = holds.iter().map(|hold| CallRef::from(&hold.operation));
            let waits = holds
                .iter()
                .map(|hold| hold.call)
                .filter(|call| call.function.family() == Family::Completion);
            self.cycles.add(kind, operations.collect(), waits.collect());
        }
        self.holds.entry(cycle[index]).and_modify(|hold| hold.leeway = leeway);
        self.let_off.insert(cycle[index]);
        self.moved.insert(cycle[index]);
    }
}
