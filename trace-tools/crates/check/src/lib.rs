//! Is the program wrong, and why does it hang?
//!
//! `hang` looks at where the ranks of an unfinished job stand. `conclusion` replays the whole run, and shows it
//! to the checks of messages, collectives, hidden deadlocks and races, and to the `inspectors` of single ranks.
//! All report to one `collector`, which makes one finding of each cause. What the trace leaves open is no finding.

mod agreement;
mod arguments;
mod balance;
mod call_ref;
mod collectives;
mod collector;
mod conclusion;
mod cycles;
mod exits;
mod fault;
mod finding;
mod gathering;
mod hang;
mod hidden;
mod inspector;
mod inspectors;
mod kind;
mod leftovers;
mod matches;
mod messages;
mod near_miss;
mod not_checked;
mod occupancy;
mod one_sided;
mod outcome;
mod past;
mod precedence;
mod races;
mod refusals;
mod replay;
mod request_leaks;
mod rounds;
mod shutdown;
mod signature;
mod stamp;
mod starving;
mod threads;
mod vector_clock;

use std::collections::BTreeSet;
use std::time::SystemTime;

use anyhow::Result;
use rustc_hash::FxHashSet;
use trace_base::units::RankSet;
use trace_format::Nanos;
use trace_format::file::Ending;
use trace_load::Run;
use trace_load::exchange::{Exchange, InMemory};

pub use arguments::{Amount, Argument, Party};
use collector::Collector;
pub use fault::{Deadlock, Disagreement, EarlyEnd, Fate, Fault, Hoard, Knot, Mismatch, WrongCall};
pub use finding::{Call, Finding, Link, LinkKind};
use hang::Scene;
pub use hang::{Branch, Doing, RankGroup, may_have_waited};
pub use kind::{Kind, Severity};
pub use matches::{Match, Matches, Rival};
pub use not_checked::NotChecked;
pub use one_sided::{Clash, Excuse, Limit, OneSided};
pub use outcome::{Decision, Incomplete, Outcome};
use past::Past;
pub use threads::Threading;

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
#[derive(Clone, Debug)]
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
    /// The deadlock that there is unless another thread of these ranks calls MPI.
    pub but_for_threads: Option<(RankSet, Finding)>,
    /// Whether the past was checked, and not only where the ranks stand.
    pub replayed: bool,
    /// What is wrong, gravest first.
    pub findings: Vec<Finding>,
    /// What the ranks of an unfinished job are doing, or were last.
    pub states: Vec<RankGroup>,
    /// Their stacks, merged.
    pub stacks: Vec<Branch>,
    /// The ranks without a trace.
    pub missing_ranks: RankSet,
    /// What could not be checked, and why.
    pub not_checked: BTreeSet<NotChecked>,
}

impl Check {
    /// Whether any finding is an error.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.kind.severity() == Severity::Error)
    }

    /// Whether there is an error, or the program has given up for a reason of its own.
    pub fn is_failure(&self) -> bool {
        self.has_errors() || self.findings.iter().any(|finding| finding.kind == Kind::Aborted)
    }

    /// For how long every rank that has not ended has been waiting in MPI.
    pub fn standstill(&self) -> Option<Nanos> {
        let has_ended =
            |group: &&RankGroup| matches!(group.state, Doing::Finished | Doing::Dead | Doing::Exited);
        let live = self.states.iter().filter(|group| !has_ended(group));
        live.map(|group| group.state.is_waiting().then_some(group.quiet_ns)).min().flatten()
    }

    /// Whether some rank only polls. Its loop may have a time limit of its own.
    pub fn has_polling_ranks(&self) -> bool {
        self.states.iter().any(|group| group.state == Doing::Polling)
    }

    /// For how long the rank that has waited longest in MPI has.
    pub fn longest_wait(&self) -> Option<Nanos> {
        self.states.iter().filter(|group| group.state.is_waiting()).map(|group| group.for_ns).max()
    }
}

/// Checks a run, finished or not.
pub fn check(run: &Run, options: &Options) -> Check {
    let threads = InMemory::workers_for(run.ranks.len());
    let first = InMemory::spread(threads, |exchange| check_shared(run, options, exchange)).swap_remove(0);
    first.ok().flatten().expect("threads fail only by panics, and the first gets the answer")
}

/// [`check`] for one of several workers. They share the replay, and the first does the rest and gets the answer.
/// For that it needs the files of all ranks.
pub fn check_shared(run: &Run, options: &Options, exchange: &mut dyn Exchange) -> Result<Option<Check>> {
    let (mut found, is_first) = (Collector::new(run), exchange.worker() == 0);
    let is_unfinished = run.ranks.iter().any(|rank| rank.trace.ending != Ending::Finished);
    let scene = (is_first && is_unfinished).then(|| Scene::of(run, options.opened));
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
    let replays = exchange.allgather(replays)?[0];
    let past = if replays { Past::of(&mut found, false, exchange)? } else { None };
    let (tainted, mut not_checked) = match past {
        _ if !is_first => return Ok(None),
        Some((mut past, cycles)) => {
            past.conclude(&cycles, &mut found);
            (std::mem::take(&mut past.tainted), past.not_checked())
        }
        None if options.depth == Depth::Present => Default::default(),
        None if is_summary => (FxHashSet::default(), [NotChecked::Summary].into()),
        None => (FxHashSet::default(), [NotChecked::LongPast].into()),
    };
    if options.depth != Depth::Present {
        request_leaks::report_from_checkpoints(&mut found);
        not_checked.extend(not_checked::of(run));
    }
    let hangs = scene.as_ref().is_some_and(|scene| scene.diagnose(&mut found, &tainted));
    hang::drift::trace_back(&mut found);
    let (mut states, mut stacks, mut but_for_threads) = (Vec::new(), Vec::new(), None);
    if let Some(scene) = &scene {
        exits::report(&scene.last_calls(), &mut found);
    }
    refusals::report(&mut found);
    if let Some(scene) = scene {
        hang::early_end::report(&scene, &mut found);
        (states, stacks) = (hang::groups(&scene, &mut found), hang::stack_tree(&scene));
        but_for_threads = if hangs { None } else { scene.but_for_threads() };
    }
    precedence::apply(&mut found);
    Ok(Some(Check {
        program: run.program().into(),
        ranks: run.size,
        wall_ns: run.wall(),
        running: run.is_running(),
        hangs,
        but_for_threads,
        replayed: replays,
        findings: found.finish(),
        states,
        stacks,
        missing_ranks: run.missing_ranks(),
        not_checked,
    }))
}
