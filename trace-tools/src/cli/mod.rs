//! The command line: one file per command, each with its `Args` and its `run`.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Who talks to whom in an MPI job, where the time goes, and why it hangs.
#[derive(Parser)]
#[command(name = "trace-tools", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| {
        eprintln!("trace-tools: {error:#}");
        ExitCode::from(2)
    })
}
