//! Where things are in a ring, counted in 64-bit words.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::Owner;
use super::words::{Word, fence, load};
use crate::codec::segment::{self, MAX_SEGMENT_WORDS, Position};
use crate::{ThreadId, Ticks};

pub const MAGIC: u64 = u64::from_le_bytes(*b"MPIRING1");

/// The header's words. The two sides write to different cache lines.
pub mod at {
    pub const MAGIC: usize = 0;
    pub const BUFFER: usize = 1;
    pub const OWNER_BYTES: usize = 2;
    /// Set when the tracer has given up, since a full disk leaves no other place to say so.
    pub const STOPPED: usize = 3;
    /// The signal that is ending the process, in case the flusher gets no time to say so.
    pub const SIGNAL: usize = 7;
    pub const CURSOR: usize = 16;
    /// Raised before the frame of a call in progress is written.
    pub const SEQUENCE: usize = 17;
    /// While an untimed poll is in progress, the number of its fold from 1.
    pub const POLLING: usize = 18;
    /// For each run of polls, the count of its fold up to which they may go untimed.
    pub const LIMITS: usize = 20;
    /// How many segments the flusher has written out.
    pub const RELEASED: usize = 32;
    pub const OWNER: usize = 48;
    pub const OWNER_END: usize = 1008;
    pub const FRAMES: usize = 1024;
}

/// The header, and the room for frames that every ring has.
pub type Header = [Word; at::FRAMES + MIN_FRAME_WORDS];

/// The words of a segment's own header.
pub mod segment_at {
    /// The segment's number from 1, or 0 while its header changes.
    pub const GENERATION: usize = 0;
    /// One more than its final length, or 0 while it is open.
    pub const SEALED: usize = 1;
    pub const POSITION: usize = 2;
    pub const RECORDS: usize = 8;
}

/// The least room for the frames of calls in progress.
const MIN_FRAME_WORDS: usize = 1024;
/// The words of a fold before its shape.
pub const FOLD_HEAD: usize = 5;
/// How many functions can have a run of untimed polls at once.
pub const RUNS: usize = 8;
/// How many sites' polls can be open at once.
pub const FOLDS: usize = 32;

/// What the producer has published.
///
/// ```text
///  63  53  52      51      46 45       40 39   32 31    20 19     0
/// | zero | vacant | end fold | first fold | depth | slot   | length |
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor(pub u64);

impl Cursor {
    pub const ONE_DEEPER: u64 = 1 << 32;
    pub const ONE_CLOSED: u64 = 1 << 40;
    pub const ONE_OPENED: u64 = 1 << 46;
    pub const FOLD_BITS: u64 = 0xFFF << 40;
    /// No thread owns the ring.
    pub const VACANT: u64 = 1 << 52;

    /// The valid words of the open segment.
    #[inline(always)]
    pub fn length(self) -> usize {
        (self.0 & 0xF_FFFF) as usize
    }

    pub fn slot(self) -> usize {
        (self.0 >> 20 & 0xFFF) as usize
    }

    pub fn at_start_of(self, slot: usize) -> Self {
        Self(self.0 & !0xFFFF_FFFF | (slot as u64) << 20)
    }

    #[inline(always)]
    pub fn depth(self) -> u8 {
        (self.0 >> 32) as u8
    }

    #[inline(always)]
    pub fn folds(self) -> std::ops::Range<usize> {
        (self.0 >> 40 & 63) as usize..(self.0 >> 46 & 63) as usize
    }
}

/// The sizes of a ring's parts, which all follow from the size of its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    buffer: u64,
    pub(crate) slots: usize,
    pub(crate) segment_words: usize,
    pub(crate) frame_words: usize,
    pub(crate) fold_words: usize,
}

impl Geometry {
    /// The smallest buffer, in bytes.
    pub const MIN: u64 = 4 << 10;
    /// The largest buffer, in bytes.
    pub const MAX: u64 = 1 << 30;

    /// A ring that is small enough for the model checker.
    #[cfg(all(test, feature = "loom"))]
    pub(crate) const fn tiny(segment_words: usize) -> Self {
        Self { buffer: 0, slots: 2, segment_words, frame_words: MIN_FRAME_WORDS, fold_words: 0 }
    }

