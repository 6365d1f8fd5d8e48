//! Sorts a folder's files into runs, by their headers, and picks one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use trace_base::order::Order;
use trace_base::{progress, units};
use trace_format::model::batch::BatchJob;
use trace_format::{Header, Launcher, Nanos, RankTrace, WorldRank, file};

/// How far the wall clocks of two hosts are taken to differ, where nothing else tells runs apart.
const SKEW: Nanos = Nanos(5_000_000_000);

/// Which of a folder's runs to read. The default is the newest that was not spawned.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// Read this run of the folder, 1 being the oldest.
    pub run: Option<usize>,
    /// Read the run of this job, array task or step, such as 17, 19_1, 17.0 or 4711.server.
    pub job: Option<String>,
    /// Read a run that the `trace-tools run` with this token started.
    pub token: Option<String>,
}

/// One of a folder's runs, as far as its headers tell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    /// What `--run` takes.
    pub run: usize,
    /// The file name of its program, or `first+second` where the ranks run several.
    pub program: String,
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// When its first rank began, since 1970.
    pub started_ns: Nanos,
    /// The batch system's name for its job.
    pub job: Option<String>,
    /// Slurm's step.
    pub step: Option<u32>,
    /// Who ran it.
    pub user: Option<String>,
    /// The launcher, if it started several processes and this one was alone in its world.
    pub wrong_launcher: Option<Launcher>,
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
    job: Option<BatchJob>,
    token: Option<String>,
    user: Option<String>,
    wrong_launcher: Option<Launcher>,
    program: String,
    host: String,
    started: Nanos,
    nonce: u64,
}

/// A file of which nothing can be read, and why.
pub type Unreadable = (PathBuf, String);

/// The file name of a rank's program.
pub fn program(header: &Header) -> &str {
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
            job: header.job(),
            world: (header.run_key, header.world_size, header.spawned),
            token: Some(header.token).filter(|token| !token.is_empty()),
            user: Some(header.user).filter(|user| !user.is_empty()),
            // A spawned process inherits the variables of its parent's launcher.
            wrong_launcher: header.wrong_launcher.filter(|_| !header.spawned),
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
    pub runs: Arc<[RunSummary]>,
    files: Vec<Vec<Claim>>,
    jobs: Vec<Option<BatchJob>>,
    unreadable: Vec<Unreadable>,
    /// The parts of the readable files' names that stand for their runs.
    run_names: FxHashSet<String>,
}

