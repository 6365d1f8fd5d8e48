//! The working file of a rank in summary mode, and its mirror in the trace folder.
//!
//! Such a rank writes to a file beside its rings, on its own node, and only now and then brings the one in
//! the trace folder up to date. That spares a shared file system however busy the rank is. Readers that can
//! reach the working file take it in the mirror's place.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::Writer;
use super::trimmer::successor_path;
use crate::{Header, RankTrace, Retention, WorldRank, ring};

/// The path of a rank's working file, in the folder of its rings.
pub fn working_path(folder: &Path, rank: WorldRank, nonce: u64) -> PathBuf {
    ring::path(folder, rank, nonce, 0).with_extension("work")
}

/// The working file of the rank whose file is `trace`, if it has one within reach.
pub(crate) fn find_working(trace: &Path, header: &Header) -> Option<PathBuf> {
    let elsewhere = header.ring_dir.as_ref().map(|folder| Path::new(OsStr::from_bytes(folder)));
    let folders =
        [elsewhere, trace.parent()].into_iter().flatten().filter(|_| header.retention == Retention::Totals);
    let is_the_ranks = |path: &PathBuf| RankTrace::header_of(path).is_ok_and(|it| it.nonce == header.nonce);
    folders.map(|folder| working_path(folder, header.rank, header.nonce)).find(is_the_ranks)
}

/// Puts a copy of `source` in the place of the file at `path`, in one step. Gives the new file's metadata.
pub(crate) fn replace_with_copy(path: &Path, mut source: &File) -> io::Result<fs::Metadata> {
    let next = successor_path(path);
    // A kill may have left one.
    let mut copy = File::create_new(&next)
        .or_else(|_| fs::remove_file(&next).and_then(|()| File::create_new(&next)))?
        .try_clone()?;
    let outcome = (|| {
        source.rewind()?;
        io::copy(&mut source, &mut copy)?;
        copy.sync_data()?;
        fs::rename(&next, path)?;
        copy.metadata()
    })();
    outcome.inspect_err(|_| drop(fs::remove_file(&next)))
}

/// Keeps a rank's file in the trace folder equal to its working file.
pub struct Mirror {
    path: PathBuf,
    inode: u64,
    /// How often the working file had been replaced at the last update, and how much of it was final.
    moves: u64,
    settled: u64,
}

impl Mirror {
    /// The mirror in a new, empty file.
    pub fn new(path: PathBuf, file: &File) -> io::Result<Self> {
        Ok(Self { path, inode: file.metadata()?.ino(), moves: 0, settled: 0 })
    }

    /// Its path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the next update will write the whole file anew.
    pub fn is_outdated(&self, writer: &Writer) -> bool {
        self.moves != writer.moves()
    }

    /// Brings it up to date. It is open only meanwhile, since NFS passes on what is written when a file is closed.
    pub fn update(&mut self, writer: &Writer) -> io::Result<()> {
        let deleted = || io::Error::other("the trace was deleted (No such file or directory)");
        let opened = File::options().write(true).custom_flags(libc::O_NOFOLLOW).open(&self.path);
        // A copy of a descriptor is never 0, 1 or 2, which a program may write to though closed.
        let file = opened
            .map_err(|error| if error.kind() == io::ErrorKind::NotFound { deleted() } else { error })?
            .try_clone()?;
        if file.metadata()?.ino() != self.inode {
            return Err(deleted());
        }
        if self.is_outdated(writer) {
            self.inode = replace_with_copy(&self.path, writer.file())?.ino();
        } else {
            let (mut working, mut news) = (writer.file(), Vec::new());
            working.seek(SeekFrom::Start(self.settled))?;
            working.read_to_end(&mut news)?;
            file.write_all_at(&news, self.settled)?;
            file.sync_data()?;
        }
        (self.moves, self.settled) = (writer.moves(), writer.settled());
        Ok(())
    }
}
