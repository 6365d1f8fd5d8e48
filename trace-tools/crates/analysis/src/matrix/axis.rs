//! The senders or the receivers of a matrix: ranks or hosts, alone or in bins.

use std::collections::BTreeMap;

use trace_base::units::RankSet;
use trace_format::WorldRank;

use super::Flows;

/// Which row or column each rank is in.
#[derive(Clone, Debug)]
pub struct Axis {
    /// By world rank, the index of its rank or host among `names`.
    places: Vec<Option<u32>>,
    names: Names,
    /// How many ranks or hosts share a bin.
    pub per_bin: u32,
}

#[derive(Clone, Debug)]
enum Names {
    Ranks(Vec<WorldRank>),
    Hosts(Vec<String>),
}

impl Axis {
    /// A place for each rank that is `shown`.
    pub fn of_ranks(size: u32, shown: impl Fn(WorldRank) -> bool) -> Self {
        let ranks: Vec<_> = (0..size).map(WorldRank).filter(|&rank| shown(rank)).collect();
        let mut places = vec![None; size as usize];
        (0..).zip(&ranks).for_each(|(place, rank)| places[rank.0 as usize] = Some(place));
        Self { places, names: Names::Ranks(ranks), per_bin: 1 }
    }

    /// A place for each host, in the order of their lowest ranks, which takes the ranks that are `shown`.
    pub fn of_hosts(flows: &Flows, shown: impl Fn(WorldRank) -> bool) -> Self {
        let mut host_of = vec!["unknown"; flows.headline.ranks as usize];
        for (host, ranks) in &flows.hosts {
            ranks.iter().for_each(|rank| host_of[rank.0 as usize] = host);
        }
        let (mut hosts, mut indices) = (Vec::new(), BTreeMap::new());
        let place = |(rank, host): (u32, &str)| {
            let place = *indices.entry(host.to_owned()).or_insert_with(|| {
                hosts.push(host.to_owned());
                hosts.len() as u32 - 1
            });
            shown(WorldRank(rank)).then_some(place)
        };
        Self { places: (0..).zip(host_of).map(place).collect(), names: Names::Hosts(hosts), per_bin: 1 }
    }

    fn count(&self) -> u32 {
        match &self.names {
            Names::Ranks(ranks) => ranks.len() as u32,
            Names::Hosts(hosts) => hosts.len() as u32,
        }
    }

    /// This axis in at most `bins`, each of a round number of neighbours.
    pub fn binned(self, bins: u32) -> Self {
        let (count, least) = (self.count(), self.count().div_ceil(bins.max(1)).max(1));
        let per_bin = (least..2 * least).find(|size| count % size == 0).unwrap_or(least);
        Self { per_bin, ..self }
    }

    /// The bin of a rank.
    pub fn bin(&self, rank: WorldRank) -> Option<u32> {
        Some((*self.places.get(rank.0 as usize)?)? / self.per_bin)
    }

    /// The name of each bin.
    pub fn labels(&self) -> Vec<String> {
        (0..self.count().div_ceil(self.per_bin)).map(|bin| self.label(bin)).collect()
    }

    /// `3`, `32-63`, `node01` or `node01..node08`.
    pub fn label(&self, bin: u32) -> String {
        let places = (bin * self.per_bin) as usize..((bin + 1) * self.per_bin).min(self.count()) as usize;
        match &self.names {
            Names::Ranks(ranks) => match RankSet::from_iter(ranks[places].iter().copied()).ranges() {
                [(first, last)] if first == last => first.to_string(),
                [(first, last)] => format!("{first}-{last}"),
                [(first, _), .., (_, last)] => format!("{first}..{last}"),
                [] => String::new(),
            },
            Names::Hosts(hosts) => match &hosts[places] {
                [first, .., last] => format!("{first}..{last}"),
                hosts => hosts.concat(),
            },
        }
    }
}
