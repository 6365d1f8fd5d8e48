//! Races between the rounds of a sparse exchange.
//!
//! In one round each rank sends with `MPI_Issend`, receives from any source, enters `MPI_Ibarrier` once its sends are
//! complete, and goes on receiving until that ends. It ends earlier on some ranks than on others, so the next round's
//! messages need another tag or communicator. A rank's round is the number of such barriers that it has seen end.

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_base::order::Order;
use trace_format::file::Ending;
use trace_format::*;
use trace_load::Rank;
use trace_load::exchange::Exchange;
use trace_replay::{Client, Ended, Interest, Operation, Partner, Plan, Role, Side, Start, Uses};

use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::{Fault, Kind, LinkKind};

/// Of the wildcards that a rank has used in one barrier, so many with different tags are remembered.
const MOST_TAGS: usize = 8;

/// Replays this worker's ranks for such races, if the run has all that a sparse exchange takes.
pub(crate) fn check<'a>(
    plan: &Plan<'a>,
    exchange: &mut dyn Exchange,
    found: &mut Collector<'a>,
) -> Result<()> {
    let used = |is_used: fn(Uses) -> bool| plan.uses().any(|(_, uses)| is_used(uses));
    let own =
        [used(|it| it.any_source), used(|it| it.synchronous_sends), used(|it| it.non_blocking_barriers)];
    let all = exchange.allgather(own)?;
    // A barrier that the trace lacks would put its rank into the wrong round.
    let has_every_call = !plan.run.ranks.iter().any(|rank| rank.is_partial() || plan.has_gaps(rank));
    if has_every_call && (0..own.len()).all(|part| all.iter().any(|worker| worker[part])) {
        plan.replay_shared(&mut RoundRaces { found }, exchange)?;
    }
    Ok(())
}

struct RoundRaces<'a, 'c> {
    found: &'c mut Collector<'a>,
}

/// One rank on one communicator.
#[derive(Default)]
struct Rounds {
    number: u64,
    is_in_barrier: bool,
    /// The rank's [`State::news`] when the last barrier ended.
    news_at_barrier: u64,
    /// The tag of its last synchronous send in this round, and in the round before.
    tags: [Option<Tag>; 2],
    /// The wildcards that it has used within this round's barrier, and within the one before.
    wildcards: [Vec<CallRef>; 2],
    /// The wildcards that have matched a send of the next round. A rank that has no next round may only be serving
    /// requests until all are done.
    early: Vec<[CallRef; 2]>,
}

#[derive(Default)]
struct State {
    rank: WorldRank,
    comms: FxHashMap<CommId, Rounds>,
    /// How often it may have heard from another rank.
    news: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stamp {
    /// What it sends or asks for.
    message: Message,
    round: u64,
    /// Whether the sender has heard from nobody since the last barrier.
    is_unordered: bool,
    /// Whether it used the same tag in the round before.
    repeats_tag: bool,
}

impl Default for Stamp {
    fn default() -> Self {
        Self { message: Message::on(CommId::NONE), round: 0, is_unordered: false, repeats_tag: false }
    }
}

fn wildcard(action: &Action) -> Option<&Message> {
    match action {
        Action::Probe(message) | Action::Receive(Transfer { message, .. }) => {
            (message.peer == Peer::Any).then_some(message)
        }
        _ => None,
    }
}

fn call_of(side: &Side<Stamp>, action: fn(Transfer) -> Action) -> CallRef {
    let Side { rank, thread, function, site, start, end, mode, .. } = *side;
    let action = action(Transfer { message: side.stamp.message, mode, pending: false, channel: 0 });
    CallRef { rank, thread, function, site, start, end, action: Some(action) }
}

impl RoundRaces<'_, '_> {
    fn report(&mut self, kind: Kind, calls @ [wildcard, send]: [CallRef; 2]) {
        let link = if kind == Kind::RoundRace { LinkKind::Matched } else { LinkKind::PossibleMatch };
        self.found
            .add(kind, (&[wildcard], &[send]), 1, |_| Story::new(Fault::NextRound, calls).link(link, 1, 0));
    }

