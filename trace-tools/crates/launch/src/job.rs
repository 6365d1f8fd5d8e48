//! A job that this process started.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result};
use trace_format::Process;

use crate::signals::{self, Relay};

/// How long a launcher gets to end its ranks, on other nodes too.
const GRACE: Duration = Duration::from_secs(5);

/// A running launcher. Dropping it ends the job. One at a time gets this process's signals.
pub struct Job {
    child: Child,
    relay: Option<Relay>,
}

/// A status as a shell gives it: 128 and the signal's number for a process that one ended.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
}

impl Job {
    pub(crate) fn start(command: &mut Command) -> io::Result<Self> {
        let mut relay = Relay::new()?;
        let mut job = Self::start_beside(command)?;
        relay.to(job.child.id() as i32)?;
        job.relay = Some(relay);
        Ok(job)
    }

    pub(crate) fn start_beside(command: &mut Command) -> io::Result<Self> {
        // If this process is killed outright, the job must not go on using the machine.
        // SAFETY: `prctl` is a plain system call, which may be made between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong);
                Ok(())
            })
        };
        Ok(Self { child: command.spawn()?, relay: None })
    }

    /// Waits for the launcher's end. Gives `None` if it still runs after `timeout`.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Option<ExitStatus>> {
        let start = Instant::now();
        let status = loop {
            let Some(timeout) = timeout else { break self.child.wait() };
            match (self.child.try_wait().transpose(), timeout.checked_sub(start.elapsed())) {
                (Some(status), _) => break status,
                (None, None) => return Ok(None),
                (None, Some(left)) => thread::sleep(left.min(Duration::from_millis(10))),
            }
        };
        self.relay = None;
        status.map(Some).context("cannot wait for the job")
    }

    /// Asks the launcher to end the job, and then kills whatever is left of it on this node.
    pub fn end(&mut self) -> Result<ExitStatus> {
        if let Some(status) = self.wait(Some(Duration::ZERO))? {
            return Ok(status);
        }
        // Once the launcher is gone, nothing leads to its ranks.
        let family = Process::family_of(self.child.id());
        let observer = Process::current();
        let living = || family.iter().filter(|process| process.is_running(&observer) == Some(true));
        signals::send(self.child.id() as i32, libc::SIGTERM);
        let deadline = Instant::now() + GRACE;
        if self.wait(Some(GRACE))?.is_some() {
            // The command may have been a script, which passes nothing on to the real launcher.
            living().for_each(|process| signals::send(process.pid as i32, libc::SIGTERM));
            while living().next().is_some() && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(10));
            }
        }
        for process in living() {
            signals::send(process.pid as i32, libc::SIGKILL);
        }
        _ = self.child.kill();
        self.wait(None)?.context("the job has not ended")
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        _ = self.end();
    }
}
