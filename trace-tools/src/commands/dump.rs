//! `trace-tools dump`.

use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::dump::{Order, dump};
use trace_render::text::{DumpWriter, Format};

use super::output::{Shorthands, to_stdout};
use super::values::{FORMATS, one_of};
use super::{FilterArgs, Input};

const EXAMPLES: &str = "Examples:
  trace-tools dump traces/ --ranks 0 | less
  trace-tools dump --order time --since 2s --until 2.01s
  trace-tools dump --function MPI_Send --format json | jq .actions";

const ORDERS: &[(&str, Order)] = &[("rank", Order::Rank), ("time", Order::Time)];

/// Print every event
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Text, a JSON object per line, or CSV
    #[arg(long, value_parser = one_of(FORMATS), default_value = "table", ignore_case = true)]
    #[arg(default_value_ifs = Shorthands::FORMATS)]
    format: Format,
    #[command(flatten)]
    shorthands: Shorthands,
    /// One rank after another, or all ranks by the ends of their calls
    #[arg(long, value_parser = one_of(ORDERS), default_value = "rank", ignore_case = true)]
    order: Order,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let filter = args.filter.get();
    super::listener::tell_header(|out| DumpWriter::new(Format::Csv, out)?.finish());
    args.input.read(|run| {
        run.need_events()?;
        filter.check(run)?;
        to_stdout(|out| {
            let mut writer = DumpWriter::new(args.format, out)?;
            dump(run, &filter, args.order, &mut |line| writer.write(&line))?;
            writer.finish()
        })
    })?;
    Ok(ExitCode::SUCCESS)
}
