//! The records that a thread writes: the contents of one segment of its ring.
//!
//! ```text
//!               63       40 39    32 31    16 15     0
//! short call   | duration  | gap             | shape  |
//! variant      | actions            | shape  | 0xFFFC |  a tag and size for each action
//! long call    | zero               | shape  | 0xFFFD |  start, end, time, calls
//! definition   | bytes              | zero   | 0xFFFE |  bincode, padded to words
//! shape        | words              | zero   | 0xFFFF |  the shape's words
//! ```
//!
//! A variant is an earlier shape, its *template*, with other tags and sizes. Shapes and variants are
//! numbered together, from 0 in each segment. A gap counts from the end of the previous call.

use std::borrow::Cow;

use crate::{Definition, Span, ThreadId, Ticks};

const VARIANT: u16 = 0xFFFC;
const LONG: u16 = 0xFFFD;
const DEFINITION: u16 = 0xFFFE;
const SHAPE: u16 = 0xFFFF;
const TIME_BITS: u32 = 24;

/// The most words in a segment that holds more than one record. Its shapes then fit 16 bits.
pub const MAX_SEGMENT_WORDS: usize = 1 << 17;
/// The most shapes in a segment.
pub(crate) const MAX_SHAPES: usize = VARIANT as usize;
/// The words of the longest form of a call.
pub(crate) const LONG_WORDS: usize = 5;

/// Where a thread stands between two events: all that is needed to read on from there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Position {
    /// The thread.
    pub thread: ThreadId,
    /// The number of its next event.
    pub event: u64,
    /// The end of its last event.
    pub time: Ticks,
    /// The number of its next request.
    pub request: u64,
}

