//! `trace-tools calibrate`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use trace_base::atomic_file::OutputFile;
use trace_base::text::{safe, shell_word};
use trace_base::units;
use trace_format::Nanos;
use trace_launch::calibrate::Benchmark;
use trace_model::calibration::calibrate;

use super::Output;
use super::output::{note, warn};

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

pub fn run(args: Args) -> Result<ExitCode> {
    let file = OutputFile::create(&args.file, args.force)?;
    let benchmark = Benchmark {
        launcher: &args.launcher,
        mpicc: args.mpicc.as_deref(),
        duration: args.duration.into(),
        timeout: args.timeout.map(Duration::from),
    };
    // Other nodes see the folder of the output, and seldom /tmp.
    let beside = std::path::absolute(&args.file)?.with_file_name("");
    let calibration = calibrate(&benchmark.run(&beside)?)?;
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
