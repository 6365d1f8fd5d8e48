//! `trace-tools manual`, which `scripts/package` uses.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

/// Write a manual page for each command
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    /// Where to write them, such as share/man/man1
    folder: PathBuf,
}

pub fn run(Args { folder }: Args, commands: clap::Command) -> Result<ExitCode> {
    let cannot_write = || format!("cannot write to {}", folder.display());
    std::fs::create_dir_all(&folder).with_context(cannot_write)?;
    clap_mangen::generate_to(commands, &folder).with_context(cannot_write)?;
    Ok(ExitCode::SUCCESS)
}
