//! Takes up the matching again after a gap, or starts it in mid-trace, from a checkpoint.
//!
//! A checkpoint counts messages by peer and not by tag, so it does not give an operation's place in
//! its queue. But if in the end one rank has received all that another sent to it, then in each of
//! their queues the last send matches the last receive. So what follows a checkpoint is counted from
//! the end. Between ranks whose totals differ it stays unknown.

use rustc_hash::FxHashSet;
use trace_format::sums::checkpoint::Checkpoint;
use trace_format::*;
use trace_load::{GlobalComm, Rank};

use crate::lookahead::Lookahead;
use crate::{Cargo, Envelope, Step, Walk};

/// All the envelopes from one rank to another on a communicator.
pub(crate) type Route = (GlobalComm, WorldRank, WorldRank);

pub(crate) fn route(envelope: &Envelope) -> Route {
    (envelope.comm, envelope.from, envelope.to)
}

/// Where a walk stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Before the first gap.
    Sound,
    /// From there to the checkpoint after the last.
    Lost,
    Resumed,
}

/// The part of a rank's trace in which turns cannot be counted.
#[derive(Debug)]
pub(crate) struct Outage {
    /// When it begins; `None` for a walk that starts at the checkpoint.
    pub since: Option<Ticks>,
    pub checkpoint: Option<Checkpoint>,
}

impl Outage {
    pub fn of(rank: &Rank, seen: &Lookahead, chosen: Option<usize>) -> Option<Self> {
        let since = if chosen.is_some() { None } else { Some(seen.first_gap?) };
        let is_sound = |checkpoint: &Checkpoint| {
            seen.sound_from.iter().all(|(thread, from)| checkpoint.next_events.get(thread) >= Some(from))
        };
        let later = rank.trace.checkpoints.iter().skip(chosen.unwrap_or(0));
        let checkpoint = later.filter_map(|checkpoint| rank.read_checkpoint(checkpoint)).find(is_sound);
        Some(Self { since, checkpoint })
    }

    pub fn walk<'a>(&self, rank: &'a Rank) -> Walk<'a> {
        match (self.since, &self.checkpoint) {
            (None, Some(checkpoint)) => Walk::starting_at(rank, &checkpoint.next_events),
            _ => Walk::new(rank),
        }
    }

    pub fn follows_checkpoint(&self, event: &Event<'_>) -> bool {
        let follows =
            |at: &Checkpoint| event.number >= at.next_events.get(&event.thread).copied().unwrap_or(0);
        self.checkpoint.as_ref().is_some_and(follows)
    }

    /// The phase of a step that enters a call, given that of the one before.
    pub fn phase(&self, before: Phase, rank: &Rank, Step { event, after_gap, .. }: &Step<'_>) -> Phase {
        let time = |ticks| rank.timebase.time(ticks);
        match (before, &self.checkpoint) {
            (Phase::Sound, _) if !after_gap && self.since.is_some_and(|since| event.start <= time(since)) => {
                before
            }
            (Phase::Resumed, _) => before,
            // Threads are cut at different moments, so the order is whole only after the latest.
            (_, Some(at)) if self.follows_checkpoint(event) && event.start >= time(at.at) => Phase::Resumed,
            _ => Phase::Lost,
        }
    }
}

/// How a rank gets over its outage.
#[derive(Debug)]
pub(crate) struct Repair {
    pub outage: Outage,
    /// The turns that it passes in each queue.
    pub skips: Vec<(Direction, Envelope, u64)>,
    /// The number of its first collective afterwards, on each communicator and channel.
    pub counts: Option<Vec<((GlobalComm, u16), u64)>>,
    pub unsettled: FxHashSet<Route>,
}

impl Repair {
    /// Whether an operation's place in its queue is known.
    pub fn admits(&self, phase: Phase, envelope: &Envelope) -> bool {
        match phase {
            Phase::Sound => true,
            Phase::Lost => false,
            Phase::Resumed => envelope.cargo != Cargo::Message || !self.unsettled.contains(&route(envelope)),
        }
    }
}
