//! How much of their time a rank's threads idle, as a curve for timelines.

use trace_analysis::threads::idle_shares;
use trace_format::Nanos;
use trace_load::{Filter, Rank};

pub const NAME: &str = "idle threads";

const MOST_STEPS: u64 = 10_000;
/// The tracer's sums are no finer than this.
const LEAST_STEP: u64 = 1_000_000;

/// Each moment from which the share in percent is another, and 0 at the end. A rank without OpenMP's teams has none.
pub fn curve(rank: &Rank, filter: &Filter) -> Vec<(Nanos, f64)> {
    let (life, window) = (rank.run_time(), filter.window());
    let span = life.start.max(window.start)..life.end.min(window.end);
    let step = Nanos(((span.end - span.start).0 / MOST_STEPS).max(LEAST_STEP));
    let shares = (!span.is_empty()).then(|| idle_shares(&[rank], &span, step));
    let Some(shares) = shares.flatten() else { return Vec::new() };
    let points = (0..).zip(shares).map(|(index, share)| (span.start + step * index, (share * 100.0).round()));
    let mut curve = Vec::from_iter(points.chain([(span.end, 0.0)]));
    curve.dedup_by_key(|point| point.1);
    curve
}
