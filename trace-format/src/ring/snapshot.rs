//! A consistent look at what a producer is doing, taken while it goes on.

use super::layout::{Cursor, FOLDS, Geometry, Memory, at, read_position, segment_at};
use super::{folds, frames};
use crate::{Activity, Entered, Fold, Head};

/// A ring's open segment, and what its thread has begun beyond the events there.
pub struct Snapshot {
    pub generation: u64,
    pub length: usize,
    /// Without its numbers, which only a walk of the segment gives. `None` if the ring is vacant.
    pub activity: Option<Activity>,
    /// The poll in progress, if it is untimed and so has no frame. Its request number is not known yet.
    pub untimed: Option<Entered>,
}

impl Activity {
    /// Fills in the numbers of a snapshot's activity, and adds its untimed poll.
    pub(crate) fn numbered(mut self, untimed: Option<Entered>, next_event: u64, next_request: u64) -> Self {
        self.calls.splice(..0, untimed.map(|poll| Entered { next_request, ..poll }));
        Self { next_event, next_request, ..self }
    }
}

/// Takes a snapshot. A thread that makes events meanwhile is seen with no calls and no folds.
pub fn take(memory: &impl Memory, geometry: &Geometry) -> Option<Snapshot> {
    (0..100).find_map(|_| {
        let slot = Some(Cursor(memory.word(at::CURSOR)?).slot()).filter(|&slot| slot < geometry.slots)?;
        let segment = geometry.segment(slot);
        let generation = memory.word(segment + segment_at::GENERATION)?;
        // The sequence number comes first: a cursor read after it shows no frame that is half written.
        let (sequence, cursor) = (memory.word(at::SEQUENCE)?, Cursor(memory.word(at::CURSOR)?));
        let thread = read_position(memory, segment)?.thread;
        let open = cursor.folds().filter(|&index| index < FOLDS);
        let folds: Option<Vec<Fold>> = open.map(|index| folds::read(memory, geometry, index)).collect();
        let calls = frames::read(memory, geometry, cursor.depth());
        let polling = memory.word(at::POLLING)? as usize;

        let (same_calls, after) = (memory.word(at::SEQUENCE)? == sequence, Cursor(memory.word(at::CURSOR)?));
        let same_events = (after.length(), after.folds().start) == (cursor.length(), cursor.folds().start);
        let folds = folds.filter(|_| same_events).unwrap_or_default();
        let calls = calls.filter(|_| same_calls && after == cursor).unwrap_or_default();
        let untimed = polling.checked_sub(1 + cursor.folds().start).and_then(|at| folds.get(at)).map(as_call);
        let stayed = [cursor.slot(), after.slot()] == [slot; 2]
            && memory.word(segment + segment_at::GENERATION)? == generation;
        let activity = (cursor.0 & Cursor::VACANT == 0).then(|| Activity {
            thread,
            folds,
            calls,
            ..Activity::default()
        });
        stayed.then_some(Snapshot {
            generation,
            length: cursor.length().min(geometry.capacity()),
            activity,
            untimed,
        })
    })
}

/// One more of a fold's polls, in progress since the last that was timed.
fn as_call(fold: &Fold) -> Entered {
    let mut shape = fold.shape.clone();
    shape[0] &= !Head::FAILED_POLL;
    Entered { shape, start: fold.span.end, next_request: 0 }
}
