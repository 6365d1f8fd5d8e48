//! Which one-sided accesses are complete before some point of a run, whatever its timing.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use trace_format::{Nanos, WorldRank};

/// The most origins that a clock names.
const NAMED: usize = 32;

/// A vector clock of bounded size. An origin's component is the time at which it last completed accesses.
///
/// Past [`NAMED`] origins, the oldest components merge into one that stands for every rank. That can only add
/// order, so it may hide a race and never makes one up. Copies share their memory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Completions(Option<Rc<Components>>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Components {
    of_all: Nanos,
    /// By rank. Each is later than `of_all`.
    named: Vec<(WorldRank, Nanos)>,
}

impl Components {
    fn of(&self, origin: WorldRank) -> Nanos {
        self.named.binary_search_by_key(&origin, |(rank, _)| *rank).map_or(self.of_all, |at| self.named[at].1)
    }

    fn covers(&self, other: &Self) -> bool {
        self.of_all >= other.of_all && other.named.iter().all(|&(origin, time)| self.of(origin) >= time)
    }

    fn add(&mut self, other: &Self) {
        self.of_all = self.of_all.max(other.of_all);
        self.named.extend(&other.named);
        self.named.sort_by_key(|&(rank, time)| (rank, std::cmp::Reverse(time)));
        self.named.dedup_by_key(|(rank, _)| *rank);
        if let Some(surplus @ 1..) = self.named.len().checked_sub(NAMED) {
            let mut times = Vec::from_iter(self.named.iter().map(|(_, time)| *time));
            self.of_all = self.of_all.max(*times.select_nth_unstable(surplus - 1).1);
        }
        self.named.retain(|(_, time)| *time > self.of_all);
    }
}

impl Completions {
    /// Those of one origin, up to a time.
    pub fn of(origin: WorldRank, time: Nanos) -> Self {
        Self(Some(Rc::new(Components { of_all: Nanos(0), named: vec![(origin, time)] })))
    }

    /// For a point that may come after anything, since the trace has lost its order.
    pub fn all() -> Self {
        Self(Some(Rc::new(Components { of_all: Nanos(u64::MAX), named: Vec::new() })))
    }

    pub fn is_all(&self) -> bool {
        self.0.as_ref().is_some_and(|own| own.of_all == Nanos(u64::MAX))
    }

    /// Whether the point comes after the accesses that `origin` completed at `time`.
    pub fn has(&self, origin: WorldRank, time: Nanos) -> bool {
        self.0.as_ref().is_some_and(|own| own.of(origin) >= time)
    }

    /// Takes in what precedes another point, and says whether any of that is new.
    pub fn learn(&mut self, other: &Self) -> bool {
        match (&mut self.0, &other.0) {
            (_, None) => return false,
            (Some(own), Some(new)) if Rc::ptr_eq(own, new) || own.covers(new) => return false,
            (Some(own), Some(new)) if !new.covers(own) => Rc::make_mut(own).add(new),
            (own, new) => own.clone_from(new),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_forgets_no_order_and_is_exact_for_the_latest_origins() {
        let (mut random, mut clock) = (fastrand::Rng::with_seed(5), Completions::default());
        let mut latest = [0; 4 * NAMED];
        for time in 1..2000 {
            let origin = random.usize(..latest.len());
            latest[origin] = time;
            assert!(clock.learn(&Completions::of(WorldRank(origin as u32), Nanos(time))));
            for (origin, &own) in (0..).map(WorldRank).zip(&latest) {
                assert!(clock.has(origin, Nanos(own)));
                assert!(own + NAMED as u64 <= time || !clock.has(origin, Nanos(own + 1)));
            }
        }
    }
}
