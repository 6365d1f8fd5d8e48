//! What explains a failed run.

use std::path::Path;

use trace_check::{Finding, Options, Outcome, Severity, check};
use trace_format::model::schedule::Schedule;
use trace_load::{Choice, Run};

use super::Difference;
use super::search::Matches;

/// How many of a failure's differences and lines of output are kept.
pub const TOLD: usize = 8;

/// The errors that `check` finds.
pub fn errors_in(run: &Run) -> Vec<Finding> {
    let options = Options { opened: Some(std::time::SystemTime::now()), ..Default::default() };
    let mut findings = check(run, &options).findings;
    findings.retain(|finding| finding.kind.severity() == Severity::Error);
    findings
}

/// Where a failure parts from the good run that is most like it.
pub fn differences(traces: &Path, failed: &Schedule, good: &[Matches]) -> Option<Vec<Difference>> {
    let differing = |good: &&Matches| {
        failed.matches.iter().filter(|(wildcard, from)| good.get(wildcard) != Some(from)).count()
    };
    let nearest = good.iter().min_by_key(differing)?;
    let run = Run::open(traces, &Choice::default()).ok()?;
    let outcome = Outcome::of(&run, failed, false);
    let differences = outcome.decisions.iter().filter_map(|decision| {
        let wildcard = decision.wildcard;
        let good_from = *nearest.get(&wildcard).filter(|&&from| from != decision.from)?;
        let in_world = |from| run.rank(wildcard.rank)?.peer(wildcard.series.comm, from);
        Some(Difference {
            wildcard: wildcard.to_string(),
            call: outcome.call(&run, decision),
            from: in_world(decision.from),
            good_from: in_world(good_from),
        })
    });
    Some(differences.take(TOLD).collect())
}
