//! Runs a command under a time limit, and ends whatever it started.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use trace_format::Process;

/// Far above what any test needs, so that only a hang reaches it, even on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);

fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        sleep((start.elapsed() / 20).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
    true
}

/// Polls until the condition holds, and fails the test if it does not within three minutes.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(holds_within(PATIENCE, condition), "gave up waiting until {what}");
}

/// How a command ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The exit status, or 128 plus the signal that ended it.
    pub status: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    /// Fails the test unless the status is 0.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status == 0, "exit status {}\n{}{}", self.status, self.stdout, self.stderr);
        self
    }

    /// Fails the test if the status is 0.
    #[track_caller]
    pub fn failed(self) -> Self {
        assert!(self.status != 0, "exit status 0\n{}{}", self.stdout, self.stderr);
        self
    }

    /// The lines of standard error that the tracer wrote.
    pub fn tracer_lines(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("mpitrace:")).collect()
    }

    /// The standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        let parsed = serde_json::from_str(&self.stdout);
        assert!(parsed.is_ok(), "{parsed:?}, exit status {}\n{}{}", self.status, self.stdout, self.stderr);
        parsed.unwrap()
    }
}

/// A command in the background. Dropping it kills the command and its descendants.
pub struct Running {
    child: Child,
    description: String,
    limit: Duration,
    // Files, since a pipe would fill up, and would stay open as long as any orphan lives.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    #[track_caller]
    pub(crate) fn start(mut command: Command, limit: Duration) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let description = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        let append = |file| File::options().append(true).open(file).expect("a temporary file");
        let child = command.stdin(Stdio::null()).stdout(append(&stdout)).stderr(append(&stderr)).spawn();
        let child = child.unwrap_or_else(|error| panic!("{description}: {error}"));
        Self { child, description, limit, stdout, stderr }
    }

    /// The command's process id.
    pub fn id(&self) -> i32 {
        self.child.id().cast_signed()
    }

    /// What it has written to standard output so far.
    pub fn stdout(&self) -> String {
        text_of(self.stdout.path())
    }

    /// What it has written to standard error so far.
    pub fn stderr(&self) -> String {
        text_of(self.stderr.path())
    }

    /// Whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("our own child").is_some()
    }

    /// Waits until the text has appeared `times` times in its output and error together.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str, times: usize) {
        let seen = |this: &Self| (this.stdout() + &this.stderr()).matches(text).count() >= times;
        holds_within(self.limit, || self.has_ended() || seen(self));
        assert!(
            seen(self),
            "`{}` did not print `{text}`\n{}{}",
            self.description,
            self.stdout(),
            self.stderr()
        );
    }

    /// Sends a signal to the command alone.
    pub fn signal(&mut self, signal: i32) {
        if !self.has_ended() {
            send(self.id(), signal);
        }
    }

    /// Waits for its end, and fails the test if that takes longer than the job's time limit.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let ended = holds_within(self.limit, || self.has_ended());
        let (stdout, stderr) = (self.stdout(), self.stderr());
        assert!(ended, "`{}` still ran after {:?}\n{stdout}{stderr}", self.description, self.limit);
        let status = self.child.wait().expect("our own child");
        Outcome {
            status: status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
            stdout,
            stderr,
        }
    }

    /// Ends it and all its descendants with SIGKILL, as a batch system would, and waits until they are gone.
    pub fn kill(mut self) -> Outcome {
        self.kill_family();
        self.wait()
    }

    fn kill_family(&mut self) {
        if !self.has_ended() {
            kill_and_await(&Process::family_of(self.child.id()));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill_family();
        let _ = self.child.wait();
    }
}

fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).expect("a temporary file")).into_owned()
}

fn send(pid: i32, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid, signal) };
}

fn kill_and_await(processes: &[Process]) {
    for process in processes {
        send(process.pid.cast_signed(), libc::SIGKILL);
    }
    let us = Process::current();
    holds_within(Duration::from_secs(10), || processes.iter().all(|it| it.is_running(&us) != Some(true)));
}

/// Ends the ranks that outlived their launcher, which are known by working in a job's private folder.
pub(crate) fn kill_orphans_in(folder: &Path) {
    let works_there =
        |pid: &u32| fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|d| d.starts_with(folder));
    let others = Process::all_ids().filter(|&pid| pid != std::process::id());
    kill_and_await(&others.filter(works_there).map(Process::of).collect::<Vec<_>>());
}
