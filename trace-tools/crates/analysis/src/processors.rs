//! What a rank's affinity, processor time and context switches say about the time it did not run.

use std::ops::Range;

use trace_base::units;
use trace_format::{Nanos, Usage};
use trace_load::Rank;

/// The longest that a rank is taken to be off its core each time it loses it.
const TIME_SLICE: Nanos = Nanos(20_000_000);
/// The longest that the scheduler keeps a rank off its core at a time, on a crowded machine.
const LONGEST_TURN: Nanos = Nanos(100_000_000);
/// Fewer involuntary switches than this happen to any process.
const SWITCHES: u64 = 20;

pub(crate) fn cores(rank: &Rank) -> u64 {
    rank.trace.header.affinity.iter().map(|&(first, last)| u64::from(last.saturating_sub(first)) + 1).sum()
}

/// The threads that the program itself runs, without MPI's helpers.
pub(crate) fn threads(usage: &Usage) -> u64 {
    u64::from(usage.threads.saturating_sub(usage.threads_at_start)) + 1
}

/// Whether the program has more than so many threads at its end, or has used more processor time than they can.
pub(crate) fn has_more_threads_than(rank: &Rank, known: u32) -> bool {
    /// MPI's helpers and the tracer use up to this part of a processor, in percent.
    const HELPERS: u64 = 10;
    let usage = &rank.trace.state.usage;
    let possible = Nanos((measured(rank) * (100 * u64::from(known) + HELPERS)).0 / 100) + TIME_SLICE;
    threads(usage) > known.into() || usage.cpu > possible
}

/// The time that the rank's usage is about. A killed rank ran on after it last wrote that down.
pub(crate) fn measured(rank: &Rank) -> Nanos {
    let Range { start, end } = rank.run_time();
    let written = rank.timebase.time(rank.trace.header.clock.ticks(rank.trace.state.clock));
    end.min(written) - start
}

/// The time that a rank wanted a core and had none, apart from what the tracer's flusher may have taken.
pub(crate) fn lost(rank: &Rank) -> Nanos {
    let state = &rank.trace.state;
    let to_others = |delay: Nanos| (delay - state.own_cost.flusher).min(measured(rank));
    state.run_delay.map_or_else(|| lost_by_switches(rank), to_others)
}

/// An estimate of that for a trace without the kernel's figure. A rank that mostly gave its core up was asleep.
fn lost_by_switches(rank: &Rank) -> Nanos {
    let usage @ &Usage { cpu, involuntary_switches: forced, voluntary_switches: willing, .. } =
        &rank.trace.state.usage;
    let (run, cores, threads) = (measured(rank), cores(rank).max(1), threads(usage));
    let time = match threads > cores && cpu * 10 >= run * cores * 8 {
        _ if forced < SWITCHES || forced < willing => 0.0,
        true => run.0 as f64 * (1.0 - cores as f64 / threads as f64),
        false => preempted(rank).0 as f64,
    };
    Nanos(time as u64).min(TIME_SLICE * forced)
}

/// By how much, at most, losing its core has drawn out the rank's work: 1 if not at all.
pub(crate) fn slowdown(rank: &Rank) -> f64 {
    let usage = &rank.trace.state.usage;
    1.0 + units::share(preempted(rank).min(LONGEST_TURN * usage.involuntary_switches).0, usage.cpu.0)
}

/// The involuntary switches' share of the time in which the rank did not run.
fn preempted(rank: &Rank) -> Nanos {
    let Usage { cpu, involuntary_switches: forced, voluntary_switches: willing, .. } = rank.trace.state.usage;
    Nanos(((measured(rank) - cpu).0 as f64 * units::share(forced, forced.saturating_add(willing))) as u64)
}
