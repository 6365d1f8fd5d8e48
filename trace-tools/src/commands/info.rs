//! `trace-tools info`.

use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::info::info;

use super::{Input, Output};

const EXAMPLES: &str = "Examples:
  trace-tools info traces/
  trace-tools info --run 1
  trace-tools info --format csv    (how far each rank got)";

/// What is in a trace, and how far did each rank get?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let run = args.input.open()?;
    let info = info(&run);
    for text in &run.warnings() {
        super::output::warn(text);
    }
    args.output.print(&info)?;
    Ok(ExitCode::SUCCESS)
}