/// One run of a folder, not yet opened.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chosen {
    /// All the folder's runs.
    pub runs: Arc<[RunSummary]>,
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
        trace_base::threads::start()?;
        Self::new(claims(&crate::folder::files(folder)?))
    }

    /// Sorts files into runs. It fails if none is readable.
    pub fn new(claims: Vec<Result<Claim, Unreadable>>) -> Result<Self> {
        let (mut worlds, mut unreadable) = (BTreeMap::<_, Vec<Claim>>::new(), Vec::new());
        for claim in claims {
            match claim {
                Ok(claim) => worlds.entry(claim.world.clone()).or_default().push(claim),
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
        let by_token =
            worlds.into_values().flat_map(|files| split_by_label(files, |file| file.token.clone()));
        let by_job =
            by_token.flat_map(|files| split_by_label(files, |file| Some(file.job.as_ref()?.id.clone())));
        let mut files: Vec<_> = by_job.flat_map(split).collect();
        let started = |files: &Vec<Claim>| files.iter().map(|file| file.started).min().unwrap_or_default();
        files.iter_mut().for_each(|files| files.order_by_key(|file| file.rank));
        files.order_by_cached_key(started);
        let jobs: Vec<_> = files.iter().map(|files| job_of(files)).collect();
        let summary = |(index, files): (usize, &Vec<Claim>)| {
            let job = jobs[index].as_ref();
            let Claim { world: (_, ranks, spawned), user, wrong_launcher, .. } = files[0].clone();
            RunSummary {
                run: index + 1,
                program: programs_of(files),
                ranks,
                started_ns: started(files),
                job: job.map(|job| job.name().into()),
                step: job.and_then(|job| job.step),
                user,
                wrong_launcher,
                spawned,
            }
        };
        let runs = files.iter().enumerate().map(summary).collect();
        let run_names =
            files.iter().flatten().filter_map(|file| run_name(&file.path)).map(String::from).collect();
        Ok(Self { runs, files, jobs, unreadable, run_names })
    }

    /// The files of each run, in the order of [`runs`](Self::runs).
    pub fn files(&self) -> &[Vec<Claim>] {
        &self.files
    }

    /// The files of which nothing can be read.
    pub fn unreadable(&self) -> &[Unreadable] {
        &self.unreadable
    }

    /// Whether the run at `index` belongs to the job, array or step that the user has named.
    pub fn is_of_job(&self, index: usize, typed: &str) -> bool {
        self.jobs[index].as_ref().is_some_and(|job| job.answers_to(typed))
    }

    fn tokens(&self, index: usize) -> impl Iterator<Item = &str> {
        self.files[index].iter().filter_map(|file| file.token.as_deref())
    }

    /// The places of the runs that the `trace-tools run` with this token started, or one within it.
    pub fn runs_with_token(&self, token: &str) -> Vec<usize> {
        (0..self.runs.len()).filter(|&run| self.tokens(run).any(|own| own.starts_with(token))).collect()
    }

    /// The places of the runs of the job with this id that no `trace-tools run` was watching.
    pub fn unwatched_runs_of(&self, job_id: &str) -> Vec<usize> {
        let is_of_job = |run: usize| self.jobs[run].as_ref().is_some_and(|job| job.id == job_id);
        (0..self.runs.len()).filter(|&run| is_of_job(run) && self.tokens(run).next().is_none()).collect()
    }

    /// Picks one run.
    pub fn choose(&self, choice: &Choice) -> Result<Chosen> {
        let all = 0..self.runs.len();
        let wanted: Vec<usize> = match (choice.run, &choice.job, &choice.token) {
            (Some(number), ..) => number.checked_sub(1).filter(|run| all.contains(run)).into_iter().collect(),
            (_, Some(job), _) => all.filter(|&run| self.is_of_job(run, job)).collect(),
            (.., Some(token)) => self.runs_with_token(token),
            _ => all.collect(),
        };
        match wanted.iter().max_by_key(|&&run| (!self.runs[run].spawned, run)) {
            Some(&index) => Ok(Chosen { by_default: wanted.len() > 1, ..self.pick(index) }),
            None => bail!(self.refusal(choice)),
        }
    }

    fn refusal(&self, choice: &Choice) -> String {
        let newest_jobs = self.jobs.iter().rev().flatten().take(20);
        let jobs: Vec<_> = BTreeSet::from_iter(newest_jobs).iter().map(ToString::to_string).collect();
        match (choice.run, &choice.job) {
            (Some(number), _) => {
                let runs = units::plural(self.runs.len() as u64, "run");
                format!("there is no run {number}: the folder holds {runs}, counted from 1")
            }
            (_, None) => "the job has no run in the folder".into(),
            _ if jobs.is_empty() => "no run in the folder has a job id: pick one with --run N".into(),
            _ => format!("no run in the folder has that job id. There are: {}", jobs.join(", ")),
        }
    }

    /// The run at this place in [`runs`](Self::runs).
    pub fn pick(&self, index: usize) -> Chosen {
        let files = &self.files[index];
        let ours: FxHashSet<_> = files.iter().filter_map(|file| run_name(&file.path)).collect();
        let concerns_us = |file: &&Unreadable| {
            run_name(&file.0).is_none_or(|run| ours.contains(run) || !self.run_names.contains(run))
        };
        Chosen {
            runs: self.runs.clone(),
            index,
            files: files.iter().map(|file| (file.rank, file.path.clone())).collect(),
            unreadable: self.unreadable.iter().filter(concerns_us).cloned().collect(),
            by_default: false,
        }
    }
}

fn run_name(path: &Path) -> Option<&str> {
    file::parse_name(path).map(|(run, _)| run)
}

/// The job of a run. Under `mpirun`, the ranks on the first node are in no step of Slurm's.
fn job_of(files: &[Claim]) -> Option<BatchJob> {
    files.iter().filter_map(|file| file.job.as_ref()).min_by_key(|job| job.step.is_none()).cloned()
}

/// The first few programs of a run, in the order of their ranks.
fn programs_of(files: &[Claim]) -> String {
    const NAMED: usize = 3;
    let mut seen = FxHashSet::default();
    let distinct = files.iter().map(|file| file.program.as_str()).filter(|&name| seen.insert(name));
    let mut names: Vec<_> = distinct.take(NAMED + 1).collect();
    if let Some(one_too_many) = names.get_mut(NAMED) {
        *one_too_many = "...";
    }
    names.join("+")
}

/// Sets files with different labels apart. A launcher may give a label to the first node's ranks only, so
/// files without one stay with those of all the labels that lack some rank.
fn split_by_label(files: Vec<Claim>, label: impl Fn(&Claim) -> Option<String>) -> Vec<Vec<Claim>> {
    let mut groups = BTreeMap::<_, Vec<Claim>>::new();
    files.into_iter().for_each(|file| groups.entry(label(&file)).or_default().push(file));
    let Some(mut unsure) = groups.remove(&None) else { return groups.into_values().collect() };
    let has_every_rank = |files: &Vec<Claim>| {
        FxHashSet::from_iter(files.iter().map(|file| file.rank)).len() == files[0].world.1 as usize
    };
    let (mut whole, partial): (Vec<_>, Vec<_>) = groups.into_values().partition(has_every_rank);
    unsure.extend(partial.into_iter().flatten());
    whole.push(unsure);
    whole
}

/// Splits the files of one key and size into runs, none of which has a rank twice.
fn split(mut files: Vec<Claim>) -> Vec<Vec<Claim>> {
    files.order_by_key(|file| (file.rank, file.started, file.nonce));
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
        job: Option<String>,
        end: Nanos,
    }
    files.order_by_key(|file| file.started);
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
        let job = file.job.as_ref().map(|job| job.id.clone());
        let fits = |run: &Open| {
            let is_of_another_job = run.job.is_some() && job.is_some() && run.job != job;
            !run.ranks.contains(&file.rank)
                && !is_of_another_job
                && (file.started <= run.end || !run.hosts.contains(&file.host))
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
        run.job = run.job.take().or(job);
        run.end = run.end.max(end);
        run.files.push(file);
    }
    closed.into_iter().chain(open).map(|run| run.files).collect()
}
