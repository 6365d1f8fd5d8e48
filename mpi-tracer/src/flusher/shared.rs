//! What the flusher and the application's threads both see: its progress, and its failure.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use trace_format::{Nanos, WorldRank};

use crate::state;
use crate::sys::bell::Bell;
use crate::sys::messages::say;

/// How long a thread waits for a flusher that makes no progress.
const PATIENCE: Duration = Duration::from_secs(30);

/// Wakes the flusher.
pub static BELL: Bell = Bell::new();

/// What both ends see.
pub struct Shared {
    rank: WorldRank,
    pub folder: PathBuf,
    /// Whether this rank is one that warns of failures to write.
    warns: bool,
    /// Something that the recording has survived so far.
    caution: OnceLock<String>,
    failed: AtomicBool,
    progress: AtomicU64,
    stalled: AtomicU64,
}

impl Shared {
    pub fn new(rank: WorldRank, folder: PathBuf, warns: bool) -> Self {
        let (caution, failed, progress, stalled) = Default::default();
        Self { rank, folder, warns, caution, failed, progress, stalled }
    }

    pub fn note_stall(&self, time: Duration) {
        self.stalled.fetch_add(time.as_nanos() as u64, Relaxed);
    }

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
    pub fn fail(&self, reason: impl std::fmt::Display) -> String {
        state::stop();
        if !self.failed.swap(true, Relaxed) && self.warns {
            let (rank, folder) = (self.rank, self.folder.display());
            say(format!("rank {rank}: cannot write to {folder}: {reason}. The job goes on unrecorded"));
        }
        reason.to_string()
    }

    /// Repeats `attempt`, which takes a moment, until it gives something or the flusher fails or stalls.
    pub fn patiently<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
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

    pub fn answer<T>(&self, answer: &Receiver<T>) -> Option<T> {
        self.patiently(|| match answer.recv_timeout(Duration::from_millis(100)) {
            Err(RecvTimeoutError::Timeout) => None,
            answer => Some(answer.ok()),
        })?
    }
}
