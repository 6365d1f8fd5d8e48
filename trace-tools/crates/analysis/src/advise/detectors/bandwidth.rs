//! Large transfers, whose time is the network's bandwidth.

use trace_format::{Bytes, Nanos};
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::hotspots::{Hotspot, Measure, Sites};
use crate::advise::item::Candidate;

/// From about this size on, the bytes of a message take longer than its latency.
pub(super) const LARGE: Bytes = Bytes(4096);

/// The large operations of one site.
#[derive(Clone, Debug, PartialEq)]
pub struct Bandwidth {
    /// How many there are.
    pub calls: u64,
    /// Their mean size. That of a collective is of its block for one rank.
    pub mean_size: Bytes,
    /// Their time without waiting.
    pub time: Nanos,
    /// How much of it is in blocking calls, and could hide behind the computation before them.
    pub overlappable: Nanos,
}

/// `marked_time` is what is overlappable.
#[derive(Default)]
pub(super) struct Finder(Sites);

impl Detector for Finder {
    type Problem = Bandwidth;

    fn see(&mut self, call: &Seen<'_>) {
        for done in call.ended {
            let Some(bytes) = done.bytes.filter(|&bytes| bytes >= LARGE) else { continue };
            let measure = self.0.entry(done.site).or_default();
            measure.add(bytes, call.part());
            if done.is_request {
                // An eager send copies its data in the call that begins it.
                measure.time += done.begun_in;
            } else {
                measure.marked_time += call.part().min(call.before);
            }
        }
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Bandwidth>> {
        let worst = Hotspot::of(evidence, ranks, |own| &own.0, |_| 1.0)?;
        let Measure { calls, time, marked_time: overlappable, .. } = worst.measure;
        let mean_size = worst.measure.mean_size();
        Some(worst.candidate(Bandwidth { calls, mean_size, time, overlappable }))
    }
}
