//! Load imbalance: always the same rank has the most work.

use trace_base::units::RankSet;
use trace_format::{Nanos, WorldRank};
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence};
use crate::advise::item::{Candidate, Item, Place};
use crate::mend::Mend;
use crate::waits::Imbalance;

/// Even equal work takes a few percent longer on one core than on another.
pub(super) const NOISE_PERCENT: u64 = 5;

/// The computation of the rank that has most, beside that of the others.
#[derive(Clone, Debug, PartialEq)]
pub struct LoadImbalance {
    /// Its computation.
    pub most: Nanos,
    /// The mean over the ranks.
    pub mean: Nanos,
    /// The stretch of code in which it is furthest above the mean.
    pub stretch: Option<Excess>,
    /// The waiting that its work causes.
    pub caused: Nanos,
    /// All the waiting of the run.
    pub waiting: Nanos,
    /// The ranks that are nearer to it than to the mean.
    pub slow_ranks: RankSet,
}

/// The slow rank's computation in one stretch of code.
#[derive(Clone, Debug, PartialEq)]
pub struct Excess {
    /// How long it takes.
    pub time: Nanos,
    /// The mean over the ranks, unless the others do this work between other calls.
    pub mean: Option<Nanos>,
    /// The function that the samples point to.
    pub sampled_function: Option<String>,
}

#[derive(Default)]
pub(super) struct Finder;

impl Detector for Finder {
    type Problem = LoadImbalance;

    fn judge(
        evidence: &Evidence<'_>,
        _: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let (waits, (rank, most)) = (evidence.waits, evidence.busiest()?);
        let computing = |rank: WorldRank| waits.computing_ns[rank.0 as usize];
        let mean = evidence.per_rank(evidence.ranks().map(|rank| computing(rank.id())).sum());
        if (most - mean) * 100 < waits.wall_ns * NOISE_PERCENT {
            return None;
        }
        let worst = waits.imbalances.iter().find(|row| row.longest.rank == rank);
        let excess = |Imbalance { longest, mean_ns }: &Imbalance| Excess {
            time: longest.time_ns,
            // A far greater excess than the rank's own means that others do this work elsewhere.
            mean: ((longest.time_ns - *mean_ns) * 2 <= (most - mean) * 3).then_some(*mean_ns),
            sampled_function: longest.sampled_function.clone(),
        };
        let problem = LoadImbalance {
            most,
            mean,
            stretch: worst.map(excess),
            caused: waits.caused_ns[rank.0 as usize],
            waiting: waits.waiting_ns.iter().copied().sum(),
            slow_ranks: (0..evidence.run.size)
                .map(WorldRank)
                .filter(|&other| computing(other) * 2 > most + mean)
                .collect(),
        };
        let place = worst.map_or(Place::Unknown, |row| Place::Code(row.longest.code.clone()));
        // Balancing each phase also mends an imbalance that shifts, which is another item.
        Some(Candidate {
            item: Item { problem, rank, place, saves_ns: most - mean },
            mend: Mend::Balance,
            is_bound: true,
            saves_computation: false,
        })
    }
}
