//! Codes a shape against the last one with the same head, so that a new tag or size costs a byte.
//!
//! A shape is: the number of its head (a new number is followed by the head itself), its length,
//! and for each four words a mask of the 32-bit halves that changed, with their differences.
//!
//! A number beyond the next new head's stands for a variant of the shape so many places back. It is
//! followed by the differences of each action's tag and size.

use rustc_hash::FxHashMap;

use super::varint::{Pen, zigzag};
use crate::TagAndSize;
use crate::codec::words::{actions_of, requests_started};

/// The words that one mask covers.
pub const GROUP: usize = 4;
/// The halves of a message's four words that hold its tag and size.
const TAG_AND_SIZE: u8 = 0b0011_1000;
/// The most bytes that coding takes for each word of a shape's record.
pub const BYTES_PER_WORD: usize = 11;

/// Shapes of one block that differ in nothing but the tags and sizes of their messages. A checkpoint
/// works per kind, so it stays cheap for programs whose shapes never repeat.
pub struct Kind {
    /// Where the words of its first shape begin in the segment, and how many they are.
    pub offset: u32,
    pub length: u32,
    /// How many requests each of its events starts.
    pub requests: u32,
    pub events: u32,
}

/// Codes the shapes of one block, and sorts them into kinds.
#[derive(Default)]
pub struct ShapeEncoder {
    pub kinds: Vec<Kind>,
    numbers: FxHashMap<u64, usize>,
    last: Vec<Last>,
    /// The head of the latest shape.
    latest: usize,
}

/// The last shape with one head.
struct Last {
    head: u64,
    actions: Vec<u64>,
    kind: u32,
    /// The halves of each group that may change within the kind.
    free: u8,
    /// The head that came next the last time, which in a loop it does again.
    successor: usize,
}

impl ShapeEncoder {
    pub fn clear(&mut self) {
        self.kinds.clear();
        self.numbers.clear();
        self.last.clear();
    }

    /// Codes the shape at `offset` of its segment, and gives the place of its kind.
    #[inline(always)]
    pub fn encode(&mut self, shape: &[u64], offset: u32, out: &mut Pen<'_>) -> u32 {
        let Some((&head, actions)) = shape.split_first() else { return 0 };
        let expected = self.last.get(self.latest).map_or(usize::MAX, |latest| latest.successor);
        let mut changed = 0;
        let last = match self.last.get_mut(expected) {
            Some(last) if last.head == head && last.actions.len() == actions.len() => {
                self.latest = expected;
                out.put(expected as u64);
                last
            }
            _ => {
                let resized = out.with(|out| self.find(head, actions.len(), out));
                changed = if resized { u8::MAX } else { 0 };
                &mut self.last[self.latest]
            }
        };
        out.put(shape.len() as u64);
        let ((old_groups, old_rest), (groups, rest)) =
            (last.actions.as_chunks_mut::<GROUP>(), actions.as_chunks::<GROUP>());
        for (old, new) in old_groups.iter_mut().zip(groups) {
            changed |= encode_group(old, new, out);
        }
        if !rest.is_empty() {
            changed |= encode_group(old_rest, rest, out);
        }
        if changed & !last.free != 0 {
            last.begin_kind(shape, offset, &mut self.kinds);
        }
        last.kind
    }

    /// How many heads the block has so far.
    pub fn heads(&self) -> usize {
        self.last.len()
    }

    /// Writes which head comes next, and makes it the latest. Says whether its shape's length is new.
    #[inline(never)]
    fn find(&mut self, head: u64, length: usize, out: &mut Pen<'_>) -> bool {
        let number = *self.numbers.entry(head).or_insert(self.last.len());
        let new = number == self.last.len();
        out.put(number as u64);
        if new {
            out.put(head);
            self.last.push(Last { head, actions: Vec::new(), kind: 0, free: 0, successor: usize::MAX });
        }
        if let Some(latest) = self.last.get_mut(self.latest) {
            latest.successor = number;
        }
        self.latest = number;
        let actions = &mut self.last[number].actions;
        let resized = new || actions.len() != length;
        actions.resize(length, 0);
        resized
    }
}

impl Last {
    #[inline(never)]
    fn begin_kind(&mut self, shape: &[u64], offset: u32, kinds: &mut Vec<Kind>) {
        let only_messages = actions_of(shape).all(|action| action.len() == GROUP);
        (self.kind, self.free) = (kinds.len() as u32, if only_messages { TAG_AND_SIZE } else { 0 });
        kinds.push(Kind { offset, length: shape.len() as u32, requests: requests_started(shape), events: 0 });
    }
}

/// Codes a variant of the shape that came `back` places earlier and had the tags and sizes `old`, in a block
/// with so many `heads`.
#[inline(always)]
pub fn encode_variant(heads: usize, back: u32, old: &[u64], new: &[u64], out: &mut Pen<'_>) {
    out.put(heads as u64 + u64::from(back));
    for (&old, &new) in old.iter().zip(new) {
        let (old, new) = (TagAndSize(old), TagAndSize(new));
        out.put(zigzag(new.tag().0.wrapping_sub(old.tag().0).into()));
        out.put(zigzag((new.low_size().wrapping_sub(old.low_size()) as i32).into()));
    }
}

/// Codes how `new` differs from `old`, which it replaces. Gives the mask.
#[inline(always)]
fn encode_group(old: &mut [u64], new: &[u64], out: &mut Pen<'_>) -> u8 {
    let mask_at = out.length;
    out.length += 1;
    let mask = encode_word::<0>(old, new, out)
        | encode_word::<1>(old, new, out)
        | encode_word::<2>(old, new, out)
        | encode_word::<3>(old, new, out);
    out.buffer[mask_at] = mask;
    mask
}

#[inline(always)]
fn encode_word<const INDEX: usize>(old: &mut [u64], new: &[u64], out: &mut Pen<'_>) -> u8 {
    let (Some(old), Some(&new)) = (old.get_mut(INDEX), new.get(INDEX)) else { return 0 };
    if *old == new {
        return 0;
    }
    let (old, mut mask) = (std::mem::replace(old, new), 0);
    for half in 0..2 {
        let change = ((new >> (32 * half)) as i32).wrapping_sub((old >> (32 * half)) as i32);
        if change != 0 {
            mask |= 1 << (2 * INDEX + half);
            out.put(zigzag(change.into()));
        }
    }
    mask
}
