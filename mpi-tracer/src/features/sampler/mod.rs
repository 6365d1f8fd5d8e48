//! Samples the stacks of the program's threads.
//!
//! A source copies a thread's registers and the top of its stack into a buffer. One thread of ours
//! empties the buffers, walks the copies, drops what is no computation, and hands the flusher a batch
//! each second. The sampled thread itself runs none of this.
//!
//! A thread starts its own sampling as it [begins](super::new_threads), first calls MPI or joins an OpenMP team. The others
//! are looked for.

mod batch;
mod stack;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use batch::{Batch, Collection, Python};
use trace_format::{Recording, ThreadId, Ticks};

use crate::flusher::{FLUSHER, census, contained};
use crate::sites::unwinder::Unwinder;
use crate::state::{self, Mode, Recorder};
use crate::sys::fork_guard::NoFork;
use crate::sys::messages::say;
use crate::sys::own_memory::Snapshot;
use crate::sys::process::{self, Tid, thread_id, without_signals};
use crate::sys::python::{Interpreter, ThreadState};
use crate::sys::sample::{BUFFERED, Source};
use crate::sys::sample_buffer::{self, Buffer};
use crate::sys::stack::on_spare_stack;
use crate::sys::{clock, lock, perf, sample_timer};

const BATCH_TIME: Duration = Duration::from_secs(1);
/// How often new threads are looked for.
const SEARCH_TIME: Duration = Duration::from_millis(30);

struct Sampler {
    recorder: &'static Recorder,
    period: Duration,
    threads: BTreeMap<Tid, (Box<dyn Source>, Batch)>,
    /// The threads at the last search, and at first MPI's helpers.
    seen: BTreeSet<Tid>,
    /// The first thread that was seen to run Python, which leads to the others.
    python: Option<ThreadState>,
    unwinder: Unwinder,
    written: Instant,
    searched: Instant,
    has_worker: bool,
    /// Whether the rank's run time has ended.
    is_over: bool,
}

static SAMPLER: Mutex<Option<Sampler>> = Mutex::new(None);
/// The pauses since the buffers were last emptied, and the state before them.
static PAUSES: Mutex<Option<Recording>> = Mutex::new(None);

/// Ends the sampling of a thread when it is dropped, which must be on that thread.
pub struct Sampled(());

/// Starts to sample the calling thread, which has called MPI, if the settings ask for samples.
pub fn start(recorder: &'static Recorder, thread: ThreadId, warns: bool) -> Option<Sampled> {
    let period = Duration::from_secs(1) / recorder.config.options.sample_rate?;
    start_with(recorder, period, thread, Interpreter::running().and_then(Interpreter::this_thread), warns)
}

/// The same for a thread that may never call MPI, unless it is being sampled.
pub fn cover_this_thread(recorder: &'static Recorder) -> Option<Sampled> {
    let period = Duration::from_secs(1) / recorder.config.options.sample_rate?;
    let is_needless = |sampler: &Sampler| sampler.is_over || sampler.threads.contains_key(&thread_id());
    if lock(&SAMPLER).as_ref().is_some_and(is_needless) {
        return None;
    }
    start_with(recorder, period, state::new_thread_id(), None, false)
}

/// The id that the calling thread's samples have, if it has any.
pub fn id_of_this_thread() -> Option<ThreadId> {
    Some(lock(&SAMPLER).as_ref()?.threads.get(&thread_id())?.1.thread())
}

