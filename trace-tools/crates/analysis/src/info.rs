//! What a trace holds, and how far each rank got.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use trace_base::order::Order;
use trace_base::units::RankSet;
use trace_format::file::Ending;
use trace_format::sums::totals::Totals;
use trace_format::{Bytes, Event, Nanos, Retention, WorldRank};
use trace_load::symbols::{Call, Location};
use trace_load::{Filter, Rank, Run, RunSummary, runs};

use crate::own_cost::TracerCost;
use crate::paths::{self, Cache, CutPaths};
use crate::recorded::{Recorded, recorded};
use crate::totals::{self, Headline, Merge};

/// The answer of `info`.
#[derive(Clone, Debug, Serialize)]
pub struct Info {
    /// The run.
    #[serde(flatten)]
    pub headline: Headline,
    /// The ranks without a readable file.
    #[serde(serialize_with = "each_rank")]
    pub missing_ranks: RankSet,
    /// Whether every rank is there, finished MPI and is undamaged.
    pub complete: bool,
    /// Whether `simulate` wrote it.
    pub simulated: bool,
    /// How many runs the folder holds.
    pub runs: usize,
    /// Which of them this is, from 1.
    pub run: usize,
    /// The MPI library.
    pub mpi: String,
    /// The finished MPI calls of all ranks.
    pub calls: u64,
    /// Whether it was recorded in summary mode.
    pub totals_only: bool,
    /// From when it has all its events, if it has only totals of earlier ones.
    pub events_since_ns: Option<Nanos>,
    /// The size of the run's files.
    pub trace_bytes: Bytes,
    /// The same without the rings of ranks that have not finished.
    pub file_bytes: Bytes,
    /// The lowest rank's command line.
    pub command: Vec<String>,
    /// When the run began, since 1970.
    pub started_ns: Nanos,
    /// The batch system's name for the job.
    pub job: Option<String>,
    /// Slurm's step.
    pub step: Option<u32>,
    /// Who ran it.
    pub user: Option<String>,
    /// Each program, in the order of their lowest ranks.
    pub programs: Vec<Program>,
    /// The hosts, in the order of their lowest ranks.
    pub hosts: Vec<String>,
    /// The lowest rank's `MPITRACE_*` settings.
    pub settings: BTreeMap<String, String>,
    /// The accelerator libraries that were loaded, whose work is not in the trace.
    pub accelerators: Vec<String>,
    /// How long threads waited for room in their rings, summed.
    pub stalled_ns: Nanos,
    /// What the tracer has cost a rank, if the trace says.
    pub tracer: Option<TracerCost>,
    /// The call paths that lack their outer frames, by the reason.
    pub cut_paths: Vec<CutPaths>,
    /// How the tracer's caches did, if the trace says.
    pub cache: Option<Cache>,
    /// What the tracer's options added or left out, and what makes the trace large.
    #[serde(flatten)]
    pub recorded: Recorded,
    /// The folder's runs, oldest first.
    pub all_runs: Vec<RunSummary>,
    /// Each rank that has a file.
    pub progress: Vec<Progress>,
}

/// One of the programs of a run.
#[derive(Clone, Debug, Serialize)]
pub struct Program {
    /// Its file name.
    pub program: String,
    /// The ranks that run it.
    pub ranks: RankSet,
}

/// How far one rank got.
#[derive(Clone, Debug, Serialize)]
pub struct Progress {
    /// The rank.
    pub rank: WorldRank,
    /// Its host.
    pub host: String,
    /// `finished`, `running`, `aborted`, `exited`, `died` or `stopped`.
    pub state: &'static str,
    /// Its finished MPI calls.
    pub calls: u64,
    /// Its run time.
    pub run_ns: Nanos,
    /// The last moment that its trace knows of.
    pub last_heard_ns: Nanos,
    /// The call that it was in then: of several, the innermost of the thread that has waited longest.
    pub in_call: Option<&'static str>,
    /// How long it had been in that call.
    pub in_call_ns: Option<Nanos>,
    /// The last call that returned, if the rank did not finish.
    pub last_call: Option<&'static str>,
    /// The site of `in_call`, or else of `last_call`.
    pub site: Option<Arc<Location>>,
    /// That call with its path.
    #[serde(flatten, serialize_with = "Call::serialize_path")]
    pub call: Option<Call>,
    /// Whether its last events, those since its last write, may be missing.
    pub tail_unknown: bool,
    /// Its file.
    pub file: String,
    /// What is wrong with that file.
    pub damage: Vec<String>,
}

fn each_rank<S: Serializer>(ranks: &RankSet, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(ranks.iter())
}

