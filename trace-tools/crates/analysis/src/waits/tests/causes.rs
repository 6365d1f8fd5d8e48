//! Root causes, the critical path and the efficiencies.

use c_tests::simulate;
use trace_load::exchange::InMemory;

use super::*;

/// The rank, the lines before and after, and the time of each row.
fn lines(rows: &[StretchRow]) -> Vec<(u32, Option<u32>, Option<u32>, u64)> {
    let row = |row: &StretchRow| {
        (
            row.rank.0,
            row.code.from.as_ref().and_then(|call| call.path.site.line),
            row.code.to.path.site.line,
            row.time_ns.0,
        )
    };
    rows.iter().map(row).collect()
}

fn nanos<const N: usize>(times: [u64; N]) -> [Nanos; N] {
    times.map(Nanos)
}

/// Rank 2 waits for rank 1, which only waits for rank 0.
fn chain() -> TraceBuilder {
    TraceBuilder::ranks(3)
        .each(|_, r| r.line(1).at(0..0).init())
        .rank(0, |r| r.line(2).at(100..100).send(1, 8))
        .rank(1, |r| r.line(3).at(0..100).recv(0, 8).line(2).at(100..100).send(2, 8))
        .rank(2, |r| r.line(3).at(0..100).recv(1, 8).line(4).at(120..120).finalize())
}

#[test]
fn waiting_is_followed_back_through_other_waits() {
    let waits = waits(chain());
    assert_eq!(waits.caused_ns, nanos([200, 0, 0]));
    assert_eq!(lines(&waits.causes), [(0, Some(1), Some(2), 200)]);
    assert_eq!(lines(&waits.critical_path), [(0, Some(1), Some(2), 100), (2, Some(3), Some(4), 20)]);
    let Efficiency { parallel, load_balance, communication } = waits.efficiency;
    assert_eq!(
        [parallel, load_balance, communication].map(|share| (share * 300.0).round()),
        [100.0, 120.0, 250.0]
    );
}

#[test]
fn blame_goes_to_the_stretch_that_took_longer_and_not_to_the_last_one() {
    let trace = TraceBuilder::ranks(2).each(|rank, r| {
        let first = if rank == 0 { 150 } else { 100 };
        r.line(1).at(0..0).init().line(2).at(first..first).call(Function::Type_commit, &[]);
        r.line(3).at(first + 200..350).barrier()
    });
    assert_eq!(lines(&waits(trace).causes), [(0, Some(1), Some(2), 50)]);
}

#[test]
fn rank_that_passes_a_delay_on_after_its_usual_work_is_not_to_blame() {
    // Each computes for 100 in a round, but rank 0 takes 160 in the first.
    let trace = TraceBuilder::ranks(3)
        .rank(0, |r| r.at(0..0).barrier().line(1).at(160..160).sendrecv(1, 1, 8))
        .rank(1, |r| {
            r.at(0..0).barrier().line(1).at(100..160).sendrecv(0, 0, 8).at(260..260).sendrecv(2, 2, 8)
        })
        .rank(2, |r| {
            r.at(0..0).barrier().line(1).at(100..100).sendrecv(2, 2, 8).at(200..260).sendrecv(1, 1, 8)
        });
    assert_eq!(waits(trace).caused_ns, nanos([120, 0, 0]));
}

#[test]
fn blame_for_a_long_run_stays_with_each_rounds_slow_rank() {
    let trace = TraceBuilder::ranks(3).each(|rank, r| {
        for round in 0..9_000u64 {
            let work = if round % 3 == u64::from(rank) { 50_000 + 10_000 * u64::from(rank) } else { 20_000 };
            let start = round / 3 * 180_000 + [0, 50_000, 110_000][round as usize % 3];
            r.at(start + work..start + 50_000 + 10_000 * (round % 3)).barrier();
        }
        r
    });
    let waits = waits(trace);
    assert_eq!(waits.caused_ns, [30_000, 40_000, 50_000].map(|late| Nanos(2 * 3_000 * late)));
    assert_eq!(waits.critical_path_ns, [50_000, 60_000, 70_000].map(|work| Nanos(3_000 * work)));
}

