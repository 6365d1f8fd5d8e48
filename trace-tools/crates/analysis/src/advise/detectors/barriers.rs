//! The time that [needless](crate::barriers) barriers take.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use trace_format::{Function, Nanos, SiteId, WorldRank};
use trace_load::symbols::{Location, PathWeights};
use trace_load::{Rank, Run};

use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::item::{Candidate, Item, Place};
use crate::barriers::Needless;
use crate::mend::Mend;

/// A line with fewer calls belongs to the set-up, and is not worth a change.
const LEAST_CALLS: u64 = 4;

/// The line whose needless barriers take longest.
#[derive(Clone, Debug, PartialEq)]
pub struct NeedlessBarrier {
    /// How often a rank calls it.
    pub calls: u64,
    /// The least time that any rank spends in it.
    pub time: Nanos,
    /// It and the other such lines.
    pub lines: Vec<Arc<Location>>,
}

#[derive(Default)]
pub(super) struct Finder {
    /// The calls at each site, and their time.
    sites: FxHashMap<SiteId, (u64, Nanos)>,
}

/// One rank's barriers on one line of the source.
struct Line {
    rank: WorldRank,
    calls: u64,
    time: Nanos,
    paths: PathWeights,
}

impl Finder {
    fn by_line(&self, run: &Run, rank: &Rank) -> FxHashMap<Arc<Location>, Line> {
        let mut lines = FxHashMap::default();
        for (&site, &(calls, time)) in &self.sites {
            let empty = || Line { rank: rank.id(), calls: 0, time: Nanos(0), paths: PathWeights::default() };
            let line = lines.entry(run.location(rank, site)).or_insert_with(empty);
            line.calls += calls;
            line.time += time;
            line.paths.add(Function::Barrier, run.path(rank, site), time.0);
        }
        lines
    }
}

impl Detector for Finder {
    type Problem = NeedlessBarrier;

    fn see(&mut self, call: &Seen<'_>) {
        if let (Function::Barrier, site) = call.call {
            let (calls, time) = self.sites.entry(site).or_default();
            *calls += 1;
            *time += call.event.time;
        }
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        // The run gets shorter only by what the rank that waits least would gain.
        let mut lines = BTreeMap::<Arc<Location>, Line>::new();
        let kept = ranks.iter().filter(|(rank, _)| evidence.filter.keeps_rank(rank.id()));
        for (location, line) in kept.flat_map(|(rank, own)| own.by_line(evidence.run, rank)) {
            if lines.get(&location).is_none_or(|least| line.time < least.time) {
                lines.insert(location, line);
            }
        }
        lines.retain(|_, line| line.calls >= LEAST_CALLS);
        // Finding the needless ones takes a pass over the run.
        if !evidence.is_worth(lines.values().map(|line| line.time).sum()) {
            return None;
        }
        let needless = Needless::of(evidence.run).locations;
        lines.retain(|location, _| needless.contains(location));
        let longest = lines.values().max_by_key(|line| line.time)?;
        let mut removed = Vec::new();
        for &(rank, own) in ranks {
            let sites =
                own.sites.keys().filter(|&&site| lines.contains_key(&evidence.run.location(rank, site)));
            removed.extend(sites.map(|&site| (rank.id(), (Function::Barrier, site))));
        }
        let item = Item {
            problem: NeedlessBarrier {
                calls: longest.calls,
                time: longest.time,
                lines: lines.keys().cloned().collect(),
            },
            rank: longest.rank,
            place: Place::Call(longest.paths.heaviest()?),
            saves_ns: lines.values().map(|line| line.time).sum(),
        };
        Some(item.mended_by(Mend::Remove(removed)))
    }
}
