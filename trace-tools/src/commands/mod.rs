//! The command line: one file per command, each with its `Args` and its `run`.

mod advise;
mod calibrate;
mod check;
mod collect;
mod completions;
mod diff;
mod dump;
mod efficiency;
pub mod embedded;
mod epilog;
mod explore;
mod export;
mod filter;
mod full_screen;
mod import;
mod info;
mod input;
mod iterations;
mod jobs;
mod lib;
pub mod listener;
mod lookout;
mod manual;
mod matrix;
mod model;
pub mod output;
mod page;
mod place;
mod predict;
mod profile;
mod prolog;
mod repeats;
mod report;
mod run;
mod scale;
mod settings;
mod simulate;
mod sites;
mod slice;
pub mod spread;
mod start_rank;
mod summary;
mod values;
mod waits;
mod watch;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

pub use filter::FilterArgs;
pub use input::Input;
pub use output::Output;

const EXAMPLES: &str = "Examples:
  trace-tools run -- mpirun -n 64 ./app    trace a job into traces/
  trace-tools profile traces/              see where its time went
  trace-tools profile --help               each command has examples of its own";

/// Who talks to whom in an MPI job, where the time goes, and why it hangs.
#[derive(Parser)]
#[command(name = "trace-tools", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Lib(lib::Args),
    Collect(collect::Args),
    Info(info::Args),
    Jobs(jobs::Args),
    Dump(dump::Args),
    Matrix(matrix::Args),
    Profile(profile::Args),
    Check(check::Args),
    Watch(watch::Args),
    Explore(explore::Args),
    Iterations(iterations::Args),
    Waits(waits::Args),
    Advise(advise::Args),
    Efficiency(efficiency::Args),
    Place(place::Args),
    Calibrate(calibrate::Args),
    Predict(predict::Args),
    Scale(scale::Args),
    Diff(diff::Args),
    Report(report::Args),
    Export(export::Args),
    Import(import::Args),
    Slice(slice::Args),
    Model(model::Args),
    Simulate(simulate::Args),
    Completions(completions::Args),
    Manual(manual::Args),
    #[command(hide = true)]
    Prolog(prolog::Args),
    #[command(hide = true)]
    Epilog(epilog::Args),
    #[command(hide = true, name = trace_launch::agent::COMMAND)]
    StartRank(start_rank::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Completions(args) => completions::run(args, Cli::command()),
            Self::Manual(args) => manual::run(args, Cli::command()),
            Self::Dump(args) => dump::run(args),
            Self::Run(args) => run::run(*args),
            Self::Lib(args) => lib::run(args),
            Self::Collect(args) => collect::run(args),
            Self::Jobs(args) => jobs::run(args),
            Self::Prolog(args) => prolog::run(args),
            Self::Epilog(args) => epilog::run(args),
            Self::StartRank(args) => start_rank::run(args),
            Self::Info(args) => info::run(args),
            Self::Matrix(args) => matrix::run(args),
            Self::Profile(args) => profile::run(args),
            Self::Check(args) => check::run(args),
            Self::Watch(args) => watch::run(args),
            Self::Explore(args) => explore::run(args),
            Self::Iterations(args) => iterations::run(args),
            Self::Waits(args) => waits::run(args),
            Self::Advise(args) => advise::run(args),
            Self::Efficiency(args) => efficiency::run(args),
            Self::Place(args) => place::run(args),
            Self::Calibrate(args) => calibrate::run(args),
            Self::Predict(args) => predict::run(args),
            Self::Scale(args) => scale::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Report(args) => report::run(args),
            Self::Export(args) => export::run(args),
            Self::Import(args) => import::run(args),
            Self::Slice(args) => slice::run(args),
            Self::Model(args) => model::run(args),
            Self::Simulate(args) => simulate::run(args),
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    trace_base::progress::show(std::io::stderr().is_terminal());
    Cli::parse().command.run().unwrap_or_else(|error| {
        output::complain(&error);
        ExitCode::from(2)
    })
}
