//! What the threads of OpenMP's teams do with their time.
//!
//! The tracer sums each thread's work in each parallel region. A rank has as many threads as have ever been in teams
//! at once, and each of them idles whenever it does not work.

mod over_time;
mod rank;
mod serial;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use over_time::idle_shares;
pub(crate) use rank::RankThreads;
use rayon::prelude::*;
use serde::Serialize;
pub use serial::SerialCode;
use trace_base::order::Order;
use trace_base::units;
use trace_format::Nanos;
use trace_load::symbols::Call;
use trace_load::{Filter, Rank, Run};

use crate::mend::Mended;
use crate::processors;
use crate::waits::within_kept_events;

/// What stands for a parallel region where a call has its MPI function.
pub const PARALLEL: &str = "omp parallel";

/// How the time of all threads divides. As shares, the parts add up to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ThreadTime {
    /// Work outside MPI.
    pub useful: f64,
    /// In MPI's calls, or after the rank's end.
    pub in_mpi: f64,
    /// Idle while another thread of the rank is in MPI.
    pub idle_in_mpi: f64,
    /// Idle while one thread computes outside parallel regions.
    pub idle_in_serial_code: f64,
    /// Idle within parallel regions: at barriers and critical sections, in the runtime, or left out of a smaller team.
    pub idle_in_regions: f64,
    /// In plain files, where those are recorded.
    pub in_files: f64,
    /// Idle while one thread is in plain files outside parallel regions.
    pub idle_in_files: f64,
}

impl ThreadTime {
    /// The parts, in the order of the fields.
    pub fn parts(self) -> [f64; 7] {
        let Self {
            useful,
            in_mpi,
            idle_in_mpi,
            idle_in_serial_code,
            idle_in_regions,
            in_files,
            idle_in_files,
        } = self;
        [useful, in_mpi, idle_in_mpi, idle_in_serial_code, idle_in_regions, in_files, idle_in_files]
    }

    fn of_parts(parts: [f64; 7]) -> Self {
        let [useful, in_mpi, idle_in_mpi, idle_in_serial_code, idle_in_regions, in_files, idle_in_files] =
            parts;
        Self { useful, in_mpi, idle_in_mpi, idle_in_serial_code, idle_in_regions, in_files, idle_in_files }
    }
}

/// One parallel region on one call path. Times are summed over ranks and threads.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ParallelRegion {
    /// Its site is the start of its body.
    #[serde(flatten)]
    pub place: Call,
    /// How often it was opened.
    pub visits: u64,
    /// Its largest team.
    pub threads: u32,
    /// From its forks to its joins, counted once for a team.
    pub time_ns: Nanos,
    /// The threads' time in its body and tasks, outside MPI and plain files.
    pub work_ns: Nanos,
    /// Their time in plain files.
    pub files_ns: Nanos,
    /// Their time in MPI.
    pub mpi_ns: Nanos,
    /// The time that they idle while another is in MPI.
    pub idle_in_mpi_ns: Nanos,
    /// The rest of their idle time.
    pub idle_ns: Nanos,
    /// `work_ns`, `files_ns` and `mpi_ns` by the threads' numbers. For the rest of `time_ns` a thread idles.
    pub busy_ns: BTreeMap<u32, Nanos>,
}

impl ParallelRegion {
    fn add(&mut self, more: &Self) {
        self.visits = self.visits.saturating_add(more.visits);
        self.threads = self.threads.max(more.threads);
        self.time_ns += more.time_ns;
        self.work_ns += more.work_ns;
        self.files_ns += more.files_ns;
        self.mpi_ns += more.mpi_ns;
        self.idle_in_mpi_ns += more.idle_in_mpi_ns;
        self.idle_ns += more.idle_ns;
        more.busy_ns.iter().for_each(|(&thread, &time)| *self.busy_ns.entry(thread).or_default() += time);
    }

    /// The share of the threads' time in it that they idle for a reason of their own.
    pub fn idle_share(&self) -> f64 {
        units::share(
            self.idle_ns.0,
            (self.work_ns + self.files_ns + self.mpi_ns + self.idle_in_mpi_ns + self.idle_ns).0,
        )
    }

    /// The regions with the same place as one each, the one with most idling first.
    fn merged<'a>(regions: impl Iterator<Item = &'a Self>) -> Vec<Self> {
        let mut merged = BTreeMap::<&Call, Self>::new();
        for region in regions {
            merged.entry(&region.place).and_modify(|sum| sum.add(region)).or_insert_with(|| region.clone());
        }
        let mut merged = Vec::from_iter(merged.into_values());
        merged.order_by_key(|region| Reverse(region.idle_ns));
        merged
    }
}

/// How many threads a rank has, and its parallel regions.
pub fn of_rank(run: &Run, rank: &Rank, filter: &Filter) -> (u32, Vec<ParallelRegion>) {
    let RankThreads { threads, regions, .. } = RankThreads::of(run, rank, filter);
    (threads, regions)
}

/// The threads of the ranks that a filter keeps.
pub(crate) struct Threads<'a> {
    pub ranks: Vec<RankThreads<'a>>,
}

impl<'a> Threads<'a> {
    /// Only the events of ranks that have teams are read.
    pub fn of(run: &'a Run, filter: &Filter) -> Self {
        let (filter, ranks) = (&within_kept_events(run, filter), Vec::from_iter(filter.kept_ranks(run)));
        Self { ranks: ranks.into_par_iter().map(|rank: &Rank| RankThreads::of(run, rank, filter)).collect() }
    }

    /// The most threads of a rank.
    pub fn most(&self) -> u32 {
        self.ranks.iter().map(|rank| rank.threads).max().unwrap_or(1)
    }

    /// Whether a rank has further threads, whose idling the trace does not show.
    pub fn has_others(&self) -> bool {
        self.ranks.iter().any(|own| processors::has_more_threads_than(own.rank, own.threads))
    }

    /// The shares of their time in a run, unless each rank has one thread.
    pub fn shares(&self, run: &Mended) -> Option<ThreadTime> {
        let ranks = self.ranks.iter().zip(&run.computed).zip(&run.in_files);
        let times =
            ranks.map(|((rank, &computed), &in_files)| rank.time(computed, in_files, run.wall).parts());
        let sums = times.fold([0.0; 7], |sums, more| std::array::from_fn(|part| sums[part] + more[part]));
        let whole: f64 = sums.iter().sum();
        (self.most() > 1 && whole > 0.0).then(|| ThreadTime::of_parts(sums.map(|part| part / whole)))
    }

    /// The useful time of them all. Each rank has `computed` for so long while none of its threads was in MPI.
    pub fn useful(&self, computed: &[Nanos]) -> Nanos {
        self.ranks.iter().zip(computed).map(|(rank, &computed)| rank.useful(computed)).sum()
    }

    /// The parallel regions of all the ranks, the one with most idling first.
    pub fn regions(&self) -> Vec<ParallelRegion> {
        ParallelRegion::merged(self.ranks.iter().flat_map(|rank| &rank.regions))
    }
}
