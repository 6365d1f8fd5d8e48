//! The application thread's side of a ring: no lock, allocation or system call until a segment is full.

use std::sync::atomic::{AtomicU64, Ordering, fence};

use super::cache::{Numbered, ShapeCache};
use super::copy::{Words, copy};
use super::folds::OpenFolds;
use super::layout::{
    CALL_HEAD, Cursor, MAX_ENVELOPES, Ring, at, position_words, read_variant, segment_at, split_call_word,
};
use crate::segment::{self, LONG_WORDS, MAX_SHAPE_WORDS, Position};
use crate::words::actions_of;
use crate::{Definition, Head, Span, ThreadId, Ticks};

/// What a producer needs from whoever drains its ring.
pub trait Flusher: Send {
    /// A segment is full. Returns when `has_room` holds, or with `false` to end the recording.
    fn make_room(&mut self, has_room: &dyn Fn() -> bool) -> bool;

    /// Writes out the ring and then `segment`, whose one record would not fit into it. Returns when
    /// that is done, or with `false` to end the recording.
    fn write_through(&mut self, position: Position, segment: Vec<u64>) -> bool;
}

/// Writes one thread's calls into a ring.
pub struct Producer {
    pub(super) ring: Ring,
    pub(super) cursor: Cursor,
    /// The records of the open segment; empty once the recording has ended.
    pub(super) records: &'static [AtomicU64],
    /// A cursor below this has no call in progress, no open fold, and room for a variant and its call.
    pub(super) variant_limit: u64,
    era: u64,
    pub(super) calls: &'static [AtomicU64],
    published: &'static AtomicU64,
    pub(super) position: Position,
    /// The thread that requests are put down to.
    owner: ThreadId,
    pub(super) cache: ShapeCache,
    pub(super) folds: OpenFolds,
    generation: u64,
    ended: bool,
    flusher: Box<dyn Flusher>,
}

/// Stands for a call in progress, until it is given back with the call's outcome.
#[must_use]
#[derive(Clone, Copy)]
pub struct Ticket {
    depth: u64,
}

impl Ticket {
    /// The ticket of a call within no other.
    pub const OUTERMOST: Self = Self { depth: Cursor::ONE_DEEPER };
}

impl Producer {
    /// The producer of a new ring. [`adopt`](Self::adopt) must come before any call.
    pub fn new(ring: Ring, flusher: Box<dyn Flusher>) -> Self {
        Self {
            ring,
            cursor: Cursor(Cursor::VACANT),
            records: &[],
            variant_limit: 0,
            era: 0,
            calls: &ring.words[at::CALLS..][..ring.geometry.call_words],
            published: &ring.words[at::CURSOR],
            position: Position::default(),
            owner: ThreadId(0),
            cache: ShapeCache::new(),
            folds: OpenFolds::default(),
            generation: 0,
            ended: false,
            flusher,
        }
    }

    /// Gives a vacant ring to a thread.
    pub fn adopt(&mut self, thread: ThreadId, now: Ticks) {
        self.position = Position { thread, event: 0, request: 0, time: now };
        self.owner = thread;
        self.cursor.0 &= 0xFFFF_FFFF;
        self.next_segment();
    }

    /// Ends a thread's use of the ring.
    pub fn vacate(&mut self) {
        self.close_folds();
        self.publish(self.cursor.0 & 0xFFFF_FFFF | Cursor::VACANT);
    }

    /// The thread.
    #[inline(always)]
    pub fn thread(&self) -> ThreadId {
        self.owner
    }

    /// Makes [`thread`](Self::thread) give another answer, or the true one again. Events are not affected.
    pub fn pose_as(&mut self, thread: Option<ThreadId>) {
        self.owner = thread.unwrap_or(self.position.thread);
    }

    /// The number that the thread's next request will have.
    #[inline(always)]
    pub fn next_request(&self) -> u64 {
        self.position.request
    }

    /// For as long as this stays the same, templates hold. It is never 0 once a thread has the ring.
    #[inline(always)]
    pub fn era(&self) -> u64 {
        self.era
    }

