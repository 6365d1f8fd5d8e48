//! How one run's wildcards matched and could have matched, for `explore`.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::file::Ending;
use trace_format::model::schedule::{Class, Schedule, Series, Wildcard};
use trace_format::{CommRank, Function, Tag};
use trace_load::exchange::Alone;
use trace_load::{Rank, Run};

use crate::Call;
use crate::collector::Collector;
use crate::leftovers::admits;
use crate::past::Past;
use crate::races::Choice;
use crate::vector_clock::Witness;

/// A wildcard that a schedule can steer, and its match.
#[derive(Clone, Debug)]
pub struct Decision {
    /// Which.
    pub wildcard: Wildcard,
    /// The sender that it matched.
    pub from: CommRank,
    /// The other senders that it could have matched.
    pub rivals: Vec<CommRank>,
    pub(crate) choice: usize,
}

/// Why a run does not show all the ways in which its wildcards could match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Incomplete {
    /// A persistent receive has a choice of senders, which a schedule cannot fix.
    PersistentWildcard,
    /// Several threads of a rank call MPI.
    Threads,
    /// The trace does not show the order of all calls.
    OrderUnknown,
}

/// The matches of one run.
pub struct Outcome {
    /// Its decisions, by rank and in the order of posting.
    pub decisions: Vec<Decision>,
    /// Whether a message waits for a wildcard that the schedule keeps for a sender that never came.
    pub held_back: bool,
    /// Why there may be other matchings than those of the decisions' rivals.
    pub incomplete: Option<Incomplete>,
    pub(crate) choices: Vec<Choice>,
}

impl Outcome {
    /// Replays a run that followed `schedule`. If it was `cut_short`, a rank that had not finished
    /// counts as a rival wherever it could still have sent.
    pub fn of(run: &Run, schedule: &Schedule, cut_short: bool) -> Self {
        let mut found = Collector::new(run);
        let past = Past::of(&mut found, true, &mut Alone).ok().flatten();
        let (mut past, _) = past.expect("a lone worker exchanges nothing, and is the first");
        let held_back = past.settle(Some(schedule), &mut found) || holds_back_a_poll(&past, schedule);
        let has_lost_order = past.has_lost_order();
        let cut = run.ranks.iter().zip(&past.left.ranks).filter(|(rank, _)| cut_short && was_stopped(rank));
        let cut: Vec<_> = cut.map(|(rank, end)| (rank.id(), end.clock.clone())).collect();

        let choices = past.left.ranks.into_iter().flat_map(|end| end.history.choices);
        let choices: Vec<_> = choices.filter(|choice| choice.got.is_some()).collect();
        let decision = |(index, choice): (usize, &Choice)| {
            let (wildcard, (from, _)) = (choice.name?, choice.got?);
            let peers = choice.call.owner(run).peers(wildcard.series.comm)?;
            let late = cut.iter().filter(|(rank, clock)| *rank != from && !choice.precedes(clock));
            let seen = choice.rivals.keys().map(|(rank, _)| rank);
            let rivals: BTreeSet<_> = late.map(|(rank, _)| rank).chain(seen).collect();
            let rivals = rivals.into_iter().filter_map(|&rank| peers.position(rank)).collect();
            Some(Decision { wildcard, from: peers.position(from)?, rivals, choice: index })
        };
        let decisions = choices.iter().enumerate().filter_map(decision).collect();
        let incomplete = if choices.is_empty() {
            None
        } else if choices.iter().any(|choice| choice.name.is_none() && !choice.rivals.is_empty()) {
            Some(Incomplete::PersistentWildcard)
        } else if run.ranks.iter().any(|rank| rank.callers().nth(1).is_some()) {
            Some(Incomplete::Threads)
        } else {
            has_lost_order.then_some(Incomplete::OrderUnknown)
        };
        Self { decisions, held_back, incomplete, choices }
    }

    /// Every decision's sender.
    pub fn matches(&self) -> BTreeMap<Wildcard, CommRank> {
        self.decisions.iter().map(|decision| (decision.wildcard, decision.from)).collect()
    }

    /// The decisions that are made in the same way however `changed` is.
    pub fn independent_of(&self, changed: &Decision) -> impl Iterator<Item = &Decision> {
        let mut follows = vec![false; self.choices.len()];
        let mut news = FxHashMap::<usize, u64>::default();
        loop {
            let (mut grown, mut earlier) = (false, FxHashSet::default());
            for (index, choice) in self.choices.iter().enumerate() {
                let key = |tag| (choice.call.rank, choice.comm, tag);
                // Of two wildcards that a message fits, the one posted first matches first.
                let is_after = index == changed.choice
                    || choice.got.is_some_and(|(_, tag)| {
                        earlier.contains(&key(tag)) || earlier.contains(&key(Tag::ANY))
                    })
                    || news.iter().any(|(&component, &count)| choice.after.has(Witness { component, count }));
                if is_after {
                    earlier.insert(key(choice.asked));
                    grown |= !std::mem::replace(&mut follows[index], true);
                    for witness in &choice.witnesses {
                        let first = news.entry(witness.component).or_insert(witness.count);
                        *first = witness.count.min(*first);
                    }
                }
            }
            if !grown {
                return self.decisions.iter().filter(move |decision| !follows[decision.choice]);
            }
        }
    }

    /// The call of a decision, given the run that this is the outcome of.
    pub fn call(&self, run: &Run, decision: &Decision) -> Call {
        let call = &self.choices[decision.choice].call;
        call.describe(run, [call.rank].into_iter().collect())
    }
}

/// Whether a rank was killed before it had come to `MPI_Finalize`.
fn was_stopped(rank: &Rank) -> bool {
    matches!(rank.trace.ending, Ending::Died | Ending::Running)
        && rank.open_calls().all(|call| call.shape.function != Function::Finalize)
}

/// Whether a rank's next poll is kept for one sender, while only the messages of others are left.
fn holds_back_a_poll(past: &Past<'_>, schedule: &Schedule) -> bool {
    let mut polls = schedule.matches.iter().filter(|(wildcard, _)| wildcard.series.class == Class::Poll);
    polls.any(|(wildcard, &from)| {
        let Some(at) = past.plan.run.position(wildcard.rank) else { return false };
        let (rank, Series { comm, tag, .. }) = (&past.plan.run.ranks[at], wildcard.series);
        let mut senders = past
            .left
            .sends
            .iter()
            .filter(|(envelope, _)| admits(rank, comm, tag, envelope))
            .map(|(envelope, _)| envelope.from)
            .peekable();
        past.left.ranks[at].history.is_next(wildcard)
            && senders.peek().is_some()
            && senders.all(|sender| Some(sender) != rank.peer(comm, from))
    })
}
