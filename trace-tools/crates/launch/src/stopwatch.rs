//! Time that stands still while this process is suspended, as it is along with its job.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// A freezing cgroup sends no signal, so a suspension shows only as a gap between a thread's ticks.
const TICK: Duration = Duration::from_millis(250);
const GAP: Duration = Duration::from_secs(1);

/// Measures how long this process has been able to run.
pub struct Stopwatch(Arc<Mutex<Reading>>);

/// What a [`Stopwatch`] shows.
#[derive(Clone, Copy)]
pub struct Reading {
    at: Instant,
    /// The time since the start, without suspensions.
    pub running: Duration,
    /// The time since the start, or since the last suspension.
    pub since_resumed: Duration,
}

impl Stopwatch {
    /// Starts one.
    pub fn start() -> std::io::Result<Self> {
        let zero = Reading { at: Instant::now(), running: Duration::ZERO, since_resumed: Duration::ZERO };
        let reading = Arc::new(Mutex::new(zero));
        let ticked = Arc::downgrade(&reading);
        thread::Builder::new().spawn(move || {
            while ticked.upgrade().map(|reading| Self(reading).read()).is_some() {
                thread::sleep(TICK);
            }
        })?;
        Ok(Self(reading))
    }

    /// What it shows now.
    pub fn read(&self) -> Reading {
        let mut reading = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let step = now - reading.at;
        reading.at = now;
        reading.running += step.min(GAP);
        reading.since_resumed = if step > GAP { Duration::ZERO } else { reading.since_resumed + step };
        *reading
    }
}
