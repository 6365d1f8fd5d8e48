//! `trace-tools advise`.

use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::advise::{advise, patch::Patch};
use trace_base::text::safe;
use trace_render::text;
use trace_render::words::advice::Advice;

use super::output::{note, to_stdout};
use super::{FilterArgs, Input, Output};

const EXAMPLES: &str = "Examples:
  trace-tools advise traces/
  trace-tools advise --since 10s
  trace-tools advise --patch > barriers.diff";

/// What should I fix first?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print a unified diff that removes the needless barriers from the source. No file is changed
    #[arg(long, conflicts_with_all = ["format", "top"])]
    patch: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let filter = args.filter.get();
    if args.patch {
        let patch = args.input.read_calls(&filter, |run| Ok(Patch::of(run, &advise(run, &filter)?)))?;
        return print_patch(&patch.answer, &args.output);
    }
    let advice = args.input.read_calls(&filter, |run| advise(run, &filter).map(Advice::new))?;
    args.output.print(&advice)?;
    Ok(ExitCode::SUCCESS)
}

fn print_patch(patch: &Patch, output: &Output) -> Result<ExitCode> {
    let mut diff = Vec::new();
    text::patch::write(patch, &std::env::current_dir()?, &mut diff)?;
    to_stdout(|out| match output.style().terminal {
        true => String::from_utf8_lossy(&diff)
            .lines()
            .try_for_each(|line| writeln!(out, "{}", safe(&line.replace('\t', "    ")))),
        false => out.write_all(&diff),
    })?;
    text::patch::notes(patch).iter().for_each(|text| note(text));
    Ok(ExitCode::SUCCESS)
}
