//! `trace-tools collect`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use trace_base::units;
use trace_format::RankTrace;
use trace_format::file::{self, Collected};
use trace_load::{folder, settings};

use super::output::{note, to_stdout, warn};

/// How many traces a warning names.
const NAMED: usize = 8;

const EXAMPLES: &str = "Examples:
  srun --ntasks-per-node 1 trace-tools collect    on each node, after a job was killed
  trace-tools collect renamed/                    into a folder that has been moved

Only your own rings are touched, and only those of ranks that have ended.";

/// Move what this node's rings still hold into the trace
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Collect for the runs in this trace folder [default: for every trace that has rings in /dev/shm,
    /// $MPITRACE_RING_DIR or the default trace folder]
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let collected = match &args.folder {
        Some(folder) => into_folder(folder)?,
        None => {
            let mut collected = from_this_node();
            collected.add_ring_folder(&folder::default());
            collected
        }
    };
    let Collected { ranks, bytes, running, missing, failed } = &collected;
    let answer = match ranks {
        0 => "No rings were collected on this node.".into(),
        _ => format!(
            "Collected the rings of {}, which added {}.",
            units::plural(*ranks, "rank"),
            units::bytes(*bytes)
        ),
    };
    to_stdout(|out| writeln!(out, "{answer}"))?;
    if *running > 0 {
        note(&format!("the rings of {} that may still be running stay", units::plural(*running, "rank")));
    }
    if let Some(trace) = missing.first() {
        warn(&format!(
            "the rings of {} stay for a day, since their traces are gone, such as {}. \
             If the folder has moved, give its new name",
            units::plural(missing.len() as u64, "rank"),
            trace.display()
        ));
    }
    warn_of_failures(&collected);
    ensure!(
        failed.is_empty(),
        "the rings of {} stay where they are",
        units::plural(failed.len() as u64, "rank")
    );
    Ok(ExitCode::SUCCESS)
}

/// Collects from the node's own folders of rings. It reads no trace that has no rings here.
pub fn from_this_node() -> Collected {
    let mut collected = file::collect(&file::memory_folder());
    if let Some(folder) = settings::in_force().ring_dir.filter(|folder| *folder != file::memory_folder()) {
        collected.add_ring_folder(&folder);
    }
    collected
}

fn into_folder(folder: &Path) -> Result<Collected> {
    let mut collected = Collected::default();
    for path in folder::files(folder)? {
        match RankTrace::header_of(&path) {
            Ok(header) => collected.add_rank(&path, &header),
            Err(error) => warn(&format!("{} {error}", path.display())),
        }
    }
    Ok(collected)
}

/// Names the traces that could not be completed.
pub fn warn_of_failures(collected: &Collected) {
    for (trace, error) in collected.failed.iter().take(NAMED) {
        warn(&format!("cannot collect into {}: {error}", trace.display()));
    }
}
