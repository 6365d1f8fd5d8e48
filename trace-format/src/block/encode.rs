//! From a segment's records to a block.

use std::io;

use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, ParamSwitch};

use super::Summary;
use super::shapes::ShapeCoder;
use super::varint::{put, split, zigzag};
use crate::Ticks;
use crate::segment::{self, Progress, Record, SeenShape};
use crate::words::requests_started;

/// Turns records into blocks. It keeps its buffers from one block to the next.
pub struct Encoder {
    /// For the columns that repeat themselves.
    patterns: Compressor<'static>,
    /// For times, which are noise: it hardly looks for repeats, and codes bytes by their frequency.
    noise: Compressor<'static>,
    coder: ShapeCoder,
    columns: Columns,
    used: Vec<(SeenShape, u64)>,
    definitions: Vec<u8>,
    packed: Vec<u8>,
    body: Vec<u8>,
}

#[derive(Default)]
struct Columns {
    shapes: Vec<u8>,
    order: Vec<u8>,
    gaps: Vec<u8>,
    durations: Vec<u8>,
    tails: Vec<u8>,
    folds: Vec<u8>,
}

/// What was new in a segment.
pub struct Batch<'a> {
    /// The definitions, one after the other in bincode.
    pub definitions: &'a [u8],
    /// The block's summary. It may have no events.
    pub summary: Summary,
    /// The block's body.
    pub body: &'a [u8],
    segment: &'a [u64],
    used: &'a [(SeenShape, u64)],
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

    /// Encodes what `segment` holds beyond `progress`, but for events numbered below `from_event`.
    /// It stops at a malformed record.
    pub fn encode<'a>(
        &'a mut self,
        segment: &'a [u64],
        progress: &mut Progress,
        from_event: u64,
    ) -> io::Result<Batch<'a>> {
        self.definitions.clear();
        self.fill(segment, progress, from_event);
        let previous_end = progress.position.time;
        let summary = self.fill(segment, progress, u64::MAX);
        self.body.clear();
        if summary.events > 0 {
            put(&mut self.body, previous_end.0);
            let Columns { shapes, order, gaps, durations, tails, folds } = &self.columns;
            for (column, noisy) in [
                (shapes, false),
                (order, false),
                (gaps, true),
                (durations, true),
                (tails, true),
                (folds, false),
            ] {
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
            (&self.definitions, &self.body, &self.used, &self.columns.order);
        Ok(Batch { definitions, summary, body, segment, used, order })
    }

    /// Fills the columns anew with the events before number `until`.
    fn fill(&mut self, segment: &[u64], progress: &mut Progress, until: u64) -> Summary {
        let Columns { shapes, order, gaps, durations, tails, folds } = &mut self.columns;
        let (mut position, mut rest) =
            (progress.position, segment.get(progress.offset..).unwrap_or_default());
        let room =
            rest.len().min(segment::MAX_SEGMENT_WORDS).min(until.saturating_sub(position.event) as usize);
        for column in [&mut *shapes, order, tails, folds] {
            column.clear();
        }
        gaps.resize(room, 0);
        durations.resize(room, 0);
        self.coder.clear();
        self.used.clear();
        progress.shapes.iter_mut().for_each(|shape| shape.in_block = 0);

        let (mut events, mut last_fold, mut earliest, mut latest) = (0, 0, Ticks(u64::MAX), Ticks(0));
        while events < room
            && let Some((record, width)) = segment::parse(rest, position.time)
        {
            match record {
                Record::Call(shape, span) => {
                    let Some(shape) = progress.shapes.get_mut(usize::from(shape)) else { break };
                    put(order, shape.in_block.into());
                    if shape.in_block == 0 {
                        self.coder.encode(shape.words(segment), shapes);
                        self.used.push((*shape, 0));
                        shape.in_block = self.used.len() as u32;
                    }
                    self.used[shape.in_block as usize - 1].1 += 1;
                    let length = span.end.0.wrapping_sub(span.start.0);
                    gaps[events] = split(zigzag(span.start.0.wrapping_sub(position.time.0) as i64), tails);
                    durations[events] = split(length, tails);
                    if span.calls != 1 || span.time.0 != length {
                        [(events - last_fold) as u64, span.calls, span.time.0]
                            .into_iter()
                            .for_each(|n| put(folds, n));
                        last_fold = events;
                    }
                    (earliest, latest) = (earliest.min(span.start), latest.max(span.end));
                    position.time = span.end;
                    position.request = position.request.wrapping_add(shape.requests.into());
                    events += 1;
                }
                Record::Shape(words) => progress.shapes.push(SeenShape {
                    offset: (segment.len() - rest.len() + 1) as u32,
                    length: words.len() as u32,
                    requests: requests_started(words),
                    in_block: 0,
                }),
                Record::Definition(length, words) => {
                    self.definitions.extend(segment::to_bytes(words, length))
                }
            }
            rest = &rest[width..];
        }
        gaps.truncate(events);
        durations.truncate(events);
        let first = progress.position;
        position.event = position.event.saturating_add(events as u64);
        (progress.position, progress.offset) = (position, progress.offset.max(segment.len() - rest.len()));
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

impl Batch<'_> {
    /// Each shape's words, with the number of events that have it.
    pub(crate) fn shapes(&self) -> impl Iterator<Item = (&[u64], u64)> {
        self.used.iter().map(|(shape, events)| (shape.words(self.segment), *events))
    }

    /// The words of the shape with this index, and how many requests it starts.
    pub(crate) fn shape(&self, index: u16) -> (&[u64], u32) {
        let (shape, _) = &self.used[usize::from(index)];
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
