//! `trace-tools advise`.

use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::advise::advise;
use trace_load::Filter;

use super::{Input, Output};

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
    filter: Filter,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (_, advice, ()) = args.input.read_calls(&args.filter, |run| advise(run, &args.filter, || ()))?;
    args.output.print(&advice)?;
    Ok(ExitCode::SUCCESS)
}
