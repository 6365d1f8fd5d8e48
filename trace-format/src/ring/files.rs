//! Rings as files: finding them and reading what they still hold.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use serde::{Deserialize, Serialize};

use super::layout::{Geometry, MAGIC, Memory, at, read_position, segment_at};
use super::snapshot;
use crate::codec::segment::{self, Position};
use crate::{Activity, Bytes, Entered, Header, LastWords, Process};

pub(crate) const EXTENSION: &str = "ring";

/// Whose ring it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// The process.
    pub process: Process,
    /// As in the rank's header.
    pub nonce: u64,
    /// The bytes of the absolute path of the rank's file.
    pub trace: Vec<u8>,
}

/// The path of a rank's ring number `index` in `folder`. They are numbered from 0 without gaps.
pub fn path(folder: &Path, rank: crate::WorldRank, nonce: u64, index: usize) -> PathBuf {
    folder.join(format!("rank-{rank}.{nonce:016x}.{index}.{EXTENSION}"))
}

/// What a ring holds. Its older segments are in the rank's file too.
pub(crate) struct Remainder {
    pub path: PathBuf,
    pub size: Bytes,
    pub stopped: bool,
    pub last_words: Option<LastWords>,
    /// Oldest first.
    pub segments: Vec<(Position, Vec<u64>)>,
    /// What the thread had begun after the last segment, without its numbers.
    pub activity: Option<Activity>,
    pub untimed: Option<Entered>,
}

pub(crate) struct RingFile {
    path: PathBuf,
    pub file: File,
    geometry: Geometry,
    pub owner: Owner,
}

impl Memory for File {
    fn read(&self, at: usize, length: usize) -> Option<Vec<u64>> {
        let mut bytes = vec![0; 8 * length];
        self.read_exact_at(&mut bytes, 8 * at as u64).ok()?;
        fence(Acquire);
        Some(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }
}

impl RingFile {
    pub fn open(path: &Path) -> Option<Self> {
        let size = path.metadata().ok().filter(|metadata| metadata.is_file())?.len();
        let file = File::open(path).ok()?;
        let header = Memory::read(&file, 0, at::FRAMES).filter(|header| header[at::MAGIC] == MAGIC)?;
        let geometry =
            Geometry::new(header[at::BUFFER]).filter(|geometry| geometry.bytes() as u64 <= size)?;
        let owner: Vec<u8> =
            segment::to_bytes(&header[at::OWNER..], header[at::OWNER_BYTES] as usize).collect();
        Some(Self { path: path.into(), file, geometry, owner: crate::codec::record::decode(&owner)? })
    }
}

impl Remainder {
    /// Copies out a ring, whose producer and flusher may go on meanwhile.
    pub(crate) fn read(memory: &impl Memory, geometry: &Geometry, path: &Path) -> Option<Self> {
        let released = memory.word(at::RELEASED)?;
        let snapshot = snapshot::take(memory, geometry)?;
        let oldest =
            snapshot.generation.saturating_sub(geometry.slots as u64 - 1).max(released.saturating_add(1));
        // The open segment is read even if released, for the numbers of the activity.
        let generations = oldest.min(snapshot.generation).max(1)..=snapshot.generation;
        let copy = |generation: u64| {
            let segment = geometry.segment(((generation - 1) % geometry.slots as u64) as usize);
            let sealed = memory.word(segment + segment_at::SEALED)?.saturating_sub(1) as usize;
            let length = if generation == snapshot.generation {
                snapshot.length
            } else {
                sealed.min(geometry.capacity())
            };
            let copied =
                (read_position(memory, segment)?, memory.read(segment + segment_at::RECORDS, length)?);
            // A segment that was reused meanwhile has been written to the rank's file.
            (memory.word(segment + segment_at::GENERATION)? == generation).then_some(copied)
        };
        let segments: Vec<_> = generations.map(copy).collect();
        let activity = snapshot.activity.filter(|_| matches!(segments.last(), Some(Some(_))));
        let (size, stopped) = (Bytes(geometry.bytes() as u64), memory.word(at::STOPPED)? != 0);
        let segments = segments.into_iter().flatten().collect();
        let signal = Some(memory.word(at::SIGNAL)? as i32).filter(|&number| number != 0);
        let last_words = signal.map(LastWords::of_signal);
        Some(Self {
            path: path.into(),
            size,
            stopped,
            last_words,
            segments,
            activity,
            untimed: snapshot.untimed,
        })
    }
}

/// Reads the rings of the rank whose file is `trace`: beside it, or where it kept them on this host.
/// Also gives the paths of those that are there and cannot be read.
pub(crate) fn remainders(trace: &Path, header: &Header) -> (Vec<Remainder>, Vec<PathBuf>) {
    let elsewhere = header.ring_dir.as_ref().map(|folder| Path::new(OsStr::from_bytes(folder)));
    // The ring folder comes first, since collecting moves rings from there.
    let folders = [elsewhere, trace.parent()].into_iter().flatten();
    let (mut rings, mut damaged) = (Vec::new(), Vec::new());
    for index in 0.. {
        let mut paths = folders.clone().map(|folder| path(folder, header.rank, header.nonce, index));
        let mut opened = paths.clone().filter_map(|path| RingFile::open(&path));
        let ring = opened.find(|ring| ring.owner.nonce == header.nonce);
        if let Some(remainder) = ring.and_then(|ring| Remainder::read(&ring.file, &ring.geometry, &ring.path))
        {
            rings.push(remainder);
        } else if let Some(path) = paths.find(|path| path.exists()) {
            damaged.push(path);
        } else {
            break;
        }
    }
    (rings, damaged)
}
