//! The producer's own fast path: a call within no other, whose shape is a head and [`Packed`] actions.
//!
//! The shape is written straight into the call's frame in the ring, and recorded from there. The
//! `try_` steps do the usual case and cannot panic; where they decline, the general step takes over.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::layout::{CALL_HEAD, Cursor, MIN_CALL_WORDS};
use super::producer::{Producer, Ticket};
use crate::{Packed, Ticks};

/// Writes the outermost calls of one producer.
pub struct Outermost {
    producer: NonNull<Producer>,
    frame: &'static [AtomicU64; MIN_CALL_WORDS],
}

impl Outermost {
    /// # Safety
    /// The producer must stay where it is, and be in no other use while a method here runs. These
    /// may be used only while no other call is in progress.
    pub unsafe fn new(producer: &mut Producer) -> Self {
        let frame = producer.calls.first_chunk().expect("every geometry has this much room for calls");
        Self { producer: producer.into(), frame }
    }

    #[inline(always)]
    fn producer(&mut self) -> &mut Producer {
        // SAFETY: see `new`.
        unsafe { self.producer.as_mut() }
    }

    /// As [`Producer::next_request`].
    #[inline(always)]
    pub fn next_request(&self) -> u64 {
        // SAFETY: see `new`.
        unsafe { self.producer.as_ref() }.next_request()
    }

    /// Sets the head of the shape at word `at`. The call is entered with the shape at 0.
    #[inline(always)]
    pub fn write_head(&self, at: usize, head: u64) {
        self.frame[CALL_HEAD + at].store(head, Relaxed);
    }

    /// The head of the shape at 0.
    #[inline(always)]
    pub fn read_head(&self) -> u64 {
        self.frame[CALL_HEAD].load(Relaxed)
    }

    /// Sets an action of the shape at `at`.
    #[inline(always)]
    pub fn write(&self, at: usize, index: usize, action: Packed) {
        (0..4).for_each(|word| {
            self.frame[CALL_HEAD + at + 1 + 4 * index + word].store(action.0[word], Relaxed)
        });
    }

    /// An action of the shape at `at`.
    #[inline(always)]
    pub fn read(&self, at: usize, index: usize) -> Packed {
        let word = |word: usize| self.frame[CALL_HEAD + at + 1 + 4 * index + word].load(Relaxed);
        Packed([word(0), word(1), word(2), word(3)])
    }

    #[inline(always)]
    fn shape(&self, at: usize, actions: usize) -> &'static [u64] {
        let words = self
            .frame
            .get(CALL_HEAD + at..CALL_HEAD + at + 1 + 4 * (actions % 128))
            .unwrap_or(&self.frame[..1]);
        // SAFETY: `AtomicU64` has the layout of `u64`, and nothing writes here until the call is recorded.
        unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), words.len()) }
    }

    /// As [`Producer::enter`]. The call's ticket is [`Ticket::OUTERMOST`].
    #[inline(always)]
    pub fn enter(&mut self, actions: usize, start: Ticks) {
        let (frame, length) = (self.frame, 1 + 4 * actions);
        let producer = self.producer();
        frame[0].store(length as u64, Relaxed);
        frame[1].store(start.0, Relaxed);
        frame[2].store(producer.next_request(), Relaxed);
        producer.top = CALL_HEAD + length;
        producer.publish(producer.cursor.0 + Cursor::ONE_DEEPER);
    }

    /// As [`record`](Self::record), if no fold is open, the segment has room and the times are short.
    #[inline(always)]
    pub fn try_record(&mut self, at: usize, actions: usize, requests: u32, start: Ticks, end: Ticks) -> bool {
        let shape = self.shape(at, actions);
        let producer = self.producer();
        let done =
            producer.cursor.0 & Cursor::FOLD_BITS == 0 && producer.append_short(shape, requests, start, end);
        if done {
            producer.leave(Ticket::OUTERMOST);
        }
        done
    }

    /// As [`Producer::record`].
    pub fn record(&mut self, at: usize, actions: usize, requests: u32, start: Ticks, end: Ticks) {
        let shape = self.shape(at, actions);
        self.producer().record(Ticket::OUTERMOST, shape, requests, start, end);
    }

    /// As [`fold`](Self::fold), if the poll is just like the one before it.
    #[inline(always)]
    pub fn try_fold(&mut self, actions: usize, start: Ticks, end: Ticks) -> bool {
        let shape = self.shape(0, actions);
        self.producer().fold_again(Ticket::OUTERMOST, shape, start, end)
    }

    /// As [`Producer::fold`].
    pub fn fold(&mut self, actions: usize, start: Ticks, end: Ticks) {
        let shape = self.shape(0, actions);
        self.producer().fold(Ticket::OUTERMOST, shape, start, end);
    }
}
