//! A checkpoint equals the sum, one event at a time, of the events before it.

use std::collections::BTreeSet;

use fastrand::Rng;
use trace_format::builder::RankBuilder;
use trace_format::sums::checkpoint::{Checkpoint, OlderSends, OpenRequest};
use trace_format::*;

use crate::books::{Books, Entry, sound_books};
use crate::for_each_seed;
use crate::random::pick;

/// A rank whose threads start requests, and end their own and each other's in any order.
fn history(random: &mut Rng) -> RankBuilder {
    let (mut rank, mut active) = (RankBuilder::new(0, 4), Vec::new());
    let (mut comms, mut made) = (vec![CommId::WORLD], 2);
    let (threads, flush_every) = (random.u32(1..4), pick(random, &[3, 30, 1000]));
    for time in 0..pick(random, &[10, 100, 500]) {
        let (peer, bytes, comm, before) =
            (random.u32(..4), random.u64(..3), pick(random, &comms), rank.requests());
        rank.thread(random.u32(..threads)).at(time..time + 1).line(random.u32(..2));
        rank.on(comm).tag(random.i32(..3).max(0));
        match random.u8(..16) {
            0 => rank.send(peer, bytes),
            1 => rank.sendrecv(peer, 3 - peer, bytes),
            2..4 => rank.isend(peer, bytes),
            4..6 => rank.irecv(peer, bytes),
            6 => rank.allreduce(bytes),
            7 => rank.collective(Function::Ibcast, CollectiveKind::OneToAll, Some(peer), bytes),
            8 => {
                let message = rank.message(peer, bytes);
                let both = Transfer { message, mode: Mode::Standard, pending: true, channel: 0 };
                rank.call(Function::Isendrecv, &[Action::Send(both), Action::Receive(both)])
            }
            9 => {
                let left_out = pick(random, &[Operation::Send, Operation::Receive, Operation::Collective]);
                rank.skipped(left_out, peer, random.i32(1..9))
            }
            10 if comm == CommId::WORLD => {
                made += 1;
                comms.push(CommId(made));
                rank.split(CommId(made), 0..4)
            }
            10 => {
                comms.retain(|&living| living != comm);
                let free = Action::Free { kind: HandleKind::Communicator, comm, made_at: SiteId(1) };
                rank.call(Function::Comm_free, &[free])
            }
            11 => rank.settle(Function::Cancel, Verb::Cancelling, active.first().copied()),
            _ => {
                random.shuffle(&mut active);
                let ended = active.split_off(active.len().saturating_sub(random.usize(1..4)));
                let verb = pick(random, &[Verb::Completed, Verb::Cancelled, Verb::Failed, Verb::Freed]);
                rank.settle(Function::Waitall, verb, ended)
            }
        };
        active.extend(before..rank.requests());
        match random.u32(..2 * flush_every) {
            0 => _ = rank.flush(),
            1 => _ = rank.checkpoint(),
            _ => {}
        }
    }
    rank.checkpoint();
    rank
}

/// The sum of some events, with no regard for speed.
#[derive(Default)]
struct Sum {
    checkpoint: Checkpoint,
    ended: BTreeSet<RequestId>,
    freed: BTreeSet<CommId>,
}

impl Sum {
    fn count(&mut self, operation: Operation, Message { comm, peer, .. }: Message, more: i64) {
        let counts = self.checkpoint.comms.entry(comm).or_default();
        match (operation, peer) {
            (Operation::Send, Peer::Rank(peer)) => *counts.sent.entry(peer).or_default() += more,
            (Operation::Receive, Peer::Rank(peer)) => *counts.received.entry(peer).or_default() += more,
            _ => *counts.collectives.entry(0).or_default() += more as u64,
        }
    }

