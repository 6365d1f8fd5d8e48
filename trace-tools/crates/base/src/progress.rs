//! A progress bar for long work. It shows only on a terminal, and only after half a second.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

static SHOWN: AtomicBool = AtomicBool::new(false);
static DRAWING: AtomicBool = AtomicBool::new(false);
static DONE: AtomicU64 = AtomicU64::new(0);

/// Turns the bars on or off for the whole process. They start off.
pub fn show(shown: bool) {
    SHOWN.store(shown, Relaxed);
}

/// Counts steps of the current [`Task`]. Reading a block counts its events. Work that has been
/// [cancelled](crate::embedded) unwinds from here.
pub fn advance(steps: u64) {
    crate::embedded::unwind_if_cancelled();
    DONE.fetch_add(steps, Relaxed);
}

/// A piece of work, whose bar goes away when this is dropped. Work within it gets no bar of its own.
#[must_use]
pub struct Task(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

/// The steps of a task that counts for itself.
#[derive(Clone, Default)]
pub struct Count(Arc<AtomicU64>);

impl Count {
    /// Counts steps.
    pub fn advance(&self, steps: u64) {
        self.0.fetch_add(steps, Relaxed);
    }
}

impl Task {
    /// Begins work of so many steps.
    pub fn new(what: &'static str, steps: u64) -> Self {
        Self::start(what, steps, || DONE.load(Relaxed))
    }

    /// A task with a count of its own, for work that is made of other tasks whose steps must not advance it.
    pub fn with_own_count(what: &'static str, steps: u64) -> (Self, Count) {
        let count = Count::default();
        let shown = count.clone();
        (Self::start(what, steps, move || shown.0.load(Relaxed)), count)
    }

    fn start(what: &'static str, steps: u64, done: impl Fn() -> u64 + Send + 'static) -> Self {
        if !SHOWN.load(Relaxed) || DRAWING.swap(true, Relaxed) {
            return Self(None);
        }
        DONE.store(0, Relaxed);
        let (stop, stopped) = mpsc::channel();
        let draw = move || {
            let goes_on =
                |ms| stopped.recv_timeout(Duration::from_millis(ms)) == Err(RecvTimeoutError::Timeout);
            if !goes_on(500) {
                return;
            }
            let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%").expect("a valid template");
            let bar = ProgressBar::new(steps).with_style(style).with_message(what);
            while goes_on(100) {
                bar.set_position(done().min(steps));
            }
            bar.finish_and_clear();
        };
        Self(thread::Builder::new().spawn(draw).ok().map(|thread| (stop, thread)))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
            DRAWING.store(false, Relaxed);
        }
    }
}
