//! The time that lies between `--since` and `--until`, of calls and regions that reach across either.

use std::collections::BTreeMap;
use std::ops::Range;

use trace_format::codec::block::Cursor;
use trace_format::sums::totals::{CallKey, Totals};
use trace_format::{BlockRef, Event, Function, Nanos, Ticks};
use trace_load::{Filter, Rank, Run};

use crate::spans::{overlap, part_within};

/// The part of an event's time in the window. That of a fold is taken to be spread evenly.
pub fn time_within(event: &Event<'_>, window: &Range<Nanos>) -> Nanos {
    part_within(window, &(event.start..event.end), event.time)
}

/// From the totals of the calls that begin in the window, the same with only the time in it:
/// without what they take after its end, and with what earlier calls take after its start.
pub fn clipped(run: &Run, rank: &Rank, filter: &Filter, mut totals: Totals) -> Totals {
    let window = filter.window();
    let crosses = |span: Range<Nanos>| {
        [window.start, window.end].iter().any(|&edge| span.start < edge && edge < span.end)
    };
    let ticks = |time: Nanos| time.0 as f64 / rank.timebase.nanos_per_tick();
    let (mut gained, mut lost) = (Totals::default(), Totals::default());
    visit_blocks(rank, crosses, |event| {
        if crosses(event.start..event.end) {
            let within = time_within(event, &window);
            // Both round towards less time, which then cannot pass the window's.
            match event.start < window.start {
                true => gained.add(event.thread, &event.shape, 0, Ticks(ticks(within).floor() as u64)),
                false => {
                    lost.add(event.thread, &event.shape, 0, Ticks(ticks(event.time - within).ceil() as u64))
                }
            }
        }
    });
    for (call, lost) in lost.calls {
        if let Some(sums) = totals.calls.get_mut(&call) {
            (sums.time, sums.nested) = (sums.time - lost.time, sums.nested - lost.nested);
        }
    }
    let kept = filter.on(run, rank);
    gained.calls.retain(|call, _| kept.keeps_call(call.function, call.site, call.comm));
    totals.merge(&Totals { calls: gained.calls, ..Totals::default() });
    totals
}

/// For each region's end marker, how many visits end in the window, and the time of all its visits there.
pub fn visits(run: &Run, rank: &Rank, filter: &Filter) -> Vec<(CallKey, u64, Nanos)> {
    let (window, kept) = (filter.window(), filter.on(run, rank));
    let mut sums = BTreeMap::<CallKey, (u64, Nanos)>::new();
    // Only its end tells how long a visit has lasted, and that may come any time later.
    let may_have_ends = |span: Range<Nanos>| span.end >= window.start;
    visit_blocks(rank, may_have_ends, |&Event { thread, ref shape, start: end, time, .. }| {
        let (function, site) = (shape.function, shape.site);
        let is_in_window = end >= window.start && end - time < window.end;
        if function == Function::Region_end && is_in_window && kept.keeps_call(function, site, None) {
            let sum = sums.entry(CallKey { thread, function, site, comm: None, size: None }).or_default();
            *sum = (sum.0 + u64::from(end < window.end), sum.1 + overlap(&(end - time..end), &window));
        }
    });
    sums.into_iter().map(|(marker, (visits, time))| (marker, visits, time)).collect()
}

/// Visits the events of the blocks whose span of time is wanted.
fn visit_blocks(rank: &Rank, wants: impl Fn(Range<Nanos>) -> bool, mut visit: impl FnMut(&Event<'_>)) {
    let time = |ticks| rank.timebase.time(ticks);
    let is_wanted = |block: &&BlockRef| wants(time(block.summary.start)..time(block.summary.end));
    for block in rank.trace.blocks.iter().filter(is_wanted).filter_map(|block| rank.read(block)) {
        let mut cursor = Cursor::default();
        while let Some(event) = block.next(&mut cursor, rank.timebase) {
            visit(&event);
        }
    }
}

#[cfg(test)]
mod tests {
    use trace_format::RegionId;
    use trace_format::builder::TraceBuilder;
    use trace_load::synthetic;

    use super::*;
    use crate::profile::{Key, Profile, profile};

    /// A region from 5 to 95 with a barrier, ten polls and a reduction, and then a barrier that hangs.
    fn run() -> Run {
        synthetic(TraceBuilder::ranks(1).rank(0, |r| {
            let solve = r.at(0..0).init().region(RegionId::NONE, "solve", None);
            r.within(solve, 5..95, |r| {
                r.at(10..40)
                    .barrier()
                    .at(40..60)
                    .polls(10, 10)
                    .call(Function::Iprobe, &[])
                    .at(70..90)
                    .allreduce(8)
            });
            r.at(100..200).stuck().barrier()
        }))
    }

    fn between(run: &Run, since: u64, until: u64, key: Key) -> Profile {
        let filter = Filter { since: Some(Nanos(since)), until: Some(Nanos(until)), ..Filter::default() };
        profile(run, &filter, &[key])
    }

    #[test]
    fn a_call_is_counted_where_it_begins_and_its_time_where_it_passes() {
        let rows = between(&run(), 20, 75, Key::Function).rows;
        let sums = Vec::from_iter(rows.iter().map(|row| (row.sums.calls, row.sums.time_ns.0)));
        assert_eq!(sums, [(0, 20), (10, 10), (1, 5)]);
    }

    #[test]
    fn a_window_within_a_call_that_hangs_is_all_in_mpi() {
        let answer = between(&run(), 120, 150, Key::Function);
        assert_eq!((answer.unfinished[0].time_ns, answer.ranks[0].share()), (Nanos(30), 1.0));
    }

    #[test]
    fn adjoining_windows_add_up_to_the_run_and_none_has_more_than_its_time() {
        let run = run();
        for cut in (2..200).step_by(2) {
            let [before, after] =
                [(0, cut), (cut, 200)].map(|(from, to)| between(&run, from, to, Key::Region));
            let in_region = |part: &Profile| {
                let solve = part.rows.iter().find(|row| row.key.region.is_some());
                solve.map_or(0, |row| row.sums.code.inclusive_ns.0)
            };
            assert_eq!(before.mpi_time() + after.mpi_time(), Nanos(160), "{cut}");
            assert_eq!(
                [in_region(&before), in_region(&after)],
                [cut.clamp(5, 95) - 5, 95 - cut.clamp(5, 95)]
            );
            assert!(before.ranks[0].share() <= 1.0 && after.ranks[0].share() <= 1.0, "{cut}");
        }
    }
}
