//! The application threads' end of the flusher.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use trace_format::codec::segment::Position;
use trace_format::ring::{self, Producer};
use trace_format::{Header, Phase, State, Ticks};

use super::cadence::Cadence;
use super::last_words;
use super::memory::MemoryWatch;
use super::output::Output;
use super::rings::Rings;
use super::shared::{BELL, Shared};
use super::usage::Meter;
use super::worker::{Flusher, Job, Observer};
use crate::config::Config;
use crate::identity;
use crate::sys::lock;
use crate::sys::process::{self, keeping_errno, without_signals};

/// All that a thread needs to run the flusher.
type Runnable = (Flusher, Receiver<Job>);

/// Hands jobs to the flusher.
#[derive(Clone)]
pub struct Link {
    jobs: Sender<Job>,
    shared: Arc<Shared>,
    /// The flusher, while MPI is finished and no thread runs it.
    parked: Arc<Mutex<Option<Runnable>>>,
}

impl Link {
    /// Starts the flusher, which creates the rank's file. Gives the time at which that was ready.
    pub fn start(
        header: Header,
        config: &Config,
        directory: &Path,
        warns: bool,
        observer: Box<dyn Observer>,
    ) -> Option<(Self, Ticks)> {
        let folder = directory.join(&config.dir);
        let (ring_dir, geometry) =
            (config.ring_dir.as_ref().map(|folder| directory.join(folder)), config.ring);
        let private = config.private_dir.as_ref().map(|folder| directory.join(folder));
        let shared = Arc::new(Shared::new(header.rank, folder.clone(), warns));
        let ((jobs, inbox), (reply, ready)) = (unbounded(), bounded(1));
        let link = Self { jobs, shared: shared.clone(), parked: Arc::default() };
        let state = State { accelerators: identity::accelerators(), ..State::default() };
        let founder = crate::sys::process::thread_id();
        let node_counters = config.options.node_counters.clone();
        link.spawn(move || {
            let (meter, mut header) = (Meter::start(founder, &header, &node_counters), header);
            let created =
                Output::create_file(&folder, private.as_deref(), &header).and_then(|(path, file)| {
                    let rings = Rings::new(&path, ring_dir, geometry, &mut header, shared.clone());
                    let output = Output::start(path, file, &rings.folder, &mut header)?;
                    Ok((rings, output))
                });
            let (rings, output) = created.map_err(|error| shared.fail(error)).ok()?;
            reply.send(header.ready).ok()?;
            rings.collect_abandoned();
            let (clock, cadence) = (header.clock, Cadence::new(header.rank));
            let memory = MemoryWatch::start();
            Some((Flusher { output, rings, clock, state, meter, memory, observer, cadence, shared }, inbox))
        });
        let ready = link.shared.answer(&ready)?;
        // Not on the flusher's thread: this one may be in a constructor, and so hold the loader's lock.
        last_words::watch();
        Some((link, ready))
    }

