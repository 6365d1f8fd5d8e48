//! Transfers that stand still until a rank calls MPI again.

use std::collections::BTreeMap;

use trace_format::{Nanos, WorldRank};
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence};
use crate::advise::item::{Candidate, Item, Place};
use crate::mend::Mend;
use crate::waits::{Pattern, Places, Stretch, Wait};

/// The stalls that one stretch of a rank's computation causes.
#[derive(Clone, Debug, PartialEq)]
pub struct NoProgress {
    /// The rank that waits longest for it.
    pub waiter: WorldRank,
    /// How often that one waits.
    pub waits: u64,
    /// For how long in all.
    pub time: Nanos,
}

/// The number and time of the rank's stalls, by the rank and the code that is absent.
#[derive(Default)]
pub(super) struct Finder(BTreeMap<(WorldRank, Stretch), (u64, Nanos)>);

impl Detector for Finder {
    type Problem = NoProgress;

    fn waited(&mut self, wait: &Wait) {
        if wait.pattern == Pattern::NoProgress {
            let (waits, time) = self.0.entry(wait.cause).or_default();
            (*waits, *time) = (*waits + 1, *time + wait.time);
        }
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<NoProgress>> {
        let all = ranks.iter().flat_map(|(waiter, own)| own.0.iter().map(|stalls| (waiter.id(), stalls)));
        let (waiter, (&(rank, stretch), &(waits, time))) = all.max_by_key(|(_, (_, (_, time)))| *time)?;
        let place = Place::Code(Places::new(evidence.run).code(rank, stretch));
        let saves_ns = evidence.waits.total(Pattern::NoProgress);
        Some(
            Item { problem: NoProgress { waiter, waits, time }, rank, place, saves_ns }
                .mended_by(Mend::Progress),
        )
    }
}
