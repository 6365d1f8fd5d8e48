//! Many small calls, whose time is the network's latency whatever they carry.

use trace_base::units;
use trace_format::{Bytes, CommId, Function, Nanos};
use trace_load::Rank;
use trace_replay::Role;

use super::bandwidth::LARGE;
use super::tiny_messages::MOMENT;
use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::hotspots::{Hotspot, Measure, Sites};
use crate::advise::item::Candidate;

const LEAST_CALLS: u64 = 100;
/// Collectives with less between them, which leaves room for an interpreter, have no work between them.
const NO_WORK: Nanos = Nanos(2_000);

/// The small operations of one site.
#[derive(Clone, Debug, PartialEq)]
pub struct Latency {
    /// How many there are.
    pub calls: u64,
    /// Their mean size.
    pub mean_size: Bytes,
    /// Their time without waiting.
    pub time: Nanos,
    /// How many are collectives that directly follow one of their kind, and so might be merged with it.
    pub mergeable: u64,
    /// How much of their time is in blocking calls, and could hide behind the computation before them.
    pub overlappable: Nanos,
}

/// `marked` counts the mergeable calls, and `marked_time` what is overlappable.
#[derive(Default)]
pub(super) struct Finder {
    sites: Sites,
    /// The collective that the last call was, with the bytes of those that it might be merged with.
    burst: Option<((Function, CommId), Bytes)>,
}

impl Detector for Finder {
    type Problem = Latency;

    fn see(&mut self, call: &Seen<'_>) {
        let earlier = self.burst.take().filter(|_| call.before < NO_WORK);
        for done in call.ended {
            let Some(bytes) = done.bytes.filter(|&bytes| bytes < LARGE) else { continue };
            let (measure, time) = (self.sites.entry(done.site).or_default(), call.part().min(MOMENT));
            measure.add(bytes, time);
            if !done.is_request {
                measure.marked_time += time.min(call.before);
            }
            if let Role::Collective(entered, _) = done.role {
                let kind = (entered.function, entered.comm);
                let merged = earlier.filter(|&(before, sum)| before == kind && sum + bytes < LARGE);
                measure.marked += u64::from(merged.is_some());
                self.burst = Some((kind, merged.map_or(bytes, |(_, sum)| sum + bytes)));
            }
        }
    }

    fn overhear(&mut self, _: &Seen<'_>) {
        self.burst = None;
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Latency>> {
        let at_stake = |&Measure { calls, marked: mergeable, .. }: &Measure| match calls {
            ..LEAST_CALLS => 0.0,
            _ if mergeable * 2 >= calls => units::share(mergeable, calls),
            _ => 1.0,
        };
        let worst = Hotspot::of(evidence, ranks, |own| &own.sites, at_stake)?;
        let Measure { calls, marked: mergeable, time, marked_time: overlappable, .. } = worst.measure;
        let mean_size = worst.measure.mean_size();
        Some(worst.candidate(Latency { calls, mean_size, time, mergeable, overlappable }))
    }
}
