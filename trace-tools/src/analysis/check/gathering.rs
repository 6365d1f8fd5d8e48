//! The entries of one collective operation, and whether they agree.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::*;

use super::collector::{Collector, Story};
use super::knowledge::Knowledge;
use super::sighting::{self, Sighting};
use super::signature::{LocalTypes, Types};
use super::{Kind, LinkKind};
use crate::load::Run;

/// One member's call.
pub(super) struct Entry {
    pub call: Sighting,
    /// Its rank's position in the run.
    pub rank: usize,
    pub after: Knowledge,
    /// Its `Give`s and `Take`s, in [`Gathering::blocks`].
    pub blocks: Range<usize>,
}

#[derive(Default)]
pub(super) struct Gathering {
    pub entries: Vec<Entry>,
    pub blocks: Vec<Action>,
    /// What precedes any of the entries.
    pub after: Knowledge,
    /// The members before this one have entered, or never will.
    pub cursor: u32,
    /// The members that finished without entering.
    pub absentees: Vec<WorldRank>,
    /// How many entries have not ended.
    pub inside: u32,
    pub judged: bool,
    by_rank: FxHashMap<WorldRank, usize>,
}

/// What two entries disagree on, if anything, leaving their data aside.
pub(super) fn disagreement(run: &Run, a: &Sighting, b: &Sighting) -> Option<String> {
    let (Some(Action::Collective(x)), Some(Action::Collective(y))) = (&a.action, &b.action) else {
        return None;
    };
    let (first, second) = (a.rank, b.rank);
    if x.function != y.function && (x.kind, y.kind) != (CollectiveKind::Io, CollectiveKind::Io) {
        Some(format!("Rank {first} calls {} where rank {second} calls {}", a.phrase(run), b.phrase(run)))
    } else if x.root != y.root && x.own_rank.is_some() {
        let [one, other] =
            [(a, x), (b, y)].map(|(call, of)| sighting::peer(call.owner(run), of.comm, of.root));
        Some(format!(
            "The root of {} is {one} for rank {first}, and {other} for rank {second}",
            a.phrase(run)
        ))
    } else if x.op != y.op && x.op != ReduceOp::None && y.op != ReduceOp::None {
        let [one, other] = [x.op, y.op].map(sighting::operation);
        Some(format!("In {} rank {first} uses {one}, and rank {second} {other}", a.phrase(run)))
    } else {
        None
    }
}

/// Reports two calls that should have been alike. `others` side with the second.
pub(super) fn report(
    found: &mut Collector<'_>,
    kind: Kind,
    pair: [Sighting; 2],
    others: &[Sighting],
    what: String,
) {
    found.add(kind, (&pair, others), 1, |run| {
        let comm = pair[0].comm_name(run).unwrap_or_default();
        Story::new(format!("{what}, on {comm}."), pair).link(LinkKind::Matched, 0, 1)
    });
}

/// A weight for a range of ranks, such that the weights of its parts add up to it.
fn weight(peers: Peers, group: bool, giving: bool) -> u64 {
    let up_to = |rank: u32| scramble(u64::from(rank) << 2 | u64::from(group) << 1 | u64::from(giving));
    up_to(peers.end()).wrapping_sub(up_to(peers.first.0))
}

fn scramble(value: u64) -> u64 {
    let wide =
        u128::from(value ^ 0x9e37_79b9_7f4a_7c15) * u128::from(value.rotate_left(29) ^ 0xd6e8_feb8_6659_fd93);
    (wide >> 64) as u64 ^ wide as u64
}

