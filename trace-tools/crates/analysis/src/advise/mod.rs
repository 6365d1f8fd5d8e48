//! What to fix first: one short list, ranked by the run time at stake.
//!
//! Each kind of advice is a file in [`detectors`].

mod detector;
pub mod detectors;
mod hotspots;
mod item;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use trace_format::Nanos;
use trace_load::{Filter, Run};

use crate::totals::Merge;
use crate::waits::{self, Efficiency, Observer, Waits};
use detector::Evidence;
pub use detector::LEAST_PERCENT;
use detectors::Detectors;
pub use detectors::Problem;
pub use item::{Item, Place};

/// The answer of `advise`.
#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    /// The program's name.
    pub program: String,
    /// How many ranks the answer is about.
    pub ranks: u32,
    /// Their longest run time.
    pub wall_ns: Nanos,
    /// How well they use it.
    pub efficiency: Efficiency,
    /// What to fix, the most rewarding first. The times overlap, and do not add up.
    pub items: Vec<Item<Problem>>,
    /// The accelerators' libraries that are loaded, whose work the trace cannot show.
    pub accelerators: BTreeSet<String>,
    /// The time in calls that never returned, if it is a notable part of the run.
    pub unfinished_ns: Option<Nanos>,
}

/// Advises on a run whose clocks have been corrected.
pub fn advise(run: &Run, filter: &Filter) -> Result<Advice> {
    Ok(advise_observed(run, filter, || ())?.1)
}

/// The waiting and the advice from one replay, in which each thread also has an observer from `make`.
pub(crate) fn advise_observed<O: Observer + Merge>(
    run: &Run,
    filter: &Filter,
    make: impl Fn() -> O + Sync,
) -> Result<(Waits, Advice, O)> {
    let (waits, (detectors, observer)) =
        waits::observe(run, filter, |ranks| (Detectors::new(run, ranks), make()))?;
    let evidence = Evidence { run, filter, waits: &waits };
    let mut items = detectors.judge(&evidence);
    items.retain(|item| evidence.is_worth(item.saves_ns));
    items.sort_by_key(|item| Reverse(item.saves_ns));
    let advice = Advice {
        program: waits.program.clone(),
        ranks: waits.ranks,
        wall_ns: waits.wall_ns,
        efficiency: waits.efficiency,
        items,
        accelerators: evidence
            .ranks()
            .flat_map(|rank| rank.trace.state.accelerators.iter().cloned())
            .collect(),
        unfinished_ns: Some(waits.unfinished_ns).filter(|&time| time * 100 > waits.wall_ns * LEAST_PERCENT),
    };
    Ok((waits, advice, observer))
}
