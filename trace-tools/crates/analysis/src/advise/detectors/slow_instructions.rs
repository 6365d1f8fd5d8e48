//! Computation whose counters show what its cycles are lost to.

use std::cmp::Reverse;

use trace_base::order::Order;
use trace_base::units;
use trace_format::Nanos;
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence};
use crate::advise::item::{Candidate, Item, Place};
use crate::counters::{Breakdown, Cause, Part, Rating};
use crate::mend::Mend;
use crate::profile::{Key, profiles};

/// The cycles per instruction of a cause that is rated good.
const GOOD_CPI: f64 = 0.5;

/// A cause of slow instructions, in the region where it costs most.
#[derive(Clone, Debug, PartialEq)]
pub struct SlowInstructions {
    /// The cause, and what it may cost.
    pub part: Part,
    /// The measured cycles per instruction.
    pub cpi: f64,
    /// The region, unless it is the computation outside any.
    pub region: Option<String>,
}

#[derive(Default)]
pub(super) struct Finder;

impl Detector for Finder {
    type Problem = SlowInstructions;

    fn judge(
        evidence: &Evidence<'_>,
        _: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let Some((rank, most)) = evidence.busiest() else { return Vec::new() };
        if evidence.run.ranks.iter().all(|rank| rank.trace.definitions.counters.is_empty()) {
            return Vec::new();
        }
        let both = profiles(evidence.run, evidence.filter, &[&[Key::Region], &[Key::Region, Key::Loop]]);
        let (profile, loops) = (&both[0], &both[1]);
        // Counters are read only around calls and regions. The samples tell which loop has most of the time there.
        let place = |region: &Option<String>| {
            let longest = loops.rows.iter().find(|row| row.key.region == *region);
            longest.and_then(|row| row.key.code.clone()).map_or(Place::Region(region.clone()), Place::Loop)
        };
        let mut items = Vec::new();
        for row in &profile.rows {
            let Some(Breakdown { cpi, parts, .. }) = row.sums.code.breakdown() else { continue };
            let computation =
                (row.sums.code.exclusive_ns - row.sums.time_in_run()).0 as f64 / profile.ranks.len() as f64;
            items.extend(parts.into_iter().filter(|part| part.rating > Rating::Good).map(|part| Item {
                problem: SlowInstructions { part, cpi, region: row.key.region.clone() },
                rank,
                place: place(&row.key.region),
                saves_ns: Nanos((computation * (part.cpi - GOOD_CPI) / cpi) as u64),
            }));
        }
        items.order_by_key(|item| Reverse(item.saves_ns));
        let costliest = |cause| items.iter().find(|item| item.problem.part.cause == cause).cloned();
        let mended = |item: Item<SlowInstructions>| {
            let kept = 1.0 - units::share(item.saves_ns.0, most.0).min(1.0);
            item.mended_by(Mend::Compute(kept))
        };
        Cause::ALL.into_iter().filter_map(costliest).map(mended).collect()
    }
}
