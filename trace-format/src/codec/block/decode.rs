//! From a block's bytes to events. Times stay packed until they are asked for.

use std::ops::Range;

use super::shape_table::{Entry, ShapeTable};
use super::varint::{join, take, unzigzag};
use super::{COLUMNS, Summary};
use crate::codec::segment::MAX_SEGMENT_WORDS;
use crate::codec::words::MAX_SHAPE_WORDS;
use crate::{Event, Shape, Ticks, Timebase, prefetch};

/// A decoded block. It takes about four bytes an event, and its shapes. The default has no events.
#[derive(Debug, Default)]
pub struct Block {
    summary: Summary,
    previous_end: Ticks,
    shapes: ShapeTable,
    calls: Vec<Call>,
    tails: Vec<u8>,
    folds: Vec<Fold>,
}

/// One event: the first bytes of its duration and its gap, and the place of its shape.
#[derive(Clone, Copy, Debug)]
struct Call(u32);

impl Call {
    fn new(shape: u16, gap: u8, duration: u8) -> Self {
        Self(u32::from(shape) << 16 | u32::from(gap) << 8 | u32::from(duration))
    }

    #[inline(always)]
    fn shape(self) -> usize {
        (self.0 >> 16) as usize
    }

    #[inline(always)]
    fn gap(self) -> u8 {
        (self.0 >> 8) as u8
    }

    #[inline(always)]
    fn duration(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    fn has_tails(self) -> bool {
        self.0 & 0x8080 != 0
    }
}

/// An event that is not one plain call.
#[derive(Debug)]
struct Fold {
    index: usize,
    calls: u64,
    time: Ticks,
}

/// A place in a block, for readers that keep the block and come back to it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    index: usize,
    tail: usize,
    fold: usize,
    /// The ticks from before the block to the start and the end of the event that was passed last.
    start: u64,
    end: u64,
    requests: u64,
}

impl Cursor {
    /// How many events it has passed.
    #[inline(always)]
    pub fn passed(&self) -> usize {
        self.index
    }
}

/// The events of a block.
pub struct Events<'a> {
    block: &'a Block,
    cursor: Cursor,
    timebase: Timebase,
}

/// The next column, unless it is malformed or longer than `limit`.
fn column(body: &mut &[u8], limit: usize) -> Option<Vec<u8>> {
    let (size, stored) = (take(body)? as usize, take(body)? as usize);
    let packed = body.split_off(..stored).filter(|_| size <= limit)?;
    if size == 0 {
        return Some(Vec::new());
    }
    crate::codec::compression::decompress(packed, size)
}

/// The index of each event's shape.
pub(super) fn order(mut column: &[u8]) -> impl Iterator<Item = u16> {
    let mut seen = 0;
    std::iter::from_fn(move || next_index(&mut column, &mut seen))
}

#[inline(always)]
fn next_index(column: &mut &[u8], seen: &mut u64) -> Option<u16> {
    let code = take(column)?;
    *seen += u64::from(code == 0);
    u16::try_from(if code == 0 { *seen } else { code } - 1).ok()
}

/// All of [`order`] at once. Runs of known shapes with one-byte codes take a few vector instructions.
fn indices(mut column: &[u8]) -> Vec<u16> {
    const RUN: usize = 32;
    let (mut indices, mut seen) = (Vec::with_capacity(column.len()), 0);
    loop {
        while let Some((run, rest)) = column.split_first_chunk::<RUN>()
            && run.iter().fold(true, |all, &code| all & (code as i8 > 0))
        {
            indices.extend(run.iter().map(|&code| u16::from(code) - 1));
            column = rest;
        }
        for _ in 0..RUN {
            let Some(index) = next_index(&mut column, &mut seen) else { return indices };
            indices.push(index);
        }
    }
}

