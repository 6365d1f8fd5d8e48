//! From a segment's records to a block.

use std::io;

use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, ParamSwitch};

use super::shapes::{BYTES_PER_WORD, ShapeCoder};
use super::varint::{Pen, put, zigzag};
use super::{COLUMNS, Summary};
use crate::Ticks;
use crate::segment::{self, Position, Progress, Record, SeenShape};
use crate::words::requests_started;

/// Turns records into blocks. It keeps its buffers from one block to the next.
pub struct Encoder {
    /// For the columns that repeat themselves.
    patterns: Compressor<'static>,
    /// For times, which are noise: it hardly looks for repeats, and codes bytes by their frequency.
    noise: Compressor<'static>,
    coder: ShapeCoder,
    columns: Columns,
    /// The segment's shapes in the order in which the block first uses them.
    used: Vec<usize>,
    definitions: Vec<u8>,
    packed: Vec<u8>,
    body: Vec<u8>,
}

/// The buffer of each column, and how much of it is filled.
type Columns = [(Vec<u8>, usize); COLUMNS];

/// The columns that hold times.
const NOISY: [bool; COLUMNS] = [false, false, true, true, true, false];

/// What was new in a segment.
pub struct Batch<'a> {
    /// The definitions, one after the other in bincode.
    pub definitions: &'a [u8],
    /// The block's summary. It may have no events.
    pub summary: Summary,
    /// The block's body.
    pub body: &'a [u8],
    segment: &'a [u64],
    shapes: &'a [SeenShape],
    used: &'a [usize],
    order: &'a [u8],
}

impl Encoder {
    /// An encoder. It fails only if zstd finds no memory.
    pub fn new() -> io::Result<Self> {
        let mut noise = Compressor::new(-1000)?;
        noise.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))?;
        Ok(Self {
            patterns: Compressor::new(1)?,
            noise,
            coder: ShapeCoder::default(),
            columns: Columns::default(),
            used: Vec::new(),
            definitions: Vec::new(),
            packed: Vec::new(),
            body: Vec::new(),
        })
    }

    /// Encodes what `segment` holds beyond `progress`, from the event numbered `from_event` on.
    /// It stops at a malformed record.
    pub fn encode<'a>(
        &'a mut self,
        segment: &'a [u64],
        progress: &'a mut Progress,
        from_event: u64,
    ) -> io::Result<Batch<'a>> {
        if from_event > progress.position.event {
            self.fill(segment, progress, from_event);
        }
        self.definitions.clear();
        let previous_end = progress.position.time;
        let summary = self.fill(segment, progress, u64::MAX);
        self.body.clear();
        if summary.events > 0 {
            put(&mut self.body, previous_end.0);
            for (column, noisy) in self.columns.iter().map(|(buffer, length)| &buffer[..*length]).zip(NOISY) {
                self.packed.clear();
                if !column.is_empty() {
                    self.packed.reserve(zstd::zstd_safe::compress_bound(column.len()));
                    let compressor = if noisy { &mut self.noise } else { &mut self.patterns };
                    compressor.compress_to_buffer(column, &mut self.packed)?;
                }
                put(&mut self.body, column.len() as u64);
                put(&mut self.body, self.packed.len() as u64);
                self.body.extend_from_slice(&self.packed);
            }
        }
        let (definitions, body, used, order) =
            (&self.definitions, &self.body, &self.used, &self.columns[1].0[..self.columns[1].1]);
        Ok(Batch { definitions, summary, body, segment, shapes: &progress.shapes, used, order })
    }

    /// Fills the columns anew with the events before number `until`.
    fn fill(&mut self, segment: &[u64], progress: &mut Progress, until: u64) -> Summary {
        let (first, mut rest) = (progress.position, segment.get(progress.offset..).unwrap_or_default());
        let room = rest.len().min(segment::MAX_SEGMENT_WORDS).min((until - first.event) as usize);
        // A short call has at most six bytes of tails. A long one has 18, and 30 as a fold, in five words.
        let mut limits =
            [BYTES_PER_WORD * segment.len(), 3 * room, room, room, 6 * rest.len(), 6 * rest.len()]
                .into_iter();
        let [mut shapes, mut order, gaps, durations, mut tails, mut folds] =
            self.columns.each_mut().map(|(buffer, _)| Pen::new(buffer, limits.next().unwrap_or(0)));
        let (gaps, durations) = (&mut gaps.buffer[..room], &mut durations.buffer[..room]);
        self.coder.clear();
        self.used.clear();
        progress.shapes.iter_mut().for_each(|shape| (shape.in_block, shape.events) = (0, 0));

        let (mut events, mut last_fold, mut time) = (0, 0, first.time);
        let (mut earliest, mut latest) = (Ticks(u64::MAX), Ticks(0));
        while let Some((record, width)) = segment::parse(rest, time).filter(|_| events < room) {
            match record {
                Record::Call(number, span) => {
                    let Some(shape) = progress.shapes.get_mut(usize::from(number)) else { break };
                    let known = shape.in_block != 0;
                    order.put(shape.in_block.into());
                    if !known {
                        self.coder.encode(shape.words(segment), &mut shapes);
                        self.used.push(usize::from(number));
                        shape.in_block = self.used.len() as u32;
                    }
                    shape.events += 1;
                    let length = span.end.0.wrapping_sub(span.start.0);
                    gaps[events] = tails.split(zigzag(span.start.0.wrapping_sub(time.0) as i64));
                    durations[events] = tails.split(length);
                    if span.calls != 1 || span.time.0 != length {
                        [(events - last_fold) as u64, span.calls, span.time.0]
                            .into_iter()
                            .for_each(|n| folds.put(n));
                        last_fold = events;
                    }
                    (earliest, time, events) = (earliest.min(span.start), span.end, events + 1);
                    if known {
                        let times = gaps[events..].iter_mut().zip(&mut durations[events..]);
                        let (count, elapsed) =
                            repeats(&rest[width..], &mut progress.shapes, &mut order, times, &mut tails);
                        (time.0, events, rest) =
                            (time.0.wrapping_add(elapsed), events + count, &rest[count..]);
                    }
                    latest = latest.max(time);
                }
                Record::Shape(_) if progress.shapes.len() == segment::MAX_SHAPES => break,
                Record::Shape(words) => progress.shapes.push(SeenShape {
                    offset: (segment.len() - rest.len() + 1) as u32,
                    length: words.len() as u32,
                    requests: requests_started(words),
                    in_block: 0,
                    events: 0,
                }),
                Record::Definition(length, words) => {
                    self.definitions.extend(segment::to_bytes(words, length))
                }
            }
            rest = &rest[width..];
        }
        let lengths = [shapes.length, order.length, events, events, tails.length, folds.length];
        self.columns.iter_mut().zip(lengths).for_each(|(column, length)| column.1 = length);
        let started = progress.shapes.iter().map(|shape| u64::from(shape.requests) * u64::from(shape.events));
        let (event, request) =
            (first.event.saturating_add(events as u64), first.request.wrapping_add(started.sum()));
        progress.position = Position { event, request, time, ..first };
        progress.offset = progress.offset.max(segment.len() - rest.len());
        Summary {
            thread: first.thread,
            events: events as u32,
            first_event: first.event,
            first_request: first.request,
            start: earliest,
            end: latest,
        }
    }
}

