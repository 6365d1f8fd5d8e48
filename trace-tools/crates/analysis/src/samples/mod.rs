//! The stack samples of a run, by the names of their functions.

mod stack;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use stack::Located;
pub use stack::Stack;
use trace_format::{Function, Nanos, SampleSource, SampledFrame, Samples, SiteId, ThreadId};
use trace_load::symbols::Location;
use trace_load::{Filter, Item, Rank, Run, Stream};

use crate::regions::Timeline;

/// The name for time in the kernel, where samples cannot say which code entered it.
pub const KERNEL: &str = "[kernel]";

/// Names of functions, outermost first.
pub type Path = Vec<String>;

/// One sample.
pub struct Sampled<'a> {
    /// The thread.
    pub thread: ThreadId,
    /// When it was taken.
    pub at: Nanos,
    /// The time that it stands for.
    pub weight: Nanos,
    /// What was running. It is never empty.
    pub path: &'a Arc<Path>,
    /// The site of the parallel region that it is in, which has the named regions around that; or none.
    pub opener: SiteId,
}

impl Sampled<'_> {
    /// The innermost function.
    pub fn function(&self) -> &str {
        self.path.last().map_or(Location::UNKNOWN, String::as_str)
    }
}

/// Says of ascending moments whether one thread is within an MPI call.
struct Calls<'a> {
    stream: Stream<'a>,
    /// The first call that does not end before the last moment.
    current: Range<Nanos>,
    /// The call that never returned, or an empty time after all others.
    last: Range<Nanos>,
}

impl<'a> Calls<'a> {
    fn of(rank: &'a Rank, thread: ThreadId) -> Self {
        let open = rank.open_calls().find(|call| call.thread == thread).map(|call| call.start);
        let last = open.unwrap_or(Nanos(u64::MAX))..Nanos(u64::MAX);
        Self { stream: rank.thread_stream(thread), current: Nanos(0)..Nanos(0), last }
    }

    fn contain(&mut self, moment: Nanos) -> bool {
        while self.current.end <= moment && self.current != self.last {
            match self.stream.next() {
                // A fold of failed polls counts as time in MPI if the polls fill most of its span.
                Some(Item::Event(it))
                    if it.shape.function.is_mpi()
                        && it.shape.depth == 0
                        && it.time * 2 >= it.end - it.start =>
                {
                    self.current = it.start..it.end;
                }
                Some(_) => {}
                None => self.current = self.last.clone(),
            }
        }
        self.current.contains(&moment)
    }
}

/// A rank's batches that touch `window`, with only the samples that lie outside MPI.
fn batches(rank: &Rank, window: Range<Nanos>) -> impl Iterator<Item = Samples> {
    let time = |ticks| rank.timebase.time(ticks);
    let wanted = rank
        .trace
        .samples
        .iter()
        .filter(move |it| time(it.summary.end) >= window.start && time(it.summary.start) < window.end);
    let has_all_events = rank.trace.header.dropped.count() == 0;
    let mut threads = FxHashMap::<ThreadId, Calls<'_>>::default();
    wanted.filter_map(|batch| rank.read_samples(batch)).map(move |mut batch| {
        let Samples { thread, frames, samples, .. } = &mut batch;
        let mut is_outside_mpi =
            |at| !threads.entry(*thread).or_insert_with(|| Calls::of(rank, *thread)).contain(time(at));
        samples.retain(|sample| {
            frames[sample.frame as usize] != SampledFrame::KERNEL
                || has_all_events && is_outside_mpi(sample.at)
        });
        batch
    })
}

