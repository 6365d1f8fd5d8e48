//! The answer of `iterations`.

use std::sync::Arc;

use serde::Serialize;
use trace_format::{Nanos, WorldRank};
use trace_load::symbols::{Call, Location};

use super::{Doubt, Evidence, Figures, Patterns, Split};
use crate::totals::Headline;

/// The answer of `iterations`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Iterations {
    /// The run.
    #[serde(flatten)]
    pub headline: Headline,
    /// A call that each iteration makes; none if there is no loop or a region names it.
    #[serde(rename = "loop")]
    pub found: Option<Loop>,
    /// The nest of loops that takes the most time, outermost first.
    pub nest: Vec<Level>,
    /// The level whose rounds the iterations are; none if there is no loop, or a region or a site names it.
    pub level: Option<usize>,
    /// Why they may not be the program's time steps.
    pub doubts: Vec<Doubt>,
    /// The other levels of the nest, and then the longest loops beside it.
    pub other_loops: Vec<Loop>,
    /// The ranks whose own calls give another number of iterations. They are cut at another rank's times.
    pub ranks_out_of_step: Vec<WorldRank>,
    /// What the iterations are split by.
    pub by: Option<Split>,
    /// The median of their times.
    pub median_ns: Nanos,
    /// The sum over all of them.
    pub total: Figures,
    /// The same for each part, the longest first.
    pub parts: Vec<Part>,
    /// What stands out.
    #[serde(flatten)]
    pub patterns: Patterns,
    /// Each iteration; none if there is no loop.
    pub iterations: Vec<Iteration>,
}

/// A loop, by a call that each of its rounds makes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Loop {
    /// How many rounds it has.
    pub rounds: usize,
    /// The call.
    #[serde(flatten)]
    pub call: Call,
}

/// One loop of the nest, on the rank whose iterations stand for the others'.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Level {
    /// Its place in the nest, from 1.
    pub level: usize,
    /// The statement that makes it. Without the binary, its first call.
    #[serde(flatten)]
    pub head: Arc<Location>,
    /// How many rounds it has in the whole run.
    pub rounds: u64,
    /// The part of the run that it holds, from 0 to 1.
    pub share: f64,
    /// What tells its rounds.
    pub evidence: Evidence,
}

/// One iteration. Its times are means over the ranks, and its counts are sums.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Iteration {
    /// Its place in the loop, from 0.
    pub index: usize,
    /// When the first rank begins it.
    pub start_ns: Nanos,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
    /// The least time of a rank.
    pub min_ns: Nanos,
    /// The most time of a rank.
    pub max_ns: Nanos,
    /// The least computation of a rank.
    pub min_computation_ns: Nanos,
    /// The most computation of a rank.
    pub max_computation_ns: Nanos,
    /// The lowest rank that has that.
    pub busiest_rank: WorldRank,
    /// The figures by function or region.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
}

/// A function or a region.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Part {
    /// The function's name, or the region's path.
    pub name: String,
    /// Its figures, without those of the regions within it.
    #[serde(flatten)]
    pub figures: Figures,
}
