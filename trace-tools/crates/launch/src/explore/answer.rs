//! What `explore` finds, as plain values.

use std::path::PathBuf;

use serde::Serialize;
use trace_check::{Call, Finding, Incomplete};
use trace_format::{Nanos, WorldRank};

/// The answer of `explore`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Exploration {
    /// The different matchings that were run.
    pub interleavings: u64,
    /// How often the command was started. Schedules that cannot happen count here only.
    pub runs: u64,
    /// Whether there is no other matching.
    pub exhaustive: bool,
    /// Why the search is not exhaustive.
    #[serde(skip)]
    pub gaps: Vec<Gap>,
    /// Whether standard sends were made synchronous.
    #[serde(skip)]
    pub synchronous: bool,
    /// How long it all took.
    pub time_ns: Nanos,
    /// The runs that went wrong, in the order in which they were found.
    #[serde(skip)]
    pub failures: Vec<Failure>,
}

/// Why a search is not exhaustive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// A signal ended it.
    Interrupted,
    /// It reached its limit on time.
    MaxTime,
    /// It reached its limit on runs.
    MaxRuns,
    /// It reached its limit on failures.
    MaxFailures,
    /// The program has more matchings than can be listed.
    TooMany,
    /// A run did not follow its schedule.
    LeftSchedule,
    /// A run's trace does not show all the choices.
    Trace(Incomplete),
}

/// How a run went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// Its exit status was not 0.
    Exit,
    /// Some of its ranks could never go on.
    Deadlock,
    /// It showed no certain deadlock, and outlasted the limit on one run or stood still for a minute.
    Timeout,
}

impl FailureKind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exit => "exit",
            Self::Deadlock => "deadlock",
            Self::Timeout => "timeout",
        }
    }
}

/// A run that went wrong.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// How.
    pub kind: FailureKind,
    /// Its exit status, if it ended by itself.
    pub status: Option<u8>,
    /// The file with which `MPITRACE_SCHEDULE` replays it.
    pub schedule: PathBuf,
    /// Its trace folder.
    pub traces: PathBuf,
    /// The file with all that it printed.
    pub output: PathBuf,
    /// The end of that.
    pub last_lines: Vec<String>,
    /// The errors that `check` finds in it.
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// The first matches that are not those of the most similar good run. Empty if no run was good.
    #[serde(skip)]
    pub differences: Vec<Difference>,
}

/// A wildcard that matched differently in a failure and in a good run.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// Its name in the schedule.
    pub wildcard: String,
    /// Its call.
    #[serde(skip)]
    pub call: Call,
    /// Its sender in the failure.
    pub from: Option<WorldRank>,
    /// Its sender in the good run.
    pub good_from: Option<WorldRank>,
}
