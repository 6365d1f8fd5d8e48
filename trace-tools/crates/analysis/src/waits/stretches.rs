//! Stretches of code, and sums over them that are quick enough to add to at every call.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use trace_base::small_map::SmallMap;
use trace_format::{Event, Function, SiteId};
use trace_load::{Rank, Run};

/// A function, and the site from which one rank calls it.
pub type CallSite = (Function, SiteId);

/// A stretch of one rank's code: between two calls, or within one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stretch {
    /// The call before it; none for the time within `to`.
    pub from: Option<CallSite>,
    /// The call after it.
    pub to: CallSite,
}

/// A stretch as two whole words, which hash and compare several times faster than its fields.
type Words = (u64, u64);

impl Stretch {
    #[inline(always)]
    fn words(self) -> Words {
        let word = |(function, site): CallSite| u64::from(function.0) << 32 | u64::from(site.0);
        (self.from.map_or(u64::MAX, word), word(self.to))
    }

    fn of_words((from, to): Words) -> Self {
        let call = |word: u64| (Function((word >> 32) as u16), SiteId(word as u32));
        Self { from: (from != u64::MAX).then(|| call(from)), to: call(to) }
    }

    /// A name for it that is the same on every rank that runs the same code.
    pub(super) fn key(self, run: &Run, rank: &Rank) -> u64 {
        let key = |(function, site)| (function, run.path(rank, site).fingerprint);
        FxBuildHasher.hash_one((self.from.map(key), key(self.to)))
    }
}

/// A value for each of one rank's stretches. A program's loops pass through them in the same order
/// again and again, so the one that came next the last time is tried first.
#[derive(Default)]
pub(super) struct ByStretch<T> {
    /// Each value, with the place of the one that came next.
    values: SmallMap<Words, (T, u32)>,
    last: u32,
    guess: u32,
}

impl<T: Copy + Default> ByStretch<T> {
    /// The value of a stretch, which begins as the default.
    #[inline(always)]
    pub fn at(&mut self, stretch: Stretch) -> &mut T {
        let words = stretch.words();
        let is_right = self.values.entries.get(self.guess as usize).is_some_and(|entry| entry.0 == words);
        self.last = if is_right { self.guess } else { self.find(words) };
        let (_, (value, next)) = &mut self.values.entries[self.last as usize];
        self.guess = *next;
        value
    }

    #[inline(never)]
    fn find(&mut self, words: Words) -> u32 {
        let place = self.values.place(words) as u32;
        let (_, (_, next)) = &mut self.values.entries[self.last as usize];
        *next = place;
        place
    }

    pub fn prefetch(&self) {
        self.values.prefetch();
    }

    pub fn iter(&self) -> impl Iterator<Item = (Stretch, T)> {
        self.values.entries.iter().map(|&(words, (value, _))| (Stretch::of_words(words), value))
    }
}

#[inline(always)]
pub(super) fn site_of(event: &Event<'_>) -> CallSite {
    (event.shape.function, event.shape.site)
}
