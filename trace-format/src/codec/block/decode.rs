//! From a block's bytes to events. Times stay packed until they are asked for.

use super::shape_table::{Entry, ShapeTable};
use super::varint::{join, take, unzigzag};
use super::{COLUMNS, Summary};
use crate::codec::segment::MAX_SEGMENT_WORDS;
use crate::codec::words::MAX_SHAPE_WORDS;
use crate::{Event, Shape, Span, Ticks, Timebase, prefetch};

/// A decoded block. It takes about four bytes an event, and its shapes.
#[derive(Debug)]
pub struct Block {
    summary: Summary,
    previous_end: Ticks,
    shapes: ShapeTable,
    order: Vec<u16>,
    gaps: Vec<u8>,
    durations: Vec<u8>,
    tails: Vec<u8>,
    /// The index, calls and time of each event that is not one plain call.
    folds: Vec<(usize, u64, Ticks)>,
}

/// A place in a block, for readers that keep the block and come back to it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    index: usize,
    tail: usize,
    fold: usize,
    elapsed: u64,
    requests: u64,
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
            folds.push((index, take(&mut fold_bytes)?, Ticks(take(&mut fold_bytes)?)));
        }
        let whole = [indices.len(), gaps.len(), durations.len()] == [events; 3]
            && indices
                .iter()
                .copied()
                .max()
                .is_none_or(|highest| usize::from(highest) < shapes.entries.len());
        whole.then_some(Self { summary, previous_end, shapes, order: indices, gaps, durations, tails, folds })
    }

    /// Whose events these are, and which.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Each shape that the events have. A shape may come more than once.
    pub fn shapes(&self) -> impl ExactSizeIterator<Item = Shape<'_>> {
        self.shapes.entries.iter().map(|entry| self.shape(entry))
    }

    /// The events in order.
    pub fn events(&self, timebase: Timebase) -> Events<'_> {
        Events { block: self, cursor: Cursor::default(), timebase }
    }

    /// The event at `cursor`, which moves on. To peek, pass a copy.
    #[inline(always)]
    pub fn next(&self, cursor: &mut Cursor, timebase: Timebase) -> Option<Event<'_>> {
        let number = self.summary.first_event.wrapping_add(cursor.index as u64);
        let (shape, span) = self.step(cursor)?;
        let entry = &self.shapes.entries[shape];
        let next_request = self.summary.first_request.wrapping_add(cursor.requests);
        cursor.requests += u64::from(entry.requests);
        let start = timebase.time(span.start);
        let end = timebase.time(span.end).max(start);
        let plain = span.time == span.end - span.start;
        let time = if plain { end - start } else { timebase.duration(span.time) };
        let (thread, shape, calls) = (self.summary.thread, self.shape(entry), span.calls);
        Some(Event { thread, number, shape, start, end, time, calls, next_request })
    }

    /// Moves `cursor` past the events that `passes`, and gives their number. That is told of each one's start,
    /// and of its shape's place for [`shape_at`](Self::shape_at).
    #[inline(always)]
    pub fn pass_while(&self, cursor: &mut Cursor, mut passes: impl FnMut(usize, Ticks) -> bool) -> u32 {
        let (mut passed, mut ahead) = (*cursor, *cursor);
        while let Some((shape, span)) = self.step(&mut ahead)
            && passes(shape, span.start)
        {
            ahead.requests += u64::from(self.shapes.entries[shape].requests);
            passed = ahead;
        }
        (passed.index - std::mem::replace(cursor, passed).index) as u32
    }

    /// The shape at a place among [`shapes`](Self::shapes).
    #[inline]
    pub fn shape_at(&self, place: usize) -> Shape<'_> {
        self.shape(&self.shapes.entries[place])
    }

    /// [Prefetches](prefetch) what the events from `cursor` on need.
    pub fn prefetch(&self, cursor: &Cursor) {
        self.order.get(cursor.index).into_iter().for_each(prefetch);
        for (column, at) in
            [(&self.gaps, cursor.index), (&self.durations, cursor.index), (&self.tails, cursor.tail)]
        {
            column.get(at).into_iter().for_each(prefetch);
        }
        self.shapes.prefetch();
    }

    /// The calls and time of each shape, over the events that `keep` their start and end.
    pub fn tally(
        &self,
        keep: impl Fn(Ticks, Ticks) -> bool,
    ) -> impl Iterator<Item = (Shape<'_>, u64, Ticks)> {
        let mut sums = vec![(0u64, 0u64); self.shapes.entries.len()];
        let mut cursor = Cursor::default();
        while let Some((shape, span)) = self.step(&mut cursor) {
            if keep(span.start, span.end) {
                let (calls, time) = &mut sums[shape];
                (*calls, *time) = (calls.wrapping_add(span.calls), time.wrapping_add(span.time.0));
            }
        }
        self.shapes()
            .zip(sums)
            .filter(|(_, (calls, _))| *calls > 0)
            .map(|(shape, (calls, time))| (shape, calls, Ticks(time)))
    }

    #[inline]
    fn shape(&self, entry: &Entry) -> Shape<'_> {
        entry.head.with(self.shapes.actions(entry))
    }

    #[inline(always)]
    fn step(&self, cursor: &mut Cursor) -> Option<(usize, Span)> {
        let index = cursor.index;
        let (shape, gap, length) = (*self.order.get(index)?, self.gaps[index], self.durations[index]);
        let (gap, length) = if (gap | length) < 0x80 {
            (gap.into(), length.into())
        } else {
            let mut tails = self.tails.get(cursor.tail..)?;
            let times = (join(gap, &mut tails), join(length, &mut tails));
            cursor.tail = self.tails.len() - tails.len();
            times
        };
        let start = cursor.elapsed.wrapping_add_signed(unzigzag(gap));
        (cursor.index, cursor.elapsed) = (index + 1, start.wrapping_add(length));
        let at = |elapsed| Ticks(self.previous_end.0.wrapping_add(elapsed));
        let mut span = Span { start: at(start), end: at(cursor.elapsed), time: Ticks(length), calls: 1 };
        if let Some(&(folded, calls, time)) = self.folds.get(cursor.fold)
            && folded == index
        {
            (span.calls, span.time, cursor.fold) = (calls, time, cursor.fold + 1);
        }
        Some((shape.into(), span))
    }
}

impl<'a> Iterator for Events<'a> {
    type Item = Event<'a>;

    #[inline]
    fn next(&mut self) -> Option<Event<'a>> {
        self.block.next(&mut self.cursor, self.timebase)
    }
}
