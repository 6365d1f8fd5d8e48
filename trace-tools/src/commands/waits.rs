//! `trace-tools waits`.

use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::waits::{Waits, analyse};
use trace_render::text::Timed;
use trace_replay::clocks;
use trace_replay::clocks::Clocks;

use super::{FilterArgs, Input, Output};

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
    pub(super) filter: FilterArgs,
    #[command(flatten)]
    pub(super) input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let filter = args.filter.get();
    let waits = args.input.read(|run| {
        run.need_events()?;
        let clocks = clocks::correct(run);
        filter.check(run)?;
        Ok(with_clocks(analyse(run, &filter)?, clocks))
    })?;
    args.output.print(&waits)?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn with_clocks(waits: Waits, clocks: Clocks) -> Timed<Waits> {
    Timed { clocks_sampled: clocks.sampled, answer: Waits { clocks: Some(clocks), ..waits } }
}
