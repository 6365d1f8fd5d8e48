//! One thread's samples, gathered into batches.

use rustc_hash::FxHashMap;
use trace_base::numbering::Numbering;
use trace_format::*;

use super::catalogue::Catalogue;
use super::sink::Sink;
use super::sites::frames_of;

const BATCH: usize = 4096;

#[derive(Default)]
pub struct Sampler {
    samples: Vec<Sample>,
    named: Numbering<NamedFrame>,
    frames: Numbering<SampledFrame>,
    /// The innermost frame of each calling context, if it has a function.
    contexts: FxHashMap<u32, Option<u32>>,
}

impl Sampler {
    pub fn add(&mut self, catalogue: &Catalogue, context: u32, at: Nanos, weight: Nanos) {
        let innermost = *self.contexts.entry(context).or_insert_with(|| {
            frames_of(catalogue, context).into_iter().rfold(None, |caller, (function, file, line)| {
                let name = self.named.number(NamedFrame::Line { function, file, line });
                Some(self.frames.number(SampledFrame::named(caller, name)))
            })
        });
        self.samples.extend(innermost.map(|frame| Sample { at: Ticks(at.0), weight, frame }));
    }

    pub fn is_full(&self) -> bool {
        self.samples.len() >= BATCH
    }

    pub fn flush(&mut self, sink: &mut dyn Sink, thread: ThreadId) {
        let Self { samples, named, frames, .. } = std::mem::take(self);
        if !samples.is_empty() {
            let (taken, cpu) = (samples.len() as u64, samples.iter().map(|sample| sample.weight).sum());
            let (named, frames) = (named.values().to_vec(), frames.values().to_vec());
            sink.samples(&Samples { thread, taken, cpu, frames, samples, named, ..Samples::default() });
        }
    }
}
