//! Moves and compares words between a shape and a ring.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Visits each word with its index. Shapes are mostly one word and then fours, which this unrolls.
#[inline(always)]
pub fn each_word(words: &[u64], mut visit: impl FnMut(usize, u64)) {
    let mut index = 0;
    while index < words.len() % 4 {
        visit(index, words[index]);
        index += 1;
    }
    for &[a, b, c, d] in words.as_rchunks().1 {
        visit(index, a);
        visit(index + 1, b);
        visit(index + 2, c);
        visit(index + 3, d);
        index += 4;
    }
}

/// Stores `words` at the start of `to`, if they fit.
#[inline(always)]
pub fn copy(to: &[AtomicU64], words: &[u64]) {
    if to.len() >= words.len() {
        // SAFETY: the indices are those of `words`, and `to` is no shorter.
        each_word(words, |index, word| unsafe { to.get_unchecked(index) }.store(word, Relaxed));
    }
}

/// Whether `at` starts with `words`.
#[inline(always)]
pub fn holds(at: &[AtomicU64], words: &[u64]) -> bool {
    let mut odd = 0;
    at.len() >= words.len() && {
        // SAFETY: as in `copy`.
        each_word(words, |index, word| odd |= unsafe { at.get_unchecked(index) }.load(Relaxed) ^ word);
        odd == 0
    }
}
