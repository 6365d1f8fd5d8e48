//! A block: some consecutive events of one thread, in compressed columns. It decodes alone.
//!
//! The body is the end of the previous event, then for each column its size, its stored size and
//! its zstd frame. All numbers are LEB128.
//!
//! | Column | Holds |
//! |---|---|
//! | shapes | Each shape in the order of first use, coded against an earlier one |
//! | order | Per event: 0 for the next new shape, else the shape's number from 1 |
//! | gaps | Per event: the first byte of the zigzagged time since the previous event's end |
//! | durations | Per event: the first byte of its length |
//! | tails | The other bytes of gaps and durations, in event order |
//! | folds | Per fold: the events since the previous fold, its calls, and its time |

mod columns;
mod decode;
mod encode;
mod shape_table;
mod shapes;
mod varint;

pub use decode::{Block, Cursor, Events};
pub use encode::{Batch, Encoder};

use crate::{ThreadId, Ticks};

const COLUMNS: usize = 6;

/// What is known of a block without decoding it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Whose events they are.
    pub thread: ThreadId,
    /// How many there are.
    pub events: u32,
    /// The number of the first.
    pub first_event: u64,
    /// The thread's next request number before the first.
    pub first_request: u64,
    /// The earliest start.
    pub start: Ticks,
    /// The latest end.
    pub end: Ticks,
}

impl Summary {
    /// The number of the event after the last.
    pub fn end_event(&self) -> u64 {
        self.first_event.saturating_add(self.events.into())
    }
}
