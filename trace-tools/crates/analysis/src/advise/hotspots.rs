//! Finds the call sites at which a detector has counted most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_format::{Bytes, Nanos, WorldRank};
use trace_load::symbols::Call;
use trace_load::{Rank, Run};

use super::item::{Item, Place};
use crate::waits::CallSite;

/// What a detector has counted at one site.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Measure {
    pub calls: u64,
    /// How many of the calls have a trait that the detector names.
    pub marked: u64,
    pub bytes: Bytes,
    pub time: Nanos,
}

impl Measure {
    fn plus(self, more: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(more.calls),
            marked: self.marked + more.marked,
            bytes: self.bytes + more.bytes,
            time: self.time + more.time,
        }
    }
}

pub(super) type Sites = FxHashMap<CallSite, Measure>;

/// A rank's places that have the problem. `stake` says how much of a place's time is at stake.
///
/// A problem may be that of one caller of a wrapper, or show only in the sum of many. So the paths of each
/// site are judged one by one and all together, and the greater stake counts.
pub(super) fn hotspots(
    run: &Run,
    rank: &Rank,
    sites: &Sites,
    stake: impl Fn(&Measure) -> f64,
) -> Vec<Hotspot> {
    let mut by_site = BTreeMap::<_, BTreeMap<Call, Measure>>::new();
    for (&(function, site), &measure) in sites {
        let paths = by_site.entry((function, run.location(rank, site))).or_default();
        let sum = paths.entry(run.call(rank, function, site)).or_default();
        *sum = sum.plus(measure);
    }
    let spot = |(call, &measure): (&Call, &Measure)| {
        let stake = Nanos((measure.time.0 as f64 * stake(&measure)).round() as u64);
        Hotspot { rank: rank.id(), stake, call: call.clone(), measure }
    };
    let judge = |paths: BTreeMap<Call, Measure>| {
        let apart: Vec<Hotspot> = paths.iter().map(spot).collect();
        let sum = paths.values().copied().fold(Measure::default(), Measure::plus);
        let heaviest = paths.iter().max_by_key(|(_, measure)| measure.time);
        let together = heaviest.map(|(call, _)| spot((call, &sum)));
        match together.filter(|together| together.stake >= apart.iter().map(|spot| spot.stake).sum()) {
            Some(together) => vec![together],
            None => apart,
        }
    };
    by_site.into_values().flat_map(judge).filter(|spot| spot.stake > Nanos(0)).collect()
}

/// A place on one rank that has a problem.
pub(super) struct Hotspot {
    pub rank: WorldRank,
    pub stake: Nanos,
    /// The call with its heaviest path, and what was counted there.
    pub call: Call,
    pub measure: Measure,
}

impl Hotspot {
    /// The worst place of the rank with most at stake, with the stake of all that rank's [`hotspots`].
    pub fn of<'h>(
        run: &Run,
        ranks: impl Iterator<Item = (&'h Rank, &'h Sites)>,
        stake: impl Fn(&Measure) -> f64,
    ) -> Option<Self> {
        let of_rank = |(rank, sites)| {
            let spots = hotspots(run, rank, sites, &stake);
            let stake = spots.iter().map(|spot| spot.stake).sum();
            Some(Self { stake, ..spots.into_iter().min_by_key(|spot| Reverse(spot.stake))? })
        };
        ranks.filter_map(of_rank).max_by_key(|spot| (spot.stake, Reverse(spot.rank)))
    }

    pub fn item<P>(self, problem: P) -> Item<P> {
        Item { problem, rank: self.rank, place: Place::Call(self.call), saves_ns: self.stake }
    }
}
