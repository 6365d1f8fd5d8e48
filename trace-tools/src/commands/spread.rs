//! The command line of `trace-tools-mpi`: some commands of `trace-tools`, spread over workers.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use serde::Serialize;
use serde::de::DeserializeOwned;
use trace_analysis::matrix::Flows;
use trace_analysis::totals::Merge;
use trace_analysis::waits::analyse_shared;
use trace_check::check_shared;
use trace_load::exchange::Exchange;
use trace_load::{Filter, OtherRanks, Run, agree, collect};
use trace_replay::clocks;

use super::output::{complain, note, warn};
use super::{Input, check, matrix, profile, waits};

const EXAMPLES: &str = "Examples:
  mpirun -n 64 trace-tools-mpi matrix traces/
  srun -N 8 --ntasks-per-node 16 trace-tools-mpi waits --format json";

/// Gives the answers of trace-tools for the largest jobs. Each process reads a share of the files.
#[derive(Parser)]
#[command(name = "trace-tools-mpi", version, after_help = EXAMPLES, max_term_width = 110)]
enum Command {
    Matrix(matrix::Args),
    Profile(profile::Args),
    Waits(waits::Args),
    Check(check::Args),
}

/// Runs a command line on one of several workers. Worker 0 prints the answer and gives the status.
pub fn main(words: impl IntoIterator<Item = OsString>, exchange: &mut dyn Exchange) -> ExitCode {
    let speaks = exchange.worker() == 0;
    match Command::try_parse_from(words).map(|command| command.run(exchange)) {
        _ if !speaks => ExitCode::SUCCESS,
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            complain(&error);
            ExitCode::from(2)
        }
        Err(usage) => {
            _ = usage.print();
            ExitCode::from(usage.exit_code() as u8)
        }
    }
}

impl Command {
    fn run(mut self, exchange: &mut dyn Exchange) -> Result<ExitCode> {
        let (Self::Matrix(matrix::Args { output, .. })
        | Self::Profile(profile::Args { output, .. })
        | Self::Waits(waits::Args { output, .. })
        | Self::Check(check::Args { output, .. })) = &mut self;
        output.relayed = true;
        match self {
            Self::Matrix(args) => {
                let flows = fold(&args.input, &args.filter.get(), exchange, |run| {
                    Flows::of(run, &args.filter.get(), args.options.side)
                })?;
                flows.map(|flows| matrix::print(&args, &flows)).transpose()?;
            }
            Self::Profile(args) => {
                let files = if exchange.worker() == 0 { args.reserve_files() } else { Ok([None, None]) };
                let files = agree(exchange, files)?;
                let tally = fold(&args.input, &args.filter.get(), exchange, |run| args.tally(run))?;
                tally.map(|tally| profile::print(&args, files, tally)).transpose()?;
            }
            Self::Waits(args) => {
                let waits = read(
                    &args.input,
                    &args.filter.get(),
                    OtherRanks::Outlines,
                    exchange,
                    |run, exchange| {
                        run.need_events()?;
                        let clocks = clocks::correct_shared(run, exchange)?;
                        Ok(waits::with_clocks(analyse_shared(run, &args.filter.get(), exchange)?, clocks))
                    },
                )?;
                if exchange.worker() == 0 {
                    args.output.print(&waits)?;
                }
            }
            Self::Check(args) => {
                let options = args.options();
                let answer = read(
                    &args.input,
                    &Filter::default(),
                    OtherRanks::Outlines,
                    exchange,
                    |run, exchange| {
                        check::refuse_finished_summary(run)?;
                        let opened =
                            if exchange.worker() == 0 { run.open_outlines(exchange) } else { Ok(()) };
                        agree(exchange, opened)?;
                        check_shared(run, &options, exchange)
                    },
                )?;
                if let Some(answer) = answer {
                    return args.print(&answer);
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// As [`Input::read`], on all workers together.
fn read<T>(
    input: &Input,
    filter: &Filter,
    others: OtherRanks,
    exchange: &mut dyn Exchange,
    work: impl FnOnce(&mut Run, &mut dyn Exchange) -> Result<T>,
) -> Result<T> {
    let symbols = agree(exchange, input.sites.symbols())?;
    let mut run = Run::open_shared(&input.folder(), &input.choice.get(), exchange, others)?;
    run.symbols = symbols;
    run.note().filter(|_| exchange.worker() == 0).inspect(|text| note(text));
    filter.check_shared(&run, exchange)?;
    let value = work(&mut run, exchange)?;
    run.shared_warnings(exchange)?.iter().for_each(|text| warn(text));
    Ok(value)
}

/// Gives worker 0 the merged `sum` of all the shares.
fn fold<T: Merge + Serialize + DeserializeOwned>(
    input: &Input,
    filter: &Filter,
    exchange: &mut dyn Exchange,
    sum: impl FnOnce(&Run) -> T,
) -> Result<Option<T>> {
    read(input, filter, OtherRanks::Nothing, exchange, |run, exchange| {
        Ok(collect(exchange, sum(run))?.into_iter().reduce(T::merge))
    })
}
