//! Traces that lack ranks, ends, beginnings or pieces.

use trace_format::builder::RankBuilder;
use trace_load::{Choice, Run};

use super::*;

#[test]
fn missing_rank_is_counted_and_the_others_still_match() {
    let trace = TraceBuilder::ranks(3)
        .rank(0, |r| r.at(1..2).recv(2, 8).at(3..9).barrier())
        .rank(1, |r| r.at(5..9).barrier());
    let mut lister = Lister::default();
    let tally = replay(&synthetic(trace), &mut lister);
    lister.pairs.sort();
    assert_eq!(
        lister.pairs,
        [((0, 1), Err(Reason::MissingRank)), ((0, 3), Ok((1, 5))), ((1, 5), Ok((1, 5)))]
    );
    assert_eq!(
        tally,
        Tally { partial_collectives: 1, unknown: [(Reason::MissingRank, 1)].into(), ..Tally::default() }
    );
}

#[test]
fn killed_rank_matches_up_to_the_call_that_it_was_in() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.at(1..9).stuck().send(1, 8))
        .rank(1, |r| r.at(2..3).recv(0, 8).at(4..5).recv(0, 8).at(6..7).bcast(0, 8));
    let cut = Err(Reason::CutShort);
    assert_eq!(pairs(trace), [((1, 2), Ok((0, 1))), ((1, 4), cut), ((1, 6), cut)]);
}

#[test]
fn skipped_calls_take_their_turns() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| {
            r.at(5..5).skipped(trace_format::Operation::Send, 1, 2).skipped(
                trace_format::Operation::Collective,
                0,
                1,
            );
            r.at(6..7).send(1, 8).at(20..22).barrier()
        })
        .rank(1, |r| {
            r.at(1..1).skipped(trace_format::Operation::Receive, 0, 1).at(2..3).recv(0, 8).at(3..4).barrier();
            r.at(5..8).recv(0, 8).at(9..22).barrier()
        });
    let found = pairs(trace);
    assert_eq!(found[1], ((1, 2), Err(Reason::Skipped)));
    assert_eq!(found[3..], [((1, 5), Ok((0, 6))), ((1, 9), Ok((0, 20)))]);
}

/// A ring that exchanges with changing tags, whose ranks write checkpoints in different rounds.
fn halo(rank: u32, r: &mut RankBuilder) -> &mut RankBuilder {
    for round in 0..12 {
        let (time, first) = (100 * u64::from(round), r.requests());
        r.tag(round as i32 % 3).at(time + 1..time + 2).irecv((rank + 2) % 3, 8);
        if round == 4 + rank {
            r.checkpoint();
        }
        r.at(time + 3..time + 4).isend((rank + 1) % 3, 8).at(time + 5..time + 9).waitall(first..first + 2);
        r.at(time + 10 + u64::from(rank)..time + 20).allreduce(8).flush();
    }
    r
}

fn known_from(pairs: &Pairs, time: u64) -> Pairs {
    pairs.iter().filter(|(own, partner)| own.1 >= time && partner.is_ok()).copied().collect()
}

#[test]
fn halo_from_checkpoints_has_the_same_later_pairs() {
    let run = synthetic(TraceBuilder::ranks(3).each(halo));
    let (all, later) = (pairs_of(&Plan::new(&run)), pairs_of(&Plan::from_checkpoints(&run, |_| Some(0))));
    assert_eq!(known_from(&later, 700), known_from(&all, 700));
    assert_eq!(known_from(&later, 700).len(), 5 * 3 * 2);
}

#[test]
fn equal_counts_at_the_checkpoints_do_not_mislead() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| {
            r.tag(1).at(1..2).send(1, 8).checkpoint().tag(2).at(3..4).send(1, 8).tag(1).at(5..6).send(1, 8)
        })
        .rank(1, |r| {
            r.tag(2).at(7..8).recv(0, 8).checkpoint().tag(1).at(9..10).recv(0, 8).at(11..12).recv(0, 8)
        });
    let later = pairs_of(&Plan::from_checkpoints(&synthetic(trace), |_| Some(0)));
    assert_eq!(later, [((1, 9), Err(Reason::Skipped)), ((1, 11), Ok((0, 5)))]);
}

#[test]
fn checkpoint_settles_nothing_where_a_message_was_never_received() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.at(1..2).send(1, 8).checkpoint().at(3..4).send(1, 8))
        .rank(1, |r| r.at(1..2).call(Function::Pcontrol, &[]).checkpoint().at(5..6).recv(0, 8));
    assert_eq!(
        pairs_of(&Plan::from_checkpoints(&synthetic(trace), |_| Some(0))),
        [((1, 5), Err(Reason::Gap))]
    );
}

#[test]
fn damage_anywhere_gives_no_wrong_pair_and_ends_at_a_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let files = TraceBuilder::ranks(3).each(halo).write(folder.path()).unwrap();
    let read = || Run::open(folder.path(), &Choice::default()).map(|run| pairs_of(&Plan::new(&run)));
    let (all, sound) = (read().unwrap(), std::fs::read(&files[1]).unwrap());
    let mut recovered = 0;
    for offset in (0..sound.len()).step_by(61) {
        let mut bytes = sound.clone();
        bytes[offset] ^= 0x55;
        std::fs::write(&files[1], bytes).unwrap();
        let found = read().unwrap();
        // A collective that lacks a member has another last one.
        let wrong = found.iter().find(|pair| pair.0.1 % 100 == 1 && pair.1.is_ok() && !all.contains(pair));
        assert_eq!(wrong, None, "offset {offset}");
        recovered += usize::from(found != all && known_from(&found, 600) == known_from(&all, 600));
    }
    assert!(recovered >= 5, "{recovered}");
}
