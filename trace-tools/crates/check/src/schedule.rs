//! Replays a run in the strictest way that MPI allows: no send is buffered, and every collective
//! synchronises. The other checks look on.
//!
//! A rank goes on until it needs another, which then goes on in its place. So the ranks that wait for
//! each other are a stack, and a rank that is needed while on that stack closes a cycle.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::*;
use trace_load::Rank;
use trace_replay::{
    CACHED_RANKS, Cargo, Channels, Instance, Namer, Place, Plan, Reason, Role, Start, Turn, Walk,
};

use crate::attendance::Attendance;
use crate::call_ref::CallRef;
use crate::collector::Collector;
use crate::inspector::Inspector;
use crate::races::Races;
use crate::replay::{Awaits, Id, Operation, Player, Replay};
use crate::signature::Types;

/// How many calls a rank makes before the one that needs it gets another look.
const TURN: u32 = 256;

impl<'a, 'c> Replay<'a, 'c> {
    /// Plays the whole run. With `thorough`, every wildcard is kept.
    pub fn of(found: &'c mut Collector<'a>, thorough: bool) -> Self {
        let (run, mut types) = (found.run, Types::default());
        let mut replay = Self {
            run,
            found,
            players: run
                .ranks
                .iter()
                .map(|rank| Player { gapped: rank.trace.header.dropped.count() > 0, ..Player::default() })
                .collect(),
            operations: Vec::new(),
            spare: Vec::new(),
            channels: Channels::default(),
            probed: FxHashMap::default(),
            gatherings: FxHashMap::default(),
            spare_gatherings: Vec::new(),
            entered: Attendance::default(),
            tainted: FxHashSet::default(),
            local_types: run.ranks.iter().map(|rank| types.learn(&rank.trace.definitions)).collect(),
            types,
            races: Races::new(run.ranks.len(), thorough),
        };
        replay.races.blind = run.ranks.len() < run.size as usize || run.ranks.iter().any(Rank::is_partial);
        replay.play(&Plan::new(run));
        replay
    }

    fn play(&mut self, plan: &Plan<'_>) {
        let _task = self.run.pass("Checking");
        let mut readers: Vec<_> =
            plan.ranks().iter().map(|rank| (plan.walk(rank), plan.namer(rank))).collect();
        let (mut stack, mut depths) = (Vec::new(), vec![None; readers.len()]);
        let mut due: std::collections::VecDeque<usize> = (0..readers.len()).collect();
        loop {
            let Some(&rank) = stack.last() else {
                let Some(next) = due.pop_front() else { break };
                if !self.players[next].done {
                    due.push_back(next);
                    depths[next] = Some(0);
                    stack.push(next);
                }
                continue;
            };
            if readers.len() > CACHED_RANKS {
                self.prefetch(rank, &readers[rank]);
            }
            let (walk, namer) = &mut readers[rank];
            let needed = self.advance(rank, walk, namer);
            // The first rank on the stack is there for its own sake, and only for one turn.
            let still_needed = match stack[..] {
                [.., below, _] => self.needs(below) == Some(rank),
                _ => needed.is_some(),
            };
            let keep = match needed.map(|needed| (needed, depths[needed])) {
                _ if !still_needed => stack.len() - 1,
                None => continue,
                Some((_, Some(depth))) => depth + self.break_cycle(&stack[depth..]) + 1,
                Some((needed, None)) => {
                    depths[needed] = Some(stack.len());
                    stack.push(needed);
                    continue;
                }
            };
            stack.drain(keep..).for_each(|rank| depths[rank] = None);
        }
    }

    fn prefetch(&self, at: usize, reader @ (walk, namer): &(Walk<'_>, Namer<'_>)) {
        prefetch(reader);
        prefetch(&self.players[at]);
        prefetch(&self.local_types[at]);
        walk.prefetch_place();
        namer.prefetch_rank();
        walk.prefetch_events();
        namer.prefetch_comms();
        self.players[at].leaving.iter().for_each(|&id| prefetch(&self.operations[id as usize]));
    }

    /// Gives a rank a turn, and says whom it then needs.
    fn advance(&mut self, at: usize, walk: &mut Walk<'_>, namer: &mut Namer<'_>) -> Option<usize> {
        if let needed @ Some(_) = self.needs(at) {
            return needed;
        }
        for _ in 0..TURN {
            let Some(step) = &walk.step() else {
                self.players[at].done = true;
                return None;
            };
            let event = &step.event;
            if step.after_gap {
                (self.players[at].gapped, self.races.blind) = (true, true);
            }
            if step.enters {
                namer.enter(
                    step,
                    #[inline(always)]
                    |turn| self.take(at, event, turn),
                );
            }
            if step.leaves && !event.shape.failed_poll {
                self.leave(at, event);
                if !self.players[at].leaving.is_empty()
                    && let needed @ Some(_) = self.needs(at)
                {
                    self.players[at].held_in = Some(CallRef::of(&self.run.ranks[at], event, None));
                    return needed;
                }
            }
        }
        None
    }

