//! `trace-tools run`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use trace_format::Nanos;

use super::lookout::Lookout;
use super::output::{complain, warn};
use super::settings::Settings;
use super::{Input, summary};
use crate::launch::{Job, Launch, diagnose, exit_code, library};
use crate::load::runs::Catalogue;
use crate::load::{Choice, folder};
use crate::report::{Screen, Style};
use crate::units;

/// What `timeout` gives.
const TIMED_OUT: u8 = 124;

const EXAMPLES: &str = "Examples:
  trace-tools run -- mpirun -n 64 ./app
  trace-tools run -o baseline --stack 8 -- srun ./app
  trace-tools run --timeout 10min -- ./job-script.sh
  srun apptainer exec image.sif trace-tools run -- ./app

The exit status is the command's. It is 124 after --timeout and --end-on-hang, and 2 if the command succeeds and leaves no trace.";

/// Trace a job on all its nodes, and sum it up
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The trace folder [default: $MPITRACE_DIR, or traces]
    #[arg(short, long, alias = "dir", value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// End the job after this long, such as 10min. Its trace shows where each rank was
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    timeout: Option<Nanos>,
    /// Say why, once a rank has waited in MPI for this long. The job goes on
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    hang_timeout: Option<Nanos>,
    /// After --hang-timeout, end the job if it is in a deadlock or all its ranks have waited that long
    #[arg(long, requires = "hang_timeout")]
    end_on_hang: bool,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    /// Use this libmpitrace.so, and not the installed one
    #[arg(long, value_name = "FILE")]
    library: Option<PathBuf>,
    /// The launcher with its program; or, inside a launcher, the program
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folder = args.output.clone().unwrap_or_else(folder::default);
    let library = args.library.as_deref().map_or_else(library::find, library::preloadable)?;
    let mut launch = args.settings.apply(Launch::new(&args.command).traced_with(&library, &folder)?);
    if let Some(timeout) = args.hang_timeout {
        launch = launch.env("MPITRACE_HANG_TIMEOUT", format!("{}ns", timeout.0));
    }
    if launch.is_one_rank() && args.end_on_hang {
        bail!("--end-on-hang needs the whole job: put `trace-tools run` before the launcher");
    }
    if launch.is_one_rank() && args.timeout.is_none() {
        diagnose::obstacle(&args.command[..1]).inspect(|obstacle| warn(obstacle));
        return Err(if args.quiet { launch.env("MPITRACE_QUIET", "1") } else { launch }.exec());
    }
    ensure_writable(&folder)?;
    let before: HashSet<PathBuf> = folder::files(&folder).unwrap_or_default().into_iter().collect();

    let mut job = launch.clone().env("MPITRACE_QUIET", "1").spawn()?;
    let lookout = args.hang_timeout.filter(|&timeout| timeout > Nanos(0) && !launch.is_one_rank());
    let trace = || Some(Input { choice: new_run(&folder, &before, &[], 0).ok()?, ..Input::of(&folder) });
    let status = supervise(&mut job, &args, lookout.map(Lookout::new), trace)?;
    if launch.is_one_rank() {
        return Ok(status.into());
    }
    match new_run(&folder, &before, &args.command, status) {
        Ok(_) if args.quiet => {}
        Ok(choice) => {
            let (mut stderr, input) = (io::stderr(), Input { choice, ..Input::of(folder) });
            let summed = summary::print(&input, &mut Screen::new(&mut stderr, Style::of(io::stderr())));
            _ = summed.inspect_err(complain);
        }
        Err(error) if status == 0 => return Err(error),
        Err(error) => complain(&error),
    }
    Ok(status.into())
}

/// Machine time is too dear to find out afterwards that nothing could be written.
fn ensure_writable(folder: &Path) -> Result<()> {
    let existed = folder.exists();
    let attempt = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    attempt.with_context(|| {
        format!("cannot write traces to {} (--output names another folder)", folder.display())
    })?;
    if !existed {
        _ = std::fs::remove_dir(folder);
    }
    Ok(())
}

/// Waits for the job, or ends it as the options ask, and gives its status.
fn supervise(
    job: &mut Job,
    args: &Args,
    mut lookout: Option<Lookout>,
    trace: impl Fn() -> Option<Input>,
) -> Result<u8> {
    let start = Instant::now();
    let left = || args.timeout.map(|timeout| Duration::from(timeout).saturating_sub(start.elapsed()));
    let reason = loop {
        let pause = [left(), lookout.as_ref().map(Lookout::pause)].into_iter().flatten().min();
        if let Some(status) = job.wait(pause)? {
            return Ok(exit_code(status));
        }
        if left() == Some(Duration::ZERO) {
            break format!("after {} (--timeout)", units::time(args.timeout.unwrap_or_default()));
        }
        let is_lost =
            lookout.as_mut().is_some_and(|lookout| trace().is_some_and(|input| lookout.look(&input)));
        match (is_lost, args.end_on_hang) {
            (true, true) => break "because it hangs (--end-on-hang)".into(),
            (true, false) => lookout = None,
            (false, _) => {}
        }
    };
    warn(&format!("ending the job {reason}"));
    job.end().map(|_| TIMED_OUT)
}

/// The newest run whose files were not there `before`, or why there is none.
fn new_run(folder: &Path, before: &HashSet<PathBuf>, command: &[OsString], status: u8) -> Result<Choice> {
    if folder::files(folder).unwrap_or_default().iter().any(|file| !before.contains(file)) {
        let catalogue = Catalogue::of(folder)?;
        let runs = catalogue.runs.iter().zip(catalogue.files());
        let new = runs.filter(|(_, files)| files.iter().all(|file| !before.contains(&file.path)));
        let newest = new.map(|(run, _)| run).max_by_key(|run| (!run.spawned, run.run));
        let run =
            newest.with_context(|| format!("the job's files in {} cannot be read", folder.display()))?;
        return Ok(Choice { run: Some(run.run), job: None });
    }
    match diagnose::obstacle(command) {
        Some(obstacle) => bail!("nothing was traced: {obstacle}"),
        None if status != 0 => bail!(
            "nothing was traced: the command ended with status {status} before any process had started MPI"
        ),
        None => bail!(
            "nothing was traced: the command made no MPI call that the library could see.\n\
             If it does use MPI, it may be statically linked, LD_PRELOAD may have been cleared on the way \
             (in a container, put `trace-tools run --` inside), or its nodes may not share {}",
            folder.display()
        ),
    }
}
