//! A row for each run under some folders, and the time that users and programs lose in MPI.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Serialize;
use trace_base::order::Order;
use trace_base::progress::Task;
use trace_base::units;
use trace_format::file::Ending;
use trace_format::{Bytes, Nanos};
use trace_load::folder::{Found, TraceFolder};
use trace_load::runs::{Catalogue, claims};
use trace_load::{Filter, Pattern, Run};

use crate::profile::{Key, Profile, profile};
use crate::resources::{Node, Used};

/// Which runs to list. An empty list leaves none out.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Globs of the users who ran them.
    pub users: Vec<Pattern>,
    /// Globs of their programs' file names.
    pub programs: Vec<Pattern>,
    /// As `--job` takes them.
    pub jobs: Vec<String>,
}

/// The answer of `jobs`. Each list has the most time in MPI first.
#[derive(Clone, Debug, Serialize)]
pub struct Jobs {
    /// The sums over all the runs.
    pub total: Usage,
    /// The runs.
    pub jobs: Vec<Job>,
    /// The sums for each user.
    pub users: Vec<Group>,
    /// The sums for each program.
    pub programs: Vec<Group>,
    /// What could not be read.
    pub skipped: Vec<Skipped>,
}

/// One run.
#[derive(Clone, Debug, Serialize)]
pub struct Job {
    /// The batch system's name for its job.
    pub job: Option<String>,
    /// Slurm's step.
    pub step: Option<u32>,
    /// Who ran it, if the trace says.
    pub user: Option<String>,
    /// The file name of its program.
    pub program: String,
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// The number of its hosts.
    pub hosts: usize,
    /// Whether every rank is there, finished MPI, and was read without damage.
    pub complete: bool,
    /// `finished`, or the most telling state of a rank that has not, as `info` names it.
    pub state: &'static str,
    /// When it began, since 1970.
    pub started_ns: Nanos,
    /// The longest run time of a rank.
    pub wall_ns: Nanos,
    /// The run times of its ranks, summed.
    pub core_seconds: f64,
    /// The part of that in MPI.
    pub mpi_core_seconds: f64,
    /// The same as a share.
    pub mpi_share: f64,
    /// The highest peak of a rank's resident memory.
    pub peak_memory_bytes: Option<Bytes>,
    /// The page faults of all its ranks.
    pub page_faults: Option<u64>,
    /// What they have read from storage.
    pub storage_read_bytes: Option<Bytes>,
    /// What they have written to it.
    pub storage_written_bytes: Option<Bytes>,
    /// The energy of its nodes, if that was measured.
    pub energy_joules: Option<f64>,
    /// Its trace folder.
    pub folder: String,
    /// What `--run` takes for it there.
    pub run: usize,
}

/// Sums over runs. They are in seconds, since a large machine's day overflows 64 bits of nanoseconds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    /// How many runs.
    pub runs: u64,
    /// The run times of their ranks.
    pub core_seconds: f64,
    /// The part of that in MPI.
    pub mpi_core_seconds: f64,
}

/// The runs of one user or program.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// The user or program.
    pub name: String,
    /// The sums.
    #[serde(flatten)]
    pub usage: Usage,
}

/// A folder, or one run in it, that has no row.
#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    /// Where it is.
    pub folder: String,
    /// The error that reading it gave.
    pub reason: String,
}

impl Usage {
    fn add(&mut self, job: &Job) {
        self.runs += 1;
        self.core_seconds += job.core_seconds;
        self.mpi_core_seconds += job.mpi_core_seconds;
    }

    /// The share of the time that went to MPI.
    pub fn mpi_share(&self) -> f64 {
        if self.core_seconds > 0.0 { self.mpi_core_seconds / self.core_seconds } else { 0.0 }
    }
}

impl Selection {
    fn keeps(&self, catalogue: &Catalogue, index: usize) -> bool {
        let run = &catalogue.runs[index];
        let admits = |patterns: &[Pattern], name: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(name))
        };
        admits(&self.users, run.user.as_deref().unwrap_or_default())
            && [&*run.program]
                .into_iter()
                .chain(run.program.split('+'))
                .any(|name| admits(&self.programs, name))
            && (self.jobs.is_empty() || self.jobs.iter().any(|job| catalogue.is_of_job(index, job)))
    }
}

