//! What must be known of a rank's operations before the trace tells it.
//!
//! Receives match in the order of posting, but a wildcard's sender, or that a request will be
//! cancelled, shows only when it ends. A first pass keeps the fates of the requests that outlive
//! their block. The others are looked up in their own block when they are needed.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_format::codec::block;
use trace_format::*;
use trace_load::Rank;

use crate::Walk;

/// How a request will end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Received(CommRank, Tag),
    Cancelled,
    /// A receive is to be cancelled, and the program never asks whether that worked.
    Forsaken,
}

/// What a rank does anywhere in its trace.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uses {
    /// Whether it receives or probes from `MPI_ANY_SOURCE`, leaving failed polls aside.
    pub any_source: bool,
    /// Whether it sends in the synchronous mode.
    pub synchronous_sends: bool,
    /// Whether it calls `MPI_Ibarrier`.
    pub non_blocking_barriers: bool,
}

impl Uses {
    fn note(&mut self, shape: Shape<'_>) {
        self.non_blocking_barriers |= shape.function == Function::Ibarrier;
        for action in shape.actions.iter().filter(|_| !shape.failed_poll) {
            match action {
                Action::Receive(Transfer { message, .. }) | Action::Probe(message) => {
                    self.any_source |= message.peer == Peer::Any;
                }
                Action::Send(send) => self.synchronous_sends |= send.mode == Mode::Synchronous,
                _ => {}
            }
        }
    }
}

/// The first pass over one rank.
#[derive(Debug, Default)]
pub(crate) struct Lookahead {
    pub uses: Uses,
    /// Whether any request is cancelled, or is to be.
    pub cancels: bool,
    /// Whether it ever locks a window for itself alone.
    pub locks_exclusively: bool,
    /// The moment after which events are first missing.
    pub first_gap: Option<Ticks>,
    /// For each thread with gaps, the number of the first event after them all.
    pub sound_from: BTreeMap<ThreadId, u64>,
    far: FxHashMap<RequestId, Fate>,
    /// For a partitioned send, the start, thread and number of the call that releases its last part.
    released: FxHashMap<RequestId, (Nanos, ThreadId, u64)>,
    /// A bit for each event that overlaps another thread's in the same queue, 64 to a word.
    racing: FxHashMap<(ThreadId, u64), u64>,
}

/// The fates within each thread's current block, with the block's place among the rank's.
#[derive(Default)]
pub(crate) struct NearFates(FxHashMap<ThreadId, (usize, FxHashMap<u64, Fate>)>);

/// Whether a receive or probe leaves its sender or tag open.
#[inline]
pub(crate) fn is_wildcard(asked: &Message) -> bool {
    asked.peer == Peer::Any || asked.tag == Tag::ANY
}

/// What this call's own receive got, or its probe found.
#[inline]
pub(crate) fn outcome<'a>(event: &Event<'a>) -> Option<&'a Message> {
    event.shape.actions.iter().find_map(|action| match action {
        Action::Received(message) | Action::Found(message) => Some(message),
        _ => None,
    })
}

fn news<'a>(event: Event<'a>) -> impl Iterator<Item = (RequestId, &'a Request)> {
    event.shape.actions.iter().filter_map(move |action| match action {
        Action::Request(news) => Some((event.request(news.request)?, news)),
        _ => None,
    })
}

fn fate(news: &Request) -> Option<Fate> {
    match (news.verb, news.operation) {
        (Verb::Cancelled, _) => Some(Fate::Cancelled),
        (Verb::Cancelling, Operation::Receive) => Some(Fate::Forsaken),
        (Verb::Completed | Verb::Failed, Operation::Receive) if news.message.tag != Tag::ANY => {
            Some(Fate::Received(news.message.peer.rank()?, news.message.tag))
        }
        _ => None,
    }
}

fn is_near(id: RequestId, block: &Block) -> bool {
    id.thread == block.summary().thread && id.number >= block.summary().first_request
}

impl Lookahead {
    pub fn of(rank: &Rank) -> Self {
        let (trace, mut lookahead, mut needed) = (&rank.trace, Self::default(), false);
        let mut previous = None::<block::Summary>;
        for block in &trace.blocks {
            let summary = block.summary;
            let before = previous.replace(summary).filter(|before| before.thread == summary.thread);
            if summary.first_event != before.map_or(0, |before| before.end_event()) {
                lookahead.lose(
                    summary.thread,
                    before.map_or(Ticks(0), |before| before.end),
                    summary.first_event,
                );
            }
            let Some(block) = rank.read(block) else {
                lookahead.lose(summary.thread, summary.start, summary.end_event());
                continue;
            };
            block.shapes().for_each(|shape| lookahead.uses.note(shape));
            for action in block.shapes().flat_map(|shape| shape.actions) {
                match action {
                    Action::Receive(receive) => needed |= receive.pending && is_wildcard(&receive.message),
                    Action::Request(Request { verb: Verb::Partition, .. }) => needed = true,
                    Action::Request(Request { verb: Verb::Cancelled | Verb::Cancelling, .. }) => {
                        lookahead.cancels = true;
                    }
                    Action::Sync { kind: SyncKind::LockExclusive, .. } => lookahead.locks_exclusively = true,
                    _ => {}
                }
            }
        }
        rank.open_calls().for_each(|event| lookahead.uses.note(event.shape));
        if needed || lookahead.cancels {
            trace.blocks.iter().flat_map(|block| trace.read(block)).for_each(|block| lookahead.note(&block));
        }
        if trace.blocks_by_thread().count().max(trace.threads.len()) > 1 {
            lookahead.racing = lookahead.races(rank);
        }
        lookahead
    }

