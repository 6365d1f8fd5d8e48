//! Reruns a program under each different matching of its wildcards.
//!
//! There is no live scheduler. Each `trial` is an ordinary traced run that follows a schedule, and
//! its trace gives the `search` the schedules to try next.

mod answer;
mod failure;
mod search;
mod trial;

use std::fs;
use std::path::{self, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use trace_check::Outcome;
use trace_format::model::schedule::Schedule;
use trace_load::Run;

use crate::{Launch, last_lines};
pub use answer::{Difference, Exploration, Failure, FailureKind, Gap};
use failure::{TOLD, differences, errors_in};
use search::{Matches, Search};
use trial::{End, Files, Limits, Trial};

/// What to explore, and how far.
pub struct Request {
    /// The command.
    pub launch: Launch,
    /// The file that each run gets as its standard input.
    pub input: Option<PathBuf>,
    /// Where the files of the failures go.
    pub folder: PathBuf,
    /// Whether standard sends are made synchronous.
    pub synchronous: bool,
    /// The most runs.
    pub max_runs: u64,
    /// The number of failures at which to stop.
    pub max_failures: u64,
    /// The most time for all runs.
    pub max_time: Duration,
    /// The most time for one run. The default is ten times the longest run so far, and a minute.
    pub run_timeout: Option<Duration>,
}

/// Explores, and after each run tells `progress` the answer so far and how many schedules wait.
pub fn explore(request: &Request, mut progress: impl FnMut(&Exploration, usize)) -> Result<Exploration> {
    let mut explorer = Explorer::new(request)?;
    let mut next = Some(Matches::new());
    while let Some(matches) = next {
        if let Some(limit) = explorer.limit_reached() {
            explorer.gap(limit);
            break;
        }
        explorer.attempt(matches)?;
        next = explorer.search.next_untried();
        progress(&explorer.answer, explorer.search.backlog() + usize::from(next.is_some()));
    }
    Ok(explorer.finish())
}

struct Explorer<'a> {
    request: &'a Request,
    folder: PathBuf,
    start: Instant,
    search: Search,
    answer: Exploration,
    /// The size of the job, once a run has shown it.
    ranks: u32,
    longest: Option<Duration>,
    good: Vec<Matches>,
    /// The schedule that each failure followed.
    failed: Vec<Schedule>,
}

impl<'a> Explorer<'a> {
    fn new(request: &'a Request) -> Result<Self> {
        // A folder of its own, so that the schedules of an earlier search stay as they are.
        let cannot =
            || format!("cannot write to {} (--output names another folder)", request.folder.display());
        let parent = path::absolute(&request.folder).with_context(cannot)?;
        fs::create_dir_all(&parent).with_context(cannot)?;
        let mut names = (1u32..).map(|number| parent.join(number.to_string()));
        let folder = names.find(|folder| !folder.exists()).with_context(cannot)?;
        fs::create_dir(&folder).with_context(cannot)?;
        Ok(Self {
            request,
            folder,
            start: Instant::now(),
            search: Search::default(),
            answer: Exploration::default(),
            ranks: 0,
            longest: None,
            good: Vec::new(),
            failed: Vec::new(),
        })
    }

    fn gap(&mut self, why: Gap) {
        if !self.answer.gaps.contains(&why) {
            self.answer.gaps.push(why);
        }
    }

    fn limit_reached(&self) -> Option<Gap> {
        let limits = [
            (crate::interrupted().is_some(), Gap::Interrupted),
            (self.answer.failures.len() as u64 >= self.request.max_failures, Gap::MaxFailures),
            (self.answer.runs >= self.request.max_runs, Gap::MaxRuns),
            (self.start.elapsed() >= self.request.max_time, Gap::MaxTime),
        ];
        limits.into_iter().find_map(|(reached, why)| reached.then_some(why))
    }

