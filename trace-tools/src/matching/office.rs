//! One worker's post office: it carries letters between ranks, and tells operations their partners.
//!
//! A send goes to the worker of its receiver, and an entry into a collective to the worker of its
//! communicator. Answers go back to the slot of the operation that asked.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_format::file::Ending;
use trace_format::{Action, Direction, Event, Peer, Transfer, WorldRank};

use super::client::Slot;
use super::exchange::owner;
use super::foresight::is_wildcard;
use super::hub::{Entry, Hub};
use super::*;
use crate::load::GlobalComm;

/// All that ranks ever share.
#[derive(Serialize, Deserialize)]
pub(super) enum Letter<S> {
    Send(Lane, Sent<S>),
    SkipSends(Lane, u64),
    Enter(Instance, Entry<S>),
    Absent(GlobalComm, u16, Range<u64>),
    Answer(Slot, Partner<S>),
    /// One answer for many members of a collective.
    Answers(Vec<Slot>, Rc<Group<S>>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Sent<S> {
    side: Side<S>,
    /// Where the sender wants to be told of the receive.
    slot: Option<Slot>,
    ambiguous: bool,
}

/// A receive or probe in its lane.
struct Posted {
    slot: Slot,
    ambiguous: bool,
}

pub(super) struct Office<'a, S> {
    pub desk: Desk<'a, S>,
    channels: Channels<Sent<S>, Posted>,
    hubs: FxHashMap<(GlobalComm, u16), Hub<S>>,
}

/// The operations in flight, and the ranks that are held for them.
pub(super) struct Desk<'a, S> {
    plan: &'a Plan<'a>,
    worker: usize,
    pub operations: Vec<Operation<S>>,
    free: Vec<Slot>,
    /// For each of the run's ranks, how many partners it is held for, and whether it has ended.
    pub lacking: Vec<u32>,
    pub finished: Vec<bool>,
    /// The ranks that can go on.
    pub ready: VecDeque<usize>,
    /// The letters for each other worker.
    pub outgoing: Vec<Vec<Letter<S>>>,
    /// Where among a worker's letters each group's answers are collected.
    addressed: FxHashMap<(usize, *const Group<S>), usize>,
    pub tally: Tally,
}

impl<'a, S: Clone> Office<'a, S> {
    pub fn new(plan: &'a Plan<'a>, worker: usize, workers: usize) -> Self {
        let desk = Desk {
            plan,
            worker,
            operations: Vec::new(),
            free: Vec::new(),
            lacking: vec![0; plan.run.ranks.len()],
            finished: vec![false; plan.run.ranks.len()],
            ready: plan.share.clone().collect(),
            outgoing: (0..workers).map(|_| Vec::new()).collect(),
            addressed: FxHashMap::default(),
            tally: Tally::default(),
        };
        Self { desk, channels: Channels::default(), hubs: FxHashMap::default() }
    }

    /// Opens an operation and looks for its partners.
    #[inline]
    pub fn start<C: Client<Stamp = S>>(
        &mut self,
        client: &mut C,
        rank: WorldRank,
        event: &Event<'_>,
        start: &Start<'_>,
        stamp: S,
    ) -> Slot {
        let &Start { action, role, place, request, ambiguous, binding } = start;
        let scope = match &role {
            Role::Collective(entered, needed) => client.scope(entered, *needed),
            Role::Send if !client.wants_answer(start) => Scope::Nobody,
            _ => Scope::Everyone,
        };
        let (partner, expecting) = match place {
            Place::Nowhere(reason) => (Partner::Unknown(reason), false),
            _ if scope == Scope::Nobody => (Partner::Unknown(Reason::NotNeeded), false),
            _ if ambiguous => (Partner::Unknown(Reason::Ambiguous), true),
            _ => (Partner::Pending, true),
        };
        let wildcard = matches!(action, Action::Receive(Transfer { message, .. }) | Action::Probe(message) if is_wildcard(message));
        let slot = self.desk.open(Operation {
            role,
            place,
            binding,
            wildcard,
            request,
            own: Side::new(rank, event, action, stamp),
            partner,
            sibling: None,
            expecting,
            held: Patience::Never,
            ended: false,
        });
        let side = || self.desk.operations[slot as usize].own.clone();
        match (role, place) {
            (Role::Send, Place::Lane(lane)) => {
                let sent = Sent { side: side(), slot: expecting.then_some(slot), ambiguous };
                match self.desk.elsewhere(lane.to) {
                    None => self.arrive(client, lane, sent),
                    Some(worker) => self.desk.outgoing[worker].push(Letter::Send(lane, sent)),
                }
            }
            (_, Place::Lane(lane)) => self.post(client, lane, role, Posted { slot, ambiguous }),
            (Role::Collective(entered, _), Place::Instance(instance)) => {
                let comm = &self.desk.plan.run.comms[instance.comm];
                let is_root =
                    entered.root == Peer::Root || entered.own_rank.map(Peer::Rank) == Some(entered.root);
                let half = comm.remote.as_ref().map(|remote| remote.position(rank).is_some());
                let entry = Entry { side: side(), scope, slot, position: entered.own_rank, is_root, half };
                self.send(client, self.desk.hub_of(instance.comm), Letter::Enter(instance, entry));
            }
            _ => {}
        }
        slot
    }