/// Reads the totals of each selected run. `filter` says which calls count as time in MPI.
pub fn jobs(found: Found, selection: &Selection, filter: &Filter) -> Jobs {
    let files = found.folders.iter().map(|folder| folder.files.len() as u64).sum();
    let (_task, progress) = Task::with_own_count("Reading jobs", files);
    let read = |folder: &TraceFolder| {
        let rows = rows_of(folder, selection, filter);
        progress.advance(folder.files.len() as u64);
        rows
    };
    let rows: Vec<Result<Job, Skipped>> = found.folders.par_iter().flat_map_iter(read).collect();

    let mut skipped: Vec<_> = found.unreadable.iter().map(|(folder, why)| skip(folder, why)).collect();
    let mut jobs: Vec<Job> =
        rows.into_iter().filter_map(|row| row.map_err(|row| skipped.push(row)).ok()).collect();
    jobs.order_by(|a, b| b.mpi_core_seconds.total_cmp(&a.mpi_core_seconds));
    let mut total = Usage::default();
    jobs.iter().for_each(|job| total.add(job));
    Jobs {
        total,
        users: groups(&jobs, |job| job.user.as_deref().unwrap_or("unknown")),
        programs: groups(&jobs, |job| &job.program),
        jobs,
        skipped,
    }
}

fn skip(folder: &Path, reason: impl std::fmt::Display) -> Skipped {
    Skipped { folder: folder.display().to_string(), reason: format!("{reason:#}") }
}

fn rows_of(folder: &TraceFolder, selection: &Selection, filter: &Filter) -> Vec<Result<Job, Skipped>> {
    let catalogue = match Catalogue::new(claims(&folder.files)) {
        Ok(catalogue) => catalogue,
        Err(error) => return vec![Err(skip(&folder.path, error))],
    };
    let row = |index: usize| {
        let job = Run::open_chosen(&folder.path, catalogue.pick(index)).and_then(|run| job(&run, filter));
        job.map_err(|error| skip(&folder.path, error.context(format!("run {}", index + 1))))
    };
    let selected = (0..catalogue.runs.len()).into_par_iter().filter(|&at| selection.keeps(&catalogue, at));
    let mut rows: Vec<_> = selected.map(row).collect();
    if let [(path, why), others @ ..] = catalogue.unreadable() {
        let count = units::plural(others.len() as u64 + 1, "file");
        rows.push(Err(skip(&folder.path, format!("{count}, such as {}, which {why}", path.display()))));
    }
    rows
}

fn job(run: &Run, filter: &Filter) -> Result<Job> {
    ensure!(!filter.has_window() || run.has_all_events(), "--since and --until need all its events");
    let Profile { ranks, nodes, .. } = profile(run, filter, &[Key::Rank]);
    let each_used = || filter.kept_ranks(run).map(Used::of);
    let used = Used::sum(each_used());
    let seconds = |time: Nanos| time.0 as f64 / 1e9;
    let usage = Usage {
        runs: 1,
        core_seconds: ranks.iter().map(|rank| seconds(rank.run_ns)).sum(),
        mpi_core_seconds: ranks.iter().map(|rank| seconds(rank.run_ns) * rank.share()).sum(),
    };
    let summary = &run.runs[run.index];
    Ok(Job {
        job: summary.job.clone(),
        step: summary.step,
        user: summary.user.clone(),
        program: summary.program.clone(),
        ranks: run.size,
        hosts: run.hosts.len(),
        complete: run.is_complete(),
        state: state(run),
        started_ns: summary.started_ns,
        wall_ns: run.wall(),
        core_seconds: usage.core_seconds,
        mpi_core_seconds: usage.mpi_core_seconds,
        mpi_share: usage.mpi_share(),
        peak_memory_bytes: each_used().flatten().map(|used| used.peak_memory).max(),
        page_faults: used.map(|used| used.page_faults),
        storage_read_bytes: used.and_then(|used| used.read),
        storage_written_bytes: used.and_then(|used| used.written),
        energy_joules: Node::energy(&nodes),
        folder: run.folder.display().to_string(),
        run: summary.run,
    })
}

/// A launcher kills the other ranks after one has aborted or exited, so those two tell more than a death.
fn state(run: &Run) -> &'static str {
    let weight = |ending: &&Ending| match ending {
        Ending::Finished => 0,
        Ending::Stopped(_) => 1,
        Ending::Died => 2,
        Ending::Exited => 3,
        Ending::Aborted => 4,
        Ending::Running => 5,
    };
    run.ranks.iter().map(|rank| &rank.trace.ending).max_by_key(weight).unwrap_or(&Ending::Finished).name()
}

fn groups(jobs: &[Job], name: impl Fn(&Job) -> &str) -> Vec<Group> {
    let mut sums = BTreeMap::<&str, Usage>::new();
    jobs.iter().for_each(|job| sums.entry(name(job)).or_default().add(job));
    let mut groups: Vec<_> =
        sums.into_iter().map(|(name, usage)| Group { name: name.into(), usage }).collect();
    groups.order_by(|a, b| b.usage.mpi_core_seconds.total_cmp(&a.usage.mpi_core_seconds));
    groups
}
