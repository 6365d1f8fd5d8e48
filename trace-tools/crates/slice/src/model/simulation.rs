//! The steps of `simulate`: run the skeleton under the tracer, and replay its trace on the virtual clock.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use trace_base::atomic_file::OutputFolder;
use trace_base::progress::Task;
use trace_format::RankTrace;
use trace_launch::Launch;
use trace_load::{Choice, Run, SIMULATED_RUN};
use trace_predict::{Cluster, Simulated, Variation, replay_skeleton};

use super::skeleton::Skeleton;
use crate::probes::{self, Report, Stretch};
use crate::summary::{Line, NoteKind, as_text};
use crate::trial::Trial;
use crate::workspace::scratch_in;

/// A number of ranks, or the work of a part, is far from those learnt if it is over so many times as large or small.
const FAR: f64 = 8.0;
/// The arrays of a part may have outgrown a cache if it does so many times the work in a visit.
const GROWN: f64 = 1.5;
/// A part is worth a warning if it has this share of the computation.
const NOTABLE: f64 = 0.1;

/// What lets a launcher start more ranks than there are cores, and has them yield while they wait.
const OVERSUBSCRIBING: [(&str, &str); 4] = [
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("I_MPI_WAIT_MODE", "1"),
];

/// What to simulate.
pub struct SimulationRequest<'a> {
    /// The folder that `model` wrote.
    pub model: &'a Path,
    /// The command for the run.
    pub trial: &'a Trial,
    /// What it is imagined to run on.
    pub cluster: Cluster,
    /// The folder for the trace, if it is not to be in the model's.
    pub output: Option<&'a Path>,
}

/// A run that never happened.
#[derive(Serialize)]
pub struct Simulation {
    /// Its times.
    #[serde(flatten)]
    pub run: Simulated,
    /// Its trace.
    #[serde(serialize_with = "as_text")]
    pub trace: PathBuf,
    /// The ranks of each run that the model was learnt from.
    pub learnt_ranks: Vec<u32>,
    /// How far the model was from those runs.
    pub fit_error: f64,
    /// How many times as long computation takes because ranks share a node, if `model` could measure that.
    pub crowding: Option<f64>,
    /// The parts of the computation, the longest first.
    pub parts: Vec<SimulatedPart>,
    /// Why the prediction may be off.
    #[serde(skip)]
    pub doubts: Vec<Doubt>,
}

/// A part of the program in a simulated run.
#[derive(Serialize)]
pub struct SimulatedPart {
    /// Where it starts.
    #[serde(flatten)]
    pub at: Line,
    /// Its time, as a mean over the ranks.
    pub time_ns: u64,
    /// Its share of the computation.
    pub share: f64,
    /// Whether its cost, or some of its work, is not known for this size.
    pub guess: bool,
    /// How many times as much it does in one visit as in the nearest run that was learnt from.
    pub size_ratio: Option<f64>,
    #[serde(skip)]
    uses_arrays: bool,
}

/// A reason not to trust a simulation.
pub enum Doubt {
    /// The number of ranks is far from those learnt.
    FarRanks,
    /// A part does so many times the work in one visit.
    FarSize(Line, f64),
    /// A part goes through its arrays with so many times the work in one visit.
    GrownData(Line, f64),
    /// The unedited program could not be timed.
    Disturbed,
    /// So large a share of the computation is guessed.
    Guessed(f64),
    /// A caveat of the skeleton.
    Skeleton(NoteKind, Line),
}

/// Runs the skeleton, and writes the trace of the run that it stands for.
pub fn simulate(request: &SimulationRequest) -> Result<Simulation> {
    let skeleton = Skeleton::open(request.model)?;
    let reserve = |path: &Path| OutputFolder::create(path, true, is_simulation);
    let given = request.output.map(reserve).transpose()?;
    let scratch = scratch_in(request.model)?;
    let (program, traces) =
        (request.model.join(&skeleton.program).canonicalize()?, scratch.path().join("traces"));
    let prepare = |launch: Launch| {
        let unset = OVERSUBSCRIBING.iter().filter(|(name, _)| std::env::var_os(name).is_none());
        let launch = unset.fold(launch, |launch, (name, value)| launch.env(name, value));
        launch.env("MPITRACE_REGIONS", "").env("MPITRACE_EXCLUDE_REGIONS", "").traced(&traces)
    };
    let task = Task::new("Running the skeleton", 1);
    let reports = probes::run(request.trial, &program, scratch.path(), request.model, prepare)
        .with_context(|| format!("cannot simulate `{}`", request.trial))?;
    drop(task);
    let run = Run::open(&traces, &Choice::default())?;
    ensure!(
        run.is_complete() && run.size as usize == reports.len(),
        "the skeleton did not run as one whole job. Is the launcher that of the MPI which built the model?\n{}",
        run.warnings().join("\n")
    );
    let trace = request.output.map_or_else(|| request.model.join(format!("on-{}", run.size)), Path::to_owned);
    let folder = given.map_or_else(|| reserve(&trace), Ok)?;
    let on_node = run.size.min(request.cluster.ranks_per_node);
    let crowding = skeleton.crowding.map(|crowding| crowding.slowdown(on_node));
    let speed = request.cluster.speed() / crowding.unwrap_or(1.0);
    let variation = Variation::new(&skeleton.timings);
    let run = folder
        .write(|folder| replay_skeleton(&run, &request.cluster, speed, &variation, scratch.path(), folder))?;

    let parts = parts(&skeleton, &reports, speed);
    let doubts = doubts(&skeleton, run.ranks, &parts);
    Ok(Simulation {
        run,
        trace,
        learnt_ranks: skeleton.runs,
        fit_error: skeleton.fit_error,
        crowding,
        parts,
        doubts,
    })
}

