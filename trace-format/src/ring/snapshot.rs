//! A consistent look at what a producer is doing, taken while it goes on.

use super::layout::{
    CALL_HEAD, Cursor, FOLD_HEAD, FOLDS, Geometry, Memory, at, read_position, read_variant, segment_at,
    split_call_word,
};
use crate::{Activity, Entered, Fold, Span, Ticks};

/// A ring's open segment, and what its thread has begun beyond the events there.
pub struct Snapshot {
    pub generation: u64,
    pub length: usize,
    /// Without its numbers, which only a walk of the segment gives. `None` if the ring is vacant.
    pub activity: Option<Activity>,
}

/// Takes a snapshot. A thread that makes events meanwhile is seen with no calls and no folds.
pub fn take(memory: &impl Memory, geometry: &Geometry) -> Option<Snapshot> {
    (0..100).find_map(|_| {
        let slot = Some(Cursor(memory.word(at::CURSOR)?).slot()).filter(|&slot| slot < geometry.slots)?;
        let segment = geometry.segment(slot);
        let generation = memory.word(segment + segment_at::GENERATION)?;
        let cursor = Cursor(memory.word(at::CURSOR)?);
        let thread = read_position(memory, segment)?.thread;
        let (folds, calls) = (folds(memory, geometry, cursor), calls(memory, geometry, cursor));
        let after = Cursor(memory.word(at::CURSOR)?);
        let same_events = (after.length(), after.folds().start) == (cursor.length(), cursor.folds().start);
        let activity = Activity {
            thread,
            folds: folds.filter(|_| same_events).unwrap_or_default(),
            calls: calls.filter(|_| after == cursor).unwrap_or_default(),
            ..Activity::default()
        };
        let stayed = [cursor.slot(), after.slot()] == [slot; 2]
            && memory.word(segment + segment_at::GENERATION)? == generation;
        let activity = (cursor.0 & Cursor::VACANT == 0).then_some(activity);
        stayed.then_some(Snapshot { generation, length: cursor.length().min(geometry.capacity()), activity })
    })
}

fn folds(memory: &impl Memory, geometry: &Geometry, cursor: Cursor) -> Option<Vec<Fold>> {
    let read = |index| {
        let [length, start, end, time, calls] =
            memory.read(geometry.fold(index), FOLD_HEAD)?.try_into().ok()?;
        let length =
            Some(length as usize).filter(|length| (1..=geometry.fold_words - FOLD_HEAD).contains(length))?;
        let span = Span { start: Ticks(start), end: Ticks(end.max(start)), time: Ticks(time), calls };
        Some(Fold { shape: memory.read(geometry.fold(index) + FOLD_HEAD, length)?, span })
    };
    cursor.folds().filter(|&index| index < FOLDS).map(read).collect()
}

fn calls(memory: &impl Memory, geometry: &Geometry, cursor: Cursor) -> Option<Vec<Entered>> {
    let mut top = 0;
    let read = |_| {
        let [length, start, next_request] = memory.read(at::CALLS + top, CALL_HEAD)?.try_into().ok()?;
        let room = geometry.call_words.checked_sub(top + CALL_HEAD)?;
        let (length, place) =
            Some(split_call_word(length)).filter(|(length, _)| (1..=room).contains(length))?;
        let shape = match place {
            Some(place) => read_variant(memory, place, length)?,
            None => memory.read(at::CALLS + top + CALL_HEAD, length)?,
        };
        top += CALL_HEAD + length;
        Some(Entered { shape, start: Ticks(start), next_request })
    };
    (0..cursor.depth()).map(read).collect()
}
