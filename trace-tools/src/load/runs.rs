//! Sorts a folder's files into runs, by their headers, and picks one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use trace_format::{Header, Nanos, RankTrace, WorldRank, file};

use crate::{progress, units};

/// How far the wall clocks of two hosts are taken to differ, where nothing else tells runs apart.
const SKEW: Nanos = Nanos(5_000_000_000);

/// Which of a folder's runs to read. The default is the newest that was not spawned.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Choosing a run")]
pub struct Choice {
    /// Read this run of the folder, 1 being the oldest [default: the newest]
    #[arg(long, value_name = "N")]
    pub run: Option<usize>,
    /// Read the run with this job id of the batch system
    #[arg(long, value_name = "ID", conflicts_with = "run")]
    pub job: Option<String>,
}

/// One of a folder's runs, as far as its headers tell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    /// What `--run` takes.
    pub run: usize,
    /// The name of the lowest rank's program.
    pub program: String,
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// When its first rank began, since 1970.
    pub started_ns: Nanos,
    /// The batch system's id.
    pub job: Option<String>,
    /// Whether `MPI_Comm_spawn` started it.
    pub spawned: bool,
}

/// What a file's header says of its run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    /// The file.
    pub path: PathBuf,
    /// The rank that it claims to be.
    pub rank: WorldRank,
    world: (String, u32, bool),
    job: Option<String>,
    program: String,
    host: String,
    started: Nanos,
    nonce: u64,
}

/// A file of which nothing can be read, and why.
pub type Unreadable = (PathBuf, String);

/// The file name of a rank's program.
pub(super) fn program(header: &Header) -> &str {
    header.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or("unknown program")
}

/// Reads the header of each file.
pub fn claims(files: &[PathBuf]) -> Vec<Result<Claim, Unreadable>> {
    let _task = progress::Task::new("Finding runs", files.len() as u64);
    let claim = |path: &PathBuf| {
        progress::advance(1);
        let header = RankTrace::header_of(path).map_err(|error| (path.clone(), error.to_string()))?;
        Ok(Claim {
            path: path.clone(),
            rank: header.rank,
            program: program(&header).into(),
            world: (header.run_key, header.world_size, header.spawned),
            job: header.job_id,
            host: header.host,
            started: header.opened.realtime,
            nonce: header.nonce,
        })
    };
    files.par_iter().map(claim).collect()
}

/// A folder's runs, oldest first.
pub struct Catalogue {
    /// What each is.
    pub runs: Vec<RunSummary>,
    files: Vec<Vec<Claim>>,
    unreadable: Vec<Unreadable>,
}

/// One run of a folder, not yet opened.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chosen {
    /// All the folder's runs.
    pub runs: Vec<RunSummary>,
    /// The place of this one among them.
    pub index: usize,
    /// Its files, by rank.
    pub files: Vec<(WorldRank, PathBuf)>,
    /// The unreadable files that may belong to it.
    pub unreadable: Vec<Unreadable>,
    /// Whether it was picked for being the newest.
    pub by_default: bool,
}

impl Catalogue {
    /// Reads the headers in a folder.
    pub fn of(folder: &Path) -> Result<Self> {
        super::threads::start()?;
        Self::new(claims(&super::folder::files(folder)?))
    }

    /// Sorts files into runs. It fails if none is readable.
    pub fn new(claims: Vec<Result<Claim, Unreadable>>) -> Result<Self> {
        let (mut worlds, mut unreadable) = (BTreeMap::<_, Vec<Claim>>::new(), Vec::new());
        for claim in claims {
            match claim {
                Ok(claim) => worlds.entry((claim.world.clone(), claim.job.clone())).or_default().push(claim),
                Err(file) => unreadable.push(file),
            }
        }
        if worlds.is_empty() {
            let Some(((path, why), others)) = unreadable.split_first() else {
                bail!("there is no trace file")
            };
            let others = (!others.is_empty())
                .then(|| format!(" (nor can {} be read)", units::plural(others.len() as u64, "other file")));
            bail!("{} {why}{}", path.display(), others.unwrap_or_default());
        }
        let mut files: Vec<_> = worlds.into_values().flat_map(split).collect();
        let started = |files: &Vec<Claim>| files.iter().map(|file| file.started).min().unwrap_or_default();
        files.iter_mut().for_each(|files| files.sort_by_key(|file| file.rank));
        files.sort_by_cached_key(started);
        let summary = |(run, files): (usize, &Vec<Claim>)| {
            let Claim { world: (_, ranks, spawned), job, program, .. } = files[0].clone();
            RunSummary { run, program, ranks, started_ns: started(files), job, spawned }
        };
        Ok(Self { runs: (1..).zip(&files).map(summary).collect(), files, unreadable })
    }

