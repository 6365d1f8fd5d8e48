//! Whether what each member of a collective gives another is what that one takes.
//!
//! Comparing the pairs one by one would take the square of the members. Instead each pair has a
//! pseudo-random weight, by which its block is added where it is given and subtracted where it is taken.
//! The weights of a range of peers add up in one step. If the balance is not zero, halving finds a taker
//! for which it is not.

use trace_base::order::Order;
use trace_format::{Action, Blocks, CommRank, Peers};
use trace_load::Run;

use crate::call_ref::CallRef;
use crate::gathering::{Entry, Gathering};

/// One member's call, and its block for or from the other, if it has one.
pub(crate) type Party = (CallRef, Option<Blocks>);

/// Where a member is. The two groups of an inter-communicator are told apart by a flag.
#[derive(Clone, Copy)]
struct Seat {
    rank: CommRank,
    group: bool,
    /// The group that its peers are in.
    peer_group: bool,
}

/// A collective that all its members have entered.
pub(crate) struct Balance<'a, M> {
    pub run: &'a Run,
    pub gathering: &'a Gathering,
    /// What is compared of a block: its size or its signature. `None` agrees with everything.
    pub measure: M,
}

fn scramble(value: u64) -> u64 {
    let wide =
        u128::from(value ^ 0x9e37_79b9_7f4a_7c15) * u128::from(value.rotate_left(29) ^ 0xd6e8_feb8_6659_fd93);
    (wide >> 64) as u64 ^ wide as u64
}

/// A weight for a range of givers or takers, such that the weights of its parts add up to it.
fn weight(ranks: Peers, group: bool, giving: bool) -> u64 {
    let up_to = |rank: u32| scramble(u64::from(rank) << 2 | u64::from(group) << 1 | u64::from(giving));
    up_to(ranks.end()).wrapping_sub(up_to(ranks.first.0))
}

impl Seat {
    /// The weight of all the pairs of this member with `peers`. What it gives itself does not count.
    fn weight_with(self, peers: Peers, giving: bool) -> u64 {
        let own = Peers::one(self.rank);
        let mut others = weight(peers, self.peer_group, !giving);
        if self.group == self.peer_group && peers.contains(self.rank) {
            others = others.wrapping_sub(weight(own, self.group, !giving));
        }
        weight(own, self.group, giving).wrapping_mul(others)
    }
}

impl<M: Fn(&Entry, &Blocks) -> Option<u64>> Balance<'_, M> {
    /// A giver and a taker whose blocks for each other differ.
    pub fn odd_pair(&self) -> Option<[Party; 2]> {
        let entries = &self.gathering.entries;
        let seat = self.seat(entries.first()?)?;
        let groups: &[bool] = if seat.group == seat.peer_group { &[false] } else { &[false, true] };
        let is_off = |takers, group| self.sum(takers, group).is_some_and(|sum| sum != 0);
        let mut takers = Peers::range(0, entries.len() as u32);
        let group = groups.iter().copied().find(|&group| is_off(takers, group))?;
        while takers.count > 1 {
            let middle = takers.first.0 + takers.count / 2;
            let halves = [Peers::range(takers.first.0, middle), Peers::range(middle, takers.end())];
            takers = halves.into_iter().find(|&half| is_off(half, group))?;
        }
        let is_taker = |entry: &&Entry| {
            self.seat(entry).is_some_and(|seat| (seat.rank, seat.group) == (takers.first, group))
        };
        let taker = entries.iter().find(is_taker)?;
        entries.iter().filter(|giver| giver.call.rank != taker.call.rank).find_map(|giver| {
            let from = self.seat(giver).filter(|seat| seat.peer_group == group)?.rank;
            let given = self.blocks_with(giver, takers.first, true);
            let taken = self.blocks_with(taker, from, false);
            let measure = |blocks: &[(Option<u64>, Blocks)], at: usize| blocks.get(at).map(|block| block.0);
            let at =
                (0..given.len().max(taken.len())).find(|&at| measure(&given, at) != measure(&taken, at))?;
            Some([
                (giver.call, given.get(at).map(|block| block.1)),
                (taker.call, taken.get(at).map(|block| block.1)),
            ])
        })
    }

    fn seat(&self, entry: &Entry) -> Option<Seat> {
        let Some(Action::Collective(entered)) = &entry.call.action else { return None };
        if let Some(rank) = entered.own_rank {
            return Some(Seat { rank, group: false, peer_group: false });
        }
        let comm = entry.call.owner(self.run).trace.definitions.comms.get(&entered.comm)?;
        let group = comm.members < *comm.peers();
        Some(Seat { rank: comm.members.position(entry.call.rank)?, group, peer_group: !group })
    }

    /// All that is given to the `takers` of one group, less all that they take, unless some is unknown.
    fn sum(&self, takers: Peers, group: bool) -> Option<u64> {
        let mut sum = 0u64;
        for entry in &self.gathering.entries {
            let seat = self.seat(entry)?;
            for (gives, blocks) in self.gathering.data(entry) {
                let peers = match gives {
                    _ if blocks.peers.count == 0 => return None,
                    true if seat.peer_group == group => Peers::range(
                        blocks.peers.first.max(takers.first).0,
                        blocks.peers.end().min(takers.end()),
                    ),
                    false if seat.group == group && takers.contains(seat.rank) => blocks.peers,
                    _ => continue,
                };
                let value =
                    scramble((self.measure)(entry, blocks)?).wrapping_mul(seat.weight_with(peers, gives));
                sum = if gives { sum.wrapping_add(value) } else { sum.wrapping_sub(value) };
            }
        }
        Some(sum)
    }

    /// The blocks that a member gives to, or takes from, one peer, in the order of their measures.
    fn blocks_with(&self, entry: &Entry, peer: CommRank, giving: bool) -> Vec<(Option<u64>, Blocks)> {
        let theirs = self
            .gathering
            .data(entry)
            .filter(|(gives, blocks)| *gives == giving && blocks.peers.contains(peer));
        let mut blocks: Vec<_> = theirs.map(|(_, blocks)| ((self.measure)(entry, blocks), *blocks)).collect();
        blocks.order_by_key(|(measure, _)| *measure);
        blocks
    }
}
