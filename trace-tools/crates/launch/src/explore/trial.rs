//! One run under one schedule, watched until it ends or can be seen never to.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use trace_check::{Check, Depth, Doing, Options, Outcome, check};
use trace_format::model::schedule::Schedule;
use trace_load::{Choice, Run};

use crate::{Job, Launch, exit_code, interrupted, settle};

/// How often a run that has not ended is looked at.
const GLANCE: Duration = Duration::from_millis(200);
/// How long a launcher gets to end a job of which a rank has died.
const AFTERMATH: Duration = Duration::from_secs(5);
/// How long the other ranks get to come to rest once some are in a deadlock.
const SETTLING: Duration = Duration::from_secs(3);
/// How long all ranks must have waited before a schedule is given up as one that cannot happen.
const STANDSTILL: Duration = Duration::from_secs(2);
/// How long they may all wait with no deadlock to be seen, as when a thread could still call MPI.
const STALL: Duration = Duration::from_secs(60);

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// By itself, with this exit status.
    Exit(u8),
    /// Some of its ranks could never go on.
    Deadlock,
    /// It waited for a sender that the schedule prescribes, and that cannot send then.
    Infeasible,
    /// It was still going at its deadline.
    Overdue,
    /// All its ranks waited for very long, though no deadlock was certain.
    Stalled,
    /// The user asked to stop.
    Interrupted,
}

/// A run that is over. All its files are in one folder.
pub struct Trial {
    pub end: End,
    pub took: Duration,
    /// Its trace, if it left one.
    pub run: Option<Run>,
    /// Whether some ranks were ended while they could still have sent something.
    pub cut_short: bool,
}

/// How long a run is waited for.
#[derive(Clone, Copy)]
pub struct Limits {
    pub deadline: Instant,
    /// The longest run so far. A shorter standstill may be an ordinary transfer.
    pub usual: Duration,
}

/// The files of one run.
pub struct Files(pub PathBuf);

impl Files {
    pub fn schedule(&self) -> PathBuf {
        self.0.join("schedule.txt")
    }

    pub fn output(&self) -> PathBuf {
        self.0.join("output.txt")
    }

    pub fn traces(&self) -> PathBuf {
        self.0.join("traces")
    }

    pub fn write_schedule(&self, schedule: &Schedule) -> Result<()> {
        let write =
            fs::create_dir_all(&self.0).and_then(|()| fs::write(self.schedule(), schedule.to_string()));
        write.with_context(|| format!("cannot write {}", self.schedule().display()))
    }
}

impl Trial {
    /// Runs the command, with `input` as its standard input, and leaves no process of it behind.
    pub fn run(
        launch: &Launch,
        input: Option<&Path>,
        files: &Files,
        schedule: &Schedule,
        limits: Limits,
    ) -> Result<Self> {
        files.write_schedule(schedule)?;
        let open = |path: &Path| File::open(path).with_context(|| format!("cannot read {}", path.display()));
        let input = input.map(open).transpose()?.map_or_else(Stdio::null, Stdio::from);
        let launch = launch.clone().traced(&files.traces())?.env("MPITRACE_QUIET", "1");
        let launch = launch.env("MPITRACE_SCHEDULE", files.schedule());

        let start = Instant::now();
        let mut job = launch.spawn_logged(&files.output(), |command| command.stdin(input))?;
        let (end, at_rest) = watch(&mut job, files, schedule, limits)?;
        let took = start.elapsed();
        job.end()?;
        let cut_short = end != End::Exit(0) && at_rest.is_none();
        if end != End::Exit(0) {
            open_trace(files).as_ref().map(settle);
        }
        Ok(Self { end, took, run: at_rest.or_else(|| open_trace(files)), cut_short })
    }
}

fn open_trace(files: &Files) -> Option<Run> {
    Run::open(&files.traces(), &Choice::default()).ok()
}

/// Waits for the end. Of a job whose ranks have all come to rest, it also gives the trace at that time.
fn watch(job: &mut Job, files: &Files, schedule: &Schedule, limits: Limits) -> Result<(End, Option<Run>)> {
    let (mut pause, mut broken_since, mut hung_since) = (GLANCE, None, None);
    loop {
        let status = job.wait(Some(pause))?;
        let looked = Instant::now();
        match status {
            _ if interrupted().is_some() => return Ok((End::Interrupted, None)),
            Some(status) => return Ok((End::Exit(exit_code(status)), None)),
            None if looked >= limits.deadline => return Ok((End::Overdue, None)),
            None => {}
        }
        let options = Options { depth: Depth::Present, opened: Some(SystemTime::now()) };
        let Some(run) = open_trace(files) else { continue };
        let now = check(&run, &options);
        pause = GLANCE.max(looked.elapsed() * 4);
        let standstill = Duration::from(now.standstill().unwrap_or_default());
        if has_lost_a_rank(&now) {
            if broken_since.get_or_insert(looked).elapsed() > AFTERMATH {
                return Ok((End::Exit(exit_code(job.end()?).max(1)), None));
            }
        } else if now.hangs && now.standstill().is_some() {
            return Ok((End::Deadlock, Some(run)));
        } else if now.hangs && hung_since.get_or_insert(looked).elapsed() > SETTLING {
            return Ok((End::Deadlock, None));
        } else if standstill >= STANDSTILL.max(limits.usual) && Outcome::of(&run, schedule, false).held_back {
            return Ok((End::Infeasible, Some(run)));
        } else if standstill >= STALL.max(limits.usual) {
            return Ok((End::Stalled, Some(run)));
        }
    }
}

fn has_lost_a_rank(now: &Check) -> bool {
    now.states.iter().any(|group| matches!(group.state, Doing::Dead | Doing::Aborted | Doing::Exited))
}
