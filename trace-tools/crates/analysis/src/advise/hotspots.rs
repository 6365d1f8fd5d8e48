//! Finds the call sites at which a detector has counted most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_base::units;
use trace_format::{Bytes, Nanos, WorldRank};
use trace_load::symbols::Call;
use trace_load::{Rank, Run};

use super::detector::Evidence;
use super::item::{Candidate, Item, Place};
use crate::mend::Mend;
use crate::waits::CallSite;

/// What a detector has counted at one site.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Measure {
    pub calls: u64,
    /// How many of the calls have a trait that the detector names.
    pub marked: u64,
    pub bytes: Bytes,
    pub time: Nanos,
    /// A further time, which the detector names.
    pub marked_time: Nanos,
}

impl Measure {
    fn plus(self, more: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(more.calls),
            marked: self.marked + more.marked,
            bytes: self.bytes + more.bytes,
            time: self.time + more.time,
            marked_time: self.marked_time + more.marked_time,
        }
    }

    /// Counts one more call.
    pub fn add(&mut self, bytes: Bytes, time: Nanos) {
        *self = self.plus(Self { calls: 1, bytes, time, ..Self::default() });
    }

    pub fn mean_size(&self) -> Bytes {
        Bytes(self.bytes.0 / self.calls.max(1))
    }
}

pub(super) type Sites = FxHashMap<CallSite, Measure>;

/// Some of one rank's sites that are judged together.
struct Group {
    /// The call with the heaviest path among them.
    call: Call,
    measure: Measure,
    sites: Vec<CallSite>,
}

/// A rank's groups of sites that have the problem, each with the share of its time that is at `stake`.
///
/// A problem may be that of one caller of a wrapper, or show only in the sum of many. So the paths of each
/// site are judged one by one and all together, and the greater stake counts.
fn groups(run: &Run, rank: &Rank, sites: &Sites, stake: impl Fn(&Measure) -> f64) -> Vec<(Group, f64)> {
    let mut by_line = BTreeMap::<_, BTreeMap<Call, (Measure, Vec<CallSite>)>>::new();
    for (&(function, site), &measure) in sites {
        let paths = by_line.entry((function, run.location(rank, site))).or_default();
        let (sum, members) = paths.entry(run.call(rank, function, site)).or_default();
        *sum = sum.plus(measure);
        members.push((function, site));
    }
    let time_at_stake = |group: &Group| group.measure.time.0 as f64 * stake(&group.measure);
    let judge = |paths: BTreeMap<Call, (Measure, Vec<CallSite>)>| {
        let apart =
            Vec::from_iter(paths.into_iter().map(|(call, (measure, sites))| Group { call, measure, sites }));
        let together = apart.iter().max_by_key(|group| group.measure.time).map(|heaviest| Group {
            call: heaviest.call.clone(),
            measure: apart.iter().map(|group| group.measure).fold(Measure::default(), Measure::plus),
            sites: apart.iter().flat_map(|group| &group.sites).copied().collect(),
        });
        // Rounding must not decide between equal stakes.
        match together
            .filter(|together| time_at_stake(together) + 1.0 >= apart.iter().map(time_at_stake).sum())
        {
            Some(together) => vec![together],
            None => apart,
        }
    };
    let with_share =
        |group: Group| Some(stake(&group.measure)).filter(|&share| share > 0.0).map(|share| (group, share));
    by_line.into_values().flat_map(judge).filter_map(with_share).collect()
}

/// The worst place of the rank with most at stake.
pub(super) struct Hotspot {
    pub rank: WorldRank,
    /// The call with its heaviest path, and what was counted there.
    pub call: Call,
    pub measure: Measure,
    /// The stake of all that rank's places.
    stake: Nanos,
    /// It takes the stake out of every such place, on all ranks.
    mend: Mend,
}

impl Hotspot {
    /// Judges the `sites` of each rank's detector. `stake` says what share of a place's time could be saved.
    pub fn of<D>(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &D)],
        sites: fn(&D) -> &Sites,
        stake: impl Fn(&Measure) -> f64,
    ) -> Option<Self> {
        let (mut kept_shares, mut worst) = (Vec::new(), None::<(Nanos, WorldRank, Group)>);
        for &(rank, own) in ranks {
            let groups = groups(evidence.run, rank, sites(own), &stake);
            for (group, share) in &groups {
                kept_shares.extend(group.sites.iter().map(|&site| {
                    let counted =
                        units::share(sites(own)[&site].time.0, (evidence.own_time)((rank.id(), site)).0);
                    ((rank.id(), site), 1.0 - share * counted.min(1.0))
                }));
            }
            let stake_of =
                |(group, share): &(Group, f64)| Nanos((group.measure.time.0 as f64 * share).round() as u64);
            let total: Nanos = groups.iter().map(stake_of).sum();
            if evidence.filter.keeps_rank(rank.id())
                && total > worst.as_ref().map_or(Nanos(0), |worst| worst.0)
            {
                worst = groups
                    .into_iter()
                    .min_by_key(|it| Reverse(stake_of(it)))
                    .map(|it| (total, rank.id(), it.0));
            }
        }
        let (stake, rank, Group { call, measure, .. }) = worst?;
        Some(Self { rank, call, measure, stake, mend: Mend::Shorten(kept_shares) })
    }

    pub fn candidate<P>(self, problem: P) -> Candidate<P> {
        Item { problem, rank: self.rank, place: Place::Call(self.call), saves_ns: self.stake }
            .mended_by(self.mend)
    }
}
