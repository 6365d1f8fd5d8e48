//! What one worker has found, in its ranks' own ids. Workers' sums add up in any order.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_format::{Nanos, WorldRank};

use super::{CallSite, Pattern, Stretch};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sums {
    pub ranks: Vec<RankSums>,
    /// The waiting that each stretch caused, and how much of that came from taking turns.
    pub causes: FxHashMap<(WorldRank, Stretch), (Nanos, Nanos)>,
    pub critical: Vec<(WorldRank, Stretch, Nanos)>,
    /// The computation in each stretch, by its name on all ranks.
    pub work: FxHashMap<u64, Work>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RankSums {
    pub rank: WorldRank,
    pub run_time: Nanos,
    pub computed: Nanos,
    pub in_files: Nanos,
    /// The time in a call that never returned.
    pub unfinished: Nanos,
    pub waits: Vec<((Pattern, CallSite), (u64, Nanos))>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Work {
    pub total: Nanos,
    /// The most on one rank, and the lowest such rank.
    pub most: (Nanos, Reverse<(WorldRank, Stretch)>),
}

impl Sums {
    pub fn add_work(&mut self, key: u64, rank: WorldRank, stretch: Stretch, time: Nanos) {
        self.merge_work(key, Work { total: time, most: (time, Reverse((rank, stretch))) });
    }

    fn merge_work(&mut self, key: u64, work: Work) {
        let merge = |known: &mut Work| {
            *known = Work { total: known.total + work.total, most: known.most.max(work.most) }
        };
        self.work.entry(key).and_modify(merge).or_insert(work);
    }

    pub fn add(mut self, other: Self) -> Self {
        self.ranks.extend(other.ranks);
        self.critical.extend(other.critical);
        other.work.into_iter().for_each(|(key, work)| self.merge_work(key, work));
        for (key, (caused, in_turn)) in other.causes {
            let known = self.causes.entry(key).or_default();
            *known = (known.0 + caused, known.1 + in_turn);
        }
        self
    }
}
