//! A private folder and an environment in which to launch MPI jobs and `trace-tools`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use trace_format::builder::TraceBuilder;

use crate::process::{PATIENCE, kill_orphans_in};
use crate::{Family, Mpi, Outcome, Running, library, python, skip, source, tool};

/// The exit status by which a program says that its MPI lacks what it needs (`UNSUPPORTED` in `case.h`).
pub const UNSUPPORTED: i32 = 77;

/// Runs a test once for each MPI under test, each time in a new folder.
pub fn on_each_mpi(mut test: impl FnMut(&mut Job)) {
    for mpi in Mpi::under_test() {
        test(&mut Job::new(mpi));
    }
}

/// Runs a test on Debian's Open MPI only: for what does not depend on the MPI, or needs many ranks.
pub fn on_open_mpi(test: impl FnOnce(&mut Job)) {
    test(&mut Job::new(Mpi::named("openmpi")));
}

/// A working folder that is removed, with every process still in it, when the job is dropped.
pub struct Job {
    /// The MPI that builds and launches the programs.
    pub mpi: Mpi,
    root: TempDir,
    env: BTreeMap<OsString, OsString>,
    traced: bool,
    limit: Duration,
}

impl Job {
    /// An empty folder, in which launched commands have the tracer preloaded.
    pub fn new(mpi: Mpi) -> Self {
        let root = TempDir::with_prefix("job-").expect("a temporary folder");
        for name in ["work", "tmp"] {
            fs::create_dir(root.path().join(name)).expect("a temporary folder");
        }
        Self { mpi, root, env: BTreeMap::new(), traced: true, limit: PATIENCE }
    }

    /// The working folder of everything that is launched.
    pub fn folder(&self) -> PathBuf {
        self.root.path().join("work")
    }

