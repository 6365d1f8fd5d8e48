//! A run's traffic, in room that grows with what the ranks did and not with the square of their number.

use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_format::sums::totals::Totals;
use trace_format::sums::traffic::Traffic;
use trace_format::*;
use trace_load::{Filter, Rank, Run};

use crate::totals::{self, Headline, Merge};

/// Whose records to count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// What the senders sent.
    #[default]
    Send,
    /// What the receivers got.
    Recv,
}

/// Some messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    /// How many.
    pub messages: u64,
    /// Their payload.
    pub bytes: u64,
}

impl AddAssign for Volume {
    fn add_assign(&mut self, more: Self) {
        self.messages = self.messages.saturating_add(more.messages);
        self.bytes = self.bytes.saturating_add(more.bytes);
    }
}

/// Traffic between one rank and each of some others.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The sender, or for [`Side::Recv`] the receiver.
    pub rank: WorldRank,
    /// The other ends.
    pub partners: Partners,
    /// What kind.
    pub traffic: Traffic,
    /// How much, for each partner.
    pub volume: Volume,
}

/// The other ends of an [`Entry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Partners {
    /// One rank.
    One(WorldRank),
    /// These members of one of [`Flows::groups`].
    Many(u32, Peers),
    /// A process of another world.
    External,
    /// The trace does not say.
    Unknown,
}

/// The traffic of all kinds, as one side recorded it. A collective is one or two entries per rank.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Flows {
    /// The run.
    pub headline: Headline,
    /// Whose records these are. One-sided traffic is always the origin's.
    pub side: Side,
    /// In no order.
    pub entries: Vec<Entry>,
    /// The groups that the entries refer to.
    pub groups: Vec<Members>,
    /// The ranks of each host, whatever the filter.
    pub hosts: Vec<(String, Vec<WorldRank>)>,
    #[serde(skip)]
    indices: FxHashMap<Members, u32>,
}

impl Flows {
    /// The traffic of the calls that `filter` keeps.
    pub fn of(run: &Run, filter: &Filter, side: Side) -> Self {
        let mut hosts: Vec<_> = run.hosts.iter().map(|host| (host.clone(), Vec::new())).collect();
        run.ranks.iter().for_each(|rank| hosts[rank.host].1.push(rank.id()));
        let flows = totals::fold(run, filter, || Self { side, ..Self::default() }, Self::add);
        Self { headline: Headline::of(run), hosts, ..flows }
    }

    fn add(&mut self, rank: &Rank, totals: &Totals) {
        let own = if self.side == Side::Send { Direction::Out } else { Direction::In };
        let mut sums = FxHashMap::<_, (i64, i64)>::default();
        let mut groups = FxHashMap::default();
        for (key, more) in &totals.flows {
            if key.traffic == Traffic::File || key.traffic != Traffic::OneSided && key.direction != own {
                continue;
            }
            let comm = key.call.comm.unwrap_or(CommId::NONE);
            let partners = match (rank.peers(comm), key.peers.count) {
                (Some(group), 1) if key.peers.first.0 < group.len() => {
                    rank.peer(comm, key.peers.first).map_or(Partners::External, Partners::One)
                }
                (Some(group), 2..) => {
                    Partners::Many(*groups.entry(comm).or_insert_with(|| self.intern(group)), key.peers)
                }
                (Some(group), 0) if group.has_outsiders() => Partners::External,
                _ => Partners::Unknown,
            };
            let ends = match partners {
                Partners::One(target) if key.direction != own => (target, Partners::One(rank.id())),
                _ => (rank.id(), partners),
            };
            let sum = sums.entry((key.traffic, ends)).or_default();
            *sum = (sum.0.saturating_add(more.messages), sum.1.saturating_add(more.bytes));
        }
        // A window of time may hold a cancellation without its send.
        for ((traffic, (rank, partners)), (messages, bytes)) in sums.into_iter().filter(|(_, sum)| sum.0 > 0)
        {
            let volume = Volume { messages: messages as u64, bytes: bytes.max(0) as u64 };
            self.entries.push(Entry { rank, partners, traffic, volume });
        }
    }

    fn intern(&mut self, group: &Members) -> u32 {
        *self.indices.entry(group.clone()).or_insert_with(|| {
            self.groups.push(group.clone());
            self.groups.len() as u32 - 1
        })
    }
}

impl Merge for Flows {
    fn merge(mut self, other: Self) -> Self {
        let indices: Vec<u32> = other.groups.iter().map(|group| self.intern(group)).collect();
        self.entries.extend(other.entries.into_iter().map(|entry| match entry.partners {
            Partners::Many(group, peers) => {
                Entry { partners: Partners::Many(indices[group as usize], peers), ..entry }
            }
            _ => entry,
        }));
        self.hosts.extend(other.hosts);
        Self { headline: self.headline.merge(other.headline), ..self }
    }
}
