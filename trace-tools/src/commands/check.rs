//! `trace-tools check`.

use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::Result;
use trace_check::{Depth, Options, check};
use trace_render::words;

use super::{Input, Output};

const ABOUT: &str = "Examples:
  trace-tools check traces/
  trace-tools check traces/ --format json

It works on a job that still runs or hangs, and on one that was killed.
The exit status is 1 if there is an error. Warnings and notes leave it 0.";

/// Is the program wrong? Why does it hang?
#[derive(clap::Args)]
#[command(after_help = ABOUT)]
pub struct Args {
    /// Check the whole past even of a long job that runs or hangs, and not only where its ranks stand
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let options = Options {
        depth: if args.full { Depth::Full } else { Depth::Quick },
        opened: Some(SystemTime::now()),
    };
    let answer = args.input.read(|run| {
        // A summary can show a hang, and nothing else.
        if run.is_summary() && run.is_complete() {
            run.need_events()?;
        }
        Ok(check(run, &options))
    })?;
    args.output.print(&words::check::Check::new(&answer))?;
    Ok(super::output::status(answer.has_errors()))
}
