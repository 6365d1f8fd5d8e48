//! Vector clocks that count only what tells a rank of a wildcard's match.

use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use trace_format::WorldRank;
use trace_load::Rank;
use trace_load::exchange::Exchange;
use trace_replay::{Plan, Uses};

/// The most components for receivers, in the clocks of all ranks together.
const COMPONENTS: usize = 1 << 22;
/// How many synchronous sends of a rank may be under way before they share components.
const LANES: usize = 4;

/// A moment at which some rank learnt of a match: that of a component's reaching a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Witness {
    pub component: usize,
    pub count: u64,
}

/// Stands for an operation that ended without a known partner, and so may have followed anything.
const LOST_ORDER: Witness = Witness { component: 0, count: 1 };

/// The matches that must have been made before some point, in every run. Copies share their memory,
/// and in a program without wildcards it is always empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct VectorClock(Option<Rc<Vec<u64>>>);

impl VectorClock {
    /// Whether the point comes after this.
    pub fn has(&self, witness: Witness) -> bool {
        let count = self.0.as_ref().and_then(|counts| counts.get(witness.component));
        count.is_some_and(|&count| count >= witness.count)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether more may precede the point than the clock has.
    pub fn has_lost_order(&self) -> bool {
        self.has(LOST_ORDER)
    }

    pub fn lose_order(&mut self) {
        self.extend(Some(LOST_ORDER));
    }

    pub fn extend(&mut self, witness: Option<Witness>) {
        if let Some(Witness { component, count }) = witness.filter(|&witness| !self.has(witness)) {
            let counts = Rc::make_mut(self.0.get_or_insert_default());
            counts.resize(counts.len().max(component + 1), 0);
            counts[component] = count;
        }
    }

    #[inline]
    pub fn learn(&mut self, other: &Self) {
        let covers = |a: &[u64], b: &[u64]| a.len() >= b.len() && a.iter().zip(b).all(|(a, b)| a >= b);
        match (&mut self.0, &other.0) {
            (_, None) => {}
            (Some(own), Some(new)) if Rc::ptr_eq(own, new) || covers(own, new) => {}
            (Some(own), Some(new)) if !covers(new, own) => {
                let own = Rc::make_mut(own);
                own.resize(own.len().max(new.len()), 0);
                own.iter_mut().zip(new.iter()).for_each(|(own, new)| *own = (*own).max(*new));
            }
            (own, new) => own.clone_from(new),
        }
    }
}

/// Keeps a rank's synchronous sends apart. They can end in any order, so each one that is under way has a
/// lane, and each lane a component.
#[derive(Default)]
pub(crate) struct Lanes {
    count: u32,
    idle: Vec<u32>,
}

impl Lanes {
    pub fn take(&mut self) -> u32 {
        self.count += u32::from(self.idle.is_empty());
        self.idle.pop().unwrap_or(self.count - 1)
    }

    pub fn give_back(&mut self, lane: u32) {
        self.idle.push(lane);
    }
}

/// Who counts in which component: first the ranks with wildcards, and then the lanes of those with synchronous
/// sends. Lanes that find no room share components, which can only hide a race.
pub(crate) struct Components {
    /// Whether every wildcard is kept, with all its rivals.
    pub is_thorough: bool,
    /// Whether the trace has all the calls of all ranks. If not, a rival may be none.
    pub sees_all: bool,
    /// How many receivers, and how many lanes, have components.
    pub most: usize,
    receivers: Vec<WorldRank>,
    senders: Vec<WorldRank>,
}

impl Components {
    pub fn of(plan: &Plan<'_>, is_thorough: bool, exchange: &mut dyn Exchange) -> Result<Self> {
        let mut ranks_with = |is_used: fn(Uses) -> bool| -> Result<Vec<WorldRank>> {
            let own = plan.uses().filter(|&(_, uses)| is_used(uses)).map(|(rank, _)| rank.id());
            Ok(exchange.allgather(Vec::from_iter(own))?.concat())
        };
        let ranks = &plan.run.ranks;
        let lacks_calls = |rank: &Rank| rank.is_partial() || plan.has_gaps(rank);
        Ok(Self {
            is_thorough,
            sees_all: ranks.len() == plan.run.size as usize && !ranks.iter().any(lacks_calls),
            most: if is_thorough { usize::MAX } else { (COMPONENTS / ranks.len()).clamp(32, 512) },
            receivers: ranks_with(|uses| uses.any_source)?,
            senders: ranks_with(|uses| uses.synchronous_sends)?,
        })
    }

    /// Whether any rank has wildcards.
    #[inline(always)]
    pub fn are_used(&self) -> bool {
        !self.receivers.is_empty()
    }

    /// Whether some ranks are left out, or share components.
    pub fn overflow(&self) -> bool {
        self.are_used() && self.receivers.len().max(self.senders.len()) > self.most
    }

    /// The component in which a rank counts the ends of its receives, if its wildcards are followed.
    pub fn of_receiver(&self, rank: WorldRank) -> Option<usize> {
        let index = self.receivers.binary_search(&rank).ok()?;
        (index < self.most).then_some(index + 1)
    }

    /// The component in which a rank counts the ends of the synchronous sends of one lane.
    pub fn of_lane(&self, rank: WorldRank, lane: usize) -> Option<usize> {
        let lane = if self.is_thorough { lane } else { lane % LANES };
        let index = lane * self.senders.len() + self.senders.binary_search(&rank).ok()?;
        let first = 1 + self.receivers.len().min(self.most);
        Some(first + index % self.most)
    }
}
