//! Where one rank's operations stand: a checkpoint, and the events since. Older events are not read.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use trace_format::file::CheckpointRef;
use trace_format::sums::checkpoint::Checkpoint;
use trace_format::*;
use trace_load::{Item, Rank};

use super::epochs::Epochs;
use crate::call_ref::CallRef;

/// How many of the last collectives on a communicator are kept, to be compared with the others'.
const COLLECTIVES: usize = 4;
/// The fewest events that are read, so that messages and collectives from before a hang are in view.
const TAIL: u64 = 10_000;
/// The time over which rates are taken.
const RECENT: Nanos = Nanos(3_000_000_000);

/// A communicator and a peer on it.
pub(super) type Partner = (CommId, CommRank);

/// A count at the checkpoint, and now.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Count {
    pub before: i64,
    pub now: i64,
}

/// Failed polls from one site that are still going on.
pub(super) struct Polls {
    pub call: CallRef,
    pub calls: u64,
    pub time: Nanos,
    /// What they look for. None where that is not known.
    pub wanted: Vec<CallRef>,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// Whether the counts are exact.
    pub sound: bool,
    pub open: FxHashMap<RequestId, CallRef>,
    /// The place of each open collective among those of its communicator, if the tail has its start.
    pub numbers: FxHashMap<(ThreadId, Nanos, CommId, u16), u64>,
    pub sent: FxHashMap<Partner, Count>,
    pub received: FxHashMap<Partner, Count>,
    /// How many collectives it has entered, and the last few.
    pub collectives: FxHashMap<(CommId, u16), (u64, VecDeque<CallRef>)>,
    pub last: Option<CallRef>,
    /// When any of its threads last returned from a call other than a failed poll.
    pub last_return: Nanos,
    /// The longest time from one such return to the next.
    pub longest_pause: Nanos,
    pub polls: Vec<Polls>,
    pub epochs: Epochs,
    /// Calls and bytes sent per second, lately.
    pub rates: (f64, f64),
    start: BTreeMap<ThreadId, u64>,
    /// Only its freed communicators, its older sends and the requests that ended early.
    past: Checkpoint,
}

