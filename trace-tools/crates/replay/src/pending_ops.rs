//! One worker's operations in flight, and the ranks that are held for their partners.

use trace_format::WorldRank;
use trace_format::file::Ending;
use trace_load::Run;

use crate::worker_message::Outbox;
use crate::*;

pub(crate) struct PendingOps<'a, S> {
    pub operations: Vec<Operation<S>>,
    free: Vec<Slot>,
    pub roster: Roster<'a>,
    pub outbox: Outbox<S>,
    pub tally: Tally,
}

/// Which ranks can go on. They are given by their places in the run.
pub(crate) struct Roster<'a> {
    run: &'a Run,
    /// For each rank, how many partners it is held for, and whether it has ended.
    pub lacking: Vec<u32>,
    finished: Vec<bool>,
    pub any_finished: bool,
    /// The last to become ready goes first: in a wide job, only its memory is still in the cache.
    pub ready: Vec<usize>,
    /// The ranks that have run or got a partner since all last stood still, and whether each is among them.
    moved: Vec<usize>,
    has_moved: Vec<bool>,
}

impl Roster<'_> {
    #[inline(always)]
    pub fn note_move(&mut self, place: usize) {
        if !std::mem::replace(&mut self.has_moved[place], true) {
            self.moved.push(place);
        }
    }

    pub fn note_end(&mut self, place: usize) {
        (self.finished[place], self.any_finished) = (true, true);
    }

    pub fn take_moved(&mut self) -> Vec<usize> {
        self.moved.iter().for_each(|&place| self.has_moved[place] = false);
        std::mem::take(&mut self.moved)
    }

    /// Why a rank will start nothing more, if that is so.
    pub fn why_gone(&self, rank: WorldRank) -> Option<Reason> {
        let place = self.run.position(rank).filter(|&place| self.finished[place])?;
        let whole = self.run.ranks[place].trace.ending == Ending::Finished;
        Some(if whole { Reason::Unmatched } else { Reason::CutShort })
    }

    /// Sets an operation's partner, unless it has one, and lets its rank go on if that was the last.
    #[inline(always)]
    pub fn settle<S>(&mut self, operation: &mut Operation<S>, partner: impl FnOnce() -> Partner<S>) {
        if !matches!(operation.partner, Partner::Pending) {
            return;
        }
        // `Pending` has nothing to drop, and without a drop the partner is built in its place.
        std::mem::forget(std::mem::replace(&mut operation.partner, partner()));
        if operation.held != Patience::Never
            && let Some(place) = self.run.position(operation.own.rank)
        {
            let lacking = &mut self.lacking[place];
            *lacking -= 1;
            if *lacking == 0 {
                self.ready.push(place);
            } else {
                self.note_move(place);
            }
        }
    }
}

/// Nothing more will come for an operation.
#[inline(always)]
fn dismiss<S>(operation: &mut Operation<S>, slot: Slot, free: &mut Vec<Slot>) {
    operation.expecting = false;
    if operation.ended {
        free.push(slot);
    }
}

impl<'a, S: Clone + Default> PendingOps<'a, S> {
    pub fn new(plan: &Plan<'a>, worker: usize, workers: usize) -> Self {
        let (run, ready) = (plan.run, plan.share.clone().rev().collect());
        let (lacking, finished) = (vec![0; run.ranks.len()], vec![false; run.ranks.len()]);
        Self {
            operations: Vec::new(),
            free: Vec::new(),
            roster: Roster {
                run,
                lacking,
                has_moved: finished.clone(),
                finished,
                any_finished: false,
                ready,
                moved: Vec::new(),
            },
            outbox: Outbox::new(worker, workers, run.size),
            tally: Tally::default(),
        }
    }

    /// A slot for a new operation. It may still hold an old one.
    #[inline(always)]
    pub fn reserve(&mut self) -> Slot {
        self.free.pop().unwrap_or_else(|| self.add_slot())
    }

    #[cold]
    #[inline(never)]
    fn add_slot(&mut self) -> Slot {
        self.operations.push(Operation::vacant());
        self.operations.len() as Slot - 1
    }

    /// Ends an operation, and lets go of its partner. Its slot is used again once nothing can come for it.
    #[inline(always)]
    pub fn end(&mut self, slot: Slot) {
        let operation = &mut self.operations[slot as usize];
        match operation.partner {
            Partner::Pending | Partner::Unknown(Reason::NotNeeded) => {}
            Partner::Unknown(_) if matches!(operation.role, Role::Send) => {}
            Partner::Unknown(reason) => self.tally.count_unknown(reason),
            Partner::Found(_) | Partner::Group(_) => operation.partner = Partner::Unknown(Reason::NotNeeded),
        }
        operation.ended = true;
        if !operation.expecting {
            self.free.push(slot);
        }
    }

