//! Messages in the replay: whether each fits its receive, and what is left over.

use std::collections::BTreeMap;

use trace_format::file::Ending;
use trace_format::schedule::Schedule;
use trace_format::*;

use super::collector::Story;
use super::replay::{Awaits, Id, Replay};
use super::sighting::{self, Sighting};
use super::{Kind, LinkKind};
use crate::matching::{Lane, Meeting, Role};

/// A send and a receive or probe that meet. `None` was not recorded; `true` says that the send is taken.
type Met = (Option<Id>, Option<Id>, bool);

fn met(meeting: Meeting<'_, Id, Id>) -> Met {
    match meeting {
        Meeting::Pair(send, receive) => (Some(send), Some(receive), true),
        Meeting::Seen(&send, probe) => (Some(send), Some(probe), false),
        Meeting::LoneSend(send) => (Some(send), None, true),
        Meeting::LoneReceive(receive) => (None, Some(receive), true),
    }
}

/// The meetings that one operation brings about. Nearly always there is at most one.
#[derive(Default)]
struct Meetings(Option<Met>, Vec<Met>);

impl Meetings {
    #[inline]
    fn push(&mut self, meeting: Meeting<'_, Id, Id>) {
        if self.0.is_none() { self.0 = Some(met(meeting)) } else { self.1.push(met(meeting)) }
    }
}

impl Replay<'_, '_> {
    fn at(&self, rank: WorldRank) -> usize {
        self.run.position(rank).expect("a lane joins ranks that have files")
    }

    #[inline]
    pub fn send(&mut self, id: Id, lane: Lane) {
        let (at, mut meetings) = (self.at(lane.to), Meetings::default());
        let operation = &mut self.operations[id as usize];
        if let Some(Action::Send(Transfer { mode, .. })) = operation.call.action {
            operation.kind = Awaits::Receive { at, comm: lane.comm, mode };
        }
        self.channels.send(lane, id, |meeting| meetings.push(meeting));
        self.meet(lane, meetings);
    }

    #[inline]
    pub fn receive(&mut self, at: usize, id: Id, lane: Lane, role: Role) {
        let (from, mut meetings) = (self.at(lane.from), Meetings::default());
        self.operations[id as usize].kind = Awaits::Send { from, comm: lane.comm, tag: lane.tag };
        self.post(at, id, Some((lane.from, lane.tag)));
        match role {
            Role::Probe => self.channels.probe(lane, id, |meeting| meetings.push(meeting)),
            _ => self.channels.receive(lane, id, |meeting| meetings.push(meeting)),
        }
        self.meet(lane, meetings);
    }

    pub fn post_loose(&mut self, at: usize, id: Id) {
        self.post(at, id, None);
        self.players[at].loose.push(id);
    }

    #[inline]
    fn post(&mut self, at: usize, id: Id, got: Option<(WorldRank, Tag)>) {
        let (player, operation) = (&mut self.players[at], &mut self.operations[id as usize]);
        (operation.post, player.posts) = (player.posts, player.posts + 1);
        if let Some(Message { peer: Peer::Any, comm, .. }) = operation.call.message()
            && let Some(comm) = self.run.ranks[at].comm(*comm)
        {
            self.races.post(at, operation.call, operation.post, comm, got);
        }
    }

    pub fn skip(&mut self, direction: Direction, lane: Lane, count: u64) {
        let mut meetings = Meetings::default();
        match direction {
            Direction::Out => self.channels.skip_sends(lane, count, |meeting| meetings.push(meeting)),
            Direction::In => self.channels.skip_receives(lane, count, |meeting| meetings.push(meeting)),
        }
        self.races.blind = true;
        self.meet(lane, meetings);
    }

    #[inline]
    fn meet(&mut self, lane: Lane, Meetings(first, others): Meetings) {
        let Some(first) = first else { return };
        for (send, receive, taken) in [first].into_iter().chain(others) {
            if let (Some(send), Some(receive)) = (send, receive) {
                self.pair(lane, send, receive, taken);
            }
            for id in [send.filter(|_| taken), receive].into_iter().flatten() {
                self.operations[id as usize].met = true;
                self.retire(id);
            }
        }
    }

