//! What two spans of time have in common.

use std::ops::Range;

use trace_format::Nanos;

/// The length of the time that is in both.
#[inline(always)]
pub fn overlap(a: &Range<Nanos>, b: &Range<Nanos>) -> Nanos {
    a.end.min(b.end) - a.start.max(b.start)
}

/// How much of a `time` that is spread evenly over `span` lies within `window`.
#[inline]
pub fn part_within(window: &Range<Nanos>, span: &Range<Nanos>, time: Nanos) -> Nanos {
    let part = u128::from(overlap(window, span).0) * u128::from(time.0);
    Nanos((part / u128::from((span.end - span.start).0.max(1))) as u64)
}
