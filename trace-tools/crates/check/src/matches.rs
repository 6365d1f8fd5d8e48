//! A run's schedule as a story: the matches of its wildcards, in an order in which they can happen.

use std::collections::BTreeSet;

use trace_base::order::Order;
use trace_format::WorldRank;
use trace_format::model::schedule::Schedule;
use trace_load::Run;

use crate::call_ref::CallRef;
use crate::{Call, Decision, Incomplete, Outcome};

/// The first matches of a run's wildcards.
#[derive(Clone, Debug)]
pub struct Matches {
    /// Each comes after all that it depends on, and otherwise in the order of the run.
    pub steps: Vec<Match>,
    /// How many the run has in all.
    pub count: usize,
    /// Why there may be more choices than these show.
    pub incomplete: Option<Incomplete>,
}

/// One wildcard, and the message that it takes.
#[derive(Clone, Debug)]
pub struct Match {
    /// Its name in a schedule.
    pub wildcard: String,
    /// The receive or probe.
    pub receive: Call,
    /// The sender.
    pub from: WorldRank,
    /// Its call, if the trace has it.
    pub send: Option<Call>,
    /// What it could have matched instead.
    pub rivals: Vec<Rival>,
    /// The steps that must come just before it. Those that they follow in turn are not named again.
    pub after: Vec<usize>,
}

/// Another choice of a wildcard.
#[derive(Clone, Debug)]
pub struct Rival {
    /// The sender.
    pub from: WorldRank,
    /// Its first send that fits. There is none if the rank was stopped while it could still have sent.
    pub send: Option<Call>,
}

impl Matches {
    /// The first `most` of a run. If it was `cut_short`, its unfinished ranks could still have sent.
    pub fn of(run: &Run, cut_short: bool, most: usize) -> Self {
        let outcome = Outcome::of(run, &Schedule::new(run.size), cut_short);
        // A match needs both of its calls to have begun.
        let time = |decision: &&Decision| {
            let choice = &outcome.choices[decision.choice];
            choice.send.map_or(choice.call.start, |send| send.start.max(choice.call.start))
        };
        let mut decisions = Vec::from_iter(&outcome.decisions);
        decisions.order_by_key(time);
        decisions.truncate(most);

        let earlier = predecessors(&outcome, &decisions);
        let order = causal_order(&earlier);
        let step = |&index: &usize| {
            let is_direct =
                |first: &&usize| !earlier[index].iter().any(|&next| earlier[next].contains(first));
            let direct = earlier[index].iter().filter(is_direct);
            let after = direct.filter_map(|first| order.iter().position(|other| other == first)).collect();
            Match::of(run, &outcome, decisions[index], after)
        };
        Self {
            steps: order.iter().filter_map(step).collect(),
            count: outcome.decisions.len(),
            incomplete: outcome.incomplete,
        }
    }
}

impl Match {
    fn of(run: &Run, outcome: &Outcome, decision: &Decision, after: Vec<usize>) -> Option<Self> {
        let (choice, wildcard) = (&outcome.choices[decision.choice], decision.wildcard);
        let describe = |call: &CallRef| call.describe(run, [call.rank].into_iter().collect());
        let rival = |&peer| {
            let from = choice.call.owner(run).peer(wildcard.series.comm, peer)?;
            let sends = choice.rivals.values().map(|(send, _)| send).filter(|send| send.rank == from);
            Some(Rival { from, send: sends.min_by_key(|send| send.start).map(describe) })
        };
        Some(Self {
            wildcard: wildcard.to_string(),
            receive: describe(&choice.call),
            from: choice.got?.0,
            send: choice.send.as_ref().map(describe),
            rivals: decision.rivals.iter().filter_map(rival).collect(),
            after,
        })
    }
}

/// For each decision, all the others that must come before it, by their places in `decisions`.
fn predecessors(outcome: &Outcome, decisions: &[&Decision]) -> Vec<BTreeSet<usize>> {
    let mut earlier = vec![BTreeSet::new(); decisions.len()];
    for (first, decision) in decisions.iter().enumerate() {
        let free = BTreeSet::from_iter(outcome.independent_of(decision).map(|other| other.choice));
        for (next, other) in decisions.iter().enumerate() {
            if next != first && !free.contains(&other.choice) {
                earlier[next].insert(first);
            }
        }
    }
    earlier
}

/// Takes the first that waits for no other, again and again. Clocks that disagree cannot upset this order.
fn causal_order(earlier: &[BTreeSet<usize>]) -> Vec<usize> {
    let (mut left, mut order) = (BTreeSet::from_iter(0..earlier.len()), Vec::new());
    while let Some(&first) = left.first() {
        let next = left.iter().copied().find(|&next| earlier[next].is_disjoint(&left)).unwrap_or(first);
        left.remove(&next);
        order.push(next);
    }
    order
}
