//! Finds the messages and collectives whose partners an archive does not tell.
//!
//! Messages are matched by counting, so one send or receive without a record would pair all the later ones of its
//! envelope wrongly. The same goes for the collectives of a communicator. Where the two sides do not add up and
//! records are known to be missing, the trace leaves the partners unknown.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use trace_format::*;

use super::sink::Sink;

/// The messages that match in order. An import gives a communicator the same id on all ranks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Queue {
    pub comm: CommId,
    pub from: WorldRank,
    pub to: WorldRank,
    pub tag: Tag,
}

/// Where the partners are unknown.
#[derive(Default)]
pub struct Doubts {
    /// By receiver, each with the number of its sends less that of its receives.
    pub queues: BTreeMap<WorldRank, Vec<(Queue, i64)>>,
    /// The communicators and windows whose collectives are out of step.
    pub comms: FxHashSet<CommId>,
}

/// Sees all ranks, one after the other.
#[derive(Default)]
pub struct Survey {
    rank: WorldRank,
    /// The peers of this rank on each communicator, and a hash of its blocking collectives there.
    peers: FxHashMap<CommId, Members>,
    own_orders: FxHashMap<CommId, u64>,
    /// The sends less the receives, where that is not zero.
    surplus: FxHashMap<Queue, i64>,
    /// The hash of each communicator's first member, and how many members have yet to agree with it.
    orders: FxHashMap<CommId, (u64, u32)>,
    sizes: FxHashMap<CommId, u32>,
}

impl Survey {
    pub fn begin_rank(&mut self, rank: WorldRank, world_size: u32) {
        self.rank = rank;
        self.peers.clear();
        for (id, comm) in Definitions::predefined(rank, world_size).comms {
            self.define(Definition::Comm(id, comm));
        }
    }

    pub fn end_rank(&mut self) {
        for (comm, own) in self.own_orders.drain().filter(|(comm, _)| *comm != CommId::SELF) {
            let (first, missing) = self.orders.entry(comm).or_insert((own, self.sizes[&comm]));
            *missing = missing.saturating_sub((*first == own).into());
        }
    }

    fn count(&mut self, direction: Direction, message: &Message, more: i64) {
        let peer = message.peer.rank().and_then(|peer| self.peers.get(&message.comm)?.get(peer));
        let Some(peer) = peer else { return };
        let (from, to) = if direction == Direction::Out { (self.rank, peer) } else { (peer, self.rank) };
        let queue = Queue { comm: message.comm, from, to, tag: message.tag };
        let surplus = self.surplus.entry(queue).or_default();
        *surplus += more;
        if *surplus == 0 {
            self.surplus.remove(&queue);
        }
    }

    /// `has_holes` tells the ranks that lack records before their ends. Those of a run that `is_cut` differ in their
    /// numbers of collectives in any case.
    pub fn doubts(self, has_holes: impl Fn(WorldRank) -> bool, any_has_holes: bool, is_cut: bool) -> Doubts {
        let mut doubts = Doubts::default();
        for (queue, surplus) in BTreeMap::from_iter(self.surplus) {
            if has_holes(queue.from) || has_holes(queue.to) {
                doubts.queues.entry(queue.to).or_default().push((queue, surplus));
            }
        }
        if any_has_holes && !is_cut {
            doubts
                .comms
                .extend(self.orders.iter().filter(|(_, (_, missing))| *missing > 0).map(|(comm, _)| comm));
        }
        doubts
    }
}

impl Sink for Survey {
    fn define(&mut self, definition: Definition) {
        if let Definition::Comm(id, comm) = definition {
            self.sizes.insert(id, comm.members.len() + comm.remote.as_ref().map_or(0, Members::len));
            self.peers.insert(id, comm.peers().clone());
        }
    }

    fn event(&mut self, event: &Event<'_>) {
        for action in event.shape.actions {
            match action {
                Action::Send(send) => self.count(Direction::Out, &send.message, 1),
                Action::Received(message) => self.count(Direction::In, message, -1),
                Action::Request(Request { verb, operation, message, .. }) => match (verb, operation) {
                    (Verb::Completed, Operation::Receive) => self.count(Direction::In, message, -1),
                    (Verb::Cancelled, Operation::Send) => self.count(Direction::Out, message, -1),
                    _ => {}
                },
                Action::Collective(entered) if !entered.pending && entered.comm != CommId::NONE => {
                    let order = self.own_orders.entry(entered.comm).or_default();
                    *order = FxBuildHasher.hash_one((*order, entered.kind));
                }
                _ => {}
            }
        }
    }

    fn samples(&mut self, _: &Samples) {}

    fn has_failed(&self) -> bool {
        false
    }
}
