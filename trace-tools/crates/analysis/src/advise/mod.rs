//! What to fix first: one short list, ranked by the run time that each item would save.
//!
//! Each kind of advice is a file in [`detectors`]. A detector names a problem and its mend, and [`savings`]
//! replays the run with that mend.

mod detector;
pub mod detectors;
mod hotspots;
mod item;
pub mod patch;
mod savings;

use std::collections::BTreeSet;

use anyhow::Result;
use trace_format::Nanos;
use trace_load::symbols::Call;
use trace_load::{Filter, Run};

use crate::efficiency::Factors;
use crate::own_cost::TracerCost;
use crate::resources::MemoryConcern;
use crate::threads::Threads;
use crate::totals::Merge;
use crate::waits::{self, Observer, Waits};
use detector::Evidence;
pub use detector::LEAST_PERCENT;
use detectors::Detectors;
pub use detectors::Problem;
pub use item::{Item, Place};
use savings::Savings;

/// The answer of `advise`.
#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    /// The program's name.
    pub program: String,
    /// How many ranks the answer is about.
    pub ranks: u32,
    /// Their longest run time.
    pub wall_ns: Nanos,
    /// What the tracer has added to that. No other figure here includes it.
    pub tracer_ns: Nanos,
    /// How well they use it.
    pub efficiency: Factors,
    /// What to fix, the most rewarding first. The times overlap, and do not add up.
    pub items: Vec<Item<Problem>>,
    /// The run time less the mean computation.
    pub lost_ns: Nanos,
    /// The part of it that would be left with all the items mended.
    pub unexplained_ns: Nanos,
    /// The calls in which a rank would then spend most time, in the mean.
    pub unexplained: Vec<(Call, Nanos)>,
    /// What is wrong with the ranks' memory. It costs no time yet.
    pub memory: Vec<MemoryConcern>,
    /// The accelerators' libraries that are loaded, whose work the trace cannot show.
    pub accelerators: BTreeSet<String>,
    /// The time in calls that never returned, if it is a notable part of the run.
    pub unfinished_ns: Option<Nanos>,
}

/// Advises on a run whose clocks have been corrected.
pub fn advise(run: &Run, filter: &Filter) -> Result<Advice> {
    Ok(advise_observed(run, filter, || ())?.1)
}

/// The waiting and the advice. In the replay that finds them, each thread also has an observer from `make`.
pub(crate) fn advise_observed<O: Observer + Merge>(
    run: &Run,
    filter: &Filter,
    make: impl Fn() -> O + Sync,
) -> Result<(Waits, Advice, O)> {
    let calls = Filter { ranks: None, ..waits::within_kept_events(run, filter) };
    let (waits, (detectors, observer)) =
        waits::observe(run, filter, |ranks| (Detectors::new(run, &calls, ranks), make()))?;
    let own_time = |site| detectors.own_time(site);
    let tracers_share = TracerCost::of(run).map_or(0.0, |cost| cost.share);
    let untraced = Nanos((waits.wall_ns.0 as f64 * (1.0 - tracers_share)) as u64);
    let threads = &Threads::of(run, filter);
    let evidence = Evidence { run, filter, waits: &waits, untraced, threads, own_time: &own_time };
    let Savings { items, wall, tracer, efficiency, lost, unexplained, unexplained_calls } =
        Savings::of(&evidence, detectors.judge(&evidence))?;
    let advice = Advice {
        program: waits.program.clone(),
        ranks: waits.ranks,
        wall_ns: wall,
        tracer_ns: tracer,
        efficiency,
        items,
        lost_ns: lost,
        unexplained_ns: unexplained,
        unexplained: unexplained_calls,
        memory: MemoryConcern::all(run, filter),
        accelerators: evidence
            .ranks()
            .flat_map(|rank| rank.trace.state.accelerators.iter().cloned())
            .collect(),
        unfinished_ns: Some(waits.unfinished_ns).filter(|&time| time * 100 > waits.wall_ns * LEAST_PERCENT),
    };
    Ok((waits, advice, observer))
}
