//! The part of a huge run's traffic from which its clocks are corrected.
//!
//! Some ranks of each clock *listen*. The sample has a share of the messages that they receive, and of the
//! collectives. Ranks that neither listen nor send to a listener on another clock need not be replayed.

use rayon::prelude::*;
use trace_format::{Action, WorldRank};
use trace_load::{Rank, Run};

use crate::Plan;

/// One in this many of each clock's ranks listens, beginning with the first.
const LISTENERS: usize = 32;

pub(super) struct Sample<'a> {
    run: &'a Run,
    /// By a rank's place in the run.
    listens: Vec<bool>,
    /// The ranks of this worker that take part, ascending.
    walked: Vec<WorldRank>,
}

impl<'a> Sample<'a> {
    pub fn of(plan: &Plan<'a>, clocks: usize) -> Self {
        let mut seen = vec![0usize; clocks];
        let is_due = |rank: &Rank| {
            seen[rank.clock] += 1;
            (seen[rank.clock] - 1).is_multiple_of(LISTENERS)
        };
        let sample =
            Self { run: plan.run, listens: plan.run.ranks.iter().map(is_due).collect(), walked: Vec::new() };
        let takes_part = |rank: &&Rank| sample.listens(rank.id()) || sample.is_heard(rank);
        Self { walked: plan.ranks().par_iter().filter(takes_part).map(Rank::id).collect(), ..sample }
    }

    pub fn listens(&self, rank: WorldRank) -> bool {
        self.run.position(rank).is_some_and(|place| self.listens[place])
    }

    pub fn walks(&self, rank: &Rank) -> bool {
        self.walked.binary_search(&rank.id()).is_ok()
    }

    /// Whether it has the receive or collective with this number: the first 4, and 4 in every 44.
    /// Few loops repeat with a period of 11.
    pub fn has(&self, number: u64) -> bool {
        (number / 4).is_multiple_of(11)
    }

    /// Whether a rank sends to a listener on another clock.
    fn is_heard(&self, rank: &Rank) -> bool {
        let receiver = |action: &Action| match action {
            Action::Send(send) => self.run.rank(rank.peer(send.message.comm, send.message.peer.rank()?)?),
            _ => None,
        };
        rank.trace.blocks.iter().flat_map(|block| rank.trace.read(block)).any(|block| {
            let mut receivers = block.shapes().flat_map(|shape| shape.actions).filter_map(receiver);
            receivers.any(|receiver| self.listens(receiver.id()) && receiver.clock != rank.clock)
        })
    }
}
