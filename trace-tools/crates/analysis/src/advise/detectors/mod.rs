//! The list of detectors, and the observer of the replay that shows each call to them all.

pub mod barriers;
pub mod cores;
pub mod file_access;
pub mod imbalance;
pub mod loops;
pub mod polling;
pub mod serial;
pub mod slow_instructions;
pub mod tiny_messages;
pub mod wrong_order;

use std::ops::Range;

use trace_format::{Event, Nanos};
use trace_load::{Rank, Run};
use trace_replay::Ended;

use super::detector::{Detector, Done, Evidence, Seen};
use super::item::Item;
use crate::totals::Merge;
use crate::waits::{Observer, Stamp};

/// Each module has a [`Detector`] called `Finder`, and the type of the problem that it finds.
macro_rules! detectors {
    ($($module:ident::$problem:ident,)*) => {
        /// What is wrong, with the figures that show it.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Problem {
            $(#[doc = concat!("Found by [`", stringify!($module), "`].")] $problem($module::$problem),)*
        }

        /// One rank's detectors.
        #[derive(Default)]
        struct OfRank { $($module: $module::Finder,)* }

        impl OfRank {
            #[inline]
            fn see(&mut self, call: &Seen<'_>) {
                $(self.$module.see(call);)*
            }

            fn judge(evidence: &Evidence<'_>, ranks: &[(&Rank, &Self)]) -> Vec<Item<Problem>> {
                let mut items = Vec::new();
                $(
                    let own = Vec::from_iter(ranks.iter().map(|&(rank, all)| (rank, &all.$module)));
                    let found = $module::Finder::judge(evidence, &own);
                    items.extend(found.into_iter().map(|item| item.map(Problem::$problem)));
                )*
                items
            }
        }
    };
}

detectors! {
    imbalance::LoadImbalance,
    serial::HandedOver,
    wrong_order::WrongOrder,
    cores::LostCores,
    tiny_messages::TinyMessages,
    loops::HandwrittenCollective,
    barriers::NeedlessBarrier,
    polling::BusyPolling,
    file_access::FileAccess,
    slow_instructions::SlowInstructions,
}

/// All the detectors of some consecutive ranks.
pub(super) struct Detectors<'a> {
    run: &'a Run,
    /// The place in the run of the first rank.
    first: usize,
    ranks: Vec<OfRank>,
    ended: Vec<Done>,
}

impl<'a> Detectors<'a> {
    pub fn new(run: &'a Run, share: Range<u32>) -> Self {
        let places = run.places(share);
        Self {
            run,
            first: places.start,
            ranks: places.map(|_| OfRank::default()).collect(),
            ended: Vec::new(),
        }
    }

    /// All that they find, once those of all ranks have been merged.
    pub fn judge(&self, evidence: &Evidence<'_>) -> Vec<Item<Problem>> {
        let ranks = self.run.ranks.iter().zip(&self.ranks);
        OfRank::judge(
            evidence,
            &Vec::from_iter(ranks.filter(|(rank, _)| evidence.filter.keeps_rank(rank.id()))),
        )
    }
}

impl Merge for Detectors<'_> {
    fn merge(mut self, next: Self) -> Self {
        self.ranks.extend(next.ranks);
        self
    }
}

impl Observer for Detectors<'_> {
    fn call(&mut self, rank: &Rank, event: &Event<'_>, ended: Ended<'_, Stamp>, waited: Nanos) {
        let Some(place) = self.run.position(rank.id()).filter(|_| event.shape.function.is_mpi()) else {
            return;
        };
        self.ended.clear();
        self.ended.extend(ended.map(|operation| Done {
            role: operation.role,
            begun_by: operation.request.map(|_| (operation.own.function, operation.own.site)),
        }));
        let (call, busy) = ((event.shape.function, event.shape.site), event.time - waited);
        self.ranks[place - self.first].see(&Seen { rank, event, call, busy, ended: &self.ended });
    }
}