/// Visits a rank's samples within `window`. Each thread's come in order.
pub fn for_each(run: &Run, rank: &Rank, window: Range<Nanos>, mut visit: impl FnMut(Sampled<'_>)) {
    for_each_with(run, rank, window, |_| (), |sample, ()| visit(sample));
}

/// The same, each with what `describe` says of its stack. That is asked once for each stack of a batch.
pub fn for_each_with<T>(
    run: &Run,
    rank: &Rank,
    window: Range<Nanos>,
    describe: impl Fn(&Stack<'_>) -> T,
    mut visit: impl FnMut(Sampled<'_>, &T),
) {
    let time = |ticks| rank.timebase.time(ticks);
    for batch in batches(rank, window.clone()) {
        let (located, mut known) = (Located::all(run, rank, &batch), FxHashMap::default());
        for sample in batch.samples.iter().filter(|sample| window.contains(&time(sample.at))) {
            let (path, opener, description) = &*known.entry(sample.frame).or_insert_with(|| {
                let stack = Stack::new(run, &batch, &located, sample.frame);
                (Arc::new(stack.path()), stack.opener, describe(&stack))
            });
            visit(
                Sampled {
                    thread: batch.thread,
                    at: time(sample.at),
                    weight: sample.weight,
                    path,
                    opener: *opener,
                },
                description,
            );
        }
    }
}

/// The same for the samples that `filter` keeps, each with the site of the regions that it is in. Unless
/// `by_region` or the filter asks for those, which takes a pass over the events, only a parallel region has one.
pub fn for_each_kept<T>(
    run: &Run,
    rank: &Rank,
    filter: &Filter,
    by_region: bool,
    describe: impl Fn(&Stack<'_>) -> T,
    mut visit: impl FnMut(Sampled<'_>, SiteId, &T),
) {
    let needs_regions = (by_region || !filter.region.is_empty()) && !rank.trace.samples.is_empty();
    let timeline = if needs_regions { Timeline::of(rank) } else { Timeline::default() };
    let kept = filter.on(run, rank);
    for_each_with(run, rank, filter.window(), describe, |sample, description| {
        let region = timeline.at(sample.thread, sample.at);
        let site = if region == SiteId::NONE { sample.opener } else { region };
        if kept.keeps_call(Function::Region_begin, site, None) {
            visit(sample, site, description);
        }
    });
}

/// How the sampling went.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sampling {
    /// The samples per second of processor time that were really taken, in and out of MPI.
    pub rate: f64,
    /// Those outside MPI, which the trace keeps.
    pub samples: u64,
    /// The time that they stand for.
    pub sampled_ns: Nanos,
    /// The part of that in the kernel, where the system does not show which code entered it.
    pub kernel_ns: Nanos,
    /// `perf`, or `timer` if some rank had to use that.
    pub source: &'static str,
    #[serde(skip)]
    taken: u64,
    #[serde(skip)]
    cpu: Nanos,
}

impl Sampling {
    fn of(batch: &Samples) -> Self {
        let in_kernel = || {
            batch.samples.iter().filter(|sample| batch.frames[sample.frame as usize] == SampledFrame::KERNEL)
        };
        Self {
            rate: 0.0,
            samples: (batch.samples.len() - in_kernel().count()) as u64,
            sampled_ns: batch.samples.iter().map(|sample| sample.weight).sum(),
            kernel_ns: in_kernel().map(|sample| sample.weight).sum(),
            source: if batch.source == SampleSource::Timer { "timer" } else { "perf" },
            taken: batch.taken,
            cpu: batch.cpu,
        }
    }

    fn add(self, more: Self) -> Self {
        Self {
            rate: 0.0,
            samples: self.samples + more.samples,
            sampled_ns: self.sampled_ns + more.sampled_ns,
            kernel_ns: self.kernel_ns + more.kernel_ns,
            source: if more.source == "timer" { more.source } else { self.source },
            taken: self.taken.saturating_add(more.taken),
            cpu: self.cpu + more.cpu,
        }
    }
}

/// Sums the samples up, if any were taken.
pub fn sampling(run: &Run) -> Option<Sampling> {
    let of_rank = |rank| batches(rank, Nanos(0)..Nanos(u64::MAX)).map(|batch| Sampling::of(&batch));
    let mut sums = run.ranks.par_iter().flat_map_iter(of_rank).reduce_with(Sampling::add)?;
    sums.rate = sums.taken as f64 * 1e9 / sums.cpu.0 as f64;
    // Of dropped samples, each stack keeps only its total time.
    if run.ranks.iter().any(|rank| rank.trace.header.dropped.count() > 0) {
        let seconds = sums.sampled_ns.0.saturating_sub(sums.kernel_ns.0) as f64 / 1e9;
        sums.samples = (seconds * sums.rate).round() as u64;
    }
    (sums.cpu.0 > 0).then_some(sums)
}
