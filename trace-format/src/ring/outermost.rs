//! The producer's own fast path: a call within no other, whose shape is a head and [`Packed`] actions.
//!
//! The `try_` steps do the usual case and cannot panic; where they decline, the general step takes over.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::cache::Numbered;
use super::copy::Words;
use super::layout::{CALL_HEAD, Cursor};
use super::producer::{Producer, Ticket};
use crate::{Packed, Ticks};

/// Writes the outermost calls of one producer.
#[derive(Clone, Copy)]
pub struct Outermost {
    producer: NonNull<Producer>,
    frame: &'static Frame,
}

/// Stands for a shape of the open segment in a call's frame. The default stands for none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Reference(u64);

/// The ring's first call in progress.
#[repr(C)]
struct Frame {
    call: [AtomicU64; CALL_HEAD],
    head: AtomicU64,
    actions: [[AtomicU64; 4]; Outermost::ACTIONS],
}

#[inline(always)]
fn words(head: u64, actions: &[Packed]) -> Words<'_> {
    // SAFETY: `Packed` is a transparent wrapper.
    let fours = unsafe { std::slice::from_raw_parts(actions.as_ptr().cast(), actions.len()) };
    Words { head, fours, rest: &[] }
}

impl Outermost {
    /// The most actions in a call.
    pub const ACTIONS: usize = 64;

    /// # Safety
    /// The producer must stay where it is, and be in no other use while a method here runs. These
    /// may be used only while no other call is in progress.
    pub unsafe fn new(producer: &mut Producer) -> Self {
        assert!(size_of_val(producer.calls) >= size_of::<Frame>(), "every geometry has room for one frame");
        // SAFETY: a frame is nothing but such words.
        Self { frame: unsafe { &*producer.calls.as_ptr().cast() }, producer: producer.into() }
    }

    #[inline(always)]
    fn producer<'a>(mut self) -> &'a mut Producer {
        // SAFETY: see `new`.
        unsafe { self.producer.as_mut() }
    }

    /// As [`Producer::next_request`].
    #[inline(always)]
    pub fn next_request(self) -> u64 {
        self.producer().next_request()
    }

    /// Sets the head of the call that is about to be entered.
    #[inline(always)]
    pub fn set_head(self, head: u64) {
        self.frame.head.store(head, Relaxed);
    }

    /// That head.
    #[inline(always)]
    pub fn head(self) -> u64 {
        self.frame.head.load(Relaxed)
    }

    /// Sets one of its actions.
    #[inline(always)]
    pub fn set_action(self, index: usize, action: Packed) {
        let words = &self.frame.actions[index % Self::ACTIONS];
        (0..4).for_each(|word| words[word].store(action.0[word], Relaxed));
    }

    /// Its first `count` actions, which must not be kept while one is set.
    #[inline(always)]
    pub fn actions(self, count: usize) -> &'static [Packed] {
        // SAFETY: both are four words, and only `set_action` writes them.
        unsafe { std::slice::from_raw_parts(self.frame.actions.as_ptr().cast(), count.min(Self::ACTIONS)) }
    }

    /// As [`Producer::enter`], with the head and so many actions. The ticket is [`Ticket::OUTERMOST`].
    #[inline(always)]
    pub fn enter(self, actions: usize, start: Ticks) {
        self.enter_with(Reference(1 + 4 * actions as u64), start);
    }

    /// The reference to a shape of the open segment that has so many actions.
    #[inline(always)]
    pub fn refer(self, shape: Numbered, actions: usize) -> Reference {
        Reference((self.producer().place_of(shape) as u64) << 32 | (1 + 4 * actions as u64))
    }

    /// The reference to the head and so many actions as they are set, if the segment has room for them.
    pub fn refer_to_frame(self, actions: usize) -> Option<Reference> {
        let producer = self.producer();
        let shape = producer.number(words(self.head(), self.actions(actions)))?;
        producer.publish(producer.cursor.0);
        Some(self.refer(shape, actions))
    }

    /// Sets the head and the actions to those that the call was entered with by reference.
    pub fn spell_out(self) {
        self.producer().spell_out();
    }

    /// As [`enter`](Self::enter), with a shape of the open segment.
    #[inline(always)]
    pub fn enter_with(self, shape: Reference, start: Ticks) {
        let (producer, [first, began, next_request]) = (self.producer(), &self.frame.call);
        first.store(shape.0, Relaxed);
        began.store(start.0, Relaxed);
        next_request.store(producer.next_request(), Relaxed);
        producer.publish(producer.cursor.0 + Cursor::ONE_DEEPER);
    }

    /// Tells the open segment from all others. It is never 0.
    #[inline(always)]
    pub fn segment(self) -> u64 {
        self.producer().generation
    }

    /// As [`record`](Self::record), if no fold is open, the segment has room and the times are short.
    /// Gives the call's shape, and whether the segment had it before.
    #[inline(always)]
    pub fn try_record(
        self,
        actions: &[Packed],
        requests: u32,
        start: Ticks,
        end: Ticks,
    ) -> Option<(Numbered, bool)> {
        let producer = self.without_folds()?;
        let before = producer.cursor.0;
        let shape = producer.append_short(words(self.head(), actions), requests, start, end)?;
        let repeated = producer.cursor.0 == before + 1;
        producer.leave(Ticket::OUTERMOST);
        Some((shape, repeated))
    }

    /// The same for a shape that the open [`segment`](Self::segment) has.
    #[inline(always)]
    pub fn try_record_again(self, number: Numbered, requests: u32, start: Ticks, end: Ticks) -> Option<()> {
        let producer = self.without_folds()?;
        producer.append_known(number, requests, start, end)?;
        producer.leave(Ticket::OUTERMOST);
        Some(())
    }

    #[inline(always)]
    fn without_folds<'a>(self) -> Option<&'a mut Producer> {
        Some(self.producer()).filter(|producer| producer.cursor.0 & Cursor::FOLD_BITS == 0)
    }

    /// Whether the last call was a poll that was folded here, so that its frame still stands.
    #[inline(always)]
    pub fn has_just_polled(self) -> bool {
        self.producer().folds.latest.is_some()
    }

    /// Enters that poll once more.
    #[inline(always)]
    pub fn enter_again(self, start: Ticks) {
        let producer = self.producer();
        self.frame.call[1].store(start.0, Relaxed);
        producer.publish(producer.cursor.0 + Cursor::ONE_DEEPER);
    }

    /// Ends it, having failed once more.
    #[inline(always)]
    pub fn fold_again(self, start: Ticks, end: Ticks) {
        let producer = self.producer();
        if let Some(times) = producer.folds.latest {
            super::folds::count(times, start, end);
        }
        producer.leave(Ticket::OUTERMOST);
    }

    /// As [`Producer::record`], with the head that the call was entered with.
    pub fn record(self, actions: &[Packed], requests: u32, start: Ticks, end: Ticks) {
        self.with_shape(actions, |producer, shape| {
            producer.record(Ticket::OUTERMOST, shape, requests, start, end)
        });
    }

    /// As [`fold`](Self::fold), if the poll is just like the one before it.
    #[inline(always)]
    pub fn try_fold(self, actions: &[Packed], start: Ticks, end: Ticks) -> bool {
        self.producer().fold_again(Ticket::OUTERMOST, words(self.head(), actions), start, end)
    }

    /// As [`Producer::fold`], with the head that the call was entered with.
    pub fn fold(self, actions: &[Packed], start: Ticks, end: Ticks) {
        self.with_shape(actions, |producer, shape| {
            producer.fold_and_note(Ticket::OUTERMOST, shape, start, end)
        });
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