    fn lose(&mut self, thread: ThreadId, since: Ticks, sound_from: u64) {
        self.first_gap = Some(self.first_gap.map_or(since, |first| first.min(since)));
        self.sound_from.insert(thread, sound_from);
    }

    fn note(&mut self, block: &Block) {
        for event in block.events(Timebase::IDENTITY) {
            for (id, news) in news(event) {
                if (news.verb, news.operation) == (Verb::Partition, Operation::Send) {
                    let last = self.released.entry(id).or_default();
                    *last = (event.start, event.thread, event.number).max(*last);
                } else if let Some(fate) = fate(news).filter(|_| !is_near(id, block)) {
                    // Another thread's `MPI_Cancel` may be read after the call that tells what came of it.
                    let known = self.far.entry(id).or_insert(fate);
                    *known = if fate == Fate::Forsaken { *known } else { fate };
                }
            }
        }
    }

    /// How a request that `event` starts will end, if it is a receive or is cancelled.
    pub fn fate(
        &self,
        near: &mut NearFates,
        trace: &RankTrace,
        event: &Event<'_>,
        id: RequestId,
    ) -> Option<Fate> {
        let far = self.far.get(&id).copied();
        if far.is_some_and(|fate| fate != Fate::Forsaken) {
            return far;
        }
        let place = (event.thread, event.number);
        let holds = |index: usize| {
            let summary = &trace.blocks[index].summary;
            (summary.first_event..summary.end_event()).contains(&event.number)
        };
        if !near.0.get(&event.thread).is_some_and(|(index, _)| holds(*index)) {
            let after = trace.blocks.partition_point(|b| (b.summary.thread, b.summary.first_event) <= place);
            let index = after.checked_sub(1).filter(|&index| holds(index))?;
            let block = trace.read(&trace.blocks[index]).ok()?;
            let ends = block.events(Timebase::IDENTITY).flat_map(news).filter(|(id, _)| is_near(*id, &block));
            let fates = ends.filter_map(|(id, news)| Some((id.number, fate(news)?))).collect();
            near.0.insert(event.thread, (index, fates));
        }
        let number = id.number;
        near.0[&event.thread].1.get(&number).copied().or(far)
    }

    /// The thread and number of the event that releases the last partition of a send.
    pub fn released_by(&self, id: RequestId) -> Option<(ThreadId, u64)> {
        self.released.get(&id).map(|&(_, thread, number)| (thread, number))
    }

    /// Whether every operation that names its peer and tag takes its turn just where it is posted.
    pub fn is_plain(&self) -> bool {
        !self.cancels && self.racing.is_empty()
    }

    /// Whether the trace cannot tell this event's place in its queue.
    #[inline]
    pub fn is_racing(&self, event: &Event<'_>) -> bool {
        let word = || self.racing.get(&(event.thread, event.number / 64));
        !self.racing.is_empty() && word().is_some_and(|word| word >> (event.number % 64) & 1 == 1)
    }

    fn races(&self, rank: &Rank) -> FxHashMap<(ThreadId, u64), u64> {
        let (mut racing, mut near) = (FxHashMap::default(), NearFates::default());
        let (mut walk, mut inside) = (Walk::new(rank), Vec::new());
        while let Some(step) = walk.step() {
            let event = step.event;
            for (action, id) in event.actions().filter(|_| step.enters && !event.shape.failed_poll) {
                let key = |direction, message: &Message| (direction, message.comm, message.peer, message.tag);
                let envelope = match (action, outcome(&event)) {
                    (Action::Send(send), _) if send.channel == 0 => key(Direction::Out, &send.message),
                    (Action::Receive(_) | Action::Probe(_), Some(got)) => key(Direction::In, got),
                    (Action::Receive(Transfer { message, channel: 0, .. }), None) => {
                        let id = id.filter(|_| is_wildcard(message));
                        match id.and_then(|id| self.fate(&mut near, &rank.trace, &event, id)) {
                            Some(Fate::Received(from, tag)) => {
                                (Direction::In, message.comm, Peer::Rank(from), tag)
                            }
                            _ => key(Direction::In, message),
                        }
                    }
                    _ => continue,
                };
                // A call that begins as another ends comes after it.
                let rivals = inside.iter().filter(|&&(other, thread, _, end)| {
                    other == envelope && thread != event.thread && end > event.start
                });
                for &(_, thread, number, _) in rivals {
                    for (thread, number) in [(thread, number), (event.thread, event.number)] {
                        *racing.entry((thread, number / 64)).or_default() |= 1 << (number % 64);
                    }
                }
                inside.push((envelope, event.thread, event.number, event.end));
            }
            if step.leaves {
                inside.retain(|&(_, thread, ..)| thread != event.thread);
            }
        }
        racing
    }
}
