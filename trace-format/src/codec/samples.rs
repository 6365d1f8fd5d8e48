//! Samples of one thread's stack outside MPI, in batches that each decode alone.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::codec::record;
use crate::{Module, Nanos, SiteId, ThreadId, Ticks};

/// About a second's samples of one thread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    /// The thread.
    pub thread: ThreadId,
    /// What took them.
    pub source: SampleSource,
    /// How many were taken, including those inside MPI and in pauses, which are not kept.
    pub taken: u64,
    /// The processor time over which they were taken.
    pub cpu: Nanos,
    /// The modules that `frames` refer to.
    pub modules: Vec<Module>,
    /// The stacks as a tree. A frame comes after its caller.
    pub frames: Vec<SampledFrame>,
    /// The samples, oldest first.
    pub samples: Vec<Sample>,
    /// The frames that are no addresses. See [`SampledFrame::named`].
    pub named: Vec<NamedFrame>,
}

/// A part of a sampled stack that is not on the machine's stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum NamedFrame {
    /// A line of an interpreted program.
    Line {
        /// The enclosing function.
        function: String,
        /// The file.
        file: String,
        /// The line, from 1.
        line: u32,
    },
    /// The path that has opened this [parallel region](crate::TeamWork).
    Opener(SiteId),
}

/// What interrupts a thread to sample it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SampleSource {
    /// The task clock of `perf_event_open`.
    #[default]
    Perf,
    /// A timer on the thread's processor time, which fires at most once per tick of the kernel.
    Timer,
}

/// A frame of a sampled stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SampledFrame {
    /// Its caller's place in `frames`.
    pub caller: Option<u32>,
    /// Its module's place in `modules`; none for generated code, and for a named frame.
    pub module: Option<u32>,
    /// As in [`Frame::Native`](crate::Frame::Native), the instruction is the byte before it.
    pub address: u64,
}

impl SampledFrame {
    /// Stands for a moment at which a sample was due, but the thread was in the kernel, where the user
    /// may not look. Unlike other samples these may lie within MPI, which only the events can tell.
    pub const KERNEL: Self = Self { caller: None, module: None, address: 1 };
    /// Without a module, the addresses from this one on stand for the batch's named frames.
    const FIRST_NAMED: u64 = 2;

    /// Stands for the frame at this place in [`Samples::named`].
    pub fn named(caller: Option<u32>, place: u32) -> Self {
        Self { caller, module: None, address: Self::FIRST_NAMED + u64::from(place) }
    }
}

/// One sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// When it was taken.
    pub at: Ticks,
    /// The processor time that it stands for: what the thread used since the sample before.
    pub weight: Nanos,
    /// Its innermost frame's place in `frames`.
    pub frame: u32,
}

impl Samples {
    /// The named frame that `frame` stands for, if it stands for one.
    pub fn name_of(&self, frame: &SampledFrame) -> Option<&NamedFrame> {
        let place =
            frame.address.checked_sub(SampledFrame::FIRST_NAMED).filter(|_| frame.module.is_none())?;
        self.named.get(usize::try_from(place).ok()?)
    }

    pub(crate) fn encode(&self) -> std::io::Result<Vec<u8>> {
        let mut relative = self.clone();
        let mut previous = Ticks(0);
        for sample in &mut relative.samples {
            (sample.at, previous) = (Ticks(sample.at.0.wrapping_sub(previous.0)), sample.at);
        }
        record::compress(&relative)
    }

    /// The batch, unless it is malformed. Every place in it is within its list.
    pub(crate) fn decode(body: &[u8]) -> Option<Self> {
        let mut batch: Self = record::decompress(body)?;
        let mut previous = Ticks(0);
        for sample in &mut batch.samples {
            sample.at = Ticks(sample.at.0.wrapping_add(previous.0));
            previous = sample.at;
        }
        let sound = batch.samples.iter().all(|sample| (sample.frame as usize) < batch.frames.len())
            && (0..).zip(&batch.frames).all(|(place, frame)| {
                frame.caller.is_none_or(|caller| caller < place)
                    && frame.module.is_none_or(|module| (module as usize) < batch.modules.len())
            });
        sound.then_some(batch)
    }
}

