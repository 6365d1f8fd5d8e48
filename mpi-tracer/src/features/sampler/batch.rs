//! Turns one thread's raw samples into the batches of the trace.

use std::cell::LazyCell;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use trace_format::{
    Clock, ClockReading, NamedFrame, Nanos, Recording, Sample, SampleSource, SampledFrame, Samples, ThreadId,
};

use super::stack::{Root, Stack, Walker};
use crate::settings::MAX_FRAMES;
use crate::sites::unwinder::Unwinder;
use crate::sys::own_memory::Snapshot;
use crate::sys::python::{Line, LineReader, ThreadState};
use crate::sys::sample::Taken;

/// What all the samples that are collected at one time share.
pub struct Collection<'a> {
    pub unwinder: &'a mut Unwinder,
    pub memory: &'a Snapshot,
    pub clock: Clock,
    pub now: ClockReading,
    pub pauses: &'a Recording,
}

pub struct Batch {
    samples: Samples,
    /// The place in `samples` of each frame, and of the module with each bias.
    frames: FxHashMap<SampledFrame, u32>,
    modules: FxHashMap<usize, u32>,
    named: IndexSet<NamedFrame, FxBuildHasher>,
    /// The thread's processor time at its last sample, and when that was.
    cpu: Nanos,
    last: Nanos,
    /// The time of samples whose lines of Python could not be read, which the next one stands for too.
    owed: Nanos,
    began: ClockReading,
    walker: Walker,
    python: Option<Python>,
    lines: LineReader,
}

/// How to find a thread's lines of Python.
#[derive(Clone, Copy)]
pub enum Python {
    /// In its own state.
    Own(ThreadState),
    /// In the state that it may have at the time, which is linked with this one.
    Beside(ThreadState),
}

impl Python {
    fn state(self, taken: &Taken<'_>, memory: &Snapshot) -> Option<ThreadState> {
        match self {
            Self::Own(state) => Some(state),
            Self::Beside(other) => other.sibling_at(taken.registers.stack, memory),
        }
    }
}

impl Batch {
    pub fn new(thread: ThreadId, source: SampleSource, python: Option<Python>, began: ClockReading) -> Self {
        let (frames, modules, named, cpu, owed) = Default::default();
        Self {
            samples: Samples { thread, source, ..Samples::default() },
            frames,
            modules,
            named,
            cpu,
            last: began.monotonic,
            owed,
            began,
            walker: Walker::default(),
            python,
            lines: LineReader::default(),
        }
    }

    pub fn thread(&self) -> ThreadId {
        self.samples.thread
    }

    /// Whether its samples have lines of Python, which are read only as they are added.
    pub fn reads_lines(&self) -> bool {
        self.python.is_some()
    }

    /// Another library may now lie where an unloaded one was.
    pub fn forget_addresses(&mut self) {
        self.modules.clear();
        self.walker.forget_addresses();
    }

    /// Adds a sample that was taken shortly before its collection.
    pub fn add(&mut self, taken: &Taken<'_>, collection: &mut Collection<'_>) {
        let Collection { clock, now, pauses, .. } = *collection;
        // Samples that the kernel throttled or lost make the next one weigh more.
        let cpu = taken.cpu - std::mem::replace(&mut self.cpu, taken.cpu);
        let since = std::mem::replace(&mut self.last, taken.at);
        self.samples.taken += 1;
        self.samples.cpu += cpu;
        let per_nano = now.counter.saturating_sub(self.began.counter) as f64
            / (now.monotonic - self.began.monotonic).0.max(1) as f64;
        let ticks = |moment: Nanos| {
            let ago = (now.monotonic.0 as i64 - moment.0 as i64) as f64 * per_nano;
            clock.ticks(ClockReading { counter: now.counter.saturating_add_signed(-ago as i64), ..now })
        };
        let shares = taken.hidden + 1;
        let (weight, distance) = (Nanos(cpu.0 / shares), (taken.at - since).0 / shares);
        let hidden = (1..shares).map(|number| ticks(since + Nanos(distance * number)));
        for at in hidden.filter(|&at| pauses.is_on(at)) {
            let frame = self.place_of(SampledFrame::KERNEL);
            self.samples.samples.push(Sample { at, weight, frame });
        }
        let at = ticks(taken.at);
        let (python, memory) = (self.python, collection.memory);
        let state = LazyCell::new(|| python?.state(taken, memory));
        if pauses.is_on(at)
            && let Some(stack) = self.walker.stack(taken, collection.unwinder, memory, &|| state.is_some())
        {
            let weight = weight + std::mem::take(&mut self.owed);
            match self.innermost_frame(stack, || *state, collection) {
                Some(frame) => self.samples.samples.push(Sample { at, weight, frame }),
                None => self.owed = weight,
            }
        }
    }

    /// Adds the frames of a stack, and gives the place of its innermost.
    fn innermost_frame(
        &mut self,
        stack: Stack,
        python: impl FnOnce() -> Option<ThreadState>,
        collection: &mut Collection<'_>,
    ) -> Option<u32> {
        let outer = match stack.root {
            Root::Start | Root::Unknown => Vec::new(),
            Root::Region(site) => vec![NamedFrame::Opener(site)],
            Root::Interpreter => {
                let lines = self.lines.lines(python()?, MAX_FRAMES, collection.memory)?;
                let named =
                    |Line { function, file, number }| NamedFrame::Line { function, file, line: number };
                lines.into_iter().rev().filter(Line::is_programs).map(named).collect()
            }
        };
        let mut caller = None;
        for name in outer {
            let place = self.named.insert_full(name).0 as u32;
            caller = Some(self.place_of(SampledFrame::named(caller, place)));
        }
        for &address in stack.addresses.iter().take(MAX_FRAMES).rev() {
            let Some(code) = collection.unwinder.code_at(address - 1) else { continue };
            let modules = &mut self.samples.modules;
            let module = *self.modules.entry(code.loaded.bias()).or_insert_with(|| {
                modules.push(code.described.clone());
                modules.len() as u32 - 1
            });
            let address = address - code.loaded.bias() as u64;
            caller = Some(self.place_of(SampledFrame { caller, module: Some(module), address }));
        }
        Some(caller.unwrap_or_else(|| self.place_of(SampledFrame { caller: None, module: None, address: 0 })))
    }

    fn place_of(&mut self, frame: SampledFrame) -> u32 {
        let frames = &mut self.samples.frames;
        *self.frames.entry(frame).or_insert_with(|| {
            frames.push(frame);
            frames.len() as u32 - 1
        })
    }

    /// The samples since the last time, if any were taken.
    pub fn take(&mut self) -> Option<Samples> {
        self.frames.clear();
        self.modules.clear();
        self.samples.named = self.named.drain(..).collect();
        let empty =
            Samples { thread: self.samples.thread, source: self.samples.source, ..Samples::default() };
        Some(std::mem::replace(&mut self.samples, empty)).filter(|samples| samples.taken > 0)
    }
}
