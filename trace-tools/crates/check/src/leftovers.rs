//! What the replay leaves over: receives whose outcome the trace lacks, and operations without a partner.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use trace_format::file::Ending;
use trace_format::schedule::Schedule;
use trace_format::*;
use trace_load::Rank;
use trace_replay::Lane;

use crate::call_ref::CallRef;
use crate::collector::Story;
use crate::replay::{Id, Replay};
use crate::{Fault, Kind, near_miss, starving};

/// A rank that has been in a call for this long has none of the messages that it waits for.
const STUCK: Nanos = Nanos(500_000_000);

/// Whether a receive of `rank` on `comm` that asks for `tag` could take a message in `lane`.
pub(crate) fn admits(rank: &Rank, comm: CommId, tag: Tag, lane: &Lane) -> bool {
    lane.to == rank.id() && Some(lane.comm) == rank.comm(comm) && (tag == Tag::ANY || tag == lane.tag)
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
    pub fn settle(&mut self, schedule: Option<&Schedule>) -> (Vec<(Lane, Id)>, bool) {
        let mut left = BTreeMap::<WorldRank, Vec<(Lane, Id)>>::new();
        self.channels
            .waiting(Direction::Out)
            .for_each(|(lane, id)| left.entry(lane.to).or_default().push((lane, id)));
        let mut held_back = false;
        for (&to, sends) in &mut left {
            let at = self.at(to);
            sends.sort_by_key(|&(lane, id)| Reverse((self.operations[id as usize].call.start, lane)));
            let likely = self.likely_senders(at, sends, schedule);
            for (id, likely) in self.players[at].loose.clone().into_iter().zip(likely) {
                held_back |= self.give_one(at, id, sends, schedule, likely);
            }
            for &(lane, id) in sends.iter().rev() {
                let sent = &self.operations[id as usize];
                self.races.offer((at, u64::MAX), lane.comm, &sent.call, &sent.after, self.found);
            }
        }
        (left.into_values().flat_map(|sends| sends.into_iter().rev()).collect(), held_back)
    }

    /// Whose message each loose receive of a stuck rank has most likely taken. `sends` are latest first.
    fn likely_senders(
        &mut self,
        at: usize,
        sends: &[(Lane, Id)],
        schedule: Option<&Schedule>,
    ) -> Vec<Option<WorldRank>> {
        let (rank, loose) = (&self.run.ranks[at], self.players[at].loose.clone());
        let is_stuck =
            rank.trace.ending == Ending::Running || rank.open_calls().any(|call| call.time > STUCK);
        if !is_stuck {
            return vec![None; loose.len()];
        }
        let lanes: Vec<_> = sends.iter().rev().map(|(lane, _)| lane).collect();
        let senders: Vec<_> = lanes.iter().map(|lane| lane.from).collect();
        let calls: Vec<_> = loose.iter().map(|&id| self.operations[id as usize].call).collect();
        let source =
            |(&id, call): (&Id, &CallRef)| self.prescribed(at, id, schedule).or(call.named_peer(rank));
        let sources: Vec<_> = loose.iter().zip(&calls).map(source).collect();
        let fits = |receive: usize, message: usize| {
            sources[receive].is_none_or(|source| source == senders[message])
                && calls[receive]
                    .message()
                    .is_some_and(|asked| admits(rank, asked.comm, asked.tag, lanes[message]))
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
        sends: &mut Vec<(Lane, Id)>,
        schedule: Option<&Schedule>,
        likely: Option<WorldRank>,
    ) -> bool {
        let prescribed = self.prescribed(at, id, schedule);
        let (rank, operation) = (&self.run.ranks[at], &self.operations[id as usize]);
        let Some(&asked) = operation.call.message() else { return false };
        let takes = !matches!(operation.call.action, Some(Action::Probe(_)));
        let source = prescribed.or(operation.call.named_peer(rank));
        let admitted = |lane: &Lane| admits(rank, asked.comm, asked.tag, lane);
        let fits = |lane: &Lane| admitted(lane) && source.is_none_or(|source| source == lane.from);
        let likeliest = sends.iter().rposition(|(lane, _)| fits(lane) && likely == Some(lane.from));
        let Some(place) = likeliest.or_else(|| sends.iter().rposition(|(lane, _)| fits(lane))) else {
            return prescribed.is_some() && sends.iter().any(|(lane, _)| admitted(lane));
        };
        let (lane, send) = sends[place];
        self.operations[id as usize].ambiguous |=
            sends.iter().any(|(other, _)| other.from != lane.from && fits(other));
        self.pair(lane, send, id, takes);
        self.operations[id as usize].met = true;
        if takes {
            self.operations[sends.remove(place).1 as usize].met = true;
        }
        false
    }

    /// Reports what never met its partner, and gives the sends among it.
    pub fn report_unmatched(&mut self, sends: Vec<(Lane, Id)>) -> Vec<CallRef> {
        let (run, mut reported) = (self.run, Vec::new());
        let whole: Vec<bool> = (0..self.players.len()).map(|at| self.is_whole(at)).collect();
        let all_whole = run.ranks.len() == run.size as usize && !whole.contains(&false);
        let is_whole = |rank| run.position(rank).is_some_and(|at| whole[at]);
        let named = self
            .channels
            .waiting(Direction::In)
            .filter(|(lane, _)| is_whole(lane.from) && is_whole(lane.to))
            .map(|(_, id)| id);
        let loose = self.players.iter().flat_map(|player| &player.loose).copied();
        let loose = loose.filter(|&id| {
            all_whole && !self.operations[id as usize].met && !self.operations[id as usize].ended
        });
        let mut receives: Vec<_> = named.chain(loose).map(|id| self.operations[id as usize].call).collect();
        receives.sort_by_key(|call| (call.rank, call.start));
        for (lane, id) in sends {
            let (call, sender) = (self.operations[id as usize].call, self.at(lane.from));
            // A send that an unfinished rank still waits for is that rank's deadlock.
            let is_given_up = self.operations[id as usize].ended && !self.players[sender].gapped;
            let sender_is_known =
                whole[sender] || is_given_up && run.ranks[sender].trace.ending != Ending::Finished;
            if is_whole(lane.to) && sender_is_known && !run.ranks[sender].is_partial() {
                self.found.add(Kind::UnmatchedSend, (&[call], &[]), 1, |run| {
                    let candidates = receives.iter().filter(|receive| receive.rank == lane.to);
                    Story::new(Fault::NeverReceivedBy(lane.to), [call])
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