    #[inline(always)]
    fn take(&mut self, at: usize, event: &Event<'_>, turn: Turn<'_>) {
        match turn {
            Turn::Start(Start { place: Place::Envelope(envelope), .. })
                if envelope.cargo != Cargo::Message => {}
            Turn::Start(Start { place: Place::Instance(instance), .. })
                if instance.channel == Instance::FINALIZE => {}
            Turn::Start(Start {
                action: Action::Give(_) | Action::Take(_) | Action::Sync { .. }, ..
            }) => {}
            Turn::Start(start) => {
                let id = self.open(at, event, start.action, start.ambiguous);
                let player = &mut self.players[at];
                match start.request {
                    Some(request) => _ = player.requests.insert(request, id),
                    None => player.blocking.push((event.thread, id)),
                }
                match (start.role, start.place) {
                    (Role::Collective(..), Place::Instance(instance)) => {
                        self.join(at, id, instance, event, &start)
                    }
                    (Role::Send, Place::Envelope(envelope)) => self.send(id, envelope),
                    (Role::Receive | Role::Probe, Place::Envelope(_))
                        if start.ambiguous
                            && !self.players[at].loose.is_empty()
                            && self.never_ends(at, event, start.request) =>
                    {
                        self.post_loose(at, id)
                    }
                    (Role::Receive | Role::Probe, Place::Envelope(envelope)) => {
                        self.receive(at, id, envelope, start.role)
                    }
                    (Role::Receive | Role::Probe, Place::Nowhere(Reason::NoOutcome)) => {
                        self.post_loose(at, id)
                    }
                    _ => {
                        let operation = &mut self.operations[id as usize];
                        operation.met = true;
                        // A cancelled wildcard has its number in a schedule like any other.
                        self.races.name(at, &operation.call);
                    }
                }
            }
            Turn::Skip(direction, envelope, count) => self.skip(direction, envelope, count),
            Turn::Absent(comm, channel, numbers) => self.entered.set(at, comm, channel, numbers.end),
        }
    }

    #[inline(always)]
    fn open(&mut self, at: usize, event: &Event<'_>, action: &Action, ambiguous: bool) -> Id {
        let (rank, after) = (&self.run.ranks[at], self.players[at].clock.clone());
        // An operation is large, so it is made only where it will stay.
        let Some(id) = self.spare.pop() else {
            self.operations.push(Operation::new(CallRef::of(rank, event, Some(action)), after, ambiguous));
            return self.operations.len() as Id - 1;
        };
        self.operations[id as usize] =
            Operation::new(CallRef::of(rank, event, Some(action)), after, ambiguous);
        id
    }

    /// Lists the operations that a call ends.
    #[inline]
    fn leave(&mut self, at: usize, event: &Event<'_>) {
        let Player { blocking, leaving, .. } = &mut self.players[at];
        if !blocking.is_empty() {
            leaving.extend(blocking.extract_if(.., |(thread, _)| *thread == event.thread).map(|(_, id)| id));
        }
        for (index, action) in event.shape.actions.iter().enumerate() {
            self.players[at].inspectors.see(&self.run.ranks[at], event, action, self.found);
            match action {
                Action::Request(news) if news.verb.ends() => {
                    let Some(request) = event.request(news.request) else { continue };
                    let player = &mut self.players[at];
                    match player.requests.remove(request) {
                        Some(id) if matches!(news.verb, Verb::Completed | Verb::Failed) => {
                            player.leaving.push(id)
                        }
                        Some(id) => self.abandon(id),
                        None if player.local_requests.remove(&request).is_some() => {}
                        None => _ = player.ended_early.insert(request),
                    }
                }
                Action::Receive(receive) if receive.mode != Mode::Matched => {}
                Action::Send(_) | Action::Collective(_) | Action::Received(_) => {}
                Action::Give(_) | Action::Take(_) | Action::Counted { .. } => {}
                _ => self.note(at, event, index),
            }
        }
        self.players[at].leaving.reverse();
    }

    /// Takes in one of the rarer actions of a call.
    #[inline(never)]
    fn note(&mut self, at: usize, event: &Event<'_>, index: usize) {
        let (rank, player) = (&self.run.ranks[at], &mut self.players[at]);
        let action = &event.shape.actions[index];
        let started = action.started().and_then(|_| event.actions().nth(index)?.1);
        let call = CallRef::of(rank, event, Some(action));
        match action {
            Action::Claim { request, .. } => return self.claim(at, call, event.request(*request)),
            // A matched probe.
            Action::Receive(_) => {
                let post = player.leaving.last().map(|&id| self.operations[id as usize].post);
                player.messages.extend(started.zip(post));
            }
            // A failed collective has no arguments in the trace, so the communicator's later ones cannot be numbered.
            Action::Failure { comm, .. } if event.shape.function.family() == Family::Collective => {
                self.tainted.extend(rank.comm(*comm));
            }
            _ => {}
        }
        player.local_requests.extend(started.map(|request| (request, call)));
    }

    /// Ends an operation without waiting for it.
    #[inline(always)]
    fn abandon(&mut self, id: Id) {
        self.operations[id as usize].ended = true;
        match self.operations[id as usize].kind {
            Awaits::Members { instance, .. } => self.part(id, instance),
            _ => self.retire(id),
        }
    }

    /// Ends what it can of the call that a rank is leaving, and says whom it needs for the rest.
    #[inline]
    pub fn needs(&mut self, at: usize) -> Option<usize> {
        while let Some(&id) = self.players[at].leaving.last() {
            let Operation { kind, met, relaxed, .. } = self.operations[id as usize];
            let needed = match kind {
                Awaits::Members { instance, .. } => self.missing_member(id, instance),
                _ if met || relaxed => None,
                Awaits::Receive { at, may_wait: true, .. } => Some(at),
                Awaits::Send { from, .. } => Some(from),
                _ => None,
            };
            if let needed @ Some(_) = needed.filter(|&needed| !self.players[needed].done) {
                return needed;
            }
            self.players[at].leaving.pop();
            match kind {
                Awaits::Members { instance, .. } => self.learn_from_members(at, id, instance),
                _ => self.learn_from_partner(at, id),
            }
            self.abandon(id);
        }
        None
    }
}
