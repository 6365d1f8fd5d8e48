//! `run --hang-timeout`: looks at the job's trace while it runs, and says why it stands still.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use trace_format::Nanos;

use super::Input;
use super::output::warn;
use crate::analysis::check::{Depth, Options, check, may_have_waited};
use crate::report::{Render, Screen, Style};
use crate::units;

/// Watches one job for a rank that waits in MPI for `timeout`.
pub struct Lookout {
    timeout: Nanos,
    pause: Duration,
    /// Whether the diagnosis that was printed last was of a deadlock, if there has been one.
    told: Option<bool>,
}

impl Lookout {
    pub fn new(timeout: Nanos) -> Self {
        Self { timeout, pause: Self::usual_pause(timeout), told: None }
    }

    fn usual_pause(timeout: Nanos) -> Duration {
        Duration::from_nanos(timeout.0 / 4).clamp(Duration::from_millis(250), Duration::from_secs(60))
    }

    /// How long to wait before the next look.
    pub fn pause(&self) -> Duration {
        self.pause
    }

    /// Prints the diagnosis the first time that a rank has waited for too long, and again if that turns
    /// into a deadlock. Says whether the job is lost: in a deadlock, or with every rank waiting so long.
    pub fn look(&mut self, input: &Input) -> bool {
        let began = Instant::now();
        let is_lost = self.diagnose(input).unwrap_or(false);
        self.pause = Self::usual_pause(self.timeout).max(began.elapsed() * 20);
        is_lost
    }

    fn diagnose(&mut self, input: &Input) -> Option<bool> {
        let opened = SystemTime::now();
        let run = input.open().ok().filter(|run| may_have_waited(run, opened, self.timeout))?;
        let now = check(&run, &Options { depth: Depth::Present, opened: Some(opened) });
        let longest = now.longest_wait().filter(|&longest| longest >= self.timeout)?;
        let is_lost = now.hangs || now.standstill() >= Some(self.timeout);
        if self.told < Some(is_lost) {
            self.told = Some(is_lost);
            warn(&format!("a rank has been waiting in MPI for {} (--hang-timeout)", units::time(longest)));
            now.table(&mut Screen::new(&mut io::stderr(), Style::of(io::stderr())));
        }
        Some(is_lost)
    }
}
