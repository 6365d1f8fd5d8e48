//! The shortest way through the producer: an outermost call that differs from a shape of the open
//! segment, its template, in nothing but its [`Envelope`]s. No shape is built, and nothing can fail.

use std::sync::atomic::Ordering::Relaxed;

use super::cache::Numbered;
use super::layout::{Cursor, MAX_ENVELOPES};
use super::outermost::{Outermost, words};
use crate::{Envelope, Span, Ticks, segment};

/// A shape that calls can be recorded as variants of, until the [era](super::Producer::era) ends.
#[derive(Clone, Copy)]
pub struct Template(u64);

/// The same, for calls in progress.
#[derive(Clone, Copy)]
pub struct Reference(u64);

impl Template {
    /// The template for a shape that has so many actions.
    #[inline(always)]
    pub fn new(shape: Numbered, actions: usize) -> Self {
        Self(segment::variant_lead(shape.number, actions))
    }
}

impl Outermost {
    /// The reference to a shape, with only so many of its first actions.
    #[inline(always)]
    pub fn refer(self, shape: Numbered, actions: usize) -> Reference {
        Reference((self.producer().place_of(shape) as u64) << 32 | (1 + 4 * actions as u64))
    }

    /// The reference to the head and so many actions as they are set, if the segment has room for them.
    pub fn refer_to_frame(self, actions: usize) -> Option<Reference> {
        let shape = self.producer().number(words(self.head(), self.actions(actions)))?;
        self.publish(self.producer().cursor.0);
        Some(self.refer(shape, actions))
    }

    /// Whether the next call can be a variant of a template from `era`.
    #[inline(always)]
    pub fn takes_variant(self, era: u64) -> bool {
        let producer = self.producer();
        producer.era() == era && producer.cursor.0 < producer.variant_limit
    }

    /// Sets an envelope of the variant that is about to be entered.
    #[inline(always)]
    pub fn set_envelope(self, index: usize, envelope: Envelope) {
        self.front.envelopes[index % MAX_ENVELOPES].store(envelope.0, Relaxed);
    }

    /// That envelope.
    #[inline(always)]
    pub fn envelope(self, index: usize) -> Envelope {
        Envelope(self.front.envelopes[index % MAX_ENVELOPES].load(Relaxed))
    }

    /// As [`enter`](Self::enter), with those envelopes.
    #[inline(always)]
    pub fn enter_variant(self, template: Reference, start: Ticks) {
        self.enter_with(template.0, start);
    }

    /// Sets the head and the actions to those of the variant that was entered.
    pub fn spell_out(self) {
        self.producer().spell_out();
    }

    /// Ends the call with an event that starts so many `requests`.
    ///
    /// # Safety
    /// [`takes_variant`](Self::takes_variant) must have held for the template just before the call was
    /// entered, and nothing have been written since. There may be [`MAX_ENVELOPES`] at most.
    #[inline(always)]
    pub unsafe fn record_variant(
        self,
        template: Template,
        envelopes: &[Envelope],
        requests: u32,
        end: Ticks,
    ) {
        let (producer, start) = (self.producer(), self.start());
        let (records, cursor, previous_end) =
            (producer.records.as_ptr(), producer.cursor, producer.position.time);
        producer.advance(requests, end);
        // SAFETY: the segment has the template, and room for a variant and its call.
        let (shape, added) =
            unsafe { producer.cache.number_variant(template.0, envelopes, records, cursor.length()) };
        let cursor = cursor.0 + added as u64;
        match segment::short_call(shape, previous_end, start, end) {
            Some(word) => {
                // SAFETY: as above.
                unsafe { &*records.add(Cursor(cursor).length()) }.store(word, Relaxed);
                self.publish(cursor + 1 - Cursor::ONE_DEEPER);
            }
            None => self.end_long_variant(cursor, shape),
        }
    }

    #[cold]
    #[inline(never)]
    fn end_long_variant(self, cursor: u64, shape: u16) {
        let producer = self.producer();
        producer.cursor.0 = cursor;
        producer.put_long_call(shape, Span::call(self.start(), producer.position.time));
        self.publish(producer.cursor.0 - Cursor::ONE_DEEPER);
    }
}
