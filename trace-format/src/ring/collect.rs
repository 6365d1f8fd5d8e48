//! Moves the rings of dead ranks to their traces.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::files::{EXTENSION, RingFile};
use crate::Process;

/// Moves the rings that dead ranks left in `folder` to their traces, and deletes those whose trace
/// is gone. A ring that cannot be moved stays. Gives the number of rings that left the folder.
pub fn collect(folder: &Path) -> usize {
    let observer = Process::current();
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let rings = paths.filter(|path| path.extension() == Some(OsStr::new(EXTENSION)));
    rings.filter(|path| collect_one(path, &observer).unwrap_or(false)).count()
}

fn collect_one(path: &Path, observer: &Process) -> io::Result<bool> {
    let Some(mut ring) = RingFile::open(path) else { return Ok(false) };
    // One collector at a time: every rank of a starting job tries.
    if ring.owner.process.is_running(observer) != Some(false) || ring.file.try_lock().is_err() {
        return Ok(false);
    }
    let trace = Path::new(OsStr::from_bytes(&ring.owner.trace));
    let (Some(home), Some(name)) = (trace.parent(), path.file_name()) else { return Ok(false) };
    if trace.try_exists()?
        && crate::RankTrace::header_of(trace).is_ok_and(|header| header.nonce == ring.owner.nonce)
    {
        let (target, partial) = (home.join(name), home.join(name).with_extension("partial"));
        if fs::canonicalize(home)? == fs::canonicalize(path.with_file_name("."))? {
            return Ok(false);
        }
        let copied = File::create(&partial)
            .and_then(|mut copy| io::copy(&mut ring.file, &mut copy).and(copy.sync_all()));
        copied
            .and_then(|()| fs::rename(&partial, target))
            .inspect_err(|_| drop(fs::remove_file(&partial)))?;
    } else if trace.try_exists()? {
        return Ok(false);
    }
    fs::remove_file(path).map(|()| true)
}
