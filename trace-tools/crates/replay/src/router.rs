//! One worker's router: it takes each operation to where it meets its partners.
//!
//! A send goes to the worker of its receiver, and an entry into a collective to the worker of its
//! communicator. Answers go back to the slot of the operation that asked.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::{Collective, CollectiveKind, Direction, Event, WorldRank};
use trace_load::GlobalComm;

use crate::collective_matcher::CollectiveMatcher;
use crate::completion::is_root;
use crate::pending_ops::PendingOps;
use crate::skim::Skimmer;
use crate::worker_message::{Entry, WorkerMessage};
use crate::*;

pub(crate) struct Router<'a, C: Client> {
    plan: &'a Plan<'a>,
    pub client: &'a mut C,
    pub pending: PendingOps<'a, C::Stamp>,
    channels: Channels,
    skimmer: Skimmer,
    matchers: FxHashMap<(GlobalComm, u16), CollectiveMatcher<C::Stamp>>,
}

impl<'a, C: Client> Router<'a, C> {
    pub fn new(plan: &'a Plan<'a>, client: &'a mut C, worker: usize, workers: usize) -> Self {
        let pending = PendingOps::new(plan, worker, workers);
        let (channels, skimmer, matchers) = Default::default();
        Self { plan, client, pending, channels, skimmer, matchers }
    }

    /// Opens an operation and looks for its partners.
    #[inline(always)]
    pub fn start(
        &mut self,
        state: &mut C::State,
        rank: WorldRank,
        event: &Event<'_>,
        start: &Start<'_>,
    ) -> Slot {
        let Start { action, role, place, .. } = start;
        let ambiguous = start.ambiguous && !C::GUESSES;
        let scope = match role {
            Role::Collective(entered, needed) => self.client.scope(entered, *needed),
            Role::Send if !self.client.wants_answer(start) => Scope::Nobody,
            _ => Scope::Everyone,
        };
        let unknown = match place {
            Place::Nowhere(reason) => Some(*reason),
            _ if scope == Scope::Nobody => Some(Reason::NotNeeded),
            _ => ambiguous.then_some(Reason::Ambiguous),
        };
        let expecting = match place {
            Place::Envelope(_) => true,
            Place::Instance(_) => scope != Scope::Nobody,
            Place::Nowhere(_) => false,
        };

        // An operation is large, so it is written field by field where it stays.
        let slot = self.pending.reserve();
        let new = &mut self.pending.operations[slot as usize];
        (new.role, new.place, new.binding, new.request) = (*role, *place, start.binding, start.request);
        (new.ambiguous, new.sibling, new.reply) = (ambiguous, None, None);
        (new.expecting, new.held, new.ended) = (expecting, Patience::Never, false);
        new.expect(unknown);
        new.own.stamp = self.client.stamp(state, event, start);
        new.own.describe(rank, event, action);

        match (*role, *place) {
            (Role::Send, Place::Envelope(envelope)) => match self.pending.outbox.elsewhere(envelope.to) {
                None => self.queue(slot, Direction::Out, Ticket::One(slot)),
                Some(worker) => self.send_away(worker, slot, scope != Scope::Nobody),
            },
            (Role::Probe, Place::Envelope(_)) => self.queue(slot, Direction::In, Ticket::Probe(slot)),
            (_, Place::Envelope(_)) => self.queue(slot, Direction::In, Ticket::One(slot)),
            (Role::Collective(entered, _), Place::Instance(instance)) => {
                self.join(instance, &entered, scope, slot)
            }
            _ => {}
        }
        slot
    }

    /// Passes an operation's turn, as if it were not recorded.
    #[inline(always)]
    pub fn pass(&mut self, start: &Start<'_>) {
        match (start.role, start.place) {
            (Role::Send, Place::Envelope(envelope)) => self.skip(Direction::Out, envelope, 1),
            (Role::Receive, Place::Envelope(envelope)) => self.skip(Direction::In, envelope, 1),
            (_, Place::Instance(Instance { comm, channel, number })) => {
                self.absent(comm, channel, number..number + 1)
            }
            _ => {}
        }
    }

    /// Passes the calls of a rank that the client need not see, with their turns.
    pub fn skim(&mut self, skim: Skim, walk: &mut Walk<'_>, namer: &Namer<'_>) {
        self.skimmer.skim(skim, walk, namer);
        while let Some((direction, envelope, count)) = self.skimmer.turns.pop() {
            self.skip(direction, envelope, count);
        }
    }

    /// Passes the turns of unrecorded sends or receives.
    pub fn skip(&mut self, direction: Direction, envelope: Envelope, count: u64) {
        match self.pending.outbox.elsewhere(envelope.to) {
            Some(worker) => self.pending.outbox.write(worker, WorkerMessage::SkipSends(envelope, count)),
            None => self.offer(envelope, direction, Ticket::Skipped(count)),
        }
    }

    /// Passes the turns of unrecorded collectives.
    pub fn absent(&mut self, comm: GlobalComm, channel: u16, numbers: Range<u64>) {
        self.send_to_matcher(comm, WorkerMessage::Absent(comm, channel, numbers));
    }

    pub fn deliver(&mut self, message: WorkerMessage<C::Stamp>) {
        match message {
            WorkerMessage::Send { envelope, side, reply, ambiguous } => {
                // An operation that has ended already stands in for the send.
                let (slot, place) = (self.pending.reserve(), Place::Envelope(envelope));
                self.pending.operations[slot as usize] =
                    Operation { place, own: side, reply, ambiguous, expecting: true, ..Operation::vacant() };
                self.queue(slot, Direction::Out, Ticket::One(slot));
            }
            WorkerMessage::SkipSends(envelope, count) => self.skip(Direction::Out, envelope, count),
            WorkerMessage::Enter(Instance { comm, channel, number }, entry) => {
                self.gather(comm, channel, number..number + 1, Some(entry))
            }
            WorkerMessage::Absent(comm, channel, numbers) => self.gather(comm, channel, numbers, None),
            WorkerMessage::Answer(slot, partner) => self.pending.tell(slot, partner),
            WorkerMessage::Answers(slots, group) => {
                slots.into_iter().for_each(|slot| self.pending.tell(slot, Partner::Group(group.clone())))
            }
        }
    }

