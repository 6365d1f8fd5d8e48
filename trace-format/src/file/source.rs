//! Fetches the frames of an indexed file, which a running rank may have trimmed since.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::scan::{Extent, Scan};
use crate::{Header, Retention};

/// The most bytes of a summary that are held in memory.
const MOST_HELD: u64 = 1 << 26;

#[derive(Debug, Default)]
pub enum Source {
    /// The file only grows.
    #[default]
    Fixed,
    /// Its frames move towards the front, and the oldest drop out. They had moved so far when indexed.
    Moving(i64),
    /// All its frames are soon replaced, so this is a copy.
    Held(Vec<u8>),
}

/// How far the frames have moved, for a scan that has read just the header.
fn moved(scan: &Scan, header: &Header) -> i64 {
    header.dropped.shift.wrapping_sub(scan.offset() as i64)
}

impl Source {
    /// That of a scan which has read just the header.
    pub fn new(scan: &Scan, header: &Header) -> Self {
        if header.retention == Retention::Everything {
            Self::Fixed
        } else {
            Self::Moving(moved(scan, header))
        }
    }

    /// A copy of what has been scanned.
    pub fn held(scan: &Scan) -> io::Result<Self> {
        if scan.length > MOST_HELD {
            return Ok(Self::Fixed);
        }
        let mut copy = vec![0; scan.length as usize];
        scan.file().read_exact_at(&mut copy, 0)?;
        Ok(Self::Held(copy))
    }

    /// A frame's body, if it is still there and sound.
    pub fn read(&self, path: &Path, extent: &Extent) -> Option<Vec<u8>> {
        match self {
            Self::Fixed => extent.read(&File::open(path).ok()?),
            Self::Held(copy) => extent.read_copy(copy),
            Self::Moving(before) => {
                let ((scan, header), mut extent) = (Scan::open(path).ok()?, *extent);
                extent.offset =
                    extent.offset.checked_add_signed(before.wrapping_sub(moved(&scan, &header)))?;
                extent.read(scan.file())
            }
        }
    }
}
