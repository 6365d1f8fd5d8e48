//! One worker's post office: it takes each operation to where it meets its partners.
//!
//! A send goes to the worker of its receiver, and an entry into a collective to the worker of its
//! communicator. Answers go back to the slot of the operation that asked.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::{Action, Collective, CollectiveKind, Direction, Event, Transfer, WorldRank};
use trace_load::GlobalComm;

use crate::collective_matcher::{Entry, Hub};
use crate::completion::is_root;
use crate::lookahead::is_wildcard;
use crate::pending_ops::Desk;
use crate::worker_message::Letter;
use crate::*;

pub(crate) struct Office<'a, C: Client> {
    plan: &'a Plan<'a>,
    pub client: &'a mut C,
    pub desk: Desk<'a, C::Stamp>,
    channels: Channels,
    hubs: FxHashMap<(GlobalComm, u16), Hub<C::Stamp>>,
}

impl<'a, C: Client> Office<'a, C> {
    pub fn new(plan: &'a Plan<'a>, client: &'a mut C, worker: usize, workers: usize) -> Self {
        let desk = Desk::new(plan, worker, workers);
        Self { plan, client, desk, channels: Channels::default(), hubs: FxHashMap::default() }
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
        let &Start { action, role, place, request, ambiguous, binding } = start;
        let scope = match &role {
            Role::Collective(entered, needed) => self.client.scope(entered, *needed),
            Role::Send if !self.client.wants_answer(start) => Scope::Nobody,
            _ => Scope::Everyone,
        };
        let unknown = match place {
            Place::Nowhere(reason) => Some(reason),
            _ if scope == Scope::Nobody => Some(Reason::NotNeeded),
            _ => ambiguous.then_some(Reason::Ambiguous),
        };
        let wildcard = match action {
            Action::Receive(Transfer { message, .. }) | Action::Probe(message) => is_wildcard(message),
            _ => false,
        };
        let expecting = match place {
            Place::Lane(_) => true,
            Place::Instance(_) => scope != Scope::Nobody,
            Place::Nowhere(_) => false,
        };
        let stamp = self.client.stamp(state, event, start);
        let slot = self.desk.open(
            #[inline(always)]
            || Operation {
                role,
                place,
                binding,
                wildcard,
                request,
                own: Side::new(rank, event, action, stamp),
                partner: match unknown {
                    Some(reason) => Partner::Unknown(reason),
                    None => Partner::Pending,
                },
                ambiguous,
                sibling: None,
                reply: None,
                expecting,
                held: Patience::Never,
                ended: false,
            },
        );
        match (role, &start.place) {
            (Role::Send, Place::Lane(lane)) => match self.desk.outbox.elsewhere(lane.to) {
                None => self.arrive(lane, slot),
                Some(worker) => self.send_away(worker, *lane, slot, scope != Scope::Nobody),
            },
            (Role::Probe, Place::Lane(lane)) => self.post(lane, slot, Ticket::Probe(slot)),
            (_, Place::Lane(lane)) => self.post(lane, slot, Ticket::One(slot)),
            (Role::Collective(entered, _), Place::Instance(instance)) => {
                self.join(*instance, &entered, scope, slot)
            }
            _ => {}
        }
        slot
    }

    /// Passes an operation's turn, as if it were not recorded.
    #[inline(always)]
    pub fn pass(&mut self, start: &Start<'_>) {
        match (start.role, start.place) {
            (Role::Send, Place::Lane(lane)) => self.skip(Direction::Out, lane, 1),
            (Role::Receive, Place::Lane(lane)) => self.skip(Direction::In, lane, 1),
            (_, Place::Instance(Instance { comm, channel, number })) => {
                self.absent(comm, channel, number..number + 1)
            }
            _ => {}
        }
    }

    /// Passes the turns of unrecorded sends or receives.
    pub fn skip(&mut self, direction: Direction, lane: Lane, count: u64) {
        match self.desk.outbox.elsewhere(lane.to) {
            Some(worker) => self.desk.outbox.write(worker, Letter::SkipSends(lane, count)),
            None => self.offer(&lane, direction, Ticket::Skipped(count)),
        }
    }

    /// Passes the turns of unrecorded collectives.
    pub fn absent(&mut self, comm: GlobalComm, channel: u16, numbers: Range<u64>) {
        self.send_to_hub(comm, Letter::Absent(comm, channel, numbers));
    }