    /// Passes the turns of unrecorded sends or receives.
    pub fn skip<C: Client<Stamp = S>>(
        &mut self,
        client: &mut C,
        direction: Direction,
        lane: Lane,
        count: u64,
    ) {
        match direction {
            Direction::Out => self.send(client, self.desk.elsewhere(lane.to), Letter::SkipSends(lane, count)),
            Direction::In => {
                self.channels.skip_receives(lane, count, |met| self.desk.meet(client, &lane, met))
            }
        }
    }

    /// Passes the turns of unrecorded collectives.
    pub fn absent<C: Client<Stamp = S>>(
        &mut self,
        client: &mut C,
        comm: GlobalComm,
        channel: u16,
        numbers: Range<u64>,
    ) {
        self.send(client, self.desk.hub_of(comm), Letter::Absent(comm, channel, numbers));
    }

    fn send<C: Client<Stamp = S>>(&mut self, client: &mut C, elsewhere: Option<usize>, letter: Letter<S>) {
        match elsewhere {
            None => self.deliver(client, letter),
            Some(worker) => self.desk.outgoing[worker].push(letter),
        }
    }

    pub fn deliver<C: Client<Stamp = S>>(&mut self, client: &mut C, letter: Letter<S>) {
        let (comm, channel, numbers, entry) = match letter {
            Letter::Send(lane, sent) => return self.arrive(client, lane, sent),
            Letter::SkipSends(lane, count) => {
                return self.channels.skip_sends(lane, count, |met| self.desk.meet(client, &lane, met));
            }
            Letter::Answer(slot, partner) => return self.desk.tell(slot, partner),
            Letter::Answers(slots, group) => {
                return slots
                    .into_iter()
                    .for_each(|slot| self.desk.tell(slot, Partner::Group(group.clone())));
            }
            Letter::Enter(Instance { comm, channel, number }, entry) => {
                (comm, channel, number..number + 1, Some(entry))
            }
            Letter::Absent(comm, channel, numbers) => (comm, channel, numbers, None),
        };
        let (plan, mut tally) = (self.desk.plan, std::mem::take(&mut self.desk.tally));
        let fresh = || Hub::new(plan.run.comms[comm].size(), plan.present(comm));
        let hub = self.hubs.entry((comm, channel)).or_insert_with(fresh);
        let mut answer = |rank, slot, partner| self.desk.answer(rank, slot, partner);
        if let Some(entry) = entry {
            hub.enter(numbers.start, entry, &mut answer);
        }
        hub.pass(numbers, client, &mut tally, &mut answer);
        self.desk.tally = tally;
        if hub.is_closed() {
            self.hubs.remove(&(comm, channel));
        }
    }

    #[inline]
    fn arrive<C: Client<Stamp = S>>(&mut self, client: &mut C, lane: Lane, sent: Sent<S>) {
        if let Some(reason) = self.desk.why_gone(lane.to)
            && !self.channels.has_receive(&lane)
        {
            self.desk.unreceived(client, &lane, &sent.side);
            sent.slot
                .into_iter()
                .for_each(|slot| self.desk.answer(lane.from, slot, Partner::Unknown(reason)));
        } else {
            self.channels.send(lane, sent, |met| self.desk.meet(client, &lane, met));
        }
    }

    #[inline]
    fn post<C: Client<Stamp = S>>(&mut self, client: &mut C, lane: Lane, role: Role, posted: Posted) {
        match self.desk.why_gone(lane.from) {
            Some(reason) if !self.channels.has_send(&lane) => {
                self.desk.tell(posted.slot, Partner::Unknown(reason))
            }
            _ if role == Role::Probe => {
                self.channels.probe(lane, posted, |met| self.desk.meet(client, &lane, met))
            }
            _ => self.channels.receive(lane, posted, |met| self.desk.meet(client, &lane, met)),
        }
    }

    /// Reports the sends that are left over.
    pub fn close<C: Client<Stamp = S>>(&mut self, client: &mut C) {
        self.channels.sends().for_each(|(lane, sent)| self.desk.unreceived(client, lane, &sent.side));
    }
}

