//! Checkpoints: enough of a rank's past to start matching in the middle of its trace.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::codec::block::Batch;
use crate::codec::words::{actions_of, decode_shape, is_request};
use crate::sums::totals::Totals;
use crate::*;

/// The sum of all the events that precede it in a rank's file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The latest end among those events.
    pub at: Ticks,
    /// Each thread's first event after the checkpoint. A block begins there.
    pub next_events: BTreeMap<ThreadId, u64>,
    /// The operations that were started and have not ended, but for the `older_sends`.
    pub open: BTreeMap<RequestId, OpenRequest>,
    /// Operations that one thread ended before the checkpoint, and another started after it.
    pub ended_early: BTreeSet<RequestId>,
    /// What has happened on each communicator that is not freed.
    pub comms: BTreeMap<CommId, CommCounts>,
    /// The freed communicators, as first and last id of each range. Their counts are dropped.
    pub freed: BTreeMap<CommId, CommId>,
    /// How many handles each site has made that are not freed.
    pub handles: BTreeMap<(HandleKind, SiteId), i64>,
    /// The totals, in traces that do not keep all their events.
    pub totals: Option<Totals>,
    /// The open sends that are counted and not listed.
    pub older_sends: OlderSends,
}

/// A thread's open sends before its newest [`LISTED`](Self::LISTED).
///
/// MPI keeps nothing for a small send that nobody waits for, so a program can leave millions open. Every
/// other open operation takes more of MPI's memory than of a checkpoint's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OlderSends {
    /// For each thread, a request number that all those sends are below.
    pub below: BTreeMap<ThreadId, u64>,
    /// How many each function has started at each site.
    pub counts: BTreeMap<(Function, SiteId), u64>,
}

impl OlderSends {
    /// How many open sends of each thread a checkpoint lists.
    pub const LISTED: usize = 4096;

    fn add(&mut self, id: RequestId, function: Function, site: SiteId) {
        let below = self.below.entry(id.thread).or_default();
        *below = (*below).max(id.number + 1);
        *self.counts.entry((function, site)).or_default() += 1;
    }

    /// Whether a request that is open and not listed is one of these. `news` tells of it.
    pub fn has(&self, id: RequestId, news: &Request) -> bool {
        news.operation == Operation::Send
            && self.below.get(&id.thread).is_some_and(|&below| id.number < below)
    }

    /// Ends a request that is not listed, and says whether it was one of these.
    pub fn end(&mut self, id: RequestId, news: &Request) -> bool {
        if !self.has(id, news) {
            return false;
        }
        // The total stays exact even if the news names another call than the one that started the send.
        let named = Some((news.function, news.site)).filter(|call| self.counts.contains_key(call));
        let call = named.or_else(|| self.counts.keys().next().copied());
        if let Some(Entry::Occupied(mut count)) = call.map(|call| self.counts.entry(call)) {
            match *count.get() {
                0 | 1 => _ = count.remove(),
                _ => *count.get_mut() -= 1,
            }
        }
        true
    }
}

/// An operation in flight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenRequest {
    /// The number of the event that started it.
    pub event: u64,
    /// That event's function.
    pub function: Function,
    /// That event's site.
    pub site: SiteId,
    /// The action that started it, and a collective's `Give`s and `Take`s.
    pub actions: Vec<Action>,
}

impl OpenRequest {
    fn is_send(&self) -> bool {
        matches!(self.actions.first(), Some(Action::Send(_)))
    }
}

/// The operations on one communicator, whatever their tags.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommCounts {
    /// The collectives entered, by their [`channel`](Collective::channel).
    pub collectives: BTreeMap<u16, u64>,
    /// The sends started to each peer, less those cancelled.
    pub sent: BTreeMap<CommRank, i64>,
    /// The receives completed from each peer.
    pub received: BTreeMap<CommRank, i64>,
}

/// How a block's events start and end requests of their own thread.
#[derive(Default)]
struct Turnover {
    started: u64,
    ended: u64,
    furthest_back: u64,
}

impl Checkpoint {
    /// Whether `comm` was freed, so that its counts are unknown rather than zero.
    pub fn is_freed(&self, comm: CommId) -> bool {
        self.freed.range(..=comm).next_back().is_some_and(|(_, &last)| comm <= last)
    }

