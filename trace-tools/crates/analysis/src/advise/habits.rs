//! Advice that comes from the sequence of each rank's own calls.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::{Bytes, Event, Nanos, WorldRank};
use trace_load::symbols::Call;
use trace_load::{Rank, Run};
use trace_replay::{Ended, Role};

use super::barriers::Barriers;
use super::file_access::FileAccess;
use super::loops::Loops;
use super::polling::Polling;
use super::tiny_messages::TinyMessages;
use super::{Evidence, Item};
use crate::totals::Merge;
use crate::waits::{CallSite, Observer};

/// Watches one rank for a way of calling MPI that costs time.
pub(super) trait Habit: Default {
    fn see(&mut self, call: &Seen<'_>);

    /// Judges what was seen on all ranks.
    fn advise<'h>(
        evidence: &Evidence<'_>,
        ranks: impl Iterator<Item = (&'h Rank, &'h Self)> + Clone,
    ) -> Vec<Item>
    where
        Self: 'h;
}

/// A call, as a habit sees it.
pub(super) struct Seen<'a> {
    pub rank: &'a Rank,
    pub event: &'a Event<'a>,
    pub call: CallSite,
    /// Its time without its waiting.
    pub busy: Nanos,
    /// The operations that it ends.
    pub ended: &'a [Done],
}

pub(super) struct Done {
    pub role: Role,
    pub wildcard: bool,
    /// The call that began it, if that was an earlier one.
    pub begun_by: Option<CallSite>,
}

impl Seen<'_> {
    /// The calls whose requests this one ends, each with its share of this one's time.
    pub fn completions(&self) -> impl Iterator<Item = (CallSite, Nanos)> {
        self.ended
            .iter()
            .filter_map(|done| Some((done.begun_by?, Nanos(self.busy.0 / self.ended.len() as u64))))
    }
}

/// What a habit has counted at one site.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Measure {
    pub calls: u64,
    /// Whatever else the habit counts.
    pub marked: u64,
    pub bytes: Bytes,
    pub time: Nanos,
}

impl Measure {
    fn plus(self, more: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(more.calls),
            marked: self.marked + more.marked,
            bytes: self.bytes + more.bytes,
            time: self.time + more.time,
        }
    }
}

pub(super) type Sites = FxHashMap<CallSite, Measure>;

/// A rank's places that have the habit. `stake` says how much of a place's time is at stake.
///
/// A habit may be that of one caller of a wrapper, or show only in the sum of many. So the paths of each
/// site are judged one by one and all together, and the greater stake counts.
pub(super) fn hotspots(
    run: &Run,
    rank: &Rank,
    sites: &Sites,
    stake: impl Fn(&Measure) -> f64,
) -> Vec<Hotspot> {
    let mut by_site = BTreeMap::<_, BTreeMap<Call, Measure>>::new();
    for (&(function, site), &measure) in sites {
        let paths = by_site.entry((function, run.location(rank, site))).or_default();
        let sum = paths.entry(run.call(rank, function, site)).or_default();
        *sum = sum.plus(measure);
    }
    let spot = |(call, &measure): (&Call, &Measure)| {
        let stake = Nanos((measure.time.0 as f64 * stake(&measure)).round() as u64);
        Hotspot { rank: rank.id(), stake, call: call.clone(), measure }
    };
    let judge = |paths: BTreeMap<Call, Measure>| {
        let apart: Vec<Hotspot> = paths.iter().map(spot).collect();
        let sum = paths.values().copied().fold(Measure::default(), Measure::plus);
        let heaviest = paths.iter().max_by_key(|(_, measure)| measure.time);
        let together = heaviest.map(|(call, _)| spot((call, &sum)));
        match together.filter(|together| together.stake >= apart.iter().map(|spot| spot.stake).sum()) {
            Some(together) => vec![together],
            None => apart,
        }
    };
    by_site.into_values().flat_map(judge).filter(|spot| spot.stake > Nanos(0)).collect()
}

/// A place on one rank that has a habit.
pub(super) struct Hotspot {
    pub rank: WorldRank,
    pub stake: Nanos,
    /// The call with its heaviest path, and what was counted there.
    pub call: Call,
    pub measure: Measure,
}

impl Hotspot {
    /// The worst place of the rank with most at stake, with the stake of all that rank's [`hotspots`].
    pub fn of<'h>(
        evidence: &Evidence<'_>,
        ranks: impl Iterator<Item = (&'h Rank, &'h Sites)>,
        stake: impl Fn(&Measure) -> f64,
    ) -> Option<Self> {
        let of_rank = |(rank, sites)| {
            let spots = hotspots(evidence.run, rank, sites, &stake);
            let stake = spots.iter().map(|spot| spot.stake).sum();
            Some(Self { stake, ..spots.into_iter().min_by_key(|spot| Reverse(spot.stake))? })
        };
        ranks.filter_map(of_rank).max_by_key(|spot| (spot.stake, Reverse(spot.rank)))
    }

    pub fn item(&self, kind: &'static str, message: String, evidence: String, remedy: &str) -> Item {
        let item = Item::new(kind, self.rank, self.stake, message).at(&self.call, &self.call);
        Item { evidence, remedy: remedy.into(), ..item }
    }
}

macro_rules! habits {
    ($($field:ident: $habit:ty,)*) => {
        #[derive(Default)]
        struct Watchers { $($field: $habit,)* }

        impl Watchers {
            #[inline]
            fn see(&mut self, call: &Seen<'_>) {
                $(self.$field.see(call);)*
            }
        }

        impl Habits<'_> {
            pub fn advise(&self, evidence: &Evidence<'_>) -> Vec<Item> {
                let kept = self.run.ranks.iter().zip(&self.ranks).filter(|(rank, _)| evidence.filter.keeps_rank(rank.id()));
                [$(<$habit>::advise(evidence, kept.clone().map(|(rank, all)| (rank, &all.$field))),)*].concat()
            }
        }
    };
}

habits! {
    tiny_messages: TinyMessages,
    loops: Loops,
    barriers: Barriers,
    polling: Polling,
    file_access: FileAccess,
}

/// All the habits of some consecutive ranks.
pub(super) struct Habits<'a> {
    run: &'a Run,
    /// The place in the run of the first.
    first: usize,
    ranks: Vec<Watchers>,
    ended: Vec<Done>,
}

impl<'a> Habits<'a> {
    pub fn new(run: &'a Run, share: Range<u32>) -> Self {
        let places = run.places(share);
        let (first, ranks) = (places.start, places.map(|_| Watchers::default()).collect());
        Self { run, first, ranks, ended: Vec::new() }
    }
}

impl Merge for Habits<'_> {
    fn merge(mut self, next: Self) -> Self {
        self.ranks.extend(next.ranks);
        self
    }
}

impl Observer for Habits<'_> {
    fn call<S>(&mut self, rank: &Rank, event: &Event<'_>, ended: Ended<'_, S>, waited: Nanos) {
        let Some(place) = self.run.position(rank.id()).filter(|_| event.shape.function.is_mpi()) else {
            return;
        };
        self.ended.clear();
        self.ended.extend(ended.map(|operation| Done {
            role: operation.role,
            wildcard: operation.wildcard,
            begun_by: operation.request.map(|_| (operation.own.function, operation.own.site)),
        }));
        let (call, busy) = ((event.shape.function, event.shape.site), event.time - waited);
        self.ranks[place - self.first].see(&Seen { rank, event, call, busy, ended: &self.ended });
    }
}
