//! The two values of a message that a loop tends to vary.

use crate::{Bytes, Tag};

/// A tag, and the lower 32 bits of a size. The upper bits are the template's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TagAndSize(pub u64);

impl TagAndSize {
    /// That of an action without a message.
    pub const NONE: Self = Self::new(Tag::ANY, Bytes(0));

    /// This tag and size.
    #[inline(always)]
    pub const fn new(tag: Tag, bytes: Bytes) -> Self {
        Self((tag.0 as u32 as u64) << 32 | bytes.0 as u32 as u64)
    }

    /// The tag.
    #[inline(always)]
    pub fn tag(self) -> Tag {
        Tag((self.0 >> 32) as i32)
    }

    /// The size's lower bits.
    #[inline(always)]
    pub fn low_size(self) -> u32 {
        self.0 as u32
    }

    /// `size` with these lower bits.
    #[inline(always)]
    pub(crate) fn size_like(self, size: Bytes) -> Bytes {
        Bytes(size.0 >> 32 << 32 | u64::from(self.low_size()))
    }
}
