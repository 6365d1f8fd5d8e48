//! A rank's file from before MPI has said which rank it is, for a call that may never return.

use std::io;
use std::path::{Path, PathBuf};

use trace_format::file::Writer;
use trace_format::*;

use super::backtraces::{self, Subject};
use crate::config::Config;
use crate::flusher::Output;
use crate::identity;
use crate::sys::clock;
use crate::sys::files::size_limit;
use crate::sys::stack::Caller;

/// Such a file, before it is made.
pub struct Provisional {
    pub header: Header,
    pub folder: PathBuf,
    private: Option<PathBuf>,
    subject: Subject,
    caller: Caller,
}

/// The file, once it has its header and the call's site.
pub struct Begun {
    pub writer: Writer,
    pub site: SiteId,
}

impl Provisional {
    /// For the calling thread's call from `caller`, which `began` at a reading of `clock`. It reads the
    /// environment, which MPI changes as it starts.
    pub fn new(
        (rank, world_size): (WorldRank, u32),
        caller: Caller,
        (clock, began): (Clock, ClockReading),
        config: &Config,
        directory: &Path,
    ) -> Self {
        let header = identity::header(rank, world_size, config, began);
        Self {
            header: Header { clock, spawned: identity::seems_spawned(), ..header },
            folder: directory.join(&config.dir),
            private: config.private_dir.as_ref().map(|folder| directory.join(folder)),
            subject: Subject::this_thread(),
            caller,
        }
    }

    /// Makes the file and has `fill` go on with it. Gives its path, which is the caller's to remove. Failures to
    /// write are left for the rank's real file to report.
    pub fn write(mut self, fill: impl FnOnce(&Self, Begun) -> io::Result<()>) -> Option<PathBuf> {
        let (path, file) = Output::create_file(&self.folder, self.private.as_deref(), &self.header).ok()?;
        let header = &mut self.header;
        header.written = clock::reading(header.clock);
        header.clock = clock::coarsened(header.clock, header.opened, header.written);
        header.ready = header.clock.ticks(header.opened);
        _ = Writer::create(file, header, size_limit()).and_then(|mut writer| {
            let backtrace = backtraces::of_call(self.subject, self.caller).unwrap_or_default();
            let (site, definitions) = backtrace.as_site(&Definitions::default());
            writer.write_definitions(&definitions)?;
            fill(&self, Begun { writer, site })
        });
        Some(path)
    }
}
