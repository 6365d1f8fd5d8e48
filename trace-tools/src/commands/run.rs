//! `trace-tools run`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, bail};
use trace_base::units;
use trace_format::Nanos;
use trace_format::model::batch::{BatchJob, own_environment};
use trace_format::settings::{self as library_settings, TOKEN};
use trace_launch::{Job, Launch, Stopwatch, diagnose, exit_code, library, settle};
use trace_load::runs::Catalogue;
use trace_load::{Run, folder, settings};
use trace_render::text::{Screen, Style};

use super::input::ChoiceArgs;
use super::lookout::Lookout;
use super::output::{complain, note, warn};
use super::settings::Settings;
use super::{Input, collect, summary};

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
    #[arg(short, long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// End the job after this long, such as 10min. Its trace shows where each rank was
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    timeout: Option<Nanos>,
    /// Say why, once a rank has waited in MPI for this long. The job goes on
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    hang_timeout: Option<Nanos>,
    /// After --hang-timeout, end the job if it is in a deadlock or all its ranks have been blocked that long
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
    let mut options = args.settings.variables();
    options.extend(
        args.hang_timeout.map(|time| ("MPITRACE_HANG_TIMEOUT".into(), format!("{}ns", time.0).into())),
    );
    let output = args.output.clone().map(|folder| ("MPITRACE_DIR".into(), folder.into()));
    let variables = options.iter().cloned().chain(output).map(|(name, value)| (name.into(), value));
    let in_force = library_settings::Settings::take(&mut settings::given(variables));
    let folder = &in_force.dir;

    let mut launch = Launch::new(&args.command);
    let is_one_rank = launch.is_one_rank();
    if in_force.off {
        return run_untraced(launch, &args);
    }
    let library = args.library.as_deref().map_or_else(library::find, library::preloadable)?;
    launch = launch.traced_with(&library, folder)?;
    launch = options.iter().fold(launch, |launch, (name, value)| launch.env(name, value));
    if is_one_rank && args.end_on_hang {
        bail!("--end-on-hang needs the whole job: put `trace-tools run` before the launcher");
    }
    in_force.private_dir.as_deref().map(settings::make_private).transpose()?;
    if is_one_rank && args.timeout.is_none() {
        diagnose::obstacle(&args.command[..1]).inspect(|obstacle| warn(obstacle));
        return Err(if args.quiet { launch.env("MPITRACE_QUIET", "1") } else { launch }.exec());
    }
    make_and_try(folder)?;
    launch = launch.env("MPITRACE_QUIET", "1");
    if is_one_rank {
        return Ok(supervise(&mut launch.spawn()?, &args, None)?.into());
    }

    let ours = OwnJob::new(folder);
    let status = supervise(&mut launch.env(TOKEN, &ours.token).spawn()?, &args, Some(&ours.input()))?;
    match ours.runs(&args.command, status) {
        Ok((catalogue, runs)) => _ = conclude(folder, &catalogue, &runs, args.quiet).inspect_err(complain),
        Err(error) if status == 0 => return Err(error),
        Err(error) => complain(&error),
    }
    Ok(status.into())
}

/// With `MPITRACE_MODE=off`, only `--timeout` is left to do.
fn run_untraced(launch: Launch, args: &Args) -> Result<ExitCode> {
    if !args.quiet && !launch.is_one_rank() {
        note("nothing is traced, since MPITRACE_MODE is off. --mode trace turns it on");
    }
    // A site may have the library preloaded already.
    let launch = launch.env("MPITRACE_MODE", "off");
    Ok(supervise(&mut launch.spawn()?, args, None)?.into())
}

/// Machine time is too dear to find out afterwards that nothing could be written.
///
/// The folder stays even if nothing is traced. NFS clients remember for a while that a name is missing
/// and what a folder held, and writing to the folder is what makes this node look again.
fn make_and_try(folder: &Path) -> Result<()> {
    let attempt = || {
        std::fs::create_dir_all(folder)?;
        // A full disk still takes an empty file, and NFS tells of it only when the data is sent.
        let file = tempfile::NamedTempFile::new_in(folder)?;
        std::fs::write(&file, [0; 1024])?;
        file.as_file().sync_data()
    };
    attempt().with_context(|| {
        format!("cannot write traces to {} (--output names another folder)", folder.display())
    })
}

