//! The flusher: the one thread that touches the disk. It never calls MPI and blocks all signals.
//!
//! Application threads hand it small jobs through a [`Link`], and wait for it only as long as it
//! makes progress, so a disk that stalls cannot stall the job for good.

pub mod census;
mod link;
mod output;
mod rings;
mod usage;
mod watchdog;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

pub use link::Link;
use link::{Job, Shared};
use output::Output;
use rings::Rings;
use trace_format::file::Trimmer;
use trace_format::segment::{Position, Progress};
use trace_format::{Activity, Clock, Phase, State};

use crate::clock;

/// How often new events are written, for readers on other hosts.
const TICK: Duration = Duration::from_secs(1);
/// A rank that does nothing new says that it lives at every so many ticks. It also does so at the
/// first few, so that a reader on another host soon sees that it is stuck.
const HEARTBEAT: u32 = 10;
const EARLY_HEARTBEATS: [u32; 3] = [1, 2, 4];

/// The flusher's own state.
pub struct Flusher {
    output: Output,
    rings: Rings,
    clock: Clock,
    /// What the next state will say.
    state: State,
    meter: usage::Meter,
    watchdog: watchdog::Watchdog,
    reported: Reported,
    shared: Arc<Shared>,
}

/// What the last state said of the threads.
#[derive(Default)]
struct Reported {
    threads: Vec<Activity>,
    /// The ticks since that changed.
    still: u32,
}

impl Flusher {
    /// Works until MPI is finished or a write fails.
    fn run(&mut self, jobs: &Receiver<Job>) -> io::Result<()> {
        let mut next_tick = Instant::now() + TICK;
        loop {
            match jobs.recv_timeout(next_tick.saturating_duration_since(Instant::now())) {
                Ok(Job::Run(job)) => job(self)?,
                Ok(Job::Wake) => self.write_sealed()?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if self.state.phase == Phase::Finished {
                break;
            }
            if Instant::now() >= next_tick {
                self.tick()?;
                next_tick = Instant::now() + TICK;
            }
            if self.output.needs_trimming() {
                // No ring may hold back events on a communicator that the trimmer takes for freed.
                self.write_all()?;
                self.output.trim(Trimmer::step)?;
            }
        }
        Ok(())
    }

    fn write_sealed(&mut self) -> io::Result<()> {
        let writer = self.output.writer()?;
        for drain in &mut self.rings.drains {
            // One each, since every sealed segment brings a wake-up of its own.
            drain.write_sealed(writer)?;
            self.shared.note_progress();
        }
        Ok(())
    }

    /// Writes every event so far, and gives what the threads are doing.
    fn write_all(&mut self) -> io::Result<Vec<Activity>> {
        let writer = self.output.writer()?;
        let mut threads = Vec::new();
        for drain in &mut self.rings.drains {
            threads.extend(drain.write_all(writer)?);
            self.shared.note_progress();
        }
        Ok(threads)
    }

    fn tick(&mut self) -> io::Result<()> {
        let threads = self.write_all()?;
        self.watchdog.look(&threads);
        let still = if threads == self.reported.threads { self.reported.still + 1 } else { 0 };
        self.reported.still = still;
        if still.is_multiple_of(HEARTBEAT) || EARLY_HEARTBEATS.contains(&still) {
            self.write_state(threads)
        } else {
            Ok(())
        }
    }

    fn write_state(&mut self, threads: Vec<Activity>) -> io::Result<()> {
        let (clock, usage, stalled) = (clock::reading(self.clock), self.meter.read(), self.shared.stalled());
        let state = State { clock, usage, stalled, threads: threads.clone(), ..self.state.clone() };
        self.reported.threads = threads;
        self.output.writer()?.write_state(state)?;
        self.output.publish()
    }

    fn flush(&mut self, phase: Phase) -> io::Result<()> {
        // `MPI_Abort` may end in `exit`.
        if self.state.phase != Phase::Aborted {
            self.state.phase = phase;
        }
        let threads = self.write_all()?;
        self.write_state(threads)
    }

    fn finish(&mut self, accelerators: Vec<String>) -> io::Result<()> {
        (self.state.phase, self.state.accelerators) = (Phase::Finished, accelerators);
        self.flush(Phase::Finished)?;
        self.output.trim(Trimmer::finish)?;
        self.output.check_closing()?;
        self.shared.say_caution();
        self.rings.remove_files();
        Ok(())
    }

    /// Writes a record that is too large for its ring, after the events before it.
    fn write_through(&mut self, position: Position, segment: &[u64]) -> io::Result<()> {
        self.write_all()?;
        let mut progress = Progress::default();
        progress.restart(position);
        self.output.writer()?.write_segment(segment, &mut progress).map(drop)
    }

    /// Leaves word, as far as that can still be done, that the rank went on unrecorded.
    fn stop(&mut self, reason: String) {
        self.rings.drains.iter().for_each(|drain| drain.ring().mark_stopped());
        self.state.phase = Phase::Stopped(reason);
        let all_written = self.write_all().is_ok();
        if self.write_state(Vec::new()).is_ok() && all_written || self.output.is_deleted() {
            self.rings.remove_files();
        }
    }
}
