//! Receives in the wrong order: a rank waits for one message while another is already there.

use rustc_hash::FxHashSet;
use trace_format::Nanos;
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence};
use crate::advise::item::{Candidate, Item, Place};
use crate::mend::Mend;
use crate::waits::{CallSite, Pattern, Wait};

/// The waits in the wrong order of the rank that has the longest.
#[derive(Clone, Debug, PartialEq)]
pub struct WrongOrder {
    /// How many there are.
    pub waits: u64,
    /// Their time.
    pub time: Nanos,
}

/// The calls that have such waits.
#[derive(Default)]
pub(super) struct Finder(FxHashSet<CallSite>);

impl Detector for Finder {
    type Problem = WrongOrder;

    fn waited(&mut self, wait: &Wait) {
        self.0.extend((wait.pattern == Pattern::WrongOrder).then_some(wait.call));
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let rows = || evidence.waits.patterns.iter().filter(|row| row.pattern == Pattern::WrongOrder);
        let worst = rows().next()?;
        let own = || rows().filter(|row| row.rank == worst.rank);
        let time = own().map(|row| row.time_ns).sum();
        let problem = WrongOrder { waits: own().map(|row| row.waits).sum(), time };
        let sites = ranks.iter().flat_map(|(rank, own)| own.0.iter().map(|&site| (rank.id(), site)));
        let item = Item { problem, rank: worst.rank, place: Place::Call(worst.call.clone()), saves_ns: time };
        Some(item.mended_by(Mend::Postpone(sites.collect())))
    }
}
