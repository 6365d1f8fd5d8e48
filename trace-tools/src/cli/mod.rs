//! The command line: one file per command, each with its `Args` and its `run`.

mod advise;
mod dump;
mod info;
mod input;
mod iterations;
mod lib;
mod matrix;
pub mod output;
mod profile;
mod run;
mod slice;
mod summary;
mod waits;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use input::Input;
pub use output::Output;

/// Who talks to whom in an MPI job, where the time goes, and why it hangs.
#[derive(Parser)]
#[command(name = "trace-tools", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Lib(lib::Args),
    Info(info::Args),
    Dump(dump::Args),
    Matrix(matrix::Args),
    Profile(profile::Args),
    Iterations(iterations::Args),
    Waits(waits::Args),
    Advise(advise::Args),
    Slice(slice::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Dump(args) => dump::run(args),
            Self::Run(args) => run::run(*args),
            Self::Lib(args) => lib::run(args),
            Self::Info(args) => info::run(args),
            Self::Matrix(args) => matrix::run(args),
            Self::Profile(args) => profile::run(args),
            Self::Iterations(args) => iterations::run(args),
            Self::Waits(args) => waits::run(args),
            Self::Advise(args) => advise::run(args),
            Self::Slice(args) => slice::run(args),
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    crate::progress::show(std::io::stderr().is_terminal());
    Cli::parse().command.run().unwrap_or_else(|error| {
        output::complain(&error);
        ExitCode::from(2)
    })
}
