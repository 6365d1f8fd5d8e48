//! Folds the failed polls of each site into one event, in the ring's header where a crash spares them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::copy::{Words, copy, holds};
use super::layout::{Cursor, FOLD_HEAD, FOLDS};
use super::producer::{Producer, Ticket};
use crate::words::{actions_of, width};
use crate::{Head, Span, Ticks};

const LENGTH: usize = 0;
const START: usize = 1;
const END: usize = 2;
const TIME: usize = 3;
const CALLS: usize = 4;

/// What the producer keeps to itself about the open folds.
#[derive(Default)]
pub struct OpenFolds {
    /// The head of each, and the communicator of its first action.
    keys: [(u64, u32); FOLDS],
    /// Where in each the next action polled is likely to stand, since loops go round in order.
    hints: [usize; FOLDS],
    /// The fold that the last call went to, if that was an outermost poll and not the fold's first.
    pub(super) latest: Option<&'static [AtomicU64; FOLD_HEAD]>,
}

impl OpenFolds {
    #[inline(always)]
    pub(super) fn forget_latest(&mut self) {
        self.latest = None;
    }
}

impl Producer {
    /// Ends a failed poll that is just like the one before it, or returns `false`.
    #[inline(always)]
    pub(super) fn fold_if_alike(
        &mut self,
        ticket: Ticket,
        shape: Words<'_>,
        start: Ticks,
        end: Ticks,
    ) -> bool {
        let Some(times) = self.folds.latest else { return false };
        let failed = Words { head: shape.head | Head::FAILED_POLL, ..shape };
        // SAFETY: a fold's times are followed by as many words as its length says.
        let alike = times[LENGTH].load(Relaxed) == shape.len() as u64
            && unsafe {
                failed.stand_at(self.ring.words.as_ptr().with_addr(times.as_ptr_range().end.addr()))
            };
        if alike {
            count(times, start, end);
            self.leave(ticket);
        }
        alike
    }

    /// Ends a call that polled and found nothing.
    pub fn fold(&mut self, ticket: Ticket, shape: &[u64], start: Ticks, end: Ticks) {
        self.fold_and_note(ticket, shape, start, end);
        self.folds.forget_latest();
    }

    /// The same, and notes the fold for [`fold_if_alike`](Self::fold_if_alike).
    #[inline(always)]
    pub(super) fn fold_and_note(&mut self, ticket: Ticket, shape: &[u64], start: Ticks, end: Ticks) {
        self.folds.forget_latest();
        let key = (shape[0], shape.get(1).map_or(0, |lead| (lead >> 32) as u32));
        let open = self.cursor.folds().end.min(FOLDS);
        let index = self.folds.keys[..open].iter().position(|&open| open == key);
        let Some(index) = index else { return self.open_fold(ticket, key, shape, Span::call(start, end)) };
        let fold = self.fold_words(index);
        if !holds(&fold[FOLD_HEAD + 1..FOLD_HEAD + fold[LENGTH].load(Relaxed) as usize], &shape[1..]) {
            self.widen(index, shape);
        }
        self.folds.latest = fold.first_chunk().inspect(|times| count(times, start, end));
        self.leave(ticket);
    }

    #[inline(always)]
    fn fold_words(&self, index: usize) -> &'static [AtomicU64] {
        &self.ring.words[self.ring.geometry.fold(index)..][..self.ring.geometry.fold_words]
    }

    fn open_fold(&mut self, ticket: Ticket, key: (u64, u32), shape: &[u64], span: Span) {
        if self.cursor.folds().end == FOLDS {
            self.close_folds();
        }
        let index = self.cursor.folds().end;
        (self.folds.keys[index], self.folds.hints[index]) = (key, 0);
        let fold = self.fold_words(index);
        copy(fold, &[1, span.start.0, span.end.0, span.time.0, 1, shape[0] | Head::FAILED_POLL]);
        for action in actions_of(shape) {
            if !add(fold, action) {
                break;
            }
        }
        self.cursor.0 += Cursor::ONE_OPENED;
        self.leave(ticket);
    }

    /// Adds to a fold whichever of the actions of `shape` it lacks.
    fn widen(&mut self, index: usize, shape: &[u64]) {
        let fold = self.fold_words(index);
        let hint = &mut self.folds.hints[index];
        for action in actions_of(shape) {
            if fold[FOLD_HEAD].load(Relaxed) & Head::TRUNCATED != 0 {
                return;
            }
            let known = &fold[FOLD_HEAD + 1..FOLD_HEAD + fold[LENGTH].load(Relaxed) as usize];
            let next = |&at: &usize| known.get(at).map(|lead| at + width(lead.load(Relaxed)));
            let places = std::iter::once(*hint).chain(std::iter::successors(Some(0), next));
            match places.take_while(|&at| at <= known.len()).find(|&at| holds(&known[at..], action)) {
                Some(at) => *hint = at + action.len(),
                None => drop(add(fold, action)),
            }
        }
    }

    /// Turns the open folds into events.
    pub fn close_folds(&mut self) {
        for index in self.cursor.folds() {
            let (ring, fold) = (self.ring, self.fold_words(index));
            let [length, start, end, time, calls] =
                [LENGTH, START, END, TIME, CALLS].map(|at| fold[at].load(Relaxed));
            // SAFETY: only this producer writes to its folds, and `append` does not.
            let shape = unsafe { ring.settled(ring.geometry.fold(index) + FOLD_HEAD, length as usize) };
            let span = Span { start: Ticks(start), end: Ticks(end.max(start)), time: Ticks(time), calls };
            self.append(shape, 0, span);
            self.publish(self.cursor.0 + Cursor::ONE_CLOSED);
        }
        self.folds.forget_latest();
        self.publish(self.cursor.0 & !Cursor::FOLD_BITS);
    }
}

/// Adds one more poll to a fold's times.
#[inline(always)]
pub(super) fn count(times: &[AtomicU64; FOLD_HEAD], start: Ticks, end: Ticks) {
    times[END].store(end.0, Relaxed);
    times[TIME].store(times[TIME].load(Relaxed).wrapping_add((end - start).0), Relaxed);
    times[CALLS].store(times[CALLS].load(Relaxed).wrapping_add(1), Relaxed);
}

/// Appends an action to a fold's shape, or marks that as truncated and returns `false`.
fn add(fold: &[AtomicU64], action: &[u64]) -> bool {
    let length = fold[LENGTH].load(Relaxed) as usize;
    let fits = FOLD_HEAD + length + action.len() <= fold.len();
    if fits {
        copy(&fold[FOLD_HEAD + length..], action);
        fold[LENGTH].store((length + action.len()) as u64, std::sync::atomic::Ordering::Release);
    } else {
        fold[FOLD_HEAD].store(fold[FOLD_HEAD].load(Relaxed) | Head::TRUNCATED, Relaxed);
    }
    fits
}
