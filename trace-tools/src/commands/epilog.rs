//! `trace-tools epilog`, the work of the epilog that goes with `prolog`. It runs as the job's user.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use trace_base::text::shell_word;
use trace_base::units;
use trace_format::model::batch::{BatchJob, own_environment};
use trace_launch::settle;
use trace_load::runs::Catalogue;
use trace_load::{Run, folder};
use trace_render::text::{Screen, Style};

use super::{collect, summary};

/// How many of a job's runs are summed up.
const SHOWN: usize = 3;
/// The time that the other nodes get to collect their rings.
const OTHER_NODES: Duration = Duration::from_secs(2);

/// Collect this node's rings, and on one node of the job that has ended, sum up its runs
#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args) -> Result<ExitCode> {
    let job =
        BatchJob::of(&own_environment).context("the environment names no job, as SLURM_JOB_ID would")?;
    collect::warn_of_failures(&collect::from_this_node());
    let folder = folder::default();
    if !is_first_node(&folder, &job) || folder::files(&folder).is_err() {
        return Ok(ExitCode::SUCCESS);
    }
    let catalogue = Catalogue::of(&folder)?;
    let runs = catalogue.unwatched_runs_of(&job.id);
    let mut stdout = io::stdout();
    let mut screen = Screen::new(&mut stdout, Style::plain(100));
    for &index in &runs[runs.len().saturating_sub(SHOWN)..] {
        let open = || Run::open_chosen(&folder, catalogue.pick(index));
        let mut run = open()?;
        if !run.is_complete() {
            std::thread::sleep(OTHER_NODES);
            collect::warn_of_failures(&settle(&run));
            run = open()?;
        }
        summary::print(&mut run, summary::Advice::Without, &mut screen);
    }
    if runs.len() > SHOWN {
        let earlier = units::plural((runs.len() - SHOWN) as u64, "earlier run");
        screen.line(format!("For {earlier}: trace-tools jobs {}", shell_word(&folder)));
    }
    screen.finish()?;
    Ok(ExitCode::SUCCESS)
}

/// Only one node reads the trace, and no daemon need be asked which: it is the first to make a file.
fn is_first_node(folder: &Path, job: &BatchJob) -> bool {
    File::create_new(mark(folder, job)).is_ok()
}

/// A job that was put back into the queue keeps its id, and needs a summary of its new attempt.
pub fn forget_earlier_attempt(folder: &Path) {
    if let Some(job) =
        BatchJob::of(&own_environment).filter(|_| own_environment("SLURM_RESTART_COUNT").is_some())
    {
        _ = fs::remove_file(mark(folder, &job));
    }
}

fn mark(folder: &Path, job: &BatchJob) -> PathBuf {
    folder.join(format!(".summed-{}", job.id.replace('/', "_")))
}
