//! How one run's wildcards matched and could have matched, for `explore`.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::file::Ending;
use trace_format::schedule::{Schedule, Wildcard};
use trace_format::{CommRank, Function, WorldRank};

use super::collector::Collector;
use super::knowledge::Witness;
use super::races::Choice;
use super::replay::Replay;
use crate::load::Run;

/// A wildcard that a schedule can steer, and its match.
#[derive(Clone, Debug)]
pub struct Decision {
    /// Which.
    pub wildcard: Wildcard,
    /// The sender that it matched.
    pub from: CommRank,
    /// The other senders that it could have matched.
    pub rivals: Vec<CommRank>,
    choice: usize,
}

/// The matches of one run.
pub struct Outcome {
    /// Its decisions, by rank and in the order of posting.
    pub decisions: Vec<Decision>,
    /// Whether a message waits for a wildcard that the schedule keeps for a sender that never came.
    pub held_back: bool,
    /// Whether some wildcard that a schedule cannot steer had a rival, or some rivals are not known.
    pub incomplete: bool,
    choices: Vec<Choice>,
}

impl Outcome {
    /// Replays a run that followed `schedule`. If it was `cut_short`, a rank that had not finished
    /// counts as a rival wherever it could still have sent.
    pub fn of(run: &Run, schedule: &Schedule, cut_short: bool) -> Self {
        let mut found = Collector::new(run);
        let mut replay = Replay::of(&mut found, true);
        let (_, held_back) = replay.settle(Some(schedule));
        let finalizing = |rank: &crate::load::Rank| {
            rank.open_calls().any(|call| call.shape.function == Function::Finalize)
        };
        let cut = run
            .ranks
            .iter()
            .zip(&replay.players)
            .filter(|(rank, _)| cut_short && rank.trace.ending == Ending::Died && !finalizing(rank));
        let cut: Vec<_> = cut.map(|(rank, player)| (rank.id(), player.knowledge.clone())).collect();

        let mut choices: Vec<_> =
            replay.races.histories.into_iter().flat_map(|history| history.choices).collect();
        choices.retain(|choice| choice.got.is_some());
        let (mut decisions, mut incomplete) = (Vec::new(), replay.races.blind && !choices.is_empty());
        for (index, choice) in choices.iter().enumerate() {
            let (Some(wildcard), Some((from, _))) = (choice.name, choice.got) else {
                incomplete |= !choice.rivals.is_empty();
                continue;
            };
            let Some(peers) = choice.call.owner(run).peers(wildcard.series.comm) else { continue };
            let late = cut
                .iter()
                .filter(|(rank, knowledge)| *rank != from && !choice.precedes(knowledge))
                .map(|(rank, _)| rank);
            let rivals = choice.rivals.keys().chain(late.filter(|rank| !choice.rivals.contains_key(rank)));
            let rivals = rivals.filter_map(|&rank| peers.position(rank)).collect();
            decisions.extend(peers.position(from).map(|from| Decision {
                wildcard,
                from,
                rivals,
                choice: index,
            }));
        }
        Self { decisions, held_back, incomplete, choices }
    }

    /// Every decision's sender.
    pub fn matches(&self) -> BTreeMap<Wildcard, CommRank> {
        self.decisions.iter().map(|decision| (decision.wildcard, decision.from)).collect()
    }

    /// The decisions that are made in the same way however `changed` is.
    pub fn independent_of(&self, changed: &Decision) -> impl Iterator<Item = &Decision> {
        let mut follows = vec![false; self.choices.len()];
        let mut news = FxHashMap::<u32, u64>::default();
        loop {
            let (mut grown, mut earlier) = (false, FxHashSet::default());
            for (index, choice) in self.choices.iter().enumerate() {
                let key = |tag| (choice.call.rank, choice.comm, tag);
                // Of two wildcards that a message fits, the one posted first matches first.
                let is_after = index == changed.choice
                    || choice.got.is_some_and(|(_, tag)| {
                        earlier.contains(&key(tag)) || earlier.contains(&key(trace_format::Tag::ANY))
                    })
                    || news.iter().any(|(&slot, &count)| choice.after.has(Witness { slot, count }));
                if is_after {
                    earlier.insert(key(choice.asked));
                    grown |= !std::mem::replace(&mut follows[index], true);
                    for witness in choice.witnesses.iter().flatten() {
                        let first = news.entry(witness.slot).or_insert(witness.count);
                        *first = witness.count.min(*first);
                    }
                }
            }
            if !grown {
                return self.decisions.iter().filter(move |decision| !follows[decision.choice]);
            }
        }
    }

    /// The call of a decision and its sender, given the run that this is the outcome of.
    pub fn describe(&self, run: &Run, decision: &Decision) -> (super::Call, Option<WorldRank>) {
        let Choice { call, got, .. } = &self.choices[decision.choice];
        (call.describe(run, [call.rank].into_iter().collect()), got.map(|(from, _)| from))
    }
}
