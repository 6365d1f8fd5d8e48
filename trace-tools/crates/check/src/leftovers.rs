//! What the replay leaves over: receives whose outcome the trace lacks, and operations without a partner.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use trace_base::order::Order;
use trace_format::file::Ending;
use trace_format::model::schedule::Schedule;
use trace_format::*;
use trace_load::Rank;
use trace_replay::{Envelope, Role, Side};

use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::past::{Past, RankEnd, is_whole};
use crate::stamp::Stamp;
use crate::{Fault, Kind, messages, near_miss, shutdown, starving};

/// A rank that has been in a call for this long has none of the messages that it waits for.
const STUCK: Nanos = Nanos(500_000_000);

type Send = (Envelope, Side<Stamp>);

/// Whether a receive of `rank` on `comm` that asks for `tag` could take a message with `envelope`.
pub(crate) fn admits(rank: &Rank, comm: CommId, tag: Tag, envelope: &Envelope) -> bool {
    envelope.to == rank.id()
        && Some(envelope.comm) == rank.comm(comm)
        && (tag == Tag::ANY || tag == envelope.tag)
}

/// A rank's receives of which the trace has no outcome, and the unended ones whose messages those may have.
#[derive(Default)]
pub(crate) struct LooseReceives {
    pub receives: Vec<Side<Stamp>>,
    /// The requests that are open at the end of its trace, once that is needed.
    never_ended: Option<FxHashSet<RequestId>>,
}

impl LooseReceives {
    /// Whether an operation is a receive that follows loose ones, and that the trace ends before.
    #[cold]
    pub fn may_starve(
        &mut self,
        rank: &Rank,
        event: &Event<'_>,
        role: Role,
        request: Option<RequestId>,
    ) -> bool {
        match request {
            _ if self.receives.is_empty() || !matches!(role, Role::Receive | Role::Probe) => false,
            Some(id) => {
                self.never_ended.get_or_insert_with(|| crate::hang::open_requests(rank)).contains(&id)
            }
            None => rank.open_calls().any(|open| (open.thread, open.number) == (event.thread, event.number)),
        }
    }
}

/// A loose receive, and the sender that a schedule names for it.
struct Taker<'a> {
    rank: &'a Rank,
    call: CallRef,
    prescribed: Option<WorldRank>,
}

impl<'a> Taker<'a> {
    fn new(rank: &'a Rank, receive: &Side<Stamp>, end: &mut RankEnd, schedule: Option<&Schedule>) -> Self {
        let name = end.history.choice(receive.stamp.post).and_then(|choice| choice.name);
        let sender = name.and_then(|name| rank.peer(name.series.comm, *schedule?.matches.get(&name)?));
        Self { rank, call: receive.into(), prescribed: sender }
    }

    /// Whether it could take a message but for its sender.
    fn admits(&self, envelope: &Envelope) -> bool {
        self.call.message().is_some_and(|asked| admits(self.rank, asked.comm, asked.tag, envelope))
    }

    fn fits(&self, envelope: &Envelope) -> bool {
        let source = self.prescribed.or(self.call.named_peer(self.rank));
        self.admits(envelope) && source.is_none_or(|source| source == envelope.from)
    }
}

