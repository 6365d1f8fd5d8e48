//! The threads' time on synthetic traces, whose ticks are nanoseconds.

use trace_format::builder::{RankBuilder, TraceBuilder};
use trace_format::*;
use trace_load::{Filter, Run, synthetic};

use super::{SerialCode, Threads, idle_shares};
use crate::advise::{Place, Problem, advise};
use crate::efficiency::RunEfficiency;

const MS: u64 = 1_000_000;

fn site_at(rank: &mut RankBuilder, line: u32) -> SiteId {
    rank.line(line).current_site()
}

/// One visit of the region at `line` over these milliseconds, in which each thread is `busy` for so many.
fn visit(
    rank: &mut RankBuilder,
    line: u32,
    (after, lead): (SiteId, u64),
    [start, end]: [u64; 2],
    busy: &[u64],
) {
    let (region, threads) = (site_at(rank, line), busy.len() as u32);
    let opened =
        Opened { region, after, visits: 1, threads, time: Ticks((end - start) * MS), lead: Ticks(lead * MS) };
    let slice = |(member, &time): (u32, &u64)| WorkSlice {
        member,
        start: Ticks(start * MS),
        end: Ticks(end * MS),
        work: vec![(region, Ticks(time * MS))],
        opened: Vec::from_iter((member == 0).then_some(opened)),
    };
    rank.team_work(TeamWork { most_threads: threads, slices: (0..).zip(busy).map(slice).collect() });
}

/// 100 ms on two threads: 30 of serial code, a region of 40 in which the worker has 20, 10 more of serial code,
/// and 20 in a barrier.
fn hybrid(rank: &mut RankBuilder) -> &mut RankBuilder {
    let init = rank.line(1).at(0..0).init().current_site();
    visit(rank, 5, (init, 30), [30, 70], &[40, 20]);
    rank.line(7).at(80 * MS..100 * MS).barrier().line(9).at(100 * MS..100 * MS).finalize()
}

fn percentages(run: &Run, filter: &Filter) -> Vec<f64> {
    let factors = RunEfficiency::of(run, filter).unwrap().factors;
    let time = factors.thread_time.unwrap();
    assert_eq!(factors.measured.parallel, time.useful);
    let parts = if factors.plain_files > 0.0 { 7 } else { 5 };
    time.parts()[..parts].iter().map(|share| (share * 1000.0).round() / 10.0).collect()
}

#[test]
fn the_loss_divides_into_mpis_and_the_threads() {
    let run = synthetic(TraceBuilder::ranks(1).rank(0, hybrid));
    assert_eq!(percentages(&run, &Filter::default()), [50.0, 10.0, 10.0, 20.0, 10.0]);
    let second_half = Filter { since: Some(Nanos(50 * MS)), ..Filter::default() };
    assert_eq!(percentages(&run, &second_half), [40.0, 20.0, 20.0, 10.0, 10.0]);
}

#[test]
fn a_rank_without_teams_has_one_thread() {
    let run = synthetic(TraceBuilder::ranks(2).rank(0, hybrid).rank(1, |rank| {
        rank.at(0..0).init().at(80 * MS..100 * MS).barrier().at(100 * MS..100 * MS).finalize()
    }));
    assert_eq!(percentages(&run, &Filter::default()), [60.0, 13.3, 6.7, 13.3, 6.7]);
    let alone = Filter { ranks: Some("1".parse().unwrap()), ..Filter::default() };
    assert_eq!(RunEfficiency::of(&run, &alone).unwrap().factors.thread_time, None);
}

#[test]
fn a_call_within_a_region_is_no_work_and_idles_only_those_who_wait() {
    let with_worker = |busy| {
        synthetic(TraceBuilder::ranks(1).rank(0, |rank| {
            let init = rank.line(1).at(0..0).init().current_site();
            visit(rank, 5, (init, 0), [0, 100], &[100, busy]);
            let (region, call) = (site_at(rank, 5), site_at(rank, 6));
            rank.define(Definition::InParallel(call, region)).at(60 * MS..100 * MS).barrier();
            rank.line(9).at(100 * MS..100 * MS).finalize()
        }))
    };
    assert_eq!(percentages(&with_worker(100), &Filter::default()), [80.0, 20.0, 0.0, 0.0, 0.0]);
    assert_eq!(percentages(&with_worker(50), &Filter::default()), [55.0, 20.0, 20.0, 0.0, 5.0]);
}

#[test]
fn time_in_files_is_neither_work_nor_serial_code_nor_mpis() {
    // Of the 30 ms before the region 20 go into a file, and so do 10 of the opener's 40 within it.
    let run = synthetic(TraceBuilder::ranks(1).rank(0, |rank| {
        let init = rank.line(1).at(0..0).init().current_site();
        visit(rank, 5, (init, 10), [30, 70], &[40, 20]);
        let region = site_at(rank, 5);
        rank.line(3).at(0..20 * MS).plain_file(Function::write, "/serial", 1 << 20);
        rank.line(6).at(40 * MS..50 * MS).plain_file(Function::write, "/parallel", 1 << 20);
        // The builder numbers its sites as they come.
        let access = SiteId(site_at(rank, 7).0 - 1);
        rank.define(Definition::InParallel(access, region)).at(80 * MS..100 * MS).barrier();
        rank.line(9).at(100 * MS..100 * MS).finalize()
    }));
    assert_eq!(percentages(&run, &Filter::default()), [35.0, 10.0, 10.0, 10.0, 10.0, 15.0, 10.0]);
    let factors = RunEfficiency::of(&run, &Filter::default()).unwrap().factors;
    assert_eq!(factors.plain_files, 0.3);
    assert_eq!(Threads::of(&run, &Filter::default()).ranks[0].serial_time(Nanos(50 * MS)), Nanos(20 * MS));
}

#[test]
fn serial_code_is_found_before_regions_and_calls() {
    let run = synthetic(TraceBuilder::ranks(1).rank(0, hybrid));
    let places = Threads::of(&run, &Filter::default()).ranks[0].serial_code(&run, Nanos(80 * MS));
    let line = |(place, time): (SerialCode, Nanos)| match place {
        SerialCode::Before(call) => (call.path.site.line, time.0 / MS),
        SerialCode::Between(_) => (None, time.0 / MS),
    };
    assert_eq!(Vec::from_iter(places.into_iter().map(line)), [(Some(5), 30), (Some(7), 10)]);
}

#[test]
fn advice_saves_what_all_threads_would_share() {
    let advice = advise(&synthetic(TraceBuilder::ranks(1).rank(0, hybrid)), &Filter::default()).unwrap();
    let of_threads = advice.items.iter().filter(|item| matches!(item.problem, Problem::IdleThreads(_)));
    let found = of_threads.map(|item| {
        (
            matches!(item.place, Place::Before(_)),
            item.place.call().unwrap().path.site.line,
            item.saves_ns.0 / MS,
        )
    });
    assert_eq!(Vec::from_iter(found), [(true, Some(5), 20), (false, Some(5), 10)]);
}

#[test]
fn idling_is_spread_over_the_steps_of_a_timeline() {
    let run = synthetic(TraceBuilder::ranks(1).rank(0, hybrid));
    let shares = idle_shares(&[&run.ranks[0]], &(Nanos(0)..Nanos(100 * MS)), Nanos(20 * MS));
    assert_eq!(shares.unwrap(), [0.5, 0.375, 0.25, 0.375, 0.5]);
}
