//! MPI's rules of matching.

use trace_format::builder::{RankBuilder, ReceiveFrom::Any};

use super::*;

#[test]
fn tags_let_messages_overtake_and_equal_tags_do_not() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.tag(1).at(1..2).send(1, 8).at(3..4).send(1, 8).tag(2).at(5..6).send(1, 8))
        .rank(1, |r| r.tag(2).at(10..11).recv(0, 8).tag(1).at(12..13).recv(0, 8).at(14..15).recv(0, 8));
    assert_eq!(pairs(trace), [((1, 10), Ok((0, 5))), ((1, 12), Ok((0, 1))), ((1, 14), Ok((0, 3)))]);
}

#[test]
fn receives_match_in_the_order_of_posting_and_not_of_completion() {
    for flush in [false, true] {
        let trace =
            TraceBuilder::ranks(2).rank(0, |r| r.at(1..2).send(1, 8).at(3..4).send(1, 8)).rank(1, |r| {
                r.at(10..11).irecv(Any(0), 8).at(12..13).recv(0, 8);
                if flush { r.flush() } else { r }.at(14..15).wait(0)
            });
        assert_eq!(pairs(trace), [((1, 10), Ok((0, 1))), ((1, 12), Ok((0, 3)))]);
    }
}

#[test]
fn communicators_keep_messages_apart_and_have_their_own_ranks() {
    let (zero, one) = (CommId(3), CommId(7));
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.split(zero, [1, 0]).at(1..2).send(1, 8).on(zero).at(3..4).send(0, 8))
        .rank(1, |r| r.split(one, [1, 0]).on(one).at(5..6).recv(1, 8).on(CommId::WORLD).at(7..8).recv(0, 8));
    assert_eq!(pairs(trace)[2..], [((1, 5), Ok((0, 3))), ((1, 7), Ok((0, 1)))]);
}

#[test]
fn cancelled_operations_take_no_turn() {
    fn cancel(r: &mut RankBuilder) -> &mut RankBuilder {
        r.at(3..4).settle(Function::Wait, Verb::Cancelled, [0])
    }
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| cancel(r.at(1..2).isend(1, 8)).at(5..6).send(1, 8))
        .rank(1, |r| cancel(r.at(1..2).irecv(0, 8).flush()).at(7..8).recv(0, 8));
    assert_eq!(pairs(trace), [((1, 1), Err(Reason::Cancelled)), ((1, 7), Ok((0, 5)))]);
}

#[test]
fn probe_sees_the_first_message_that_no_earlier_receive_takes() {
    let trace = TraceBuilder::ranks(2)
        .rank(1, |r| r.at(3..4).send(0, 8).at(5..6).send(0, 8))
        .rank(0, |r| r.at(1..2).irecv(1, 8).at(2..7).probe(Any(1), 8).at(8..9).recv(1, 8).at(10..11).wait(0));
    assert_eq!(pairs(trace), [((0, 1), Ok((1, 3))), ((0, 2), Ok((1, 5))), ((0, 8), Ok((1, 5)))]);
}

#[test]
fn partitioned_send_has_its_own_channel_and_begins_with_its_last_partition() {
    let part = |r: &RankBuilder, peer| Transfer {
        message: r.message(peer, 8),
        mode: Mode::Partitioned,
        pending: true,
        channel: 1,
    };
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| {
            let send = Action::Send(part(r, 1));
            r.at(1..2).call(Function::Start, &[send]).at(3..4).settle(Function::Pready, Verb::Partition, [0]);
            r.at(5..6).settle(Function::Pready, Verb::Partition, [0]).at(7..8).wait(0).at(9..10).send(1, 8)
        })
        .rank(1, |r| {
            let receive = Action::Receive(part(r, 0));
            r.at(1..2).irecv(0, 8).at(3..4).call(Function::Start, &[receive]).at(5..11).waitall(0..2)
        });
    assert_eq!(pairs(trace), [((1, 1), Ok((0, 9))), ((1, 3), Ok((0, 5)))]);
}

#[test]
fn root_of_a_broadcast_holds_nobody_but_those_who_need_it() {
    // Rank 2 can join only after rank 1 has left.
    let trace = TraceBuilder::ranks(3)
        .rank(0, |r| r.at(5..6).bcast(0, 8))
        .rank(1, |r| r.at(1..7).bcast(0, 8).at(8..9).send(2, 8))
        .rank(2, |r| r.at(1..10).recv(1, 8).at(11..12).bcast(0, 8));
    assert_eq!(pairs(trace), [((1, 1), Ok((0, 5))), ((2, 1), Ok((1, 8))), ((2, 11), Ok((0, 5)))]);
}

#[test]
fn one_thread_waiting_does_not_hold_up_another() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.at(1..20).recv(1, 8).thread(1).at(5..6).send(1, 8))
        .rank(1, |r| r.at(1..7).recv(0, 8).at(8..9).send(0, 8));
    assert_eq!(pairs(trace), [((0, 1), Ok((1, 8))), ((1, 1), Ok((0, 5)))]);
}

#[test]
fn sends_that_race_on_two_threads_are_ambiguous_and_later_ones_are_not() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.at(1..5).send(1, 8).thread(1).at(2..4).send(1, 8).at(5..6).send(1, 8))
        .rank(1, |r| r.at(10..11).recv(0, 8).at(12..13).recv(0, 8).at(14..15).recv(0, 8));
    let ambiguous = Err(Reason::Ambiguous);
    assert_eq!(pairs(trace), [((1, 10), ambiguous), ((1, 12), ambiguous), ((1, 14), Ok((0, 5)))]);
}

#[test]
fn wildcard_that_never_ends_casts_doubt_only_on_what_it_could_have_taken() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.at(1..2).send(1, 8).at(3..4).send(1, 8).tag(1).at(5..6).send(1, 8))
        .rank(1, |r| r.at(10..11).irecv(Any(0), 8).at(12..13).recv(0, 8).tag(1).at(14..15).recv(0, 8));
    assert_eq!(pairs(trace), [((1, 12), Err(Reason::Ambiguous)), ((1, 14), Ok((0, 5)))]);
}

#[test]
fn rank_that_never_waits_does_not_fill_the_memory() {
    const SENDS: u64 = 30_000;
    let trace = TraceBuilder::ranks(3).each(|rank, r| {
        for time in (0..SENDS).map(|round| round * 10) {
            match rank {
                0 => r.at(time..time + 1).send(1, 8),
                1 => r.at(time + 2..time + 3).recv(0, 8).at(time + 4..time + 6).sendrecv(2, 2, 8),
                _ => r.at(time + 4..time + 6).sendrecv(1, 1, 8),
            };
        }
        r
    });
    let mut lister = Lister::default();
    assert_eq!(replay(&synthetic(trace), &mut lister).messages, 3 * SENDS);
    assert!(lister.most_in_flight < 4_000, "{} operations in flight", lister.most_in_flight);
}
