//! The application threads' end of the flusher.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use trace_format::ring::{self, Producer};
use trace_format::segment::Position;
use trace_format::{Header, Nanos, Phase, State, Ticks, WorldRank};

use super::output::Output;
use super::rings::Rings;
use super::{Flusher, usage};
use crate::config::Config;
use crate::warn::{say, without_signals};
use crate::{identity, session};

/// How long a thread waits for a flusher that makes no progress.
const PATIENCE: Duration = Duration::from_secs(30);

type Work = Box<dyn FnOnce(&mut Flusher) -> io::Result<()> + Send>;

pub enum Job {
    /// A segment is full.
    Wake,
    Run(Work),
}

/// What both ends see.
pub struct Shared {
    rank: WorldRank,
    folder: PathBuf,
    /// Whether this rank is one that warns of failures to write.
    warns: bool,
    /// Something that the recording has survived so far.
    caution: OnceLock<String>,
    failed: AtomicBool,
    progress: AtomicU64,
    stalled: AtomicU64,
    /// The flusher, while MPI is finished and no thread runs it.
    parked: Mutex<Option<(Flusher, Receiver<Job>)>>,
}

impl Shared {
    pub fn note_progress(&self) {
        self.progress.fetch_add(1, Relaxed);
    }

    pub fn stalled(&self) -> Nanos {
        Nanos(self.stalled.load(Relaxed))
    }

    /// Notes something that the recording survives. A rank warns only once, and a failure to write
    /// often follows and matters more, so this waits until the end.
    pub fn caution(&self, message: String) {
        let _ = self.caution.set(message);
    }

    pub fn say_caution(&self) {
        if let Some(message) = self.caution.get().filter(|_| self.rank == WorldRank(0)) {
            say(format!("rank {}: {message}", self.rank));
        }
    }

    /// Ends the recording, and gives the reason as text.
    fn fail(&self, reason: impl std::fmt::Display) -> String {
        session::stop();
        if !self.failed.swap(true, Relaxed) && self.warns {
            let (rank, folder) = (self.rank, self.folder.display());
            say(format!("rank {rank}: cannot write to {folder}: {reason}. The job goes on unrecorded"));
        }
        reason.to_string()
    }

    /// Repeats `attempt`, which takes a moment, until it gives something or the flusher fails or stalls.
    fn patiently<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        // Attempts are added up, so that a job that was suspended meanwhile is not taken for stalled.
        let (mut seen, mut waited) = (self.progress.load(Relaxed), Duration::ZERO);
        loop {
            let began = Instant::now();
            if let result @ Some(_) = attempt() {
                return result;
            }
            let progress = self.progress.load(Relaxed);
            waited = if progress == seen {
                waited + began.elapsed().min(Duration::from_secs(1))
            } else {
                Duration::ZERO
            };
            seen = progress;
            if waited > PATIENCE {
                self.fail(format!("nothing could be written for {} s", PATIENCE.as_secs()));
            }
            if self.failed.load(Relaxed) {
                return None;
            }
        }
    }

    fn answer<T>(&self, answer: &Receiver<T>) -> Option<T> {
        self.patiently(|| match answer.recv_timeout(Duration::from_millis(100)) {
            Err(RecvTimeoutError::Timeout) => None,
            answer => Some(answer.ok()),
        })?
    }
}

/// Hands jobs to the flusher.
#[derive(Clone)]
pub struct Link {
    jobs: Sender<Job>,
    shared: Arc<Shared>,
}

impl Link {
    /// Starts the flusher, which creates the rank's file. Gives the time at which that was ready.
    pub fn start(header: Header, config: &Config, directory: &Path, warns: bool) -> Option<(Self, Ticks)> {
        let folder = directory.join(&config.dir);
        let (ring_dir, geometry) =
            (config.ring_dir.as_ref().map(|folder| directory.join(folder)), config.ring);
        let shared = Arc::new(Shared {
            rank: header.rank,
            folder: folder.clone(),
            warns,
            caution: OnceLock::new(),
            failed: false.into(),
            progress: 0.into(),
            stalled: 0.into(),
            parked: Mutex::default(),
        });
        let ((jobs, inbox), (reply, ready)) = (mpsc::channel(), mpsc::channel());
        let link = Self { jobs, shared: shared.clone() };
        let state = State { accelerators: identity::accelerators(), ..State::default() };
        link.spawn(move || {
            let (meter, mut header) = (usage::Meter::start(header.thread_multiple), header);
            let created = Output::create_file(&folder, &header).and_then(|(path, file)| {
                let rings = Rings::new(&path, ring_dir, geometry, &mut header, shared.clone());
                Ok((rings, Output::start(path, file, &mut header)?))
            });
            let (rings, output) = created.map_err(|error| shared.fail(error)).ok()?;
            reply.send(header.ready).ok()?;
            rings.collect_stale();
            let (clock, (watchdog, reported)) = (header.clock, Default::default());
            Some((Flusher { output, rings, clock, state, meter, watchdog, reported, shared }, inbox))
        });
        let ready = link.shared.answer(&ready)?;
        Some((link, ready))
    }

    fn spawn(&self, prepare: impl FnOnce() -> Option<(Flusher, Receiver<Job>)> + Send + 'static) {
        let shared = self.shared.clone();
        let work = move || {
            let (mut flusher, inbox) = prepare()?;
            // Held until the flusher is parked again, which whoever resumes it must wait for.
            let mut parked = shared.parked.lock().unwrap_or_else(PoisonError::into_inner);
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
        let Some((mut flusher, inbox)) =
            self.shared.parked.lock().unwrap_or_else(PoisonError::into_inner).take()
        else {
            return false;
        };
        (flusher.state.phase, flusher.state.finalizing) = (Phase::Running, None);
        flusher.meter.resume();
        self.spawn(|| Some((flusher, inbox)));
        self.ask(|flusher| flusher.flush(Phase::Running)).is_some()
    }

    /// Has the flusher do `work` soon.
    pub fn tell(&self, work: impl FnOnce(&mut Flusher) -> io::Result<()> + Send + 'static) {
        let _ = self.jobs.send(Job::Run(Box::new(work)));
    }

    /// Has the flusher do `work`, and waits for the result. A failure ends the recording.
    pub fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Flusher) -> io::Result<T> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = mpsc::channel();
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

    /// Notes where the rank's run time ends.
    pub fn finalizing(&self, at: Ticks) {
        self.tell(move |flusher| {
            flusher.meter.stop();
            flusher.state.finalizing = Some(at);
            Ok(())
        });
    }

    /// Writes a batch of samples.
    pub fn samples(&self, batch: trace_format::Samples) {
        self.tell(move |flusher| flusher.output.writer()?.write_samples(&batch));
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
}

impl ring::Flusher for Link {
    fn make_room(&mut self, has_room: &dyn Fn() -> bool) -> bool {
        let _ = self.jobs.send(Job::Wake);
        if has_room() {
            return true;
        }
        let began = Instant::now();
        let room = self.shared.patiently(|| {
            std::thread::sleep(Duration::from_micros(20));
            has_room().then_some(())
        });
        self.shared.stalled.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
        room.is_some()
    }

    fn write_through(&mut self, position: Position, segment: Vec<u64>) -> bool {
        self.ask(move |flusher| flusher.write_through(position, &segment)).is_some()
    }
}
