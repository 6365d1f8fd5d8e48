//! Which file each descriptor leads to. That is looked up at its first use, so it may be older than MPI.
//!
//! A signal's handler may use a file while its thread is within `malloc`, so a look-up allocates nothing.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::sys::loader::hooks;
use crate::sys::{files, lock};

/// A rank names so many files, with so many bytes in all, and takes the further ones together.
const MOST_FILES: usize = 10_000;
const MOST_BYTES: usize = 4 << 20;

/// A file's place among the [`NAMES`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(u32);

struct Names {
    paths: IndexSet<&'static [u8], FxBuildHasher>,
    /// Where the next path goes.
    room: &'static mut [u8],
}

static NAMES: LazyLock<Mutex<Names>> = LazyLock::new(|| {
    let mut paths = IndexSet::with_capacity_and_hasher(1 + MOST_FILES, FxBuildHasher);
    paths.insert("(further files)".as_bytes());
    Mutex::new(Names { paths, room: vec![0; MOST_BYTES].leak() })
});

/// What is known of each descriptor. Higher ones are looked up at each use.
static KNOWN: [AtomicU32; 1 << 16] = [const { AtomicU32::new(UNKNOWN) }; _];
const UNKNOWN: u32 = 0;
/// A pipe, a socket, a device, or one of the kernel's own files.
const NO_FILE: u32 = 1;
/// The entry for the first of the [`NAMES`].
const FIRST_FILE: u32 = 2;

/// Makes room for the names.
pub(super) fn prepare() {
    LazyLock::force(&NAMES);
}

impl FileId {
    /// All the files for which there was no more room.
    pub(super) const FURTHER: Self = Self(0);

    /// The regular file that a descriptor leads to.
    pub fn of(descriptor: c_int) -> Option<Self> {
        let slot = KNOWN.get(usize::try_from(descriptor).ok()?);
        let mut entry = slot.map_or(UNKNOWN, |slot| slot.load(Relaxed));
        if entry == UNKNOWN {
            entry = look_up(descriptor)?;
            slot.inspect(|slot| slot.store(entry, Relaxed));
        }
        entry.checked_sub(FIRST_FILE).map(Self)
    }

    pub(super) fn path(self) -> Arc<str> {
        let path = lock(&NAMES).paths[self.0 as usize];
        String::from_utf8_lossy(path).into()
    }
}

/// Is called when a descriptor is closed or given out.
pub fn forget(descriptor: c_int) {
    if let Some(slot) = usize::try_from(descriptor).ok().and_then(|at| KNOWN.get(at)) {
        slot.store(UNKNOWN, Relaxed);
    }
}

/// A descriptor's entry, unless it is not open.
#[cold]
fn look_up(descriptor: c_int) -> Option<u32> {
    // A child of `vfork` shares this memory, and has descriptors of its own.
    if !hooks::is_own_process() {
        return None;
    }
    let file = if files::is_regular(descriptor)? { lock(&NAMES).file_of(descriptor) } else { None };
    Some(file.map_or(NO_FILE, |file| FIRST_FILE + file.0))
}

impl Names {
    /// The id of a regular file, unless it is one of the kernel's.
    fn file_of(&mut self, descriptor: c_int) -> Option<FileId> {
        let Some(path) = files::path_of(descriptor, self.room) else { return Some(FileId::FURTHER) };
        if path.starts_with(b"/proc/") || path.starts_with(b"/sys/") {
            return None;
        }
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        let (known, length) = (self.paths.get_index_of(path), path.len());
        let has_room = self.paths.len() <= MOST_FILES && length + libc::PATH_MAX as usize <= self.room.len();
        Some(match known {
            Some(place) => FileId(place as u32),
            None if has_room => FileId(self.paths.insert_full(self.room.split_off_mut(..length)?).0 as u32),
            None => FileId::FURTHER,
        })
    }
}
