//! Busy polling: tests and probes that find nothing, again and again.

use trace_format::Nanos;
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::hotspots::{Hotspot, Measure, Sites};
use crate::advise::item::Candidate;
use crate::mend::Mend;

/// Fewer failed polls than this are no problem.
const LEAST_POLLS: u64 = 1_000;

/// The failed polls at one site.
#[derive(Clone, Debug, PartialEq)]
pub struct BusyPolling {
    /// How many there are.
    pub polls: u64,
    /// The time inside them.
    pub time: Nanos,
}

#[derive(Default)]
pub(super) struct Finder(Sites);

impl Detector for Finder {
    type Problem = BusyPolling;

    fn see(&mut self, call: &Seen<'_>) {
        if call.event.shape.failed_poll {
            let measure = self.0.entry(call.call).or_default();
            measure.calls = measure.calls.saturating_add(call.event.calls);
            measure.time += call.event.time;
        }
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let busy = |measure: &Measure| if measure.calls >= LEAST_POLLS { 1.0 } else { 0.0 };
        let worst = Hotspot::of(evidence, ranks, |own| &own.0, busy)?;
        let problem = BusyPolling { polls: worst.measure.calls, time: worst.measure.time };
        Some(Candidate { mend: Mend::SkipPolls, ..worst.candidate(problem) })
    }
}
