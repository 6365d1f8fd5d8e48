//! Recognises a stack that has been walked before, by the few words that decided that walk.
//!
//! A walk depends only on the registers it starts from and on the words it reads. If those are the
//! same again, so is its result, and comparing them is far quicker than following the unwind tables.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::SiteId;

use super::unwinder::Registers;

/// So many stacks are remembered for one call at one depth, and so many such calls.
const ALIKE: usize = 16;
const PLACES: usize = 4096;

/// A word of the stack: its address and its value.
pub type Word = (u64, u64);

/// What one walk has seen.
#[derive(Default)]
pub struct Walk {
    pub words: Vec<Word>,
    pub return_addresses: Vec<u64>,
}

struct Footprint {
    /// The frame pointer, if it may have been used as one.
    frame: Option<u64>,
    words: Vec<Word>,
    site: SiteId,
}

/// One thread's footprints, by the innermost site and the stack pointer.
#[derive(Default)]
pub struct Footprints(FxHashMap<(u64, u64), Vec<Footprint>>);

impl Footprints {
    #[inline]
    pub fn find(&self, call: u64, start: Registers, read: impl Fn(u64) -> Option<u64>) -> Option<SiteId> {
        let fits = |it: &&Footprint| {
            it.frame.is_none_or(|frame| frame == start.frame)
                && it.words.iter().all(|&(at, value)| read(at) == Some(value))
        };
        Some(self.0.get(&(call, start.stack))?.iter().find(fits)?.site)
    }

    /// Remembers that a walk from `start`, on the thread's `stack`, led to `site`.
    pub fn add(&mut self, call: u64, start: Registers, stack: &Range<u64>, walk: &Walk, site: SiteId) {
        // Optimised code keeps anything in the frame pointer's register, such as a loop's counter. What
        // does not point into the stack was not followed, but a zero may have ended the walk.
        // AArch64's return addresses may be signed, so there every word counts.
        let matters = |value: &u64| {
            let is_followed = stack.contains(value) || walk.return_addresses.contains(value);
            is_followed || *value == 0 || cfg!(target_arch = "aarch64")
        };
        let words = walk.words.iter().copied().filter(|(_, value)| matters(value)).collect();
        if self.0.len() == PLACES {
            self.clear();
        }
        let alike = self.0.entry((call, start.stack)).or_default();
        alike.truncate(ALIKE - 1);
        alike.insert(0, Footprint { frame: Some(start.frame).filter(matters), words, site });
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
