//! Numbers the shapes of the open segment, and writes each new one into it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::copy::{GOLDEN, Words};
use crate::{Envelope, segment};

const SETS: usize = 1024;
const VARIANT_BITS: u32 = 11;

/// Two small hash tables. They may forget a shape, which is then merely written again.
pub struct ShapeCache {
    sets: Box<[[Entry; 2]; SETS]>,
    /// An empty entry points at the first record, which is never a variant.
    variants: Box<[Numbered; 1 << VARIANT_BITS]>,
    count: u16,
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
struct Entry {
    /// Some bits of its hash; 0 in an empty entry.
    check: u32,
    shape: Numbered,
}

/// A shape that the open segment has.
#[derive(Clone, Copy, Default)]
pub struct Numbered {
    /// Where its record begins in the segment.
    pub(super) offset: u16,
    pub(super) number: u16,
}

/// An empty table. It never is on the stack, which is the application's and may be small.
fn table<T: Clone + Default, const N: usize>() -> Box<[T; N]> {
    vec![T::default(); N].try_into().unwrap_or_else(|_| unreachable!("it has that length"))
}

impl ShapeCache {
    pub fn new() -> Self {
        Self { sets: table(), variants: table(), count: 0 }
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.count) > 0 {
            self.sets.fill(Default::default());
            self.variants.fill(Numbered::default());
        }
    }

    /// The entry of `shape`, and how many words were added for it at `length`: none if it is known.
    ///
    /// # Safety
    /// `records` must be those of all calls since the last `clear`, with room for the shape's record.
    #[inline(always)]
    pub unsafe fn number(
        &mut self,
        shape: Words<'_>,
        records: *const AtomicU64,
        length: usize,
    ) -> (Numbered, usize) {
        let (hash, lead) = (shape.hash(), segment::lead_of(shape.len()));
        let (set, check) = (&mut self.sets[(hash >> 32) as usize % SETS], hash as u32 | 1);
        if set[0].check != check && set[1].check == check {
            set.swap(0, 1);
        }
        // SAFETY: an entry's record is within the segment, and as long as its lead says.
        unsafe {
            let known = records.add(set[0].shape.offset.into());
            if set[0].check == check && (*known).load(Relaxed) == lead && shape.stand_at(known.add(1)) {
                return (set[0].shape, 0);
            }
            (*records.add(length)).store(lead, Relaxed);
            shape.store(records.add(length + 1));
        }
        let numbered = Numbered { offset: length as u16, number: self.count };
        *set = [Entry { check, shape: numbered }, set[0]];
        self.count = self.count.wrapping_add(1);
        (numbered, 1 + shape.len())
    }

    /// As [`number`](Self::number), for the variant whose record is `lead` and these envelopes.
    ///
    /// # Safety
    /// The same, and the records must hold its template.
    #[inline(always)]
    pub unsafe fn number_variant(
        &mut self,
        lead: u64,
        envelopes: &[Envelope],
        records: *const AtomicU64,
        length: usize,
    ) -> (u16, usize) {
        let sum = envelopes.iter().fold(lead, |sum, envelope| sum.rotate_left(19).wrapping_add(envelope.0));
        let entry = &mut self.variants[(sum.wrapping_mul(GOLDEN) >> (u64::BITS - VARIANT_BITS)) as usize];
        // SAFETY: an entry's record is within the segment, and as long as its lead says.
        let word = |at: usize| unsafe { &*records.add(at) };
        let known = usize::from(entry.offset);
        if word(known).load(Relaxed) == lead
            && envelopes.iter().zip(1..).all(|(envelope, at)| word(known + at).load(Relaxed) == envelope.0)
        {
            return (entry.number, 0);
        }
        let number = self.count;
        (*entry, self.count) = (Numbered { offset: length as u16, number }, number.wrapping_add(1));
        word(length).store(lead, Relaxed);
        envelopes.iter().zip(1..).for_each(|(envelope, at)| word(length + at).store(envelope.0, Relaxed));
        (number, 1 + envelopes.len())
    }
}
