//! The producer's own fast path: a call within no other, whose shape is a head and [`Packed`] actions.
//!
//! The `try_` steps do the usual case and cannot panic; where they decline, the general step takes over.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::cache::Numbered;
use super::copy::Words;
use super::layout::{Cursor, MAX_ENVELOPES, at};
use super::producer::{Producer, Ticket};
use crate::{Packed, Span, Ticks};

/// Writes the outermost calls of one producer.
#[derive(Clone, Copy)]
pub struct Outermost {
    producer: NonNull<Producer>,
    pub(super) front: &'static Front,
}

/// A ring from its cursor to its first call in progress, so that one address reaches all of that.
#[repr(C)]
pub(super) struct Front {
    cursor: AtomicU64,
    _others: [AtomicU64; at::ENVELOPES - at::CURSOR - 1],
    pub envelopes: [AtomicU64; MAX_ENVELOPES],
    call_word: AtomicU64,
    start: AtomicU64,
    next_request: AtomicU64,
    head: AtomicU64,
    actions: [[AtomicU64; 4]; Outermost::ACTIONS],
}

#[inline(always)]
pub(super) fn words(head: u64, actions: &[Packed]) -> Words<'_> {
    // SAFETY: `Packed` is a transparent wrapper.
    let fours = unsafe { std::slice::from_raw_parts(actions.as_ptr().cast(), actions.len()) };
    Words { head, fours, rest: &[] }
}

impl Outermost {
    /// The most actions in a call.
    pub const ACTIONS: usize = 64;

    /// # Safety
    /// The producer must stay where it is, and be in no other use while a method here runs. A call
    /// may be described and entered only while no other is in progress.
    pub unsafe fn new(producer: &mut Producer) -> Self {
        let front = &producer.ring.words[at::CURSOR..at::CALLS + producer.calls.len()];
        assert!(size_of_val(front) >= size_of::<Front>(), "every geometry has room for one frame");
        // SAFETY: a front is nothing but such words.
        Self { front: unsafe { &*front.as_ptr().cast() }, producer: producer.into() }
    }

    #[inline(always)]
    pub(super) fn producer<'a>(mut self) -> &'a mut Producer {
        // SAFETY: see `new`.
        unsafe { self.producer.as_mut() }
    }

    #[inline(always)]
    pub(super) fn publish(self, cursor: u64) {
        self.producer().cursor.0 = cursor;
        self.front.cursor.store(cursor, Release);
    }

    /// As [`Producer::next_request`].
    #[inline(always)]
    pub fn next_request(self) -> u64 {
        self.producer().next_request()
    }

    /// As [`Producer::era`].
    #[inline(always)]
    pub fn era(self) -> u64 {
        self.producer().era()
    }

    /// Sets the head of the call that is about to be entered.
    #[inline(always)]
    pub fn set_head(self, head: u64) {
        self.front.head.store(head, Relaxed);
    }

    /// That head.
    #[inline(always)]
    pub fn head(self) -> u64 {
        self.front.head.load(Relaxed)
    }

    /// Sets one of its actions.
    #[inline(always)]
    pub fn set_action(self, index: usize, action: Packed) {
        let words = &self.front.actions[index % Self::ACTIONS];
        (0..4).for_each(|word| words[word].store(action.0[word], Relaxed));
    }

    /// Its first `count` actions, which must not be kept while one is set.
    #[inline(always)]
    pub fn actions(self, count: usize) -> &'static [Packed] {
        // SAFETY: both are four words, and only this thread writes them.
        unsafe { std::slice::from_raw_parts(self.front.actions.as_ptr().cast(), count.min(Self::ACTIONS)) }
    }

    /// As [`Producer::enter`], with the head and so many actions. The ticket is [`Ticket::OUTERMOST`].
    #[inline(always)]
    pub fn enter(self, actions: usize, start: Ticks) {
        self.enter_with(1 + 4 * actions as u64, start);
    }

    #[inline(always)]
    pub(super) fn enter_with(self, call_word: u64, start: Ticks) {
        let next_request = self.next_request();
        self.front.call_word.store(call_word, Relaxed);
        self.front.next_request.store(next_request, Relaxed);
        self.enter_again(start);
    }

    /// Enters the call that was last entered once more.
    #[inline(always)]
    pub fn enter_again(self, start: Ticks) {
        let cursor = self.producer().cursor.0;
        self.front.start.store(start.0, Relaxed);
        self.publish(cursor + Cursor::ONE_DEEPER);
    }

    /// When the call was entered.
    #[inline(always)]
    pub fn start(self) -> Ticks {
        Ticks(self.front.start.load(Relaxed))
    }

    /// As [`record`](Self::record), if no fold is open and the segment has room. Gives the call's shape.
    #[inline(always)]
    pub fn try_record(self, actions: &[Packed], requests: u32, end: Ticks) -> Option<Numbered> {
        let producer = Some(self.producer()).filter(|producer| producer.cursor.0 & Cursor::FOLD_BITS == 0)?;
        let shape = producer.number(words(self.head(), actions))?;
        producer.append_numbered(shape.number, requests, Span::call(self.start(), end));
        producer.leave(Ticket::OUTERMOST);
        Some(shape)
    }

    /// As [`Producer::record`], with the head that the call was entered with.
    pub fn record(self, actions: &[Packed], requests: u32, end: Ticks) {
        self.with_shape(actions, |producer, shape| {
            producer.record(Ticket::OUTERMOST, shape, requests, self.start(), end)
        });
    }

    /// As [`fold`](Self::fold), if the poll is just like the one before it.
    #[inline(always)]
    pub fn try_fold(self, actions: &[Packed], end: Ticks) -> bool {
        self.producer().fold_if_alike(Ticket::OUTERMOST, words(self.head(), actions), self.start(), end)
    }

    /// As [`Producer::fold`], with the head that the call was entered with.
    pub fn fold(self, actions: &[Packed], end: Ticks) {
        self.with_shape(actions, |producer, shape| {
            producer.fold_and_note(Ticket::OUTERMOST, shape, self.start(), end)
        });
    }

    /// Whether the last call was a poll that was folded here, so that it can be [entered again](Self::enter_again).
    #[inline(always)]
    pub fn has_just_polled(self) -> bool {
        let producer = self.producer();
        producer.folds.latest.is_some() && producer.cursor.depth() == 0
    }

    /// Ends that poll, which has failed once more.
    #[inline(always)]
    pub fn fold_again(self, end: Ticks) {
        let Producer { cursor, ref folds, .. } = *self.producer();
        if let Some(times) = folds.latest {
            super::folds::count(times, self.start(), end);
        }
        self.publish(cursor.0 - Cursor::ONE_DEEPER);
    }

    fn with_shape(self, actions: &[Packed], step: impl FnOnce(&mut Producer, &[u64])) {
        let actions = words(0, actions).fours.as_flattened();
        let mut room = [std::mem::MaybeUninit::uninit(); 1 + 4 * Self::ACTIONS];
        room[0].write(self.head());
        room[1..=actions.len()].write_copy_of_slice(actions);
        // SAFETY: these words have just been written.
        step(self.producer(), unsafe { room[..=actions.len()].assume_init_ref() });
    }
}