#[test]
fn time_in_mpi_can_be_a_cause() {
    let trace = two(
        |r| r.line(5).at(0..50).call(Function::File_sync, &[]).line(6).at(50..51).barrier(),
        |r| r.at(0..51).barrier(),
    );
    assert_eq!(lines(&waits(trace).causes), [(0, None, Some(5), 50)]);
}

#[test]
fn paused_time_is_neither_computation_nor_run_time() {
    let trace = TraceBuilder::ranks(1)
        .each(|_, r| r.at(10..10).pcontrol(0).at(90..90).pcontrol(1).at(100..100).finalize());
    let waits = waits(trace);
    assert_eq!(
        (waits.wall_ns, waits.computing_ns[0], waits.critical_path_ns[0]),
        (Nanos(20), Nanos(20), Nanos(20))
    );
}

#[test]
fn trace_of_recent_events_is_judged_by_those_alone() {
    let trace = TraceBuilder::ranks(2).each(|rank, r| {
        r.header.retention = Retention::Recent(Nanos(10_000));
        for start in (0..100).map(|round| round * 1_000) {
            _ = match rank {
                0 => r.at(start + 1_000..start + 1_000).send(1, 8),
                _ => r.at(start + 200..start + 1_000).recv(0, 8),
            };
            r.flush();
        }
        r.finalize()
    });
    let waits = waits(trace);
    let rounds = waits.wall_ns.0 / 1_000;
    assert!((10..20).contains(&rounds), "{waits:#?}");
    assert_eq!(waits.computing_ns, nanos([1_000 * rounds, 200 * rounds]));
    assert_eq!(waits.waiting_ns, nanos([0, 800 * rounds]));
    assert_eq!(waits.caused_ns, nanos([800 * rounds, 0]));
}

#[test]
fn filter_picks_the_waits_and_keeps_their_causes() {
    let run = synthetic(chain());
    let waits = analyse(&run, &Filter { ranks: Some("2".parse().unwrap()), ..Filter::default() }).unwrap();
    assert_eq!((waits.waiting_ns, waits.caused_ns), (nanos([0, 0, 100]).into(), nanos([100, 0, 0]).into()));
}

#[test]
fn a_window_has_only_the_waiting_within_it() {
    let run = synthetic(chain());
    let waits = analyse(&run, &Filter { since: Some(Nanos(60)), ..Filter::default() }).unwrap();
    assert_eq!((waits.waiting_ns, waits.caused_ns), (nanos([0, 40, 40]).into(), nanos([80, 0, 0]).into()));
    assert_eq!(waits.critical_path_ns, nanos([40, 0, 20]));
    let waits = analyse(&run, &Filter { until: Some(Nanos(30)), ..Filter::default() }).unwrap();
    assert_eq!(waits.waiting_ns, nanos([0, 30, 30]));
}

#[test]
fn random_runs_add_up_and_give_one_answer_on_any_number_of_workers() {
    for seed in 0..10 {
        let run = synthetic(simulate(seed, 2 + seed as u32 % 7, |_, time| time).0);
        let alone = analyse(&run, &Filter::default()).unwrap();
        let sum = |times: &[Nanos]| times.iter().copied().sum::<Nanos>();
        assert!(sum(&alone.waiting_ns) > Nanos(0));
        assert_eq!(sum(&alone.caused_ns), sum(&alone.waiting_ns), "seed {seed}");
        assert_eq!(sum(&alone.critical_path_ns), alone.wall_ns, "seed {seed}");
        for workers in [2, 5] {
            assert_eq!(
                analyse_on_threads(&run, &Filter::default(), workers, |_| None::<()>).unwrap().0,
                alone,
                "seed {seed}"
            );
            for spread in
                InMemory::spread(workers, |exchange| analyse_shared(&run, &Filter::default(), exchange))
            {
                assert_eq!(spread.unwrap(), alone, "seed {seed}, {workers} workers");
            }
        }
    }
}
