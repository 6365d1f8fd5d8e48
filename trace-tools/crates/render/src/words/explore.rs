//! The answer of `explore` in words. Each type here is its namesake's `facts`, with the words added.

use serde::Serialize;
use trace_check::Incomplete;
use trace_launch::explore::{self, Gap};

use super::check::{Call, Finding};

/// An [`explore::Exploration`] as people and programs get it.
#[derive(Debug, Serialize)]
pub struct Exploration<'a> {
    #[serde(flatten)]
    pub(crate) facts: &'a explore::Exploration,
    pub(crate) gaps: Vec<&'static str>,
    /// What is the same in every run, or left to chance.
    pub(crate) not_varied: [&'static str; 5],
    pub(crate) failures: Vec<Failure<'a>>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Failure<'a> {
    #[serde(flatten)]
    pub facts: &'a explore::Failure,
    pub findings: Vec<Finding<'a>>,
    differences: Vec<Difference<'a>>,
}

#[derive(Debug, Serialize)]
struct Difference<'a> {
    #[serde(flatten)]
    facts: &'a explore::Difference,
    call: Call<'a>,
}

impl<'a> Exploration<'a> {
    /// Puts an exploration into words.
    pub fn new(facts: &'a explore::Exploration) -> Self {
        let difference = |facts: &'a explore::Difference| Difference { facts, call: Call::new(&facts.call) };
        let failure = |facts: &'a explore::Failure| Failure {
            facts,
            findings: facts.findings.iter().map(Finding::new).collect(),
            differences: facts.differences.iter().map(difference).collect(),
        };
        let buffering = match facts.synchronous {
            true => "whether MPI buffers the send of an MPI_Sendrecv",
            false => "whether MPI buffers a send (--synchronous makes sure that it does not)",
        };
        Self {
            facts,
            gaps: facts.gaps.iter().copied().map(gap).collect(),
            not_varied: [
                "which request MPI_Waitany, MPI_Waitsome or a test finds complete",
                "whether a poll or a cancellation comes in time",
                "the order of threads and of one-sided accesses",
                buffering,
                "whether collectives synchronise",
            ],
            failures: facts.failures.iter().map(failure).collect(),
        }
    }
}

pub(crate) fn gap(gap: Gap) -> &'static str {
    match gap {
        Gap::Interrupted => "it was interrupted",
        Gap::MaxTime => "it stopped at --max-time",
        Gap::MaxRuns => "it stopped at --max-runs",
        Gap::MaxFailures => "it stopped at --max-failures",
        Gap::TooMany => "the program has more matchings than can be listed",
        Gap::LeftSchedule => {
            "a run left its schedule, so the program depends on more than its matches, such as on timing"
        }
        Gap::Trace(Incomplete::PersistentWildcard) => {
            "a persistent receive has a choice of senders, which a schedule cannot fix"
        }
        Gap::Trace(Incomplete::Threads) => "several threads of a rank call MPI",
        Gap::Trace(Incomplete::OrderUnknown) => "a trace does not show the order of all calls",
    }
}
