//! The waits and tests on long arrays.
//!
//! Looking up a thousand requests before each call would cost more than the call. So their handles are only
//! copied here, and the ring shows the call as truncated. If the flusher finds it there, it lists them.

use rustc_hash::FxHashMap;
use trace_format::{Head, ThreadId, Ticks};

use crate::abi::{Array, SavedArray};

/// Past so many arrays, a thread drops those of its own calls that have returned.
const MOST_KEPT: usize = 256;

/// The requests of each thread's latest such call from each site, and when that began.
#[derive(Default)]
pub struct LongWaits {
    places: FxHashMap<(ThreadId, Head), usize>,
    saved: Vec<(SavedArray, Ticks)>,
    unused: Vec<usize>,
}

impl LongWaits {
    /// Copies a call's requests, and gives their place. They stay there until the call has returned.
    #[inline(never)]
    pub fn save(&mut self, thread: ThreadId, head: Head, requests: Array<'_>, start: Ticks) -> usize {
        let place = self.places.get(&(thread, head)).copied().unwrap_or_else(|| self.new_place(thread, head));
        let (saved, began) = &mut self.saved[place];
        saved.save(requests);
        *began = start;
        place
    }

    #[cold]
    fn new_place(&mut self, thread: ThreadId, head: Head) -> usize {
        if self.places.len() > MOST_KEPT {
            self.forget(thread, head.with(&[]).depth);
        }
        let place = self.unused.pop().unwrap_or_else(|| {
            self.saved.push(Default::default());
            self.saved.len() - 1
        });
        self.places.insert((thread, head), place);
        place
    }

    #[inline(always)]
    pub fn at(&self, place: usize) -> Array<'_> {
        self.saved[place].0.as_array()
    }

    pub fn get(&self, thread: ThreadId, head: Head) -> Option<(Array<'_>, Ticks)> {
        self.places.get(&(thread, head)).map(|&place| (self.at(place), self.saved[place].1))
    }

    /// Drops the arrays of a thread's calls from this `depth` on.
    pub fn forget(&mut self, thread: ThreadId, depth: u8) {
        let dropped =
            self.places.extract_if(|(owner, head), _| *owner == thread && head.with(&[]).depth >= depth);
        self.unused.extend(dropped.map(|(_, place)| place));
    }
}
