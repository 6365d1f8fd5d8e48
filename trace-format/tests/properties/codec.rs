//! What is written is read back: actions as words, members as strides, and events as blocks.

use std::collections::BTreeMap;

use fastrand::Rng;
use trace_format::builder::RankBuilder;
use trace_format::*;

use crate::books::{Books, Entry, assert_same, requests_started, sound_books};
use crate::for_each_seed;
use crate::random::{self, number, pick};

#[test]
fn actions_come_back_from_their_words() {
    for_each_seed(500, |random| {
        let (actions, mut words) = (random::actions(random, 200), vec![0]);
        actions.iter().for_each(|action| action.encode(&mut words));
        assert_eq!(Vec::from_iter(Action::all_of(&words)), actions);
    });
}

#[test]
fn members_come_back_from_their_strides() {
    for_each_seed(300, |random| {
        let mut ranks = Vec::new();
        for _ in 0..random.usize(..6) {
            let (first, step) = (random.i32(-3..50), random.i32(-3..4));
            ranks.extend((0..random.i32(1..9)).map(|n| u32::try_from(first + n * step).ok().map(WorldRank)));
        }
        let members = Members::from_iter(ranks.iter().copied());
        assert_eq!(Vec::from_iter(members.iter()), ranks);
        assert_eq!(members.has_outsiders(), ranks.contains(&None));
        for rank in (0..80).map(WorldRank) {
            let position = ranks.iter().position(|&member| member == Some(rank));
            assert_eq!(members.position(rank), position.map(|at| CommRank(at as u32)));
        }
    });
}

/// Writes `events` events with up to `shapes` different shapes and times of up to `bits` bits.
fn round_trip(random: &mut Rng, events: usize, shapes: usize, bits: u32) {
    let shapes = Vec::from_iter((0..shapes).map(|_| (random::function(random), random::actions(random, 50))));
    let (mut rank, mut books) = (RankBuilder::new(0, 1), Books::new());
    let (mut numbers, mut now) = (BTreeMap::<ThreadId, (u64, u64)>::new(), 0u64);
    let (threads, flushes) = (random.u32(1..4), random.usize(..5));
    for _ in 0..events {
        let (function, mut actions) = shapes[random.usize(..shapes.len())].clone();
        let (thread, depth) = (ThreadId(random.u32(..threads)), pick(random, &[0, 0, 0, 0, 0, 1, 255]));
        // A call that had others inside it began before they ended.
        let gap = number(random, bits);
        let start = if random.u8(..10) == 0 { now.saturating_sub(gap) } else { (now + gap) % (1 << 61) };
        now = start + number(random, bits);
        let (mut head, mut span) =
            (Head::new(function, SiteId::NONE, depth), Span::call(Ticks(start), Ticks(now)));
        if random.u8(..10) == 0 {
            actions.retain(|action| !matches!(action, Action::Request(_)) && action.started().is_none());
            (span.calls, span.time) = (number(random, 64).max(1), Ticks(random.u64(..=span.time.0)));
            head.0 |= Head::FAILED_POLL;
            rank.polls(span.calls, span.time.0);
        }
        rank.thread(thread.0).depth(depth).at(start..now).call(function, &actions);
        let (event, request) = numbers.entry(thread).or_default();
        let started = requests_started(&actions);
        books.insert((thread, *event), Entry { head, actions, span, next_request: *request });
        (*event, *request) = (*event + 1, *request + started);
        if random.usize(..events) < flushes {
            rank.flush();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let trace = RankTrace::open(&rank.write(folder.path()).unwrap()).unwrap();
    assert_same(&sound_books(&trace), &books);
    for BlockRef { summary, .. } in &trace.blocks {
        let within =
            books.range((summary.thread, summary.first_event)..(summary.thread, summary.end_event()));
        assert_eq!(within.clone().map(|(_, entry)| entry.span.start).min(), Some(summary.start));
        assert_eq!(within.map(|(_, entry)| entry.span.end).max(), Some(summary.end));
    }
}

#[test]
fn events_come_back_from_their_blocks() {
    for_each_seed(60, |random| {
        let (events, shapes) = (pick(random, &[1, 2, 30, 600]), pick(random, &[1, 3, 300]));
        let bits = pick(random, &[6, 14, 24, 25, 61]);
        round_trip(random, events, shapes, bits);
    });
}

#[test]
fn so_do_full_blocks_with_thousands_of_shapes() {
    for_each_seed(1, |random| round_trip(random, 20_000, 5000, 24));
}
