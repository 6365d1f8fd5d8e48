//! The answer of `check` and `watch` in words. Each type here is its namesake's `facts`, with the words added.

use serde::Serialize;
use trace_check::{Branch, Doing, Severity};
use trace_format::Nanos;

use super::{calls, faults, verdict};

/// A [`trace_check::Check`] as people and programs get it.
#[derive(Debug, Serialize)]
pub struct Check<'a> {
    pub(crate) program: &'a str,
    pub(crate) ranks: u32,
    pub(crate) wall_ns: Nanos,
    pub(crate) running: bool,
    pub(crate) hangs: bool,
    /// The answer in a sentence or two.
    pub(crate) verdict: String,
    pub(crate) findings: Vec<Finding<'a>>,
    pub(crate) states: Vec<RankGroup<'a>>,
    pub(crate) stacks: &'a [Branch],
    pub(crate) not_checked: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Finding<'a> {
    #[serde(flatten)]
    pub facts: &'a trace_check::Finding,
    pub severity: Severity,
    pub argument: Option<&'a str>,
    pub message: String,
    pub remedy: &'static str,
    pub calls: Vec<Call<'a>>,
    pub near_misses: Vec<Call<'a>>,
}

#[derive(Debug, Serialize)]
pub(crate) struct RankGroup<'a> {
    #[serde(flatten)]
    pub facts: &'a trace_check::RankGroup,
    pub call: Option<Call<'a>>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Call<'a> {
    #[serde(flatten)]
    pub facts: &'a trace_check::Call,
    pub arguments: String,
}

/// What tables call a state.
pub(crate) fn state(doing: Doing) -> &'static str {
    match doing {
        Doing::Dead => "dead",
        Doing::Aborted => "aborted",
        Doing::Exited => "exited",
        Doing::Computing => "computing",
        Doing::Idle => "idle",
        Doing::Blocked => "blocked",
        Doing::Polling => "polling",
        Doing::Moving => "moving",
        Doing::Unknown => "not recording",
        Doing::Finished => "finished",
    }
}

impl<'a> Check<'a> {
    /// Puts a check into words.
    pub fn new(check: &'a trace_check::Check) -> Self {
        let group =
            |facts: &'a trace_check::RankGroup| RankGroup { facts, call: facts.call.as_ref().map(Call::new) };
        Self {
            program: &check.program,
            ranks: check.ranks,
            wall_ns: check.wall_ns,
            running: check.running,
            hangs: check.hangs,
            verdict: verdict::of(check),
            findings: check.findings.iter().map(Finding::new).collect(),
            states: check.states.iter().map(group).collect(),
            stacks: &check.stacks,
            not_checked: check.not_checked.iter().copied().map(verdict::not_checked).collect(),
        }
    }
}

impl<'a> Finding<'a> {
    pub fn new(facts: &'a trace_check::Finding) -> Self {
        Self {
            facts,
            severity: facts.kind.severity(),
            argument: facts.fault.argument(),
            message: faults::message(facts),
            remedy: faults::remedy(facts.kind),
            calls: facts.calls.iter().map(Call::new).collect(),
            near_misses: facts.near_miss.iter().map(|(call, _)| Call::new(call)).collect(),
        }
    }
}

impl<'a> Call<'a> {
    pub fn new(facts: &'a trace_check::Call) -> Self {
        Self { facts, arguments: calls::arguments(facts) }
    }
}
