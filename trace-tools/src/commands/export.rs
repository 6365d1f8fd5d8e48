//! `trace-tools export`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use trace_base::atomic_file::{OutputFile, OutputFolder};
use trace_base::text::shell_word;
use trace_convert::tables::Table;
use trace_convert::{cube, otf2, parquet, perfetto};
use trace_load::{Filter, Run};

use super::output::note;
use super::{FilterArgs, Input};

const EXAMPLES: &str = "Examples:
  trace-tools export traces/ --to otf2 --output run-otf2
  trace-tools export --to perfetto --since 10s --until 11s --output step.pftrace
  trace-tools export --to cube --output run.cubex
  trace-tools export --to parquet --ranks 0-3 --output calls.parquet --force
  trace-tools export --to parquet --table messages --output messages.parquet";

/// A format that `--to` takes.
#[derive(Clone, Copy)]
struct Target {
    name: &'static str,
    help: &'static str,
    /// What follows "Open it".
    opened: &'static str,
    writer: Writer,
}

#[derive(Clone, Copy)]
enum Writer {
    File(fn(&Run, &Filter, &mut (dyn Write + Send)) -> Result<()>),
    /// A folder, through a library that is loaded first.
    Otf2,
    /// A file with one of the tables.
    Parquet,
}

const TARGETS: &[Target] = &[
    Target {
        name: "otf2",
        help: "A folder with traces.otf2, for Vampir and other readers of OTF2",
        opened: "with Vampir or otf2-print",
        writer: Writer::Otf2,
    },
    Target {
        name: "perfetto",
        help: "A trace for ui.perfetto.dev",
        opened: "at https://ui.perfetto.dev",
        writer: Writer::File(perfetto::write),
    },
    Target {
        name: "cube",
        help: "A profile with the wait patterns, for Cube",
        opened: "with Cube",
        writer: Writer::File(cube::write),
    },
    Target {
        name: "parquet",
        help: "A table, for pandas and the like",
        opened: "with pandas.read_parquet",
        writer: Writer::Parquet,
    },
];

impl clap::ValueEnum for Target {
    fn value_variants<'a>() -> &'a [Self] {
        TARGETS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).help(self.help))
    }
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
    /// For parquet: what the rows are [default: calls]
    #[arg(long, value_name = "TABLE", ignore_case = true, value_parser = tables())]
    table: Option<Table>,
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

fn tables() -> impl TypedValueParser<Value = Table> {
    let named = |name: String| Table::ALL.into_iter().find(|table| table.name().eq_ignore_ascii_case(&name));
    PossibleValuesParser::new(Table::ALL.map(Table::name))
        .try_map(move |name| named(name).ok_or("no such table"))
}

pub fn run(Args { to, output, table, force, otf2_library, filter, input }: Args) -> Result<ExitCode> {
    ensure!(table.is_none() || matches!(to.writer, Writer::Parquet), "--table goes only with --to parquet");
    let filter = &filter.get();
    let written = match to.writer {
        Writer::File(write) => {
            let file = OutputFile::create(&output, force)?;
            input.read_calls(filter, |run| file.write(|out| write(run, filter, out)))?;
            output
        }
        Writer::Parquet => {
            let (file, table) = (OutputFile::create(&output, force)?, table.unwrap_or(Table::Calls));
            input.read_calls(filter, |run| file.write(|out| parquet::write(run, filter, table, out)))?;
            output
        }
        Writer::Otf2 => {
            let library = otf2::Library::load(otf2_library.as_deref())?;
            let folder = OutputFolder::create(&output, force, otf2::is_archive)?;
            input.read_calls(filter, |run| {
                folder.write(|folder| otf2::write(&library, run, filter, folder))
            })?;
            output.join(otf2::ANCHOR)
        }
    };
    note(&format!("wrote {}. Open it {}", shell_word(&written), to.opened));
    Ok(ExitCode::SUCCESS)
}