    /// Judges the match of a wildcard.
    fn judge(&mut self, rounds: &mut Rounds, receive: &Operation<Stamp>, send: &Side<Stamp>) {
        let sent = &send.stamp;
        // A program that asks for any tag may tell the rounds apart by the tag that comes.
        let confuses =
            |asked: &Message| asked.tag == sent.message.tag || asked.tag == Tag::ANY && sent.repeats_tag;
        if sent.round > rounds.number && rounds.is_in_barrier && confuses(&receive.own.stamp.message) {
            rounds.early.push([call_of(&receive.own, Action::Receive), call_of(send, Action::Send)]);
        } else if sent.round == rounds.number
            && sent.is_unordered
            && send.rank != receive.own.rank
            && let Some(&wildcard) =
                rounds.wildcards[1].iter().find(|call| call.message().is_some_and(confuses))
        {
            self.report(Kind::PossibleRoundRace, [wildcard, call_of(send, Action::Send)]);
        }
    }
}

impl Client for RoundRaces<'_, '_> {
    type Stamp = Stamp;
    type State = State;

    fn begin(&mut self, rank: &Rank) -> State {
        State { rank: rank.id(), ..State::default() }
    }

    fn enter(&mut self, state: &mut State, event: &Event<'_>) {
        for action in event.shape.actions {
            if let Action::Collective(Collective { comm, function: Function::Ibarrier, .. }) = action {
                let rounds = state.comms.entry(*comm).or_default();
                rounds.is_in_barrier = true;
                rounds.early.drain(..).for_each(|calls| self.report(Kind::RoundRace, calls));
            } else if let Some(asked) = wildcard(action)
                && let Some(Rounds { is_in_barrier: true, wildcards: [used, _], .. }) =
                    state.comms.get_mut(&asked.comm)
                && used.len() < MOST_TAGS
                && used.iter().filter_map(CallRef::message).all(|earlier| earlier.tag != asked.tag)
                && let Some(rank) = self.found.run.rank(state.rank)
            {
                used.push(CallRef::of(rank, event, Some(action)));
            }
        }
    }

    fn interest(&mut self, _: &mut State, _: &Event<'_>, start: &Start<'_>) -> Interest {
        match start.action {
            Action::Send(send) if send.mode == Mode::Synchronous && send.pending => Interest::Full,
            action if wildcard(action).is_some() => Interest::Full,
            Action::Send(_) | Action::Receive(_) => Interest::Turn,
            _ => Interest::None,
        }
    }

    fn stamp(&mut self, state: &mut State, _: &Event<'_>, start: &Start<'_>) -> Stamp {
        let message = match *start.action {
            Action::Send(Transfer { message, .. }) => message,
            ref action => wildcard(action).copied().unwrap_or(Message::on(CommId::NONE)),
        };
        let rounds = state.comms.entry(message.comm).or_default();
        if start.role == Role::Send {
            rounds.tags[0] = Some(message.tag);
        }
        let (is_unordered, repeats_tag) =
            (rounds.news_at_barrier == state.news, rounds.tags[1] == Some(message.tag));
        Stamp { message, round: rounds.number, is_unordered, repeats_tag }
    }

    fn leave(&mut self, state: &mut State, event: &Event<'_>, ended: Ended<'_, Stamp>) {
        let completed = event.shape.actions.iter().filter_map(|action| match action {
            Action::Request(news) if news.verb == Verb::Completed => Some(news),
            _ => None,
        });
        let hears = |action: &Action| match action {
            Action::Request(news) => news.verb == Verb::Completed,
            Action::Send(send) => send.mode == Mode::Synchronous && !send.pending,
            action => matches!(
                action,
                Action::Received(_) | Action::Found(_) | Action::Collective(_) | Action::Sync { .. }
            ),
        };
        state.news += u64::from(event.shape.actions.iter().any(hears));
        for barrier in completed.filter(|news| news.function == Function::Ibarrier) {
            let rounds = state.comms.entry(barrier.message.comm).or_default();
            (rounds.number, rounds.is_in_barrier, rounds.news_at_barrier) =
                (rounds.number + 1, false, state.news);
            rounds.tags = [None, rounds.tags[0].or(rounds.tags[1])];
            rounds.wildcards = [Vec::new(), std::mem::take(&mut rounds.wildcards[0])];
        }
        for receive in ended.filter(|operation| operation.role != Role::Send) {
            if let Partner::Found(send) = &receive.partner {
                self.judge(state.comms.entry(receive.own.stamp.message.comm).or_default(), receive, send);
            }
        }
    }

    /// A message of the wrong round may be what has kept a rank from its next one.
    fn finish(&mut self, rank: &Rank, state: State, _: Ended<'_, Stamp>) {
        if !matches!(rank.trace.ending, Ending::Finished | Ending::Running) {
            let mut early = Vec::from_iter(state.comms.into_values().flat_map(|rounds| rounds.early));
            early.order_by_key(|[wildcard, _]| wildcard.start);
            early.into_iter().for_each(|calls| self.report(Kind::RoundRace, calls));
        }
    }
}
