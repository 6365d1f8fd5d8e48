//! The answer of `iterations`.

use serde::Serialize;
use trace_format::{Nanos, WorldRank};

use super::{Figures, Loop, Patterns, Split};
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
    /// Loops within it, and work that only some iterations do.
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
