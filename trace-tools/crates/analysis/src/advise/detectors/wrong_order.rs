//! Receives in the wrong order: a rank waits for one message while another is already there.

use trace_format::Nanos;
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence};
use crate::advise::item::{Item, Place};
use crate::waits::Pattern;

/// The waits in the wrong order of the rank that has the longest.
#[derive(Clone, Debug, PartialEq)]
pub struct WrongOrder {
    /// How many there are.
    pub waits: u64,
    /// Their time.
    pub time: Nanos,
}

#[derive(Default)]
pub(super) struct Finder;

impl Detector for Finder {
    type Problem = WrongOrder;

    fn judge(evidence: &Evidence<'_>, _: &[(&Rank, &Self)]) -> impl IntoIterator<Item = Item<Self::Problem>> {
        let rows = || evidence.waits.patterns.iter().filter(|row| row.pattern == Pattern::WrongOrder);
        let worst = rows().next()?;
        let own = || rows().filter(|row| row.rank == worst.rank);
        Some(Item {
            problem: WrongOrder {
                waits: own().map(|row| row.waits).sum(),
                time: own().map(|row| row.time_ns).sum(),
            },
            rank: worst.rank,
            place: Place::Call(worst.call.clone()),
            // Another order saves time only if there is work to do meanwhile, so the stake is no more than the mean.
            saves_ns: evidence.per_rank(evidence.waits.total(Pattern::WrongOrder)),
        })
    }
}