    /// The files of each run, in the order of [`runs`](Self::runs).
    pub fn files(&self) -> &[Vec<Claim>] {
        &self.files
    }

    /// Picks one run.
    pub fn choose(mut self, choice: &Choice) -> Result<Chosen> {
        let wanted = |run: &&RunSummary| match (choice.run, &choice.job) {
            (Some(number), _) => run.run == number,
            (_, Some(job)) => run.job.as_deref() == Some(job.trim()),
            _ => true,
        };
        let Some(run) = self.runs.iter().filter(wanted).max_by_key(|run| (!run.spawned, run.run)) else {
            let jobs: BTreeSet<_> =
                self.runs.iter().rev().filter_map(|run| run.job.as_deref()).take(20).collect();
            match (choice.run, Vec::from_iter(jobs).join(", ")) {
                (Some(number), _) => {
                    let runs = units::plural(self.runs.len() as u64, "run");
                    bail!("there is no run {number}: the folder holds {runs}, counted from 1");
                }
                (_, jobs) if jobs.is_empty() => {
                    bail!("no run in the folder has a job id: pick one with --run N")
                }
                (_, jobs) => bail!("no run in the folder has that job id. There are: {jobs}"),
            }
        };
        let (index, by_default) = (run.run - 1, self.runs.iter().filter(wanted).count() > 1);
        let files = self.files.swap_remove(index);
        let run_of = |path| file::parse_name(path).map(|(run, _)| run);
        let ours: FxHashSet<_> = files.iter().filter_map(|file| run_of(&file.path)).collect();
        let others: FxHashSet<_> =
            self.files.iter().flatten().filter_map(|file| run_of(&file.path)).collect();
        let concerns_us = |file: &&Unreadable| {
            file::parse_name(&file.0).is_none_or(|(run, _)| ours.contains(run) || !others.contains(run))
        };
        let unreadable = self.unreadable.iter().filter(concerns_us).cloned().collect();
        let files = files.into_iter().map(|file| (file.rank, file.path)).collect();
        Ok(Chosen { runs: self.runs, index, files, unreadable, by_default })
    }
}

/// Splits the files of one key and size into runs, none of which has a rank twice.
fn split(mut files: Vec<Claim>) -> Vec<Vec<Claim>> {
    files.sort_by_key(|file| (file.rank, file.started, file.nonce));
    // A copy of a file is no second run. The longer of the two is the later copy.
    files.dedup_by(|copy, kept| {
        let same = (copy.rank, copy.started, copy.nonce) == (kept.rank, kept.started, kept.nonce);
        let length = |file: &Claim| file.path.metadata().map_or(0, |metadata| metadata.len());
        if same && length(copy) > length(kept) {
            std::mem::swap(copy, kept);
        }
        same
    });
    let by_rank = || files.chunk_by(|a, b| a.rank == b.rank);
    let repeats = by_rank().map(<[_]>::len).max().unwrap_or(1);
    if files[0].world.0.is_empty() || by_rank().any(|claims| claims.len() < repeats) {
        return split_by_lifetime(files);
    }
    // Each rank's n-th file is of the n-th run, whatever the clocks of different hosts say.
    let mut runs = vec![Vec::new(); repeats];
    files.into_iter().enumerate().for_each(|(index, file)| runs[index % repeats].push(file));
    runs
}

fn split_by_lifetime(mut files: Vec<Claim>) -> Vec<Vec<Claim>> {
    #[derive(Default)]
    struct Open {
        files: Vec<Claim>,
        ranks: FxHashSet<WorldRank>,
        hosts: FxHashSet<String>,
        end: Nanos,
    }
    files.sort_by_key(|file| file.started);
    let end =
        |file: &Claim| RankTrace::open(&file.path).map_or(file.started, |trace| trace.state.clock.realtime);
    let ends: Vec<Nanos> = files.par_iter().map(end).collect();
    let (mut open, mut closed) = (Vec::<Open>::new(), Vec::new());
    for (file, end) in files.into_iter().zip(ends) {
        closed.extend(
            open.extract_if(.., |run| {
                run.end + SKEW < file.started || run.ranks.len() == file.world.1 as usize
            }),
        );
        let fits = |run: &Open| {
            !run.ranks.contains(&file.rank) && (file.started <= run.end || !run.hosts.contains(&file.host))
        };
        let likeness = |run: &Open| (run.files[0].program == file.program, run.files[0].started);
        let best = (0..open.len()).filter(|&at| fits(&open[at])).max_by_key(|&at| likeness(&open[at]));
        let at = best.unwrap_or_else(|| {
            open.push(Open::default());
            open.len() - 1
        });
        let run = &mut open[at];
        run.ranks.insert(file.rank);
        run.hosts.insert(file.host.clone());
        run.end = run.end.max(end);
        run.files.push(file);
    }
    closed.into_iter().chain(open).map(|run| run.files).collect()
}
