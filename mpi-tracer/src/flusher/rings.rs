//! Makes the rings: shared mappings of files, which the kernel keeps when the process dies.
//!
//! A mapped page with no room on disk kills the process with `SIGBUS`. So a file is mapped only
//! once its space is reserved, and only on file systems where that promise holds.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use trace_format::file;
use trace_format::file::Drain;
use trace_format::ring::{self, Geometry, Owner, Ring};
use trace_format::{Header, WorldRank};

use super::last_words;
use super::shared::Shared;
use crate::sys::files::{self, file_system, size_limit};
use crate::sys::messages::say;

const RESERVING: [libc::c_long; 4] =
    [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC, libc::TMPFS_MAGIC, libc::OVERLAYFS_SUPER_MAGIC];

pub struct Rings {
    pub drains: Vec<Drain>,
    geometry: Geometry,
    pub folder: PathBuf,
    /// Whether the folder is not the trace's.
    apart: bool,
    rank: WorldRank,
    owner: Owner,
    files: Vec<PathBuf>,
    shared: Arc<Shared>,
}

fn reserves_space(folder: &Path) -> io::Result<()> {
    let reserves = RESERVING.contains(&file_system(&File::open(folder)?)?);
    reserves.then_some(()).ok_or_else(|| io::Error::other("it is not on ext4, XFS or tmpfs"))
}

impl Rings {
    /// Chooses the folder for the rings of `trace`, and notes it in the header.
    pub fn new(
        trace: &Path,
        wanted: Option<PathBuf>,
        geometry: Geometry,
        header: &mut Header,
        shared: Arc<Shared>,
    ) -> Self {
        let home = trace.parent().unwrap_or(trace);
        let private_within = |shared: &Path| {
            fs::create_dir_all(shared).and_then(|()| reserves_space(shared))?;
            file::make_private_folder(shared, header.nonce)
        };
        let named = wanted.and_then(|wanted| {
            let warn = |error: &io::Error| {
                if header.rank == WorldRank(0) {
                    say(format!(
                        "MPITRACE_RING_DIR={} cannot be used: {error}; using the default",
                        wanted.display()
                    ));
                }
            };
            private_within(&wanted).inspect_err(warn).ok()
        });
        let in_memory = || private_within(&file::memory_folder()).unwrap_or_else(|_| file::memory_folder());
        let folder =
            named.unwrap_or_else(|| reserves_space(home).map_or_else(|_| in_memory(), |()| home.into()));
        let apart = folder != home;
        header.ring_dir = apart.then(|| folder.as_os_str().as_bytes().into());
        let owner = Owner {
            process: header.process.clone(),
            nonce: header.nonce,
            trace: trace.as_os_str().as_bytes().into(),
        };
        Self {
            drains: Vec::new(),
            geometry,
            folder,
            apart,
            rank: header.rank,
            owner,
            files: Vec::new(),
            shared,
        }
    }

    /// Sends home the rings that this user's earlier jobs have left on the node for a day.
    pub fn collect_abandoned(&self) {
        if self.apart {
            file::collect_abandoned(&self.folder);
        }
    }

    /// A new ring. Where it can have no file it lives in plain memory, and dies with the process.
    pub fn take(&mut self) -> io::Result<Ring> {
        let path = ring::path(&self.folder, self.rank, self.owner.nonce, self.files.len());
        let words = match self.map_file(&path) {
            Ok(words) => {
                self.files.push(path);
                words
            }
            Err(error) => {
                let _ = fs::remove_file(&path);
                self.shared.caution(format!(
                    "cannot make {}: {error}. The trace is whole, but a kill would have lost its last second",
                    path.display()
                ));
                files::map_memory(self.geometry.bytes())?
            }
        };
        let ring = Ring::new(words, self.geometry);
        ring.claim(&self.owner);
        last_words::note_ring(ring);
        self.drains.push(Drain::new(ring));
        Ok(ring)
    }

    fn map_file(&self, path: &Path) -> io::Result<&'static [AtomicU64]> {
        let bytes = self.geometry.bytes();
        if bytes as u64 > size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        reserves_space(&self.folder)?;
        // Whoever may read the trace folder needs the rings in it too.
        let mode = if self.apart { 0o600 } else { 0o666 };
        files::reserve_and_map(
            &File::options().read(true).write(true).create_new(true).mode(mode).open(path)?,
            bytes,
        )
    }

    /// Removes the files. The mappings stay, since other threads may still hold them.
    pub fn remove_files(&mut self) {
        self.files.drain(..).rev().for_each(|path| drop(fs::remove_file(path)));
    }
}
