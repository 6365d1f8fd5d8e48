//! `trace-tools predict`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use trace_base::atomic_file::{OutputFile, OutputFolder};
use trace_base::text::shell_word;
use trace_load::is_predicted;
use trace_model::place;
use trace_predict::machine::{Machine, parse_bandwidth, parse_delay, parse_speed};
use trace_predict::{WhatIf, predict};
use trace_render::text::Timed;
use trace_replay::clocks;

use super::output::note;
use super::{Input, Output};

const EXAMPLES: &str = "Examples:
  trace-tools predict --machine cluster.machine --ranks-per-node 64
  trace-tools predict --latency 2us --bandwidth '100 Gbit/s' --speed 1.5x
  trace-tools predict --ideal-network --perfect-balance
  trace-tools predict --placement placement/ --output predicted/";

/// How long would it take on another machine?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A machine file, as `calibrate` writes [default: a machine fitted to the trace]
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,
    /// The network's one-way time for an empty message, such as 2us
    #[arg(long, value_name = "TIME", value_parser = parse_delay, allow_hyphen_values = true)]
    latency: Option<f64>,
    /// The network's bandwidth, such as 10GB/s or '100 Gbit/s'
    #[arg(long, value_name = "RATE", value_parser = parse_bandwidth, allow_hyphen_values = true)]
    bandwidth: Option<f64>,
    /// The time that a rank spends on each message that it sends or receives, such as 200ns
    #[arg(long, value_name = "TIME", value_parser = parse_delay, allow_hyphen_values = true)]
    overhead: Option<f64>,
    /// How fast the processor computes, such as 2x for twice as fast
    #[arg(long, value_name = "FACTOR", value_parser = parse_speed, allow_hyphen_values = true)]
    speed: Option<f64>,
    /// Where the ranks run: the folder or the JSON from `place`
    #[arg(long, value_name = "PATH")]
    placement: Option<PathBuf>,
    /// Fill one node after another with so many ranks
    #[arg(long, value_name = "N", conflicts_with = "placement", value_parser = clap::value_parser!(u32).range(1..))]
    ranks_per_node: Option<u32>,
    /// Messages and collectives take no time
    #[arg(long, conflicts_with_all = ["latency", "bandwidth", "overhead"])]
    ideal_network: bool,
    /// All the ranks compute equally long
    #[arg(long)]
    perfect_balance: bool,
    /// Leave out the barriers that order nothing in the trace
    #[arg(long)]
    remove_barriers: bool,
    /// No call stalls, as if ranks never lost their cores inside MPI and messages moved in the background
    #[arg(long)]
    remove_stalls: bool,
    /// Write the predicted run as a trace, for the other commands
    #[arg(long = "output", short = 'o', value_name = "DIR")]
    folder_out: Option<PathBuf>,
    /// Write the machine that was fitted to the trace as a machine file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["machine", "ideal_network"])]
    save_machine: Option<PathBuf>,
    /// Replace an earlier output
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: Input,
}

fn is_prediction(folder: &Path) -> bool {
    let predicted = |entry: std::fs::DirEntry| {
        trace_format::RankTrace::header_of(&entry.path()).is_ok_and(|header| is_predicted(&header))
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().all(predicted)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut what_if = WhatIf {
        machine: args.machine.as_deref().map(Machine::load).transpose()?,
        latency: args.latency,
        per_byte: args.bandwidth,
        overhead: args.overhead,
        speed: args.speed,
        nodes: args.placement.as_deref().map(place::read_nodes).transpose()?,
        ideal_network: args.ideal_network,
        perfect_balance: args.perfect_balance,
        remove_barriers: args.remove_barriers,
        remove_stalls: args.remove_stalls,
    };
    let folder = args
        .folder_out
        .as_deref()
        .map(|path| OutputFolder::create(path, args.force, is_prediction))
        .transpose()?;
    let file = args.save_machine.as_deref().map(|path| OutputFile::create(path, args.force)).transpose()?;
    let prediction = args.input.read(|run| {
        ensure!(
            run.has_all_events(),
            "predict replays every call, but {} has only totals for some or all of the run. Trace again \
             without MPITRACE_MODE=summary and MPITRACE_KEEP",
            run.folder.display()
        );
        let clocks = clocks::correct(run);
        if let Some(each) = args.ranks_per_node {
            what_if.nodes = Some((0..run.size).map(|rank| rank / each).collect());
        }
        let prediction = match folder {
            Some(folder) => folder.write(|folder| predict(run, &what_if, Some(folder))),
            None => predict(run, &what_if, None),
        };
        Ok(Timed::new(&clocks, prediction?))
    })?;
    if let Some(file) = file {
        file.write(|out| {
            Ok(write!(out, "# Fitted to a trace by `trace-tools predict`.\n{}", prediction.answer.machine)?)
        })?;
    }
    args.output.print(&prediction)?;
    if let Some(path) = &args.folder_out {
        note(&format!("the predicted run is a trace. Try `trace-tools waits {}`", shell_word(path)));
    }
    Ok(ExitCode::SUCCESS)
}
