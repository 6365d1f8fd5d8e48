//! Turns one thread's raw samples into the batches of the trace.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use trace_format::{
    Clock, ClockReading, Nanos, Recording, Sample, SampleSource, SampledFrame, Samples, ThreadId,
};

use crate::settings::MAX_FRAMES;
use crate::sites::ModuleKind;
use crate::sites::unwinder::Unwinder;
use crate::sys::sample::Taken;

pub struct Batch {
    samples: Samples,
    /// The place in `samples` of each frame, and of the module with each bias.
    frames: FxHashMap<SampledFrame, u32>,
    modules: FxHashMap<usize, u32>,
    /// The thread's processor time at its last sample, and when that was.
    cpu: Nanos,
    last: Nanos,
    began: ClockReading,
    stack: Vec<(Option<u32>, u64)>,
}

impl Batch {
    pub fn new(thread: ThreadId, source: SampleSource, began: ClockReading) -> Self {
        let samples = Samples { thread, source, ..Samples::default() };
        Self {
            samples,
            frames: FxHashMap::default(),
            modules: FxHashMap::default(),
            cpu: Nanos(0),
            last: began.monotonic,
            began,
            stack: Vec::new(),
        }
    }

    pub fn thread(&self) -> ThreadId {
        self.samples.thread
    }

    /// Another library may now lie where an unloaded one was.
    pub fn forget_addresses(&mut self) {
        self.modules.clear();
    }

    /// Adds a sample that was taken shortly before `now`.
    pub fn add(
        &mut self,
        taken: &Taken<'_>,
        unwinder: &mut Unwinder,
        (clock, now): (Clock, ClockReading),
        pauses: &Recording,
    ) {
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
        if pauses.is_on(at) && self.walk(taken, unwinder) {
            let mut caller = None;
            while let Some((module, address)) = self.stack.pop() {
                caller = Some(self.place_of(SampledFrame { caller, module, address }));
            }
            self.samples.samples.extend(caller.map(|frame| Sample { at, weight, frame }));
        }
    }

    fn place_of(&mut self, frame: SampledFrame) -> u32 {
        let frames = &mut self.samples.frames;
        *self.frames.entry(frame).or_insert_with(|| {
            frames.push(frame);
            frames.len() as u32 - 1
        })
    }

    /// Fills in `stack`, and says whether the sample lies outside MPI.
    fn walk(&mut self, taken: &Taken<'_>, unwinder: &mut Unwinder) -> bool {
        let read = |at: u64| {
            let offset = usize::try_from(at.checked_sub(taken.registers.stack)?).ok()?;
            Some(u64::from_ne_bytes(*taken.stack.get(offset..)?.first_chunk()?))
        };
        self.stack.clear();
        let (mut in_tracer, mut in_library) = (false, false);
        let whole = unwinder.walk(taken.registers, read, |step, code| {
            let Some(code) = code else { return ControlFlow::Break(()) };
            in_tracer = code.kind == ModuleKind::Tracer;
            in_library |= code.serves_mpi;
            if self.stack.len() < MAX_FRAMES && !in_tracer {
                let modules = &mut self.samples.modules;
                let module = *self.modules.entry(code.loaded.bias()).or_insert_with(|| {
                    modules.push(code.described.clone());
                    modules.len() as u32 - 1
                });
                self.stack.push((Some(module), step.address - code.loaded.bias() as u64));
            }
            if in_tracer { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if self.stack.is_empty() {
            self.stack.push((None, 0));
        }
        // Every recorded call passes through us. `MPI_Wtime` and its like do not, and are computation.
        !in_tracer && (whole || !in_library)
    }

    /// The samples since the last time, if any were taken.
    pub fn take(&mut self) -> Option<Samples> {
        self.frames.clear();
        self.modules.clear();
        let empty =
            Samples { thread: self.samples.thread, source: self.samples.source, ..Samples::default() };
        Some(std::mem::replace(&mut self.samples, empty)).filter(|samples| samples.taken > 0)
    }
}
