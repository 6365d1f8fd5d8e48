//! A run's traffic as a graph to partition, and as exact bytes across a boundary.

use rustc_hash::FxHashMap;
use trace_analysis::matrix::{Entry, Flows, Partners};
use trace_base::order::Order;
use trace_format::sums::traffic::Traffic;
use trace_format::{Bytes, CommRank, Peers};

use super::graph::Graph;

/// In the graph, a block to each of many peers becomes larger blocks to this many of them.
const SAMPLED_PEERS: u32 = 32;

pub struct Selection<'a> {
    pub flows: &'a Flows,
    pub kinds: &'a [Traffic],
}

impl Selection<'_> {
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.flows.entries.iter().filter(|entry| self.kinds.contains(&entry.traffic))
    }

    pub fn graph(&self) -> Graph {
        let (ranks, mut weights) = (self.flows.headline.ranks, Vec::new());
        for entry in self.entries() {
            let (from, bytes) = (entry.rank.0, entry.volume.bytes as f64);
            match entry.partners {
                Partners::One(to) => weights.push((from, to.0, bytes)),
                Partners::Many(group, peers) => {
                    let members = &self.flows.groups[group as usize];
                    // What goes alike to nearly everyone crosses alike wherever the ranks are.
                    if members.len() == ranks
                        && ranks > 2 * SAMPLED_PEERS
                        && entry.traffic == Traffic::Collective
                    {
                        continue;
                    }
                    let stride = peers.count.div_ceil(SAMPLED_PEERS);
                    let sample = peers.iter().skip((from % stride) as usize).step_by(stride as usize);
                    let targets = sample.filter_map(|peer| members.get(peer));
                    weights.extend(targets.map(|to| (from, to.0, bytes * f64::from(stride))));
                }
                Partners::External | Partners::Unknown => {}
            }
        }
        weights.retain(|&(from, to, _)| from < ranks && to < ranks);
        Graph::new(ranks, weights)
    }

    /// The bytes between ranks of different parts. `parts` has each rank's.
    pub fn crossing(&self, parts: &[(u32, u32)]) -> Bytes {
        // Each group's members with their parts, sorted so that a range of one part is found by search.
        let mut sorted = FxHashMap::<u32, Vec<(Option<(u32, u32)>, CommRank)>>::default();
        let mut sum = Bytes(0);
        for entry in self.entries() {
            let Some(&own) = parts.get(entry.rank.0 as usize) else { continue };
            let apart = match entry.partners {
                Partners::One(to) => usize::from(parts.get(to.0 as usize).is_some_and(|part| *part != own)),
                Partners::Many(group, peers) => {
                    let members = sorted.entry(group).or_insert_with(|| {
                        let part =
                            |rank: Option<trace_format::WorldRank>| parts.get(rank?.0 as usize).copied();
                        let members = self.flows.groups[group as usize].iter().map(part);
                        let mut members: Vec<_> = members.zip((0..).map(CommRank)).collect();
                        members.order();
                        members
                    });
                    let within = |part, peers: Peers| {
                        let before = |rank| members.partition_point(|member| *member < (part, rank));
                        before(CommRank(peers.end())) - before(peers.first)
                    };
                    peers.count as usize - within(Some(own), peers) - within(None, peers)
                }
                Partners::External | Partners::Unknown => 0,
            };
            sum += Bytes(entry.volume.bytes) * apart as u64;
        }
        sum
    }
}
