//! What the replay leaves over: receives whose outcome the trace lacks, and operations without a partner.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use trace_format::file::Ending;
use trace_format::model::schedule::Schedule;
use trace_format::*;
use trace_load::Rank;
use trace_replay::Envelope;

use crate::call_ref::CallRef;
use crate::collector::Story;
use crate::replay::{Id, Replay};
use crate::{Fault, Kind, near_miss, starving};

/// A rank that has been in a call for this long has none of the messages that it waits for.
const STUCK: Nanos = Nanos(500_000_000);

/// Whether a receive of `rank` on `comm` that asks for `tag` could take a message with `envelope`.
pub(crate) fn admits(rank: &Rank, comm: CommId, tag: Tag, envelope: &Envelope) -> bool {
    envelope.to == rank.id()
        && Some(envelope.comm) == rank.comm(comm)
        && (tag == Tag::ANY || tag == envelope.tag)
}

impl Replay<'_, '_> {
    /// Whether the trace ends before this receive does.
    #[cold]
    pub fn never_ends(&mut self, at: usize, event: &Event<'_>, request: Option<RequestId>) -> bool {
        let rank = &self.run.ranks[at];
        match request {
            Some(id) => self.players[at]
                .never_ended
                .get_or_insert_with(|| crate::hang::open_requests(rank))
                .contains(&id),
            None => rank.open_calls().any(|open| (open.thread, open.number) == (event.thread, event.number)),
        }
    }

    /// Gives the receives without an outcome the messages that are left, and offers the rest to earlier
    /// wildcards. Gives those sends, and whether one waits for a receive that `schedule` holds back.
    pub fn settle(&mut self, schedule: Option<&Schedule>) -> (Vec<(Envelope, Id)>, bool) {
        let mut left = BTreeMap::<WorldRank, Vec<(Envelope, Id)>>::new();
        self.channels
            .waiting(Direction::Out)
            .for_each(|(envelope, id)| left.entry(envelope.to).or_default().push((envelope, id)));
        let mut held_back = false;
        for (&to, sends) in &mut left {
            let at = self.at(to);
            sends.sort_by_key(|&(envelope, id)| Reverse((self.operations[id as usize].call.start, envelope)));
            let likely = self.likely_senders(at, sends, schedule);
            for (id, likely) in self.players[at].loose.clone().into_iter().zip(likely) {
                held_back |= self.give_one(at, id, sends, schedule, likely);
            }
            for &(envelope, id) in sends.iter().rev() {
                let sent = &self.operations[id as usize];
                self.races.offer((at, u64::MAX), envelope.comm, &sent.call, &sent.after, self.found);
            }
        }
        (left.into_values().flat_map(|sends| sends.into_iter().rev()).collect(), held_back)
    }

    /// Whose message each loose receive of a stuck rank has most likely taken. `sends` are latest first.
    fn likely_senders(
        &mut self,
        at: usize,
        sends: &[(Envelope, Id)],
        schedule: Option<&Schedule>,
    ) -> Vec<Option<WorldRank>> {
        let (rank, loose) = (&self.run.ranks[at], self.players[at].loose.clone());
        let is_stuck =
            rank.trace.ending == Ending::Running || rank.open_calls().any(|call| call.time > STUCK);
        if !is_stuck {
            return vec![None; loose.len()];
        }
        let envelopes: Vec<_> = sends.iter().rev().map(|(envelope, _)| envelope).collect();
        let senders: Vec<_> = envelopes.iter().map(|envelope| envelope.from).collect();
        let calls: Vec<_> = loose.iter().map(|&id| self.operations[id as usize].call).collect();
        let source =
            |(&id, call): (&Id, &CallRef)| self.prescribed(at, id, schedule).or(call.named_peer(rank));
        let sources: Vec<_> = loose.iter().zip(&calls).map(source).collect();
        let fits = |receive: usize, message: usize| {
            sources[receive].is_none_or(|source| source == senders[message])
                && calls[receive]
                    .message()
                    .is_some_and(|asked| admits(rank, asked.comm, asked.tag, envelopes[message]))
        };
        let deal = starving::deal(loose.len(), &senders, fits);
        deal.into_iter().map(|message| Some(senders[message?])).collect()
    }

