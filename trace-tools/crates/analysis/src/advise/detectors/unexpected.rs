//! Receives that search a long queue of messages which have come before any receive for them.

use trace_base::units;
use trace_format::Nanos;
use trace_load::Rank;

use super::bandwidth::LARGE;
use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::hotspots::{Hotspot, Measure, Sites};
use crate::advise::item::Candidate;

/// What a small receive takes whose message is first in the queue, on a slow machine.
const USUAL: Nanos = Nanos(500);
/// A shorter queue takes no time worth naming.
const LONG_QUEUE: u64 = 100;

/// The receives of one site whose messages have come first.
#[derive(Clone, Debug, PartialEq)]
pub struct UnexpectedMessages {
    /// How many there are.
    pub receives: u64,
    /// Their time.
    pub time: Nanos,
    /// The mean number of messages that are waiting, while any is.
    pub queue: u64,
}

/// `marked_time` is how long the messages have waited for their receives.
#[derive(Default)]
pub(super) struct Finder {
    sites: Sites,
    /// How long some message has been waiting, up to the `last` such receive.
    occupied: Nanos,
    last: Nanos,
}

impl Finder {
    /// The queue's mean length, by Little's law.
    fn queue(&self) -> u64 {
        self.sites.values().map(|measure| measure.marked_time).sum::<Nanos>().0 / self.occupied.0.max(1)
    }
}

impl Detector for Finder {
    type Problem = UnexpectedMessages;

    fn see(&mut self, call: &Seen<'_>) {
        for done in call.ended {
            let (Some(queued), Some(bytes)) = (&done.queued, done.bytes.filter(|&it| it < LARGE)) else {
                continue;
            };
            let measure = self.sites.entry(done.site).or_default();
            measure.add(bytes, if done.is_request { done.begun_in } else { call.part() });
            measure.marked_time += queued.end - queued.start;
            self.occupied += queued.end - queued.start.max(self.last);
            self.last = self.last.max(queued.end);
        }
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<UnexpectedMessages>> {
        let crowded = Vec::from_iter(ranks.iter().copied().filter(|(_, own)| own.queue() >= LONG_QUEUE));
        let searching = |&Measure { calls, time, .. }: &Measure| {
            if time > USUAL * calls * 2 { 1.0 - units::share((USUAL * calls).0, time.0) } else { 0.0 }
        };
        let worst = Hotspot::of(evidence, &crowded, |own| &own.sites, searching)?;
        let queue = crowded.iter().find(|(rank, _)| rank.id() == worst.rank)?.1.queue();
        let Measure { calls: receives, time, .. } = worst.measure;
        Some(worst.candidate(UnexpectedMessages { receives, time, queue }))
    }
}
