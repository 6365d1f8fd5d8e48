//! The rank's file on disk, and what can go wrong with it.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use trace_format::Header;
use trace_format::file::{self, Trimmer, Writer};

use crate::clock;

pub struct Output {
    path: PathBuf,
    writer: Writer,
    trimmer: Option<Trimmer>,
    /// The file's device and inode.
    identity: (u64, u64),
    /// NFS shows other hosts nothing until it is flushed. Parallel file systems keep caches coherent.
    on_nfs: bool,
}

/// The most that a file may grow to. Going past it would raise `SIGXFSZ`.
pub fn size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: `limit` is a valid place to write to.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

/// The magic number of the file system that holds `file`.
pub fn file_system(file: &File) -> io::Result<libc::c_long> {
    let mut system = std::mem::MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: on success the kernel has filled the structure in.
    unsafe {
        if libc::fstatfs(file.as_raw_fd(), system.as_mut_ptr()) == 0 {
            Ok(system.assume_init().f_type)
        } else {
            Err(io::Error::last_os_error())
        }
    }
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

impl Output {
    /// Creates an empty file under a name that no other has.
    pub fn create_file(folder: &Path, header: &Header) -> io::Result<(PathBuf, File)> {
        fs::create_dir_all(folder)?;
        let mut attempt = 0;
        loop {
            let path = folder.join(file::name(&header.run_key, header.rank, attempt));
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
                // A copy of a descriptor is never 0, 1 or 2, which a program may write to though closed.
                created => return Ok((path, created?.try_clone()?)),
            }
        }
    }

    /// Completes the header with the time, and writes it.
    pub fn start(path: PathBuf, file: File, header: &mut Header) -> io::Result<Self> {
        let (identity, on_nfs) = (identity(&file)?, file_system(&file)? == libc::NFS_SUPER_MAGIC);
        header.written = clock::reading(header.clock);
        header.ready = header.clock.ticks(header.written);
        let writer =
            Writer::create(file, header, size_limit()).inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(Self { trimmer: Trimmer::new(&path, header), path, writer, identity, on_nfs })
    }

    /// The writer, if the descriptor is still our file's and the file still has a name.
    pub fn writer(&mut self) -> io::Result<&mut Writer> {
        match self.writer.file().metadata() {
            Ok(now) if (now.dev(), now.ino()) == self.identity && now.nlink() > 0 => Ok(&mut self.writer),
            Ok(now) if (now.dev(), now.ino()) == self.identity => {
                Err(io::Error::other("the trace was deleted (No such file or directory)"))
            }
            Ok(_) => Err(io::Error::other("the program closed the trace's file")),
            Err(error) => Err(error),
        }
    }

    /// Whether there are old events to drop.
    pub fn needs_trimming(&self) -> bool {
        self.trimmer.as_ref().is_some_and(|trimmer| trimmer.is_due(&self.writer))
    }

    /// Has the trimmer, if there is one, take a step. That may replace the file.
    pub fn trim(&mut self, step: fn(&mut Trimmer, &mut Writer) -> io::Result<()>) -> io::Result<()> {
        self.writer()?;
        let Some(trimmer) = &mut self.trimmer else { return Ok(()) };
        step(trimmer, &mut self.writer)?;
        self.identity = identity(self.writer.file())?;
        Ok(())
    }

    pub fn is_deleted(&self) -> bool {
        !self.path.exists()
    }

    /// Lets readers on other hosts see what is written.
    pub fn publish(&self) -> io::Result<()> {
        if self.on_nfs { self.writer.file().sync_data() } else { Ok(()) }
    }

    /// Network file systems may report a full disk only when a descriptor is closed.
    pub fn check_closing(&mut self) -> io::Result<()> {
        let copy = std::os::fd::IntoRawFd::into_raw_fd(self.writer()?.file().try_clone()?);
        // SAFETY: the copy is ours.
        if unsafe { libc::close(copy) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}
