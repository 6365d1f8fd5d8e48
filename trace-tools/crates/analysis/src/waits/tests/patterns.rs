//! Each pattern with exact numbers, and a trace that looks like it and is none.

use std::ops::Range;

use trace_load::exchange::InMemory;

use super::*;
use Pattern::*;

const LARGE: u64 = 1 << 20;

#[test]
fn late_sender_ends_when_the_send_begins() {
    assert_eq!(found(two(|r| r.at(50..51).send(1, 8), |r| r.at(10..52).recv(0, 8))), [(LateSender, 1, 40)]);
    assert_eq!(found(two(|r| r.at(5..51).send(1, 8), |r| r.at(10..52).recv(0, 8))), []);
}

#[test]
fn late_sender_counts_in_the_wait_and_not_before_it() {
    let trace = |wait| two(|r| r.at(50..51).send(1, 8), move |r| r.at(1..2).irecv(0, 8).at(wait..60).wait(0));
    assert_eq!(found(trace(30)), [(LateSender, 1, 20)]);
    assert_eq!(found(trace(55)), []);
}

#[test]
fn overlapping_waits_in_one_call_count_once() {
    let trace = two(
        |r| r.at(30..31).send(1, 8).at(50..51).send(1, 8),
        |r| r.at(1..2).irecv(0, 8).at(3..4).irecv(0, 8).at(10..52).waitall(0..2),
    );
    assert_eq!(found(trace), [(LateSender, 1, 40)]);
}

#[test]
fn overlapping_waits_of_two_threads_count_once() {
    let trace = two(
        |r| r.at(30..31).send(1, 8).at(45..46).send(1, 8).tag(1).at(50..51).send(1, 8),
        |r| r.at(20..32).recv(0, 8).at(40..47).recv(0, 8).thread(1).tag(1).at(10..52).recv(0, 8),
    );
    assert_eq!(waits(trace).waiting_ns, [Nanos(0), Nanos(40)]);
}

#[test]
fn probe_waits_and_its_receive_does_not() {
    let waits = waits(two(|r| r.at(50..51).send(1, 8), |r| r.at(10..52).probe(0, 8).at(53..54).recv(0, 8)));
    let rows: Vec<_> =
        waits.patterns.iter().map(|row| (row.pattern, row.call.function, row.time_ns.0)).collect();
    assert_eq!(rows, [(LateSender, "MPI_Probe", 40)]);
}

#[test]
fn tight_loop_of_polls_is_waiting_and_work_between_polls_is_not() {
    let trace = |polls| {
        two(
            |r| r.at(600_000..600_001).send(1, 8),
            move |r| {
                r.at(0..10).irecv(0, 8).at(100_000..600_000).polls(polls, 50_000);
                r.settle(Function::Test, Verb::Awaited, [0]).at(600_010..600_020).settle(
                    Function::Test,
                    Verb::Completed,
                    [0],
                )
            },
        )
    };
    assert_eq!(found(trace(1_000)), [(LateSender, 1, 500_000)]);
    assert_eq!(found(trace(10)), [(LateSender, 1, 50_000)]);
    assert_eq!([1_000, 10].map(|polls| waits(trace(polls)).computing_ns[1].0), [99_990, 550_000]);
}

#[test]
fn wrong_order_needs_an_earlier_message_without_a_receive() {
    fn sender(r: &mut RankBuilder) -> &mut RankBuilder {
        r.tag(1).at(5..6).send(1, 8).tag(2).at(50..51).send(1, 8)
    }
    let wrong = two(sender, |r| r.tag(2).at(10..52).recv(0, 8).tag(1).at(53..54).recv(0, 8));
    assert_eq!(found(wrong), [(WrongOrder, 1, 40)]);
    let posted =
        two(sender, |r| r.tag(1).at(8..9).irecv(0, 8).tag(2).at(10..52).recv(0, 8).at(53..54).wait(0));
    assert_eq!(found(posted), [(LateSender, 1, 40)]);
}

#[test]
fn wrong_order_may_be_between_two_senders() {
    let trace = |sent| {
        TraceBuilder::ranks(3)
            .rank(0, |r| r.at(10..52).recv(1, 8).at(60..61).recv(2, 8))
            .rank(1, |r| r.at(50..51).send(0, 8))
            .rank(2, |r| r.at(sent..sent + 1).send(0, 8))
    };
    assert_eq!(found(trace(20)), [(WrongOrder, 0, 40)]);
    assert_eq!(found(trace(55)), [(LateSender, 0, 40)]);
}

#[test]
fn late_receiver_holds_a_synchronous_or_large_send() {
    fn late(r: &mut RankBuilder) -> &mut RankBuilder {
        r.at(50..52).recv(0, LARGE)
    }
    assert_eq!(found(two(|r| r.at(10..51).ssend(1, 8), late)), [(LateReceiver, 0, 40)]);
    assert_eq!(found(two(|r| r.at(1..2).isend(1, LARGE).at(10..51).wait(0), late)), [(LateReceiver, 0, 40)]);
    assert_eq!(found(two(|r| r.at(10..49).send(1, LARGE), late)), []);
    assert_eq!(found(two(|r| r.at(10..51).send(1, 8), late)), []);
}

