//! `trace-tools scale`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use trace_base::units;
use trace_model::scale::{Question, Sample, scale};
use trace_render::page::ScalePage;
use trace_render::text::Timed;
use trace_render::words::scale::Scaling;

use super::Output;
use super::page::PageArgs;
use super::repeats::Repeats;

const EXAMPLES: &str = "Examples:
  trace-tools scale p1/ p2/ p4/ p8/ p16/ --at 64,256 --page scaling.html
  trace-tools scale traces/               # every run in one folder
  trace-tools scale --weak --threshold 80% n1/ n4/ n16/";

/// How does it scale?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Trace folders. Runs with equally many ranks are repeats. Of one folder alone, all runs are read
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folders: Vec<PathBuf>,
    /// Predict the time on these numbers of ranks [default: twice and four times the most]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_ranks)]
    at: Vec<u32>,
    /// The problem grows with the ranks, so the time should stay the same
    #[arg(long)]
    weak: bool,
    /// The lowest efficiency that is worth the ranks
    #[arg(long, value_name = "PERCENT", default_value = "70%", value_parser = units::parse_percent)]
    threshold: f64,
    #[command(flatten)]
    repeats: Repeats,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    page: PageArgs,
}

fn parse_ranks(text: &str) -> Result<u32, String> {
    let text = text.trim();
    if text.len() > 1 && text.starts_with('0') {
        return Err("commas separate rank counts, so write 1024 without one".into());
    }
    let ranks = text.parse().ok().filter(|ranks| (1..=trace_format::MAX_RANKS).contains(ranks));
    ranks.ok_or_else(|| format!("expected a number of ranks from 1 to {}", trace_format::MAX_RANKS))
}

pub fn run(Args { mut folders, at, weak, threshold, mut repeats, output, page }: Args) -> Result<ExitCode> {
    ensure!(threshold > 0.0 && threshold <= 1.0, "--threshold must be above 0% and at most 100%");
    let file = page.reserve()?;
    if folders.is_empty() {
        folders.push(trace_load::folder::default());
    }
    repeats.all_runs |= folders.len() == 1;
    let Timed { clocks_sampled, answer: samples } = repeats.read(&folders, |run| Ok(Sample::of(run)))?;
    let answer = scale(samples, &Question { weak, at, threshold })?;
    page.write(file, &ScalePage::new(&answer))?;
    output.print(&Timed { clocks_sampled, answer: Scaling::new(answer) })?;
    Ok(ExitCode::SUCCESS)
}
