//! How much of a run an overview replays, and searches for its loop.

use trace_format::{BlockRef, Nanos};
use trace_load::{Filter, Rank, Run};

use crate::iterations::Measured;

/// About how many events of a huge run are replayed.
const REPLAYED_EVENTS: u64 = 15_000_000;
/// An iteration takes some bytes to find, on each rank.
const MOST_SEARCHED_CALLS: u64 = 50_000_000;
/// It takes some hundred bytes to measure.
const MOST_ITERATIONS: u64 = 250_000;

/// When the iterations have become too many, if they do. Each call of a thread may be one.
pub(super) fn end_of_search(run: &Run, filter: &Filter) -> Option<Nanos> {
    end_of_calls(run, filter, MOST_ITERATIONS)?;
    let each = MOST_SEARCHED_CALLS / filter.kept_ranks(run).count() as u64;
    let end = end_of_calls(run, filter, each.max(MOST_ITERATIONS));
    let searched = Filter { until: end.or(filter.until), ..filter.clone() };
    Measured::start_of(run, &searched, MOST_ITERATIONS as usize).or(end)
}

/// When the first thread has made more than so many calls, if one does.
fn end_of_calls(run: &Run, filter: &Filter, most: u64) -> Option<Nanos> {
    let window = filter.window();
    let of_thread = |rank: &Rank, blocks: &[BlockRef]| {
        let mut calls = 0;
        blocks.iter().find_map(|BlockRef { summary, .. }| {
            let end = rank.timebase.time(summary.end);
            calls += if window.contains(&end) { u64::from(summary.events) } else { 0 };
            (calls > most).then_some(end)
        })
    };
    let of_rank =
        |rank: &Rank| rank.trace.blocks_by_thread().filter_map(|blocks| of_thread(rank, blocks)).min();
    filter.kept_ranks(run).filter_map(of_rank).min()
}

/// When the replay of a huge run ends: where the user's filter does, or else after its first events.
pub(super) fn end_of_replay(run: &Run, filter: &Filter) -> Nanos {
    let first_start = run.ranks.iter().map(|rank| rank.run_time().start).min();
    let start = first_start.max(run.events_since()).max(filter.since).unwrap_or_default();
    let share = REPLAYED_EVENTS as f64 / run.event_count() as f64;
    filter.until.unwrap_or(start + Nanos((run.wall().0 as f64 * share) as u64))
}
