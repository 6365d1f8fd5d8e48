//! `trace-tools model`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use trace_base::text::shell_word;
use trace_launch::calibrate::compiler_for;
use trace_render::words::model::Model;
use trace_render::words::simulation::DISTURBED;
use trace_slice::{FixedLoop, ModelRequest, Sources, Trial};

use super::Output;
use super::output::{note, warn};

/// What does each part of a C program cost? Learns that from a small run.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trace-tools model heat.c
  trace-tools model heat.c --output model -- mpirun -n 2 {} small.in
  trace-tools model *.c --output model -- -O3 -Iinclude -- mpirun -n 2 {} 100 -- mpirun -n 4 {} 400")]
pub struct Args {
    /// All of the program's C files, or its compile_commands.json
    #[arg(value_name = "FILE.c")]
    files: Vec<PathBuf>,
    /// The folder for the model, which `simulate` reads
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    folder: Option<PathBuf>,
    /// In the skeleton, run this loop COUNT times, whatever its test says
    #[arg(long, value_name = "FILE:LINE=COUNT")]
    fix_loop: Vec<FixedLoop>,
    /// In the skeleton, keep the checks that can only abort or fail, with all the computation that they look at
    #[arg(long)]
    keep_checks: bool,
    /// MPI's C compiler [default: the one in compile_commands.json, or the one beside the launcher]
    #[arg(long, value_name = "COMMAND")]
    mpicc: Option<String>,
    /// The flags that the program is compiled with, if any, and then each command to learn from, with `--` between
    /// them. In a command, {} stands for the program
    #[arg(last = true, value_name = "CFLAGS -- COMMAND")]
    rest: Vec<String>,
    #[command(flatten)]
    output: Output,
}

/// A `--` begins another command if the program comes after it, and is otherwise an argument.
fn commands(words: &[String]) -> Vec<Vec<String>> {
    let has_program = |words: &[String]| words.iter().any(|word| word == "{}");
    let mut commands: Vec<Vec<String>> = Vec::new();
    for part in words.split(|word| word == "--").filter(|_| !words.is_empty()) {
        match commands.last_mut() {
            Some(last) if !(has_program(last) && has_program(part)) => {
                last.extend([&["--".to_owned()], part].concat())
            }
            _ => commands.push(part.to_vec()),
        }
    }
    commands
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (flags, rest) = super::slice::split(args.rest);
    let trials = commands(&rest)
        .into_iter()
        .map(|words| Trial::new(words, &args.files))
        .collect::<Result<Vec<_>>>()?;
    let folder = args.folder.as_deref().context("give --output a folder for the model");
    let learning = if trials.is_empty() { None } else { Some((&trials[..], folder?)) };
    let beside = compiler_for(&rest.iter().map(Into::into).collect::<Vec<_>>()).display().to_string();
    let mpicc = args.mpicc.as_deref().or(Some(&*beside).filter(|&it| it != "mpicc"));
    let model = trace_slice::model(&ModelRequest {
        sources: Sources { paths: &args.files, flags: &flags, mpicc },
        learning,
        keep_checks: args.keep_checks,
        fixed_loops: &args.fix_loop,
    })?;
    args.output.print(&Model::new(&model))?;
    if model.disturbed {
        warn(DISTURBED);
    }
    note(&match learning {
        Some((_, folder)) => {
            format!("try `trace-tools simulate {} -- mpirun -n 64 {{}} ARGUMENTS`", shell_word(folder))
        }
        None => {
            "for the costs and a skeleton, add a run: --output DIR -- mpirun -n 2 {} ARGUMENTS".to_owned()
        }
    });
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_dashes_part_commands_only_between_two_programs() {
        let parted = |line: &str| {
            let words: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
            commands(&words).iter().map(|command| command.join(" ")).collect::<Vec<_>>()
        };
        assert_eq!(parted("run -- {} -- x -- run {} y"), ["run -- {} -- x", "run {} y"]);
        assert!(parted("").is_empty());
    }
}
