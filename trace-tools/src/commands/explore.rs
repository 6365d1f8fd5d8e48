//! `trace-tools explore`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;
use trace_base::units;
use trace_format::Nanos;
use trace_launch::Launch;
use trace_launch::explore::{Exploration, Request, explore};
use trace_render::words;

use super::Output;
use super::output::note;

/// How often progress is noted where there is no terminal, as in a batch job's log.
const LOG_EVERY: Duration = Duration::from_secs(30);

const EXAMPLES: &str = "Examples:
  trace-tools explore -- mpirun -n 4 ./app small.in
  trace-tools explore --synchronous -- mpirun -n 4 ./app
  MPITRACE_SCHEDULE=explored/1/run-2/schedule.txt trace-tools run -- mpirun -n 4 ./app small.in

The exit status is 1 if a run failed.";

/// Does another order of messages break the program?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Make standard sends synchronous, which turns a hidden deadlock into a real one
    #[arg(long)]
    synchronous: bool,
    /// Stop after so many runs
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
    max_runs: u64,
    /// Stop after so many failures
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    max_failures: u64,
    /// Stop after this long
    #[arg(long, value_name = "TIME", default_value = "30min", value_parser = units::parse_duration)]
    max_time: Nanos,
    /// Count a run that takes this long as a failure [default: ten times the longest so far, and a minute]
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    run_timeout: Option<Nanos>,
    /// Give each run this file as its standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The folder for the schedules, traces and output of the failures. All nodes must see it
    #[arg(short = 'o', long = "output", value_name = "DIR", default_value = "explored", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
    /// The launcher with its program
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let request = Request {
        launch: Launch::new(args.command),
        input: args.input,
        folder: args.folder,
        synchronous: args.synchronous,
        max_runs: args.max_runs,
        max_failures: args.max_failures,
        max_time: Duration::from(args.max_time),
        run_timeout: args.run_timeout.map(Duration::from),
    };
    trace_base::progress::show(false);
    let spinner = ProgressBar::new_spinner().with_message("The first run");
    spinner.enable_steady_tick(Duration::from_millis(200));
    let mut logged = Instant::now();
    let answer = explore(&request, |so_far, waiting| {
        let text = progress(so_far, waiting);
        if !io::stderr().is_terminal() && logged.elapsed() >= LOG_EVERY {
            note(&text);
            logged = Instant::now();
        }
        spinner.set_message(text);
    });
    spinner.finish_and_clear();
    let answer = answer?;
    args.output.print(&words::explore::Exploration::new(&answer))?;
    Ok(super::output::status(!answer.failures.is_empty()))
}

fn progress(so_far: &Exploration, waiting: usize) -> String {
    let runs = units::plural(so_far.runs, "run");
    let failures = units::plural(so_far.failures.len() as u64, "failure");
    format!("{runs}, {failures}, {} to try so far", units::plural(waiting as u64, "more schedule"))
}
