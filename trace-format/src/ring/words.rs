//! The shared words that a ring consists of. Under the feature `loom`, they are that model checker's.

use std::sync::atomic::Ordering::Relaxed;
#[cfg(not(feature = "loom"))]
pub use std::sync::atomic::{AtomicU64 as Word, fence};

#[cfg(feature = "loom")]
pub use loom::sync::atomic::{AtomicU64 as Word, fence};

/// Reads a word, with no order.
#[inline(always)]
pub fn load(word: &Word) -> u64 {
    word.load(Relaxed)
}

/// Writes a word that a later store will publish.
#[inline(always)]
pub fn store(word: &Word, value: u64) {
    word.store(value, Relaxed);
}

/// Writes values to the start of `words`, as many as fit.
#[inline(always)]
pub fn store_all(words: &[Word], values: impl IntoIterator<Item = u64>) {
    words.iter().zip(values).for_each(|(word, value)| store(word, value));
}

/// Whether `words` and `values` agree for as long as both last.
#[inline(always)]
pub fn holds(words: &[Word], values: impl IntoIterator<Item = u64>) -> bool {
    words.iter().zip(values).all(|(word, value)| load(word) == value)
}