#[test]
fn buffered_sends_to_each_other_wait_for_nothing() {
    let trace = TraceBuilder::ranks(2)
        .each(|rank, r| r.at(1..5).send(1 - rank, LARGE).at(6..9).recv(1 - rank, LARGE));
    assert_eq!(found(trace), []);
}

#[test]
fn exchange_waits_first_for_the_sender_and_then_for_the_receiver() {
    let trace = two(
        |r| r.at(10..60).sendrecv(1, 1, LARGE),
        |r| r.at(40..41).isend(0, LARGE).at(45..60).recv(0, LARGE),
    );
    assert_eq!(found(trace), [(LateSender, 0, 30), (LateReceiver, 0, 5)]);
}

/// Three ranks enter a collective at these times, and all leave at 100.
fn collective(
    function: Function,
    kind: CollectiveKind,
    root: Option<u32>,
    entries: [u64; 3],
) -> Vec<(Pattern, u32, u64)> {
    found(
        TraceBuilder::ranks(3)
            .each(|rank, r| r.at(entries[rank as usize]..100).collective(function, kind, root, 8)),
    )
}

#[test]
fn all_wait_for_the_last_in_collectives_without_a_root() {
    for (function, kind, pattern) in [
        (Function::Barrier, CollectiveKind::Barrier, WaitAtBarrier),
        (Function::Allreduce, CollectiveKind::AllToAll, WaitAtNxn),
        (Function::Win_fence, CollectiveKind::Fence, WaitAtFence),
        (Function::Comm_dup, CollectiveKind::Manage, WaitAtCollective),
        (Function::File_write_all, CollectiveKind::Io, WaitAtCollective),
    ] {
        assert_eq!(collective(function, kind, None, [10, 50, 30]), [(pattern, 0, 40), (pattern, 2, 20)]);
        assert_eq!(collective(function, kind, None, [10, 10, 10]), []);
    }
}

#[test]
fn collective_that_a_rank_leaves_before_the_last_comes_has_not_held_it() {
    let trace = TraceBuilder::ranks(2).each(|rank, r| {
        r.at(if rank == 0 { 10..40 } else { 50..60 }).collective(
            Function::Win_fence,
            CollectiveKind::Fence,
            None,
            0,
        )
    });
    assert_eq!(found(trace), []);
}

#[test]
fn broadcast_waits_for_its_root_only() {
    let bcast = |entries| collective(Function::Bcast, CollectiveKind::OneToAll, Some(1), entries);
    assert_eq!(bcast([10, 50, 50]), [(LateBroadcast, 0, 40)]);
    assert_eq!(bcast([20, 10, 50]), [(WaitAtCollective, 1, 40)]);
}

#[test]
fn only_the_root_of_a_reduction_is_early() {
    let trace = |root| {
        two(
            move |r| r.at(10..if root == 0 { 60 } else { 11 }).reduce(root, 8),
            move |r| r.at(50..60).reduce(root, 8),
        )
    };
    assert_eq!(found(trace(0)), [(EarlyReduce, 0, 40)]);
    assert_eq!(found(trace(1)), []);
}

#[test]
fn scan_waits_for_lower_ranks_only() {
    let scan = |entries| collective(Function::Scan, CollectiveKind::Scan, None, entries);
    assert_eq!(scan([50, 10, 30]), [(EarlyScan, 1, 40), (EarlyScan, 2, 20)]);
    assert!(scan([10, 30, 50]).iter().all(|row| row.0 != EarlyScan));
}

#[test]
fn non_blocking_collective_waits_where_it_is_completed() {
    let trace = |wait| {
        TraceBuilder::ranks(2).each(|rank, r| {
            r.at(if rank == 0 { 10..11 } else { 50..51 }).collective(
                Function::Iallreduce,
                CollectiveKind::AllToAll,
                None,
                8,
            );
            r.at(if rank == 0 { wait } else { 52 }..60).wait(0)
        })
    };
    assert_eq!(found(trace(20)), [(WaitAtNxn, 0, 30)]);
    assert_eq!(found(trace(55)), []);
}

#[test]
fn neighbourhood_collective_waits_for_its_sources_only() {
    let trace = TraceBuilder::ranks(3).each(|rank, r| {
        let mut actions =
            r.collective_actions(Function::Neighbor_allgather, CollectiveKind::Neighbour, None, 8);
        let edge =
            |peer| Blocks { peers: Peers::one(CommRank(peer)), bytes: Bytes(8), datatype: DatatypeId::NONE };
        actions.extend([Action::Give(edge((rank + 1) % 3)), Action::Take(edge((rank + 2) % 3))]);
        r.at([50, 10, 10][rank as usize]..60).call(Function::Neighbor_allgather, &actions)
    });
    assert_eq!(found(trace), [(LateNeighbour, 1, 40)]);
}

