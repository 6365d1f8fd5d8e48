//! Leaves a trace of a rank that stays in the call that starts MPI.
//!
//! A rank's file is made only once MPI has said which rank it is. So while that call takes long, a thread keeps
//! a provisional file under the rank that the launcher names, and removes it when the call returns.

use std::fs;
use std::io;
use std::path::Path;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use trace_format::*;

use super::provisional::{Begun, Provisional};
use crate::config::Config;
use crate::flusher::{Cadence, TICK};
use crate::identity;
use crate::sys::clock;
use crate::sys::messages::{quoted, say};
use crate::sys::process::without_signals;
use crate::sys::stack::Caller;

/// A start takes long after this time, and a further one for each rank. A wide job starts slowly, and a file
/// for each of its ranks is a burden.
const LONG: Duration = Duration::from_secs(2);
const LONG_PER_RANK: Duration = Duration::from_millis(2);
const LONG_AT_MOST: Duration = Duration::from_secs(60);

/// The call that starts MPI.
pub struct Starting<'a> {
    pub function: Function,
    pub caller: Caller,
    pub clock: Clock,
    pub began: ClockReading,
    pub config: &'a Config,
    /// The working directory.
    pub directory: &'a Path,
}

/// Watches that call until it is dropped.
pub struct SlowStart {
    /// The thread ends once this is gone.
    going_on: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

struct Watcher {
    function: Function,
    hang_timeout: Option<Duration>,
    began: Instant,
    returned: Receiver<()>,
}

impl SlowStart {
    /// Gives nothing where no launcher says which rank this is, or no thread can be started.
    pub fn watch(call: Starting<'_>) -> Option<Self> {
        let Starting { function, caller, clock, began, config, directory } = call;
        let file =
            Provisional::new(identity::place_by_launcher()?, caller, (clock, began), config, directory);
        let (going_on, returned) = bounded(0);
        let watcher =
            Watcher { function, hang_timeout: config.hang_timeout, began: Instant::now(), returned };
        let builder = std::thread::Builder::new().name("mpitrace".into());
        let thread = without_signals(|| builder.spawn(move || watcher.run(file))).ok()?;
        Some(Self { going_on: Some(going_on), thread: Some(thread) })
    }
}

impl Drop for SlowStart {
    fn drop(&mut self) {
        self.going_on = None;
        self.thread.take().map(JoinHandle::join);
    }
}

impl Watcher {
    fn goes_on_after(&self, time: Duration) -> bool {
        self.returned.recv_timeout(time) == Err(RecvTimeoutError::Timeout)
    }

    fn run(mut self, file: Provisional) {
        if self.goes_on_after((LONG + LONG_PER_RANK * file.header.world_size).min(LONG_AT_MOST)) {
            file.write(|file, begun| self.keep(file, begun)).map(fs::remove_file);
        }
    }

    /// Writes the file's heartbeats until the call returns.
    fn keep(&mut self, file: &Provisional, Begun { mut writer, site }: Begun) -> io::Result<()> {
        let (clock, start) = (file.header.clock, file.header.ready);
        let call = Entered { shape: vec![Head::new(self.function, site, 0).0], start, next_request: 0 };
        let threads = vec![Activity { calls: vec![call], ..Activity::default() }];

        let mut cadence = Cadence::new(file.header.rank);
        loop {
            if cadence.tick(&threads).state {
                let state =
                    State { clock: clock::reading(clock), threads: threads.clone(), ..State::default() };
                writer.write_state(state)?;
                writer.file().sync_data()?;
            }
            if self.hang_timeout.take_if(|timeout| self.began.elapsed() >= *timeout).is_some() {
                let (rank, seconds) = (file.header.rank, self.began.elapsed().as_secs());
                let folder = quoted(&file.folder.to_string_lossy());
                say(format!(
                    "rank {rank} has been in {} for {seconds} s. To see why: trace-tools check {folder}",
                    self.function
                ));
            }
            if !self.goes_on_after(TICK) {
                return Ok(());
            }
        }
    }
}
