//! `trace-tools slice`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use trace_render::words::slice::Summary;
use trace_slice::{FixedLoop, Request, Trial};

use super::Output;

/// Remove from a C program the computation that its communication does not depend on.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trace-tools slice *.c --output sliced -- -DN=4096 -Iinclude
  trace-tools slice build/compile_commands.json --output sliced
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
    /// MPI's C compiler [default: the one in compile_commands.json, or mpicc]
    #[arg(long, value_name = "COMMAND")]
    mpicc: Option<String>,
    /// Build both versions, run each with the command after `--`, and compare the matrices. In that
    /// command, {} stands for the program
    #[arg(long)]
    verify: bool,
    /// The flags that the program is compiled with. With --verify: the command, or the flags, `--` and the command
    #[arg(last = true, value_name = "CFLAGS")]
    rest: Vec<String>,
    #[command(flatten)]
    output: Output,
}

/// Separates the compiler's flags from the command that `--verify` runs.
fn split(mut words: Vec<String>, verify: bool) -> (Vec<String>, Option<Vec<String>>) {
    let count = words.len();
    words.retain(|word| word != "--verify");
    if !verify && words.len() == count {
        return (words, None);
    }
    let has_flags = words.first().is_some_and(|word| word.starts_with('-'));
    let end = if has_flags { words.iter().position(|word| word == "--").unwrap_or(words.len()) } else { 0 };
    let command = words.split_off(end).into_iter().skip(has_flags.into()).collect();
    (words, Some(command))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (flags, command) = split(args.rest, args.verify);
    let trial = command.map(|words| Trial::new(words, &args.files)).transpose()?;
    let request = Request {
        paths: &args.files,
        flags: &flags,
        output: &args.folder,
        mpicc: args.mpicc.as_deref(),
        fixed_loops: &args.fix_loop,
    };
    let mut summary = trace_slice::slice(&request)?;
    // The slice is written even if it cannot be verified, so say what it is in any case.
    let verified = trial
        .map(|trial| trial.verify(&request, &summary))
        .transpose()
        .map(|outcome| summary.verification = outcome);
    args.output.print(&Summary::new(&summary))?;
    verified?;
    Ok(super::output::status(summary.verification.is_some_and(|outcome| !outcome.equal)))
}
