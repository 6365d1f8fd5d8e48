//! Gathers the waits, their causes and the critical path by the sites of each rank.

use rustc_hash::FxHashMap;
use trace_analysis::totals::Merge;
use trace_analysis::waits::{CallSite, Observer, Pattern, Stretch, Wait};
use trace_format::{Nanos, ThreadId, WorldRank};

#[derive(Default)]
pub struct Waiting(pub FxHashMap<WorldRank, RankWaiting>);

#[derive(Default)]
pub struct RankWaiting {
    pub waits: FxHashMap<(ThreadId, CallSite, Pattern), Nanos>,
    pub caused: Vec<(Stretch, Nanos)>,
    pub critical: Vec<(Stretch, Nanos)>,
}

impl Merge for Waiting {
    /// A rank's own waits are seen by one observer, and the waits that it causes by any.
    fn merge(mut self, other: Self) -> Self {
        for (rank, more) in other.0 {
            let own = self.0.entry(rank).or_default();
            own.waits.extend(more.waits);
            own.caused.extend(more.caused);
            own.critical.extend(more.critical);
        }
        self
    }
}

impl Observer for Waiting {
    fn wait(&mut self, wait: &Wait) {
        let waits = &mut self.0.entry(wait.rank).or_default().waits;
        *waits.entry((wait.thread, wait.call, wait.pattern)).or_default() += wait.time;
    }

    fn caused(&mut self, rank: WorldRank, stretch: Stretch, time: Nanos) {
        self.0.entry(rank).or_default().caused.push((stretch, time));
    }

    fn critical_stretch(&mut self, rank: WorldRank, stretch: Stretch, time: Nanos) {
        self.0.entry(rank).or_default().critical.push((stretch, time));
    }
}
