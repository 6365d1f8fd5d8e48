//! Which kind of loss a run has, by the definitions of the POP centre of excellence.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use trace_base::order::Order;
use trace_base::units;
use trace_format::Nanos;
use trace_load::{Filter, Run};

use crate::mend::{self, Mend, Mended};
use crate::threads::{ParallelRegion, ThreadTime, Threads};
use crate::waits;

/// Shares from 0 to 1, of which `communication` is the product of the two here.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Factors {
    /// Those that need no replay. With OpenMP's threads, `parallel` is the useful share of all their time.
    #[serde(flatten)]
    pub measured: waits::Efficiency,
    /// The longest computation, over the run time on an ideal network.
    pub serialisation: f64,
    /// That run time, over the measured one.
    pub transfer: f64,
    /// The longest time of a rank in plain files, over the run time. It is among the losses of `transfer`.
    pub plain_files: f64,
    /// Whether `serialisation` and `transfer` can be told apart. Waiting that an imported archive does not show counts as transfer.
    #[serde(skip)]
    pub is_split_known: bool,
    /// Load balance times communication: the parallel efficiency of the threads that call MPI.
    pub mpi: f64,
    /// `parallel` over that. Threads that work during MPI's calls can make up for all of their idling, but no more.
    pub openmp: f64,
    /// How the time of all threads divides, if there are teams.
    pub thread_time: Option<ThreadTime>,
}

impl Factors {
    /// Of a replay whose first trial is the ideal network.
    pub(crate) fn of(run: &Run, mended: &Mended, threads: &Threads<'_>) -> Self {
        let measured = waits::Efficiency::of(&mended.computed, mended.wall);
        let ideal = if mended.wall > Nanos(0) { units::share(mended.walls[0].0, mended.wall.0) } else { 1.0 };
        let transfer = ideal.max(measured.communication).min(1.0);
        let serialisation = if transfer > 0.0 { measured.communication / transfer } else { 1.0 };
        let (mpi, thread_time) = (measured.parallel, threads.shares(mended));
        let parallel = thread_time.map_or(mpi, |time| time.useful);
        let openmp = if parallel < mpi { parallel / mpi } else { 1.0 };
        let measured = waits::Efficiency { parallel, ..measured };
        let in_files = mended.in_files.iter().max().map_or(0, |longest| longest.0);
        let plain_files = units::share(in_files, mended.wall.0).min(1.0);
        let is_split_known = !hides_waiting(run);
        Self { measured, serialisation, transfer, plain_files, is_split_known, mpi, openmp, thread_time }
    }
}

/// Whether a run comes from an archive that lacks records, so that waiting may pass for the time of a transfer.
pub(crate) fn hides_waiting(run: &Run) -> bool {
    run.ranks.iter().any(|rank| rank.is_imported() && rank.is_partial())
}

/// The efficiency of one run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunEfficiency {
    /// Where its trace is.
    pub folder: PathBuf,
    /// The program's name.
    pub program: String,
    /// How many ranks the answer is about.
    pub ranks: u32,
    /// The most threads of a rank that have been in OpenMP's teams at once, or 1.
    pub threads: u32,
    /// Whether a rank has further threads, whose idling the trace does not show.
    pub has_other_threads: bool,
    /// What the tracer has added to the run time. No other figure here includes it.
    pub tracer_ns: Nanos,
    /// The longest run time of a rank.
    pub wall_ns: Nanos,
    /// The same on a network with no latency and no limit on bandwidth.
    pub ideal_ns: Nanos,
    /// The computation of all the ranks and threads.
    pub computation_ns: Nanos,
    /// How well they use the run time.
    #[serde(flatten)]
    pub factors: Factors,
    /// The computation of the first run over this one's: of all ranks, or with weak scaling of each.
    pub computation_scaling: f64,
    /// That, times `parallel`.
    pub global: f64,
    /// The one with most idling first.
    pub parallel_regions: Vec<ParallelRegion>,
}

impl RunEfficiency {
    /// Of the part that `filter` keeps of a run whose clocks have been corrected.
    pub fn of(run: &Run, filter: &Filter) -> Result<Self> {
        let mended = mend::replay(run, filter, &[vec![&Mend::IdealNetwork]])?;
        let threads = Threads::of(run, filter);
        let factors = Factors::of(run, &mended, &threads);
        Ok(Self {
            folder: run.folder.clone(),
            program: run.program().into(),
            ranks: mended.computed.len() as u32,
            threads: threads.most(),
            has_other_threads: threads.has_others(),
            tracer_ns: mended.tracer,
            wall_ns: mended.wall,
            ideal_ns: mended.walls[0],
            computation_ns: threads.useful(&mended.computed),
            factors,
            computation_scaling: 1.0,
            global: factors.measured.parallel,
            parallel_regions: threads.regions(),
        })
    }
}

/// The answer of `efficiency`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Efficiencies {
    /// Whether the problem grows with the ranks.
    pub weak: bool,
    /// By rising number of ranks.
    pub runs: Vec<RunEfficiency>,
}

impl Efficiencies {
    /// Sets each run beside the one with the fewest ranks.
    pub fn compare(mut runs: Vec<RunEfficiency>, weak: bool) -> Self {
        runs.order_by_key(|run| (run.ranks, run.threads));
        let work =
            |run: &RunEfficiency| run.computation_ns.0 as f64 / if weak { run.ranks.into() } else { 1.0 };
        let first = runs.first().map_or(0.0, work);
        for run in runs.iter_mut().filter(|run| work(run) > 0.0) {
            run.computation_scaling = first / work(run);
            run.global *= run.computation_scaling;
        }
        Self { weak, runs }
    }
}
