//! Messages in the replay: whether each fits its receive, and what each side learns by it.

use trace_format::*;
use trace_replay::completion::Buffering;
use trace_replay::{Envelope, Meeting, Role, Ticket};

use crate::arguments::Amount;
use crate::call_ref::CallRef;
use crate::collector::Story;
use crate::replay::{Awaits, Id, Replay};
use crate::{Fault, Kind, LinkKind};

impl Replay<'_, '_> {
    #[inline(always)]
    pub fn at(&self, rank: WorldRank) -> usize {
        self.run.position(rank).expect("a envelope joins ranks that have files")
    }

    #[inline(always)]
    pub fn send(&mut self, id: Id, envelope: Envelope) {
        let at = self.at(envelope.to);
        let operation = &mut self.operations[id as usize];
        if let Some(Action::Send(Transfer { mode, message, .. })) = operation.call.action {
            let [may_wait, must_wait] =
                [Buffering::Never, Buffering::Always].map(|switch| switch.holds(mode, message.bytes));
            operation.kind = Awaits::Receive { at, comm: envelope.comm, may_wait, must_wait };
        }
        self.offer(&envelope, Direction::Out, Ticket::One(id));
    }

    #[inline(always)]
    pub fn receive(&mut self, at: usize, id: Id, envelope: Envelope, role: Role) {
        let from = self.at(envelope.from);
        self.operations[id as usize].kind = Awaits::Send { from, comm: envelope.comm, tag: envelope.tag };
        self.post(at, id, Some((envelope.from, envelope.tag)));
        self.offer(
            &envelope,
            Direction::In,
            if role == Role::Probe { Ticket::Probe(id) } else { Ticket::One(id) },
        );
    }

    pub fn post_loose(&mut self, at: usize, id: Id) {
        self.post(at, id, None);
        self.players[at].loose.push(id);
    }

    #[inline(always)]
    fn post(&mut self, at: usize, id: Id, got: Option<(WorldRank, Tag)>) {
        let (player, operation) = (&mut self.players[at], &mut self.operations[id as usize]);
        (operation.post, player.posts) = (player.posts, player.posts + 1);
        if let Some(Message { peer: Peer::Any, comm, .. }) = operation.call.message()
            && let Some(comm) = self.run.ranks[at].comm(*comm)
        {
            self.races.post(at, operation.call, operation.post, comm, got);
        }
    }

    pub fn skip(&mut self, direction: Direction, envelope: Envelope, count: u64) {
        self.races.blind = true;
        self.offer(&envelope, direction, Ticket::Skipped(count));
    }

    #[inline(always)]
    fn offer(&mut self, envelope: &Envelope, side: Direction, mut ticket: Ticket) {
        while let Some(meeting) = self.channels.offer(envelope, side, &mut ticket) {
            match meeting {
                Meeting::Pair(send, receive) => {
                    self.pair(*envelope, send, receive, true);
                    self.has_met(send);
                    self.has_met(receive);
                }
                Meeting::Seen(send, probe) => {
                    self.pair(*envelope, send, probe, false);
                    self.has_met(probe);
                }
                Meeting::LoneSend(id) | Meeting::LoneReceive(id) => self.has_met(id),
            }
        }
    }

    #[inline(always)]
    fn has_met(&mut self, id: Id) {
        self.operations[id as usize].met = true;
        self.retire(id);
    }

    #[inline]
    pub fn pair(&mut self, envelope: Envelope, send: Id, receive: Id, taken: bool) {
        let at = self.at(envelope.to);
        let (sent, posted) = (&self.operations[send as usize], &self.operations[receive as usize]);
        if !self.races.histories[at].choices.is_empty() {
            if let Some(choice) = self.races.choice(at, posted.post) {
                choice.got = Some((envelope.from, envelope.tag));
                choice.send = Some(sent.call);
                choice.after = sent.after.clone();
                choice.after.learn(&posted.after);
            }
            if taken {
                self.races.offer((at, posted.post), envelope.comm, &sent.call, &sent.after, self.found);
            }
        }
        match &posted.call.action {
            _ if sent.ambiguous || posted.ambiguous => {}
            Some(Action::Receive(Transfer { mode: Mode::Matched, .. })) => {
                _ = self.probed.insert((at, posted.post), sent.call)
            }
            Some(Action::Receive(_)) if !self.fits(&sent.call, &posted.call) => {
                self.misfit(sent.call, posted.call)
            }
            _ => {}
        }
        let Ok([sent, posted]) = self.operations.get_disjoint_mut([send as usize, receive as usize]) else {
            return;
        };
        if taken {
            std::mem::swap(&mut sent.after, &mut posted.after);
            sent.post = posted.post;
        } else {
            posted.after = sent.after.clone();
        }
    }

    /// Gives the message of a matched probe its buffer.
    pub fn claim(&mut self, at: usize, receive: CallRef, request: Option<RequestId>) {
        let post = request.and_then(|request| self.players[at].messages.remove(&request));
        if let Some(send) =
            post.and_then(|post| self.probed.remove(&(at, post))).filter(|send| !self.fits(send, &receive))
        {
            self.misfit(send, receive);
        }
    }

    #[inline]
    fn fits(&self, send: &CallRef, receive: &CallRef) -> bool {
        let (Some(sent), Some(room)) = (send.message(), receive.message()) else { return true };
        let of =
            |call: &CallRef, message: &Message| self.local_types[self.at(call.rank)].get(message.datatype);
        // A call in progress may not know the size of a datatype that it is the first to use.
        (sent.bytes <= room.bytes || room.datatype == DatatypeId::NONE && room.bytes == Bytes(0))
            && self.types.agree(of(send, sent), of(receive, room), sent.bytes)
    }

    #[cold]
    fn misfit(&mut self, send: CallRef, receive: CallRef) {
        let (Some(sent), Some(room)) = (send.message(), receive.message()) else { return };
        let kind = if sent.bytes > room.bytes { Kind::Truncation } else { Kind::TypeMismatch };
        self.found.add(kind, (&[send, receive], &[]), 1, |run| {
            let amount = |call: &CallRef, message: &Message| {
                Amount::of(call.owner(run), message.datatype, message.bytes)
            };
            let fault = Fault::Misfit([amount(&send, sent), amount(&receive, room)]);
            Story::new(fault, [send, receive]).link(LinkKind::Matched, 0, 1)
        });
    }

    /// A receive that ends comes after its send began, and a synchronous send after its receive.
    #[inline]
    pub fn learn_from_partner(&mut self, at: usize, id: Id) {
        let (operation, clock) = (&self.operations[id as usize], &mut self.players[at].clock);
        let (receiver, comm, tag) = match (operation.kind, operation.call.message()) {
            (Awaits::Send { comm, tag, .. }, _) => (at, comm, tag),
            (Awaits::Receive { at, comm, must_wait: true, .. }, Some(message)) => (at, comm, message.tag),
            (Awaits::Nothing, _) if !operation.met => return self.races.blind = true,
            _ => return,
        };
        self.races.blind |= !operation.met;
        clock.learn(&operation.after);
        if operation.met && !self.races.histories[receiver].choices.is_empty() {
            self.races.witness((receiver, operation.post), comm, tag, at, clock);
        }
    }
}
