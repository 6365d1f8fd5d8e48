//! Cells from flows, for any binning of the ranks, one line at a time.
//!
//! A line costs its entries plus the bins that they reach, so a coarse picture of a huge all-to-all is cheap.

use std::collections::BTreeMap;

use serde::Serialize;
use trace_format::sums::traffic::Traffic;
use trace_format::{Members, WorldRank};

use super::{Entry, Flows, Partners, Side, Volume};

/// The traffic from one bin of ranks to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Cell {
    /// The senders' bin.
    pub from: u32,
    /// The receivers' bin.
    pub to: u32,
    /// What passes between them.
    #[serde(flatten)]
    pub volume: Volume,
}

/// The bin of the processes of other worlds.
const EXTERNAL: u32 = u32::MAX;

/// A view of [`Flows`].
pub struct Grid {
    side: Side,
    /// By the bin of their rank. A single partner has become its bin.
    entries: Vec<(u32, Entry)>,
    /// For each group, its stretches of members in one bin: where each ends, and that bin.
    stretches: Vec<Vec<(u32, Option<u32>)>>,
    unknown: Volume,
}

impl Grid {
    /// Bins the traffic of some kinds. `senders` and `receivers` give each rank's bin, if it has one.
    pub fn new(
        flows: &Flows,
        kinds: &[Traffic],
        senders: &dyn Fn(WorldRank) -> Option<u32>,
        receivers: &dyn Fn(WorldRank) -> Option<u32>,
    ) -> Self {
        let (own, other) = if flows.side == Side::Send { (senders, receivers) } else { (receivers, senders) };
        let (mut entries, mut unknown) = (Vec::new(), Volume::default());
        let mut stretches = vec![Vec::new(); flows.groups.len()];
        let partner = |rank: Option<WorldRank>| {
            rank.filter(|rank| rank.0 < flows.headline.ranks).map_or(Some(EXTERNAL), other)
        };
        for entry in flows.entries.iter().filter(|entry| kinds.contains(&entry.traffic)) {
            let Some(bin) = own(entry.rank) else { continue };
            let single = |other| (bin, Entry { partners: Partners::One(WorldRank(other)), ..*entry });
            match entry.partners {
                Partners::One(rank) => entries.extend(other(rank).map(single)),
                Partners::External => entries.push(single(EXTERNAL)),
                Partners::Unknown => unknown += entry.volume,
                Partners::Many(group, _) => {
                    if stretches[group as usize].is_empty() {
                        stretches[group as usize] = stretches_of(&flows.groups[group as usize], partner);
                    }
                    entries.push((bin, *entry));
                }
            }
        }
        entries.sort_unstable_by_key(|(bin, _)| *bin);
        Self { side: flows.side, entries, stretches, unknown }
    }

    /// The cells that are not empty, by sender; for [`Side::Recv`], by receiver.
    pub fn cells(&self) -> impl Iterator<Item = Cell> + '_ {
        self.lines().flat_map(move |(own, line)| {
            line.into_iter().filter(|(other, _)| *other != EXTERNAL).map(move |(other, volume)| {
                let (from, to) = if self.side == Side::Send { (own, other) } else { (other, own) };
                Cell { from, to, volume }
            })
        })
    }

    /// The sum of the cells, the traffic with other worlds, and that whose other end is not known.
    pub fn sums(&self) -> [Volume; 3] {
        let mut sums = [Volume::default(), Volume::default(), self.unknown];
        self.lines()
            .flat_map(|(_, line)| line)
            .for_each(|(bin, volume)| sums[usize::from(bin == EXTERNAL)] += volume);
        sums
    }

    /// No fewer than the steps that [`cells`](Self::cells) takes.
    pub fn cost(&self) -> u64 {
        let steps = |(_, entry): &(u32, Entry)| match entry.partners {
            Partners::Many(group, peers) => {
                u64::from(peers.count).min(self.stretches[group as usize].len() as u64)
            }
            _ => 1,
        };
        self.entries.iter().map(steps).sum()
    }

    fn lines(&self) -> impl Iterator<Item = (u32, Vec<(u32, Volume)>)> + '_ {
        self.entries.chunk_by(|a, b| a.0 == b.0).map(|entries| (entries[0].0, self.line(entries)))
    }

    fn line(&self, entries: &[(u32, Entry)]) -> Vec<(u32, Volume)> {
        let mut line = Vec::new();
        // How the volume per member changes at each place of each group.
        let mut steps = BTreeMap::<(u32, u32), [i128; 2]>::new();
        for (_, Entry { partners, volume, .. }) in entries {
            match *partners {
                Partners::One(bin) => line.push((bin.0, *volume)),
                Partners::Many(group, peers) => {
                    for (at, sign) in [(peers.first.0, 1), (peers.end(), -1)] {
                        let step = steps.entry((group, at)).or_default();
                        step[0] += sign * i128::from(volume.messages);
                        step[1] += sign * i128::from(volume.bytes);
                    }
                }
                Partners::External | Partners::Unknown => {}
            }
        }
        let mut level = [0i128; 2];
        for ((&(group, mut at), step), &(_, until)) in steps.iter().zip(steps.keys().skip(1)) {
            level = [level[0] + step[0], level[1] + step[1]];
            let stretches = &self.stretches[group as usize];
            for &(end, bin) in &stretches[stretches.partition_point(|stretch| stretch.0 <= at)..] {
                if level[0] == 0 || at >= until {
                    break;
                }
                let members = i128::from(end.min(until) - at);
                let [messages, bytes] =
                    level.map(|each| each.saturating_mul(members).try_into().unwrap_or(u64::MAX));
                line.extend(bin.map(|bin| (bin, Volume { messages, bytes })));
                at = end;
            }
        }
        line.sort_by_key(|(bin, _)| *bin);
        line.dedup_by(|next, kept| {
            if next.0 == kept.0 {
                kept.1 += next.1;
            }
            next.0 == kept.0
        });
        line
    }
}

fn stretches_of(group: &Members, bin: impl Fn(Option<WorldRank>) -> Option<u32>) -> Vec<(u32, Option<u32>)> {
    let mut stretches = Vec::<(u32, Option<u32>)>::new();
    for (end, bin) in (1..).zip(group.iter().map(bin)) {
        match stretches.last_mut() {
            Some(last) if last.1 == bin => last.0 = end,
            _ => stretches.push((end, bin)),
        }
    }
    stretches
}

/// The cells, which are made as they are written.
impl Serialize for Grid {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.cells())
    }
}