    /// Takes in the next block. The work is per kind of shape, and per event only near the block's ends.
    pub(crate) fn add(&mut self, batch: &Batch<'_>) {
        let mut turnover = Turnover::default();
        let mut messages = Messages::default();
        let mut freed = Vec::new();
        for (action, site, events) in counted_actions(batch) {
            turnover.started += u64::from(action.started().is_some()) * events;
            let times = events as i64;
            match action {
                Action::Send(send) => messages.add(Direction::Out, &send.message, times),
                Action::Received(message) => messages.add(Direction::In, &message, times),
                Action::Collective(entered) if !self.is_freed(entered.comm) => {
                    let counts = self.comms.entry(entered.comm).or_default();
                    *counts.collectives.entry(entered.channel).or_default() += events;
                }
                Action::Skipped(Skipped { operation, comm, peer, channel, count, .. }) => {
                    let (message, count) = (Message { peer, ..Message::on(comm) }, i64::from(count) * times);
                    match operation {
                        Operation::Send => messages.add(Direction::Out, &message, count),
                        Operation::Receive => messages.add(Direction::In, &message, count),
                        _ if self.is_freed(comm) => {}
                        _ => {
                            let counts = self.comms.entry(comm).or_default();
                            *counts.collectives.entry(channel).or_default() += count.unsigned_abs();
                        }
                    }
                }
                Action::Make { kind, .. } => *self.handles.entry((kind, site)).or_default() += times,
                Action::Free { kind, comm, made_at } => {
                    *self.handles.entry((kind, made_at)).or_default() -= times;
                    if matches!(kind, HandleKind::Communicator | HandleKind::Window | HandleKind::File) {
                        freed.push(comm);
                    }
                }
                Action::Request(news) if news.verb.ends() => {
                    match (news.operation, news.verb) {
                        _ if news.request == RequestRef::Unrecorded => {}
                        (Operation::Send, Verb::Cancelled) => {
                            messages.add(Direction::Out, &news.message, -times)
                        }
                        (Operation::Receive, Verb::Completed | Verb::Failed) => {
                            messages.add(Direction::In, &news.message, times);
                        }
                        _ => {}
                    }
                    match news.request {
                        RequestRef::Back(back) => {
                            turnover.ended += events;
                            turnover.furthest_back = turnover.furthest_back.max(back.into());
                        }
                        RequestRef::Id(id) if !self.end(id, &news) => _ = self.ended_early.insert(id),
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        for ((direction, comm, peer), count) in messages.0 {
            if !self.is_freed(comm) {
                let counts = self.comms.entry(comm).or_default();
                let side = if direction == Direction::Out { &mut counts.sent } else { &mut counts.received };
                *side.entry(peer).or_default() += count;
            }
        }
        freed.into_iter().for_each(|comm| self.free(comm));
        let older = self.end_older_requests(batch, turnover.furthest_back);
        self.keep_open_requests(
            batch,
            turnover.started,
            (turnover.started + older).saturating_sub(turnover.ended),
        );
        self.next_events.insert(batch.summary.thread, batch.summary.end_event());
        self.at = self.at.max(batch.summary.end);
        if let Some(totals) = &mut self.totals
            && let Some(block) = Block::decode(batch.summary, batch.body)
        {
            totals.add_block(&block, |_, _| true);
        }
    }

    fn free(&mut self, comm: CommId) {
        if comm == CommId::NONE || self.is_freed(comm) {
            return;
        }
        self.comms.remove(&comm);
        let last = self.freed.remove(&CommId(comm.0.wrapping_add(1))).unwrap_or(comm);
        match self.freed.range_mut(..comm).next_back() {
            Some((_, end)) if end.0 + 1 == comm.0 => *end = last,
            _ => drop(self.freed.insert(comm, last)),
        }
    }

    /// Ends a request, and says whether it was open.
    fn end(&mut self, id: RequestId, news: &Request) -> bool {
        self.open.remove(&id).is_some() || self.older_sends.end(id, news)
    }

    /// Removes the requests from before the block that end in it, and counts them.
    fn end_older_requests(&mut self, batch: &Batch<'_>, furthest_back: u64) -> u64 {
        let (thread, first) = (batch.summary.thread, batch.summary.first_request);
        let (mut next, mut count) = (first, 0);
        for index in batch.order() {
            if next - first >= furthest_back {
                break;
            }
            let (words, requests) = batch.kind(index);
            for (id, news) in ended(words, thread, next).filter(|(id, _)| id.number < first) {
                self.end(id, &news);
                count += 1;
            }
            next += u64::from(requests);
        }
        count
    }

    /// Walks back from the block's end until it has met the `unended` requests that outlive it.
    fn keep_open_requests(&mut self, batch: &Batch<'_>, started: u64, mut unended: u64) {
        let thread = batch.summary.thread;
        let mut next = batch.summary.first_request + started;
        let (mut gone, mut sends) = (FxHashSet::default(), 0);
        for (event, index) in (0..batch.summary.end_event()).rev().zip(batch.order_backwards()) {
            if unended == 0 {
                break;
            }
            let (words, requests) = batch.kind(index);
            let numbers = next - u64::from(requests)..next;
            next = numbers.start;
            gone.extend(ended(words, thread, next).map(|(id, _)| id.number));
            let outliving: Vec<u64> = numbers.filter(|number| !gone.remove(number)).collect();
            if outliving.is_empty() {
                continue;
            }
            unended = unended.saturating_sub(outliving.len() as u64);
            let mut actions = Vec::new();
            let Some(shape) = decode_shape(&batch.shape(index), &mut actions).map(|head| head.with(&actions))
            else {
                continue;
            };
            let starts = actions.iter().enumerate().filter(|(_, action)| action.started().is_some());
            for (number, (at, start)) in (next..).zip(starts) {
                let id = RequestId { thread, number };
                if outliving.binary_search(&number).is_err() || self.ended_early.remove(&id) {
                    continue;
                }
                let is_send = matches!(start, Action::Send(_));
                sends += usize::from(is_send);
                if is_send && sends > OlderSends::LISTED {
                    self.older_sends.add(id, shape.function, shape.site);
                } else {
                    let blocks = actions[at + 1..]
                        .iter()
                        .take_while(|a| matches!(a, Action::Give(_) | Action::Take(_)));
                    let actions = actions[at..=at + blocks.count()].to_vec();
                    self.open.insert(
                        id,
                        OpenRequest { event, function: shape.function, site: shape.site, actions },
                    );
                }
            }
        }
        if sends > 0 && self.open.len() > OlderSends::LISTED {
            self.count_older_sends(thread);
        }
    }

    /// Takes all but a thread's newest sends off the list.
    fn count_older_sends(&mut self, thread: ThreadId) {
        let own = self.open.range(RequestId { thread, number: 0 }..=RequestId { thread, number: u64::MAX });
        let newest_first = own.rev().filter(|(_, request)| request.is_send());
        let older: Vec<_> =
            newest_first.skip(OlderSends::LISTED).map(|(&id, send)| (id, send.function, send.site)).collect();
        for (id, function, site) in older {
            self.open.remove(&id);
            self.older_sends.add(id, function, site);
        }
    }
}

/// The messages of one block, gathered before they go into the ordered maps.
#[derive(Default)]
struct Messages(FxHashMap<(Direction, CommId, CommRank), i64>);

impl Messages {
    #[inline]
    fn add(&mut self, direction: Direction, message: &Message, count: i64) {
        if let Peer::Rank(peer) = message.peer {
            *self.0.entry((direction, message.comm, peer)).or_default() += count;
        }
    }
}

/// The requests that a shape ends and refers to in the short form.
fn ended(shape: &[u64], thread: ThreadId, next: u64) -> impl Iterator<Item = (RequestId, Request)> {
    actions_of(shape).filter(|words| is_request(words[0])).filter_map(move |words| {
        match Action::decode(words)? {
            Action::Request(news @ Request { request: RequestRef::Back(_), .. }) if news.verb.ends() => {
                Some((news.request.resolve(thread, next)?, news))
            }
            _ => None,
        }
    })
}

/// The actions of a block, each with its site and how often it happens. Their tags and sizes are arbitrary.
fn counted_actions<'a>(batch: &'a Batch<'_>) -> impl Iterator<Item = (Action, SiteId, u64)> + 'a {
    batch.kinds().flat_map(|(shape, events)| {
        Action::all_of(shape).map(move |action| (action, Head(shape[0]).site(), events))
    })
}
