//! `trace-tools place`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use trace_analysis::matrix::Kinds;
use trace_base::atomic_file::OutputFolder;
use trace_base::text::shell_word;
use trace_model::place::{LauncherFiles, SUMMARY_FILE, Target, Topology, is_placement, parse_hosts, place};

use super::values::{TRAFFIC, one_of};
use super::{FilterArgs, Input, Output};

const EXAMPLES: &str = "Examples:
  trace-tools place --nodes 4 --topology 'package:2 l3:4 core:8 pu:2'
  trace-tools place --hosts 'node[01-04]' --topology node.xml --cores-per-rank 4
  trace-tools place --hosts \"$SLURM_JOB_NODELIST\" --traffic all --output placement/";

/// Where should the ranks run?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How many nodes there are [default: as few as hold the ranks]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    nodes: Option<u32>,
    /// Their names: a,b or node[01-04] or a host file. The launchers' files are then written
    #[arg(long, value_name = "LIST")]
    hosts: Option<String>,
    /// One node, as an hwloc XML file or synthetic description [default: this machine]
    #[arg(long, value_name = "HWLOC")]
    topology: Option<String>,
    /// The cores of each rank, for its threads
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    cores_per_rank: u32,
    /// The most ranks on a node, spread over its cores [default: as many as fit]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    ranks_per_node: Option<u32>,
    /// The traffic that counts
    #[arg(long, value_parser = one_of(TRAFFIC), default_value = "p2p", ignore_case = true)]
    traffic: Kinds,
    /// The folder for the launchers' files. It replaces an earlier placement [default with --hosts: placement]
    #[arg(long = "output", short = 'o', value_name = "DIR")]
    folder_out: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let filter = args.filter.get();
    let Args { nodes, cores_per_rank, ranks_per_node, .. } = args;
    let hosts = args.hosts.as_deref().map(parse_hosts).transpose().context("--hosts")?.unwrap_or_default();
    let path = args.folder_out.or_else(|| args.hosts.is_some().then(|| "placement".into()));
    let folder = path.as_deref().map(|path| OutputFolder::create(path, true, is_placement)).transpose()?;
    let topology = Topology::load(args.topology.as_deref())?;
    let mut placement = args.input.read(|run| {
        filter.check(run)?;
        place(run, &filter, args.traffic, Target { topology, nodes, hosts, cores_per_rank, ranks_per_node })
    })?;
    if let (Some(path), Some(folder)) = (path, folder) {
        let LauncherFiles { files, launches } =
            LauncherFiles::new(&placement.placement, |name| shell_word(&path.join(name)));
        placement.launch = launches;
        folder.write(|folder| {
            std::fs::write(folder.join(SUMMARY_FILE), serde_json::to_vec(&placement)?)?;
            Ok(files.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text))?)
        })?;
    }
    args.output.print(&placement)?;
    Ok(ExitCode::SUCCESS)
}
