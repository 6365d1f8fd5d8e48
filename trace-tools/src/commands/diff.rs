//! `trace-tools diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use trace_base::units;
use trace_model::diff::{Sample, diff};
use trace_render::page::DiffPage;
use trace_render::text::Timed;

use super::Output;
use super::page::PageArgs;
use super::repeats::Repeats;

const EXAMPLES: &str = "Examples:
  trace-tools diff before/ after/
  trace-tools diff traces@1 traces@2 --page diff.html
  trace-tools diff --old main-*/ --new branch-*/ --fail-above 5%";

/// What changed between two runs?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The old trace folder, and the new
    #[arg(value_names = ["OLD", "NEW"], num_args = 0..=2, value_hint = clap::ValueHint::DirPath)]
    folders: Vec<PathBuf>,
    /// Repeats of the old run
    #[arg(long, value_name = "DIR", num_args = 1.., requires = "new", conflicts_with = "folders")]
    old: Vec<PathBuf>,
    /// Repeats of the new run
    #[arg(long, value_name = "DIR", num_args = 1.., requires = "old")]
    new: Vec<PathBuf>,
    /// Exit with 1 if the wall time grew by more than this, such as 10%, or a new run did not finish
    #[arg(long, value_name = "PERCENT", value_parser = units::parse_percent)]
    fail_above: Option<f64>,
    #[command(flatten)]
    repeats: Repeats,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    page: PageArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (old, new) = match args.folders.len() {
        2 => args.folders.split_at(1),
        0 if !args.old.is_empty() => (&args.old[..], &args.new[..]),
        _ => bail!("diff needs two runs: `trace-tools diff OLD NEW`, or `DIR@1 DIR@2` for two in one folder"),
    };
    let file = args.page.reserve()?;
    let read = |folders| args.repeats.read(folders, Sample::of);
    let (old, new) = (read(old)?, read(new)?);
    let answer = diff(&old.answer, &new.answer, args.fail_above);
    args.page.write(file, &DiffPage::new(&answer))?;
    let status = super::output::status(answer.failed);
    args.output.print(&Timed { clocks_sampled: old.clocks_sampled || new.clocks_sampled, answer })?;
    Ok(status)
}