impl Block {
    /// Decodes a block, unless it is malformed or larger than a writer makes them.
    pub fn decode(summary: Summary, mut body: &[u8]) -> Option<Self> {
        let events = Some(summary.events as usize).filter(|&events| events <= MAX_SEGMENT_WORDS)?;
        let room = if events == 1 { MAX_SHAPE_WORDS } else { MAX_SEGMENT_WORDS };
        let previous_end = Ticks(take(&mut body)?);
        let limits: [usize; COLUMNS] = [16 * room, 3 * events, events, events, 18 * events, 30 * events];
        let [Some(coded), Some(codes), Some(gaps), Some(durations), Some(tails), Some(fold_bytes)] =
            limits.map(|limit| column(&mut body, limit))
        else {
            return None;
        };

        let shapes = ShapeTable::decode(&coded, events, room)?;
        let indices = indices(&codes);
        let (mut folds, mut fold_bytes, mut index) = (Vec::new(), &fold_bytes[..], 0usize);
        while !fold_bytes.is_empty() {
            index = index.checked_add(take(&mut fold_bytes)? as usize)?;
            folds.push(Fold { index, calls: take(&mut fold_bytes)?, time: Ticks(take(&mut fold_bytes)?) });
        }
        let whole = [indices.len(), gaps.len(), durations.len()] == [events; 3]
            && indices
                .iter()
                .copied()
                .max()
                .is_none_or(|highest| usize::from(highest) < shapes.entries.len());
        let times = gaps.iter().zip(&durations);
        let calls =
            indices.iter().zip(times).map(|(&shape, (&gap, &duration))| Call::new(shape, gap, duration));
        whole.then(|| Self { summary, previous_end, shapes, calls: calls.collect(), tails, folds })
    }

