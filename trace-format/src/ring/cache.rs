//! Numbers the shapes and variants of the open segment, and writes each new one into it.

use super::words::{Word, holds, load, store, store_all};
use crate::TagAndSize;
use crate::codec::segment;

/// 2^64 over the golden ratio. Multiplying by it spreads similar numbers evenly over the upper bits.
pub const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

const BITS: u32 = 13;

/// Two small hash tables. They may forget a record, which is then merely written again.
pub struct ShapeCache {
    shapes: Box<[Numbered; 1 << BITS]>,
    variants: Box<[Numbered; 1 << BITS]>,
    count: u16,
}

/// A shape or a variant that the open segment has.
#[derive(Clone, Copy)]
#[repr(align(4))]
pub struct Numbered {
    /// Where its record begins in the segment.
    pub offset: u16,
    pub number: u16,
}

/// No segment is so long.
const EMPTY: Numbered = Numbered { offset: u16::MAX, number: 0 };

#[inline(always)]
fn place(words: impl Iterator<Item = u64>, lead: u64) -> usize {
    let sum = words.fold(lead, |sum, word| sum.rotate_left(19).wrapping_add(word));
    (sum.wrapping_mul(GOLDEN) >> (u64::BITS - BITS)) as usize
}

impl ShapeCache {
    pub fn new() -> Self {
        // A table is never on the stack, which is the application's and may be small.
        let table = || vec![EMPTY; 1 << BITS].try_into().unwrap_or_else(|_| unreachable!("it is so long"));
        Self { shapes: table(), variants: table(), count: 0 }
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.count) > 0 {
            self.shapes.fill(EMPTY);
            self.variants.fill(EMPTY);
        }
    }

    /// The record of `shape`, and how many words were added for it at `length` of the segment's `records`.
    pub fn shape(&mut self, shape: &[u64], records: &[Word], length: usize) -> (Numbered, usize) {
        let lead = segment::shape_lead(shape);
        let entry = &mut self.shapes[place(shape.iter().copied(), lead)];
        let known = records.get(usize::from(entry.offset)..usize::from(entry.offset) + 1 + shape.len());
        let words = std::iter::once(lead).chain(shape.iter().copied());
        if known.is_some_and(|known| holds(known, words.clone())) {
            return (*entry, 0);
        }
        store_all(&records[length..], words);
        (entry.assign(&mut self.count, length), 1 + shape.len())
    }

    /// The number of the variant whose record begins with `lead`, and how many words were added for it.
    #[inline(always)]
    pub fn variant(
        &mut self,
        lead: u64,
        values: &[TagAndSize],
        records: &[Word],
        length: usize,
    ) -> (u16, usize) {
        let entry = &mut self.variants[variant_place(lead, values)];
        let offset = usize::from(entry.offset);
        if let Some([known_lead, known @ ..]) = records.get(offset..offset + 1 + values.len())
            && load(known_lead) == lead
            && first_difference(known, values).is_none_or(|index| index >= segment::variant_actions(lead))
        {
            return (entry.number, 0);
        }
        // The call's own record will overwrite any values that are left over.
        let record = &records[length..length + 1 + values.len()];
        store(&record[0], lead);
        store_all(&record[1..], values.iter().map(|value| value.0));
        (entry.assign(&mut self.count, length).number, 1 + segment::variant_actions(lead))
    }
}

/// Three values at most go into the hash, so that it takes no loop.
#[inline(always)]
fn variant_place(lead: u64, values: &[TagAndSize]) -> usize {
    let sum = match *values {
        [] => 0,
        [only] => only.0,
        [first, .., last] => first.0.rotate_left(19) ^ values[values.len() / 2].0.rotate_left(38) ^ last.0,
    };
    (lead.rotate_left(25).wrapping_add(sum).wrapping_mul(GOLDEN) >> (u64::BITS - BITS)) as usize
}

#[inline(always)]
fn first_difference(known: &[Word], values: &[TagAndSize]) -> Option<usize> {
    let (known, mut index) = (&known[..values.len()], 0);
    while index < values.len() {
        if load(&known[index]) != values[index].0 {
            return Some(index);
        }
        index += 1;
    }
    None
}

impl Numbered {
    /// Makes this the record at `offset`, which takes the next number.
    #[inline(always)]
    fn assign(&mut self, count: &mut u16, offset: usize) -> Self {
        *self = Self { offset: offset as u16, number: *count };
        *count = count.wrapping_add(1);
        *self
    }
}