    #[inline]
    fn pair(&mut self, lane: Lane, send: Id, receive: Id, taken: bool) {
        let at = self.at(lane.to);
        let (sent, posted) = (&self.operations[send as usize], &self.operations[receive as usize]);
        if !self.races.histories[at].choices.is_empty() {
            if let Some(choice) = self.races.choice(at, posted.post) {
                (choice.got, choice.send, choice.after) =
                    (Some((lane.from, lane.tag)), Some(sent.call), sent.after.clone());
                choice.after.learn(&posted.after);
            }
            if taken {
                self.races.offer((at, posted.post), lane.comm, &sent.call, &sent.after, self.found);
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
    pub fn claim(&mut self, at: usize, receive: Sighting, request: Option<RequestId>) {
        let post = request.and_then(|request| self.players[at].messages.remove(&request));
        if let Some(send) =
            post.and_then(|post| self.probed.remove(&(at, post))).filter(|send| !self.fits(send, &receive))
        {
            self.misfit(send, receive);
        }
    }

    #[inline]
    fn fits(&self, send: &Sighting, receive: &Sighting) -> bool {
        let (Some(sent), Some(room)) = (send.message(), receive.message()) else { return true };
        let of =
            |call: &Sighting, message: &Message| self.local_types[self.at(call.rank)].get(message.datatype);
        // A call in progress may not know the size of a datatype that it is the first to use.
        (sent.bytes <= room.bytes || room.datatype == DatatypeId::NONE && room.bytes == Bytes(0))
            && self.types.agree(of(send, sent), of(receive, room), sent.bytes)
    }

    #[cold]
    fn misfit(&mut self, send: Sighting, receive: Sighting) {
        let (Some(sent), Some(room)) = (send.message(), receive.message()) else { return };
        let (kind, verb) = if sent.bytes > room.bytes {
            (Kind::Truncation, "has room for only")
        } else {
            (Kind::TypeMismatch, "expects")
        };
        self.found.add(kind, (&[send, receive], &[]), 1, |run| {
            let [given, taken] = [(&send, sent), (&receive, room)]
                .map(|(call, m)| sighting::amount(call.owner(run), m.datatype, m.bytes));
            let message = format!(
                "Rank {} sends {given}, and rank {}'s {} {verb} {taken}.",
                send.rank,
                receive.rank,
                receive.phrase(run)
            );
            Story::new(message, [send, receive]).link(LinkKind::Matched, 0, 1)
        });
    }

    /// A receive that ends comes after its send began, and a synchronous send after its receive.
    #[inline]
    pub fn learn_from_partner(&mut self, at: usize, id: Id) {
        let (operation, knowledge) = (&self.operations[id as usize], &mut self.players[at].knowledge);
        let (receiver, comm, tag) = match (operation.kind, operation.call.message()) {
            (Awaits::Send { comm, tag, .. }, _) => (at, comm, tag),
            (Awaits::Receive { at, comm, mode: Mode::Synchronous }, Some(message)) => (at, comm, message.tag),
            (Awaits::Nothing, _) if !operation.met => return self.races.blind = true,
            _ => return,
        };
        self.races.blind |= !operation.met;
        knowledge.learn(&operation.after);
        if operation.met && !self.races.histories[receiver].choices.is_empty() {
            self.races.witness((receiver, operation.post), comm, tag, at, knowledge);
        }
    }

    /// Gives the wildcards without an outcome the messages that are left, and offers the rest to
    /// earlier wildcards. Gives those sends, and whether one waits for a receive that `schedule` holds back.
    pub fn settle(&mut self, schedule: Option<&Schedule>) -> (Vec<(Lane, Id)>, bool) {
        let mut left = BTreeMap::<WorldRank, Vec<(Lane, Id)>>::new();
        self.channels.sends().for_each(|(&lane, &id)| left.entry(lane.to).or_default().push((lane, id)));
        let mut held_back = false;
        for (&to, sends) in &mut left {
            let (at, run) = (self.at(to), self.run);
            sends.sort_by_key(|&(lane, id)| {
                std::cmp::Reverse((self.operations[id as usize].call.start, lane))
            });
            for id in self.players[at].loose.clone() {
                let (rank, operation) = (&run.ranks[at], &self.operations[id as usize]);
                let (Some(&asked), taken) =
                    (operation.call.message(), !matches!(operation.call.action, Some(Action::Probe(_))))
                else {
                    continue;
                };
                let name = self.races.choice(at, operation.post).and_then(|choice| choice.name);
                let source =
                    name.and_then(|name| schedule?.matches.get(&name).copied()).or(asked.peer.rank());
                let fits = |lane: &Lane, source: Option<CommRank>| {
                    Some(lane.comm) == rank.comm(asked.comm)
                        && (asked.tag == Tag::ANY || asked.tag == lane.tag)
                        && source.is_none_or(|source| rank.peer(asked.comm, source) == Some(lane.from))
                };
                let Some(place) = sends.iter().rposition(|(lane, _)| fits(lane, source)) else {
                    held_back |= sends.iter().any(|(lane, _)| fits(lane, asked.peer.rank()));
                    continue;
                };
                let (lane, send) = sends[place];
                let rivals = sends.iter().any(|(other, _)| other.from != lane.from && fits(other, source));
                self.operations[id as usize].ambiguous |= rivals;
                self.pair(lane, send, id, taken);
                self.operations[id as usize].met = true;
                if taken {
                    self.operations[sends.remove(place).1 as usize].met = true;
                }
            }
            for &(lane, id) in sends.iter().rev() {
                let sent = &self.operations[id as usize];
                self.races.offer((at, u64::MAX), lane.comm, &sent.call, &sent.after, self.found);
            }
        }
        (left.into_values().flat_map(|sends| sends.into_iter().rev()).collect(), held_back)
    }

    /// Reports what never met its partner, and gives the sends among it.
    pub fn report_unmatched(&mut self, sends: Vec<(Lane, Id)>) -> Vec<Sighting> {
        let (run, mut reported) = (self.run, Vec::new());
        let whole: Vec<bool> = (0..self.players.len()).map(|at| self.is_whole(at)).collect();
        let all_whole = run.ranks.len() == run.size as usize && !whole.contains(&false);
        let is_whole = |rank| run.position(rank).is_some_and(|at| whole[at]);
        let named = self
            .channels
            .receives()
            .filter(|(lane, _)| is_whole(lane.from) && is_whole(lane.to))
            .map(|(_, &id)| id);
        let loose = self.players.iter().flat_map(|player| &player.loose).copied();
        let loose = loose.filter(|&id| {
            all_whole && !self.operations[id as usize].met && !self.operations[id as usize].ended
        });
        let mut receives: Vec<_> = named.chain(loose).map(|id| self.operations[id as usize].call).collect();
        receives.sort_by_key(|call| (call.rank, call.start));
        for (lane, id) in sends {
            let (call, sender) = (self.operations[id as usize].call, self.at(lane.from));
            let sender_is_known = whole[sender]
                || run.ranks[sender].trace.ending != Ending::Finished && !self.players[sender].gapped;
            if is_whole(lane.to) && sender_is_known && !super::replay::is_partial(&run.ranks[sender]) {
                self.found.add(Kind::UnmatchedSend, (&[call], &[]), 1, |run| {
                    let message = format!(
                        "Rank {} never receives the message of rank {}'s {}.",
                        lane.to,
                        lane.from,
                        call.phrase(run)
                    );
                    let near_misses =
                        receives.iter().filter(|receive| receive.rank == lane.to).take(2).copied().collect();
                    Story { near_misses, ..Story::new(message, [call]) }
                });
                reported.push(call);
            }
        }
        for call in receives {
            self.found.add(Kind::UnmatchedReceive, (&[call], &[]), 1, |run| {
                Story::new(
                    format!("No message ever comes for rank {}'s {}.", call.rank, call.phrase(run)),
                    [call],
                )
            });
        }
        reported
    }
}
