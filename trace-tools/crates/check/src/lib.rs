//! Is the program wrong, and why does it hang?
//!
//! `hang` looks at where the ranks of an unfinished job stand. `replay` goes through the whole run, and
//! shows it to the checks of messages, collectives, hidden deadlocks, races and leaks. All report to
//! one `collector`, which makes one finding of each cause. What the trace leaves open is no finding.

mod balance;
mod call_ref;
mod collectives;
mod collector;
mod finding;
mod gathering;
mod hang;
mod hidden;
mod leftovers;
mod local;
mod messages;
mod near_miss;
mod outcome;
mod races;
mod replay;
mod signature;
mod starving;
mod vector_clock;
mod verdict;

use std::time::SystemTime;

use call_ref::CallRef;
use rustc_hash::FxHashSet;
use serde::Serialize;
use trace_base::units;
use trace_format::Nanos;
use trace_format::file::Ending;
use trace_load::{GlobalComm, Run};

use collector::Collector;
pub use finding::{Call, Finding, Kind, Link, LinkKind, Severity};
use hang::Scene;
pub use hang::{Doing, RankGroup, may_have_waited};
pub use outcome::{Decision, Outcome};
use replay::Replay;

/// An unfinished job with more events than this is long: replaying it would take some seconds.
const LONG: u64 = 20_000_000;

/// How much of an unfinished job's past is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Depth {
    /// None: only where its ranks stand.
    Present,
    /// All of it, unless the job is long and runs or hangs.
    #[default]
    Quick,
    /// All of it.
    Full,
}

/// How to check.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// How far back.
    pub depth: Depth,
    /// When the run was opened. Without it, a running job is judged as of its last word.
    pub opened: Option<SystemTime>,
}

/// The answer of `check` and `watch`.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The program's name.
    pub program: String,
    /// The size of the job.
    pub ranks: u32,
    /// Its run time so far.
    pub wall_ns: Nanos,
    /// Whether some rank has not ended.
    pub running: bool,
    /// Whether some rank can never go on, or could not when the job was ended.
    pub hangs: bool,
    /// The answer in a sentence or two.
    pub verdict: String,
    /// What is wrong, gravest first.
    pub findings: Vec<Finding>,
    /// What the ranks of an unfinished job are doing, or were last.
    pub states: Vec<RankGroup>,
    /// What could not be checked, and why.
    pub not_checked: Vec<String>,
}

impl Check {
    /// Whether any finding is an error.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }

    /// For how long every rank that has not ended has been waiting in MPI.
    pub fn standstill(&self) -> Option<Nanos> {
        let has_ended =
            |group: &&RankGroup| matches!(group.state, Doing::Finished | Doing::Dead | Doing::Exited);
        let live = self.states.iter().filter(|group| !has_ended(group));
        live.map(|group| group.state.is_waiting().then_some(group.quiet_ns)).min().flatten()
    }

    /// For how long the rank that has waited longest in MPI has.
    pub fn longest_wait(&self) -> Option<Nanos> {
        self.states.iter().filter(|group| group.state.is_waiting()).map(|group| group.for_ns).max()
    }
}

/// Checks a run, finished or not.
pub fn check(run: &Run, options: &Options) -> Check {
    let (mut found, mut not_checked) = (Collector::new(run), Vec::new());
    let is_unfinished = run.ranks.iter().any(|rank| rank.trace.ending != Ending::Finished);
    let scene = is_unfinished.then(|| Scene::of(run, options.opened));
    let is_long = run.event_count() > LONG;
    let is_summary = run.is_summary();
    let replays = match (&scene, options.depth) {
        (_, Depth::Present) => false,
        _ if is_summary => false,
        (Some(scene), Depth::Quick) if is_long => {
            !run.is_running() && !scene.diagnose(&mut Collector::new(run), &FxHashSet::default())
        }
        _ => true,
    };
    let tainted = if replays { check_past(&mut found, &mut not_checked) } else { FxHashSet::default() };
    if options.depth != Depth::Present {
        local::report_leaks_without_events(&mut found);
    }
    if is_summary && options.depth != Depth::Present {
        not_checked.push("All but hangs: MPITRACE_MODE=summary keeps no events.".into());
    } else if !replays && options.depth == Depth::Quick {
        not_checked.push("The job's past, since it is long. --full checks that too.".into());
    }
    let (mut hangs, mut states, mut suspicion) = (false, Vec::new(), None);
    if let Some(scene) = scene {
        hangs = scene.diagnose(&mut found, &tainted);
        local::report_exits(&scene.last_calls(), &mut found);
        states = scene.groups(&mut found);
        suspicion = if hangs { None } else { scene.but_for_threads() };
    }
    let (program, ranks, running, findings) =
        (run.program().into(), run.size, run.is_running(), found.finish());
    let check = Check {
        program,
        ranks,
        wall_ns: run.wall(),
        running,
        hangs,
        verdict: String::new(),
        findings,
        states,
        not_checked,
    };
    Check { verdict: verdict::of(&check, suspicion, replays), ..check }
}

/// Replays the run, and gives the communicators whose collectives are out of step.
fn check_past(found: &mut Collector<'_>, not_checked: &mut Vec<String>) -> FxHashSet<GlobalComm> {
    let mut replay = Replay::of(found, false);
    replay.close_gatherings();
    let (sends, _) = replay.settle(None);
    let unreceived = replay.report_unmatched(sends);
    replay.sift_cycles(&unreceived);
    replay.report_leaks();
    replay.report_truncations();

    let run = replay.run;
    if run.ranks.iter().any(replay::is_partial) || replay.players.iter().any(|player| player.gapped) {
        not_checked.push("The calls that are not in the trace, and so hidden deadlocks, races, unmatched messages and some leaks.".into());
    } else if run.ranks.len() < run.size as usize {
        not_checked.push("Races, and all that involves a rank without a trace.".into());
    } else if replay.races.blind && replay.races.histories.iter().any(|history| !history.choices.is_empty()) {
        not_checked.push("Races, from where the trace no longer shows the order of the calls.".into());
    } else if replay.races.overflowed {
        not_checked.push(format!(
            "Races on all but the first {} ranks that use wildcards.",
            replay.races.most_slots
        ));
    }
    replay.tainted
}

/// `rank 0 waits in MPI_Recv at a.c:3 for rank 1, which waits in ... for rank 0`.
fn cycle_in_words(run: &Run, cycle: &[CallRef]) -> String {
    const TOLD: usize = 3;
    let step = |(at, call): (usize, &CallRef)| {
        let is_request = call.action.is_some_and(|action| action.started().is_some())
            && call.function != trace_format::Function::Mprobe;
        format!(
            "waits {} {} for rank {}",
            if is_request { "on its" } else { "in" },
            call.phrase(run),
            cycle[(at + 1) % cycle.len()].rank
        )
    };
    let steps: Vec<_> = cycle
        .iter()
        .enumerate()
        .take(if cycle.len() > TOLD + 1 { TOLD } else { TOLD + 1 })
        .map(step)
        .collect();
    let rest = match steps.len() < cycle.len() {
        true => format!(", and so on round {}", units::plural(cycle.len() as u64, "rank")),
        false => String::new(),
    };
    format!("rank {} {}{rest}", cycle[0].rank, steps.join(", which "))
}
