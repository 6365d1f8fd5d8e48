//! How many calls a run has and when it makes them, which decides what a timeline can hold.

use std::collections::BTreeSet;
use std::ops::Range;

use rayon::prelude::*;
use trace_format::codec::block;
use trace_format::*;
use trace_load::{Filter, Rank, Run};

/// About how many of the calls' starts are kept.
const SAMPLES: u64 = 200_000;
/// A call with so many actions takes as much room as one call more.
const ACTIONS_PER_CALL: usize = 8;

pub struct Census<'a> {
    /// Each rank that the filter keeps, with its threads that have calls.
    pub ranks: Vec<(&'a Rank, BTreeSet<ThreadId>)>,
    /// The start of one call in each `stride`, ascending.
    pub starts: Vec<Nanos>,
    pub stride: u64,
}

impl<'a> Census<'a> {
    pub fn of(run: &'a Run, filter: &Filter) -> Self {
        let ranks = Vec::from_iter(filter.kept_ranks(run));
        let stride = ranks.iter().map(|rank| rank.event_count()).sum::<u64>().div_ceil(SAMPLES).max(1);
        let of_rank = |rank: &'a Rank| {
            let (kept, mut threads, mut starts) =
                (filter.on(run, rank), BTreeSet::from([ThreadId(0)]), Vec::new());
            // Ranks that are in step would all be sampled at the same moments.
            let mut counted = u64::from(rank.id().0) % stride;
            visit_calls(rank, &[filter.window()], |event, _| {
                if kept.keeps_shape(&event.shape) {
                    threads.insert(event.thread);
                    counted += 1 + (event.shape.actions.len() / ACTIONS_PER_CALL) as u64;
                    while counted >= stride {
                        counted -= stride;
                        starts.push(event.start);
                    }
                }
            });
            ((rank, threads), starts)
        };
        let (ranks, starts): (Vec<_>, Vec<Vec<Nanos>>) = ranks.into_par_iter().map(of_rank).unzip();
        let mut starts = starts.concat();
        starts.sort_unstable();
        Self { ranks, starts, stride }
    }

    /// About how many calls there are.
    pub fn calls(&self) -> u64 {
        self.starts.len() as u64 * self.stride
    }

    pub fn threads(&self) -> usize {
        self.ranks.iter().map(|(_, threads)| threads.len()).sum()
    }
}

/// Whether an interval reaches into any of some `windows`, which are ascending and apart.
#[inline]
pub fn reaches(windows: &[Range<Nanos>], start: Nanos, end: Nanos) -> bool {
    let next = windows.partition_point(|window| window.end <= start);
    windows.get(next).is_some_and(|window| window.start <= end)
}

/// Visits the MPI calls that reach into any of the `windows`, thread by thread.
/// Those that never returned come last, with `false`.
pub fn visit_calls(rank: &Rank, windows: &[Range<Nanos>], mut visit: impl FnMut(&Event<'_>, bool)) {
    let mut offer = |event: &Event<'_>, finished| {
        if event.shape.function.is_mpi() && reaches(windows, event.start, event.end) {
            visit(event, finished);
        }
    };
    let time = |ticks| rank.timebase.time(ticks);
    let is_wanted = |block: &&BlockRef| reaches(windows, time(block.summary.start), time(block.summary.end));
    for block in rank.trace.blocks.iter().filter(is_wanted).filter_map(|block| rank.read(block)) {
        let mut cursor = block::Cursor::default();
        while let Some(event) = block.next(&mut cursor, rank.timebase) {
            offer(&event, true);
        }
    }
    rank.open_calls().for_each(|event| offer(&event, false));
}
