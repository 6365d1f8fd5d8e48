//! Fetches the frames of an indexed file, which a running rank may have trimmed since.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::scan::{Extent, Scan};
use crate::{Header, Retention};

/// The most bytes of a summary that are held in memory.
const MOST_HELD: u64 = 1 << 26;
/// The most files that a process keeps open, well within the usual limit of 1,024.
const MOST_OPEN: usize = 512;

static OPEN: AtomicUsize = AtomicUsize::new(0);

/// A file that stays readable after a successor has taken its name, except on NFS.
#[derive(Debug)]
pub struct OpenFile(File);

impl OpenFile {
    fn of(scan: &Scan) -> Option<Self> {
        let file = scan.file().try_clone().ok()?;
        let others = OPEN.fetch_add(1, Relaxed);
        Some(Self(file)).filter(|_| others < MOST_OPEN)
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Relaxed);
    }
}

#[derive(Debug, Default)]
pub enum Source {
    /// The file only grows.
    #[default]
    Fixed,
    /// Its frames move towards the front, and the oldest drop out. They had moved so far when indexed.
    Moving { indexed_at: i64, open: Option<OpenFile> },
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
            Self::Moving { indexed_at: moved(scan, header), open: None }
        }
    }

    /// Keeps what has been scanned within reach, as far as that can be done, while its rank goes on.
    pub fn pin(&mut self, scan: &Scan, header: &Header) -> io::Result<()> {
        if header.retention == Retention::Totals && scan.length <= MOST_HELD {
            let mut copy = vec![0; scan.length as usize];
            scan.file().read_exact_at(&mut copy, 0)?;
            *self = Self::Held(copy);
        } else if let Self::Moving { open, .. } = self {
            *open = OpenFile::of(scan);
        }
        Ok(())
    }

    /// A frame's body, if it is still there and sound.
    pub fn read(&self, path: &Path, extent: &Extent) -> Option<Vec<u8>> {
        match self {
            Self::Fixed => extent.read(&File::open(path).ok()?),
            Self::Held(copy) => extent.read_copy(copy),
            Self::Moving { indexed_at, open } => {
                let where_it_is_now = || {
                    let ((scan, header), mut extent) = (Scan::open(path).ok()?, *extent);
                    let distance = indexed_at.wrapping_sub(moved(&scan, &header));
                    extent.offset = extent.offset.checked_add_signed(distance)?;
                    extent.read(scan.file())
                };
                open.as_ref().and_then(|open| extent.read(&open.0)).or_else(where_it_is_now)
            }
        }
    }

    /// Whether the file has been trimmed since it was indexed, which explains a frame that is not found.
    pub fn was_trimmed(&self, path: &Path) -> bool {
        let Self::Moving { indexed_at, .. } = self else { return false };
        Scan::open(path).is_ok_and(|(scan, header)| moved(&scan, &header) != *indexed_at)
    }
}
