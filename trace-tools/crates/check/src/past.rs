//! Replays a run on any number of workers. The first gathers what all have found and left over, and concludes.

use std::collections::BTreeSet;

use anyhow::Result;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use trace_format::SiteId;
use trace_load::exchange::Exchange;
use trace_load::{GlobalComm, Rank, collect};
use trace_replay::{Envelope, Plan, Side};

use crate::collector::{Case, Collector};
use crate::cycles::Cycles;
use crate::inspector::Inspector;
use crate::inspectors::Inspectors;
use crate::races::History;
use crate::replay::Checker;
use crate::request_leaks::Requests;
use crate::signature::Signatures;
use crate::stamp::Stamp;
use crate::vector_clock::{Components, VectorClock};
use crate::{Fault, NotChecked, one_sided, rounds, threads};

/// A rank at the end of the replay.
#[derive(Serialize, Deserialize)]
pub(crate) struct RankEnd {
    pub clock: VectorClock,
    pub history: History,
    /// Its receives whose outcome the trace lacks, in the order of posting.
    pub loose: Vec<Side<Stamp>>,
    pub requests: Requests,
    /// The [numbers](Stamp::post) of the operations of the calls that never returned.
    pub in_progress: Vec<u64>,
    /// Where it calls `MPI_Finalize`.
    pub finalize: Option<SiteId>,
    pub inspectors: Inspectors,
}

/// What a replay leaves over.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Leftovers {
    pub ranks: Vec<RankEnd>,
    /// The operations that have met no partner.
    pub sends: Vec<(Envelope, Side<Stamp>)>,
    pub receives: Vec<(Envelope, Side<Stamp>)>,
    /// The communicators on which a collective has failed.
    pub out_of_step: FxHashSet<GlobalComm>,
}

/// A run that has been replayed.
pub(crate) struct Past<'a> {
    pub plan: Plan<'a>,
    pub signatures: Signatures,
    pub components: Components,
    cycles: Cycles,
    /// Of all workers.
    pub left: Leftovers,
    /// The communicators whose members are out of step.
    pub tainted: FxHashSet<GlobalComm>,
    /// Whether every one-sided access was compared with the others.
    has_all_accesses: bool,
}

/// Runs the checks that read the ranks anew, each only if the run has what it is about.
fn check_apart<'a>(
    plan: &Plan<'a>,
    signatures: &Signatures,
    exchange: &mut dyn Exchange,
    found: &mut Collector<'a>,
) -> Result<bool> {
    plan.ranks().iter().for_each(|rank| threads::check(rank, found));
    rounds::check(plan, exchange, found)?;
    one_sided::check(plan, signatures, exchange, found)
}

/// Whether the trace has all that a rank did, up to and with `MPI_Finalize`.
pub(crate) fn is_whole(plan: &Plan<'_>, rank: &Rank) -> bool {
    !plan.has_gaps(rank) && !rank.is_partial() && rank.is_complete()
}

impl<'a> Past<'a> {
    /// Replays the run. Only the first worker gets its findings and its past. With `is_thorough`, every wildcard
    /// is kept.
    pub fn of(
        found: &mut Collector<'a>,
        is_thorough: bool,
        exchange: &mut dyn Exchange,
    ) -> Result<Option<Self>> {
        let plan = Plan::shared(found.run, exchange)?;
        found.run.share_damage(exchange)?;
        let (signatures, components) =
            (Signatures::of_run(found.run), Components::of(&plan, is_thorough, exchange)?);
        let mut checker = Checker::new(&plan, &signatures, &components);
        plan.replay_shared(&mut checker, exchange)?;

        // `explore` asks only how wildcards have matched.
        let has_all_accesses = is_thorough || check_apart(&plan, &signatures, exchange, &mut checker.found)?;

        let cycles = checker.waits_for.cycles;
        let own = (checker.found.cases, checker.left, checker.collectives.tainted);
        let (mut left, mut tainted) = (Leftovers::default(), FxHashSet::default());
        for (cases, theirs, their_tainted) in collect(exchange, own)? {
            found.merge(cases);
            left.ranks.extend(theirs.ranks);
            left.sends.extend(theirs.sends);
            left.receives.extend(theirs.receives);
            left.out_of_step.extend(theirs.out_of_step);
            tainted.extend(their_tainted);
        }
        tainted.extend(&left.out_of_step);
        Ok((exchange.worker() == 0).then_some(Self {
            plan,
            signatures,
            components,
            cycles,
            left,
            tainted,
            has_all_accesses,
        }))
    }

    /// Reports what only the end of the replay shows.
    pub fn conclude(&mut self, found: &mut Collector<'_>) {
        self.settle(None, found);
        let choices = self.left.ranks.iter().flat_map(|end| &end.history.choices);
        choices.for_each(|choice| choice.report(found));
        let unreceived = self.report_unmatched(found);
        if !self.lacks_calls() {
            self.cycles.report(self, &unreceived, found);
        }
        // A member whose call failed seems never to have joined.
        found.cases.retain(|_, Case { story, .. }| {
            let has_failed = |comm| self.left.out_of_step.contains(&comm);
            !matches!(story.fault, Fault::Absent(_))
                || !story.calls[0].comm(self.plan.run).is_some_and(has_failed)
        });

        let unmatched = self.unmatched_operations();
        let mut inspected = Vec::new();
        for (rank, end) in self.plan.run.ranks.iter().zip(&self.left.ranks) {
            let is_intact = rank.is_complete() && !self.plan.has_gaps(rank);
            if is_intact {
                end.requests.report(|post| unmatched.contains(&(rank.id(), post)), found);
            }
            inspected.push((&end.inspectors, is_intact));
        }
        Inspectors::finish(&inspected, found);
    }

    fn lacks_calls(&self) -> bool {
        self.plan.run.ranks.iter().any(|rank| rank.is_partial() || self.plan.has_gaps(rank))
    }

    /// Whether the trace does not show the order of all calls.
    pub fn has_lost_order(&self) -> bool {
        !self.components.sees_all || self.left.ranks.iter().any(|end| end.clock.has_lost_order())
    }

    /// What the trace hides.
    pub fn not_checked(&self) -> BTreeSet<NotChecked> {
        let has_choices = self.left.ranks.iter().any(|end| !end.history.choices.is_empty());
        let reasons = [
            self.lacks_calls().then_some(NotChecked::MissingCalls),
            (self.has_lost_order() && has_choices).then_some(NotChecked::LaterRaces),
            self.components.overflow().then_some(NotChecked::RacesBeyond(self.components.most as u32)),
            (!self.has_all_accesses).then_some(NotChecked::SomeAccesses),
        ];
        reasons.into_iter().flatten().collect()
    }
}
