//! Sorts a segment's records into the columns of a block. This is most of the flusher's own work, so
//! the usual [`runs`] of records have tight loops beside the step here, which takes any record.

mod runs;

use super::COLUMNS;
use super::Summary;
use super::shapes::{BYTES_PER_WORD, ShapeEncoder, encode_variant};
use super::varint::{Pen, zigzag};
use crate::codec::segment::{self, MAX_SHAPES, Position, Progress, Record, SeenShape};
use crate::{Span, Ticks};

/// So many of a block's shapes have a number that takes one byte.
const COMMON: usize = 0x7F;

/// One block, not yet compressed. It keeps its buffers from one block to the next.
pub struct Columns {
    /// The buffer of each column, and how much of it is filled.
    buffers: [(Vec<u8>, usize); COLUMNS],
    pub coder: ShapeEncoder,
    /// The segment's shapes in the order in which the block first uses them.
    pub used: Vec<u16>,
    pub definitions: Vec<u8>,
    /// By a shape's number in the segment, its number in the block if that is common, or 0.
    common: Box<[u8; 1 << 16]>,
    /// By a template's number in the segment, its latest variant in the block.
    variants: Vec<Option<SeenShape>>,
}

/// The columns while they are being filled.
struct Filling<'a> {
    segment: &'a [u64],
    rest: &'a [u64],
    seen: &'a mut Vec<SeenShape>,
    coder: &'a mut ShapeEncoder,
    used: &'a mut Vec<u16>,
    definitions: &'a mut Vec<u8>,
    common: &'a mut [u8; 1 << 16],
    variants: &'a mut Vec<Option<SeenShape>>,
    /// How often [`repeats`](Self::repeats) has met each common shape.
    repeated: [u32; 256],
    shapes: Pen<'a>,
    order: Pen<'a>,
    /// These two are as long as the most events that the block may have.
    gaps: &'a mut [u8],
    durations: &'a mut [u8],
    tails: Pen<'a>,
    folds: Pen<'a>,
    events: usize,
    last_fold: usize,
    /// The end of the last event.
    time: Ticks,
    earliest: Ticks,
    latest: Ticks,
}

impl Columns {
    pub fn new() -> Self {
        let (buffers, coder, used, definitions, variants) = Default::default();
        Self {
            buffers,
            coder,
            used,
            definitions,
            variants,
            common: vec![0; 1 << 16].try_into().expect("so long"),
        }
    }

    /// Each column's bytes.
    pub fn bytes(&self) -> [&[u8]; COLUMNS] {
        self.buffers.each_ref().map(|(buffer, length)| &buffer[..*length])
    }