    /// Whose events these are, and which.
    #[inline]
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Each shape that the events have. A shape may come more than once.
    pub fn shapes(&self) -> impl ExactSizeIterator<Item = Shape<'_>> {
        self.shapes.entries.iter().map(|entry| self.shapes.shape(entry))
    }

    /// The events in order.
    pub fn events(&self, timebase: Timebase) -> Events<'_> {
        Events { block: self, cursor: Cursor::default(), timebase }
    }

    /// The event at `cursor`, which moves on. To peek, pass a copy.
    #[inline(always)]
    pub fn next(&self, cursor: &mut Cursor, timebase: Timebase) -> Option<Event<'_>> {
        let (shape, fold) = self.step(cursor)?;
        let (entry, requests) = (&self.shapes.entries[shape], cursor.requests);
        cursor.requests += u64::from(entry.requests);
        Some(self.event(&Cursor { requests, ..*cursor }, entry, fold, timebase))
    }

    /// The event that `cursor` has passed last.
    #[inline(always)]
    pub fn last(&self, cursor: &Cursor, timebase: Timebase) -> Option<Event<'_>> {
        let index = cursor.index.wrapping_sub(1);
        let entry = &self.shapes.entries[self.calls.get(index)?.shape()];
        let fold = self.folds.get(cursor.fold.wrapping_sub(1)).filter(|fold| fold.index == index);
        let requests = cursor.requests - u64::from(entry.requests);
        Some(self.event(&Cursor { requests, ..*cursor }, entry, fold, timebase))
    }

    /// The event that `cursor` has just passed, without counting its requests.
    #[inline(always)]
    fn event(&self, cursor: &Cursor, entry: &Entry, fold: Option<&Fold>, timebase: Timebase) -> Event<'_> {
        let Range { start: from, end: to } = self.span(cursor);
        let start = timebase.time(from);
        let end = timebase.time(to).max(start);
        let (calls, time) = match fold {
            None => (1, end - start),
            Some(fold) if fold.time == to - from => (fold.calls, end - start),
            Some(fold) => (fold.calls, timebase.duration(fold.time)),
        };
        Event {
            thread: self.summary.thread,
            number: self.summary.first_event.wrapping_add(cursor.index as u64 - 1),
            shape: self.shapes.shape(entry),
            start,
            end,
            time,
            calls,
            next_request: self.summary.first_request.wrapping_add(cursor.requests),
        }
    }

    /// Moves `cursor` past the events that `passes`. That is told of each one's start, and of its shape's place
    /// for [`shape_at`](Self::shape_at).
    #[inline(always)]
    pub fn pass_while(&self, cursor: &mut Cursor, mut passes: impl FnMut(usize, Ticks) -> bool) {
        let (mut passed, mut ahead) = (*cursor, *cursor);
        while let Some((shape, _)) = self.step(&mut ahead)
            && passes(shape, self.span(&ahead).start)
        {
            ahead.requests += u64::from(self.shapes.entries[shape].requests);
            passed = ahead;
        }
        *cursor = passed;
    }

    /// The shape at a place among [`shapes`](Self::shapes).
    #[inline]
    pub fn shape_at(&self, place: usize) -> Shape<'_> {
        self.shapes.shape(&self.shapes.entries[place])
    }

    /// [Prefetches](prefetch) what the events from `cursor` on need.
    pub fn prefetch(&self, cursor: &Cursor) {
        self.calls.get(cursor.index).into_iter().for_each(prefetch);
        self.tails.get(cursor.tail).into_iter().for_each(prefetch);
        self.shapes.prefetch();
    }

    /// The calls and time of each shape, over the events that `keep` their start and end.
    pub fn tally(
        &self,
        keep: impl Fn(Ticks, Ticks) -> bool,
    ) -> impl Iterator<Item = (Shape<'_>, u64, Ticks)> {
        let mut sums = vec![(0u64, 0u64); self.shapes.entries.len()];
        let mut cursor = Cursor::default();
        while let Some((shape, fold)) = self.step(&mut cursor) {
            let Range { start, end } = self.span(&cursor);
            if keep(start, end) {
                let (calls, time) =
                    fold.map_or((1, end.0.wrapping_sub(start.0)), |fold| (fold.calls, fold.time.0));
                let sum = &mut sums[shape];
                *sum = (sum.0.wrapping_add(calls), sum.1.wrapping_add(time));
            }
        }
        self.shapes()
            .zip(sums)
            .filter(|(_, (calls, _))| *calls > 0)
            .map(|(shape, (calls, time))| (shape, calls, Ticks(time)))
    }

    /// When the event that `cursor` has just passed began and ended.
    #[inline(always)]
    fn span(&self, cursor: &Cursor) -> Range<Ticks> {
        let at = |elapsed| Ticks(self.previous_end.0.wrapping_add(elapsed));
        at(cursor.start)..at(cursor.end)
    }

    /// Moves `cursor` past an event, but for its requests. Gives the place of its shape, and its fold if it is one.
    #[inline(always)]
    fn step(&self, cursor: &mut Cursor) -> Option<(usize, Option<&Fold>)> {
        let index = cursor.index;
        let call = *self.calls.get(index)?;
        let (gap, length) = if call.has_tails() {
            let mut tails = self.tails.get(cursor.tail..)?;
            let times = (join(call.gap(), &mut tails), join(call.duration(), &mut tails));
            cursor.tail = self.tails.len() - tails.len();
            times
        } else {
            (call.gap().into(), call.duration().into())
        };
        cursor.index = index + 1;
        cursor.start = cursor.end.wrapping_add_signed(unzigzag(gap));
        cursor.end = cursor.start.wrapping_add(length);
        match self.folds.get(cursor.fold) {
            Some(fold) if fold.index == index => {
                cursor.fold += 1;
                Some((call.shape(), Some(fold)))
            }
            _ => Some((call.shape(), None)),
        }
    }
}

impl<'a> Iterator for Events<'a> {
    type Item = Event<'a>;

    #[inline]
    fn next(&mut self) -> Option<Event<'a>> {
        self.block.next(&mut self.cursor, self.timebase)
    }
}
