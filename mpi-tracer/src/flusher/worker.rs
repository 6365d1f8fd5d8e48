//! The flusher's own thread.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::{Receiver, TryRecvError};
use trace_format::LastWords::Crashed;
use trace_format::codec::segment::{Position, Progress};
use trace_format::file::Trimmer;
use trace_format::{Activity, Clock, Phase, State, TeamWork};

use super::cadence::{Cadence, Due, TICK};
use super::last_words;
use super::memory::MemoryWatch;
use super::output::Output;
use super::rings::Rings;
use super::shared::{BELL, Shared};
use super::usage::Meter;
use crate::state::{MISSES, OWN_COST, STARTED};
use crate::sys::clock;
use crate::sys::termination::Notice;

type Work = Box<dyn FnOnce(&mut Flusher) -> io::Result<()> + Send>;

/// What the flusher is asked to do.
pub enum Job {
    /// A segment is full.
    Wake,
    Run(Work),
}

/// Takes part in the flusher's look at what the threads are doing.
pub trait Observer: Send {
    /// Adds what their rings leave out.
    fn complete(&self, threads: &mut [Activity]);

    /// Is shown the result once a tick, and says whether it has news for the next `state`.
    fn watch(&mut self, threads: &[Activity], state: &mut State) -> bool;

    /// What OpenMP's teams have worked since the last time.
    fn team_work(&self) -> Option<TeamWork>;

    /// Adds to a `state` what a thread has given `notice` of.
    fn note_end(&self, notice: Notice, state: &mut State);
}

/// The flusher's own state.
pub struct Flusher {
    pub output: Output,
    pub rings: Rings,
    pub clock: Clock,
    /// What the next state will say.
    pub state: State,
    pub meter: Meter,
    pub memory: MemoryWatch,
    pub observer: Box<dyn Observer>,
    pub cadence: Cadence,
    pub shared: Arc<Shared>,
}

impl Flusher {
    /// Works until MPI is finished or a write fails.
    pub fn run(&mut self, jobs: &Receiver<Job>) -> io::Result<()> {
        let mut next_tick = Instant::now() + TICK;
        loop {
            match jobs.try_recv() {
                Ok(Job::Run(job)) => job(self)?,
                Ok(Job::Wake) => self.write_sealed()?,
                Err(TryRecvError::Empty) => {
                    BELL.wait(next_tick.min(self.memory.next_look).saturating_duration_since(Instant::now()));
                }
                Err(TryRecvError::Disconnected) => break,
            }
            if self.state.phase == Phase::Finished {
                break;
            }
            last_words::serve(|notice| self.write_last_words(notice))?;
            if self.memory.look(&mut self.state.memory) {
                self.flush(self.state.phase.clone())?;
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

    fn write_team_work(&mut self) -> io::Result<()> {
        self.observer.team_work().map_or(Ok(()), |batch| self.output.writer()?.write_team_work(&batch))
    }

    fn tick(&mut self) -> io::Result<()> {
        self.meter.measure(&mut self.state);
        let mut threads = self.write_all()?;
        self.write_team_work()?;
        self.observer.complete(&mut threads);
        let has_news = self.state.phase != Phase::Killed && self.observer.watch(&threads, &mut self.state);
        let due = self.cadence.tick(&threads);
        let due = Due { state: due.state || has_news, ..due };
        if due.state || due.summary {
            self.write_state(threads)?;
        }
        self.output.publish(due)
    }

    fn write_state(&mut self, threads: Vec<Activity>) -> io::Result<()> {
        let (clock, usage, stalled) = (clock::reading(self.clock), self.meter.read(), self.shared.stalled());
        let misses = MISSES.now();
        self.state.own_cost = OWN_COST.with(clock::system(libc::CLOCK_THREAD_CPUTIME_ID));
        self.state.started = STARTED.get().copied();
        let run_delay = self.meter.run_delay();
        let state = State { clock, usage, stalled, misses, threads, run_delay, ..self.state.clone() };
        self.output.writer()?.write_state(state)
    }

    /// Writes every event so far, and a state with `phase`.
    fn write_out(&mut self, phase: Phase) -> io::Result<()> {
        // `MPI_Abort` may end in `exit`, or in a signal.
        if self.state.phase != Phase::Aborted || phase == Phase::Finished {
            self.state.phase = phase;
        }
        self.meter.measure(&mut self.state);
        let mut threads = self.write_all()?;
        self.write_team_work()?;
        self.observer.complete(&mut threads);
        self.write_state(threads)
    }

    pub fn flush(&mut self, phase: Phase) -> io::Result<()> {
        self.write_out(phase)?;
        self.output.publish(Due::ALL)
    }

    fn write_last_words(&mut self, notice: Notice) -> io::Result<()> {
        // What follows the first fatal signal, or `MPI_Abort`, is only its consequence.
        if matches!(self.state.phase, Phase::Killed | Phase::Aborted) {
            return Ok(());
        }
        self.observer.note_end(notice, &mut self.state);
        // A launcher may send `SIGKILL` at any moment now.
        self.output.writer()?.keep_state();
        let has_exited =
            self.state.phase == Phase::Exited && !matches!(self.state.last_words, Some(Crashed(_)));
        self.flush(if notice.is_fatal && !has_exited { Phase::Killed } else { self.state.phase.clone() })?;
        if !notice.is_fatal {
            self.state.last_words = None;
        }
        Ok(())
    }

    pub fn finish(&mut self, accelerators: Vec<String>) -> io::Result<()> {
        self.state.accelerators = accelerators;
        self.state.backtraces.clear();
        self.write_out(Phase::Finished)?;
        self.output.trim(Trimmer::finish)?;
        self.output.publish(Due::ALL)?;
        self.output.check_closing()?;
        self.shared.say_caution();
        self.remove_files();
        Ok(())
    }

    /// Removes all but the rank's file in the trace folder.
    fn remove_files(&mut self) {
        self.rings.remove_files();
        self.output.remove_working_file();
    }

    /// Writes a record that is too large for its ring, after the events before it.
    pub fn write_through(&mut self, position: Position, segment: &[u64]) -> io::Result<()> {
        self.write_all()?;
        let mut progress = Progress::default();
        progress.restart(position);
        self.output.writer()?.write_segment(segment, &mut progress).map(drop)
    }

    /// Leaves word, as far as that can still be done, that the rank went on unrecorded.
    pub fn stop(&mut self, reason: String) {
        self.rings.drains.iter().for_each(|drain| drain.ring().mark_stopped());
        self.state.phase = Phase::Stopped(reason);
        let all_written = self.write_all().is_ok();
        let is_told = self.write_state(Vec::new()).and_then(|()| self.output.publish(Due::ALL)).is_ok();
        if is_told && all_written || self.output.is_deleted() {
            self.remove_files();
        }
    }
}
