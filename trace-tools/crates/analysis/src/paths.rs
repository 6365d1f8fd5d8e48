//! Which call paths lack their outer frames, and how the tracer's caches did.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use trace_base::units::RankSet;
use trace_format::{Cut, WorldRank};
use trace_load::Run;
use trace_load::symbols::cut_name;

/// The paths that are cut for one reason.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CutPaths {
    /// Why.
    #[serde(serialize_with = "by_name")]
    pub reason: Cut,
    /// The most that one rank has.
    pub paths: u64,
    /// The ranks that have any.
    pub ranks: RankSet,
}

fn by_name<S: Serializer>(cut: &Cut, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(cut_name(*cut))
}

/// One entry for each reason that some path of the run has.
pub fn cut_paths(run: &Run) -> Vec<CutPaths> {
    let mut counts = BTreeMap::<Cut, BTreeMap<WorldRank, u64>>::new();
    for rank in &run.ranks {
        let of_calls =
            rank.trace.definitions.sites.iter().filter(|(id, _)| !rank.trace.backtrace_sites.contains(id));
        let marked = of_calls.filter(|(_, site)| site.cut.is_some());
        for cut in marked.filter_map(|(&site, _)| run.path(rank, site).cut) {
            *counts.entry(cut).or_default().entry(rank.id()).or_default() += 1;
        }
    }
    let entry = |(reason, by_rank): (Cut, BTreeMap<WorldRank, u64>)| CutPaths {
        reason,
        paths: by_rank.values().copied().max().unwrap_or(0),
        ranks: by_rank.into_keys().collect(),
    };
    counts.into_iter().map(entry).collect()
}

/// How often the tracer found a call in its caches, summed over the ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Cache {
    /// The recorded calls that it found there.
    pub hits: u64,
    /// The calls that it described from their arguments.
    pub misses: u64,
    /// Those among them whose stack it walked too.
    pub stack_walks: u64,
}

/// The figures of a run that recorded so many `calls`. Every tracer that counts misses its first call,
/// so a trace without misses is from one that does not count.
pub fn cache(run: &Run, calls: u64) -> Option<Cache> {
    let each = || run.ranks.iter().map(|rank| rank.trace.state.misses);
    let misses = each().map(|misses| misses.calls).fold(0, u64::saturating_add);
    let stack_walks = each().map(|misses| misses.paths).fold(0, u64::saturating_add);
    (misses > 0).then_some(Cache { hits: calls.saturating_sub(misses), misses, stack_walks })
}
