//! `trace-tools simulate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use trace_base::text::shell_word;
use trace_predict::Cluster;
use trace_predict::machine::Machine;
use trace_render::words::simulation::Simulation;
use trace_slice::{SimulationRequest, Trial};

use super::Output;
use super::output::{note, warn};

/// How would a larger run go? Makes its trace from a model.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trace-tools simulate model -- mpirun -n 64 {} large.in
  trace-tools simulate model --machine cluster.machine --ranks-per-node 32 --output on-256 -- mpirun -n 256 {}")]
pub struct Args {
    /// The folder that `model` wrote
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    model: PathBuf,
    /// A machine file, as `calibrate` writes [default: a typical cluster]
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,
    /// Fill one node after another with so many ranks
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..))]
    ranks_per_node: u32,
    /// The folder for the trace. An earlier simulation there is replaced [default: on-RANKS in the model's folder]
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    folder: Option<PathBuf>,
    /// The command for the run. In it, {} stands for the program
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let machine = args.machine.as_deref().map(Machine::load).transpose()?;
    let simulation = trace_slice::simulate(&SimulationRequest {
        model: &args.model,
        trial: &Trial::new(args.command, &[])?,
        cluster: Cluster { machine, ranks_per_node: args.ranks_per_node },
        output: args.folder.as_deref(),
    })?;
    let answer = Simulation::new(&simulation);
    args.output.print(&answer)?;
    answer.warnings.iter().for_each(|text| warn(text));
    note(&format!("the simulated run is a trace. Try `trace-tools waits {}`", shell_word(&simulation.trace)));
    Ok(ExitCode::SUCCESS)
}
