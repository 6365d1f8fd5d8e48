//! The arguments that say which trace to read.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::output::{note, warn};
use crate::load::{Choice, Filter, Run};
use crate::matching::clocks;
use crate::symbols::Symbols;

/// A folder, and which of its runs.
#[derive(Clone, Debug, clap::Args)]
pub struct Input {
    /// The trace folder [default: $MPITRACE_DIR, or traces]
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath, help_heading = None)]
    pub folder: Option<PathBuf>,
    /// Which run.
    #[command(flatten)]
    pub choice: Choice,
    /// Look for the traced binaries here: the root of a container or other machine, or a folder of copies
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath, help_heading = "Call sites")]
    pub sysroot: Vec<PathBuf>,
}

impl Input {
    /// The newest run in a folder.
    pub fn of(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), choice: Choice::default(), sysroot: Vec::new() }
    }

    /// The folder that was named, or the one that the library would write to.
    pub fn folder(&self) -> PathBuf {
        self.folder.clone().unwrap_or_else(crate::load::folder::default)
    }

    /// Where to look for the binaries.
    pub fn symbols(&self) -> Result<Symbols> {
        for root in &self.sysroot {
            ensure!(
                root.is_dir(),
                "--sysroot {}: that is no folder. Unpack or mount an image first",
                root.display()
            );
        }
        Ok(Symbols::new(self.sysroot.iter().map(PathBuf::as_path)))
    }

    /// Opens the run, and prints nothing.
    pub fn open(&self) -> Result<Run> {
        let symbols = self.symbols()?;
        let mut run = Run::open(&self.folder(), &self.choice)?;
        run.symbols = symbols;
        Ok(run)
    }

    /// Opens the run for `work`, and then warns of all that turned out missing or damaged.
    pub fn read<T>(&self, work: impl FnOnce(&mut Run) -> Result<T>) -> Result<T> {
        let mut run = self.open()?;
        run.note().inspect(|text| note(text));
        let result = work(&mut run);
        for text in &run.warnings() {
            warn(text);
        }
        result
    }

    /// As [`read`](Self::read), for work on the calls that `filter` keeps, on one clock for all hosts.
    pub fn read_calls<T>(&self, filter: &Filter, work: impl FnOnce(&Run) -> Result<T>) -> Result<T> {
        self.read(|run| {
            run.need_events()?;
            clocks::correct(run);
            filter.check(run)?;
            work(run)
        })
    }
}