    /// Fills the columns anew with the events before number `until`. It stops at a malformed record.
    pub fn fill(&mut self, segment: &[u64], progress: &mut Progress, until: u64) -> Summary {
        let (first, rest) = (progress.position, segment.get(progress.offset..).unwrap_or_default());
        let room = rest.len().min(segment::MAX_SEGMENT_WORDS).min((until - first.event) as usize);
        // A short call has at most six bytes of tails. A long one has 18, and 30 as a fold, in five words.
        // A template's words are coded twice at most: for itself, and for its first variant.
        let coded = segment.len() + segment.len().min(segment::MAX_SEGMENT_WORDS);
        let mut limits =
            [BYTES_PER_WORD * coded, 3 * room, room, room, 6 * rest.len(), 6 * rest.len()].into_iter();
        let [shapes, order, gaps, durations, tails, folds] =
            self.buffers.each_mut().map(|(buffer, _)| Pen::new(buffer, limits.next().unwrap_or(0)));
        self.used.iter().take(COMMON).for_each(|&number| self.common[usize::from(number)] = 0);
        self.used.clear();
        self.coder.clear();
        self.variants.clear();
        self.definitions.clear();
        progress.shapes.iter_mut().for_each(|shape| shape.in_block = 0);

        let mut filling = Filling {
            segment,
            rest,
            seen: &mut progress.shapes,
            coder: &mut self.coder,
            used: &mut self.used,
            definitions: &mut self.definitions,
            common: &mut self.common,
            variants: &mut self.variants,
            repeated: [0; _],
            shapes,
            order,
            gaps: &mut gaps.buffer[..room],
            durations: &mut durations.buffer[..room],
            tails,
            folds,
            events: 0,
            last_fold: 0,
            time: first.time,
            earliest: Ticks(u64::MAX),
            latest: Ticks(0),
        };
        filling.run();
        let Filling { rest, shapes, order, tails, folds, events, time, earliest, latest, .. } = filling;
        progress.offset = progress.offset.max(segment.len() - rest.len());
        let lengths = [shapes.length, order.length, events, events, tails.length, folds.length];
        self.buffers.iter_mut().zip(lengths).for_each(|(buffer, length)| buffer.1 = length);

        let started = self.coder.kinds.iter().map(|kind| u64::from(kind.requests) * u64::from(kind.events));
        let (event, request) =
            (first.event.saturating_add(events as u64), first.request.wrapping_add(started.sum()));
        progress.position = Position { event, request, time, ..first };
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

impl Filling<'_> {
    fn run(&mut self) {
        while self.any_record().is_some() {
            // Short calls only move forwards in time, so the first event has settled the earliest start.
            while let (Some(&word), 1..) = (self.rest.first(), self.events) {
                let before = self.events;
                if self.seen.get(usize::from(word as u16)).is_some_and(|shape| shape.in_block != 0) {
                    self.repeats()
                } else if segment::variant_and_call(self.rest).is_some() {
                    self.variations()
                } else {
                    self.novelties()
                }
                self.latest = self.latest.max(self.time);
                if self.events == before {
                    break;
                }
            }
        }
        for (&number, &events) in self.used.iter().take(COMMON).zip(&self.repeated[1..]) {
            self.coder.kinds[self.seen[usize::from(number)].kind as usize].events += events;
        }
    }

    /// Takes the next record, unless it is malformed or the block is full.
    fn any_record(&mut self) -> Option<()> {
        let (record, width) =
            segment::parse(self.rest, self.time).filter(|_| self.events < self.gaps.len())?;
        match record {
            Record::Call(number, span) => self.call(number, span)?,
            Record::Variant(template, values) if !self.suits(template, values) => return None,
            Record::Shape(body) | Record::Variant(_, body) => {
                let shape = Some(self.next_shape(body)).filter(|_| self.seen.len() < MAX_SHAPES)?;
                self.seen.push(shape);
            }
            Record::Definition(length, words) => {
                crate::codec::record::append(
                    self.definitions,
                    &Vec::from_iter(segment::to_bytes(words, length)),
                );
            }
        }
        self.rest = &self.rest[width..];
        Some(())
    }

    /// Whether `template` is a whole shape, with an action for each of the values.
    fn suits(&self, template: u16, values: &[u64]) -> bool {
        self.seen.get(usize::from(template)).is_some_and(|template| {
            template.template(self.segment).is_none()
                && crate::codec::words::actions_of(template.body(self.segment)).count() == values.len()
        })
    }

    /// The shape whose record comes next.
    #[inline(always)]
    fn next_shape(&self, words: &[u64]) -> SeenShape {
        let offset = (self.segment.len() - self.rest.len() + 1) as u32;
        SeenShape { offset, length: words.len() as u32, in_block: 0, kind: 0 }
    }

    fn call(&mut self, number: u16, span: Span) -> Option<()> {
        let mut shape = *self.seen.get(usize::from(number))?;
        self.order.put(shape.in_block.into());
        if shape.in_block == 0 {
            shape = match shape.template(self.segment) {
                Some(template) => self.first_use_of_variant(number, shape, template),
                None => self.first_use(number, shape, shape.body(self.segment)),
            };
            self.seen[usize::from(number)] = shape;
        }
        self.coder.kinds[shape.kind as usize].events += 1;
        let length = span.end.0.wrapping_sub(span.start.0);
        if span.calls != 1 || span.time.0 != length {
            let since = (self.events - std::mem::replace(&mut self.last_fold, self.events)) as u64;
            [since, span.calls, span.time.0].into_iter().for_each(|number| self.folds.put(number));
        }
        self.times(zigzag(span.start.0.wrapping_sub(self.time.0) as i64), length);
        (self.time, self.earliest, self.latest) =
            (span.end, self.earliest.min(span.start), self.latest.max(span.end));
        Some(())
    }

    #[inline(always)]
    fn first_use(&mut self, number: u16, shape: SeenShape, words: &[u64]) -> SeenShape {
        let kind = self.coder.encode(words, shape.offset, &mut self.shapes);
        self.place(number, shape, kind)
    }

    /// A template's first variant in the block is coded whole, and each other against the one before it.
    fn first_use_of_variant(&mut self, number: u16, variant: SeenShape, template: usize) -> SeenShape {
        self.variants.resize(self.variants.len().max(template + 1), None);
        let kind = if let Some(previous) = self.variants[template] {
            let (old, new) = (previous.body(self.segment), variant.body(self.segment));
            let back = self.used.len() as u32 + 1 - previous.in_block;
            encode_variant(self.coder.heads(), back, old, new, &mut self.shapes);
            previous.kind
        } else {
            let words = variant.words(self.segment, self.seen);
            self.coder.encode(&words, self.seen[template].offset, &mut self.shapes)
        };
        let placed = self.place(number, variant, kind);
        *self.variants[template].insert(placed)
    }

    /// Gives a coded shape its place in the block.
    #[inline(always)]
    fn place(&mut self, number: u16, shape: SeenShape, kind: u32) -> SeenShape {
        self.used.push(number);
        if self.used.len() <= COMMON {
            self.common[usize::from(number)] = self.used.len() as u8;
        }
        SeenShape { in_block: self.used.len() as u32, kind, ..shape }
    }

    #[inline(always)]
    fn times(&mut self, gap: u64, length: u64) {
        self.gaps[self.events] = self.tails.split(gap);
        self.durations[self.events] = self.tails.split(length);
        self.events += 1;
    }
}