    fn attempt(&mut self, matches: Matches) -> Result<()> {
        let Request { launch, input, synchronous, max_time, run_timeout, .. } = self.request;
        self.answer.runs += 1;
        let files = Files(self.folder.join(format!("run-{}", self.answer.runs)));
        // The search itself tells a schedule that cannot happen from a slow sender.
        let schedule = Schedule { ranks: self.ranks, patience: 0, synchronous: *synchronous, matches };
        let left = max_time.saturating_sub(self.start.elapsed());
        let allowed = run_timeout.or(self.longest.map(|longest| longest * 10 + Duration::from_secs(60)));
        let is_last = allowed.is_none_or(|allowed| allowed >= left);
        let deadline = Instant::now() + allowed.unwrap_or(left).min(left);
        let trial = Trial::run(
            launch,
            input.as_deref(),
            &files,
            &schedule,
            Limits { deadline, usual: self.longest.unwrap_or_default() },
        )?;

        let failures = self.failed.len();
        match (trial.end, &trial.run) {
            (End::Interrupted, _) => self.gap(Gap::Interrupted),
            (End::Overdue, _) if is_last => self.gap(Gap::MaxTime),
            (End::Infeasible, _) => {}
            (_, Some(run)) => self.take_in(&trial, run, &files, schedule)?,
            (_, None) => {
                let said: String =
                    last_lines(&files.output(), TOLD).iter().map(|line| format!("\n  {line}")).collect();
                bail!(
                    "nothing was traced: the command started no MPI program that the library could see{said}"
                )
            }
        }
        if self.failed.len() == failures {
            fs::remove_dir_all(&files.0).with_context(|| format!("cannot remove {}", files.0.display()))?;
        }
        Ok(())
    }

    /// Learns from a run that could have happened without a schedule.
    fn take_in(&mut self, trial: &Trial, run: &Run, files: &Files, schedule: Schedule) -> Result<()> {
        if run.runs.iter().filter(|other| !other.spawned).count() > 1 {
            bail!("the command starts several MPI jobs, and a schedule can describe only one");
        }
        self.ranks = run.size;
        if !matches!(trial.end, End::Overdue | End::Stalled) {
            self.longest = self.longest.max(Some(trial.took));
        }
        let outcome = Outcome::of(run, &schedule, trial.cut_short);
        let matches = outcome.matches();
        if let Some(why) = outcome.incomplete {
            self.gap(Gap::Trace(why));
        }
        let followed = schedule.matches.iter().all(|(wildcard, from)| matches.get(wildcard) == Some(from));
        if !followed && trial.end == End::Exit(0) {
            self.gap(Gap::LeftSchedule);
        }
        if !self.search.record(matches.clone()) && trial.end == End::Exit(0) {
            return Ok(());
        }
        self.suggest_changes(&outcome);
        let (kind, status) = match trial.end {
            End::Exit(0) => {
                self.answer.interleavings += 1;
                self.good.push(matches);
                return Ok(());
            }
            End::Exit(status) => (FailureKind::Exit, Some(status)),
            End::Deadlock => (FailureKind::Deadlock, None),
            _ => (FailureKind::Timeout, None),
        };
        if self.failed.iter().any(|earlier| earlier.matches == matches) {
            return Ok(());
        }
        self.answer.interleavings += u64::from(!self.good.contains(&matches));
        let patience = 10.max(3 * trial.took.as_secs());
        let replay = Schedule { ranks: run.size, patience, matches, ..schedule };
        files.write_schedule(&replay)?;
        self.failed.push(replay);
        self.answer.failures.push(Failure {
            kind,
            status,
            schedule: files.schedule(),
            traces: files.traces(),
            output: files.output(),
            last_lines: last_lines(&files.output(), TOLD),
            findings: errors_in(run),
            differences: Vec::new(),
        });
        Ok(())
    }

    fn suggest_changes(&mut self, outcome: &Outcome) {
        for decision in outcome.decisions.iter().filter(|decision| !decision.rivals.is_empty()) {
            if self.search.is_full() {
                return self.gap(Gap::TooMany);
            } else if self.start.elapsed() >= self.request.max_time {
                return self.gap(Gap::MaxTime);
            }
            let kept: Matches =
                outcome.independent_of(decision).map(|other| (other.wildcard, other.from)).collect();
            for &rival in &decision.rivals {
                let mut changed = kept.clone();
                changed.insert(decision.wildcard, rival);
                self.search.suggest(changed);
            }
        }
    }

    fn finish(mut self) -> Exploration {
        let mut answer = std::mem::take(&mut self.answer);
        for (failure, schedule) in answer.failures.iter_mut().zip(&self.failed) {
            failure.differences = differences(&failure.traces, schedule, &self.good).unwrap_or_default();
        }
        answer.synchronous = self.request.synchronous;
        answer.exhaustive = answer.gaps.is_empty();
        answer.time_ns = self.start.elapsed().into();
        answer
    }
}

impl Drop for Explorer<'_> {
    /// Removes the folders that no failure has left anything in.
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.folder).and_then(|()| fs::remove_dir(&self.request.folder));
    }
}
