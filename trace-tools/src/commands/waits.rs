//! `trace-tools waits`.

use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::waits::{Waits, analyse_on_threads};
use trace_load::Filter;
use trace_load::exchange::InMemory;
use trace_replay::clocks;

use super::{Input, Output};

const EXAMPLES: &str = "Examples:
  trace-tools waits traces/
  trace-tools waits --since 10s --top 20
  trace-tools waits --function '*reduce' --format csv";

/// Who waits, and whose fault is it?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) filter: Filter,
    #[command(flatten)]
    pub(super) input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let waits = args.input.read(|run| {
        run.need_events()?;
        let clocks = Some(clocks::correct(run));
        args.filter.check(run)?;
        let threads = InMemory::workers_for(run.ranks.len());
        Ok(Waits { clocks, ..analyse_on_threads(run, &args.filter, threads, |_| ())?.0 })
    })?;
    args.output.print(&waits)?;
    Ok(ExitCode::SUCCESS)
}