    /// Starts a new [`era`](Self::era), as each segment does.
    pub fn end_era(&mut self) {
        self.era += 1;
    }

    /// Notes that a call has begun, with what is known of it so far.
    #[inline(always)]
    pub fn enter(&mut self, shape: &[u64], start: Ticks) -> Ticket {
        self.folds.forget_latest();
        let top = self.top();
        match self.calls.get(top..top + CALL_HEAD + shape.len()) {
            Some(frame) if self.cursor.depth() < u8::MAX => {
                copy(frame, &[shape.len() as u64, start.0, self.position.request]);
                copy(&frame[CALL_HEAD..], shape);
                self.publish(self.cursor.0 + Cursor::ONE_DEEPER);
                Ticket { depth: Cursor::ONE_DEEPER }
            }
            _ => self.enter_truncated(shape, start),
        }
    }

    /// The words of `calls` that are in use.
    #[inline(always)]
    fn top(&self) -> usize {
        let past =
            |top: usize, _| top + CALL_HEAD + split_call_word(self.calls[top].load(Ordering::Relaxed)).0;
        (0..self.cursor.depth()).fold(0, past)
    }

    /// Writes the outermost call's whole shape into its frame, if it was entered as a variant.
    pub(super) fn spell_out(&mut self) {
        if let (length, Some(place)) = split_call_word(self.calls[0].load(Ordering::Relaxed)) {
            copy(&self.calls[CALL_HEAD..], &read_variant(&self.ring, place, length).unwrap_or_default());
            self.calls[0].store(length as u64, Ordering::Release);
        }
    }

    /// The place in the ring of a shape's first word.
    #[inline(always)]
    pub(super) fn place_of(&self, shape: Numbered) -> usize {
        (self.records.as_ptr().addr() - self.ring.words.as_ptr().addr()) / 8 + usize::from(shape.offset) + 1
    }

    /// Adds a shape to the open segment if it is new there, without publishing that. Fails if that is full.
    #[inline(always)]
    pub(super) fn number(&mut self, shape: Words<'_>) -> Option<Numbered> {
        if !self.has_room(shape) {
            return None;
        }
        // SAFETY: there is room, and the cache is cleared with each segment.
        let (numbered, added) =
            unsafe { self.cache.number(shape, self.records.as_ptr(), self.cursor.length()) };
        self.cursor.0 += added as u64;
        Some(numbered)
    }

    #[cold]
    fn enter_truncated(&mut self, shape: &[u64], start: Ticks) -> Ticket {
        let room = (self.calls.len() - self.top()) / 2;
        if room <= CALL_HEAD || self.cursor.depth() == u8::MAX {
            return Ticket { depth: 0 };
        }
        let mut cut = vec![shape[0] | Head::TRUNCATED];
        for action in actions_of(shape) {
            if cut.len() + action.len() > room {
                break;
            }
            cut.extend_from_slice(action);
        }
        self.enter(&cut, start)
    }

    /// Ends a call without an event.
    #[inline(always)]
    pub fn leave(&mut self, ticket: Ticket) {
        self.publish(self.cursor.0 - ticket.depth);
    }

    /// Ends a call with an event, whose shape starts `requests` requests.
    #[inline(always)]
    pub fn record(&mut self, ticket: Ticket, shape: &[u64], requests: u32, start: Ticks, end: Ticks) {
        if self.cursor.0 & Cursor::FOLD_BITS != 0 {
            self.close_folds();
        }
        self.append(shape, requests, Span::call(start, end));
        self.leave(ticket);
    }

    /// Adds a marker, which is an event but no call.
    pub fn mark(&mut self, shape: &[u64], span: Span) {
        self.close_folds();
        self.append(shape, 0, span);
        self.publish(self.cursor.0);
    }

    /// Adds a definition.
    pub fn define(&mut self, definition: &Definition) {
        let record = segment::definition(definition);
        if record.len() > self.ring.geometry.capacity() {
            self.write_through(record);
        } else if self.cursor.length() + record.len() <= self.records.len() || self.next_segment() {
            self.put(&record);
            self.publish(self.cursor.0);
        }
    }

