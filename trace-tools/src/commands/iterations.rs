//! `trace-tools iterations`.

use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::iterations::{Request, Split, iterations};

use super::values::one_of;
use super::{FilterArgs, Input, Output};

const EXAMPLES: &str =
    "The loops are found from the call paths and the program's binary, and the outermost that
holds most of the run is taken. To take another, give --level, --site, or --region,
which here makes each visit to that region an iteration.

Examples:
  trace-tools iterations traces/
  trace-tools iterations --by function
  trace-tools iterations --level 2
  trace-tools iterations --site solver.c:42
  trace-tools iterations --region step --by region --format csv";

const SPLITS: &[(&str, Split)] = &[("function", Split::Function), ("region", Split::Region)];

/// Which time steps differ?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A call that each iteration makes once: FILE:LINE, a function that makes it, or an MPI function
    #[arg(long, value_name = "SITE", conflicts_with = "region")]
    site: Option<String>,
    /// Take this loop of the nest, from 1 for the outermost
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(conflicts_with_all = ["site", "region"])]
    level: Option<u32>,
    /// Split each iteration by function (MPI's, and sampled ones) or by region
    #[arg(long, value_parser = one_of(SPLITS), ignore_case = true)]
    by: Option<Split>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let filter = args.filter.get();
    let request = Request { site: args.site, level: args.level.map(|level| level as usize), by: args.by };
    let answer = args.input.read_calls(&filter, |run| iterations(run, &filter, &request))?;
    args.output.print(&answer)?;
    Ok(ExitCode::SUCCESS)
}
