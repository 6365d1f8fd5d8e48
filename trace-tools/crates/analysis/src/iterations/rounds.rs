//! Follows a thread through its loops, round by round.

use std::ops::Range;

use trace_format::Nanos;

use super::calls::{Calls, KindId};
use super::structure::{LoopId, Move, Structure};

/// The time between two calls, or before the first or after the last, and what the loops do in it.
pub struct Passage<'a> {
    /// The call before it.
    pub from: Option<KindId>,
    /// The call after it.
    pub to: Option<KindId>,
    pub gap: Range<Nanos>,
    pub moved: Move,
    /// The loops around each of the two calls, outermost first.
    nests: [&'a [LoopId]; 2],
}

impl Passage<'_> {
    /// The loops that end, outermost first.
    pub fn ended(&self) -> &[LoopId] {
        &self.nests[0][self.moved.running()..]
    }

    /// The loop that goes round.
    pub fn turned(&self) -> Option<LoopId> {
        self.moved.turns.then(|| self.nests[0][self.moved.kept])
    }

    /// The loops that begin, outermost first.
    pub fn begun(&self) -> &[LoopId] {
        &self.nests[1][self.moved.running()..]
    }
}

/// Visits each passage in order.
pub fn walk(calls: &Calls<'_>, structure: &Structure, mut visit: impl FnMut(&Passage<'_>)) {
    let run_time = calls.run_time();
    let (mut from, mut since) = (None, run_time.start);
    let mut pass = |to: Option<KindId>, time: Range<Nanos>| {
        let moved = from.zip(to).and_then(|kinds| structure.moves.get(&kinds)).copied().unwrap_or_default();
        let nests = [from, to].map(|kind| kind.map_or(&[][..], |kind| structure.around(kind)));
        // The last call may end after the time that is searched.
        visit(&Passage { from, to, gap: since..time.start.max(since), moved, nests });
        (from, since) = (to, time.end.max(since));
    };
    calls.for_each(|kind, time| pass(Some(kind), time));
    pass(None, run_time.end..run_time.end);
}

/// Knows a loop's last round that was only the test which ends the loop, as in `while (residual() > limit)`.
#[derive(Clone, Copy, Default)]
pub struct LastTest {
    /// The calls of the round before the current one.
    previous_round: u64,
}

impl LastTest {
    /// Notes that the loop goes round after a round of so many calls.
    pub fn turn(&mut self, calls: u64) {
        self.previous_round = calls;
    }

    /// Whether the loop, which ends in `passage` after a round of so many calls, only made its test in that round.
    pub fn end(&mut self, structure: &Structure, id: LoopId, passage: &Passage<'_>, calls: u64) -> bool {
        let is_short = calls * 2 <= std::mem::take(&mut self.previous_round);
        is_short && passage.from.is_some_and(|kind| structure.is_in_condition(id, kind))
    }
}
