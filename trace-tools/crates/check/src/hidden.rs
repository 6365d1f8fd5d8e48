//! Hidden deadlocks: the cycles that the strict replay runs into, and the real run did not.

use trace_format::*;
use trace_load::Rank;

use crate::call_ref::CallRef;
use crate::collector::Story;
use crate::replay::{Awaits, Id, Replay};
use crate::{Fault, Kind, LinkKind};

impl Replay<'_, '_> {
    /// Reports a cycle of ranks, each of which needs the next, and lets one go on. Gives its place.
    pub fn break_cycle(&mut self, cycle: &[usize]) -> usize {
        let held: Vec<Id> = cycle.iter().filter_map(|&at| self.players[at].leaving.last().copied()).collect();
        let operation = |place: usize| &self.operations[held[place] as usize];
        let optional = (0..held.len()).find(|&place| {
            matches!(operation(place).kind, Awaits::Members { .. })
                && !self.requires(held[place], cycle[(place + 1) % cycle.len()])
        });
        let buffered = (0..held.len())
            .find(|&place| matches!(operation(place).kind, Awaits::Receive { must_wait: false, .. }));
        let (place, kind) = match (optional, buffered) {
            (Some(place), _) => (place, Kind::SynchronisationDeadlock),
            (_, Some(place)) => (place, Kind::BufferingDeadlock),
            // Only the merging of threads, or a broken program, orders calls like this.
            _ => {
                let operation = &mut self.operations[held[0] as usize];
                (operation.relaxed, operation.ambiguous, self.races.blind) = (true, true, true);
                return 0;
            }
        };
        if cycle.iter().zip(&held).all(|(&at, &id)| self.has_no_way_out(at, id)) {
            self.report_cycle(kind, cycle, &held);
        }
        self.operations[held[place] as usize].relaxed = true;
        place
    }

    fn report_cycle(&mut self, kind: Kind, cycle: &[usize], held: &[Id]) {
        let mut calls: Vec<_> = held.iter().map(|&id| self.operations[id as usize].call).collect();
        let lowest = (0..calls.len()).min_by_key(|&place| calls[place].rank).unwrap_or(0);
        calls.rotate_left(lowest);
        let waits = cycle.iter().filter_map(|&at| self.players[at].held_in);
        let waits: Vec<_> = waits.filter(|call| call.function.family() == Family::Completion).collect();
        self.found.add(kind, (&calls, &waits), 1, |_| {
            let story = Story::new(Fault::HiddenCycle(calls.len()), calls.iter().chain(&waits).copied());
            let waits_for_next =
                |story: Story, at| story.link(LinkKind::WaitsFor, at, (at + 1) % calls.len());
            (0..calls.len()).fold(story, waits_for_next)
        });
    }

    /// Whether the rank would have had to wait here, and could not have done something else.
    fn has_no_way_out(&self, at: usize, id: Id) -> bool {
        let (player, operation) = (&self.players[at], &self.operations[id as usize]);
        let Some(call) = &player.held_in else { return false };
        let insists = match call.function {
            Function::Wait | Function::Waitall | Function::Probe | Function::Mprobe => true,
            Function::Waitany | Function::Waitsome => {
                player.requests.iter().next().is_none() && player.leaving.len() == 1
            }
            function => !matches!(function.family(), Family::Completion | Family::Probe),
        };
        let sure_of_partner = match (operation.kind, operation.call.message()) {
            (Awaits::Receive { at, comm, .. }, Some(message)) => {
                !self.races.is_open_to(at, comm, message.tag)
            }
            (Awaits::Send { .. }, Some(asked)) if asked.peer == Peer::Any => self.races.follows(at),
            _ => true,
        };
        insists && sure_of_partner && !operation.ambiguous && self.run.ranks[at].threads().nth(1).is_none()
    }

    /// Drops the cycles that have another cause, or that another order of messages would avoid.
    pub fn sift_cycles(&mut self, unreceived: &[CallRef]) {
        let doubtful =
            self.players.iter().any(|player| player.gapped) || self.run.ranks.iter().any(Rank::is_partial);
        let mut places = |kind| self.found.of_kind(kind).flat_map(|case| case.places()).collect::<Vec<_>>();
        let (racing, buffering) = (places(Kind::WildcardRace), places(Kind::BufferingDeadlock));
        let mut cases = std::mem::take(&mut self.found.cases);
        cases.retain(|&(kind, _), case| {
            let mut explained = |call: &CallRef| {
                let (place, comm) = (self.found.place(call), call.action.and_then(|action| action.comm()));
                match call.action {
                    Some(Action::Send(_)) => {
                        unreceived.contains(call)
                            || kind == Kind::SynchronisationDeadlock && buffering.contains(&place)
                    }
                    Some(Action::Collective(_)) => comm
                        .and_then(|comm| call.owner(self.run).comm(comm))
                        .is_some_and(|comm| self.tainted.contains(&comm)),
                    _ => {
                        call.message().is_some_and(|asked| asked.peer == Peer::Any) && racing.contains(&place)
                    }
                }
            };
            !matches!(kind, Kind::BufferingDeadlock | Kind::SynchronisationDeadlock)
                || !doubtful && !case.story.calls.iter().any(&mut explained)
        });
        self.found.cases = cases;
    }
}
