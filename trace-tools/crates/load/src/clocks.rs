//! Puts the ranks on one axis of time, whose zero is the start of the run.
//!
//! Ranks that share a counter get the same line. Between hosts this trusts the wall clocks, which
//! the analyses that compare times across hosts then correct.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_format::{ClockReading, Header, Nanos, RankTrace, Timebase};

/// The run key of a trace that `predict` wrote.
pub const PREDICTED_RUN: &str = "predicted";
/// That of one that `simulate` wrote, or that was predicted from such a one.
pub const SIMULATED_RUN: &str = "simulated";

/// Whether a trace has predicted times, and not measured ones.
pub fn is_predicted(header: &Header) -> bool {
    [PREDICTED_RUN, SIMULATED_RUN].contains(&header.run_key.as_str())
}

/// The host's name, its boot id, and whether the counter is the processor's own.
type Domain = (String, String, bool);

/// What the ranks of each clock domain have seen of its counter.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clocks(BTreeMap<Domain, Seen>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Seen {
    first: ClockReading,
    /// The longest life of one process, in counts and in nanoseconds. It gives the best rate.
    longest: (u64, Nanos),
}

fn domain(header: &Header) -> Domain {
    // A predicted run has one clock, whatever hosts it imagines.
    let host = if is_predicted(header) { String::new() } else { header.host.clone() };
    (host, header.process.boot.clone(), header.clock.cycles)
}

impl Clocks {
    /// The clocks of these ranks.
    pub fn of(traces: &[RankTrace]) -> Self {
        let mut clocks = Self::default();
        for RankTrace { header, state, .. } in traces {
            let (first, last) = (header.opened, state.clock);
            let longest = (last.counter.saturating_sub(first.counter), last.monotonic - first.monotonic);
            clocks.add(domain(header), Seen { first, longest });
        }
        clocks
    }

    /// Takes in the clocks of other ranks.
    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(domain, seen)| self.add(domain, seen));
    }

    fn add(&mut self, domain: Domain, seen: Seen) {
        let known = self.0.entry(domain).or_insert(seen);
        known.first = std::cmp::min_by_key(known.first, seen.first, |at| (at.counter, at.realtime));
        known.longest = known.longest.max(seen.longest);
    }

    /// For each rank, the index of its domain and its line.
    pub fn lines(&self, traces: &[RankTrace]) -> Vec<(usize, Timebase)> {
        let zero = self.0.values().map(|seen| seen.first.realtime).min().unwrap_or_default();
        let domains: BTreeMap<_, _> =
            self.0.iter().enumerate().map(|(at, (key, seen))| (key, (at, *seen))).collect();
        let line = |RankTrace { header, .. }: &RankTrace| {
            let (index, Seen { first, longest: (counts, time) }) = domains[&domain(header)];
            let last = ClockReading {
                counter: first.counter.saturating_add(counts),
                monotonic: first.monotonic + time,
                ..first
            };
            (index, header.clock.timebase(first, last, first.realtime - zero))
        };
        traces.iter().map(line).collect()
    }
}