    fn add(&mut self, thread: ThreadId, event: u64, entry: &Entry) {
        let Shape { function, site, .. } = entry.head.with(&[]);
        self.checkpoint.at = self.checkpoint.at.max(entry.span.end);
        self.checkpoint.next_events.insert(thread, event + 1);
        let starts = entry.actions.iter().filter(|action| action.started().is_some());
        for (number, start) in (entry.next_request..).zip(starts) {
            let actions = if function == Function::Ibcast { entry.actions.clone() } else { vec![*start] };
            let request = OpenRequest { event, function, site, actions };
            self.checkpoint.open.insert(RequestId { thread, number }, request);
        }
        for &action in &entry.actions {
            match action {
                Action::Send(send) => self.count(Operation::Send, send.message, 1),
                Action::Received(message) => self.count(Operation::Receive, message, 1),
                Action::Collective(entered) => {
                    self.count(Operation::Collective, Message::on(entered.comm), 1)
                }
                Action::Skipped(Skipped { operation, comm, peer, count, .. }) => {
                    self.count(operation, Message { peer, ..Message::on(comm) }, count.into());
                }
                Action::Make { kind, .. } => *self.checkpoint.handles.entry((kind, site)).or_default() += 1,
                Action::Free { kind, comm, made_at } => {
                    *self.checkpoint.handles.entry((kind, made_at)).or_default() -= 1;
                    self.freed.insert(comm);
                }
                Action::Request(Request { verb, request, operation, message, .. }) if verb.ends() => {
                    self.ended.extend(request.resolve(thread, entry.next_request));
                    match (operation, verb) {
                        (Operation::Send, Verb::Cancelled) => self.count(operation, message, -1),
                        (Operation::Receive, Verb::Completed | Verb::Failed) => {
                            self.count(operation, message, 1)
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
    }
}

fn assert_is_the_sum(checkpoint: &Checkpoint, books: &Books) {
    let mut sum = Sum::default();
    for (&(thread, event), entry) in books {
        if checkpoint.next_events.get(&thread).is_some_and(|&next| event < next) {
            sum.add(thread, event, entry);
        }
    }
    let Sum { checkpoint: mut expected, ended, freed } = sum;
    expected.ended_early = ended.into_iter().filter(|id| expected.open.remove(id).is_none()).collect();
    expected.comms.retain(|comm, _| !freed.contains(comm));
    assert_eq!(*checkpoint, Checkpoint { freed: checkpoint.freed.clone(), ..expected });
    assert_eq!(BTreeSet::from_iter((0..100).map(CommId).filter(|&comm| checkpoint.is_freed(comm))), freed);
}

#[test]
fn a_checkpoint_is_the_sum_of_the_events_before_it() {
    for_each_seed(60, |random| {
        let folder = tempfile::tempdir().unwrap();
        let trace = RankTrace::open(&history(random).write(folder.path()).unwrap()).unwrap();
        let books = sound_books(&trace);
        for place in &trace.checkpoints {
            let checkpoint = trace.read_checkpoint(place).unwrap();
            assert_is_the_sum(&checkpoint, &books);
            assert_eq!((place.at, place.events), (checkpoint.at, checkpoint.next_events.values().sum()));
        }
        assert_eq!(trace.checkpoints.last().unwrap().events, books.len() as u64);
    });
}

#[test]
fn older_open_sends_are_counted_until_they_end() {
    const SENDS: usize = 3 * OlderSends::LISTED;
    for flush_every in [1000, SENDS] {
        let mut rank = RankBuilder::new(0, 2);
        rank.line(1).at(0..1).irecv(1, 4);
        for send in 1..=SENDS {
            rank.line(2 + send as u32 % 2).at(1..1).isend(1, 4);
            if send % flush_every == 0 {
                rank.flush();
            }
        }
        rank.checkpoint().line(4).at(2..3).waitall(1..=100).checkpoint();
        rank.thread(1).at(3..4).waitall(101..=200).checkpoint();
        rank.thread(0).at(4..5).waitall((201..=SENDS).chain([0])).checkpoint();

        let folder = tempfile::tempdir().unwrap();
        let trace = RankTrace::open(&rank.write(folder.path()).unwrap()).unwrap();
        let sizes = Vec::from_iter(trace.checkpoints.iter().map(|place| {
            let Checkpoint { open, older_sends, ended_early, .. } = trace.read_checkpoint(place).unwrap();
            assert!(ended_early.is_empty());
            (open.len(), Vec::from_iter(older_sends.counts.into_values()))
        }));
        let (listed, each) = (OlderSends::LISTED + 1, OlderSends::LISTED as u64);
        let left = [0, 50, 100].map(|ended| (listed, vec![each - ended; 2]));
        assert_eq!(sizes[..4], [&left[..], &[(0, Vec::new())]].concat());
    }
}
