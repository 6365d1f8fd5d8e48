//! Finds a shape among those of the open segment.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::copy::{each_word, holds};

const SETS: usize = 1024;

/// A small hash table with two entries per set. It may forget a shape, which is then merely written again.
pub struct ShapeCache(Box<[[Entry; 2]; SETS]>);

#[derive(Clone, Copy, Default)]
struct Entry {
    /// Where the shape's record begins in the segment.
    offset: u16,
    number: u16,
    /// Some bits of its hash; 0 in an empty entry.
    check: u32,
}

/// Where a shape that was not found should go.
#[derive(Clone, Copy)]
pub struct Vacancy {
    set: usize,
    check: u32,
}

impl ShapeCache {
    pub fn new() -> Self {
        Self(Box::new([Default::default(); SETS]))
    }

    pub fn clear(&mut self) {
        self.0.fill(Default::default());
    }

    /// The number of `shape`, whose record starts with `lead`, among the segment's `records`.
    #[inline(always)]
    pub fn find(&self, shape: &[u64], lead: u64, records: &[AtomicU64]) -> Result<u16, Vacancy> {
        // A rotation and an addition per word, and a single multiplication at the end.
        let mut sum = 0u64;
        each_word(shape, |_, word| sum = sum.rotate_left(11).wrapping_add(word));
        let product = u128::from(sum) * 0x9E37_79B9_7F4A_7C15;
        let hash = product as u64 ^ (product >> 64) as u64;
        let (set, check) = ((hash >> 32) as usize % SETS, hash as u32 | 1);
        let entry = &self.0[set][usize::from(self.0[set][0].check != check)];
        match records.get(usize::from(entry.offset)..) {
            Some([first, words @ ..])
                if entry.check == check && first.load(Relaxed) == lead && holds(words, shape) =>
            {
                Ok(entry.number)
            }
            _ => Err(Vacancy { set, check }),
        }
    }

    #[inline(always)]
    pub fn insert(&mut self, vacancy: Vacancy, offset: u16, number: u16) {
        let set = &mut self.0[vacancy.set % SETS];
        *set = [Entry { offset, number, check: vacancy.check }, set[0]];
    }
}
