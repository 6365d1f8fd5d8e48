//! Chooses the times in which a run that is too large for a timeline keeps its single calls.

use std::ops::Range;

use serde::Serialize;
use trace_format::Nanos;

use super::census::Census;
use crate::iterations::Iterations;
use crate::waits::Wait;

/// The shares of the room that go at most to one step, and to the end of a failed job.
const STEP_SHARE: f64 = 0.2;
const END_SHARE: f64 = 0.05;
/// The same for one wait, and for all the waits together.
const WAIT_SHARE: f64 = 0.02;
const ALL_WAITS_SHARE: f64 = 0.25;
/// The calls before and after each of those, and more for each row, up to a wait's share.
const MARGIN_CALLS: u64 = 300;
const MARGIN_CALLS_PER_ROW: u64 = 4;

/// A time that has its single calls, or those of its beginning and its end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Highlight {
    /// Why it is kept.
    #[serde(flatten)]
    pub reason: Reason,
    /// When it is.
    #[serde(flatten)]
    pub span: Range<Nanos>,
}

/// What matters in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "reason", content = "index", rename_all = "snake_case")]
pub enum Reason {
    /// The last calls of a job that did not finish.
    End,
    /// This iteration is the slowest.
    SlowestStep(usize),
    /// This one takes the median time.
    TypicalStep(usize),
    /// The wait with this place among the longest.
    LongWait(usize),
}

pub struct Focus<'a> {
    starts: &'a [Nanos],
    /// For how many calls of the rows with detail each of `starts` stands.
    weight: f64,
    margin: usize,
    /// How many calls the timeline may have.
    room: f64,
    pub highlights: Vec<Highlight>,
    /// Ascending and apart.
    pub windows: Vec<Range<Nanos>>,
}

impl<'a> Focus<'a> {
    /// Nothing yet, of a timeline in which so many threads have rows of their own.
    pub fn new(census: &'a Census<'_>, threads: usize, room: u64) -> Self {
        let weight = census.stride as f64 * threads as f64 / census.threads().max(1) as f64;
        let (room, margin) = (room as f64, MARGIN_CALLS + MARGIN_CALLS_PER_ROW * threads as u64);
        let margin = ((margin as f64).min(room * WAIT_SHARE) / weight).ceil() as usize;
        Self { starts: &census.starts, weight, margin, room, highlights: Vec::new(), windows: Vec::new() }
    }

    /// About how many calls of those rows begin in an interval.
    pub fn calls_in(&self, span: &Range<Nanos>) -> u64 {
        ((self.place(span.end) - self.place(span.start)) as f64 * self.weight) as u64
    }

    fn place(&self, time: Nanos) -> usize {
        self.starts.partition_point(|&start| start < time)
    }

    /// An interval with so many sampled calls more on either side.
    fn widened(&self, span: &Range<Nanos>, samples: usize) -> Range<Nanos> {
        let start = self.place(span.start).checked_sub(samples).map_or(Nanos(0), |place| self.starts[place]);
        let end = self.starts.get(self.place(span.end).saturating_add(samples)).copied();
        start..end.unwrap_or(Nanos(u64::MAX))
    }

    /// Keeps an interval, or both its ends if its calls take more than a share of the room.
    fn keep(&mut self, reason: Reason, span: Range<Nanos>, share: f64) {
        let most = self.room * share;
        if self.calls_in(&span) as f64 <= most {
            self.add(self.widened(&span, self.margin));
        } else {
            let samples = self.margin.max((most / 4.0 / self.weight) as usize);
            [span.start, span.end].into_iter().for_each(|at| self.add(self.widened(&(at..at), samples)));
        }
        self.highlights.push(Highlight { reason, span });
    }

    fn add(&mut self, new: Range<Nanos>) {
        let first = self.windows.partition_point(|old| old.end < new.start);
        let last = self.windows.partition_point(|old| old.start <= new.end);
        let joined = self.windows.drain(first..last).fold(new, |a, b| a.start.min(b.start)..a.end.max(b.end));
        self.windows.insert(first, joined);
    }

    fn kept_calls(&self) -> u64 {
        self.windows.iter().map(|window| self.calls_in(window)).sum()
    }

    /// Keeps the last calls before `end`.
    pub fn keep_end(&mut self, end: Nanos) {
        let start = self.widened(&(end..end), (self.room * END_SHARE / self.weight).ceil() as usize).start;
        self.keep(
            Reason::End,
            start.max(self.starts.first().copied().unwrap_or_default()).min(end)..end,
            1.0,
        );
    }

    pub fn keep_steps(&mut self, found: &Iterations) {
        let steps = || found.iterations.iter();
        let slowest = steps().max_by_key(|step| step.figures.time_ns);
        let typical = steps().min_by_key(|step| step.figures.time_ns.0.abs_diff(found.median_ns.0));
        for (step, reason) in [(slowest, Reason::SlowestStep as fn(_) -> _), (typical, Reason::TypicalStep)] {
            if let Some(step) = step {
                self.keep(reason(step.index), step.start_ns..step.start_ns + step.max_ns, STEP_SHARE);
            }
        }
    }

    /// Keeps the first of some waits, each with the work that it is blamed on.
    pub fn keep_waits(&mut self, longest: &[Wait]) {
        let most = self.kept_calls() + (self.room * ALL_WAITS_SHARE) as u64;
        for (index, wait) in longest.iter().enumerate() {
            if self.kept_calls() > most {
                break;
            }
            let start = wait.span.start.min(wait.cause_span.start);
            self.keep(Reason::LongWait(index), start..wait.span.end, WAIT_SHARE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_stay_apart_and_hold_both_ends_of_all_that_is_kept() {
        let starts = Vec::from_iter((0..10_000).map(|call| Nanos(call * 100)));
        let mut random = fastrand::Rng::with_seed(20);
        for _ in 0..50 {
            let (highlights, windows) = Default::default();
            let mut focus =
                Focus { starts: &starts, weight: 10.0, margin: 3, room: 10_000.0, highlights, windows };
            for _ in 0..20 {
                let start = Nanos(random.u64(..1_000_000));
                focus.keep(Reason::End, start..start + Nanos(random.u64(..20_000)), 0.1);
            }
            assert!(focus.windows.windows(2).all(|pair| pair[0].end < pair[1].start));
            for time in focus.highlights.iter().flat_map(|kept| [kept.span.start, kept.span.end]) {
                assert!(focus.windows.iter().any(|window| window.contains(&time)));
            }
            assert!(focus.kept_calls() <= 20 * 1100);
        }
    }
}
