//! Codes a shape against the last one with the same head, so that a new tag or size costs a byte.
//!
//! A shape is: the number of its head (a new number is followed by the head itself), its length,
//! and for each four words a mask of the 32-bit halves that changed, with their differences.

use rustc_hash::FxHashMap;

use super::varint::{Pen, take, unzigzag, zigzag};

const GROUP: usize = 4;
/// The most bytes that coding takes for each word of a shape's record.
pub const BYTES_PER_WORD: usize = 11;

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

    #[inline(never)]
    pub fn encode(&mut self, shape: &[u64], out: &mut Pen<'_>) {
        let Some((&head, actions)) = shape.split_first() else { return };
        out.with(|out| {
            let number = self.numbers.get(&head).copied().unwrap_or(self.last.len());
            out.put(number as u64);
            if number == self.last.len() {
                out.put(head);
                self.numbers.insert(head, number);
                self.last.push(Vec::new());
            }
            out.put(shape.len() as u64);
            let last = &mut self.last[number];
            if last.len() != actions.len() {
                last.resize(actions.len(), 0);
            }
            let ((old_groups, old_rest), (groups, rest)) =
                (last.as_chunks_mut::<GROUP>(), actions.as_chunks::<GROUP>());
            old_groups.iter_mut().zip(groups).for_each(|(old, new)| encode_group(old, new, out));
            if !rest.is_empty() {
                encode_group(old_rest, rest, out);
            }
        });
    }

    /// The next shape, unless it is malformed or has more than `room` words.
    #[inline]
    pub fn decode(&mut self, bytes: &mut &[u8], room: usize) -> Option<&[u64]> {
        let number = take(bytes)? as usize;
        if number == self.last.len() {
            self.last.push(vec![take(bytes)?]);
        }
        let length = take(bytes)? as usize;
        // Each group takes at least the byte of its mask.
        let room = room.min(1 + GROUP * bytes.len());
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

#[inline(always)]
fn encode_group(old: &mut [u64], new: &[u64], out: &mut Pen<'_>) {
    let (mask_at, mut mask) = (out.length, 0);
    out.length += 1;
    let mut word = |index: usize| {
        let (Some(old), Some(&new)) = (old.get_mut(index), new.get(index)) else { return };
        if *old != new {
            for half in [0, 1] {
                let change = ((new >> (32 * half)) as i32).wrapping_sub((*old >> (32 * half)) as i32);
                if change != 0 {
                    mask |= 1 << (2 * index + half);
                    out.put(zigzag(change.into()));
                }
            }
            *old = new;
        }
    };
    (0..GROUP).for_each(&mut word);
    out.buffer[mask_at] = mask;
}
