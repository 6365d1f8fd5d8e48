//! `run --hang-timeout`: looks at the job's trace while it runs, and says why it stands still.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant, SystemTime};

use trace_base::units;
use trace_check::{Depth, Doing, Options, RankGroup, check, may_have_waited};
use trace_format::file::Ending;
use trace_format::{Nanos, Process, WorldRank};
use trace_launch::Stopwatch;
use trace_load::{Rank, Run};
use trace_render::text::{Render, Screen, Style};
use trace_render::words;

use super::Input;
use super::output::warn;

/// A rank on another node that has just been resumed shows a long call, until its next write.
const SECOND_LOOK: Duration = Duration::from_secs(2);

/// A rank takes its stack within so long of leaving MPI, as a rule.
const STACK_TIME: Nanos = Nanos(3_000_000_000);

/// Watches one job for a rank that waits in MPI for `timeout`. Time in which any part of the job is
/// suspended is no waiting, so the count starts again after it.
pub struct Lookout<'a> {
    timeout: Nanos,
    pause: Duration,
    stopwatch: &'a Stopwatch,
    observer: Process,
    /// For each rank, the time of its latest state, and when that was first seen.
    heard: BTreeMap<WorldRank, (Nanos, Instant)>,
    /// When a rank last seemed to be suspended.
    suspended: Option<Instant>,
    /// Since when each look has found the job lost.
    lost: Option<Instant>,
    /// Whether the diagnosis that was printed last was of a deadlock, if there has been one.
    told: Option<bool>,
}

impl<'a> Lookout<'a> {
    pub fn new(timeout: Nanos, stopwatch: &'a Stopwatch) -> Self {
        Self {
            timeout,
            pause: Self::usual_pause(timeout),
            stopwatch,
            observer: Process::current(),
            heard: BTreeMap::new(),
            suspended: None,
            lost: None,
            told: None,
        }
    }

    fn usual_pause(timeout: Nanos) -> Duration {
        Duration::from_nanos(timeout.0 / 4).clamp(Duration::from_millis(250), Duration::from_secs(60))
    }

    /// How long to wait before the next look.
    pub fn pause(&self) -> Duration {
        self.pause
    }

    /// Prints the diagnosis the first time that a rank has waited for too long, and again if that turns
    /// into a deadlock. Says whether the job is lost: in a deadlock, or with every rank blocked so long.
    pub fn look(&mut self, input: &Input) -> bool {
        let began = self.stopwatch.read().running;
        let is_lost = self.diagnose(input).unwrap_or(false);
        self.pause = Self::usual_pause(self.timeout).max((self.stopwatch.read().running - began) * 20);
        is_lost
    }

    fn diagnose(&mut self, input: &Input) -> Option<bool> {
        let (opened, lost_before) = (SystemTime::now(), self.lost.take());
        let run = input.open().ok()?;
        self.note_suspensions(&run);
        if !may_have_waited(&run, opened, self.timeout) || self.undisturbed() < self.timeout.into() {
            return None;
        }
        let now = check(&run, &Options { depth: Depth::Present, opened: Some(opened) });
        let longest = now.longest_wait().filter(|&longest| longest >= self.timeout)?;
        let stands_still = now.standstill() >= Some(self.timeout + spread_of_states(&run, opened));
        let is_lost = now.hangs || stands_still && !now.has_polling_ranks();
        if is_lost && run.ranks.iter().any(|rank| self.is_out_of_sight(rank)) {
            let since = self.lost.insert(lost_before.unwrap_or_else(Instant::now));
            if since.elapsed() < SECOND_LOOK {
                return None;
            }
        }
        let lacks_stack = |group: &RankGroup| {
            matches!(group.state, Doing::Computing | Doing::Idle)
                && group.stack.is_empty()
                && group.for_ns < STACK_TIME
        };
        if !is_lost && longest < self.timeout + STACK_TIME && now.states.iter().any(lacks_stack) {
            return None;
        }
        if self.told < Some(is_lost) {
            self.told = Some(is_lost);
            warn(&format!("a rank has been waiting in MPI for {} (--hang-timeout)", units::time(longest)));
            words::check::Check::new(&now)
                .table(&mut Screen::new(&mut io::stderr(), Style::of(io::stderr())));
        }
        Some(is_lost)
    }

    /// For how long neither this process nor a rank has been suspended.
    fn undisturbed(&self) -> Duration {
        let own = self.stopwatch.read().since_resumed;
        self.suspended.map_or(own, |suspended| own.min(suspended.elapsed()))
    }

    fn note_suspensions(&mut self, run: &Run) {
        let now = Instant::now();
        for rank in &run.ranks {
            let (trace, written) = (&rank.trace, rank.trace.state.clock.realtime);
            let heard = self.heard.entry(rank.id()).or_insert((written, now));
            if heard.0 != written {
                *heard = (written, now);
            }
            let is_silent = now - heard.1 > trace.header.longest_silence();
            let seems_suspended = match trace.ending {
                Ending::Running => is_silent || trace.header.process.is_stopped(&self.observer),
                // From another node, a suspended rank cannot be told from a dead one.
                Ending::Died => trace.tail_unknown && self.is_out_of_sight(rank),
                _ => false,
            };
            if seems_suspended {
                self.suspended = Some(now);
            }
        }
    }

    fn is_out_of_sight(&self, rank: &Rank) -> bool {
        rank.trace.header.process.is_running(&self.observer).is_none()
    }
}

/// How far apart the moments lie for which the running ranks' states are known. Ranks that each wait
/// for longer than this have all been waiting at one time, and not by turns.
fn spread_of_states(run: &Run, opened: SystemTime) -> Nanos {
    let opened = Nanos(opened.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64);
    let running = run.ranks.iter().map(|rank| &rank.trace).filter(|trace| trace.ending == Ending::Running);
    let moments = running.map(|trace| if trace.tail_unknown { trace.state.clock.realtime } else { opened });
    moments.clone().max().unwrap_or_default() - moments.min().unwrap_or_default()
}