fn start_with(
    recorder: &'static Recorder,
    period: Duration,
    thread: ThreadId,
    python: Option<ThreadState>,
    warns: bool,
) -> Option<Sampled> {
    lock(&PAUSES).get_or_insert_default();
    let mut guard = lock(&SAMPLER);
    let sampler = guard.get_or_insert_with(|| Sampler {
        recorder,
        period,
        threads: BTreeMap::new(),
        seen: census::made_by_mpi(),
        python: None,
        unwinder: Unwinder::default(),
        written: Instant::now(),
        searched: Instant::now(),
        has_worker: false,
        is_over: false,
    });
    sampler.end_this_thread();
    sampler.python = sampler.python.or(python);
    let source: Box<dyn Source> = match sampler.open_buffer(thread_id()) {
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
    sampler.add(thread_id(), source, thread, python);
    sampler.is_over = false;
    if !std::mem::replace(&mut sampler.has_worker, true) {
        let worker = std::thread::Builder::new().name("mpitrace".into());
        sampler.has_worker = without_signals(|| worker.spawn(move || work(period))).is_ok();
    }
    Some(Sampled(()))
}

fn work(period: Duration) {
    process::wake_promptly();
    let nap = (period * (BUFFERED as u32 / 2)).min(SEARCH_TIME);
    let (mut notices, mut is_urgent) = (Vec::new(), false);
    loop {
        // Lines of Python are read only when a sample is collected, so that must be at once.
        std::thread::sleep(if is_urgent { (period / 2).min(nap) } else { nap });
        sample_buffer::await_notice(&notices, nap);
        let mut guard = lock(&SAMPLER);
        let Some(sampler) = guard.as_mut() else { return };
        if state::mode() == Mode::Off || sampler.is_over {
            sampler.threads.clear();
            sampler.has_worker = false;
            return;
        }
        if let Some(_no_fork) = NoFork::begin() {
            contained(|| sampler.do_rounds());
        }
        notices = sampler.threads.values().filter_map(|(source, _)| source.notice()).collect();
        is_urgent = sampler.threads.values().any(|(_, batch)| batch.reads_lines());
    }
}

impl Sampler {
    fn open_buffer(&self, tid: Tid) -> std::io::Result<Buffer> {
        let open = if self.python.is_some() { Buffer::open_with_notice } else { Buffer::open_on };
        open(tid, self.period)
    }

    fn add(&mut self, tid: Tid, source: Box<dyn Source>, thread: ThreadId, python: Option<ThreadState>) {
        let python = python.map(Python::Own).or(self.python.map(Python::Beside));
        let batch = Batch::new(thread, source.kind(), python, clock::reading(self.recorder.clock));
        self.threads.insert(tid, (source, batch));
        self.seen.insert(tid);
    }

    fn do_rounds(&mut self) {
        self.collect();
        if self.written.elapsed() >= BATCH_TIME {
            self.write();
        }
        if self.searched.elapsed() >= SEARCH_TIME {
            self.search();
        }
    }

    /// Starts to sample the threads that are new, and ends those that are gone.
    fn search(&mut self) {
        let now = census::all_threads();
        if now.is_empty() {
            return;
        }
        let before = std::mem::replace(&mut self.seen, now.clone());
        before.difference(&now).for_each(|&gone| self.end(gone));
        for &tid in now.difference(&before).filter(|&&tid| census::is_programs(tid)) {
            if let Ok(buffer) = self.open_buffer(tid) {
                self.add(tid, Box::new(buffer), state::new_thread_id(), None);
            }
        }
        self.searched = Instant::now();
    }

    /// Empties the buffers.
    fn collect(&mut self) {
        let (clock, pauses, memory) = (self.recorder.clock, take_pauses(), Snapshot::new());
        let (now, moved) = (clock::reading(clock), self.unwinder.refresh());
        let mut collection =
            Collection { unwinder: &mut self.unwinder, memory: &memory, clock, now, pauses: &pauses };
        for (source, batch) in self.threads.values_mut() {
            if moved {
                batch.forget_addresses();
            }
            source.drain(&mut |taken| batch.add(&taken, &mut collection));
        }
    }

    /// Hands the batches to the flusher.
    fn write(&mut self) {
        self.threads.values_mut().for_each(|(_, batch)| hand_over(batch));
        self.written = Instant::now();
    }

    fn end(&mut self, tid: Tid) {
        if let Some((_, mut batch)) = self.threads.remove(&tid) {
            hand_over(&mut batch);
        }
    }

    fn end_this_thread(&mut self) {
        sample_timer::forget_thread();
        if self.threads.contains_key(&thread_id()) {
            on_spare_stack(|| self.collect());
            self.end(thread_id());
        }
    }
}

fn hand_over(batch: &mut Batch) {
    if let Some((samples, flusher)) = batch.take().zip(FLUSHER.get()) {
        flusher.samples(samples);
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
pub fn flush(last: bool) {
    if let Some(sampler) = &mut *lock(&SAMPLER) {
        sampler.collect();
        sampler.write();
        sampler.threads.retain(|_, _| !last);
        sampler.is_over |= last;
    }
}

impl Drop for Sampled {
    fn drop(&mut self) {
        // In a child, the lock may be held by a thread that is gone.
        if state::mode() != Mode::Off
            && let Some(sampler) = &mut *lock(&SAMPLER)
        {
            contained(|| sampler.end_this_thread());
        }
    }
}
