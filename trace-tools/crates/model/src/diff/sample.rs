//! What `diff` keeps of a run.

use std::collections::BTreeMap;

use anyhow::Result;
use trace_analysis::matrix::{Flows, Partners, Side};
use trace_analysis::profile::{Key, Tally};
use trace_analysis::waits;
use trace_format::WorldRank;
use trace_format::sums::traffic::Traffic;
use trace_load::{Filter, Run};

use crate::keys::Path;
use crate::summary::{Summary, Sums};

/// One run's times and traffic.
pub struct Sample {
    pub(super) summary: Summary,
    /// The computation that samples have found at the end of each path.
    pub(super) sampled: BTreeMap<Path, Sums>,
    /// Unless the trace has totals only.
    pub(super) patterns: Option<BTreeMap<&'static str, Sums>>,
    pub(super) cells: BTreeMap<(WorldRank, WorldRank), Sums>,
    pub(super) traffic: BTreeMap<&'static str, Sums>,
}

impl Sample {
    /// Reads a run whose clocks have been corrected.
    pub fn of(run: &Run) -> Result<Self> {
        let mut cells = BTreeMap::<_, Sums>::new();
        let mut traffic = BTreeMap::<_, Sums>::new();
        let flows = Flows::of(run, &Filter::default(), Side::Send);
        for entry in flows.entries.iter().filter(|entry| entry.traffic != Traffic::File) {
            let peers = if let Partners::Many(_, peers) = entry.partners { peers.count.into() } else { 1.0 };
            let sums = Sums {
                count: entry.volume.messages as f64 * peers,
                amount: entry.volume.bytes as f64 * peers,
            };
            traffic.entry(entry.traffic.name()).or_default().add(sums);
            if let (Traffic::PointToPoint, Partners::One(to)) = (entry.traffic, entry.partners) {
                cells.entry((entry.rank, to)).or_default().add(sums);
            }
        }
        let patterns = run.has_all_events().then(|| patterns(run)).transpose()?;
        Ok(Self { summary: Summary::of(run), sampled: sampled(run), patterns, cells, traffic })
    }
}

fn sampled(run: &Run) -> BTreeMap<Path, Sums> {
    let mut paths = BTreeMap::<_, Sums>::new();
    if run.ranks.iter().all(|rank| rank.trace.samples.is_empty()) {
        return paths;
    }
    let profiles = Tally::of(run, &Filter::default(), &[&[Key::Path]]).finish();
    for row in profiles.into_iter().flat_map(|profile| profile.rows).filter(|row| row.sums.code.samples > 0) {
        let path = row.key.path.unwrap_or_default();
        let label = path.last().cloned().unwrap_or_default();
        let time = row.sums.code.exclusive_ns - row.sums.time_in_run();
        paths
            .entry(Path { path, label, is_more_than_site: true })
            .or_default()
            .add(Sums { count: 0.0, amount: time.0 as f64 });
    }
    paths
}

fn patterns(run: &Run) -> Result<BTreeMap<&'static str, Sums>> {
    let mut patterns = BTreeMap::<_, Sums>::new();
    for row in waits::analyse(run, &Filter::default())?.patterns {
        let sums = Sums { count: row.waits as f64, amount: row.time_ns.0 as f64 };
        patterns.entry(row.pattern.name()).or_default().add(sums);
    }
    Ok(patterns)
}
