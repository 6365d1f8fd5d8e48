//! `trace-tools matrix`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use trace_analysis::matrix::{Flows, Matrix, Options, Room};
use trace_load::Filter;
use trace_render::text::{Format, heat_map};

use super::{Input, Output};

const EXAMPLES: &str = "Examples:
  trace-tools matrix traces/
  trace-tools matrix --traffic all --by host
  trace-tools matrix --metric messages --ranks 0-15 --peers 0-15
  trace-tools matrix --function MPI_Isend --since 10s --format csv";

/// Who sends how much to whom?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    pub(super) options: Options,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) filter: Filter,
    #[command(flatten)]
    pub(super) input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let flows = args.input.read(|run| {
        args.filter.check(run)?;
        Ok(Flows::of(run, &args.filter, args.options.side))
    })?;
    print(&args, &flows)
}

pub(super) fn print(Args { options, output, filter, .. }: &Args, flows: &Flows) -> Result<ExitCode> {
    let size = flows.headline.ranks;
    ensure!(
        options.peers.as_ref().is_none_or(|peers| peers.iter().next().is_some_and(|first| first.0 < size)),
        "--peers keeps nothing: the run's last rank is {}",
        size - 1
    );
    let room = (output.format == Format::Table).then(|| Room {
        bins: heat_map::bins(output.style().columns()),
        pairs: output.top.map_or(10, |top| top.0),
    });
    output.print(&Matrix::new(flows, options, filter.ranks.as_ref(), room))?;
    Ok(ExitCode::SUCCESS)
}
