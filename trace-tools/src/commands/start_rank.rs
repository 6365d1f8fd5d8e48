//! `trace-tools start-rank`, which Open MPI 4 runs in place of each rank's program.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
use trace_launch::agent;

/// Become a rank's program, with the variables that `run` has sent along
#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

pub fn run(Args { command }: Args) -> Result<ExitCode> {
    Err(agent::start_rank(&command[0], &command[1..]))
        .with_context(|| format!("cannot start {}", command[0].display()))
}
