//! Many small calls, whose time is the network's latency whatever they carry.

use trace_base::units;
use trace_format::{Action, Bytes, CommId, Event, Function, Nanos, Peer};
use trace_load::Rank;

use super::bandwidth::LARGE;
use super::tiny_messages::MOMENT;
use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::hotspots::{Hotspot, Measure, Sites};
use crate::advise::item::Candidate;

const LEAST_CALLS: u64 = 100;
/// Calls with less between them, which leaves room for an interpreter, have no work between them.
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
    /// How many are in collectives or exchanges that directly follow one of their kind, and so might be merged with it.
    pub mergeable: u64,
    /// How much of their time is in blocking calls, and could hide behind the computation before them.
    pub overlappable: Nanos,
}

/// `marked` counts the mergeable calls, and `marked_time` what is overlappable.
#[derive(Default)]
pub(super) struct Finder {
    sites: Sites,
    /// The kind of the last call, with the bytes of those that it might be merged with.
    burst: Option<(Kind, Bytes)>,
}

/// What calls must have in common to be merged.
type Kind = (Function, CommId, Option<Peer>);

/// That of a collective, or of an exchange with one partner.
fn kind_of(event: &Event<'_>) -> Option<Kind> {
    let function = event.shape.function;
    let is_exchange = matches!(function.base(), Function::Sendrecv | Function::Sendrecv_replace);
    event.shape.actions.iter().find_map(|action| match action {
        Action::Collective(entered) => Some((function, entered.comm, None)),
        Action::Send(send) if is_exchange => Some((function, send.message.comm, Some(send.message.peer))),
        _ => None,
    })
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
            if let Some(kind) = kind_of(call.event) {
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
        let at_stake =
            |&Measure { calls, marked: mergeable, time, marked_time: overlappable, .. }: &Measure| match calls
            {
                ..LEAST_CALLS => 0.0,
                _ if mergeable * 2 >= calls => units::share(mergeable, calls),
                _ if overlappable * 2 >= time => units::share(overlappable.0, time.0),
                _ => 1.0,
            };
        let worst = Hotspot::of(evidence, ranks, |own| &own.sites, at_stake)?;
        let Measure { calls, marked: mergeable, time, marked_time: overlappable, .. } = worst.measure;
        let mean_size = worst.measure.mean_size();
        Some(worst.candidate(Latency { calls, mean_size, time, mergeable, overlappable }))
    }
}
