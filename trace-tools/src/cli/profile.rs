//! `trace-tools profile`.

use std::process::ExitCode;

use anyhow::Result;

use super::{Input, Output};
use crate::analysis::profile::{Key, Keys, profile};
use crate::load::Filter;

const EXAMPLES: &str = "Examples:
  trace-tools profile traces/
  trace-tools profile --by site --top 30
  trace-tools profile --by rank --function 'wait*'
  trace-tools profile --by function,size --format csv";

/// Where does the time go?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to sum by: one or more of function, site, rank, host, thread, comm, size, region
    #[arg(long, value_name = "KEY,...", default_value = "function")]
    by: Vec<Keys>,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) filter: Filter,
    #[command(flatten)]
    pub(super) input: Input,
}

impl Args {
    /// The keys in the order given, each once.
    pub(super) fn keys(&self) -> Vec<Key> {
        let all: Vec<Key> = self.by.iter().flat_map(|keys| keys.0.iter().copied()).collect();
        all.iter().enumerate().filter(|&(at, key)| !all[..at].contains(key)).map(|(_, key)| *key).collect()
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let profile = args.input.read(|run| {
        args.filter.check(run)?;
        Ok(profile(run, &args.filter, &args.keys()))
    })?;
    args.output.print(&profile)?;
    Ok(ExitCode::SUCCESS)
}
