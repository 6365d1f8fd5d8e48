//! Many tiny messages that could be one: to the same rank, in quick succession, with nothing
//! received in between on which the later ones could depend.

use rustc_hash::FxHashSet;
use trace_base::units;
use trace_format::{Action, Bytes, CommId, Nanos, Peer, Transfer};
use trace_load::Rank;
use trace_replay::Role;

use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::hotspots::{Hotspot, Measure, Sites};
use crate::advise::item::Candidate;

/// Up to this size a message costs about as much as an empty one.
const TINY: Bytes = Bytes(1024);
/// A longer pause is work, which an earlier message overlaps; a longer send is held up by its receiver.
pub(super) const MOMENT: Nanos = Nanos(50_000);

/// The tiny messages from one site.
#[derive(Clone, Debug, PartialEq)]
pub struct TinyMessages {
    /// How many there are.
    pub messages: u64,
    /// How many would do.
    pub bursts: u64,
    /// Their mean size.
    pub mean_size: Bytes,
    /// The time that they take.
    pub time: Nanos,
}

/// `marked` counts the first message of each burst.
#[derive(Default)]
pub(super) struct Finder {
    sites: Sites,
    addressed: FxHashSet<(CommId, Peer)>,
}

impl Detector for Finder {
    type Problem = TinyMessages;

    fn see(&mut self, call: &Seen<'_>) {
        if call.before > MOMENT {
            self.addressed.clear();
        }
        for action in call.event.shape.actions {
            if let Action::Send(Transfer { message, channel: 0, .. }) = action
                && message.bytes <= TINY
                && message.peer.rank().is_some()
            {
                let measure = self.sites.entry(call.call).or_default();
                measure.add(
                    message.bytes,
                    Nanos(call.busy.0 / call.event.shape.actions.len() as u64).min(MOMENT),
                );
                measure.marked += u64::from(self.addressed.insert((message.comm, message.peer)));
            }
        }
        for (begun_by, time) in call.completions() {
            self.sites.entry(begun_by).and_modify(|measure| measure.time += time.min(MOMENT));
        }
        if call.ended.iter().any(|done| done.role != Role::Send) {
            self.addressed.clear();
        }
    }

    fn overhear(&mut self, call: &Seen<'_>) {
        if call.before > MOMENT || call.ended.iter().any(|done| done.role != Role::Send) {
            self.addressed.clear();
        }
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let needless = |&Measure { calls, marked: bursts, .. }: &Measure| {
            if calls >= 100 && calls >= 4 * bursts { 1.0 - units::share(bursts, calls) } else { 0.0 }
        };
        let worst = Hotspot::of(evidence, ranks, |own| &own.sites, needless)?;
        let (Measure { calls, marked: bursts, time, .. }, mean_size) =
            (worst.measure, worst.measure.mean_size());
        Some(worst.candidate(TinyMessages { messages: calls, bursts: bursts.max(1), mean_size, time }))
    }
}
