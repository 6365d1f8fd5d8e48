//! Starts MPI jobs, with or without the library on every node, and ends them whole.

mod aftermath;
pub mod agent;
pub mod calibrate;
pub mod diagnose;
pub mod explore;
mod forward;
mod job;
pub mod library;
pub mod preload;
mod programs;
mod signals;
mod stopwatch;
mod witness;

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{self, Path};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use trace_format::model::batch::{BatchJob, own_environment};
use trace_format::settings::{PREFIX, literal};

pub use aftermath::settle;
pub use job::{Job, exit_code};
use preload::Variables;
use programs::is_launcher;
pub use signals::interrupted;
pub use stopwatch::Stopwatch;

/// A command line, usually a launcher's, and the variables that must reach all its ranks.
#[derive(Clone, Debug)]
pub struct Launch {
    words: Vec<OsString>,
    variables: Variables,
    is_beside: bool,
}

impl Launch {
    /// The command as the user typed it.
    pub fn new(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            words: words.into_iter().map(Into::into).collect(),
            variables: Variables::new(),
            is_beside: false,
        }
    }

    /// Traces every call into `folder`, with the installed library, whatever the user or the site
    /// would leave out. The other `MPITRACE_*` settings go along.
    pub fn traced(self, folder: &Path) -> Result<Self> {
        let whole = ["MPITRACE_MODE", "MPITRACE_KEEP", "MPITRACE_EXCLUDE", "MPITRACE_START"];
        whole.iter().fold(self, |launch, name| launch.env(name, "")).traced_with(&library::find()?, folder)
    }

    /// Traces into `folder` with this library, as the `MPITRACE_*` settings say.
    pub fn traced_with(mut self, library: &Path, folder: &Path) -> Result<Self> {
        for (name, value) in
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
        {
            if name.starts_with(PREFIX) {
                self.variables.entry(name).or_insert(value);
            }
        }
        let folder = path::absolute(folder).with_context(|| format!("cannot use {folder:?} as a folder"))?;
        // The library may be a copy, far from the installation.
        if let Some(file) = trace_load::settings::site_file() {
            self.variables.entry("MPITRACE_CONFIG".into()).or_insert(literal(&file));
        }
        self.variables.extend(preload::with(library));
        Ok(self.env("MPITRACE_DIR", literal(&folder)))
    }

    /// Sets a variable for all ranks.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.into(), value.as_ref().into());
        self
    }

    /// Has it run beside another job, which alone gets this process's signals.
    pub fn beside_another(self) -> Self {
        Self { is_beside: true, ..self }
    }

    /// Whether this process is one rank of a launcher's job, and the command is that rank's program.
    pub fn is_one_rank(&self) -> bool {
        const RANKS: &[&str] = &[
            "OMPI_COMM_WORLD_RANK",
            "PMIX_RANK",
            "PMI_RANK",
            "PMI_ID",
            "PALS_RANKID",
            "ALPS_APP_PE",
            "FLUX_TASK_RANK",
        ];
        let step = BatchJob::of(&own_environment).is_some_and(|job| job.step.is_some());
        // A shell from `srun --pty` is a rank too, but the job that it starts is the one to trace.
        (step || RANKS.iter().any(|name| env::var_os(name).is_some()))
            && !self.words.iter().any(|word| is_launcher(word))
    }

    fn command(&self) -> Result<Command> {
        let mut words = self.words.clone();
        let variables = if self.variables.is_empty() {
            Variables::new()
        } else {
            // Without the tool, Open MPI 4's other nodes go untraced, and the reader says so.
            let tool = (!self.is_one_rank()).then(library::tool_for_all_nodes).and_then(Result::ok);
            forward::to_other_nodes(&self.variables, tool.as_deref(), &mut words, &own_environment)
        };
        let (program, arguments) = words.split_first().context("there is no command to run")?;
        let mut command = Command::new(program);
        command.args(arguments).envs(variables);
        Ok(command)
    }

    /// Starts the job, on this process's stdin, stdout and stderr.
    pub fn spawn(&self) -> Result<Job> {
        self.spawn_with(|command| command)
    }

    /// Starts the job after `adjust` has, say, redirected its output. It ends with the calling thread.
    pub fn spawn_with(&self, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Result<Job> {
        let start = if self.is_beside { Job::start_beside } else { Job::start };
        start(adjust(&mut self.command()?)).map_err(|error| self.cannot_start(error))
    }

    /// As [`spawn_with`](Self::spawn_with), with all that the job prints going to the file `log`.
    pub fn spawn_logged(&self, log: &Path, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Result<Job> {
        let output = File::create(log).with_context(|| format!("cannot write {}", log.display()))?;
        let errors = output.try_clone()?;
        self.spawn_with(|command| adjust(command.stdout(output).stderr(errors)))
    }

    /// Becomes the command, so that a launcher sees the process that it started. It returns only to fail.
    pub fn exec(&self) -> anyhow::Error {
        self.command().map_or_else(|error| error, |mut command| self.cannot_start(command.exec()))
    }

    fn cannot_start(&self, error: std::io::Error) -> anyhow::Error {
        let program = Path::new(&self.words[0]);
        let text = program.to_string_lossy();
        let hint = if program.is_file() && program.components().count() == 1 {
            format!(". Did you mean ./{text}?")
        } else if program.is_file() {
            String::new()
        } else if text.contains(' ') {
            ". Give the command without quotes around it, or as sh -c '...'".into()
        } else if text.contains('=') {
            ". Set variables before `trace-tools`".into()
        } else {
            String::new()
        };
        anyhow!("cannot start {}: {error}{hint}", program.display())
    }
}

/// The last lines of a job's log, without the rules and blank lines that launchers add.
pub fn last_lines(log: &Path, count: usize) -> Vec<String> {
    let bytes = fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let says_something = |line: &&str| line.chars().any(char::is_alphanumeric);
    let mut lines: Vec<_> = text.lines().rev().filter(says_something).take(count).map(String::from).collect();
    lines.reverse();
    lines
}
