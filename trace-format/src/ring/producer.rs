//! The application thread's side of a ring: no lock, allocation or system call until a segment is full.

use std::sync::atomic::Ordering::Release;

use super::cache::{Numbered, ShapeCache};
use super::folds::OpenFolds;
use super::frames::{self, Ticket};
use super::layout::{Cursor, Header, Ring, at, position_words, segment_at};
use super::words::{Word, fence, store, store_all};
use crate::codec::segment::{self, LONG_WORDS, Position};
use crate::codec::template::{Placed, vary};
use crate::codec::words::{MAX_SHAPE_WORDS, actions_of};
use crate::{Definition, RequestId, Span, TagAndSize, Template, ThreadId, Ticks};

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
    pub(super) header: &'static Header,
    pub(super) frames: &'static [Word],
    /// The records of the open segment; empty once the recording has ended.
    records: &'static [Word],
    pub(super) cursor: Cursor,
    pub(super) position: Position,
    pub(super) folds: OpenFolds,
    cache: ShapeCache,
    /// The number of the open segment, from 1.
    pub(super) generation: u64,
    ended: bool,
    flusher: Box<dyn Flusher>,
}

/// The most words that an event takes besides its template.
#[inline(always)]
fn event_words(variant: &[TagAndSize]) -> usize {
    1 + variant.len() + LONG_WORDS
}

impl Producer {
    /// The producer of a new ring. [`adopt`](Self::adopt) must come before any call.
    pub fn new(ring: Ring, flusher: Box<dyn Flusher>) -> Self {
        Self {
            ring,
            header: ring.words.first_chunk().expect("every ring has a header"),
            frames: &ring.words[at::FRAMES..][..ring.geometry.frame_words],
            records: &[],
            cursor: Cursor(Cursor::VACANT),
            position: Position::default(),
            folds: OpenFolds::default(),
            cache: ShapeCache::new(),
            generation: 0,
            ended: false,
            flusher,
        }
    }

    /// Gives a vacant ring to a thread.
    pub fn adopt(&mut self, thread: ThreadId, now: Ticks) {
        self.position = Position { thread, event: 0, request: 0, time: now };
        self.cursor.0 &= 0xFFFF_FFFF;
        self.next_segment();
    }

    /// Ends a thread's use of the ring.
    pub fn vacate(&mut self, now: Ticks) {
        self.close_folds(now);
        self.publish(self.cursor.0 & 0xFFFF_FFFF | Cursor::VACANT);
    }

    /// The id that the thread's next request will have.
    #[inline(always)]
    pub fn next_request(&self) -> RequestId {
        RequestId { thread: self.position.thread, number: self.position.request }
    }

    /// The end of the thread's last event, or the time at which it got the ring.
    #[inline]
    pub fn last_end(&self) -> Ticks {
        self.position.time
    }

    /// Ends a call without an event.
    #[inline(always)]
    pub fn leave(&mut self, ticket: Ticket) {
        self.publish(self.cursor.0 - ticket.depth);
    }

    /// Ends a call with an event: a variant of `template`, or with no values the template itself.
    /// Values beyond its actions are ignored.
    #[inline(always)]
    pub fn record(&mut self, ticket: Ticket, template: &mut Template, variant: &[TagAndSize], end: Ticks) {
        let is_ready = self.cursor.0 & Cursor::FOLD_BITS == 0
            && template.generation == self.generation
            && self.has_room(event_words(variant));
        if !is_ready && !self.prepare(template, variant, Span::call(ticket.start, end)) {
            return self.leave(ticket);
        }
        let (records, mut cursor, mut number) = (self.records, self.cursor, template.placed.number);
        if !variant.is_empty() {
            let added;
            (number, added) =
                self.cache.variant(template.placed.variant_lead, variant, records, cursor.length());
            cursor.0 += added as u64;
        }
        match segment::short_call(number, self.position.time, ticket.start, end) {
            Some(word) => {
                store(&records[cursor.length()], word);
                self.advance(template.requests, end);
                self.publish(cursor.0 + 1 - ticket.depth);
            }
            None => {
                self.cursor = cursor;
                self.put_event(template, number, Span::call(ticket.start, end));
                self.leave(ticket);
            }
        }
    }

    /// Adds a marker, which is an event but no call.
    pub fn mark(&mut self, template: &mut Template, span: Span) {
        self.close_folds(span.start);
        self.append(template, span);
        self.publish(self.cursor.0);
    }

