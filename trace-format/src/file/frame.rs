//! The envelope of everything in a file. Numbers are little-endian.
//!
//! ```text
//! 0      4      8        12         16       20       24            32              40      48    56         60
//! | sync | kind | length | body CRC | thread | events | first event | first request | start | end | head CRC | body
//! ```
//!
//! Bytes 16 to 56 are the [`Summary`] of a block, so that a reader can index a file without reading
//! bodies. After damage it looks for the next sync word that starts a sound head.

use std::io;

use super::{MAGIC, VERSION};
use crate::codec::block::{Batch, Summary};
use crate::codec::record;
use crate::{Header, Samples, TeamWork, ThreadId, Ticks};

pub const HEAD: usize = 60;
pub const SYNC: [u8; 4] = *b"\xF5mpf";
/// The longest body that is written or read.
pub const MAX_BODY: usize = record::MAX_BYTES;

/// What a frame holds. A reader skips kinds that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(u32);

impl Kind {
    pub const HEADER: Self = Self(1);
    pub const FORMAT_1_DEFINITIONS: Self = Self(2);
    pub const EVENTS: Self = Self(3);
    pub const STATE: Self = Self(4);
    pub const CHECKPOINT: Self = Self(5);
    pub const SAMPLES: Self = Self(6);
    pub const DEFINITIONS: Self = Self(7);
    pub const TEAM_WORK: Self = Self(8);
}

#[derive(Clone, Copy, Debug)]
pub struct FrameHead {
    pub kind: Kind,
    pub length: u32,
    pub checksum: u32,
    pub summary: Summary,
}

/// Appends a whole frame.
pub fn append(out: &mut Vec<u8>, kind: Kind, summary: &Summary, body: &[u8]) {
    let head = out.len();
    out.extend(SYNC);
    let narrow = [kind.0, body.len() as u32, crc32fast::hash(body), summary.thread.0, summary.events];
    out.extend(narrow.into_iter().flat_map(u32::to_le_bytes));
    let wide = [summary.first_event, summary.first_request, summary.start.0, summary.end.0];
    out.extend(wide.into_iter().flat_map(u64::to_le_bytes));
    out.extend(crc32fast::hash(&out[head..]).to_le_bytes());
    out.extend_from_slice(body);
}

/// What a file begins with.
pub fn opening(header: &Header) -> Vec<u8> {
    let mut out = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
    append(&mut out, Kind::HEADER, &Summary::default(), &record::encode(header));
    out
}

/// Appends the frame of a list of definitions. Call paths repeat their outer frames, so it is compressed.
pub fn append_definitions(out: &mut Vec<u8>, list: &[u8]) -> io::Result<()> {
    append(out, Kind::DEFINITIONS, &Summary::default(), &zstd::bulk::compress(list, 1)?);
    Ok(())
}

/// Appends the frames of a batch's definitions and events, where it has any.
pub fn append_batch(out: &mut Vec<u8>, batch: &Batch<'_>) -> io::Result<()> {
    if !batch.definitions.is_empty() {
        append_definitions(out, batch.definitions)?;
    }
    if batch.summary.events > 0 {
        append(out, Kind::EVENTS, &batch.summary, batch.body);
    }
    Ok(())
}

/// The list of records in the body of a frame of definitions, unless it is malformed.
pub fn definitions(body: &[u8]) -> Option<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(body).ok()??;
    crate::codec::compression::decompress(body, usize::try_from(size).ok().filter(|&size| size <= MAX_BODY)?)
}

/// Appends the frame of a batch of samples.
pub fn append_samples(out: &mut Vec<u8>, batch: &Samples) -> io::Result<()> {
    let times = || batch.samples.iter().map(|sample| sample.at);
    let (start, end) = (times().min().unwrap_or_default(), times().max().unwrap_or_default());
    let events = batch.samples.len() as u32;
    let summary = Summary { thread: batch.thread, events, start, end, ..Summary::default() };
    append(out, Kind::SAMPLES, &summary, &batch.encode()?);
    Ok(())
}

/// Appends the frame of a batch of OpenMP's sums.
pub fn append_team_work(out: &mut Vec<u8>, batch: &TeamWork) -> io::Result<()> {
    let start = batch.slices.iter().map(|slice| slice.start).min().unwrap_or_default();
    let end = batch.slices.iter().map(|slice| slice.end).max().unwrap_or_default();
    append(out, Kind::TEAM_WORK, &Summary { start, end, ..Summary::default() }, &batch.encode()?);
    Ok(())
}

impl FrameHead {
    pub fn parse(bytes: &[u8; HEAD]) -> Option<Self> {
        let narrow = |at: usize| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
        let wide = |at: usize| u64::from(narrow(at)) | u64::from(narrow(at + 4)) << 32;
        let sound = bytes[..4] == SYNC
            && crc32fast::hash(&bytes[..56]) == narrow(56)
            && narrow(8) as usize <= MAX_BODY;
        sound.then(|| Self {
            kind: Kind(narrow(4)),
            length: narrow(8),
            checksum: narrow(12),
            summary: Summary {
                thread: ThreadId(narrow(16)),
                events: narrow(20),
                first_event: wide(24),
                first_request: wide(32),
                start: Ticks(wide(40)),
                end: Ticks(wide(48)),
            },
        })
    }
}
