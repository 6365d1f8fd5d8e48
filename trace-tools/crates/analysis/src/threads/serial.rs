//! Where the serial code lies.
//!
//! The tracer has measured the code before each parallel region. The code before an MPI call is what remains of the
//! computation since the last call, without the regions that followed that call and the code before those.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_base::order::Order;
use trace_base::units;
use trace_format::{Nanos, Opened, SiteId};
use trace_load::symbols::Call;
use trace_load::{Rank, Run};

use super::rank::{region_at, scaled};
use crate::waits::{Code, Places, Stretch};

/// Code that one thread runs while the others idle.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SerialCode {
    /// From the last parallel region or MPI call up to this one.
    Before(Call),
    /// Between two MPI calls, with no parallel region in it.
    Between(Code),
}

#[derive(Default)]
pub(super) struct SerialTimes {
    /// The code before each region.
    leads: BTreeMap<SiteId, Nanos>,
    /// The time in regions and before them, by the site of the call that they follow.
    regions_after: BTreeMap<SiteId, Nanos>,
    /// All the computation.
    stretches: FxHashMap<Stretch, Nanos>,
    /// For a site of failed polls, that of the call before them. A poll ends no stretch, but may be a region's
    /// last call.
    polls: FxHashMap<SiteId, SiteId>,
}

impl SerialTimes {
    pub fn add_region(&mut self, opened: &Opened, lead: Nanos, time: Nanos) {
        *self.leads.entry(opened.region).or_default() += lead;
        *self.regions_after.entry(opened.after).or_default() += lead + time;
    }

    pub fn add_stretch(&mut self, stretch: Stretch, time: Nanos) {
        *self.stretches.entry(stretch).or_default() += time;
    }

    pub fn add_polls(&mut self, site: SiteId, last_call: SiteId) {
        self.polls.entry(site).or_insert(last_call);
    }

    /// The places with their times, the longest first. Together they have no more than the `whole`.
    pub fn places(&self, run: &Run, rank: &Rank, whole: Nanos) -> Vec<(SerialCode, Nanos)> {
        let origin = |site: SiteId| self.polls.get(&site).copied().unwrap_or(site);
        let (mut computed, mut in_regions) =
            (BTreeMap::<SiteId, Nanos>::new(), BTreeMap::<SiteId, Nanos>::new());
        let start = |stretch: &Stretch| origin(stretch.from.map_or(SiteId::NONE, |from| from.1));
        self.stretches
            .iter()
            .for_each(|(stretch, &time)| *computed.entry(start(stretch)).or_default() += time);
        self.regions_after
            .iter()
            .for_each(|(&site, &time)| *in_regions.entry(origin(site)).or_default() += time);

        let mut times = BTreeMap::<SerialCode, Nanos>::new();
        for (&region, &lead) in &self.leads {
            *times.entry(SerialCode::Before(region_at(run, rank, region))).or_default() += lead;
        }
        for (&stretch, &time) in &self.stretches {
            let (code, all) = (Places::new(run).code(rank.id(), stretch), computed[&start(&stretch)]);
            let (place, time) = match in_regions.get(&start(&stretch)) {
                Some(&taken) => {
                    (SerialCode::Before(code.to), scaled(time, units::share((all - taken).0, all.0)))
                }
                None => (SerialCode::Between(code), time),
            };
            *times.entry(place).or_default() += time;
        }
        let share = units::share(whole.0, times.values().copied().sum::<Nanos>().0).min(1.0);
        let mut places = Vec::from_iter(times.into_iter().map(|(place, time)| (place, scaled(time, share))));
        places.retain(|(_, time)| *time > Nanos(0));
        places.order_by_key(|(_, time)| Reverse(*time));
        places
    }
}
