//! Samples the stacks of the threads that call MPI.
//!
//! A source copies a thread's registers and the top of its stack into a buffer. One thread of ours
//! empties the buffers, walks the copies, drops what lies within MPI, and hands the flusher a batch
//! each second. The sampled thread itself runs none of this.

mod batch;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use batch::Batch;
use trace_format::{Recording, ThreadId, Ticks};

use crate::flusher::{FLUSHER, contained};
use crate::sites::unwinder::Unwinder;
use crate::state::{self, Mode, RECORDER, Recorder};
use crate::sys::fork_guard::NoFork;
use crate::sys::messages::say;
use crate::sys::process::{thread_id, without_signals};
use crate::sys::sample::{BUFFERED, Source};
use crate::sys::{clock, lock, perf, sample_buffer, sample_timer};

const BATCH_TIME: Duration = Duration::from_secs(1);

struct Sampler {
    threads: Vec<(Box<dyn Source>, Batch)>,
    unwinder: Unwinder,
    written: Instant,
    has_worker: bool,
}

static SAMPLER: Mutex<Option<Sampler>> = Mutex::new(None);
/// The pauses since the buffers were last emptied, and the state before them.
static PAUSES: Mutex<Option<Recording>> = Mutex::new(None);

/// Ends the sampling of a thread when it is dropped, which must be on that thread.
pub struct Sampled(ThreadId);

/// Starts to sample the calling thread at `rate` per second of processor time.
pub fn start(recorder: &'static Recorder, thread: ThreadId, rate: u32, warns: bool) -> Option<Sampled> {
    let period = Duration::from_secs(1) / rate;
    let source: Box<dyn Source> = match sample_buffer::Buffer::open_on(thread_id(), period) {
        Ok(buffer) => Box::new(buffer),
        Err(refusal) => match sample_timer::Timer::start(period) {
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
    let sampler = guard.get_or_insert_with(|| Sampler {
        threads: Vec::new(),
        unwinder: Unwinder::default(),
        written: Instant::now(),
        has_worker: false,
    });
    let batch = Batch::new(thread, source.kind(), clock::reading(recorder.clock));
    sampler.threads.push((source, batch));
    if !std::mem::replace(&mut sampler.has_worker, true) {
        let nap = (period * (BUFFERED as u32 / 2)).min(Duration::from_millis(100));
        let worker = std::thread::Builder::new().name("mpitrace".into());
        sampler.has_worker = without_signals(|| worker.spawn(move || work(recorder, nap))).is_ok();
    }
    Some(Sampled(thread))
}

fn work(recorder: &'static Recorder, nap: Duration) {
    loop {
        std::thread::sleep(nap);
        let mut guard = lock(&SAMPLER);
        let Some(sampler) = guard.as_mut() else { return };
        if state::mode() == Mode::Off {
            sampler.threads.clear();
        }
        if sampler.threads.is_empty() {
            sampler.has_worker = false;
            return;
        }
        if let Some(_no_fork) = NoFork::begin() {
            let due = sampler.written.elapsed() >= BATCH_TIME;
            contained(|| sampler.collect(recorder, due));
        }
    }
}

impl Sampler {
    /// Empties the buffers, and if asked hands the batches to the flusher.
    fn collect(&mut self, recorder: &Recorder, write: bool) {
        let (now, pauses) = (clock::reading(recorder.clock), take_pauses());
        let moved = self.unwinder.refresh();
        for (source, batch) in &mut self.threads {
            if moved {
                batch.forget_addresses();
            }
            source.drain(&mut |taken| batch.add(&taken, &mut self.unwinder, (recorder.clock, now), &pauses));
            if let Some((samples, flusher)) = write.then(|| batch.take()).flatten().zip(FLUSHER.get()) {
                flusher.samples(samples);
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
pub fn flush(recorder: &Recorder, last: bool) {
    if let Some(sampler) = &mut *lock(&SAMPLER) {
        sampler.collect(recorder, true);
        sampler.threads.retain(|_| !last);
    }
}

impl Drop for Sampled {
    fn drop(&mut self) {
        sample_timer::forget_thread();
        if let (Some(sampler), Some(recorder)) = (&mut *lock(&SAMPLER), RECORDER.get()) {
            sampler.collect(recorder, true);
            sampler.threads.retain(|(_, batch)| batch.thread() != self.0);
        }
    }
}