/// An epoch in which rank 0 is the origin and rank 1 the target.
fn epoch([start, complete, post, wait]: [Range<u64>; 4]) -> Vec<(Pattern, u32, u64)> {
    let window = CommId(3);
    let sync = |kind, peer| [Action::Sync { window, kind, peers: Peers::one(CommRank(peer)) }];
    let trace = TraceBuilder::ranks(2)
        .each(|_, r| r.make(Function::Win_create, HandleKind::Window, window, Members::world(2)))
        .rank(0, |r| r.at(start).call(Function::Win_start, &sync(SyncKind::Start, 1)))
        .rank(0, |r| r.at(complete).call(Function::Win_complete, &sync(SyncKind::Complete, 1)))
        .rank(1, |r| r.at(post).call(Function::Win_post, &sync(SyncKind::Post, 0)))
        .rank(1, |r| r.at(wait).call(Function::Win_wait, &sync(SyncKind::Wait, 0)));
    found(trace)
}

#[test]
fn one_sided_epochs_wait_for_the_post_and_for_the_completion() {
    assert_eq!(epoch([10..51, 52..53, 50..51, 60..61]), [(LatePost, 0, 40)]);
    assert_eq!(epoch([10..11, 20..53, 50..51, 60..61]), [(LatePost, 0, 30)]);
    assert_eq!(epoch([10..11, 50..53, 5..6, 20..61]), [(EarlyWait, 1, 30)]);
    assert_eq!(epoch([10..20, 30..40, 5..6, 50..61]), []);
}

/// Rank 0 holds an exclusive lock on itself from 5 to 50. Rank 1 locks `target`, and unlocks it.
fn locked(kind: SyncKind, target: Peers, lock: Range<u64>, unlock: Range<u64>) -> Vec<(Pattern, u32, u64)> {
    let (window, first) = (CommId(3), Peers::one(CommRank(0)));
    let sync = |kind, peers| [Action::Sync { window, kind, peers }];
    let trace = TraceBuilder::ranks(2)
        .each(|_, r| r.make(Function::Win_create, HandleKind::Window, window, Members::world(2)))
        .rank(0, |r| r.at(4..5).call(Function::Win_lock, &sync(SyncKind::LockExclusive, first)))
        .rank(0, |r| r.at(50..51).call(Function::Win_unlock, &sync(SyncKind::Unlock, first)))
        .rank(1, |r| r.at(lock).call(Function::Win_lock, &sync(kind, target)))
        .rank(1, |r| r.at(unlock).call(Function::Win_unlock, &sync(SyncKind::Unlock, target)));
    let run = synthetic(trace);
    let alone = analyse(&run, &Filter::default()).unwrap();
    let spread = InMemory::spread(2, |exchange| analyse_shared(&run, &Filter::default(), exchange));
    spread.into_iter().for_each(|answer| assert_eq!(answer.unwrap(), alone));
    assert_eq!(alone.caused_ns[0], alone.waiting_ns[1]);
    rows(&alone)
}

#[test]
fn lock_is_waited_for_in_the_lock_or_the_unlock_and_only_on_its_target() {
    let (same, other, all) = (Peers::one(CommRank(0)), Peers::one(CommRank(1)), Peers::range(0, 2));
    assert_eq!(locked(SyncKind::LockExclusive, same, 10..52, 60..61), [(LockContention, 1, 40)]);
    assert_eq!(locked(SyncKind::LockShared, same, 10..11, 20..55), [(LockContention, 1, 30)]);
    assert_eq!(locked(SyncKind::LockShared, all, 10..52, 60..61), [(LockContention, 1, 40)]);
    assert_eq!(locked(SyncKind::LockExclusive, other, 10..52, 60..61), []);
    assert_eq!(locked(SyncKind::LockExclusive, same, 51..90, 95..96), []);
}

#[test]
fn finalize_waits_only_if_it_lasts() {
    assert_eq!(
        found(two(|r| r.at(10..60).finalize(), |r| r.at(50..60).finalize())),
        [(WaitAtFinalize, 0, 40)]
    );
    assert_eq!(found(two(|r| r.at(10..20).finalize(), |r| r.at(50..60).finalize())), []);
}

#[test]
fn killed_job_has_the_waits_that_ended_and_says_what_it_lacks() {
    let run = synthetic(
        TraceBuilder::ranks(3)
            .rank(0, |r| r.at(50..51).send(1, 8).at(60..100).stuck().barrier())
            .rank(1, |r| r.at(10..52).recv(0, 8).at(53..70).recv(2, 8)),
    );
    let waits = analyse(&run, &Filter::default()).unwrap();
    assert_eq!((waits.total(LateSender), waits.unfinished_ns), (Nanos(40), Nanos(40)));
    assert!(run.warnings().iter().any(|text| text.contains("1 operation is not counted")));
}

#[test]
fn every_pattern_is_defined_in_the_docs() {
    let docs = include_str!("../../../../../../docs/commands.md").replace('`', "");
    for pattern in Pattern::ALL {
        assert!(docs.contains(&format!("| {} | {} |", pattern.name(), pattern.definition())), "{pattern:?}");
    }
}