    /// A path in the working folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder().join(name)
    }

    /// Sets a variable for everything launched from now on, `trace-tools` included.
    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.insert(name.into(), value.as_ref().to_owned());
        self
    }

    /// Takes back a variable set with [`Job::env`].
    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.env.remove(OsStr::new(name));
        self
    }

    /// Preloads exactly these libraries from now on, in this order.
    pub fn preload(&mut self, libraries: &[&Path]) -> &mut Self {
        self.env("LD_PRELOAD", std::env::join_paths(libraries).expect("paths without colons"))
    }

    /// Lets a program go on that waits in `await_go`.
    pub fn go(&self) {
        fs::write(self.path("go"), "").expect("the job's folder");
    }

    /// Whether launched commands get the tracer in `LD_PRELOAD`. `trace-tools` never does.
    pub fn traced(&mut self, traced: bool) -> &mut Self {
        self.traced = traced;
        self
    }

    /// Changes the time after which a command fails the test, from three minutes.
    pub fn time_limit(&mut self, limit: Duration) -> &mut Self {
        self.limit = limit;
        self
    }

    /// The words of `mpirun -n RANKS PROGRAM ARGS`, for a program that is built already.
    pub fn mpirun(&self, program: impl AsRef<Path>, ranks: usize, args: &[&str]) -> Vec<String> {
        let program = program.as_ref().to_str().expect("a path in UTF-8");
        let words = [&self.mpi.program("mpirun"), "-n", &ranks.to_string(), program].map(str::to_owned);
        words.into_iter().chain(args.iter().map(|&word| word.to_owned())).collect()
    }

    /// Builds a file under `c-tests/`, runs it, and fails the test unless it succeeds.
    #[track_caller]
    pub fn run(&self, source: impl AsRef<Path>, ranks: usize, args: &[&str]) -> Outcome {
        self.try_run(source, ranks, args).succeeded()
    }

    /// As [`Job::run`], with flags for the compiler and no arguments.
    #[track_caller]
    pub fn run_built_with(&self, source: &str, ranks: usize, flags: &[&str]) -> Outcome {
        self.launch(&self.mpirun(self.mpi.build(source, flags), ranks, &[])).succeeded()
    }

    /// Builds a file under `c-tests/` and runs it, to whatever end.
    #[track_caller]
    pub fn try_run(&self, source: impl AsRef<Path>, ranks: usize, args: &[&str]) -> Outcome {
        self.start(source, ranks, args).wait()
    }

    /// As [`Job::run`], but `None` if the program says that this MPI lacks the feature.
    #[track_caller]
    pub fn run_if_supported(&self, source: impl AsRef<Path>, ranks: usize, args: &[&str]) -> Option<Outcome> {
        let outcome = self.try_run(&source, ranks, args);
        if outcome.status == UNSUPPORTED {
            skip(format!("{} lacks what {} needs", self.mpi, source.as_ref().display()));
            return None;
        }
        Some(outcome.succeeded())
    }

    /// Runs a script under the wheel of mpi4py, which finds its MPI as it starts, and returns its output.
    pub fn run_python(&mut self, script: &str, ranks: usize) -> String {
        self.start_python(script, ranks).wait().succeeded().stdout
    }

    /// Starts such a script in the background.
    pub fn start_python(&mut self, script: &str, ranks: usize) -> Running {
        let library = self.mpi.library();
        let (name, abi) = match self.mpi.family() {
            Family::OpenMpi => ("libmpi.so.40", "openmpi"),
            Family::Mpich | Family::Standard => ("libmpi.so.12", "mpich"),
        };
        // The wheel asks for the library by a name that Debian's MPICH does not have.
        if self.mpi.prefix().is_none() && !library.ends_with(name) {
            std::os::unix::fs::symlink(&library, self.path(name)).unwrap();
            let folder = self.folder();
            self.env("LD_LIBRARY_PATH", folder);
        }
        self.env("MPI4PY_MPIABI", abi);
        self.spawn(&self.mpirun(python(), ranks, &[source(script).to_str().unwrap()]))
    }

    /// Runs a program without the tracer and with it, and fails the test unless it prints the same.
    #[track_caller]
    pub fn run_both_ways(&mut self, source: &str, ranks: usize) {
        let plain = self.traced(false).run(source, ranks, &[]);
        let traced = self.traced(true).run(source, ranks, &[]);
        assert!(!plain.stdout.is_empty());
        assert_eq!(traced.stdout, plain.stdout, "with the tracer (left) and without (right)");
    }

    /// Builds a file under `c-tests/` and starts it in the background.
    #[track_caller]
    pub fn start(&self, source: impl AsRef<Path>, ranks: usize, args: &[&str]) -> Running {
        self.spawn(&self.mpirun(self.mpi.build(source, &[]), ranks, args))
    }

    /// Runs any command line, to whatever end.
    #[track_caller]
    pub fn launch(&self, words: &[impl AsRef<OsStr>]) -> Outcome {
        self.spawn(words).wait()
    }

    /// Starts any command line in the background.
    #[track_caller]
    pub fn spawn(&self, words: &[impl AsRef<OsStr>]) -> Running {
        let mut command = self.command(&words[0]);
        if self.traced && !self.env.contains_key(OsStr::new("LD_PRELOAD")) {
            command.env("LD_PRELOAD", library());
        }
        command.args(&words[1..]);
        Running::start(command, self.limit)
    }

    /// Runs `trace-tools ARGS`, to whatever end.
    #[track_caller]
    pub fn tool(&self, args: &[impl AsRef<OsStr>]) -> Outcome {
        self.spawn_tool(args).wait()
    }

    /// Starts `trace-tools ARGS` in the background.
    #[track_caller]
    pub fn spawn_tool(&self, args: &[impl AsRef<OsStr>]) -> Running {
        let mut command = self.command(tool());
        command.args(args);
        Running::start(command, self.limit)
    }

    /// A command with this job's folder and environment, and without the tracer.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.mpi.command(program);
        // What a killed MPI leaves behind goes with the job, and two launchers never race for one folder.
        let private = [
            "TMPDIR",
            "XDG_CACHE_HOME",
            "OMPI_MCA_btl_vader_backing_directory",
            "OMPI_MCA_btl_sm_backing_directory",
        ];
        command.envs(private.map(|name| (name, self.root.path().join("tmp"))));
        command.current_dir(self.folder()).envs(&self.env);
        command
    }

    /// Every file in or below a folder of the job, sorted; none if there is no such folder.
    pub fn files_in(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries =
            fs::read_dir(self.path(folder)).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<_> =
            entries.flat_map(|path| if path.is_dir() { self.files_in(path) } else { vec![path] }).collect();
        files.sort();
        files
    }

    /// Puts a synthetic run into `traces`.
    pub fn write_trace(&self, trace: TraceBuilder) {
        self.write_trace_to("traces", trace);
    }

    /// Puts a synthetic run into a folder of the job.
    pub fn write_trace_to(&self, folder: &str, trace: TraceBuilder) {
        fs::create_dir_all(self.path(folder)).expect("the job's folder");
        trace.write(&self.path(folder)).expect("the job's folder");
    }

    /// The size of all files under `traces`.
    pub fn trace_bytes(&self) -> u64 {
        self.files_in("traces").iter().flat_map(fs::metadata).map(|file| file.len()).sum()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        kill_orphans_in(self.root.path());
        if std::thread::panicking() {
            self.root.disable_cleanup(true);
            eprintln!("This was on {}. The job's files are kept in {}", self.mpi, self.folder().display());
        }
    }
}
