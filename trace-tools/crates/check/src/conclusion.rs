//! Replays a run on any number of workers. The first gathers what all have found and left over, and concludes.

use anyhow::Result;
use rustc_hash::FxHashSet;
use trace_load::collect;
use trace_load::exchange::Exchange;
use trace_replay::Plan;

use crate::collector::{Case, Collector};
use crate::cycles::Cycles;
use crate::inspector::Inspector;
use crate::inspectors::Inspectors;
use crate::past::{Leftovers, Past};
use crate::replay::Checker;
use crate::signature::Signatures;
use crate::vector_clock::Components;
use crate::{Fault, one_sided, rounds, threads};

/// Runs the checks that read the ranks anew, each only if the run has what it is about.
fn check_apart<'a>(
    plan: &Plan<'a>,
    signatures: &Signatures,
    exchange: &mut dyn Exchange,
    found: &mut Collector<'a>,
) -> Result<bool> {
    plan.ranks().iter().for_each(|rank| threads::check(rank, found));
    rounds::check(plan, exchange, found)?;
    Ok(plan.run.is_imported() || one_sided::check(plan, signatures, exchange, found)?)
}

impl<'a> Past<'a> {
    /// Replays the run. Only the first worker gets its findings, its past and its cycles. With `is_thorough`, every wildcard
    /// is kept.
    pub fn of(
        found: &mut Collector<'a>,
        is_thorough: bool,
        exchange: &mut dyn Exchange,
    ) -> Result<Option<(Self, Cycles)>> {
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
        let past = Self { plan, signatures, components, left, tainted, has_all_accesses };
        Ok((exchange.worker() == 0).then_some((past, cycles)))
    }

    /// Reports what only the end of the replay shows.
    pub fn conclude(&mut self, cycles: &Cycles, found: &mut Collector<'_>) {
        self.settle(None, found);
        let choices = self.left.ranks.iter().flat_map(|end| &end.history.choices);
        choices.for_each(|choice| choice.report(found));
        let unreceived = self.report_unmatched(found);
        if !self.lacks_calls() {
            cycles.report(self, &unreceived, found);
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
            let is_intact = rank.is_complete() && !self.plan.has_gaps(rank) && !rank.is_imported();
            if is_intact {
                end.requests.report(|post| unmatched.contains(&(rank.id(), post)), found);
            }
            inspected.push((&end.inspectors, is_intact));
        }
        Inspectors::finish(&inspected, found);
    }
}