    #[inline(always)]
    pub(super) fn publish(&mut self, cursor: u64) {
        self.cursor.0 = cursor;
        self.published.store(cursor, Ordering::Release);
    }

    /// Writes an event, and moves the cursor past it without publishing that.
    pub(super) fn append(&mut self, shape: &[u64], requests: u32, span: Span) {
        let words = Words::of(shape);
        if (self.has_room(words) || self.make_room(shape, requests, span))
            && let Some(shape) = self.number(words)
        {
            self.append_numbered(shape.number, requests, span);
        }
    }

    /// The same, for a shape that the open segment has, and with room for the longest form.
    #[inline(always)]
    pub(super) fn append_numbered(&mut self, shape: u16, requests: u32, span: Span) {
        let plain = span == Span::call(span.start, span.end);
        match segment::short_call(shape, self.position.time, span.start, span.end).filter(|_| plain) {
            Some(word) => self.put(&[word]),
            None => self.put_long_call(shape, span),
        }
        self.advance(requests, span.end);
    }

    #[cold]
    pub(super) fn put_long_call(&mut self, shape: u16, span: Span) {
        self.put(&segment::long_call(shape, span));
    }

    #[inline(always)]
    fn has_room(&self, shape: Words<'_>) -> bool {
        self.cursor.length() + 1 + shape.len() + LONG_WORDS <= self.records.len()
    }

    /// Appends words for which there is room.
    #[inline(always)]
    fn put(&mut self, words: &[u64]) {
        copy(self.records.get(self.cursor.length()..).unwrap_or_default(), words);
        self.cursor.0 += words.len() as u64;
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, requests: u32, end: Ticks) {
        self.position.event += 1;
        self.position.request += u64::from(requests);
        self.position.time = end;
    }

    /// Gets a segment with room for the event, or disposes of the event and returns `false`.
    #[cold]
    fn make_room(&mut self, shape: &[u64], requests: u32, span: Span) -> bool {
        if 1 + shape.len() + LONG_WORDS <= self.ring.geometry.capacity() {
            return self.next_segment();
        }
        self.write_through([&[segment::shape_lead(shape)], shape, &segment::long_call(0, span)].concat());
        self.advance(requests, span.end);
        self.next_segment();
        false
    }

    fn write_through(&mut self, record: Vec<u64>) {
        if !self.ended
            && (record.len() > MAX_SHAPE_WORDS || !self.flusher.write_through(self.position, record))
        {
            self.end();
        }
    }

    fn end(&mut self) {
        (self.ended, self.records, self.variant_limit) = (true, &[], 0);
        self.ring.mark_stopped();
    }

    /// Seals the open segment, and opens the next as soon as the flusher has written it out.
    #[cold]
    fn next_segment(&mut self) -> bool {
        if self.ended {
            return false;
        }
        self.spell_out();
        let (ring, slots) = (self.ring, self.ring.geometry.slots as u64);
        if self.generation > 0 {
            ring.store(
                ring.geometry.segment(self.cursor.slot()) + segment_at::SEALED,
                self.cursor.length() as u64 + 1,
            );
            let needed = (self.generation + 1).saturating_sub(slots);
            if !self.flusher.make_room(&|| ring.load(at::RELEASED) >= needed) {
                self.end();
                return false;
            }
        }
        let slot = (self.generation % slots) as usize;
        let segment = ring.geometry.segment(slot);
        self.generation += 1;
        ring.store(segment + segment_at::GENERATION, 0);
        fence(Ordering::Release);
        ring.store(segment + segment_at::SEALED, 0);
        copy(&ring.words[segment + segment_at::POSITION..], &position_words(self.position));
        ring.store(segment + segment_at::GENERATION, self.generation);
        self.publish(self.cursor.at_start_of(slot).0);
        self.records = &ring.words[segment + segment_at::RECORDS..][..ring.geometry.capacity()];
        self.variant_limit =
            self.cursor.0 as u32 as u64 + (self.records.len() - MAX_ENVELOPES - LONG_WORDS) as u64;
        self.cache.clear();
        self.end_era();
        true
    }
}
