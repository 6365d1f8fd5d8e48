//! The arguments that say which trace to read.

use std::path::PathBuf;

use anyhow::Result;
use trace_load::{Choice, Filter, Run};
use trace_render::text::Timed;
use trace_replay::clocks;

use super::output::{note, warn};
use super::sites::Sites;

/// A folder, and which of its runs.
#[derive(Clone, Debug, clap::Args)]
pub struct Input {
    /// The trace folder [default: $MPITRACE_DIR, or traces]
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath, help_heading = None)]
    pub folder: Option<PathBuf>,
    /// Which run.
    #[command(flatten)]
    pub choice: ChoiceArgs,
    /// How its call sites are named.
    #[command(flatten)]
    pub sites: Sites,
}

impl Input {
    /// The newest run in a folder.
    pub fn of(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), choice: ChoiceArgs::default(), sites: Sites::default() }
    }

    /// The folder that was named, or the one that the library would write to.
    pub fn folder(&self) -> PathBuf {
        self.folder.clone().unwrap_or_else(trace_load::folder::default)
    }

    /// Opens the run, and prints nothing.
    pub fn open(&self) -> Result<Run> {
        let symbols = self.sites.symbols()?;
        let mut run = Run::open(&self.folder(), &self.choice.get())?;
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
    pub fn read_calls<T>(&self, filter: &Filter, work: impl FnOnce(&Run) -> Result<T>) -> Result<Timed<T>> {
        self.read(|run| {
            run.need_events()?;
            let clocks = clocks::correct(run);
            filter.check(run)?;
            Ok(Timed::new(&clocks, work(run)?))
        })
    }
}

/// Which of a folder's runs to read. The default is the newest that was not spawned.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Choosing a run")]
pub struct ChoiceArgs {
    /// Read this run of the folder, 1 being the oldest [default: the newest]
    #[arg(long, value_name = "N")]
    pub run: Option<usize>,
    /// Read the run of this job, array task or step, such as 17, 19_1, 17.0 or 4711.server
    #[arg(long, value_name = "ID", conflicts_with = "run")]
    pub job: Option<String>,
    /// Read a run that the `trace-tools run` with this token started.
    #[arg(skip)]
    pub token: Option<String>,
}

impl ChoiceArgs {
    /// The choice that they make.
    pub fn get(&self) -> Choice {
        let Self { run, job, token } = self.clone();
        Choice { run, job, token }
    }
}