    /// Gives an operation the one answer that it expects. One that stands in for another worker's
    /// send passes it on.
    #[inline(never)]
    pub fn tell(&mut self, slot: Slot, partner: Partner<S>) {
        let operation = &mut self.operations[slot as usize];
        match operation.reply.zip(self.outbox.elsewhere(operation.own.rank)) {
            Some((reply, worker)) => self.outbox.answer(worker, reply, partner),
            None => self.roster.settle(operation, || partner),
        }
        dismiss(operation, slot, &mut self.free);
    }

    /// Tells an operation why it gets no partner.
    #[cold]
    #[inline(never)]
    pub fn leave_alone(&mut self, slot: Slot, reason: Reason) {
        self.tell(slot, Partner::Unknown(reason));
    }

    /// [`tell`](Self::tell) for a slot of whichever worker has the rank.
    pub fn answer(&mut self, rank: WorldRank, slot: Slot, partner: Partner<S>) {
        match self.outbox.elsewhere(rank) {
            None => self.tell(slot, partner),
            Some(worker) => self.outbox.answer(worker, slot, partner),
        }
    }

    pub fn unreceived<C: Client<Stamp = S>>(&mut self, client: &mut C, envelope: &Envelope, send: Slot) {
        if envelope.cargo == Cargo::Message {
            self.tally.unreceived += 1;
            client.unreceived(envelope, &self.operations[send as usize].own);
        }
    }

    pub fn unsent<C: Client<Stamp = S>>(&self, client: &mut C, envelope: &Envelope, receive: Slot) {
        if envelope.cargo == Cargo::Message {
            client.unsent(envelope, &self.operations[receive as usize].own);
        }
    }

    /// Holds an operation no longer. It keeps its turn, and may yet be matched.
    pub fn give_up(&mut self, slot: Slot, reason: Reason) {
        self.roster.settle(&mut self.operations[slot as usize], || Partner::Unknown(reason));
    }

    /// Tells the operations of a meeting of each other.
    #[inline(never)]
    pub fn meet<C: Client<Stamp = S>>(&mut self, client: &mut C, meeting: Meeting) {
        match meeting {
            Meeting::Pair(send, receive) => self.pair(client, send, receive),
            Meeting::Seen(send, probe) => self.show(send, probe),
            Meeting::Lone(slot) => self.leave_alone(slot, Reason::Skipped),
            Meeting::Unrecorded => {}
        }
    }

    /// Tells a send and its receive of each other.
    #[inline(never)]
    pub fn pair<C: Client<Stamp = S>>(&mut self, client: &mut C, send: Slot, receive: Slot) {
        let (lower, higher) = self.operations.split_at_mut(send.max(receive) as usize);
        let (lower, higher) = (&mut lower[send.min(receive) as usize], &mut higher[0]);
        let (sent, posted) = if send < receive { (lower, higher) } else { (higher, lower) };
        if sent.ambiguous || posted.ambiguous {
            self.leave_alone(send, Reason::Ambiguous);
            return self.leave_alone(receive, Reason::Ambiguous);
        }
        let Place::Envelope(envelope) = &sent.place else { unreachable!("it was in a queue") };
        if envelope.cargo == Cargo::Message {
            self.tally.messages += 1;
            client.matched(envelope, &sent.own, &posted.own);
        }
        if let Some(reply) = sent.reply
            && let Some(worker) = self.outbox.elsewhere(envelope.from)
        {
            self.outbox.answer(worker, reply, Partner::Found(posted.own.clone()));
        }
        self.roster.settle(sent, || Partner::Found(posted.own.clone()));
        self.roster.settle(posted, || Partner::Found(sent.own.clone()));
        dismiss(sent, send, &mut self.free);
        dismiss(posted, receive, &mut self.free);
    }

    #[inline(never)]
    fn show(&mut self, send: Slot, probe: Slot) {
        let partner = match &self.operations[send as usize] {
            Operation { ambiguous: true, .. } => Partner::Unknown(Reason::Ambiguous),
            Operation { own, .. } => Partner::Found(own.clone()),
        };
        self.tell(probe, partner);
    }
}
