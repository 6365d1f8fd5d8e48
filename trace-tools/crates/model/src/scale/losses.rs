//! Where a run's time goes that perfect scaling would not need.

use std::collections::BTreeMap;

use serde::Serialize;
use trace_format::{Function, SiteId};
use trace_load::{Rank, Run};
use trace_predict::{IdealRun, IdealSite};

use crate::summary::{Summary, Sums};

/// The parts of a run's time, as means over the ranks, in nanoseconds. They add up to its wall time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Parts {
    pub computation: f64,
    /// Waiting that comes from having less to compute than the busiest rank.
    pub imbalance: f64,
    /// The further waiting that remains when MPI itself takes no time.
    pub serialisation: f64,
    /// The rest of the time in MPI.
    pub transfer: f64,
}

/// The shares of a run's time that are lost. With the efficiency they add up to 1.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Losses {
    /// To uneven computation.
    pub imbalance: f64,
    /// To ranks that wait for each other even on an ideal network.
    pub serialisation: f64,
    /// To the network.
    pub transfer: f64,
    /// To computation that the fewest ranks do not need.
    pub extra_computation: f64,
}

impl Losses {
    /// What `parts` have beyond `perfect` ones, as shares of `wall`.
    pub(super) fn new(parts: Parts, perfect: Parts, wall: f64) -> Self {
        let share = |part: fn(&Parts) -> f64| (part(&parts) - part(&perfect)) / wall.max(1.0);
        Self {
            imbalance: share(|parts| parts.imbalance),
            serialisation: share(|parts| parts.serialisation),
            transfer: share(|parts| parts.transfer),
            extra_computation: share(|parts| parts.computation),
        }
    }

    /// Each of the four, in the order above.
    pub fn each(&self) -> [f64; 4] {
        [self.imbalance, self.serialisation, self.transfer, self.extra_computation]
    }
}

impl Parts {
    pub fn total(&self) -> f64 {
        self.computation + self.imbalance + self.serialisation + self.transfer
    }

    /// Adds `factor` times the others.
    pub fn add(mut self, more: Self, factor: f64) -> Self {
        self.computation += more.computation * factor;
        self.imbalance += more.imbalance * factor;
        self.serialisation += more.serialisation * factor;
        self.transfer += more.transfer * factor;
        self
    }

    /// From totals alone, in which serialisation cannot be told from transfer.
    pub fn of_totals(summary: &Summary) -> Self {
        let mean = summary.mean_computation();
        let most = summary.computation.iter().copied().fold(0.0, f64::max);
        Self {
            computation: mean,
            imbalance: most - mean,
            serialisation: 0.0,
            transfer: summary.wall.0 as f64 - most,
        }
    }
}

/// Each key's time `in_mpi` and the computation that leads up to it. A rank that ends early waits
/// at its `MPI_Finalize`.
pub fn split<Key: Ord + Clone>(
    run: &Run,
    summary: &Summary,
    ideal: &IdealRun,
    in_mpi: &BTreeMap<Key, Sums>,
    key: fn(&Run, &Rank, Function, SiteId) -> Key,
) -> BTreeMap<Key, Parts> {
    let share = summary.per_rank(1.0);
    let sums = |sites: &rustc_hash::FxHashMap<_, IdealSite>| {
        sites.values().fold((0.0, 0.0), |(computation, all), site| {
            (computation + site.computation, all + site.computation + site.waiting)
        })
    };
    let (busiest, ideal_wall) =
        ideal.0.iter().map(sums).fold((0.0, 0.0), |most, own| (own.0.max(most.0), own.1.max(most.1)));
    let transfer = |time| Parts { transfer: time, ..Parts::default() };
    let mut sites: BTreeMap<Key, Parts> =
        in_mpi.iter().map(|(site, sums)| (site.clone(), transfer(sums.amount * share))).collect();
    for rank in &run.ranks {
        let own = &ideal.0[rank.id().0 as usize];
        let (computation, duration) = sums(own);
        let of_imbalance = ((busiest - computation) / (ideal_wall - computation).max(1.0)).min(1.0);
        for (&(function, site), times) in
            own.iter().filter(|(key, _)| !matches!(key.0, Function::Init | Function::Init_thread))
        {
            let (idle, measured) = match function {
                Function::Finalize => (ideal_wall - duration, (summary.wall - rank.duration()).0 as f64),
                _ => (0.0, 0.0),
            };
            let waiting = times.waiting + idle;
            let more = Parts {
                computation: times.computation,
                imbalance: waiting * of_imbalance,
                serialisation: waiting * (1.0 - of_imbalance),
                transfer: measured + times.idle - waiting,
            };
            let parts = sites.entry(key(run, rank, function, site)).or_default();
            *parts = parts.add(more, share);
        }
    }
    sites
}