    /// Ends an operation's waiting, if this worker has its rank, or the collective that it is to hear of.
    pub fn release(&mut self, Release { rank, slot, hears }: Release) {
        match hears {
            Some(Instance { comm, channel, number }) => {
                if let Some(matcher) = self.matchers.get_mut(&(comm, channel)) {
                    matcher.answer_early(number, (rank, slot), self.client, &mut self.pending);
                }
            }
            None if self.pending.outbox.elsewhere(rank).is_some() => {}
            None => self.pending.give_up(slot, Reason::Standstill),
        }
    }

    /// Reports the sends and receives that are left over.
    pub fn close(&mut self) {
        for (envelope, send) in self.channels.waiting(Direction::Out) {
            self.pending.unreceived(self.client, &envelope, send);
        }
        for (envelope, receive) in self.channels.waiting(Direction::In) {
            self.pending.unsent(self.client, &envelope, receive);
        }
    }

    /// Puts an operation into its queue, which this worker has.
    #[inline(always)]
    fn queue(&mut self, slot: Slot, side: Direction, mut ticket: Ticket) {
        if self.pending.roster.any_finished && self.comes_too_late(side, slot) {
            return;
        }
        let envelope = self.pending.operations[slot as usize].envelope();
        match self.channels.offer(envelope, side, &mut ticket) {
            None => {}
            Some(Meeting::Pair(send, receive)) => self.pending.pair(self.client, send, receive),
            Some(meeting) => {
                self.pending.meet(self.client, meeting);
                self.offer(*self.pending.operations[slot as usize].envelope(), side, ticket);
            }
        }
    }

    /// Brings a ticket to a queue, for as many meetings as it has there.
    #[inline(never)]
    fn offer(&mut self, envelope: Envelope, side: Direction, mut ticket: Ticket) {
        while !ticket.is_spent()
            && let Some(meeting) = self.channels.offer(&envelope, side, &mut ticket)
        {
            self.pending.meet(self.client, meeting);
        }
    }

    /// Ends the search of an operation whose peer has finished and left nothing for it. Gives whether that is so.
    #[cold]
    #[inline(never)]
    fn comes_too_late(&mut self, side: Direction, slot: Slot) -> bool {
        let envelope = *self.pending.operations[slot as usize].envelope();
        let (peer, other_side) = match side {
            Direction::Out => (envelope.to, Direction::In),
            Direction::In => (envelope.from, Direction::Out),
        };
        let gone = self.pending.roster.why_gone(peer).filter(|_| !self.channels.has(&envelope, other_side));
        let Some(reason) = gone else { return false };
        match side {
            Direction::Out => self.pending.unreceived(self.client, &envelope, slot),
            Direction::In => self.pending.unsent(self.client, &envelope, slot),
        }
        self.pending.leave_alone(slot, reason);
        true
    }

    #[inline(never)]
    fn send_away(&mut self, worker: usize, send: Slot, wants_answer: bool) {
        let operation = &mut self.pending.operations[send as usize];
        operation.expecting = wants_answer;
        let (envelope, side, ambiguous) = (*operation.envelope(), operation.own.clone(), operation.ambiguous);
        let reply = wants_answer.then_some(send);
        self.pending.outbox.write(worker, WorkerMessage::Send { envelope, side, reply, ambiguous });
    }

    #[inline(never)]
    fn join(&mut self, instance: Instance, entered: &Collective, scope: Scope, slot: Slot) {
        let (mut side, is_root) = (self.pending.operations[slot as usize].own.clone(), is_root(entered));
        let remote = self.plan.run.comms[instance.comm].remote.as_ref();
        let half = remote.map(|remote| remote.position(side.rank).is_some());
        // The stamps of a root and of a scan's members are needed even if another member entered later.
        if self.pending.outbox.elsewhere(self.plan.gatherer(instance.comm)).is_some()
            && !is_root
            && entered.kind != CollectiveKind::Scan
            && self.pending.outbox.has_later_entry(instance, half, side.start)
        {
            self.client.outrun(&mut side.stamp);
        }
        let entry = Entry { side, scope, slot, position: entered.own_rank, is_root, half };
        self.send_to_matcher(instance.comm, WorkerMessage::Enter(instance, entry));
    }

    fn send_to_matcher(&mut self, comm: GlobalComm, message: WorkerMessage<C::Stamp>) {
        match self.pending.outbox.elsewhere(self.plan.gatherer(comm)) {
            None => self.deliver(message),
            Some(worker) => self.pending.outbox.write(worker, message),
        }
    }

    /// Notes that one member has got past some collectives on a communicator that this worker matches.
    fn gather(
        &mut self,
        comm: GlobalComm,
        channel: u16,
        numbers: Range<u64>,
        entry: Option<Entry<C::Stamp>>,
    ) {
        let fresh = || CollectiveMatcher::new(self.plan, comm, channel);
        let matcher = self.matchers.entry((comm, channel)).or_insert_with(fresh);
        if let Some(entry) = entry {
            matcher.enter(numbers.start, entry, &mut self.pending);
        }
        matcher.pass(numbers, self.client, &mut self.pending);
        if matcher.is_closed() {
            self.matchers.remove(&(comm, channel));
        }
    }
}
