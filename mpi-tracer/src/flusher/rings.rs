//! Makes the rings: shared mappings of files, which the kernel keeps when the process dies.
//!
//! A mapped page with no room on disk kills the process with `SIGBUS`. So a file is mapped only
//! once its space is reserved, and only on file systems where that promise holds.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use trace_format::ring::{self, Drain, Geometry, Owner, Ring};
use trace_format::{Header, WorldRank};

use super::link::Shared;
use super::output::{file_system, size_limit};
use crate::warn::say;

const RESERVING: [libc::c_long; 4] =
    [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC, libc::TMPFS_MAGIC, libc::OVERLAYFS_SUPER_MAGIC];

pub struct Rings {
    pub drains: Vec<Drain>,
    geometry: Geometry,
    folder: PathBuf,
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

/// This user's folder in the node's memory, or just that memory if another user has taken the name.
fn in_memory() -> PathBuf {
    // SAFETY: it has no preconditions.
    let user = unsafe { libc::geteuid() };
    let folder = PathBuf::from(format!("/dev/shm/mpitrace-{user}"));
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    if folder.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == user) {
        folder
    } else {
        "/dev/shm".into()
    }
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
        let usable = |folder: &PathBuf| {
            let outcome = fs::create_dir_all(folder).and_then(|()| reserves_space(folder));
            if let (Err(error), WorldRank(0)) = (&outcome, header.rank) {
                say(format!(
                    "MPITRACE_RING_DIR={} cannot be used: {error}; using the default",
                    folder.display()
                ));
            }
            outcome.is_ok()
        };
        let folder = wanted
            .filter(usable)
            .unwrap_or_else(|| reserves_space(home).map_or_else(|_| in_memory(), |()| home.into()));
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

    /// Sends the rings of dead ranks home, so that they do not pile up on the node.
    pub fn collect_stale(&self) {
        if self.apart {
            ring::collect(&self.folder);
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
                map(self.geometry.bytes(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)?
            }
        };
        let ring = Ring::new(words, self.geometry);
        ring.claim(&self.owner);
        self.drains.push(Drain::new(ring));
        Ok(ring)
    }

    fn map_file(&self, path: &Path) -> io::Result<&'static [AtomicU64]> {
        let bytes = self.geometry.bytes();
        if bytes as u64 > size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        let file = File::create_new(path)?;
        // SAFETY: the descriptor is open.
        if unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, bytes as libc::off_t) } != 0 {
            return Err(io::Error::last_os_error());
        }
        map(bytes, libc::MAP_SHARED, file.as_raw_fd())
    }

    /// Removes the files. The mappings stay, since other threads may still hold them.
    pub fn remove_files(&mut self) {
        self.files.drain(..).rev().for_each(|path| drop(fs::remove_file(path)));
    }
}

fn map(bytes: usize, flags: libc::c_int, descriptor: libc::c_int) -> io::Result<&'static [AtomicU64]> {
    // SAFETY: a new mapping is zeroed, aligned and never unmapped.
    unsafe {
        match libc::mmap(
            std::ptr::null_mut(),
            bytes,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            descriptor,
            0,
        ) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(std::slice::from_raw_parts(start.cast(), bytes / 8)),
        }
    }
}
