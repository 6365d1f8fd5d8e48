//! Finds an archive's files, and those among them that are cut short.
//!
//! OTF2 does not notice where a file ends within a chunk, and reads on in whatever its memory held before. So the
//! end of each file is looked at first, and of one that is cut only the whole chunks are read.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use trace_base::order::Order;

/// The two records with which OTF2 closes a file.
const LAST_BYTES: [u8; 2] = [2, 1];
const CHUNK_HEADER: u8 = 3;
const LITTLE_ENDIAN: u8 = 0x42;

/// What is left of a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Whole,
    Cut,
    Missing,
}

/// The anchor file that the user means by `path`, which may also be its folder.
pub fn find_anchor(path: &Path) -> Result<PathBuf> {
    let name = path.display();
    let is_anchor = |path: &Path| path.extension().is_some_and(|ending| ending == "otf2") && path.is_file();
    if !fs::metadata(path).with_context(|| format!("cannot read {name}"))?.is_dir() {
        ensure!(
            is_anchor(path),
            "{name} is no OTF2 archive. Name the file that ends in .otf2, or its folder"
        );
        return Ok(path.into());
    }
    let entries = fs::read_dir(path).with_context(|| format!("cannot read {name}"))?;
    let mut anchors = Vec::from_iter(entries.flatten().map(|entry| entry.path()).filter(|it| is_anchor(it)));
    anchors.order();
    match &anchors[..] {
        [anchor] => Ok(anchor.clone()),
        [] => bail!("{name} holds no OTF2 archive: no file there ends in .otf2"),
        [first, ..] => {
            bail!("{name} holds {} archives. Name one, such as {}", anchors.len(), first.display())
        }
    }
}

/// A location's file of events (`evt`) or of local definitions (`def`).
pub fn of_location(anchor: &Path, location: u64, ending: &str) -> PathBuf {
    anchor.with_extension("").join(format!("{location}.{ending}"))
}

/// The size of a location's events, as a measure of progress. It is at least 1.
pub fn size(anchor: &Path, location: u64) -> u64 {
    of_location(anchor, location, "evt").metadata().map_or(0, |file| file.len()) + 1
}

pub fn condition(path: &Path) -> Condition {
    let Ok(file) = File::open(path) else { return Condition::Missing };
    let last = file.metadata().ok().and_then(|about| read_at(&file, about.len().checked_sub(2)?));
    if last == Some(LAST_BYTES) { Condition::Whole } else { Condition::Cut }
}

/// How many events the whole chunks of a cut file hold.
pub fn events_in_whole_chunks(path: &Path, chunk_size: u64) -> u64 {
    let last_event = || {
        let file = File::open(path).ok()?;
        let whole_chunks = file.metadata().ok()?.len().checked_div(chunk_size)?;
        // A chunk opens with its mark, its byte order, and the numbers of its first and its last event.
        let header: [u8; 18] = read_at(&file, whole_chunks.checked_sub(1)? * chunk_size)?;
        let number = *header.last_chunk()?;
        let decode = if header[1] == LITTLE_ENDIAN { u64::from_le_bytes } else { u64::from_be_bytes };
        (header[0] == CHUNK_HEADER).then(|| decode(number))
    };
    last_event().unwrap_or(0)
}

fn read_at<const N: usize>(file: &File, offset: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}
