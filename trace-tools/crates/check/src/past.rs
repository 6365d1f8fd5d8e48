//! A run at the end of its replay.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use trace_format::SiteId;
use trace_load::{GlobalComm, Rank};
use trace_replay::{Envelope, Plan, Side};

use crate::NotChecked;
use crate::inspectors::Inspectors;
use crate::races::History;
use crate::request_leaks::Requests;
use crate::signature::Signatures;
use crate::stamp::Stamp;
use crate::vector_clock::{Components, VectorClock};

/// A rank at the end of the replay.
#[derive(Serialize, Deserialize)]
pub(crate) struct RankEnd {
    pub clock: VectorClock,
    pub history: History,
    /// Its receives whose outcome the trace lacks, in the order of posting.
    pub loose: Vec<Side<Stamp>>,
    pub requests: Requests,
    /// The [numbers](Stamp::post) of the operations of the calls that never returned.
    pub in_progress: Vec<u64>,
    /// Where it calls `MPI_Finalize`.
    pub finalize: Option<SiteId>,
    pub inspectors: Inspectors,
}

/// What a replay leaves over.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Leftovers {
    pub ranks: Vec<RankEnd>,
    /// The operations that have met no partner.
    pub sends: Vec<(Envelope, Side<Stamp>)>,
    pub receives: Vec<(Envelope, Side<Stamp>)>,
    /// The communicators on which a collective has failed.
    pub out_of_step: FxHashSet<GlobalComm>,
}

/// A run that has been replayed.
pub(crate) struct Past<'a> {
    pub plan: Plan<'a>,
    pub signatures: Signatures,
    pub components: Components,
    /// Of all workers.
    pub left: Leftovers,
    /// The communicators whose members are out of step.
    pub tainted: FxHashSet<GlobalComm>,
    /// Whether every one-sided access was compared with the others.
    pub has_all_accesses: bool,
}

/// Whether the trace has all that a rank did, up to and with `MPI_Finalize`.
pub(crate) fn is_whole(plan: &Plan<'_>, rank: &Rank) -> bool {
    !plan.has_gaps(rank) && !rank.is_partial() && rank.is_complete()
}

impl Past<'_> {
    pub fn lacks_calls(&self) -> bool {
        self.plan.run.ranks.iter().any(|rank| rank.is_partial() || self.plan.has_gaps(rank))
    }

    /// Whether the trace does not show the order of all calls.
    pub fn has_lost_order(&self) -> bool {
        !self.components.sees_all || self.left.ranks.iter().any(|end| end.clock.has_lost_order())
    }

    /// What the trace hides.
    pub fn not_checked(&self) -> BTreeSet<NotChecked> {
        let has_choices = self.left.ranks.iter().any(|end| !end.history.choices.is_empty());
        let reasons = [
            self.lacks_calls().then_some(NotChecked::MissingCalls),
            (self.has_lost_order() && has_choices).then_some(NotChecked::LaterRaces),
            self.components.overflow().then_some(NotChecked::RacesBeyond(self.components.most as u32)),
            (!self.has_all_accesses).then_some(NotChecked::SomeAccesses),
        ];
        reasons.into_iter().flatten().collect()
    }
}
