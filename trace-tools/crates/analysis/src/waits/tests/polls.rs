//! Loops of polls that sleep, spin or work, told apart by the rank's use of its processor.

use super::*;
use crate::waits::Pattern::LateSender;

const MS: u64 = 1_000_000;

fn usage(cpu_ms: u64, voluntary_switches: u64, involuntary_switches: u64) -> Usage {
    Usage { cpu: Nanos(cpu_ms * MS), voluntary_switches, involuntary_switches, ..Usage::default() }
}

/// 100 ms of polls for a request, of which 1 ms is inside them.
fn poll(r: &mut RankBuilder, start: u64, polls: u64) -> &mut RankBuilder {
    let request = r.requests();
    r.at(start..start).irecv(0, 8).at(start..start + 100 * MS).polls(polls, MS);
    r.settle(Function::Test, Verb::Awaited, [request]).at(start + 100 * MS..start + 100 * MS)
}

/// Rank 1 polls for a message that is sent after 100 ms, and gets it in a call of `last`.
fn late(polls: u64, usage: Usage, last: Function) -> Waits {
    waits(two(
        |r| r.at(100 * MS..100 * MS).send(1, 8),
        |r| {
            r.state.usage = usage;
            poll(r, 0, polls).settle(last, Verb::Completed, [0])
        },
    ))
}

#[test]
fn loop_that_sleeps_between_its_polls_is_all_waiting() {
    let waits = late(500, usage(5, 500, 0), Function::Test);
    assert_eq!(rows(&waits), [(LateSender, 1, 100 * MS)]);
    assert_eq!(waits.computing_ns, [Nanos(100 * MS), Nanos(0)]);
    assert_eq!(waits.caused_ns, [Nanos(100 * MS), Nanos(0)]);
}

#[test]
fn loop_that_works_between_its_polls_is_computation() {
    let look_alikes = [
        ("works", usage(100, 0, 0), Function::Test),
        ("works and has lost its core", usage(20, 2, 40), Function::Test),
        ("works more than it sleeps", usage(70, 500, 0), Function::Test),
        ("does not poll until it succeeds", usage(5, 500, 0), Function::Wait),
    ];
    assert_eq!(
        late(50_000, usage(100, 0, 0), Function::Wait).computing_ns[1].0,
        99 * MS,
        "works in tiny pieces"
    );
    for (what, usage, last) in look_alikes {
        let waits = late(500, usage, last);
        assert_eq!((waits.waiting_ns[1].0, waits.computing_ns[1].0), (MS, 99 * MS), "{what}");
    }
}

#[test]
fn loop_that_spins_stays_waiting_when_the_rank_loses_its_core() {
    assert_eq!(late(5_000, usage(10, 0, 30), Function::Test).waiting_ns[1].0, 100 * MS);
    assert_eq!(late(5_000, usage(100, 0, 30), Function::Test).waiting_ns[1].0, MS);
}

#[test]
fn sleeps_of_one_loop_do_not_serve_another() {
    let trace = two(
        |r| r.at(100 * MS..100 * MS).send(1, 8).at(200 * MS..200 * MS).send(1, 8),
        |r| {
            r.state.usage = usage(105, 500, 0);
            poll(r.line(1), 0, 50).settle(Function::Test, Verb::Completed, [0]);
            poll(r.line(2), 100 * MS, 500).settle(Function::Test, Verb::Completed, [1])
        },
    );
    let by_line = waits(trace).patterns.into_iter().map(|row| (row.call.path.site.line, row.time_ns.0));
    assert_eq!(Vec::from_iter(by_line), [(Some(2), 100 * MS), (Some(1), MS)]);
}

#[test]
fn rank_killed_in_an_idle_loop_was_not_computing() {
    let killed = waits(two(
        |r| r.at(0..0).init().running(100 * MS),
        |r| {
            r.state.usage = usage(5, 500, 0);
            poll(r, 0, 500).ending(Phase::Running)
        },
    ));
    assert_eq!((killed.computing_ns[1].0, killed.unfinished_ns.0), (0, 100 * MS));
    assert_eq!(killed.critical_path[0].code.to.function, "the end of the trace");
}

#[test]
fn polls_between_work_are_no_computation_on_the_critical_path() {
    let trace =
        two(|r| r.at(0..0).send(1, 8), |r| poll(r, 0, 50).settle(Function::Test, Verb::Completed, [0]));
    let path = waits(trace).critical_path.into_iter().map(|row| (row.code.from.is_some(), row.time_ns.0));
    assert_eq!(Vec::from_iter(path), [(true, 99 * MS), (false, MS)]);
}
