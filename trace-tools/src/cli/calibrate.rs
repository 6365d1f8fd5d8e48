//! `trace-tools calibrate`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use trace_format::Nanos;

use super::Output;
use super::output::{note, warn};
use crate::launch::Launch;
use crate::planning::calibrate::{BENCHMARK, calibrate};
use crate::report::{safe, shell_word};
use crate::saving::OutputFile;
use crate::units;

const EXAMPLES: &str = "Examples:
  trace-tools calibrate -- mpirun -n 2
  trace-tools calibrate --output cluster.machine --mpicc cc -- srun -N 2 --ntasks-per-node 8";

/// Repeats that differ by more than this were disturbed.
const NOISY: f64 = 0.25;

/// How fast is this machine's network?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The machine file to write
    #[arg(long = "output", short = 'o', value_name = "FILE", default_value = "machine.txt")]
    file: PathBuf,
    /// Replace it if it exists
    #[arg(long)]
    force: bool,
    /// The MPI's C compiler [default: $MPICC, or the mpicc that goes with the launcher]
    #[arg(long, value_name = "COMMAND")]
    mpicc: Option<String>,
    /// About how long to measure each link
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = units::parse_duration)]
    duration: Nanos,
    /// Give up after this long, time in a queue included
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    timeout: Option<Nanos>,
    /// The launcher with its options, and no program. Give it two nodes to measure the network
    #[arg(value_name = "LAUNCHER", required = true, trailing_var_arg = true)]
    launcher: Vec<OsString>,
    #[command(flatten)]
    output: Output,
}

/// `/opt/mpi/bin/mpicc` for `/opt/mpi/bin/mpirun`, and Debian's `mpicc.mpich` for `mpiexec.mpich`.
fn compiler_for(launcher: &[OsString]) -> PathBuf {
    let beside = |word: &OsString| {
        let name = Path::new(word).file_name()?.to_str()?;
        let suffix = name.strip_prefix("mpirun").or(name.strip_prefix("mpiexec"))?;
        let compiler = Path::new(word)
            .with_file_name(format!("mpicc{}", suffix.trim_end_matches(".hydra").trim_end_matches("_rsh")));
        (compiler.components().count() == 1 || compiler.exists()).then_some(compiler)
    };
    launcher.iter().find_map(beside).unwrap_or_else(|| "mpicc".into())
}

fn compile(args: &Args, folder: &Path) -> Result<PathBuf> {
    let (source, program) = (folder.join("benchmark.c"), folder.join("benchmark"));
    std::fs::write(&source, BENCHMARK).with_context(|| format!("cannot write {}", source.display()))?;
    let given = args.mpicc.clone().or_else(|| std::env::var("MPICC").ok()).unwrap_or_default();
    let mut words: Vec<PathBuf> = if Path::new(&given).is_file() {
        vec![given.into()]
    } else {
        given.split_whitespace().map(Into::into).collect()
    };
    if words.is_empty() {
        words.push(compiler_for(&args.launcher));
    }
    let name = words[0].display();
    let outcome = (Command::new(&words[0])
        .args(&words[1..])
        .args(["-std=c99", "-O2", "-o"])
        .args([&program, &source])
        .output())
    .with_context(|| {
        format!("cannot start {name}. Load your MPI's module, or name its C compiler with --mpicc")
    })?;
    let messages = String::from_utf8_lossy(&outcome.stderr);
    ensure!(
        outcome.status.success(),
        "{name} cannot compile the benchmark. Name an MPI's C compiler with --mpicc\n{messages}"
    );
    Ok(program)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let file = OutputFile::create(&args.file, args.force)?;
    // Other nodes see the folder of the output, and seldom /tmp.
    let beside = std::path::absolute(&args.file)?.with_file_name("");
    let folder = tempfile::TempDir::with_prefix_in("calibrate-", &beside)?;
    let (program, log) = (compile(&args, folder.path())?, folder.path().join("output"));
    let seconds = (args.duration.0 as f64 / 1e9).to_string();
    let words = args.launcher.iter().cloned().chain([program.into(), seconds.into()]);
    let stdout = std::fs::File::create(&log)?;
    let mut job = Launch::new(words).spawn_with(|command| command.stdin(Stdio::null()).stdout(stdout))?;
    let Some(status) = job.wait(args.timeout.map(Duration::from))? else {
        bail!(
            "the benchmark did not end within --timeout. Give each rank a core of its own, or allow more time"
        );
    };
    let printed = String::from_utf8_lossy(&std::fs::read(&log)?).into_owned();
    let remarks: Vec<_> = printed.lines().filter(|line| !line.contains("calibrate ")).take(20).collect();
    ensure!(
        status.success(),
        "the launcher failed ({status}). Give it no program, as in `-- mpirun -n 2`\n{}",
        remarks.join("\n")
    );

    let calibration = calibrate(&printed)?;
    file.write(|out| {
        let launcher: Vec<_> = args.launcher.iter().map(|word| word.to_string_lossy()).collect();
        writeln!(
            out,
            "# Measured by: trace-tools calibrate -- {}\n# {}",
            safe(&launcher.join(" ")),
            safe(&calibration.mpi)
        )?;
        for link in &calibration.links {
            writeln!(out, "# The mean error of the fit {} is {}.", link.link, units::percent(link.error))?;
        }
        Ok(write!(out, "\n{}", calibration.machine)?)
    })?;
    args.output.print(&calibration)?;
    if calibration.links.iter().any(|link| link.noise > NOISY) {
        warn("repeated measurements differ widely. Calibrate on idle nodes, with a core for each rank");
    }
    note(&format!("wrote {0}. Use it with `trace-tools predict --machine {0}`", shell_word(&args.file)));
    Ok(ExitCode::SUCCESS)
}