/// The batches of one thread as one, which has a sample for each stack, at the time of its first.
#[derive(Default)]
pub(crate) struct SampleSums {
    batch: Samples,
    modules: FxHashMap<Module, u32>,
    named: FxHashMap<NamedFrame, u32>,
    frames: FxHashMap<SampledFrame, u32>,
    samples: FxHashMap<u32, u32>,
}

/// The place of `item` in `list`, to which it is added if `key` is new.
fn place<K: std::hash::Hash + Eq, T>(
    places: &mut FxHashMap<K, u32>,
    key: K,
    list: &mut Vec<T>,
    item: T,
) -> u32 {
    *places.entry(key).or_insert_with(|| {
        list.push(item);
        list.len() as u32 - 1
    })
}

impl SampleSums {
    pub fn batch(&self) -> &Samples {
        &self.batch
    }

    pub fn add(&mut self, more: &Samples) {
        let sums = &mut self.batch;
        (sums.thread, sums.source) = (more.thread, more.source);
        (sums.taken, sums.cpu) = (sums.taken + more.taken, sums.cpu + more.cpu);
        let modules: Vec<u32> = (more.modules.iter())
            .map(|module| place(&mut self.modules, module.clone(), &mut sums.modules, module.clone()))
            .collect();
        let mut frames: Vec<u32> = Vec::new();
        for frame in &more.frames {
            let (caller, module) =
                (frame.caller.map(|at| frames[at as usize]), frame.module.map(|at| modules[at as usize]));
            let frame = match more.name_of(frame) {
                Some(name) => SampledFrame::named(
                    caller,
                    place(&mut self.named, name.clone(), &mut sums.named, name.clone()),
                ),
                None => SampledFrame { caller, module, ..*frame },
            };
            frames.push(place(&mut self.frames, frame, &mut sums.frames, frame));
        }
        for sample in &more.samples {
            let empty = Sample { frame: frames[sample.frame as usize], weight: Nanos(0), at: sample.at };
            let at = place(&mut self.samples, empty.frame, &mut sums.samples, empty);
            sums.samples[at as usize].weight += sample.weight;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batch(caller: Option<u32>) -> Samples {
        let sample = |at| Sample { at: Ticks(at), weight: Nanos(1000), frame: 0 };
        let frames = vec![SampledFrame { caller, module: None, address: 7 }];
        Samples { frames, samples: vec![sample(500), sample(1500), sample(1400)], ..Samples::default() }
    }

    #[test]
    fn a_batch_reads_back() {
        assert_eq!(Samples::decode(&batch(None).encode().unwrap()), Some(batch(None)));
    }

    #[test]
    fn sums_have_one_sample_for_each_stack() {
        let mut sums = SampleSums::default();
        (0..2).for_each(|_| sums.add(&batch(None)));
        assert_eq!(sums.batch().samples, [Sample { at: Ticks(500), weight: Nanos(6000), frame: 0 }]);
        assert_eq!(sums.batch().frames, batch(None).frames);
    }

    #[test]
    fn sums_keep_named_frames_apart() {
        let mut sums = SampleSums::default();
        for site in [4, 5, 4] {
            let (frames, named) =
                (vec![SampledFrame::named(None, 0)], vec![NamedFrame::Opener(SiteId(site))]);
            sums.add(&Samples { frames, named, ..batch(None) });
        }
        let sums = sums.batch();
        let named = |sample: &Sample| (sums.name_of(&sums.frames[sample.frame as usize]), sample.weight.0);
        let [four, five] = [4, 5].map(|site| NamedFrame::Opener(SiteId(site)));
        assert_eq!(
            Vec::from_iter(sums.samples.iter().map(named)),
            [(Some(&four), 6000), (Some(&five), 3000)]
        );
    }

    #[test]
    fn a_frame_that_calls_itself_is_refused() {
        assert_eq!(Samples::decode(&batch(Some(0)).encode().unwrap()), None);
    }
}
