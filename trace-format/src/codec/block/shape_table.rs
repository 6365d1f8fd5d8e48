//! Decodes the column of [shapes](super::shapes).

use super::shapes::GROUP;
use super::varint::{take, unzigzag};
use crate::codec::words::{decode_shape, requests_started};
use crate::{Action, Bytes, Head, Shape, Tag, TagAndSize, prefetch};

/// The decoded shapes of a block.
#[derive(Debug, Default)]
pub struct ShapeTable {
    pub entries: Vec<Entry>,
    actions: Vec<Action>,
}

/// One of them.
#[derive(Clone, Debug)]
pub struct Entry {
    head: Head,
    /// The place of its first action, and how many it has.
    first: u32,
    count: u32,
    /// How many requests it starts.
    pub requests: u32,
}

impl ShapeTable {
    /// Decodes `most` shapes or fewer, unless they are malformed or have more than `room` words in all.
    pub fn decode(mut bytes: &[u8], most: usize, mut room: usize) -> Option<Self> {
        let (mut shapes, mut heads) = (Self::default(), Heads::default());
        while !bytes.is_empty() && shapes.entries.len() < most {
            let (number, first) = (take(&mut bytes)? as usize, shapes.actions.len() as u32);
            let (head, requests) = match number.checked_sub(heads.last.len()) {
                Some(back @ 1..) => {
                    let earlier = shapes.entries.get(shapes.entries.len().checked_sub(back)?)?.clone();
                    room = room.checked_sub(1 + GROUP * earlier.count as usize)?;
                    shapes.add_variant(&earlier, &mut bytes)?;
                    (earlier.head, earlier.requests)
                }
                _ => {
                    let words = heads.decode(number, &mut bytes, room)?;
                    room -= words.len();
                    (decode_shape(words, &mut shapes.actions)?, requests_started(words))
                }
            };
            shapes.entries.push(Entry { head, first, count: shapes.actions.len() as u32 - first, requests });
        }
        Some(shapes)
    }

    /// The shape of one of the entries.
    #[inline(always)]
    pub fn shape(&self, entry: &Entry) -> Shape<'_> {
        let first = entry.first as usize;
        entry.head.with(&self.actions[first..first + entry.count as usize])
    }

    pub fn prefetch(&self) {
        prefetch(&self.entries[..]);
        prefetch(&self.actions[..]);
    }

    fn add_variant(&mut self, earlier: &Entry, bytes: &mut &[u8]) -> Option<()> {
        for index in earlier.first..earlier.first + earlier.count {
            let mut action = self.actions[index as usize];
            let before = action.tag_and_size();
            let tag = Tag(before.tag().0.wrapping_add(unzigzag(take(bytes)?) as i32));
            let size = before.low_size().wrapping_add(unzigzag(take(bytes)?) as u32);
            action.set_tag_and_size(TagAndSize::new(tag, Bytes(size.into())));
            self.actions.push(action);
        }
        Some(())
    }
}

/// The last shape for each head of the block that is being decoded.
#[derive(Default)]
struct Heads {
    last: Vec<Vec<u64>>,
}

impl Heads {
    /// The next shape with the head `number`, unless it is malformed or has more than `room` words.
    #[inline]
    fn decode(&mut self, number: usize, bytes: &mut &[u8], room: usize) -> Option<&[u64]> {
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
