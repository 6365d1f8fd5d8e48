//! `trace-tools check`.

use std::process::ExitCode;
use std::time::Duration;
use std::time::SystemTime;

use anyhow::Result;
use trace_check::{Check, Depth, Options, check};
use trace_format::Process;
use trace_format::file::Ending;
use trace_load::{Rank, Run};
use trace_render::words;

use super::{Input, Output};

const ABOUT: &str = "Examples:
  trace-tools check traces/
  trace-tools check traces/ --format json

It works on a job that still runs or hangs, and on one that was killed.
The exit status is 1 if there is an error, or the program gave up with MPI_Abort. Otherwise it is 0.";

/// Is the program wrong? Why does it hang?
#[derive(clap::Args)]
#[command(after_help = ABOUT)]
pub struct Args {
    /// Check the whole past even of a long job that runs or hangs, and not only where its ranks stand
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    pub(super) input: Input,
    #[command(flatten)]
    pub(super) output: Output,
}

impl Args {
    /// The options of a check of a run that is about to be opened.
    pub(super) fn options(&self) -> Options {
        Options { depth: if self.full { Depth::Full } else { Depth::Quick }, opened: Some(SystemTime::now()) }
    }

    pub(super) fn print(&self, answer: &Check) -> Result<ExitCode> {
        self.output.print(&words::check::Check::new(answer))?;
        Ok(super::output::status(answer.is_failure()))
    }
}

/// A summary can show a hang, and nothing else.
pub(super) fn refuse_finished_summary(run: &Run) -> Result<()> {
    if run.is_summary() && run.is_complete() { run.need_events() } else { Ok(()) }
}

/// Whether ranks that are running on this host are gone a moment later. MPICH's launcher returns from a failed job
/// some milliseconds before its ranks have been killed, and a script's next line may be `check`.
fn ends_in_a_moment(run: &Run) -> bool {
    const MOMENT: Duration = Duration::from_millis(250);
    let observer = Process::current();
    let is_running = |rank: &&Rank| rank.trace.header.process.is_running(&observer) == Some(true);
    let running = run.ranks.iter().filter(|rank| rank.trace.ending == Ending::Running).filter(is_running);
    let running = Vec::from_iter(running);
    if !running.is_empty() {
        std::thread::sleep(MOMENT);
    }
    !running.iter().all(is_running)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let options = args.options();
    let answer = args.input.read(|run| {
        if ends_in_a_moment(run) {
            *run = args.input.open()?;
        }
        refuse_finished_summary(run)?;
        Ok(check(run, &options))
    })?;
    args.print(&answer)
}
