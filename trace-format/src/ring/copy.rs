//! Moves and compares words between a shape and a ring.

use std::slice::from_raw_parts;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// 2^64 over the golden ratio. Multiplying by it spreads similar numbers evenly.
pub const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// A shape, cut up so that loops over it unroll: most are a head and then actions of four words.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    pub head: u64,
    pub fours: &'a [[u64; 4]],
    pub rest: &'a [u64],
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub fn of(shape: &'a [u64]) -> Self {
        let (&head, actions) = shape.split_first().unwrap_or((&0, &[]));
        let (fours, rest) = actions.as_chunks();
        Self { head, fours, rest }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        1 + 4 * self.fours.len() + self.rest.len()
    }

    /// A few cheap steps per word, and one multiplication at the end.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        let mut sum = self.head;
        for &[a, b, c, d] in self.fours {
            sum = (sum.wrapping_add(a) ^ d).rotate_left(13).wrapping_add(c).rotate_left(13).wrapping_add(b);
        }
        sum = self.rest.iter().fold(sum, |sum, &word| sum.rotate_left(11).wrapping_add(word));
        let product = u128::from(sum) * u128::from(GOLDEN);
        product as u64 ^ (product >> 64) as u64
    }

    /// # Safety
    /// There must be [`len`](Self::len) words at `at`.
    #[inline(always)]
    pub unsafe fn store(self, at: *const AtomicU64) {
        // SAFETY: as the caller promises.
        let (head, fours, rest) = unsafe { self.places(at) };
        head.store(self.head, Relaxed);
        for (places, words) in fours.iter().zip(self.fours) {
            for (place, &word) in places.iter().zip(words) {
                place.store(word, Relaxed);
            }
        }
        for (place, &word) in rest.iter().zip(self.rest) {
            place.store(word, Relaxed);
        }
    }

    /// # Safety
    /// There must be [`len`](Self::len) words at `at`.
    #[inline(always)]
    pub unsafe fn stand_at(self, at: *const AtomicU64) -> bool {
        // SAFETY: as the caller promises.
        let (head, fours, rest) = unsafe { self.places(at) };
        let mut odd = head.load(Relaxed) ^ self.head;
        for (places, words) in fours.iter().zip(self.fours) {
            for (place, &word) in places.iter().zip(words) {
                odd |= place.load(Relaxed) ^ word;
            }
        }
        for (place, &word) in rest.iter().zip(self.rest) {
            odd |= place.load(Relaxed) ^ word;
        }
        odd == 0
    }

    #[inline(always)]
    unsafe fn places(self, at: *const AtomicU64) -> (&'a AtomicU64, &'a [[AtomicU64; 4]], &'a [AtomicU64]) {
        let (fours, rest) = (self.fours.len(), self.rest.len());
        // SAFETY: together these are the `len` words that the caller has promised.
        unsafe {
            (&*at, from_raw_parts(at.add(1).cast(), fours), from_raw_parts(at.add(1 + 4 * fours), rest))
        }
    }
}

/// Stores `words` at the start of `to`, if they fit.
#[inline(always)]
pub fn copy(to: &[AtomicU64], words: &[u64]) {
    if (1..=to.len()).contains(&words.len()) {
        // SAFETY: `to` is long enough.
        unsafe { Words::of(words).store(to.as_ptr()) }
    }
}

/// Whether `at` starts with `words`.
#[inline(always)]
pub fn holds(at: &[AtomicU64], words: &[u64]) -> bool {
    // SAFETY: `at` is long enough.
    words.is_empty() || at.len() >= words.len() && unsafe { Words::of(words).stand_at(at.as_ptr()) }
}
