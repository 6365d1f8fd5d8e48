//! Codes a shape against the last one with the same head, so that a new tag or size costs a byte.
//!
//! A shape is: the number of its head (a new number is followed by the head itself), its length,
//! and for each four words a mask of the 32-bit halves that changed, with their differences.

use rustc_hash::FxHashMap;

use super::varint::{put, take, unzigzag, zigzag};

const GROUP: usize = 4;

/// The last shape for each head of one block.
#[derive(Default)]
pub struct ShapeCoder {
    numbers: FxHashMap<u64, usize>,
    last: Vec<Vec<u64>>,
}

impl ShapeCoder {
    pub fn clear(&mut self) {
        self.numbers.clear();
        self.last.clear();
    }

    #[inline]
    pub fn encode(&mut self, shape: &[u64], out: &mut Vec<u8>) {
        let number = *self.numbers.entry(shape[0]).or_insert(self.last.len());
        put(out, number as u64);
        if number == self.last.len() {
            put(out, shape[0]);
            self.last.push(Vec::new());
        }
        put(out, shape.len() as u64);
        let last = &mut self.last[number];
        last.resize(shape.len(), 0);
        for (old, new) in last[1..].chunks_mut(GROUP).zip(shape[1..].chunks(GROUP)) {
            let (mask_at, mut mask) = (out.len(), 0);
            out.push(0);
            for (index, (old, &new)) in old.iter_mut().zip(new).enumerate() {
                if *old == new {
                    continue;
                }
                for half in 0..2 {
                    let change = ((new >> (32 * half)) as i32).wrapping_sub((*old >> (32 * half)) as i32);
                    if change != 0 {
                        mask |= 1 << (2 * index + half);
                        put(out, zigzag(change.into()));
                    }
                }
                *old = new;
            }
            out[mask_at] = mask;
        }
    }

    /// The next shape, unless it is malformed or has more than `room` words.
    #[inline]
    pub fn decode(&mut self, bytes: &mut &[u8], room: usize) -> Option<&[u64]> {
        let number = take(bytes)? as usize;
        if number == self.last.len() {
            self.last.push(vec![take(bytes)?]);
        }
        let length = take(bytes)? as usize;
        let shape = self.last.get_mut(number).filter(|_| (1..=room).contains(&length))?;
        shape.resize(length, 0);
        for group in shape[1..].chunks_mut(GROUP) {
            let mut mask = *bytes.split_off_first()?;
            while mask != 0 {
                let half = mask.trailing_zeros() as usize;
                let (word, shift) = (group.get_mut(half / 2)?, 32 * (half % 2));
                let value = ((*word >> shift) as u32).wrapping_add(unzigzag(take(bytes)?) as u32);
                *word = *word & !(0xFFFF_FFFF << shift) | u64::from(value) << shift;
                mask &= mask - 1;
            }
        }
        Some(shape)
    }
}