    /// Adds a definition.
    pub fn define(&mut self, definition: &Definition) {
        let record = segment::definition(definition);
        if record.len() > self.ring.geometry.capacity() {
            self.write_through(record);
        } else if self.has_room(record.len()) || self.next_segment() {
            self.put(&record);
            self.publish(self.cursor.0);
        }
    }

    #[inline(always)]
    pub(super) fn publish(&mut self, cursor: u64) {
        self.cursor.0 = cursor;
        self.header[at::CURSOR].store(cursor, Release);
    }

    /// Writes an event that is no variant, and moves the cursor past it without publishing that.
    pub(super) fn append(&mut self, template: &mut Template, span: Span) {
        if self.place(template, event_words(&[])) {
            self.put_event(template, template.placed.number, span);
        } else {
            self.append_apart(template, &[], span);
        }
    }

    /// Gets the open segment ready for a call's event. If none has room, it deals with the event and says no.
    #[cold]
    fn prepare(&mut self, template: &mut Template, variant: &[TagAndSize], span: Span) -> bool {
        self.close_folds(span.start);
        let is_placed = self.place(template, event_words(variant));
        if !is_placed {
            self.append_apart(template, variant, span);
        }
        is_placed
    }

    /// Sees to it that the open segment has `template` and so many `further` words of room, if any can.
    pub(super) fn place(&mut self, template: &mut Template, further: usize) -> bool {
        if template.generation == self.generation && self.has_room(further) {
            return true;
        }
        let needed = 1 + template.words.len() + further;
        if !self.has_room(needed) && (needed > self.ring.geometry.capacity() || !self.next_segment()) {
            return false;
        }
        let (Numbered { offset, number }, added) =
            self.cache.shape(&template.words, self.records, self.cursor.length());
        self.cursor.0 += added as u64;
        let shape_at =
            self.ring.geometry.segment(self.cursor.slot()) + segment_at::RECORDS + usize::from(offset) + 1;
        let variant_lead = segment::variant_lead(number, actions_of(&template.words).count());
        let frame_lead = frames::reference(shape_at, template.words.len());
        (template.generation, template.placed) =
            (self.generation, Placed { number, variant_lead, frame_lead });
        true
    }

    /// Writes an event whose shape has this `number`, where there is room for that.
    #[cold]
    fn put_event(&mut self, template: &Template, number: u16, span: Span) {
        let is_one_call = span == Span::call(span.start, span.end);
        match segment::short_call(number, self.position.time, span.start, span.end).filter(|_| is_one_call) {
            Some(word) => self.put(&[word]),
            None => self.put(&segment::long_call(number, span)),
        }
        self.advance(template.requests, span.end);
    }

    /// Hands the flusher an event that no segment has room for.
    #[cold]
    fn append_apart(&mut self, template: &Template, variant: &[TagAndSize], span: Span) {
        let mut shape = template.words.clone();
        vary(&mut shape, variant.iter().copied());
        self.write_through(
            [&[segment::shape_lead(&shape)], &shape[..], &segment::long_call(0, span)].concat(),
        );
        self.advance(template.requests, span.end);
        self.next_segment();
    }

    #[inline(always)]
    fn has_room(&self, words: usize) -> bool {
        self.cursor.length() + words <= self.records.len()
    }

    /// Appends words for which there is room.
    fn put(&mut self, words: &[u64]) {
        store_all(&self.records[self.cursor.length()..], words.iter().copied());
        self.cursor.0 += words.len() as u64;
    }

    #[inline(always)]
    fn advance(&mut self, requests: u32, end: Ticks) {
        self.position.event += 1;
        self.position.request += u64::from(requests);
        self.position.time = end;
    }

    fn write_through(&mut self, record: Vec<u64>) {
        if !self.ended
            && (record.len() > MAX_SHAPE_WORDS || !self.flusher.write_through(self.position, record))
        {
            self.end();
        }
    }

    fn end(&mut self) {
        (self.ended, self.records) = (true, &[]);
        self.ring.mark_stopped();
    }

    /// Seals the open segment, and opens the next as soon as the flusher has written it out.
    #[cold]
    fn next_segment(&mut self) -> bool {
        if self.ended {
            return false;
        }
        self.detach_outermost_frame();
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
        fence(Release);
        ring.store(segment + segment_at::SEALED, 0);
        store_all(&ring.words[segment + segment_at::POSITION..], position_words(self.position));
        ring.store(segment + segment_at::GENERATION, self.generation);
        self.publish(self.cursor.at_start_of(slot).0);
        self.records = &ring.words[segment + segment_at::RECORDS..][..ring.geometry.capacity()];
        self.cache.clear();
        true
    }
}
