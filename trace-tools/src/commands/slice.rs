//! `trace-tools slice`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use trace_render::words::slice::Summary;
use trace_slice::{Counts, FixedLoop, Request, Sources, Trial};

use super::{Input, Output};

/// Remove from a C program the computation that its communication does not depend on.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trace-tools slice *.c --output sliced -- -DN=4096 -Iinclude
  trace-tools slice build/compile_commands.json --output sliced
  trace-tools slice cg.c --output sliced --learn-loops -- mpirun -n 2 {} small.in
  trace-tools slice cg.c --output sliced --fix-loop cg.c:88=500
  trace-tools slice heat.c --output sliced --verify -- mpirun -n 4 {} small.in
  trace-tools slice heat.c --output sliced --verify -- -DN=64 -- mpirun -n 4 {}")]
pub struct Args {
    /// All of the program's C files, or its compile_commands.json
    #[arg(value_name = "FILE.c")]
    files: Vec<PathBuf>,
    /// The folder for the sliced sources
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    folder: PathBuf,
    /// Run this loop COUNT times, whatever its test says. The matrices are then approximate
    #[arg(long, value_name = "FILE:LINE=COUNT")]
    fix_loop: Vec<FixedLoop>,
    /// Run the command after `--`, and end each convergence loop as it ended there. The matrices are then approximate
    #[arg(long)]
    learn_loops: bool,
    /// Take the counts of convergence loops from this trace. The matrices are then approximate
    #[arg(long, value_name = "DIR", conflicts_with = "learn_loops")]
    loops_from: Option<PathBuf>,
    /// Keep the checks that can only abort or fail, with all the computation that they look at
    #[arg(long)]
    keep_checks: bool,
    /// MPI's C compiler [default: the one in compile_commands.json, or mpicc]
    #[arg(long, value_name = "COMMAND")]
    mpicc: Option<String>,
    /// Build both versions, run each with the command after `--`, and compare the matrices. In that
    /// command, {} stands for the program
    #[arg(long)]
    verify: bool,
    /// The flags that the program is compiled with. With --verify or --learn-loops: the command, or the flags, `--` and the command
    #[arg(last = true, value_name = "CFLAGS")]
    rest: Vec<String>,
    #[command(flatten)]
    output: Output,
}

/// Separates the compiler's flags, if there are any, from the command after them.
pub(super) fn split(mut words: Vec<String>) -> (Vec<String>, Vec<String>) {
    let has_flags = words.first().is_some_and(|word| word.starts_with('-'));
    let end = if has_flags { words.iter().position(|word| word == "--").unwrap_or(words.len()) } else { 0 };
    let command = words.split_off(end).into_iter().skip(has_flags.into()).collect();
    (words, command)
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let verify = args.verify || args.rest.iter().any(|word| word == "--verify");
    args.rest.retain(|word| word != "--verify");
    let (flags, trial) = if verify || args.learn_loops {
        let (flags, command) = split(args.rest);
        (flags, Some(Trial::new(command, &args.files)?))
    } else {
        (args.rest, None)
    };
    let traced = args.loops_from.map(|folder| Input::of(folder).open()).transpose()?;
    traced.as_ref().map(|run| run.need_events()).transpose()?;
    let request = Request {
        sources: Sources { paths: &args.files, flags: &flags, mpicc: args.mpicc.as_deref() },
        output: &args.folder,
        keep_checks: args.keep_checks,
        fixed_loops: &args.fix_loop,
        counts: traced
            .as_ref()
            .map(Counts::Trace)
            .or(trial.as_ref().filter(|_| args.learn_loops).map(Counts::Run)),
    };
    let mut summary = trace_slice::slice(&request)?;
    // The slice is written even if it cannot be verified, so say what it is in any case.
    let verified = trial
        .as_ref()
        .filter(|_| verify)
        .map(|trial| trace_slice::verify(trial, &request, &summary))
        .transpose()
        .map(|outcome| summary.verification = outcome);
    args.output.print(&Summary::new(&summary, &request))?;
    verified?;
    Ok(super::output::status(summary.verification.is_some_and(|outcome| !outcome.equal)))
}
