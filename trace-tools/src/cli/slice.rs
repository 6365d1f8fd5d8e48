//! `trace-tools slice`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::Output;
use crate::slice::{self, FixedLoop, Request};

/// Remove from a C program the computation that its communication does not depend on.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trace-tools slice *.c --output sliced -- -DN=4096 -Iinclude
  trace-tools slice build/compile_commands.json --output sliced
  trace-tools slice cg.c --output sliced --fix-loop cg.c:88=500
  trace-tools slice heat.c --output sliced --verify -- mpirun -n 4 ./heat small.in")]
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
    /// MPI's C compiler
    #[arg(long, value_name = "COMMAND", default_value = "mpicc")]
    mpicc: String,
    /// The flags that the program is compiled with
    #[arg(last = true, value_name = "CFLAGS")]
    rest: Vec<String>,
    #[command(flatten)]
    output: Output,
}

/// Runs the command.
pub fn run(args: Args) -> Result<ExitCode> {
    let summary = slice::slice(&Request {
        paths: &args.files,
        flags: &args.rest,
        output: &args.folder,
        mpicc: &args.mpicc,
        fixed_loops: &args.fix_loop,
    })?;
    args.output.print(&summary)?;
    Ok(ExitCode::SUCCESS)
}