impl Gathering {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.blocks.clear();
        self.absentees.clear();
        self.by_rank.clear();
        (self.after, self.cursor, self.judged) = (Knowledge::default(), 0, false);
    }

    pub fn entry_of(&mut self, rank: WorldRank) -> Option<&Entry> {
        let new = self.entries.iter().enumerate().skip(self.by_rank.len());
        self.by_rank.extend(new.map(|(index, entry)| (entry.call.rank, index)));
        self.entries.get(*self.by_rank.get(&rank)?)
    }

    /// An entry's blocks of data, with whether it gives them.
    pub fn data(&self, entry: &Entry) -> impl Iterator<Item = (bool, &Blocks)> + use<'_> {
        self.blocks[entry.blocks.clone()].iter().filter_map(|action| match action {
            Action::Give(blocks) if blocks.bytes > Bytes(0) => Some((true, blocks)),
            Action::Take(blocks) if blocks.bytes > Bytes(0) => Some((false, blocks)),
            _ => None,
        })
    }

    /// Reports a mismatch, and says whether the communicator's later collectives are out of step.
    pub fn judge(&mut self, size: u32, types: (&Types, &[LocalTypes]), found: &mut Collector<'_>) -> bool {
        let run = found.run;
        let Some(first) = self.entries.iter().map(|entry| entry.call).min_by_key(|call| call.rank) else {
            return false;
        };
        let odd = self
            .entries
            .iter()
            .filter_map(|entry| Some((entry.call, disagreement(run, &first, &entry.call)?)));
        if let Some((other, what)) = odd.min_by_key(|(call, _)| call.rank) {
            let all: Vec<_> = self.entries.iter().map(|entry| entry.call).collect();
            report(found, Kind::CollectiveMismatch, [first, other], &all, what);
            return first.function.base() != other.function.base();
        }
        // A communicator that only some free is a leak.
        if !self.absentees.is_empty() && first.function != Function::Comm_free {
            let all: Vec<_> = self.entries.iter().map(|entry| entry.call).collect();
            found.add(Kind::CollectiveMismatch, (&[first], &all), 1, |run| {
                let (absent, comm) =
                    (crate::units::ranks(self.absentees.iter().copied()), first.comm_name(run));
                let message = format!(
                    "Rank {} calls {} on {}, but {absent} finished without joining it.",
                    first.rank,
                    first.phrase(run),
                    comm.unwrap_or_default()
                );
                Story::new(message, [first])
            });
            return true;
        }
        if self.entries.len() == size as usize && !self.blocks.is_empty() {
            self.compare_data(run, types, found);
        }
        false
    }

    /// What each gives another must be what that one takes. Summing a product of weights over both
    /// sides tests all pairs at once, in time that grows with the blocks.
    fn compare_data(&self, run: &Run, (types, local): (&Types, &[LocalTypes]), found: &mut Collector<'_>) {
        let print = |entry: &Entry, blocks: &Blocks| {
            types.print(local[entry.rank].get(blocks.datatype), blocks.bytes)
        };
        let mut used = self
            .entries
            .iter()
            .flat_map(|entry| self.data(entry).map(|(_, b)| local[entry.rank].get(b.datatype)));
        let first = used.next();
        let mixed = used.any(|other| Some(other) != first);
        let amount = |_: &Entry, blocks: &Blocks| Some(blocks.bytes.0);
        let signature = |entry: &Entry, blocks: &Blocks| Some(print(entry, blocks)?.value);
        let (kind, pair) = match self.odd_pair(run, &amount) {
            None if mixed => (Kind::TypeMismatch, self.odd_pair(run, &signature)),
            pair => (Kind::CollectiveMismatch, pair),
        };
        let Some([(giver, given), (taker, taken)]) = pair else { return };
        let [given, taken] = [(giver, given), (taker, taken)].map(|(call, blocks)| {
            blocks.map_or("nothing".into(), |b| sighting::amount(call.owner(run), b.datatype, b.bytes))
        });
        let what = format!(
            "In {} rank {} gives {given} to rank {}, which expects {taken}",
            giver.phrase(run),
            giver.rank,
            taker.rank
        );
        report(found, kind, [giver, taker], &[], what);
    }

    /// A giver and a taker whose blocks for each other differ in `measure`.
    fn odd_pair(
        &self,
        run: &Run,
        measure: &impl Fn(&Entry, &Blocks) -> Option<u64>,
    ) -> Option<[(Sighting, Option<Blocks>); 2]> {
        let seat = |entry: &Entry| {
            let Some(Action::Collective(entered)) = &entry.call.action else { return None };
            if let Some(own) = entered.own_rank {
                return Some((own, false, false));
            }
            let comm = run.ranks[entry.rank].trace.definitions.comms.get(&entered.comm)?;
            let side = comm.members < *comm.peers();
            Some((comm.members.position(entry.call.rank)?, side, !side))
        };
        // The balance of all that is given to, and taken by, the `takers` of one group.
        let balance = |takers: Peers, group: bool| {
            let mut sum = 0u64;
            for entry in &self.entries {
                let (own, side, peer_side) = seat(entry)?;
                for (gives, blocks) in self.data(entry) {
                    if blocks.peers.count == 0 {
                        return None;
                    }
                    let peers = match gives {
                        true if peer_side == group => Peers::range(
                            blocks.peers.first.max(takers.first).0,
                            blocks.peers.end().min(takers.end()),
                        ),
                        false if side == group && takers.contains(own) => blocks.peers,
                        _ => continue,
                    };
                    let own_share = if side == peer_side && peers.contains(own) {
                        weight(Peers::one(own), side, !gives)
                    } else {
                        0
                    };
                    let others = weight(peers, peer_side, !gives).wrapping_sub(own_share);
                    let alone = weight(Peers::one(own), side, gives);
                    let value = scramble(measure(entry, blocks)?).wrapping_mul(alone).wrapping_mul(others);
                    sum = if gives { sum.wrapping_add(value) } else { sum.wrapping_sub(value) };
                }
            }
            Some(sum)
        };
        let (mut takers, sides) = (Peers::range(0, self.entries.len() as u32), seat(&self.entries[0])?);
        let groups = &[false, true][..1 + usize::from(sides.1 != sides.2)];
        let halves = |all: Peers| {
            [
                Peers::range(all.first.0, all.first.0 + all.count / 2),
                Peers::range(all.first.0 + all.count / 2, all.end()),
            ]
        };
        let odd_half = |all, group| {
            halves(all).into_iter().find(|&half| balance(half, group).is_some_and(|sum| sum != 0))
        };
        let group = *groups.iter().find(|&&group| balance(takers, group).is_some_and(|sum| sum != 0))?;
        while takers.count > 1 {
            takers = odd_half(takers, group)?;
        }
        let taker = self
            .entries
            .iter()
            .find(|entry| seat(entry).is_some_and(|s| (s.0, s.1) == (takers.first, group)))?;
        self.entries.iter().filter(|giver| giver.rank != taker.rank).find_map(|giver| {
            let (from, _, _) = seat(giver).filter(|seat| seat.2 == group)?;
            let [given, taken] =
                [(giver, true, takers.first), (taker, false, from)].map(|(entry, giving, peer)| {
                    let blocks =
                        self.data(entry).filter(move |(gives, b)| *gives == giving && b.peers.contains(peer));
                    let mut blocks: Vec<_> =
                        blocks.map(|(_, blocks)| (measure(entry, blocks), *blocks)).collect();
                    blocks.sort_by_key(|(measure, _)| *measure);
                    blocks
                });
            let at = (0..given.len().max(taken.len()))
                .find(|&at| given.get(at).map(|b| b.0) != taken.get(at).map(|b| b.0))?;
            Some([(giver.call, given.get(at).map(|b| b.1)), (taker.call, taken.get(at).map(|b| b.1))])
        })
    }
}