/// The message that an action sends (`Out`) or has received (`In`), with how many times.
pub(super) fn movement(action: &Action) -> Option<(Direction, &Message, i64)> {
    match action {
        Action::Send(send) => Some((Direction::Out, &send.message, 1)),
        Action::Received(message) => Some((Direction::In, message, 1)),
        Action::Request(news) if news.request != RequestRef::Unrecorded => {
            match (news.operation, news.verb) {
                (Operation::Send, Verb::Cancelled) => Some((Direction::Out, &news.message, -1)),
                (Operation::Receive, Verb::Completed | Verb::Failed) => {
                    Some((Direction::In, &news.message, 1))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// The checkpoints after which all events are kept.
pub(super) fn usable_checkpoints(rank: &Rank) -> &[CheckpointRef] {
    let (checkpoints, dropped) = (&rank.trace.checkpoints, rank.trace.header.dropped.count());
    &checkpoints[checkpoints.partition_point(|checkpoint| checkpoint.events < dropped)..]
}

/// The last checkpoint that leaves enough events to read, or else the first from which all are kept.
fn starting_point(rank: &Rank) -> Option<&CheckpointRef> {
    let (usable, dropped) = (usable_checkpoints(rank), rank.trace.header.dropped.count());
    let events = dropped.saturating_add(rank.event_count());
    let with_tail = usable.iter().rfind(|checkpoint| events.saturating_sub(checkpoint.events) >= TAIL);
    with_tail.or(usable.first().filter(|_| dropped > 0))
}

impl Ledger {
    pub fn of(rank: &Rank, now: Nanos) -> Self {
        let mut ledger = Self { sound: !rank.is_partial(), ..Self::default() };
        let mut since = rank.run_time().start.max(now - RECENT);
        if let Some(checkpoint) = starting_point(rank).and_then(|checkpoint| rank.read_checkpoint(checkpoint))
        {
            since = since.max(rank.timebase.time(checkpoint.at));
            ledger.last_return = rank.timebase.time(checkpoint.at);
            ledger.resume(rank, checkpoint);
        }
        ledger.last_return = ledger.last_return.max(rank.run_time().start);
        let (mut stream, mut calls, mut bytes) = (rank.stream_from(&ledger.start), 0u64, Bytes(0));
        while let Some(item) = stream.next() {
            let Item::Event(event) = item else {
                ledger.sound = false;
                continue;
            };
            let sent = ledger.add(rank, &event);
            if event.shape.function.is_mpi() && !event.shape.failed_poll {
                ledger.longest_pause = ledger.longest_pause.max(event.end - ledger.last_return);
                ledger.last_return = ledger.last_return.max(event.end);
                event.shape.actions.iter().for_each(|action| ledger.epochs.add(rank, action));
                if event.end >= since {
                    (calls, bytes) = (calls + 1, bytes + sent);
                }
            }
        }
        rank.open_calls().for_each(|event| _ = ledger.add(rank, &event));
        let seconds = (now - since).0.max(1) as f64 / 1e9;
        ledger.rates = (calls as f64 / seconds, bytes.0 as f64 / seconds);
        ledger.sound &= rank.problems().is_empty();
        ledger
    }

    /// Whether it has seen every call of the rank.
    pub fn is_whole(&self) -> bool {
        self.sound && self.start.is_empty()
    }

    fn resume(&mut self, rank: &Rank, checkpoint: Checkpoint) {
        for (id, open) in checkpoint.open {
            let call = CallRef::timeless(rank, open.function, open.site, open.actions.first().copied());
            self.open.insert(id, CallRef { thread: id.thread, ..call });
        }
        for (comm, counts) in checkpoint.comms {
            let count = |(peer, count): (CommRank, i64)| ((comm, peer), Count { before: count, now: count });
            self.sent.extend(counts.sent.into_iter().map(count));
            self.received.extend(counts.received.into_iter().map(count));
            self.collectives.extend(
                counts.collectives.into_iter().map(|(channel, n)| ((comm, channel), (n, VecDeque::new()))),
            );
        }
        let Checkpoint { next_events, freed, older_sends, ended_early, .. } = checkpoint;
        self.start = next_events;
        self.past = Checkpoint { freed, older_sends, ended_early, ..Checkpoint::default() };
    }

    /// Takes in an event, and gives the bytes that it sends.
    fn add(&mut self, rank: &Rank, event: &Event<'_>) -> Bytes {
        let mut bytes = Bytes(0);
        if event.shape.failed_poll {
            self.add_polls(rank, event);
        }
        for (action, started) in event.actions() {
            if let Some((direction, message @ Message { peer: Peer::Rank(peer), .. }, times)) =
                movement(action)
            {
                let counts = if direction == Direction::Out { &mut self.sent } else { &mut self.received };
                counts.entry((message.comm, *peer)).or_default().now += times;
            }
            let call = || CallRef::of(rank, event, Some(action));
            self.open.extend(started.filter(|id| !self.past.ended_early.remove(id)).map(|id| (id, call())));
            match action {
                Action::Send(send) => bytes += send.message.bytes,
                Action::Give(blocks) => bytes += blocks.bytes * blocks.peers.count.max(1).into(),
                Action::Request(news) => {
                    event.request(news.request).inspect(|&id| self.hear_of(rank, id, news));
                }
                Action::Collective(entered) => {
                    let (count, last) = self.collectives.entry((entered.comm, entered.channel)).or_default();
                    if entered.pending {
                        self.numbers.extend(key(&call()).map(|key| (key, *count)));
                    }
                    *count += 1;
                    last.truncate(COLLECTIVES - 1);
                    last.push_front(call());
                }
                _ => {}
            }
        }
        if event.shape.function.is_mpi() {
            self.last = Some(CallRef::of(rank, event, event.shape.actions.first()));
        }
        bytes
    }

    /// Takes in that a call ends a request, or waits for it.
    fn hear_of(&mut self, rank: &Rank, id: RequestId, news: &Request) {
        // The checkpoint only counts its older sends. This action on the request has all that is needed to
        // list the send.
        if !self.open.contains_key(&id) && self.past.older_sends.end(id, news) {
            self.open.insert(id, retold(rank, news));
        }
        if news.verb.ends() {
            match self.open.remove(&id) {
                Some(ended) => _ = key(&ended).map(|key| self.numbers.remove(&key)),
                None => _ = self.past.ended_early.insert(id),
            }
        }
    }

    /// The calls whose requests have not ended, each with how many it stands for.
    pub fn unended(&self, rank: &Rank) -> Vec<(CallRef, u64)> {
        let listed: BTreeMap<_, _> = self.open.iter().collect();
        let counted = (self.past.older_sends.counts.iter())
            .map(|(&(function, site), &count)| (CallRef::timeless(rank, function, site, None), count));
        listed.into_values().map(|&call| (call, 1)).chain(counted).collect()
    }

    fn add_polls(&mut self, rank: &Rank, event: &Event<'_>) {
        let threads = &rank.trace.threads;
        let state = threads.binary_search_by_key(&event.thread, |state| state.thread).map(|at| &threads[at]);
        if state.is_ok_and(|state| event.number + state.open_folds as u64 >= state.events) {
            let call = CallRef::of(rank, event, event.shape.actions.first());
            self.polls.push(Polls {
                call,
                calls: event.calls,
                time: event.time,
                wanted: self.wanted(rank, event),
            });
        }
    }

    /// The operations that a call in progress or a poll waits for, each as the call that began it. A
    /// truncated list gives none, since one that it lacks may end the wait.
    pub fn wanted(&self, rank: &Rank, event: &Event<'_>) -> Vec<CallRef> {
        let operation = |action: &Action| match action {
            Action::Request(news) => {
                let begun = event.request(news.request).and_then(|id| self.open.get(&id).copied());
                Some(begun.unwrap_or_else(|| retold(rank, news)))
            }
            Action::Send(_)
            | Action::Receive(_)
            | Action::Probe(_)
            | Action::Collective(_)
            | Action::Access { .. }
            | Action::Sync { .. } => Some(CallRef::of(rank, event, Some(action))),
            _ => None,
        };
        event.shape.actions.iter().filter(|_| !event.shape.truncated).filter_map(operation).collect()
    }

    /// The place of an open collective among those of its communicator and channel.
    pub fn number(&self, call: &CallRef, entered: &Collective) -> Option<u64> {
        match entered.pending {
            true => self.numbers.get(&key(call)?).copied(),
            false => self.collectives.get(&(entered.comm, entered.channel))?.0.checked_sub(1),
        }
    }

    /// Whether it had freed a communicator by the checkpoint, which has no counts for such.
    pub fn forgot(&self, comm: CommId) -> bool {
        self.past.is_freed(comm)
    }

    /// Visits the events since the checkpoint again, and the calls in progress.
    pub fn revisit(&self, rank: &Rank, mut visit: impl FnMut(&Event<'_>)) {
        let mut stream = rank.stream_from(&self.start);
        while let Some(item) = stream.next() {
            if let Item::Event(event) = item {
                visit(&event);
            }
        }
        rank.open_calls().for_each(|event| visit(&event));
    }
}

/// The call that began a request, as far as a later call's `news` tells.
fn retold(rank: &Rank, news: &Request) -> CallRef {
    let transfer = Transfer { message: news.message, mode: Mode::Standard, pending: true, channel: 0 };
    let action = match news.operation {
        Operation::Send => Some(Action::Send(transfer)),
        Operation::Receive => Some(Action::Receive(transfer)),
        _ => None,
    };
    CallRef::timeless(rank, news.function, news.site, action)
}

fn key(call: &CallRef) -> Option<(ThreadId, Nanos, CommId, u16)> {
    let Some(Action::Collective(entered)) = call.action else { return None };
    Some((call.thread, call.start, entered.comm, entered.channel))
}