    /// The geometry for `buffer` bytes of segments, if that is within the limits.
    pub fn new(buffer: u64) -> Option<Self> {
        let words = (buffer / 8) as usize;
        let segment_words = (words / 8).min(MAX_SEGMENT_WORDS / 4);
        (Self::MIN..=Self::MAX).contains(&buffer).then(|| Self {
            buffer,
            slots: words / segment_words,
            segment_words,
            frame_words: (words / 8).clamp(MIN_FRAME_WORDS, 1 << 22),
            fold_words: (words / 256).clamp(64, MAX_SEGMENT_WORDS / FOLDS - 8),
        })
    }

    /// The size of the whole ring.
    pub fn bytes(&self) -> usize {
        8 * self.segment(self.slots)
    }

    #[inline(always)]
    pub(crate) fn fold(&self, index: usize) -> usize {
        at::FRAMES + self.frame_words + index * self.fold_words
    }

    pub(crate) fn segment(&self, slot: usize) -> usize {
        self.fold(FOLDS) + slot * self.segment_words
    }

    /// The words of records that fit a segment.
    pub(crate) fn capacity(&self) -> usize {
        self.segment_words - segment_at::RECORDS
    }
}

/// The words of a ring, in memory or in a file.
pub trait Memory {
    /// Copies words out, in order after all earlier reads and before all later ones.
    fn read(&self, at: usize, length: usize) -> Option<Vec<u64>>;

    fn word(&self, at: usize) -> Option<u64> {
        self.read(at, 1)?.pop()
    }
}

/// A ring in memory that is never given back.
#[derive(Clone, Copy)]
pub struct Ring {
    pub(crate) words: &'static [Word],
    pub(crate) geometry: Geometry,
}

impl Ring {
    /// Sets up a ring in zeroed `words`, which must cover [`Geometry::bytes`].
    pub fn new(words: &'static [Word], geometry: Geometry) -> Self {
        let ring = Self { words: &words[..geometry.bytes() / 8], geometry };
        ring.store(at::BUFFER, geometry.buffer);
        ring.store(at::CURSOR, Cursor::VACANT);
        ring
    }

    /// Says whose ring this is. A reader ignores it until then.
    pub fn claim(&self, owner: &Owner) {
        let bytes = crate::codec::record::encode(owner);
        (at::OWNER..at::OWNER_END).zip(segment::to_words(&bytes)).for_each(|(at, word)| self.store(at, word));
        self.store(at::OWNER_BYTES, bytes.len() as u64);
        self.store(at::MAGIC, MAGIC);
    }

    /// Tells readers that the rank went on after the last event here.
    pub fn mark_stopped(&self) {
        self.store(at::STOPPED, 1);
    }

    /// Tells readers that a signal is ending the process, unless one already is. A signal handler may call this.
    pub fn mark_signal(&self, number: i32) {
        if self.load(at::SIGNAL) == 0 {
            self.store(at::SIGNAL, number as u64);
        }
    }

    #[inline(always)]
    pub(crate) fn store(&self, at: usize, word: u64) {
        self.words[at].store(word, Release);
    }

    #[inline(always)]
    pub(crate) fn load(&self, at: usize) -> u64 {
        self.words[at].load(Acquire)
    }

    /// Copies out words that an acquiring load has shown to be written, as far as `copy` lacks them.
    pub(crate) fn copy_out(&self, at: usize, length: usize, copy: &mut Vec<u64>) {
        copy.extend(self.words[at + copy.len()..at + length.max(copy.len())].iter().map(load));
    }
}

impl Memory for Ring {
    fn read(&self, at: usize, length: usize) -> Option<Vec<u64>> {
        let words = self.words.get(at..)?.get(..length)?.iter().map(load).collect();
        fence(Acquire);
        Some(words)
    }
}

pub fn position_words(position: Position) -> [u64; 4] {
    [position.thread.0.into(), position.event, position.request, position.time.0]
}

/// Where the segment at `segment` begins.
pub fn read_position(memory: &impl Memory, segment: usize) -> Option<Position> {
    let [thread, event, request, time] = memory.read(segment + segment_at::POSITION, 4)?.try_into().ok()?;
    Some(Position { thread: ThreadId(thread as u32), event, request, time: Ticks(time) })
}
