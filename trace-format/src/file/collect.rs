//! Moves what the rings of dead ranks still hold into their traces, and removes those rings.
//!
//! Only the caller's own files are touched, and no link in a ring's or a trace's place is followed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::find_working;
use super::salvage::salvage;
use crate::model::user;
use crate::ring::{self, EXTENSION, Owner, RingFile, remainders};
use crate::{Bytes, Header, Process, RankTrace, ReadError};

/// A ring whose trace is not where it was written is kept for so long, since the folder may only have
/// been renamed. After that it would just take up the node's memory.
const ORPHANS_STAY: Duration = Duration::from_secs(24 * 3600);

/// What came of collecting.
#[derive(Debug, Default)]
pub struct Collected {
    /// The ranks whose rings were collected.
    pub ranks: u64,
    /// What that added to their files.
    pub bytes: Bytes,
    /// The ranks whose rings stay because they may still be running.
    pub running: u64,
    /// The places of the traces that rings belong to, and that are not there.
    pub missing: Vec<PathBuf>,
    /// The traces that could not be completed, and why. Their rings stay.
    pub failed: Vec<(PathBuf, io::Error)>,
}

/// The node's memory, where rings go when the trace folder cannot hold them.
pub fn memory_folder() -> PathBuf {
    "/dev/shm".into()
}

/// What the names of this user's folders begin with. The name of the usual one is just that.
fn own_name() -> String {
    format!("mpitrace-{}", user::id())
}

fn is_own_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir() && user::owns(&found))
}

/// Makes a folder for this user's rings within `shared`, which nobody else can enter. If someone else has
/// taken its usual name, it gets one with the rank's `nonce`.
pub fn make_private_folder(shared: &Path, nonce: u64) -> io::Result<PathBuf> {
    let make = |name: String| {
        let folder = shared.join(name);
        user::make_private_folder(&folder)?;
        is_own_folder(&folder).then_some(()).ok_or(io::ErrorKind::NotADirectory)?;
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).map(|()| folder)
    };
    make(own_name()).or_else(|_| make(format!("{}-{nonce:016x}", own_name())))
}

/// Collects all of this user's rings in `folder` and in the user's private folders there, each to the trace that it was written for.
pub fn collect(folder: &Path) -> Collected {
    let mut collected = Collected::default();
    collected.add_ring_folder(folder);
    collected
}

/// The same for the rings that nobody has collected for a day, so that they do not pile up in a node's memory.
pub fn collect_abandoned(folder: &Path) {
    Collected::default().add_rings(folder, is_old);
}

impl Collected {
    /// Goes on with another folder, as [`collect`] does.
    pub fn add_ring_folder(&mut self, folder: &Path) {
        self.add_rings(folder, |_| true);
    }

    fn add_rings(&mut self, folder: &Path, is_wanted: fn(&Path) -> bool) {
        let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_ring = |path: &PathBuf| path.extension() == Some(OsStr::new(EXTENSION));
        let (paths, others): (Vec<_>, Vec<_>) = paths.partition(is_ring);
        let is_named_ours = |path: &&PathBuf| {
            path.file_name().is_some_and(|it| it.as_bytes().starts_with(own_name().as_bytes()))
        };
        others
            .iter()
            .filter(is_named_ours)
            .filter(|path| is_own_folder(path))
            .for_each(|own| self.add_rings(own, is_wanted));
        let mut seen = BTreeSet::new();
        for path in paths.iter().filter(|path| is_wanted(path)) {
            let Some(owner) = owner_of(path) else { continue };
            let (trace, is_new) = (home_of(&owner), seen.insert(owner.nonce));
            match RankTrace::header_of(trace) {
                Ok(header) if header.nonce == owner.nonce => {
                    if is_new {
                        self.add_rank(trace, &header);
                    }
                }
                Err(ReadError::Io(error)) if error.kind() != io::ErrorKind::NotFound => {
                    self.failed.extend(is_new.then(|| (trace.into(), error)));
                }
                _ if is_dead(&owner) && is_old(path) => {
                    [&path.with_extension("work"), path]
                        .into_iter()
                        .for_each(|path| drop(fs::remove_file(path)));
                }
                _ => self.missing.extend(is_new.then(|| trace.into())),
            }
        }
    }

    /// Collects the rings that one rank has on this node into its file, which may have been moved.
    pub fn add_rank(&mut self, trace: &Path, header: &Header) {
        let paths = own_rings(trace, header);
        let Some(owner) = paths.first().and_then(|path| owner_of(path)) else { return };
        if !is_dead(&owner) {
            self.running += 1;
            return;
        }
        match move_rings(trace, header, &owner, &paths) {
            Ok(Some(bytes)) => (self.ranks, self.bytes) = (self.ranks + 1, self.bytes + bytes),
            Ok(None) => {}
            Err(error) => self.failed.push((trace.into(), error)),
        }
    }
}

/// Gives the bytes added to `trace`, or nothing if another collector was quicker.
fn move_rings(trace: &Path, header: &Header, owner: &Owner, paths: &[PathBuf]) -> io::Result<Option<Bytes>> {
    let lock = match File::open(&paths[0]) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) || lock.metadata()?.nlink() == 0 {
        return Ok(None);
    }
    let (rings, damaged) = remainders(trace, header);
    let strangers = rings.iter().map(|ring| &ring.path).filter(|path| !paths.contains(path));
    if let Some(path) = damaged.iter().chain(strangers).next() {
        return Err(io::Error::other(format!("{} is damaged, or not this user's file", path.display())));
    }
    let working = find_working(trace, header);
    let bytes = salvage(trace, working.as_deref(), &rings)?;
    // Where `trace` is a copy, the original needs these rings too, unless it has its own beside it.
    let original = home_of(owner);
    let is_shared = paths[0].parent() != trace.parent();
    if is_shared && is_another_file_of(original, trace, header) {
        salvage(original, working.as_deref(), &rings)?;
    }
    working.iter().chain(paths.iter().rev()).try_for_each(fs::remove_file)?;
    Ok(Some(bytes))
}

fn is_another_file_of(original: &Path, trace: &Path, header: &Header) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(original) != identity(trace)
        && RankTrace::header_of(original).is_ok_and(|theirs| theirs.nonce == header.nonce)
}

/// A rank's rings, in their ring folder or beside its file.
fn own_rings(trace: &Path, header: &Header) -> Vec<PathBuf> {
    let elsewhere = header.ring_dir.as_ref().map(|folder| Path::new(OsStr::from_bytes(folder)));
    let find = |index| {
        let folders = [elsewhere, trace.parent()].into_iter().flatten();
        folders.map(|folder| ring::path(folder, header.rank, header.nonce, index)).find(|path| is_own(path))
    };
    (0..).map_while(find).collect()
}

fn is_own(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_file() && user::owns(&file))
}

fn owner_of(ring: &Path) -> Option<Owner> {
    is_own(ring).then(|| RingFile::open(ring))?.map(|ring| ring.owner)
}

fn home_of(owner: &Owner) -> &Path {
    Path::new(OsStr::from_bytes(&owner.trace))
}

fn is_dead(owner: &Owner) -> bool {
    owner.process.is_running(&Process::current()) == Some(false)
}

fn is_old(ring: &Path) -> bool {
    let age = ring.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age > ORPHANS_STAY)
}