impl<S: Clone> Desk<'_, S> {
    /// The worker of a rank, unless it is this one.
    #[inline]
    fn elsewhere(&self, rank: WorldRank) -> Option<usize> {
        let workers = Some(self.outgoing.len()).filter(|&workers| workers > 1)?;
        Some(owner(rank, self.plan.run.size, workers)).filter(|&worker| worker != self.worker)
    }

    fn hub_of(&self, comm: GlobalComm) -> Option<usize> {
        self.elsewhere(self.plan.run.comms[comm].made_by.0)
    }

    /// Why a rank will start nothing more, if that is so.
    #[inline]
    pub fn why_gone(&self, rank: WorldRank) -> Option<Reason> {
        let place = self.plan.run.position(rank).filter(|&place| self.finished[place])?;
        let whole = self.plan.run.ranks[place].trace.ending == Ending::Finished;
        Some(if whole { Reason::Unmatched } else { Reason::CutShort })
    }

    /// Why no rank can go on. The tracer writes its counts of unrecorded calls late, so where calls are
    /// left out a standstill is no sign that the ranks wait for each other.
    pub fn why_stuck(&self) -> Reason {
        if self.plan.partial { Reason::Skipped } else { Reason::Standstill }
    }

    #[inline(always)]
    fn open(&mut self, operation: Operation<S>) -> Slot {
        let Some(slot) = self.free.pop() else {
            self.operations.push(operation);
            return self.operations.len() as Slot - 1;
        };
        self.operations[slot as usize] = operation;
        slot
    }

    /// Ends an operation. Its slot is used again once no answer can come for it.
    #[inline]
    pub fn end(&mut self, slot: Slot) {
        let operation = &mut self.operations[slot as usize];
        if let Partner::Unknown(reason) = operation.partner
            && operation.role != Role::Send
            && reason.explanation().is_some()
        {
            *self.tally.unknown.entry(reason).or_default() += 1;
        }
        operation.ended = true;
        if !operation.expecting {
            self.free.push(slot);
        }
    }

    #[inline]
    fn answer(&mut self, rank: WorldRank, slot: Slot, partner: Partner<S>) {
        match self.elsewhere(rank) {
            None => self.tell(slot, partner),
            Some(worker) => self.write_answer(worker, slot, partner),
        }
    }

    fn write_answer(&mut self, worker: usize, slot: Slot, partner: Partner<S>) {
        let letters = &mut self.outgoing[worker];
        let Partner::Group(group) = partner else { return letters.push(Letter::Answer(slot, partner)) };
        let place = *self.addressed.entry((worker, Rc::as_ptr(&group))).or_insert(letters.len());
        match letters.get_mut(place) {
            Some(Letter::Answers(slots, _)) => slots.push(slot),
            _ => letters.push(Letter::Answers(vec![slot], group)),
        }
    }

    /// Takes the letters for each worker.
    pub fn collect_letters(&mut self) -> impl Iterator<Item = Vec<Letter<S>>> {
        self.addressed.clear();
        self.outgoing.iter_mut().map(std::mem::take)
    }

    /// Gives an operation the one answer that it expects.
    #[inline(always)]
    fn tell(&mut self, slot: Slot, partner: Partner<S>) {
        let operation = &mut self.operations[slot as usize];
        operation.expecting = false;
        if operation.ended { self.free.push(slot) } else { self.settle(slot, partner) }
    }

    /// Sets an operation's partner, unless it has one, and lets its rank go on if that was the last.
    #[inline(always)]
    pub fn settle(&mut self, slot: Slot, partner: Partner<S>) {
        let operation = &mut self.operations[slot as usize];
        if !matches!(operation.partner, Partner::Pending) {
            return;
        }
        operation.partner = partner;
        if operation.held != Patience::Never
            && let Some(place) = self.plan.run.position(operation.own.rank)
        {
            self.lacking[place] -= 1;
            if self.lacking[place] == 0 {
                self.ready.push_back(place);
            }
        }
    }

    fn unreceived<C: Client<Stamp = S>>(&mut self, client: &mut C, lane: &Lane, send: &Side<S>) {
        if lane.cargo == Cargo::Message {
            self.tally.unreceived += 1;
            client.unreceived(lane, send);
        }
    }

    #[inline]
    fn meet<C: Client<Stamp = S>>(&mut self, client: &mut C, lane: &Lane, met: Meeting<'_, Sent<S>, Posted>) {
        let (ambiguous, skipped) = (Partner::Unknown(Reason::Ambiguous), Partner::Unknown(Reason::Skipped));
        match met {
            Meeting::Pair(sent, posted) if sent.ambiguous || posted.ambiguous => {
                sent.slot.into_iter().for_each(|slot| self.answer(lane.from, slot, ambiguous.clone()));
                self.tell(posted.slot, ambiguous);
            }
            Meeting::Pair(sent, posted) => {
                let receive = &self.operations[posted.slot as usize].own;
                if lane.cargo == Cargo::Message {
                    self.tally.messages += 1;
                    client.matched(lane, &sent.side, receive);
                }
                if let Some(slot) = sent.slot {
                    self.answer(lane.from, slot, Partner::Found(receive.clone()));
                }
                self.tell(posted.slot, Partner::Found(sent.side));
            }
            Meeting::Seen(sent, posted) if sent.ambiguous => self.tell(posted.slot, ambiguous),
            Meeting::Seen(sent, posted) => self.tell(posted.slot, Partner::Found(sent.side.clone())),
            Meeting::LoneSend(sent) => {
                sent.slot.into_iter().for_each(|slot| self.answer(lane.from, slot, skipped.clone()))
            }
            Meeting::LoneReceive(posted) => self.tell(posted.slot, skipped),
        }
    }
}