/// One record.
pub(crate) enum Record<'a> {
    Call(u16, Span),
    Definition(usize, &'a [u64]),
    Shape(&'a [u64]),
    Variant(u16, &'a [u64]),
}

/// The record at the start of `words` and its width, or `None` if there is no whole one.
#[inline(always)]
pub(crate) fn parse(words: &[u64], previous_end: Ticks) -> Option<(Record<'_>, usize)> {
    let first = *words.first()?;
    let size = (first >> 32) as usize;
    Some(match first as u16 {
        shape @ ..VARIANT => {
            let (_, gap, time) = split_short_call(first);
            let start = previous_end.0.wrapping_add(gap);
            let span = Span {
                start: Ticks(start),
                end: Ticks(start.wrapping_add(time)),
                time: Ticks(time),
                calls: 1,
            };
            (Record::Call(shape, span), 1)
        }
        VARIANT => (Record::Variant((first >> 16) as u16, words.get(1..=size)?), 1 + size),
        LONG => {
            let &[_, start, end, time, calls] = words.first_chunk()?;
            let span = Span { start: Ticks(start), end: Ticks(end), time: Ticks(time), calls };
            (Record::Call((first >> 16) as u16, span), LONG_WORDS)
        }
        DEFINITION => (Record::Definition(size, words.get(1..=size.div_ceil(8))?), 1 + size.div_ceil(8)),
        SHAPE => (Record::Shape(words.get(1..=size).filter(|shape| !shape.is_empty())?), 1 + size),
    })
}

/// The template and values of the variant at the start of `words`, if there is one, and the next word.
#[inline(always)]
pub(crate) fn variant_and_call(words: &[u64]) -> Option<(u16, &[u64], u64)> {
    let (&lead, rest) = words.split_first().filter(|&(&lead, _)| lead as u16 == VARIANT)?;
    let (&next, values) = rest.get(..=(lead >> 32) as usize)?.split_last()?;
    Some(((lead >> 16) as u16, values, next))
}

/// A single call in one word, if its times fit.
#[inline(always)]
pub(crate) fn short_call(shape: u16, previous_end: Ticks, start: Ticks, end: Ticks) -> Option<u64> {
    let (gap, time) = (start.0.wrapping_sub(previous_end.0), end.0.wrapping_sub(start.0));
    ((gap | time) >> TIME_BITS == 0).then_some(u64::from(shape) | gap << 16 | time << (16 + TIME_BITS))
}

/// The shape, gap and duration of a short call. For any other record the shape is [`MAX_SHAPES`] or more.
#[inline(always)]
pub(crate) fn split_short_call(word: u64) -> (u16, u64, u64) {
    (word as u16, word >> 16 & ((1 << TIME_BITS) - 1), word >> (16 + TIME_BITS))
}

/// Whether a short call's gap and duration, as a block has them, take no more than so many `bytes` each.
#[inline(always)]
pub(crate) fn times_fit(word: u64, bytes: u32) -> bool {
    let most = (1 << (7 * bytes)) - 1;
    word & !(0xFFFF | (most >> 1) << 16 | most << (16 + TIME_BITS)) == 0
}

/// Any call.
pub(crate) fn long_call(shape: u16, span: Span) -> [u64; LONG_WORDS] {
    [u64::from(LONG) | u64::from(shape) << 16, span.start.0, span.end.0, span.time.0, span.calls]
}

/// The word that goes before a shape.
#[inline(always)]
pub(crate) fn shape_lead(shape: &[u64]) -> u64 {
    u64::from(SHAPE) | (shape.len() as u64) << 32
}

/// The word that goes before the values of a variant.
#[inline(always)]
pub(crate) fn variant_lead(template: u16, actions: usize) -> u64 {
    u64::from(VARIANT) | u64::from(template) << 16 | (actions as u64) << 32
}

/// How many values follow such a word.
#[inline(always)]
pub(crate) fn variant_actions(lead: u64) -> usize {
    (lead >> 32) as usize
}

/// A definition's record.
pub(crate) fn definition(definition: &Definition) -> Vec<u64> {
    let bytes = crate::codec::record::encode(definition);
    std::iter::once(u64::from(DEFINITION) | (bytes.len() as u64) << 32).chain(to_words(&bytes)).collect()
}

/// Bytes as little-endian words, the last one padded with zeros.
pub(crate) fn to_words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.chunks(8).map(|chunk| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

/// The first `length` bytes of little-endian words.
pub(crate) fn to_bytes(words: &[u64], length: usize) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take(length)
}

/// How far a segment has been read. A segment that is still growing is read in several steps.
#[derive(Debug, Default)]
pub struct Progress {
    /// Where the thread stood after the last record read.
    pub position: Position,
    /// The words read.
    pub(crate) offset: usize,
    /// The shapes seen.
    pub(crate) shapes: Vec<SeenShape>,
}

/// A shape or a variant within its segment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeenShape {
    /// Where the words after its record's first one begin, and how many they are.
    pub offset: u32,
    pub length: u32,
    /// Its number in the block being encoded, from 1; 0 if that has not used it.
    pub in_block: u32,
    /// The place of its kind among that block's.
    pub kind: u32,
}

impl SeenShape {
    /// A shape's words, or a variant's values.
    #[inline(always)]
    pub fn body<'a>(&self, segment: &'a [u64]) -> &'a [u64] {
        &segment[self.offset as usize..][..self.length as usize]
    }

    /// The number of its template, if it is a variant.
    #[inline(always)]
    pub fn template(&self, segment: &[u64]) -> Option<usize> {
        let lead = segment[self.offset as usize - 1];
        (lead as u16 == VARIANT).then_some((lead >> 16) as u16 as usize)
    }

    /// The whole shape, given all that the segment has.
    pub fn words<'a>(&self, segment: &'a [u64], shapes: &[Self]) -> Cow<'a, [u64]> {
        let Some(template) = self.template(segment) else { return self.body(segment).into() };
        let mut words = shapes[template].body(segment).to_vec();
        crate::codec::template::vary(&mut words, self.body(segment).iter().copied().map(crate::TagAndSize));
        words.into()
    }
}

impl Progress {
    /// Starts on a segment that begins at `position`.
    pub fn restart(&mut self, position: Position) {
        (self.position, self.offset) = (position, 0);
        self.shapes.clear();
    }
}
