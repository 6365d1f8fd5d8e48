//! Finds the root causes of waiting. A delay chain sums up the longest chain of work that leads to a moment,
//! over all ranks.
//!
//! A rank that waits for a partner takes over the partner's chain, so no chain contains any waiting. When two
//! chains meet in a wait, the late rank's chain is longer by exactly that wait. The cause lies in the
//! stretches in which the late chain has spent more time than the early one since the two parted.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};
use trace_format::{Nanos, WorldRank};

use super::Stretch;

/// The most legs that a delay chain keeps.
const LEGS: usize = 12;

/// One or more passages of one rank through one stretch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Leg {
    pub rank: WorldRank,
    pub stretch: Stretch,
    /// The name of the stretch on all ranks.
    pub key: u64,
    pub start: Nanos,
    pub end: Nanos,
    pub time: Nanos,
    pub visits: u32,
}

/// Legs in the order of their starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct DelayChain(ArrayVec<Leg, LEGS>);

/// A part of the blame for a wait.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub rank: WorldRank,
    pub stretch: Stretch,
    pub time: Nanos,
    /// How much of it is work that the waiter's delay chain lacks, and that began only as the waiter stopped.
    pub in_turn: Nanos,
    /// When the work began and ended.
    pub span: [Nanos; 2],
}

impl Leg {
    /// The leg's time and visits after a moment, as if they were evenly spread.
    fn after(&self, moment: Nanos) -> (f64, f64) {
        let part = (self.end - moment.max(self.start)).0 as f64 / (self.end - self.start).0.max(1) as f64;
        (part * self.time.0 as f64, part * f64::from(self.visits))
    }
}

impl DelayChain {
    pub const EMPTY: Self = Self(ArrayVec::new_const());

    /// Becomes a copy of another, in place.
    pub fn copy(&mut self, other: &Self) {
        self.0.clear();
        self.0.try_extend_from_slice(&other.0).expect("all chains have the same room");
    }

    /// Adds a leg. If the chain is full, the leg that is shortest for its age is merged into an earlier leg
    /// of the same rank and stretch, or else dropped.
    pub fn push(&mut self, leg: Leg) {
        if self.0.len() >= LEGS {
            let weight = |old: &Leg| old.time.0 as f32 / (leg.end - old.end + old.time).0.max(1) as f32;
            let weights = self.0.iter().map(weight).enumerate();
            let (index, _) =
                weights.fold((0, f32::INFINITY), |least, next| if next.1 < least.1 { next } else { least });
            let gone = self.0.remove(index);
            if let Some(kin) =
                self.0[..index].iter_mut().rfind(|kin| (kin.key, kin.rank) == (gone.key, gone.rank))
            {
                (kin.end, kin.time) = (kin.end.max(gone.end), kin.time + gone.time);
                kin.visits = kin.visits.saturating_add(gone.visits);
            }
        }
        self.0.push(leg);
    }

    /// The last moment up to which two chains are known to be the same.
    fn parting(&self, other: &Self) -> Nanos {
        let same = |leg: &Leg| other.0.iter().find(|twin| (twin.start, twin.rank) == (leg.start, leg.rank));
        self.0.iter().filter_map(|leg| Some(same(leg)?.end.min(leg.end))).max().unwrap_or_default()
    }

    fn total(&self, key: u64, since: Nanos) -> (f64, f64) {
        let legs = self.0.iter().filter(|leg| leg.key == key).map(|leg| leg.after(since));
        legs.fold((0.0, 0.0), |sum, leg| (sum.0 + leg.0, sum.1 + leg.1))
    }

    /// Divides the blame for a wait among the legs of this chain, which is the late rank's. The waiting rank
    /// has the chain `early`, and has waited since `began`. The shares add up to the wait exactly, or there
    /// are none if the two chains show no difference.
    pub fn blame(&self, early: &Self, began: Nanos, wait: Nanos, shares: &mut Vec<Share>) {
        let since = self.parting(early);
        let recent = || self.0.iter().filter(|leg| leg.end > since);
        // For each leg, the excess that is due to longer visits and that due to more of them.
        let mut excesses = [(0.0, 0.0); LEGS];
        for (leg, blamed) in recent().zip(&mut excesses) {
            let (late, (own, own_visits)) = (self.total(leg.key, since).0, early.total(leg.key, since));
            if late <= own {
                continue;
            }
            let over = |leg: &Leg| {
                let (time, visits) = leg.after(since);
                if own_visits > 0.0 { (time - visits * own / own_visits).max(0.0) } else { 0.0 }
            };
            let all_over: f64 = recent().filter(|kin| kin.key == leg.key).map(over).sum();
            let longer = all_over.min(late - own);
            let by_length = if longer > 0.0 { longer * over(leg) / all_over } else { 0.0 };
            *blamed = (by_length, (late - own - longer) * leg.after(since).0 / late);
        }
        let total: f64 = excesses.iter().map(|(longer, more)| longer + more).sum();
        let (mut so_far, mut given) = (0.0, Nanos(0));
        for (leg, (longer, more)) in recent().zip(excesses).filter(|(_, (longer, more))| longer + more > 0.0)
        {
            so_far += longer + more;
            let time = Nanos((wait.0 as f64 * (so_far / total)).round() as u64) - given;
            // Ranks may do the same work between different calls. Work that the two do at the same time is
            // not taking turns.
            let is_turn = (began - leg.start) * 4 <= leg.end - leg.start;
            let in_turn = if is_turn { time.0 as f64 * more / (longer + more) } else { 0.0 };
            let in_turn = Nanos(in_turn.round() as u64);
            let span = [leg.start.max(since), leg.end];
            shares.push(Share { rank: leg.rank, stretch: leg.stretch, time, in_turn, span });
            given += time;
        }
    }
}
