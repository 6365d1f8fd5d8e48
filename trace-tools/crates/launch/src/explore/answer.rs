//! What `explore` finds, as plain values.

use std::path::PathBuf;

use serde::Serialize;
use trace_check::{Call, Finding};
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
    pub gaps: Vec<String>,
    /// What is the same in every run, or left to chance.
    pub not_varied: Vec<String>,
    /// How long it all took.
    pub time_ns: Nanos,
    /// The runs that went wrong, in the order in which they were found.
    pub failures: Vec<Failure>,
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
    pub findings: Vec<Finding>,
    /// The first matches that are not those of the most similar good run. Empty if no run was good.
    pub differences: Vec<Difference>,
}

/// A wildcard that matched differently in a failure and in a good run.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// Its name in the schedule.
    pub wildcard: String,
    /// Its call.
    pub call: Call,
    /// Its sender in the failure.
    pub from: Option<WorldRank>,
    /// Its sender in the good run.
    pub good_from: Option<WorldRank>,
}
