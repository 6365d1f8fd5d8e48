//! `trace-tools jobs`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use trace_analysis::jobs::{Selection, jobs};
use trace_load::{Pattern, folder, settings};

use super::output::warn;
use super::{FilterArgs, Output};

const EXAMPLES: &str = "Examples:
  trace-tools jobs /srv/mpitrace
  trace-tools jobs --user ann --program 'lmp*' --top all runs/ old-runs/
  trace-tools jobs --function 'file_*' --format csv /srv/mpitrace";

/// Which jobs are under here, and how did each do?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Folders to search, with all the folders in them [default: $MPITRACE_DIR, your part of the site's
    /// folder, or traces]
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folders: Vec<PathBuf>,
    /// Only the runs of this user
    #[arg(long, value_name = "GLOB")]
    user: Vec<Pattern>,
    /// Only the runs of this program
    #[arg(long, value_name = "GLOB")]
    program: Vec<Pattern>,
    /// Only the runs of this job, array or step of the batch system
    #[arg(long, value_name = "ID")]
    job: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(Args { mut folders, user, program, job, output, filter }: Args) -> Result<ExitCode> {
    if folders.is_empty() {
        let in_force = settings::in_force();
        folders.push(in_force.private_dir.unwrap_or(in_force.dir));
    }
    let found = folder::search(&folders)?;
    let has_traces = !found.folders.is_empty();
    let jobs = jobs(found, &Selection { users: user, programs: program, jobs: job }, &filter.get());
    for skipped in &jobs.skipped {
        warn(&format!("skipped {}: {}", skipped.folder, skipped.reason));
    }
    if !has_traces || jobs.jobs.is_empty() && !jobs.skipped.is_empty() {
        let folders: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
        bail!("there is no readable trace under {}", folders.join(", "));
    }
    output.print(&jobs)?;
    Ok(ExitCode::SUCCESS)
}