    fn spawn(&self, prepare: impl FnOnce() -> Option<Runnable> + Send + 'static) {
        let (shared, parked) = (self.shared.clone(), self.parked.clone());
        let work = move || {
            let (mut flusher, inbox) = prepare()?;
            // Held until the flusher is parked again, which whoever resumes it must wait for.
            let mut parked = lock(&parked);
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| flusher.run(&inbox)));
            match outcome.unwrap_or_else(|_| Err(io::Error::other("an internal error"))) {
                Ok(()) => *parked = Some((flusher, inbox)),
                Err(error) => {
                    flusher.stop(shared.fail(error));
                    // The descriptor may be the application's by now.
                    std::mem::forget(flusher);
                }
            }
            Some(())
        };
        if let Err(error) =
            without_signals(|| std::thread::Builder::new().name("mpitrace".into()).spawn(work))
        {
            self.shared.fail(format!("no thread could be started for that: {error}"));
        }
    }

    /// Starts the flusher again, for a session that begins after MPI was finished.
    pub fn resume(&self) -> bool {
        let Some((mut flusher, inbox)) = lock(&self.parked).take() else {
            return false;
        };
        (flusher.state.phase, flusher.state.finalizing) = (Phase::Running, None);
        flusher.meter.resume();
        self.spawn(|| Some((flusher, inbox)));
        self.ask(|flusher| flusher.flush(Phase::Running)).is_some()
    }

    /// Writes what the rings have gained since MPI was finished. No thread runs the flusher then, so this one does.
    pub fn add_to_finished(&self) {
        if let Some((flusher, _)) = &mut *lock(&self.parked) {
            // The trace is whole without it.
            _ = flusher.flush(Phase::Finished);
        }
    }

    /// Has the flusher do `work` when it next wakes.
    fn queue(&self, work: impl FnOnce(&mut Flusher) -> io::Result<()> + Send + 'static) {
        let _ = self.jobs.send(Job::Run(Box::new(work)));
    }

    /// Has the flusher do `work` soon.
    fn tell(&self, work: impl FnOnce(&mut Flusher) -> io::Result<()> + Send + 'static) {
        self.queue(work);
        BELL.ring();
    }

    /// Has the flusher do `work`, and waits for the result. A failure ends the recording.
    fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Flusher) -> io::Result<T> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = bounded(1);
        self.tell(move |flusher| match work(flusher) {
            Ok(result) => {
                // An asker that has run out of patience is gone.
                let _ = reply.send(result);
                Ok(())
            }
            Err(error) => {
                // The asker may be about to end the process, so the last word is written first.
                flusher.stop(flusher.shared.fail(&error));
                Err(error)
            }
        });
        self.shared.answer(&answer)
    }

    /// A ring for one more thread.
    pub fn new_producer(&self) -> Option<Producer> {
        Some(Producer::new(self.ask(|flusher| flusher.rings.take())?, Box::new(self.clone())))
    }

    /// Notes where the rank's run time ends. It wakes no thread, which could take the processor from this
    /// rank just as all ranks set out into `MPI_Finalize`.
    pub fn finalizing(&self, at: Ticks) {
        let used = process::usage(libc::RUSAGE_SELF);
        self.queue(move |flusher| {
            flusher.meter.measure(&mut flusher.state);
            flusher.meter.stop(&used);
            flusher.state.finalizing = Some(at);
            Ok(())
        });
    }

    /// Writes a batch of samples.
    pub fn samples(&self, batch: trace_format::Samples) {
        self.tell(move |flusher| flusher.output.writer()?.write_samples(&batch));
    }

    /// Writes a definition of a thread that has no ring.
    pub fn define(&self, definition: trace_format::Definition) {
        self.tell(move |flusher| flusher.output.writer()?.write_definitions(&[definition]));
    }

    /// Writes everything out, with `phase` as the rank's last word so far.
    pub fn flush(&self, phase: Phase) {
        self.ask(|flusher| flusher.flush(phase));
    }

    /// Completes the file and removes the rings' files. Says whether the trace is whole.
    pub fn finish(&self, accelerators: Vec<String>) -> bool {
        self.ask(|flusher| flusher.finish(accelerators)).is_some()
    }

    /// Ends the recording for `reason`.
    pub fn abandon(&self, reason: &str) {
        let error = io::Error::other(reason.to_owned());
        self.ask(|_| Err::<(), _>(error));
    }

    /// The trace's folder: as the user gave it, unless the program has changed directory since.
    pub fn folder_as_typed(&self, config: &Config) -> String {
        let unmoved = std::env::current_dir().is_ok_and(|here| here.join(&config.dir) == self.shared.folder);
        let folder = if unmoved && !config.dir.to_string_lossy().starts_with('-') {
            &config.dir
        } else {
            &self.shared.folder
        };
        folder.display().to_string()
    }

    fn wait_for_room(&self, has_room: &dyn Fn() -> bool) -> bool {
        let began = Instant::now();
        let room = self.shared.patiently(|| {
            std::thread::sleep(Duration::from_micros(20));
            has_room().then_some(())
        });
        self.shared.note_stall(began.elapsed());
        room.is_some()
    }
}

impl ring::Flusher for Link {
    fn make_room(&mut self, has_room: &dyn Fn() -> bool) -> bool {
        keeping_errno(|| {
            let _ = self.jobs.send(Job::Wake);
            BELL.ring();
            has_room() || self.wait_for_room(has_room)
        })
    }

    fn write_through(&mut self, position: Position, segment: Vec<u64>) -> bool {
        self.ask(move |flusher| flusher.write_through(position, &segment)).is_some()
    }
}
