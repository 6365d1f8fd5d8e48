//! `trace-tools manual`, which `scripts/package` uses.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::Cli;

/// Write a manual page for each command
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    /// Where to write them, such as share/man/man1
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> Result<ExitCode> {
    (std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder)))
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