    /// The sender that `schedule` names for a wildcard.
    fn prescribed(&mut self, at: usize, id: Id, schedule: Option<&Schedule>) -> Option<WorldRank> {
        let operation = &self.operations[id as usize];
        let name = self.races.choice(at, operation.post)?.name?;
        self.run.ranks[at].peer(operation.call.message()?.comm, *schedule?.matches.get(&name)?)
    }

    /// Gives a loose receive one of `sends`, which are latest first. Says whether only `schedule` prevents that.
    fn give_one(
        &mut self,
        at: usize,
        id: Id,
        sends: &mut Vec<(Envelope, Id)>,
        schedule: Option<&Schedule>,
        likely: Option<WorldRank>,
    ) -> bool {
        let prescribed = self.prescribed(at, id, schedule);
        let (rank, operation) = (&self.run.ranks[at], &self.operations[id as usize]);
        let Some(&asked) = operation.call.message() else { return false };
        let takes = !matches!(operation.call.action, Some(Action::Probe(_)));
        let source = prescribed.or(operation.call.named_peer(rank));
        let admitted = |envelope: &Envelope| admits(rank, asked.comm, asked.tag, envelope);
        let fits =
            |envelope: &Envelope| admitted(envelope) && source.is_none_or(|source| source == envelope.from);
        let likeliest =
            sends.iter().rposition(|(envelope, _)| fits(envelope) && likely == Some(envelope.from));
        let Some(place) = likeliest.or_else(|| sends.iter().rposition(|(envelope, _)| fits(envelope))) else {
            return prescribed.is_some() && sends.iter().any(|(envelope, _)| admitted(envelope));
        };
        let (envelope, send) = sends[place];
        self.operations[id as usize].ambiguous |=
            sends.iter().any(|(other, _)| other.from != envelope.from && fits(other));
        self.pair(envelope, send, id, takes);
        self.operations[id as usize].met = true;
        if takes {
            self.operations[sends.remove(place).1 as usize].met = true;
        }
        false
    }

    /// Reports what never met its partner, and gives the sends among it.
    pub fn report_unmatched(&mut self, sends: Vec<(Envelope, Id)>) -> Vec<CallRef> {
        let (run, mut reported) = (self.run, Vec::new());
        let whole: Vec<bool> = (0..self.players.len()).map(|at| self.is_whole(at)).collect();
        let all_whole = run.ranks.len() == run.size as usize && !whole.contains(&false);
        let is_whole = |rank| run.position(rank).is_some_and(|at| whole[at]);
        let named = self
            .channels
            .waiting(Direction::In)
            .filter(|(envelope, _)| is_whole(envelope.from) && is_whole(envelope.to))
            .map(|(_, id)| id);
        let loose = self.players.iter().flat_map(|player| &player.loose).copied();
        let loose = loose.filter(|&id| {
            all_whole && !self.operations[id as usize].met && !self.operations[id as usize].ended
        });
        let mut receives: Vec<_> = named.chain(loose).map(|id| self.operations[id as usize].call).collect();
        receives.sort_by_key(|call| (call.rank, call.start));
        for (envelope, id) in sends {
            let (call, sender) = (self.operations[id as usize].call, self.at(envelope.from));
            // A send that an unfinished rank still waits for is that rank's deadlock.
            let is_given_up = self.operations[id as usize].ended && !self.players[sender].gapped;
            let sender_is_known =
                whole[sender] || is_given_up && run.ranks[sender].trace.ending != Ending::Finished;
            if is_whole(envelope.to) && sender_is_known && !run.ranks[sender].is_partial() {
                self.found.add(Kind::UnmatchedSend, (&[call], &[]), 1, |run| {
                    let candidates = receives.iter().filter(|receive| receive.rank == envelope.to);
                    Story::new(Fault::NeverReceivedBy(envelope.to), [call])
                        .near(near_miss::nearest(run, &call, candidates))
                });
                reported.push(call);
            }
        }
        for call in receives {
            self.found.add_call(Kind::UnmatchedReceive, call, 1, Fault::NeverSent);
        }
        reported
    }
}