/// The usual case, in a loop of its own: takes the short calls at the front of `records` whose shapes
/// the block has had. Gives their number, and the time that they cover.
#[inline(never)]
fn repeats<'a>(
    records: &[u64],
    shapes: &mut [SeenShape],
    order: &mut Pen<'_>,
    times: std::iter::Zip<std::slice::IterMut<'a, u8>, std::slice::IterMut<'a, u8>>,
    tails: &mut Pen<'_>,
) -> (usize, u64) {
    order.with(|order| {
        let (mut count, mut elapsed) = (0, 0);
        for (&word, (gap_byte, length_byte)) in records.iter().zip(times) {
            let (number, gap, length) = segment::split_short_call(word);
            let Some(shape) = shapes.get_mut(usize::from(number)).filter(|shape| shape.in_block != 0) else {
                break;
            };
            shape.events += 1;
            order.put(shape.in_block.into());
            (*gap_byte, *length_byte) = (tails.split(zigzag(gap as i64)), tails.split(length));
            (count, elapsed) = (count + 1, elapsed + gap + length);
        }
        (count, elapsed)
    })
}

impl Batch<'_> {
    /// Each shape's words, with the number of events that have it.
    pub(crate) fn shapes(&self) -> impl Iterator<Item = (&[u64], u64)> {
        self.used
            .iter()
            .map(|&index| (self.shapes[index].words(self.segment), self.shapes[index].events.into()))
    }

    /// The words of the shape with this index, and how many requests it starts.
    pub(crate) fn shape(&self, index: u16) -> (&[u64], u32) {
        let shape = &self.shapes[self.used[usize::from(index)]];
        (shape.words(self.segment), shape.requests)
    }

    /// The index of each event's shape, from the first event on.
    pub(crate) fn order(&self) -> impl Iterator<Item = u16> {
        super::decode::order(self.order)
    }

    /// The same, from the last event back.
    pub(crate) fn order_backwards(&self) -> impl Iterator<Item = u16> {
        let (mut rest, mut unseen) = (self.order, self.used.len());
        std::iter::from_fn(move || {
            let start = rest.split_last()?.1.iter().rposition(|&byte| byte < 0x80).map_or(0, |end| end + 1);
            let code = super::varint::take(&mut rest.split_off(start..)?)? as usize;
            unseen -= usize::from(code == 0);
            Some(code.checked_sub(1).unwrap_or(unseen) as u16)
        })
    }
}