fn is_simulation(folder: &Path) -> bool {
    let is_simulated = |entry: std::fs::DirEntry| {
        RankTrace::header_of(&entry.path()).is_ok_and(|header| header.run_key == SIMULATED_RUN)
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().all(is_simulated)
}

/// How many times as large as the nearest of `least..=most` a value is.
fn beyond(value: f64, (least, most): (f64, f64)) -> f64 {
    value / value.max(least).min(most)
}

fn parts(skeleton: &Skeleton, reports: &[Report], speed: f64) -> Vec<SimulatedPart> {
    let sum = |number: usize| {
        let stretches = reports.iter().filter_map(|rank| rank.parts.get(&number)).flatten();
        Stretch::sum(&stretches.copied().collect::<Vec<_>>())
    };
    let whole: f64 = (0..=skeleton.parts.len()).map(|number| sum(number).time).sum();
    let visited = skeleton.parts.iter().zip((1..).map(sum)).filter(|(_, sum)| sum.time > 0.0);
    let mut parts: Vec<_> = visited
        .map(|(part, sum)| SimulatedPart {
            at: part.at.clone(),
            time_ns: (sum.time / speed / reports.len() as f64) as u64,
            share: sum.time / whole,
            guess: part.guess || part.work_of_visit.is_none(),
            size_ratio: part.work_of_visit.map(|learnt| beyond(sum.work / sum.visits, learnt)),
            uses_arrays: part.uses_arrays,
        })
        .collect();
    parts.sort_by_key(|part| Reverse(part.time_ns));
    parts
}

/// Names the longest of the parts whose arrays have grown, if together they are notable.
fn grown_data(parts: &[SimulatedPart]) -> Option<Doubt> {
    let grown = || parts.iter().filter(|part| part.uses_arrays && part.size_ratio >= Some(GROWN));
    let (longest, share) = (grown().next()?, grown().map(|part| part.share).sum::<f64>());
    (share >= NOTABLE).then_some(Doubt::GrownData(longest.at.clone(), longest.size_ratio?))
}

fn doubts(skeleton: &Skeleton, ranks: u32, parts: &[SimulatedPart]) -> Vec<Doubt> {
    let is_far = |ratio: &f64| !(1.0 / FAR..=FAR).contains(ratio);
    let learnt = skeleton.runs.iter().map(|&ranks| f64::from(ranks));
    let learnt = learnt.clone().reduce(f64::min).zip(learnt.reduce(f64::max));
    let mut doubts =
        Vec::from_iter(learnt.map(|it| beyond(ranks.into(), it)).filter(is_far).map(|_| Doubt::FarRanks));
    for part in parts.iter().filter(|part| part.share >= NOTABLE) {
        doubts.extend(part.size_ratio.filter(is_far).map(|ratio| Doubt::FarSize(part.at.clone(), ratio)));
    }
    if !doubts.iter().any(|doubt| matches!(doubt, Doubt::FarSize(_, ratio) if *ratio > 1.0)) {
        doubts.extend(grown_data(parts));
    }
    doubts.extend(skeleton.disturbed.then_some(Doubt::Disturbed));
    let guessed: f64 = parts.iter().filter(|part| part.guess).map(|part| part.share).sum();
    doubts.extend((guessed >= NOTABLE).then_some(Doubt::Guessed(guessed)));
    doubts.extend(skeleton.notes.iter().map(|(kind, at)| Doubt::Skeleton(*kind, at.clone())));
    doubts
}
