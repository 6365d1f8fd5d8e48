//! What needs more ranks, other hosts or more exact times than a real job here can have.

use c_tests::{Job, Mpi, Value};
use trace_format::builder::{RankBuilder, TraceBuilder};
use trace_format::sums::checkpoint::OlderSends;
use trace_format::{
    Action, CollectiveKind, CommId, CommRank, Function, Nanos, Peers, RegionId, Retention, SyncKind, Verb,
};

use crate::{kinds, list, text};

const SECOND: u64 = 1_000_000_000;
const MANY: u32 = 1000;

fn job_with(trace: TraceBuilder) -> Job {
    let job = Job::new(Mpi::named("openmpi"));
    job.write_trace(trace);
    job
}

#[track_caller]
fn assert_kinds(trace: TraceBuilder, expected: &[&str]) -> Value {
    let answer = job_with(trace).ask("check", &[]);
    assert_eq!(kinds(list(&answer["findings"])), expected, "{answer:#}");
    answer["findings"][0].clone()
}

/// Makes the rank's next call one that it was killed in after ten seconds.
fn stuck(r: &mut RankBuilder) -> &mut RankBuilder {
    r.at(SECOND..11 * SECOND).stuck()
}

#[test]
fn a_ring_of_many_ranks_is_one_short_finding() {
    let ring = TraceBuilder::ranks(MANY).each(|rank, r| stuck(r.line(7)).recv((rank + 1) % MANY, 8));
    let finding = assert_kinds(ring, &["deadlock"]);
    assert!(
        finding.to_string().len() < 3000 && text(&finding, "message").contains("1,000 ranks"),
        "{finding}"
    );
}

#[test]
fn the_one_rank_that_never_came_is_named() {
    let trace = TraceBuilder::ranks(50).each(|rank, r| match rank {
        17 => stuck(r.line(9)).finalize(),
        _ => stuck(r.line(7)).barrier(),
    });
    let finding = assert_kinds(trace, &["deadlock"]);
    assert!(
        text(&finding, "message").contains("for rank 17, which has gone on to MPI_Finalize"),
        "{finding}"
    );
}

#[test]
fn the_same_mistake_in_many_pairs_is_one_finding() {
    let pairs = TraceBuilder::ranks(50)
        .each(|rank, r| r.line(7).at(1..2).send(rank ^ 1, 8).line(8).at(3..4).recv(rank ^ 1, 8));
    assert_eq!(assert_kinds(pairs, &["buffering_deadlock"])["count"], 25);
}

#[test]
fn a_wait_for_some_is_no_cycle_if_it_could_have_returned_with_less() {
    let trace = |function| {
        TraceBuilder::ranks(2).each(|rank, r| {
            r.at(1..2).tag(1).irecv(1 - rank, 8).tag(0).isend(1 - rank, 8).tag(1).send(1 - rank, 8);
            r.at(3..4).settle(function, Verb::Completed, [0, 1]).tag(0).recv(1 - rank, 8)
        })
    };
    assert_kinds(trace(Function::Waitall), &["buffering_deadlock"]);
    assert_kinds(trace(Function::Waitsome), &[]);
    assert_kinds(trace(Function::Testsome), &[]);

    let no_choice = TraceBuilder::ranks(2).each(|rank, r| {
        r.at(1..2).isend(1 - rank, 8).settle(Function::Waitsome, Verb::Completed, [0]).recv(1 - rank, 8)
    });
    assert_kinds(no_choice, &["buffering_deadlock"]);
}

#[test]
fn a_cancelled_receive_that_is_never_waited_for_may_have_taken_a_message_or_none() {
    for (is_freed, messages) in [(false, 1), (false, 2), (true, 1), (true, 2)] {
        let trace = TraceBuilder::ranks(2)
            .rank(0, |r| {
                r.at(1..2).irecv(1, 8).settle(Function::Cancel, Verb::Cancelling, [0]);
                if is_freed {
                    r.settle(Function::Request_free, Verb::Freed, [0]);
                }
                r.at(3..4).recv(1, 8)
            })
            .rank(1, |r| (0..messages).fold(r, |r, _| r.at(1..2).send(0, 8)));
        assert_kinds(trace, &[]);
    }
}

