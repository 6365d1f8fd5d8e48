//! How many threads are in teams, and the most that have been at once.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// Each region changes it, so it shares its cache line with nothing that workers read.
#[repr(align(128))]
struct Counts {
    /// The threads in the teams of the first opener, which is mostly the only one, and in those of the others.
    of_first: AtomicU32,
    of_others: AtomicU32,
    most: AtomicU32,
}

static COUNTS: Counts =
    Counts { of_first: AtomicU32::new(0), of_others: AtomicU32::new(0), most: AtomicU32::new(0) };

/// A thread that opens regions. The first has a count to itself, and so needs no atomic addition.
pub struct Opener {
    is_first: bool,
}

impl Opener {
    pub fn new() -> Self {
        static HAS_FIRST: AtomicBool = AtomicBool::new(false);
        Self { is_first: !HAS_FIRST.swap(true, Relaxed) }
    }

    #[inline]
    pub fn add_threads(&self, count: u32) {
        self.change(count);
        let now = COUNTS.of_first.load(Relaxed) + COUNTS.of_others.load(Relaxed);
        if now > most() {
            COUNTS.most.fetch_max(now, Relaxed);
        }
    }

    #[inline]
    pub fn remove_threads(&self, count: u32) {
        self.change(count.wrapping_neg());
    }

    #[inline]
    fn change(&self, by: u32) {
        if self.is_first {
            COUNTS.of_first.store(COUNTS.of_first.load(Relaxed).wrapping_add(by), Relaxed);
        } else {
            COUNTS.of_others.fetch_add(by, Relaxed);
        }
    }
}

pub fn most() -> u32 {
    COUNTS.most.load(Relaxed)
}
