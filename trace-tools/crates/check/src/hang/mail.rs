//! The messages that are sent and not received, and the receives that are posted and have none.
//!
//! The ledgers count them for each pair of ranks. Where that leaves any, the tails of both are read
//! again to tell which they are.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_base::order::Order;
use trace_format::*;
use trace_load::{GlobalComm, Rank, Run};

use super::ledger::{Ledger, Partner, movement};
use crate::call_ref::CallRef;
use crate::starving;

/// Past so many unreceived messages from one rank to another, which they are is left open.
const MOST: i64 = 10_000;

/// What one rank has coming.
#[derive(Default)]
pub(super) struct Inbox {
    /// The unreceived sends that no posted receive takes.
    pub waiting: Vec<(GlobalComm, CallRef)>,
    /// The posted receives that no send fits.
    pub empty: Vec<CallRef>,
    /// The calls of both lists. A wait may have many thousands to look up.
    pub unmatched: FxHashSet<CallRef>,
    /// The senders whose unreceived messages may be others, or more, than those in `waiting`.
    pub doubtful: FxHashSet<WorldRank>,
    /// The senders whose traces are behind this rank's.
    pub behind: FxHashSet<WorldRank>,
    /// Whether an open wildcard has the choice of several senders, so that all of this is a guess.
    pub guessed: bool,
}

/// One rank's messages to another on one communicator, of which some are not received.
struct Backlog {
    comm: GlobalComm,
    receiver: (usize, Partner),
    unreceived: i64,
    /// How many of its messages precede the tail of either rank.
    first: i64,
    /// How many the receiver's tail has taken with each tag, from `first` on.
    taken: FxHashMap<Tag, i64>,
    sends: Vec<CallRef>,
}

/// Whether a receive or probe of `rank` could take a send on `comm`.
pub(super) fn fits(rank: &Rank, receive: &CallRef, (comm, send): &(GlobalComm, CallRef)) -> bool {
    let (Some(asked), Some(sent)) = (receive.message(), send.message()) else { return false };
    (asked.tag == Tag::ANY || asked.tag == sent.tag)
        && rank.comm(asked.comm) == Some(*comm)
        && (asked.peer == Peer::Any
            || asked.peer.rank().and_then(|peer| rank.peer(asked.comm, peer)) == Some(send.rank))
}

/// A rank's id for one of the run's communicators.
pub(super) fn local(rank: &Rank, comm: GlobalComm) -> Option<CommId> {
    rank.comms().iter().rfind(|(_, global)| *global == comm).map(|&(id, _)| id)
}

/// The operations that a rank has begun and not ended, oldest first.
fn unfinished(rank: &Rank, ledger: &Ledger) -> Vec<CallRef> {
    let mut open: Vec<_> = ledger.open.iter().map(|(id, call)| (call.start, *id, *call)).collect();
    open.order_by_key(|&(start, id, _)| (start, id));
    let blocking = rank.open_calls().flat_map(|event| {
        let actions = event.actions().filter(|(action, started)| {
            started.is_none() && matches!(action, Action::Send(_) | Action::Receive(_))
        });
        actions.map(move |(action, _)| CallRef::of(rank, &event, Some(action)))
    });
    open.into_iter().map(|(.., call)| call).chain(blocking).collect()
}