#[test]
fn a_message_from_before_a_checkpoint_neither_makes_nor_hides_a_deadlock() {
    let hangs = |old_tag: i32, awaited_tag: i32, bytes: u64| {
        let trace = TraceBuilder::ranks(2).each(|rank, r| {
            if rank == 1 {
                r.at(1..2).tag(old_tag).send(0, bytes);
            }
            r.checkpoint().tag(0);
            for round in 0..6000 {
                r.at(10 + round..11 + round).send(1 - rank, 8).recv(1 - rank, 8);
            }
            stuck(r.tag(awaited_tag)).recv(1 - rank, bytes)
        });
        job_with(trace).ask("watch", &[])["hangs"] == true
    };
    assert!(!hangs(1, 1, 1 << 30), "the old message may still be on its way");
    assert!(hangs(1, 0, 8), "the old message is not one of the later ones");
}

#[test]
fn collectives_on_two_communicators_in_two_orders_rely_on_not_synchronising() {
    let trace = |second_differs: bool| {
        TraceBuilder::ranks(2).each(|rank, r| {
            let mut comms = [CommId::WORLD, CommId(3)];
            comms.rotate_left(usize::from(second_differs && rank == 1));
            r.at(1..2).split(CommId(3), 0..2);
            for comm in comms {
                _ = r.on(comm).line(comm.0).at(3..4).bcast(0, 8);
            }
            r
        })
    };
    assert_kinds(trace(true), &["synchronisation_deadlock", "communicator_leak"]);
    assert_kinds(trace(false), &["communicator_leak"]);
}

#[test]
fn collectives_out_of_step_are_one_finding_however_many_follow() {
    let trace = TraceBuilder::ranks(4).each(|rank, r| {
        if rank != 2 {
            r.line(5).at(1..2).reduce(0, 8);
        }
        r.line(6).at(3..4).bcast(1, 8).line(7).at(5..6).allreduce(8)
    });
    assert_kinds(trace, &["collective_mismatch"]);
}

#[test]
fn a_mismatch_is_followed_back_to_a_call_that_was_left_out_and_not_to_a_roots_own_branch() {
    let first_lines = |left_out: Option<u64>| {
        let trace = TraceBuilder::ranks(2).each(|rank, r| {
            for step in 0..10 {
                let (root, start) = (step as u32 % 2, 10 * step + 1);
                r.line(if rank == root { 3 } else { 4 }).at(start..start + 1).bcast(root, 8);
            }
            for step in 0..left_out.map_or(0, |_| 10) {
                let start = 10 * step + 200;
                if rank == 0 || Some(step) != left_out {
                    r.line(5).at(start..start + 1).allreduce(8);
                }
                r.line(6).at(start + 2..start + 3).allreduce(8);
            }
            match (rank, left_out) {
                (0, None) => r.line(7).at(500..501).allreduce(8),
                _ => r.line(8).at(500..501).barrier(),
            }
        });
        let finding = assert_kinds(trace, &["collective_mismatch"]);
        [0, 1].map(|at| finding["calls"][at]["line"].as_u64().unwrap())
    };
    assert_eq!([first_lines(Some(3)), first_lines(None)], [[5, 6], [7, 8]]);
}

#[test]
fn the_tree_of_many_ranks_has_the_odd_one_first() {
    let trace = TraceBuilder::ranks(MANY).each(|rank, r| match rank {
        17 => stuck(r.stack(&["main", "solve", "halo"], RegionId::NONE)).recv(0, 8),
        _ => stuck(r.stack(&["main", "solve", "sum"], RegionId::NONE)).barrier(),
    });
    let shown = job_with(trace).tool(&["check"]).stdout;
    let tree =
        shown.lines().skip_while(|line| !line.contains("Stack")).skip(1).take_while(|line| !line.is_empty());
    let rows: Vec<_> = tree
        .map(|row| row.split_whitespace().filter(|word| !word.contains(':')).collect::<Vec<_>>().join(" "))
        .collect();
    let expected =
        ["0-999 main", "solve", "17 +- halo", "| MPI_Recv dead", "0-16,18-999 +- sum", "MPI_Barrier dead"];
    assert_eq!(rows, expected, "{shown}");
}

