//! `trace-tools export`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use trace_base::atomic_file::{OutputFile, OutputFolder};
use trace_base::text::shell_word;
use trace_convert::{cube, otf2, parquet, perfetto};

use super::output::note;
use super::{FilterArgs, Input};

const EXAMPLES: &str = "Examples:
  trace-tools export traces/ --to otf2 --output run-otf2
  trace-tools export --to perfetto --since 10s --until 11s --output step.pftrace
  trace-tools export --to cube --output run.cubex
  trace-tools export --to parquet --ranks 0-3 --output calls.parquet --force";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    /// A folder with traces.otf2, for Vampir and other readers of OTF2
    Otf2,
    /// A trace for ui.perfetto.dev
    Perfetto,
    /// A profile with the wait patterns, for Cube
    Cube,
    /// A row per call, for pandas and the like
    Parquet,
}

/// Write the trace for Vampir, Perfetto, Cube or pandas
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The format
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true)]
    to: Target,
    /// The file to write; for otf2, the folder
    #[arg(long, short, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    /// The OTF2 3 library, if the dynamic linker does not find it
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    otf2_library: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Args { output, force, filter, input, .. } = &args;
    let filter = &filter.get();
    let file = || OutputFile::create(output, *force);
    let done = |path: &Path, reader: &str| note(&format!("wrote {}. Open it {reader}", shell_word(path)));
    match args.to {
        Target::Otf2 => {
            let library = otf2::Library::load(args.otf2_library.as_deref())?;
            let folder = OutputFolder::create(output, *force, otf2::is_archive)?;
            input.read_calls(filter, |run| {
                folder.write(|folder| otf2::write(&library, run, filter, folder))
            })?;
            done(&output.join(otf2::ANCHOR), "with Vampir or otf2-print");
        }
        Target::Perfetto => {
            let file = file()?;
            input.read_calls(filter, |run| file.write(|out| perfetto::write(run, filter, out)))?;
            done(output, "at https://ui.perfetto.dev");
        }
        Target::Cube => {
            let file = file()?;
            input.read_calls(filter, |run| file.write(|out| cube::write(run, filter, out)))?;
            done(output, "with Cube");
        }
        Target::Parquet => {
            let file = file()?;
            input.read_calls(filter, |run| file.write(|out| parquet::write(run, filter, out)))?;
            done(output, "with pandas.read_parquet");
        }
    }
    Ok(ExitCode::SUCCESS)
}
