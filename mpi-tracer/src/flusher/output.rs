//! The rank's file on disk, and what can go wrong with it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use trace_format::file::{self, Mirror, Trimmer, Writer};
use trace_format::model::user;
use trace_format::{Header, Nanos, Retention};

use super::cadence::{Due, SUMMARY_TICKS, TICK};
use crate::sys::clock;
use crate::sys::files::{self, file_system, size_limit};

pub struct Output {
    /// The file that is written: in summary mode the working file, and else the one in the trace folder.
    path: PathBuf,
    mirror: Option<Mirror>,
    writer: Writer,
    trimmer: Option<Trimmer>,
    /// The file's device and inode.
    identity: (u64, u64),
    /// NFS shows other hosts nothing until it is flushed. Parallel file systems keep caches coherent.
    on_nfs: bool,
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

impl Output {
    /// Creates an empty file under a name that no other has. A part of its folder may have to be `private`.
    pub fn create_file(
        folder: &Path,
        private: Option<&Path>,
        header: &Header,
    ) -> io::Result<(PathBuf, File)> {
        let make =
            || private.map_or(Ok(()), user::make_private_folder).and_then(|()| fs::create_dir_all(folder));
        // NFS remembers for a while that a name was missing, until the folder above it is opened anew.
        make().or_else(|_| {
            Vec::from_iter(folder.ancestors()).into_iter().rev().for_each(|above| drop(fs::read_dir(above)));
            make()
        })?;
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

    /// Completes the header with the time, and writes it to the new file at `path`.
    pub fn start(path: PathBuf, file: File, ring_folder: &Path, header: &mut Header) -> io::Result<Self> {
        let working = file::working_path(ring_folder, header.rank, header.nonce);
        // A node that has no room for a working file has none for rings either.
        let working_file = (header.retention == Retention::Totals)
            .then(|| File::create_new(&working).ok()?.try_clone().ok())
            .flatten();
        let started = match working_file {
            Some(working_file) => {
                header.write_interval = Nanos((TICK * SUMMARY_TICKS).as_nanos() as u64);
                let mirror = Mirror::new(path.clone(), &file);
                mirror.and_then(|mirror| {
                    Self::write_header(working.clone(), working_file, Some(mirror), header)
                })
            }
            None => Self::write_header(path.clone(), file, None, header),
        };
        started.inspect_err(|_| [path, working].into_iter().for_each(|path| drop(fs::remove_file(path))))
    }

    fn write_header(
        path: PathBuf,
        file: File,
        mirror: Option<Mirror>,
        header: &mut Header,
    ) -> io::Result<Self> {
        let (identity, on_nfs) = (identity(&file)?, file_system(&file)? == libc::NFS_SUPER_MAGIC);
        header.written = clock::reading(header.clock);
        header.ready = header.clock.ticks(header.written);
        let writer = Writer::create(file, header, size_limit())?;
        let mut output =
            Self { trimmer: Trimmer::new(&path, header), path, mirror, writer, identity, on_nfs };
        // NFS tells of a full disk only now.
        output.publish(Due::ALL)?;
        Ok(output)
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
        !self.mirror.as_ref().map_or(&*self.path, Mirror::path).exists()
    }

    /// Lets readers on other hosts see what is written, if that is due.
    pub fn publish(&mut self, due: Due) -> io::Result<()> {
        match &self.mirror {
            Some(mirror) if due.summary => {
                if mirror.is_outdated(&self.writer) {
                    self.trim(Trimmer::finish)?;
                }
                self.writer()?;
                self.mirror.as_mut().map_or(Ok(()), |mirror| mirror.update(&self.writer))
            }
            None if due.state && self.on_nfs => self.writer.file().sync_data(),
            _ => Ok(()),
        }
    }

    pub fn remove_working_file(&self) {
        if self.mirror.is_some() {
            let _ = fs::remove_file(&self.path);
        }
    }

    /// Network file systems may report a full disk only when a descriptor is closed.
    pub fn check_closing(&mut self) -> io::Result<()> {
        files::close(self.writer()?.file().try_clone()?)
    }
}
