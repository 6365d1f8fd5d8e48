//! `trace-tools efficiency`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::efficiency::{Efficiencies, RunEfficiency};
use trace_render::text::Timed;
use trace_render::text::efficiency::Tree;

use super::repeats::Repeats;
use super::{FilterArgs, Output};

const EXAMPLES: &str = "Examples:
  trace-tools efficiency traces/
  trace-tools efficiency --region solver
  trace-tools efficiency p4/ p16/ p64/ --plot";

/// Which kind of loss is it, and how does it grow?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Trace folders, each of which gets a column [default: $MPITRACE_DIR, or traces]
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folders: Vec<PathBuf>,
    /// The problem grows with the ranks, so each rank's computation should stay the same
    #[arg(long)]
    weak: bool,
    /// Also draw each factor over the runs
    #[arg(long)]
    plot: bool,
    #[command(flatten)]
    repeats: Repeats,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(Args { mut folders, weak, plot, repeats, output, filter }: Args) -> Result<ExitCode> {
    if folders.is_empty() {
        folders.push(trace_load::folder::default());
    }
    let filter = filter.get();
    let Timed { clocks_sampled, answer: runs } = repeats.read(&folders, |run| {
        run.need_events()?;
        filter.check(run)?;
        RunEfficiency::of(run, &filter)
    })?;
    let answer = Tree { facts: Efficiencies::compare(runs, weak), plot };
    output.print(&Timed { clocks_sampled, answer })?;
    Ok(ExitCode::SUCCESS)
}