impl Merge for Vec<Progress> {
    fn merge(mut self, other: Self) -> Self {
        self.extend(other);
        self
    }
}

/// Reads the whole run, and so finds all its damage.
pub fn info(run: &Run) -> Info {
    let add = |ranks: &mut Vec<_>, rank: &Rank, totals: &Totals| ranks.push(progress(run, rank, totals));
    let progress = totals::fold(run, &Filter::default(), Vec::new, add);
    let header = run.header();
    let summary = &run.runs[run.index];
    let traces = run.ranks.iter().map(|rank| &rank.trace);
    let accelerators = traces.clone().flat_map(|trace| trace.state.accelerators.iter().cloned());
    let calls = progress.iter().fold(0, |sum, rank| rank.calls.saturating_add(sum));
    Info {
        headline: Headline::of(run),
        missing_ranks: run.missing_ranks(),
        complete: run.is_complete(),
        simulated: run.is_simulated(),
        runs: run.runs.len(),
        run: summary.run,
        mpi: header.mpi.clone(),
        calls,
        totals_only: run.is_summary(),
        events_since_ns: run.events_since().filter(|_| !run.is_summary()),
        trace_bytes: traces.clone().map(|trace| trace.size).sum(),
        file_bytes: run.ranks.iter().map(Rank::file_size).sum(),
        command: header.command.clone(),
        started_ns: summary.started_ns,
        job: summary.job.clone(),
        step: summary.step,
        user: summary.user.clone(),
        programs: programs(run),
        hosts: run.hosts.clone(),
        settings: header.settings.clone(),
        accelerators: std::collections::BTreeSet::from_iter(accelerators).into_iter().collect(),
        stalled_ns: traces.map(|trace| trace.state.stalled).sum(),
        tracer: TracerCost::of(run),
        cut_paths: paths::cut_paths(run),
        cache: paths::cache(run, calls),
        recorded: recorded(run),
        all_runs: run.runs.to_vec(),
        progress,
    }
}

fn programs(run: &Run) -> Vec<Program> {
    let mut ranks = BTreeMap::<&str, Vec<WorldRank>>::new();
    for rank in &run.ranks {
        ranks.entry(runs::program(&rank.trace.header)).or_default().push(rank.id());
    }
    let mut programs = Vec::from_iter(ranks);
    programs.order_by_key(|(_, ranks)| ranks[0]);
    let program =
        |(name, ranks): (&str, Vec<_>)| Program { program: name.into(), ranks: RankSet::from_iter(ranks) };
    programs.into_iter().map(program).collect()
}

/// Reads what the totals did not need, so that its damage is noted too.
fn read_the_rest(rank: &Rank) {
    let trace = &rank.trace;
    trace.checkpoints.iter().for_each(|checkpoint| _ = rank.read_checkpoint(checkpoint));
    if trace.header.retention != Retention::Everything {
        trace.blocks.iter().for_each(|block| _ = rank.read(block));
    }
}

fn progress(run: &Run, rank: &Rank, totals: &Totals) -> Progress {
    read_the_rest(rank);
    let trace = &rank.trace;
    let oldest = rank.open_calls().min_by_key(|call| call.start);
    let open =
        rank.open_calls().filter(|call| Some(call.thread) == oldest.map(|oldest| oldest.thread)).last();
    let newest = trace.blocks.iter().max_by_key(|block| (block.summary.end, block.summary.first_event));
    let block = newest.filter(|_| trace.ending != Ending::Finished).and_then(|block| rank.read(block));
    let events = block.iter().flat_map(|block| block.events(rank.timebase));
    let last = events.filter(|event| event.shape.function.is_mpi()).max_by_key(|event| event.end);
    let name = |event: Event<'_>| event.shape.function.name();
    let calls = totals.calls.iter().filter(|(call, _)| call.function.is_mpi());
    let call = open.or(last).map(|event| run.call(rank, event.shape.function, event.shape.site));
    Progress {
        rank: rank.id(),
        host: trace.header.host.clone(),
        state: trace.ending.name(),
        calls: calls.fold(0, |sum, (_, sums)| sums.calls.saturating_add(sum)),
        run_ns: rank.duration(),
        last_heard_ns: rank.last_heard(),
        in_call: open.map(name),
        in_call_ns: open.map(|call| call.time),
        last_call: last.map(name),
        site: call.as_ref().map(|call| call.path.site.clone()),
        call,
        tail_unknown: trace.tail_unknown,
        file: trace.path.display().to_string(),
        damage: rank.problems().iter().map(|problem| problem.loss.to_string()).collect(),
    }
}
