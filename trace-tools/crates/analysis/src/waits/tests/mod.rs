mod causes;
mod patterns;
mod polls;

use trace_format::builder::{RankBuilder, TraceBuilder};
use trace_format::*;
use trace_load::synthetic;

use super::*;

fn waits(trace: TraceBuilder) -> Waits {
    analyse(&synthetic(trace), &Filter::default()).unwrap()
}

/// The pattern, rank and time of each row.
fn rows(waits: &Waits) -> Vec<(Pattern, u32, u64)> {
    waits.patterns.iter().map(|row| (row.pattern, row.rank.0, row.time_ns.0)).collect()
}

fn found(trace: TraceBuilder) -> Vec<(Pattern, u32, u64)> {
    rows(&waits(trace))
}

fn two(
    zero: impl FnOnce(&mut RankBuilder) -> &mut RankBuilder,
    one: impl FnOnce(&mut RankBuilder) -> &mut RankBuilder,
) -> TraceBuilder {
    TraceBuilder::ranks(2).rank(0, zero).rank(1, one)
}