    pub fn deliver(&mut self, letter: Letter<C::Stamp>) {
        match letter {
            Letter::Send { lane, side, reply, ambiguous } => {
                let slot = self.desk.open(|| Operation::stand_in(lane, side, reply, ambiguous));
                self.arrive(&lane, slot);
            }
            Letter::SkipSends(lane, count) => self.skip(Direction::Out, lane, count),
            Letter::Enter(Instance { comm, channel, number }, entry) => {
                self.gather(comm, channel, number..number + 1, Some(entry))
            }
            Letter::Absent(comm, channel, numbers) => self.gather(comm, channel, numbers, None),
            Letter::Answer(slot, partner) => self.desk.tell(slot, partner),
            Letter::Answers(slots, group) => {
                slots.into_iter().for_each(|slot| self.desk.tell(slot, Partner::Group(group.clone())))
            }
        }
    }

    /// Reports the sends that are left over.
    pub fn close(&mut self) {
        for (lane, send) in self.channels.waiting(Direction::Out) {
            self.desk.unreceived(self.client, &lane, send);
        }
    }

    #[inline(always)]
    fn offer(&mut self, lane: &Lane, side: Direction, mut ticket: Ticket) {
        while let Some(meeting) = self.channels.offer(lane, side, &mut ticket) {
            self.desk.meet(self.client, lane, meeting);
        }
    }

    /// Puts a send into its lane, which this worker has.
    #[inline(always)]
    fn arrive(&mut self, lane: &Lane, send: Slot) {
        match self.desk.roster.why_gone(lane.to) {
            Some(reason) if !self.channels.has(lane, Direction::In) => {
                self.desk.unreceived(self.client, lane, send);
                self.desk.tell(send, Partner::Unknown(reason));
            }
            _ => self.offer(lane, Direction::Out, Ticket::One(send)),
        }
    }

    /// Puts a receive or probe into its lane.
    #[inline(always)]
    fn post(&mut self, lane: &Lane, slot: Slot, ticket: Ticket) {
        match self.desk.roster.why_gone(lane.from) {
            Some(reason) if !self.channels.has(lane, Direction::Out) => {
                self.desk.tell(slot, Partner::Unknown(reason))
            }
            _ => self.offer(lane, Direction::In, ticket),
        }
    }

    #[inline(never)]
    fn send_away(&mut self, worker: usize, lane: Lane, send: Slot, wants_answer: bool) {
        let operation = &mut self.desk.operations[send as usize];
        operation.expecting = wants_answer;
        let (side, reply) = (operation.own.clone(), wants_answer.then_some(send));
        self.desk.outbox.write(worker, Letter::Send { lane, side, reply, ambiguous: operation.ambiguous });
    }

    #[inline(never)]
    fn join(&mut self, instance: Instance, entered: &Collective, scope: Scope, slot: Slot) {
        let (mut side, is_root) = (self.desk.operations[slot as usize].own.clone(), is_root(entered));
        let remote = self.plan.run.comms[instance.comm].remote.as_ref();
        let half = remote.map(|remote| remote.position(side.rank).is_some());
        // The root and the members of a scan are looked at whenever they entered.
        if self.desk.outbox.elsewhere(self.plan.hub(instance.comm)).is_some()
            && !is_root
            && entered.kind != CollectiveKind::Scan
            && self.desk.outbox.has_later_entry(instance, half, side.start)
        {
            self.client.outrun(&mut side.stamp);
        }
        let entry = Entry { side, scope, slot, position: entered.own_rank, is_root, half };
        self.send_to_hub(instance.comm, Letter::Enter(instance, entry));
    }

    fn send_to_hub(&mut self, comm: GlobalComm, letter: Letter<C::Stamp>) {
        match self.desk.outbox.elsewhere(self.plan.hub(comm)) {
            None => self.deliver(letter),
            Some(worker) => self.desk.outbox.write(worker, letter),
        }
    }

    /// One member has got past some collectives of a hub that this worker has.
    fn gather(
        &mut self,
        comm: GlobalComm,
        channel: u16,
        numbers: Range<u64>,
        entry: Option<Entry<C::Stamp>>,
    ) {
        let fresh = || Hub::new(self.plan.run.comms[comm].size(), self.plan.present(comm));
        let hub = self.hubs.entry((comm, channel)).or_insert_with(fresh);
        if let Some(entry) = entry {
            hub.enter(numbers.start, entry, &mut self.desk);
        }
        hub.pass(numbers, self.client, &mut self.desk);
        if hub.is_closed() {
            self.hubs.remove(&(comm, channel));
        }
    }
}
