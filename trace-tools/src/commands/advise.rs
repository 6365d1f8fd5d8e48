//! `trace-tools advise`.

use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::advise::advise;
use trace_render::words::advice::Advice;

use super::{FilterArgs, Input, Output};

const EXAMPLES: &str = "Examples:
  trace-tools advise traces/
  trace-tools advise --since 10s";

/// What should I fix first?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let filter = args.filter.get();
    let advice = args.input.read_calls(&filter, |run| advise(run, &filter).map(Advice::new))?;
    args.output.print(&advice)?;
    Ok(ExitCode::SUCCESS)
}
