//! `trace-tools import`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use trace_base::atomic_file::OutputFolder;
use trace_base::text::shell_word;
use trace_base::units;
use trace_convert::otf2::Library;
use trace_convert::otf2::import::{Import, LeftOut, is_imported_trace};
use trace_load::{Choice, Run};

use super::output::{note, warn};

const EXAMPLES: &str = "Examples:
  trace-tools import scorep-20240131_1200/ --output imported
  trace-tools import app_trace/eztrace_log.otf2 --output imported --force";

/// Turn an OTF2 archive from Score-P, EZTrace or TAU into a trace
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The archive's anchor file, which ends in .otf2, or its folder
    #[arg(value_name = "ARCHIVE", value_hint = clap::ValueHint::AnyPath)]
    archive: PathBuf,
    /// The trace folder to write
    #[arg(long, short, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: PathBuf,
    /// Replace the output if it is an earlier import
    #[arg(long)]
    force: bool,
    /// The OTF2 3 library, if the dynamic linker does not find it
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    otf2_library: Option<PathBuf>,
}

pub fn run(Args { archive, output, force, otf2_library }: Args) -> Result<ExitCode> {
    let library = Library::load(otf2_library.as_deref())?;
    let folder = OutputFolder::create(&output, force, is_imported_trace)?;
    let import = Import::survey(&library, &archive)?;
    let LeftOut { locations, metrics } = folder.write(|folder| import.write(folder))?;

    let run = Run::open(&output, &Choice::default())?;
    run.warnings().iter().for_each(|warning| warn(warning));
    if locations > 0 {
        let locations = units::plural(locations as u64, "location");
        note(&format!("left out {locations} of the archive: only the threads of ranks are imported"));
    }
    if let Some(first) = metrics.first() {
        let metrics = units::plural(metrics.len() as u64, "metric");
        note(&format!("left out {metrics} of the archive, such as {first}: only counters are imported"));
    }
    let (ranks, events) = (units::plural(run.size.into(), "rank"), units::plural(run.event_count(), "event"));
    let folder = shell_word(&output);
    note(&format!("wrote {folder}, with {ranks} and {events}. Read it with `trace-tools advise {folder}`"));
    Ok(ExitCode::SUCCESS)
}
