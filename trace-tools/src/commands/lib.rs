//! `trace-tools lib`.

use std::process::ExitCode;

use anyhow::Result;
use trace_launch::library;

use super::output::to_stdout;

const EXAMPLES: &str = "Examples:
  LD_PRELOAD=$(trace-tools lib) mpirun ./app
  mpirun -x LD_PRELOAD=$(trace-tools lib) ./app    (Open MPI on several nodes)";

/// Print the path of libmpitrace.so, for LD_PRELOAD
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let path = library::find()?;
    to_stdout(|out| out.write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat()))?;
    Ok(ExitCode::SUCCESS)
}