/// Each rank's inbox, by position.
pub(super) fn inboxes(run: &Run, ledgers: &[Ledger]) -> Vec<Inbox> {
    let mut inboxes: Vec<Inbox> = ledgers.iter().map(|_| Inbox::default()).collect();
    let mut backlogs = BTreeMap::<(usize, Partner), Backlog>::new();
    let mut received = FxHashMap::default();
    for (at, (rank, ledger)) in run.ranks.iter().zip(ledgers).enumerate() {
        for (&(comm, peer), &count) in &ledger.received {
            received.extend(
                rank.comm(comm).zip(rank.peer(comm, peer)).map(|(global, from)| ((global, from, at), count)),
            );
        }
    }
    for (from, (rank, ledger)) in run.ranks.iter().zip(ledgers).enumerate() {
        for (&(id, peer), sent) in &ledger.sent {
            let (Some(comm), Some(to)) = (rank.comm(id), rank.peer(id, peer).and_then(|to| run.position(to)))
            else {
                continue;
            };
            let taken = received.remove(&(comm, rank.id(), to)).unwrap_or_default();
            let receiver = local(&run.ranks[to], comm).filter(|&id| !ledgers[to].forgot(id));
            let receiver = receiver.and_then(|id| Some((id, run.ranks[to].peers(id)?.position(rank.id())?)));
            let exact = ledger.sound && ledgers[to].sound;
            match (sent.now - taken.now, receiver) {
                (0, _) if exact => {}
                (..0, _) if exact => _ = inboxes[to].behind.insert(rank.id()),
                (unreceived @ ..=MOST, Some(receiver)) if exact => {
                    let first = sent.before.max(taken.before);
                    let taken = FxHashMap::default();
                    let sends = Vec::new();
                    backlogs.insert(
                        (from, (id, peer)),
                        Backlog { comm, receiver: (to, receiver), unreceived, first, taken, sends },
                    );
                }
                _ => _ = inboxes[to].doubtful.insert(rank.id()),
            }
        }
    }
    for ((comm, from, to), _) in received.into_iter().filter(|(_, count)| count.now > 0) {
        let forgot = |at: usize| local(&run.ranks[at], comm).is_some_and(|id| ledgers[at].forgot(id));
        let exact = run.position(from).is_some_and(|at| ledgers[at].sound && !forgot(at));
        if exact { &mut inboxes[to].behind } else { &mut inboxes[to].doubtful }.insert(from);
    }

    follow(run, ledgers, Direction::In, backlogs.values_mut().map(|backlog| (backlog.receiver, backlog)));
    follow(run, ledgers, Direction::Out, backlogs.iter_mut().map(|(&sender, backlog)| (sender, backlog)));
    for ((from, _), Backlog { comm, receiver: (to, _), unreceived, sends, first, .. }) in backlogs {
        let adds_up = sends.len() as i64 == unreceived;
        // A checkpoint has no tags, so a message from before it may be the one that is left.
        if !adds_up || first > 0 {
            inboxes[to].doubtful.insert(run.ranks[from].id());
        }
        if adds_up {
            inboxes[to].waiting.extend(sends.into_iter().map(|send| (comm, send)));
        }
    }
    let mut listed =
        FxHashSet::from_iter(inboxes.iter().flat_map(|inbox| &inbox.waiting).map(|(_, send)| *send));
    let open: Vec<_> = run.ranks.iter().zip(ledgers).map(|(rank, ledger)| unfinished(rank, ledger)).collect();
    for (from, (rank, calls)) in run.ranks.iter().zip(&open).enumerate() {
        for call in calls {
            // Where the counts fail, the sends that are still open are all that is known.
            if let Some(Action::Send(Transfer {
                message: Message { comm, peer: Peer::Rank(peer), .. }, ..
            })) = call.action
                && let (Some(global), Some(to)) =
                    (rank.comm(comm), rank.peer(comm, peer).and_then(|to| run.position(to)))
                && (inboxes[to].doubtful.contains(&rank.id()) || !ledgers[from].sound)
                && listed.insert(*call)
            {
                inboxes[to].waiting.push((global, *call));
            }
        }
    }
    let mut sending = FxHashSet::default();
    for (rank, calls) in run.ranks.iter().zip(&open) {
        let sends = calls.iter().filter(|call| matches!(call.action, Some(Action::Send(_))));
        sending.extend(sends.filter_map(|send| Some((rank.id(), send.named_peer(rank)?))));
    }
    for ((rank, inbox), calls) in run.ranks.iter().zip(&mut inboxes).zip(&open) {
        // A wildcard has more likely taken the message of a rank that is no longer sending.
        inbox.waiting.order_by_key(|(_, send)| sending.contains(&(send.rank, rank.id())));
        inbox.deliver(rank, calls);
    }
    inboxes
}

impl Inbox {
    /// Gives the waiting messages to the receives among a rank's unfinished `calls`.
    fn deliver(&mut self, rank: &Rank, calls: &[CallRef]) {
        let receives: Vec<_> =
            calls.iter().filter(|call| matches!(call.action, Some(Action::Receive(_)))).collect();
        let senders: Vec<_> = self.waiting.iter().map(|(_, send)| send.rank).collect();
        let fit = |receive: usize, message: usize| fits(rank, receives[receive], &self.waiting[message]);
        let mut taken = vec![false; senders.len()];
        for (receive, message) in starving::deal(receives.len(), &senders, fit).into_iter().enumerate() {
            let Some(message) = message else {
                self.empty.push(*receives[receive]);
                continue;
            };
            let is_rival =
                |other: usize| !taken[other] && senders[other] != senders[message] && fit(receive, other);
            self.guessed |= (0..senders.len()).any(is_rival);
            taken[message] = true;
        }
        let mut taken = taken.into_iter();
        self.waiting.retain(|_| taken.next() == Some(false));
        self.unmatched = self.waiting.iter().map(|(_, send)| send).chain(&self.empty).copied().collect();
    }
}

/// Reads one side of each backlog from the tail of its rank.
fn follow<'a>(
    run: &Run,
    ledgers: &[Ledger],
    side: Direction,
    backlogs: impl Iterator<Item = ((usize, Partner), &'a mut Backlog)>,
) {
    let mut by_rank = BTreeMap::<usize, FxHashMap<Partner, (i64, &mut Backlog)>>::new();
    for ((at, partner), backlog) in backlogs {
        let counts = if side == Direction::Out { &ledgers[at].sent } else { &ledgers[at].received };
        by_rank
            .entry(at)
            .or_default()
            .insert(partner, (counts.get(&partner).map_or(0, |count| count.before), backlog));
    }
    by_rank.into_par_iter().for_each(|(at, mut backlogs)| {
        ledgers[at].revisit(&run.ranks[at], |event| {
            for action in event.shape.actions {
                let Some((_, message, 1)) = movement(action).filter(|(direction, ..)| *direction == side)
                else {
                    continue;
                };
                let Some((number, backlog)) =
                    message.peer.rank().and_then(|peer| backlogs.get_mut(&(message.comm, peer)))
                else {
                    continue;
                };
                *number += 1;
                match backlog.taken.get_mut(&message.tag) {
                    _ if *number <= backlog.first => {}
                    _ if side == Direction::In => *backlog.taken.entry(message.tag).or_default() += 1,
                    Some(left @ 1..) => *left -= 1,
                    _ if backlog.sends.len() as i64 > backlog.unreceived => {}
                    _ => backlog.sends.push(CallRef::of(&run.ranks[at], event, Some(action))),
                }
            }
        });
    });
}