/// Whose message each loose receive of a stuck rank has most likely taken. `sends` are in order.
fn likely_senders(rank: &Rank, takers: &[Taker<'_>], sends: &[Send]) -> Vec<Option<WorldRank>> {
    let is_stuck = rank.trace.ending == Ending::Running || rank.open_calls().any(|call| call.time > STUCK);
    if !is_stuck {
        return vec![None; takers.len()];
    }
    let senders: Vec<_> = sends.iter().map(|(envelope, _)| envelope.from).collect();
    let deal = starving::deal(takers.len(), &senders, |taker, send| takers[taker].fits(&sends[send].0));
    deal.into_iter().map(|send| Some(senders[send?])).collect()
}

impl Past<'_> {
    /// Gives the loose receives the messages that are left, and offers the rest to earlier wildcards. What has met
    /// its partner is left over no more. Says whether a send waits for a receive that `schedule` holds back.
    pub fn settle(&mut self, schedule: Option<&Schedule>, found: &mut Collector<'_>) -> bool {
        self.left.sends.order_by_key(|(envelope, send)| (send.start, *envelope, send.stamp.post));
        let mut by_receiver = BTreeMap::<WorldRank, Vec<Send>>::new();
        self.left.sends.drain(..).for_each(|send| by_receiver.entry(send.0.to).or_default().push(send));
        let mut held_back = false;
        for (receiver, mut sends) in by_receiver {
            let place = found.run.position(receiver).expect("an envelope joins ranks that have files");
            let (rank, end) = (&found.run.ranks[place], &mut self.left.ranks[place]);
            let loose = std::mem::take(&mut end.loose);
            let takers: Vec<_> =
                loose.iter().map(|receive| Taker::new(rank, receive, end, schedule)).collect();
            let likely = likely_senders(rank, &takers, &sends);
            for ((mut receive, taker), likely) in loose.into_iter().zip(&takers).zip(likely) {
                let fitting = || (0..sends.len()).filter(|&index| taker.fits(&sends[index].0));
                let likeliest = likely.and_then(|from| fitting().find(|&index| sends[index].0.from == from));
                let Some(index) = likeliest.or_else(|| fitting().next()) else {
                    held_back |= taker.prescribed.is_some() && sends.iter().any(|send| taker.admits(&send.0));
                    end.loose.push(receive);
                    continue;
                };
                let (envelope, send) = &sends[index];
                receive.stamp.is_ambiguous |= fitting().any(|other| sends[other].0.from != envelope.from);
                end.history.meet(envelope, send, &receive);
                if matches!(receive.stamp.action, Action::Receive(_)) {
                    messages::check(&self.signatures, send, &receive, found);
                    sends.remove(index);
                }
            }
            sends.iter().for_each(|(envelope, send)| end.history.offer(u64::MAX, envelope, send));
            self.left.sends.extend(sends);
        }
        held_back
    }

    /// The rank and [number](Stamp::post) of each operation that has no partner.
    pub fn unmatched_operations(&self) -> FxHashSet<(WorldRank, u64)> {
        let named = self.left.sends.iter().chain(&self.left.receives).map(|(_, side)| side);
        let loose = self.left.ranks.iter().flat_map(|end| &end.loose);
        named.chain(loose).map(|side| (side.rank, side.stamp.post)).collect()
    }

    /// The same of each operation that its rank has neither ended nor given up.
    fn unended_operations(&self) -> FxHashSet<(WorldRank, u64)> {
        let mut unended = FxHashSet::default();
        for (rank, end) in self.plan.run.ranks.iter().zip(&self.left.ranks) {
            let posts =
                end.requests.unended().filter_map(|(_, post)| post).chain(end.in_progress.iter().copied());
            unended.extend(posts.map(|post| (rank.id(), post)));
        }
        unended
    }

    fn unless_a_runtimes(&self, kind: Kind, call: &CallRef) -> Kind {
        let run = self.plan.run;
        let finalize = run.position(call.rank).and_then(|place| self.left.ranks[place].finalize);
        if finalize.is_some_and(|site| shutdown::leaves_over(run, call, site)) {
            Kind::RuntimeLeftover
        } else {
            kind
        }
    }

    /// Reports what never met its partner, and gives the sends among it.
    pub fn report_unmatched(&self, found: &mut Collector<'_>) -> Vec<CallRef> {
        let (run, unended, mut reported) = (self.plan.run, self.unended_operations(), Vec::new());
        let has_ended = |side: &Side<Stamp>| !unended.contains(&(side.rank, side.stamp.post));
        let whole: FxHashSet<_> =
            run.ranks.iter().filter(|rank| is_whole(&self.plan, rank)).map(Rank::id).collect();
        let named = self.left.receives.iter();
        let named =
            named.filter(|(envelope, _)| whole.contains(&envelope.from) && whole.contains(&envelope.to));
        let loose = self.left.ranks.iter().flat_map(|end| &end.loose);
        let loose = loose.filter(|receive| whole.len() == run.size as usize && !has_ended(receive));
        let mut receives: Vec<_> = named.map(|(_, receive)| receive).chain(loose).collect();
        receives.order_by_key(|receive| (receive.rank, receive.stamp.post));
        let receives: Vec<CallRef> = receives.into_iter().map(CallRef::from).collect();
        let is_withdrawn = |send: &Side<Stamp>| {
            let end = run.position(send.rank).map(|place| &self.left.ranks[place]);
            end.is_some_and(|end| end.requests.has_withdrawn(send.stamp.post))
        };
        for (envelope, send) in self.left.sends.iter().filter(|(_, send)| !is_withdrawn(send)) {
            let call = CallRef::from(send);
            let sender = call.owner(run);
            // A send that an unfinished rank still waits for is that rank's deadlock.
            let is_given_up = has_ended(send) && !self.plan.has_gaps(sender) && !sender.is_partial();
            let sender_is_known =
                whole.contains(&send.rank) || is_given_up && sender.trace.ending != Ending::Finished;
            if whole.contains(&envelope.to) && sender_is_known {
                found.add(self.unless_a_runtimes(Kind::UnmatchedSend, &call), (&[call], &[]), 1, |run| {
                    let candidates = receives.iter().filter(|receive| receive.rank == envelope.to);
                    Story::new(Fault::NeverReceivedBy(envelope.to), [call])
                        .near(near_miss::nearest(run, &call, candidates))
                });
                reported.push(call);
            }
        }
        for call in receives {
            found.add_call(self.unless_a_runtimes(Kind::UnmatchedReceive, &call), call, 1, Fault::NeverSent);
        }
        reported
    }
}
