//! Samples the stacks of the threads that call MPI.
//!
//! A source copies a thread's registers and the top of its stack into a buffer. One thread of ours
//! empties the buffers, walks the copies, drops what lies within MPI, and hands the flusher a batch
//! each second. The sampled thread itself runs none of this.

mod batch;
mod kernel;
mod timer;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use trace_format::{Nanos, Recording, SampleSource, ThreadId, Ticks};

use super::unwinder::{Registers, Unwinder};
use crate::session::{self, Mode, Session};
use crate::warn::{say, without_signals};
use crate::{clock, options::perf};
use batch::Batch;

/// How much of a stack is copied. With its head, 32 samples fit into a buffer.
const STACK_BYTES: usize = (16 << 10) - 128;
const BUFFERED: usize = 32;
const BATCH_TIME: Duration = Duration::from_secs(1);

/// A sample as it was taken.
struct Taken<'a> {
    /// On `CLOCK_MONOTONIC`.
    at: Nanos,
    /// The thread's processor time since its sampling began.
    cpu: Nanos,
    /// How many samples since the one before were left out because the thread was in the kernel.
    hidden: u64,
    registers: Registers,
    /// The stack, from its pointer upwards.
    stack: &'a [u8],
}

trait Source: Send {
    fn kind(&self) -> SampleSource;

    /// Gives out the samples that are new, oldest first.
    fn drain(&mut self, take: &mut dyn FnMut(Taken<'_>));
}

struct Sampler {
    threads: Vec<(Box<dyn Source>, Batch)>,
    unwinder: Unwinder,
    written: Instant,
    has_worker: bool,
}

static SAMPLER: Mutex<Option<Sampler>> = Mutex::new(None);
/// The pauses since the buffers were last emptied, and the state before them.
static PAUSES: Mutex<Option<Recording>> = Mutex::new(None);

fn lock<T>(mutex: &'static Mutex<T>) -> MutexGuard<'static, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the sampling of a thread when it is dropped, which must be on that thread.
pub struct Sampled(ThreadId);

/// Starts to sample the calling thread at `rate` per second of processor time.
pub fn start(session: &'static Session, thread: ThreadId, rate: u32, warns: bool) -> Option<Sampled> {
    let period = Duration::from_secs(1) / rate;
    let source: Box<dyn Source> = match kernel::Buffer::open(period) {
        Ok(buffer) => Box::new(buffer),
        Err(refusal) => match timer::Timer::start(period) {
            Ok(timer) => Box::new(timer),
            Err(error) => {
                if warns {
                    let refusal = perf::explain(&refusal);
                    say(format!("MPITRACE_SAMPLE: no samples. perf_event_open: {refusal}; a timer: {error}"));
                }
                return None;
            }
        },
    };
    lock(&PAUSES).get_or_insert_default();
    let mut guard = lock(&SAMPLER);
    let sampler = guard.get_or_insert_with(|| {
        hold_still_during_fork();
        Sampler {
            threads: Vec::new(),
            unwinder: Unwinder::default(),
            written: Instant::now(),
            has_worker: false,
        }
    });
    let batch = Batch::new(thread, source.kind(), clock::reading(session.clock));
    sampler.threads.push((source, batch));
    if !std::mem::replace(&mut sampler.has_worker, true) {
        let nap = (period * (BUFFERED as u32 / 2)).min(Duration::from_millis(100));
        let worker = std::thread::Builder::new().name("mpitrace".into());
        sampler.has_worker = without_signals(|| worker.spawn(move || work(session, nap))).is_ok();
    }
    Some(Sampled(thread))
}

/// Our walks take the loader's lock, which a child would inherit as taken for good.
fn hold_still_during_fork() {
    extern "C" fn before() {
        FORKING.store(true, Relaxed);
        let deadline = Instant::now() + Duration::from_millis(200);
        while matches!(SAMPLER.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
            std::thread::yield_now();
        }
    }
    extern "C" fn after() {
        FORKING.store(false, Relaxed);
    }
    // SAFETY: the handlers only wait, and not for long.
    unsafe { libc::pthread_atfork(Some(before), Some(after), None) };
}

static FORKING: AtomicBool = AtomicBool::new(false);

fn work(session: &'static Session, nap: Duration) {
    loop {
        std::thread::sleep(nap);
        let mut guard = lock(&SAMPLER);
        let Some(sampler) = guard.as_mut() else { return };
        if session::mode() == Mode::Off {
            sampler.threads.clear();
        }
        if sampler.threads.is_empty() {
            sampler.has_worker = false;
            return;
        }
        if !FORKING.load(Relaxed) {
            let due = sampler.written.elapsed() >= BATCH_TIME;
            crate::intercept::contained(|| sampler.collect(session, due));
        }
    }
}

impl Sampler {
    /// Empties the buffers, and if asked hands the batches to the flusher.
    fn collect(&mut self, session: &Session, write: bool) {
        let (now, pauses) = (clock::reading(session.clock), take_pauses());
        let moved = self.unwinder.refresh();
        for (source, batch) in &mut self.threads {
            if moved {
                batch.forget_addresses();
            }
            source.drain(&mut |taken| batch.add(&taken, &mut self.unwinder, (session.clock, now), &pauses));
            if let Some(samples) = write.then(|| batch.take()).flatten() {
                session.flusher.samples(samples);
            }
        }
        if write {
            self.written = Instant::now();
        }
    }
}

fn take_pauses() -> Recording {
    let mut guard = lock(&PAUSES);
    let pauses = guard.get_or_insert_default();
    let taken = pauses.clone();
    pauses.switches = taken.switches.last_key_value().map(|(_, &on)| (Ticks(0), on)).into_iter().collect();
    taken
}

/// Takes note of a pause or its end, so that the samples within it are dropped.
pub fn note_switch(at: Ticks, on: bool) {
    if let Some(pauses) = &mut *lock(&PAUSES) {
        pauses.switches.insert(at, on);
    }
}

/// Hands the flusher all samples so far. With `last`, no more are taken.
pub fn flush(session: &Session, last: bool) {
    if let Some(sampler) = &mut *lock(&SAMPLER) {
        sampler.collect(session, true);
        sampler.threads.retain(|_| !last);
    }
}

impl Drop for Sampled {
    fn drop(&mut self) {
        timer::forget_thread();
        if let (Some(sampler), Some(session)) = (&mut *lock(&SAMPLER), session::get()) {
            sampler.collect(session, true);
            sampler.threads.retain(|(_, batch)| batch.thread() != self.0);
        }
    }
}
