//! Compiles `benchmark.c` with the user's MPI, and runs it under the user's launcher.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::Launch;

const SOURCE: &str = include_str!("benchmark.c");

/// How to run the benchmark.
pub struct Benchmark<'a> {
    /// The launcher with its options.
    pub launcher: &'a [OsString],
    /// The MPI's C compiler, if the user has named it.
    pub mpicc: Option<&'a str>,
    /// About how long to measure each link.
    pub duration: Duration,
    /// When to give up.
    pub timeout: Option<Duration>,
}

impl Benchmark<'_> {
    /// Gives what it printed. It is built in a temporary folder within `parent`, which all nodes must see.
    pub fn run(&self, parent: &Path) -> Result<String> {
        let folder = tempfile::TempDir::with_prefix_in("calibrate-", parent)?;
        let program = compile(self.mpicc, self.launcher, folder.path())?;
        let seconds = self.duration.as_secs_f64().to_string();
        let words = self.launcher.iter().cloned().chain([program.into(), seconds.into()]);
        let log = folder.path().join("output");
        let stdout = std::fs::File::create(&log)?;
        let mut job = Launch::new(words).spawn_with(|command| command.stdin(Stdio::null()).stdout(stdout))?;
        let Some(status) = job.wait(self.timeout)? else {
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
        Ok(printed)
    }
}

/// `/opt/mpi/bin/mpicc` for `/opt/mpi/bin/mpirun`, and Debian's `mpicc.mpich` for `mpiexec.mpich`.
pub fn compiler_for(launcher: &[OsString]) -> PathBuf {
    let beside = |word: &OsString| {
        let name = Path::new(word).file_name()?.to_str()?;
        let suffix = name.strip_prefix("mpirun").or(name.strip_prefix("mpiexec"))?;
        let compiler = Path::new(word)
            .with_file_name(format!("mpicc{}", suffix.trim_end_matches(".hydra").trim_end_matches("_rsh")));
        (compiler.components().count() == 1 || compiler.exists()).then_some(compiler)
    };
    launcher.iter().find_map(beside).unwrap_or_else(|| "mpicc".into())
}

fn compile(mpicc: Option<&str>, launcher: &[OsString], folder: &Path) -> Result<PathBuf> {
    let (source, program) = (folder.join("benchmark.c"), folder.join("benchmark"));
    std::fs::write(&source, SOURCE).with_context(|| format!("cannot write {}", source.display()))?;
    let given = mpicc.map(String::from).or_else(|| std::env::var("MPICC").ok()).unwrap_or_default();
    let mut words: Vec<PathBuf> = if Path::new(&given).is_file() {
        vec![given.into()]
    } else {
        given.split_whitespace().map(Into::into).collect()
    };
    if words.is_empty() {
        words.push(compiler_for(launcher));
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
