//! The sums over one rank's events, which `matrix`, `profile` and `info` are made of.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_base::units;
use trace_format::sums::checkpoint::Checkpoint;
use trace_format::sums::totals::{CallKey, Totals};
use trace_format::{BlockRef, Nanos, Ticks};
use trace_load::{Filter, Rank, Run};

/// The totals of the finished calls that `filter` keeps. Blocks are folded in parallel.
pub fn of(run: &Run, rank: &Rank, filter: &Filter) -> Totals {
    let (window, timebase) = (filter.window(), rank.timebase);
    let summed = summed_up(run, rank, filter);
    let wanted = |BlockRef { summary, .. }: &&BlockRef| {
        summary.first_event >= summed.next_events.get(&summary.thread).copied().unwrap_or(0)
            && timebase.time(summary.end) >= window.start
            && timebase.time(summary.start) < window.end
    };
    let add = |mut totals: Totals, block: &BlockRef| {
        match rank.read(block) {
            Some(block) if filter.has_window() => {
                totals.add_block(&block, |start: Ticks, _| window.contains(&timebase.time(start)));
            }
            Some(block) => totals.add_block(&block, |_, _| true),
            None => {}
        }
        totals
    };
    let merge = |mut totals: Totals, other: Totals| {
        totals.merge(&other);
        totals
    };
    let parts = rank.trace.blocks.par_iter().with_min_len(4).filter(wanted).fold(Totals::default, add);
    let mut totals =
        parts.reduce_with(merge).into_iter().chain(summed.totals).reduce(merge).unwrap_or_default();
    if !filter.is_empty() {
        let kept = filter.on(run, rank);
        let keeps = |call: &CallKey| kept.keeps_call(call.function, call.site, call.comm);
        totals.calls.retain(|call, _| keeps(call));
        totals.flows.retain(|flow, _| keeps(&flow.call));
        totals.counts.retain(|(call, _), _| keeps(call));
    }
    totals
}

/// The latest checkpoint with totals, which a trace has if it does not keep all its events.
/// Totals have no times, so a window of time gets none.
fn summed_up(run: &Run, rank: &Rank, filter: &Filter) -> Checkpoint {
    if filter.has_window() {
        if rank.events_since().is_some_and(|since| filter.window().start < since) {
            run.warn(
                "--since and --until see only the events that MPITRACE_KEEP has kept; `info` says from when"
                    .into(),
            );
        }
        return Checkpoint::default();
    }
    let latest = rank.trace.checkpoints.iter().rev().find_map(|at| rank.read_checkpoint(at));
    latest.filter(|checkpoint| checkpoint.totals.is_some()).unwrap_or_else(|| {
        if rank.events_since().is_some() && !rank.was_overtaken() {
            run.warn("the totals of dropped events are damaged, so the answer lacks those calls".into());
        }
        Checkpoint::default()
    })
}

/// Sums that can be made for any share of the ranks, on any thread or machine, and then put together.
pub trait Merge: Send + Sized {
    /// The sums of both shares.
    fn merge(self, other: Self) -> Self;
}

impl Merge for () {
    fn merge(self, (): Self) {}
}

impl<A: Merge, B: Merge> Merge for (A, B) {
    fn merge(self, other: Self) -> Self {
        (self.0.merge(other.0), self.1.merge(other.1))
    }
}

/// Adds the totals of each rank that `filter` keeps to an `empty` sum, in parallel.
pub fn fold<T: Merge>(
    run: &Run,
    filter: &Filter,
    empty: impl Fn() -> T + Sync + Send,
    add: impl Fn(&mut T, &Rank, &Totals) + Sync + Send,
) -> T {
    let _task = run.pass("Reading");
    let add = |mut sum: T, rank: &Rank| {
        add(&mut sum, rank, &of(run, rank, filter));
        sum
    };
    let ranks = run.ranks.par_iter().filter(|rank| filter.keeps_rank(rank.id()));
    ranks.fold(&empty, add).reduce_with(T::merge).unwrap_or_else(empty)
}

/// What an answer opens with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Headline {
    /// The file name of the program.
    pub program: String,
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// The longest run time of a rank.
    pub wall_ns: Nanos,
}

impl Headline {
    /// A run's headline.
    pub fn of(run: &Run) -> Self {
        Self { program: run.program().into(), ranks: run.size, wall_ns: run.wall() }
    }
}

impl Merge for Headline {
    fn merge(self, other: Self) -> Self {
        Self { wall_ns: self.wall_ns.max(other.wall_ns), ..self }
    }
}

/// `lmp, 4 ranks, 2.31 s`.
impl std::fmt::Display for Headline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}, {}, {}",
            self.program,
            units::plural(self.ranks.into(), "rank"),
            units::time(self.wall_ns)
        )
    }
}
