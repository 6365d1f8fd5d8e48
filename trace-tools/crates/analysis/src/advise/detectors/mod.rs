//! The list of detectors, and the observer of the replay that shows each call to them all.

pub mod bandwidth;
pub mod barriers;
pub mod cores;
pub mod file_access;
pub mod idle_threads;
pub mod imbalance;
pub mod latency;
pub mod loops;
pub mod plain_files;
pub mod polling;
pub mod progress;
pub mod serial;
pub mod sleeping;
pub mod slow_instructions;
pub mod tiny_messages;
pub mod unexpected;
pub mod wrong_order;

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::{Action, Bytes, Event, Family, Nanos};
use trace_load::{Filter, Rank, RankFilter, Run};
use trace_replay::{Ended, Operation, Partner, Reason, Role};

use super::detector::{Detector, Done, Evidence, Seen};
use super::item::Candidate;
use crate::efficiency::hides_waiting;
use crate::mend::RankSite;
use crate::totals::Merge;
use crate::waits::{CallSite, Observer, Stamp, Wait};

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

            fn overhear(&mut self, call: &Seen<'_>) {
                $(self.$module.overhear(call);)*
            }

            fn waited(&mut self, wait: &Wait) {
                $(self.$module.waited(wait);)*
            }

            fn judge(evidence: &Evidence<'_>, ranks: &[(&Rank, &Self)]) -> Vec<Candidate<Problem>> {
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

// Of several items with one cause the first is kept, so a more specific one goes further up.
detectors! {
    cores::LostCores,
    plain_files::PlainFileAccess,
    barriers::NeedlessBarrier,
    progress::NoProgress,
    sleeping::SleepyPolling,
    wrong_order::WrongOrder,
    polling::BusyPolling,
    file_access::FileAccess,
    unexpected::UnexpectedMessages,
    loops::HandwrittenCollective,
    tiny_messages::TinyMessages,
    latency::Latency,
    bandwidth::Bandwidth,
    serial::HandedOver,
    imbalance::LoadImbalance,
    idle_threads::IdleThreads,
    slow_instructions::SlowInstructions,
}

/// One rank's detectors, and what they all go by.
struct Watched<'a> {
    detectors: OfRank,
    filter: Option<RankFilter<'a>>,
    last_end: Nanos,
    own_times: FxHashMap<CallSite, Nanos>,
}

/// All the detectors of some consecutive ranks.
pub(super) struct Detectors<'a> {
    run: &'a Run,
    /// The place in the run of the first rank.
    first: usize,
    ranks: Vec<Watched<'a>>,
    ended: Vec<Done>,
    hides_waiting: bool,
}

impl<'a> Detectors<'a> {
    /// They look for problems among the `calls` that a filter keeps, which must keep all ranks.
    pub fn new(run: &'a Run, calls: &'a Filter, share: Range<u32>) -> Self {
        let places = run.places(share);
        let watch = |rank: &Rank| Watched {
            detectors: OfRank::default(),
            filter: (!calls.is_empty()).then(|| calls.on(run, rank)),
            last_end: rank.run_time().start,
            own_times: FxHashMap::default(),
        };
        Self {
            run,
            first: places.start,
            ranks: run.ranks[places].iter().map(watch).collect(),
            ended: Vec::new(),
            hides_waiting: hides_waiting(run),
        }
    }

    /// All that they find, once those of all ranks have been merged.
    pub fn judge(&self, evidence: &Evidence<'_>) -> Vec<Candidate<Problem>> {
        let ranks = self.run.ranks.iter().zip(self.ranks.iter().map(|own| &own.detectors));
        OfRank::judge(evidence, &Vec::from_iter(ranks))
    }

    /// As [`Evidence::own_time`], likewise once they have been merged.
    pub fn own_time(&self, (rank, site): RankSite) -> Nanos {
        let time = self.run.position(rank).and_then(|place| self.ranks[place].own_times.get(&site));
        time.copied().unwrap_or_default()
    }
}

impl Merge for Detectors<'_> {
    fn merge(mut self, next: Self) -> Self {
        self.ranks.extend(next.ranks);
        self
    }
}

/// An operation that the call `event` ends.
fn done(operation: &Operation<Stamp>, event: &Event<'_>, hides_waiting: bool) -> Done {
    let (own, is_request) = (&operation.own, operation.request.is_some());
    let send = operation.partner.last().filter(|_| operation.role == Role::Receive);
    let block = |action: &Action| match action {
        Action::Give(blocks) | Action::Take(blocks) => blocks.bytes,
        _ => Bytes(0),
    };
    let lacks_partner = matches!(operation.partner, Partner::Unknown(reason) if reason != Reason::NotNeeded);
    let bytes = match operation.role {
        // Its time may all be waiting that the archive does not show.
        _ if lacks_partner && hides_waiting => None,
        Role::Collective(..) if !is_request && own.function.family() == Family::Collective => {
            event.shape.actions.iter().map(block).max()
        }
        Role::Send => operation.message().map(|_| own.bytes),
        _ => operation.message().and(send).map(|send| send.bytes),
    };
    Done {
        role: operation.role,
        site: (own.function, own.site),
        begun_in: own.end - own.start,
        is_request,
        bytes,
        queued: send.map(|send| send.end..own.start).filter(|queued| !queued.is_empty()),
    }
}

impl Observer for Detectors<'_> {
    fn call(&mut self, rank: &Rank, event: &Event<'_>, ended: Ended<'_, Stamp>, waited: Nanos) {
        let Some(place) = self.run.position(rank.id()).filter(|_| event.shape.function.is_mpi()) else {
            return;
        };
        let own = &mut self.ranks[place - self.first];
        self.ended.clear();
        self.ended.extend(ended.map(|operation| done(operation, event, self.hides_waiting)));
        let (call, busy) = ((event.shape.function, event.shape.site), event.time - waited);
        let before = event.start - std::mem::replace(&mut own.last_end, event.end);
        let seen = Seen { rank, event, call, busy, before, ended: &self.ended };
        if own.filter.as_ref().is_some_and(|filter| !filter.keeps(event)) {
            return own.detectors.overhear(&seen);
        }
        own.detectors.see(&seen);
        if seen.ended.is_empty() {
            *own.own_times.entry(call).or_default() += busy;
        }
        seen.ended.iter().for_each(|done| *own.own_times.entry(done.site).or_default() += seen.part());
    }

    fn other_call(&mut self, rank: &Rank, event: &Event<'_>, ended: Ended<'_, Stamp>, waited: Nanos) {
        self.call(rank, event, ended, waited);
    }

    fn wait(&mut self, wait: &Wait) {
        if let Some(place) = self.run.position(wait.rank) {
            self.ranks[place - self.first].detectors.waited(wait);
        }
    }
}
