//! The time that [needless](crate::barriers) barriers take.

use rustc_hash::FxHashMap;
use trace_format::{Function, Nanos, SiteId};
use trace_load::symbols::PathWeights;
use trace_load::{Rank, Run};

use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::item::{Candidate, Item, Place};
use crate::barriers::{Meeting, Needless};
use crate::mend::Mend;

/// A barrier with fewer calls belongs to the set-up, and is not worth a change.
const LEAST_CALLS: u64 = 4;

/// The needless barriers, as the rank that spends longest in them sees them.
#[derive(Clone, Debug, PartialEq)]
pub struct NeedlessBarrier {
    /// How often it calls them.
    pub calls: u64,
    /// Its time in them.
    pub time: Nanos,
    /// Their lines on all the ranks.
    pub meetings: Vec<Meeting>,
}

#[derive(Default)]
pub(super) struct Finder {
    /// The calls at each site, and their time.
    sites: FxHashMap<SiteId, (u64, Nanos)>,
}

/// Some of one rank's barriers.
#[derive(Default)]
struct Sums {
    calls: u64,
    time: Nanos,
    paths: PathWeights,
}

impl Finder {
    fn at(&self, run: &Run, rank: &Rank, meetings: &[Meeting]) -> Sums {
        let mut sums = Sums::default();
        for (&site, &(calls, time)) in &self.sites {
            let line = run.location(rank, site);
            if meetings.iter().any(|meeting| meeting.contains(&line)) {
                (sums.calls, sums.time) = (sums.calls + calls, sums.time + time);
                sums.paths.add(Function::Barrier, run.path(rank, site), time.0);
            }
        }
        sums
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
        let run = evidence.run;
        let kept = || ranks.iter().filter(|(rank, _)| evidence.filter.keeps_rank(rank.id()));
        // Finding the needless ones takes a pass over the run.
        if !kept().any(|(_, own)| evidence.is_worth(own.sites.values().map(|(_, time)| *time).sum())) {
            return None;
        }
        let mut meetings = Needless::of(run).meetings;
        meetings.retain(|meeting| {
            kept().any(|(rank, own)| own.at(run, rank, std::slice::from_ref(meeting)).calls >= LEAST_CALLS)
        });
        let sums = kept().rev().map(|(rank, own)| (rank.id(), own.at(run, rank, &meetings)));
        let (rank, Sums { calls, time, paths }) = sums.max_by_key(|(_, sums)| sums.time)?;
        let mut removed = Vec::new();
        for &(rank, own) in ranks {
            let goes = |site: &&SiteId| meetings.iter().any(|it| it.contains(&run.location(rank, **site)));
            removed.extend(own.sites.keys().filter(goes).map(|&site| (rank.id(), (Function::Barrier, site))));
        }
        let (problem, place) = (NeedlessBarrier { calls, time, meetings }, Place::Call(paths.heaviest()?));
        Some(Item { problem, rank, place, saves_ns: time }.mended_by(Mend::Remove(removed)))
    }
}