#[test]
fn an_epoch_waits_only_for_the_ranks_that_have_not_done_their_part() {
    let hangs = |has_posted: bool| {
        let sync =
            |kind, peer| [Action::Sync { window: CommId::WORLD, kind, peers: Peers::one(CommRank(peer)) }];
        let trace = TraceBuilder::ranks(2)
            .rank(0, |r| {
                r.at(1..2).call(Function::Win_start, &sync(SyncKind::Start, 1));
                stuck(r).call(Function::Win_complete, &sync(SyncKind::Complete, 1))
            })
            .rank(1, |r| match has_posted {
                true => {
                    r.at(1..2).call(Function::Win_post, &sync(SyncKind::Post, 0));
                    stuck(r).call(Function::Win_wait, &sync(SyncKind::Wait, 0))
                }
                false => stuck(r).recv(0, 8),
            });
        job_with(trace).ask("watch", &[])["hangs"] == true
    };
    assert_eq!([hangs(false), hangs(true)], [true, false], "a long transfer is no deadlock");
}

#[test]
fn all_that_is_left_unchecked_is_listed() {
    let trace = TraceBuilder::ranks(3)
        .rank(0, |r| r.at(1..2).pcontrol(0).at(3..4).pcontrol(1))
        .rank(1, |r| stuck(r).recv(2, 8));
    let reasons = job_with(trace).ask("check", &[])["not_checked"].to_string();
    for words in ["not in the trace", "without a trace", "other nodes", "have not finished", "MPITRACE_CHECK"]
    {
        assert!(reasons.contains(words), "{reasons}");
    }
}

#[test]
fn one_odd_amount_among_many_is_found() {
    let gather = |rank, r: &mut RankBuilder| {
        r.at(1..2).collective(
            Function::Gather,
            CollectiveKind::AllToOne,
            Some(3),
            if rank == 41 { 4 } else { 8 },
        );
    };
    let trace = TraceBuilder::ranks(50).each(|rank, r| {
        gather(rank, r);
        r
    });
    let finding = assert_kinds(trace, &["collective_mismatch"]);
    assert!(text(&finding, "message").contains("rank 41 gives 4 bytes to rank 3"), "{finding}");
}

#[test]
fn a_rank_without_a_file_is_blamed_for_nothing() {
    let trace = TraceBuilder::ranks(3)
        .rank(0, |r| stuck(r.at(1..2).send(2, 8)).recv(2, 8))
        .rank(1, |r| stuck(r).recv(0, 8));
    assert_kinds(trace, &["unexplained_end"]);
}

#[test]
fn a_trace_that_keeps_only_its_end_shows_a_hang_and_no_false_finding() {
    let trace = |hangs: bool| {
        TraceBuilder::ranks(2).each(|rank, r| {
            r.header.retention = Retention::Recent(Nanos(SECOND));
            r.at(1..2).tag(5).irecv(1 - rank, 8).tag(0);
            for second in 1..20 {
                let start = second * SECOND;
                r.at(start..start + 1).sendrecv(1 - rank, 1 - rank, 8).barrier().checkpoint();
            }
            r.at(20 * SECOND..30 * SECOND).tag(5);
            if hangs { r.stuck().wait(0) } else { r.send(1 - rank, 8).wait(0) }
        })
    };
    let answer = job_with(trace(false)).ask("check", &[]);
    assert!(
        list(&answer["findings"]).is_empty()
            && answer["not_checked"][0].to_string().contains("not in the trace"),
        "{answer}"
    );
    let finding = assert_kinds(trace(true), &["deadlock"]);
    assert!(
        text(&finding["calls"][0], "arguments").starts_with("for MPI_Irecv from rank 1, tag 5"),
        "{finding}"
    );
}

#[test]
fn a_wait_for_a_send_that_the_checkpoint_only_counts_is_a_deadlock() {
    let sends = 3 * OlderSends::LISTED;
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| {
            r.line(1).at(1..2).tag(7).isend(1, 1 << 20).tag(0);
            (0..sends).for_each(|_| _ = r.line(2).at(2..2).isend(1, 4));
            r.checkpoint();
            (0..sends).for_each(|_| _ = r.line(3).at(3..3).on(CommId::SELF).barrier());
            stuck(r.line(4)).wait(0)
        })
        .rank(1, |r| {
            (0..sends).for_each(|_| _ = r.line(5).at(2..2).recv(0, 4));
            stuck(r.line(6)).barrier()
        });
    assert_kinds(trace, &["deadlock"]);
}
