//! `trace-tools matrix`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use trace_analysis::matrix::{By, Flows, Kinds, Matrix, Metric, Options, Room, Side};
use trace_base::units::RankSet;
use trace_render::text::{Format, heat_map};

use super::values::{TRAFFIC, one_of};
use super::{FilterArgs, Input, Output};

const EXAMPLES: &str = "Examples:
  trace-tools matrix traces/
  trace-tools matrix --traffic all --by host
  trace-tools matrix --metric messages --ranks 0-15 --peers 0-15
  trace-tools matrix --function MPI_Isend --since 10s --format csv";

const SIDES: &[(&str, Side)] = &[("send", Side::Send), ("recv", Side::Recv)];
const AXES: &[(&str, By)] = &[("rank", By::Rank), ("host", By::Host)];
const METRICS: &[(&str, Metric)] = &[("bytes", Metric::Bytes), ("messages", Metric::Messages)];

/// Who sends how much to whom?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    pub(super) options: MatrixArgs,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) filter: FilterArgs,
    #[command(flatten)]
    pub(super) input: Input,
}

/// Which matrix is wanted.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Matrix")]
pub(super) struct MatrixArgs {
    /// Point-to-point messages, the data of collectives, one-sided access, or all three
    #[arg(long, value_parser = one_of(TRAFFIC), default_value = "p2p", ignore_case = true)]
    traffic: Kinds,
    /// Count what the senders sent, or what the receivers got
    #[arg(long, value_parser = one_of(SIDES), default_value = "send", ignore_case = true)]
    pub side: Side,
    /// What a row and a column stand for
    #[arg(long, value_parser = one_of(AXES), default_value = "rank", ignore_case = true)]
    by: By,
    /// What the heat map shows, and what makes a pair heavy
    #[arg(long, value_parser = one_of(METRICS), default_value = "bytes", ignore_case = true)]
    metric: Metric,
    /// Only traffic whose other end is one of these ranks. With --ranks, this zooms in
    #[arg(long, value_name = "LIST")]
    peers: Option<RankSet>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let filter = args.filter.get();
    let flows = args.input.read(|run| {
        filter.check(run)?;
        Ok(Flows::of(run, &filter, args.options.side))
    })?;
    print(&args, &flows)
}

pub(super) fn print(Args { options, output, filter, .. }: &Args, flows: &Flows) -> Result<ExitCode> {
    let MatrixArgs { traffic, by, metric, peers, .. } = options.clone();
    let options = &Options { traffic, by, metric, peers };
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
    output.print(&Matrix::new(flows, options, filter.get().ranks.as_ref(), room))?;
    Ok(ExitCode::SUCCESS)
}