/// Waits for the job, or ends it as the options ask, and gives its status.
fn supervise(job: &mut Job, args: &Args, trace: Option<&Input>) -> Result<u8> {
    let stopwatch = Stopwatch::start().context("cannot time the job")?;
    let hang_timeout = args.hang_timeout.filter(|&timeout| timeout > Nanos(0));
    let mut watch = hang_timeout.map(|timeout| Lookout::new(timeout, &stopwatch)).zip(trace);
    let left =
        || args.timeout.map(|timeout| Duration::from(timeout).saturating_sub(stopwatch.read().running));
    let reason = loop {
        let pause = [left(), watch.as_ref().map(|(lookout, _)| lookout.pause())].into_iter().flatten().min();
        if let Some(status) = job.wait(pause)? {
            return Ok(exit_code(status));
        }
        if left() == Some(Duration::ZERO) {
            break format!("after {} (--timeout)", units::time(args.timeout.unwrap_or_default()));
        }
        let is_lost = watch.as_mut().is_some_and(|(lookout, trace)| lookout.look(trace));
        match (is_lost, args.end_on_hang) {
            (true, true) => break "because it hangs (--end-on-hang)".into(),
            (true, false) => watch = None,
            (false, _) => {}
        }
    };
    warn(&format!("ending the job {reason}"));
    job.end().map(|_| TIMED_OUT)
}

/// What tells the job's runs from others in the folder.
struct OwnJob<'a> {
    folder: &'a Path,
    token: String,
    files_before: HashSet<PathBuf>,
}

impl<'a> OwnJob<'a> {
    fn new(folder: &'a Path) -> Self {
        // The token of a `run` further out is the start of this one, so that the job is its own too.
        let outer = env::var(TOKEN).unwrap_or_default();
        let token = format!("{outer}{:016x}", RandomState::new().hash_one(std::process::id()));
        Self { folder, token, files_before: folder::files(folder).unwrap_or_default().into_iter().collect() }
    }

    /// Its newest run.
    fn input(&self) -> Input {
        Input {
            choice: ChoiceArgs { token: Some(self.token.clone()), ..ChoiceArgs::default() },
            ..Input::of(self.folder)
        }
    }

    /// The folder's runs and the places of the job's own among them, or why there is none.
    fn runs(&self, command: &[OsString], status: u8) -> Result<(Catalogue, Vec<usize>)> {
        let is_writable = make_and_try(self.folder);
        let is_new = |file: &PathBuf| !self.files_before.contains(file);
        if folder::files(self.folder).unwrap_or_default().iter().any(is_new) {
            let catalogue = Catalogue::of(self.folder)?;
            let mut runs = catalogue.runs_with_token(&self.token);
            // A container may have cleared the environment, and a `run` inside it then had no token.
            if let Some(job) = BatchJob::of(&own_environment).filter(|_| runs.is_empty()) {
                runs = catalogue.unwatched_runs_of(&job.id);
                runs.retain(|&run| catalogue.files()[run].iter().all(|file| is_new(&file.path)));
            }
            if !runs.is_empty() {
                return Ok((catalogue, runs));
            }
        }
        is_writable.context("nothing was traced")?;
        bail!("nothing was traced: {}", why_untraced(self.folder, command, status))
    }
}

fn why_untraced(folder: &Path, command: &[OsString], status: u8) -> String {
    diagnose::obstacle(command).unwrap_or_else(|| match status {
        0 => format!(
            "the command made no MPI call that the library could see.\n\
             If it does use MPI, it may be statically linked, the environment may have been cleared on the way \
             (in a container, put `trace-tools run --` inside), or its nodes may not share {}",
            folder.display()
        ),
        _ => format!("the command ended with status {status} before any process had started MPI"),
    })
}

/// Puts the job's runs in order, and sums up the newest.
fn conclude(folder: &Path, catalogue: &Catalogue, runs: &[usize], quiet: bool) -> Result<()> {
    let open = |index| Run::open_chosen(folder, catalogue.pick(index));
    let newest = runs.iter().copied().max_by_key(|&index| (!catalogue.runs[index].spawned, index));
    let mut shown = None;
    for &index in runs {
        let run = open(index)?;
        collect::warn_of_failures(&settle(&run));
        if Some(index) == newest {
            shown = Some(if run.is_complete() { run } else { open(index)? });
        }
    }
    let Some(mut run) = shown else { return Ok(()) };
    if quiet {
        run.wrong_launcher().inspect(|text| warn(text));
    } else {
        let mut stderr = io::stderr();
        summary::print(
            &mut run,
            summary::Advice::With,
            &mut Screen::new(&mut stderr, Style::of(io::stderr())),
        );
    }
    Ok(())
}
