//! The stack samples of a run, by the names of their functions.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::{Definitions, Frame, ModuleId, Nanos, SampleSource, Samples, ThreadId};

use crate::load::{Rank, Run};
use crate::symbols::{Location, SourceFrame};

/// Names of functions, outermost first.
pub type Path = Vec<String>;

/// The path of a stack that is given innermost first, without the C library's start-up.
pub fn path_of<'a>(frames: impl DoubleEndedIterator<Item = &'a SourceFrame>) -> Path {
    let mut path: Path = frames.rev().map(|frame| frame.function.clone()).collect();
    let starts_up = |name: &&String| {
        ["__libc_start", "libc.so", "libpthread", "start_thread", "clone", "__clone", "__GI___clone"]
            .iter()
            .any(|start| name.starts_with(start) && (*start != "clone" || name.len() <= "clone3".len()))
    };
    // The program's own `_start` may have no name, and comes before them all.
    let first = usize::from(path.get(1).is_some_and(|name| name.starts_with("__libc_start")));
    let outer = first + path[first..].iter().take_while(starts_up).count();
    path.drain(..outer.min(path.len().saturating_sub(1)));
    path
}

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
}

impl Sampled<'_> {
    /// The innermost function.
    pub fn function(&self) -> &str {
        self.path.last().map_or(Location::UNKNOWN, String::as_str)
    }
}

/// Visits a rank's samples within `window`. Each thread's come in order.
pub fn for_each(run: &Run, rank: &Rank, window: Range<Nanos>, mut visit: impl FnMut(Sampled<'_>)) {
    let time = |ticks| rank.timebase.time(ticks);
    let wanted = rank
        .trace
        .samples
        .iter()
        .filter(|it| time(it.summary.end) >= window.start && time(it.summary.start) < window.end);
    for batch in wanted.filter_map(|batch| rank.read_samples(batch)) {
        let paths = paths(run, &batch);
        for sample in batch.samples.iter().filter(|sample| window.contains(&time(sample.at))) {
            visit(Sampled {
                thread: batch.thread,
                at: time(sample.at),
                weight: sample.weight,
                path: &paths[&sample.frame],
            });
        }
    }
}

/// The path of each frame at which a sample was taken.
fn paths(run: &Run, batch: &Samples) -> FxHashMap<u32, Arc<Path>> {
    let modules = (0..).map(ModuleId).zip(batch.modules.iter().cloned()).collect();
    let definitions = Definitions { modules, ..Definitions::default() };
    let locate = |frame: &trace_format::SampledFrame| {
        let native =
            frame.module.map(|module| Frame::Native { module: ModuleId(module), address: frame.address });
        run.symbols.resolve(&definitions, native.as_slice())
    };
    let locations: Vec<Arc<Location>> = batch.frames.iter().map(locate).collect();
    let mut paths = FxHashMap::default();
    for sample in &batch.samples {
        paths.entry(sample.frame).or_insert_with(|| {
            let stack = std::iter::successors(Some(sample.frame), |&at| batch.frames[at as usize].caller);
            let frames: Vec<&SourceFrame> = stack.flat_map(|at| &locations[at as usize].frames).collect();
            let mut path = path_of(frames.iter().copied());
            match (path.last_mut(), frames.first()) {
                // Each instruction of a function without a name would be a function of its own.
                (Some(last), Some(frame)) if frame.address.as_ref() == Some(last) => {
                    *last = format!("[{}]", last.rsplit_once('+').map_or(&**last, |(binary, _)| binary));
                }
                (None, _) => path.push(Location::UNKNOWN.into()),
                _ => {}
            }
            Arc::new(path)
        });
    }
    paths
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
    /// `perf`, or `timer` if some rank had to use that.
    pub source: &'static str,
}

/// Sums the samples up, if any were taken.
pub fn sampling(run: &Run) -> Option<Sampling> {
    let (mut taken, mut cpu) = (0u64, Nanos(0));
    let mut sums = Sampling { rate: 0.0, samples: 0, sampled_ns: Nanos(0), source: "perf" };
    for batch in
        run.ranks.iter().flat_map(|rank| rank.trace.samples.iter().filter_map(|it| rank.read_samples(it)))
    {
        (taken, cpu) = (taken.saturating_add(batch.taken), cpu + batch.cpu);
        sums.samples += batch.samples.len() as u64;
        sums.sampled_ns += batch.samples.iter().map(|sample| sample.weight).sum();
        if batch.source == SampleSource::Timer {
            sums.source = "timer";
        }
    }
    (cpu.0 > 0).then(|| Sampling { rate: taken as f64 * 1e9 / cpu.0 as f64, ..sums })
}
