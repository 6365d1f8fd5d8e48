//! Whether a rank still lives, also where its process is out of sight.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use crate::{Header, Process, RankTrace};

/// A rank that does nothing new writes its state at least this often, unless its header allows more.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// How late a write may show on another host.
const DELAY: Duration = Duration::from_secs(5);
/// A rank on another host counts as dead after so many missed heartbeats.
const MISSED: u32 = 3;

pub(super) static OBSERVER: LazyLock<Process> = LazyLock::new(Process::current);

impl Header {
    /// The longest that a running rank's file stays unchanged, as another host sees it.
    pub fn longest_silence(&self) -> Duration {
        self.heartbeat() + DELAY
    }

    fn heartbeat(&self) -> Duration {
        HEARTBEAT.max(self.write_interval.into())
    }
}

impl RankTrace {
    /// How long ago the rank last wrote its state.
    fn silence(&self) -> Duration {
        (SystemTime::UNIX_EPOCH + Duration::from(self.state.clock.realtime)).elapsed().unwrap_or_default()
    }

    /// Whether a rank whose process cannot be seen has been heard of lately, and since its job ended.
    pub(super) fn seems_alive(&self) -> bool {
        self.silence() < MISSED * self.header.heartbeat() + DELAY && !self.is_marked_ended()
    }

    /// Leaves word beside the file that the rank's job has ended, so that readers on all hosts need
    /// not wait for its silence. One mark serves the whole run.
    pub fn mark_job_ended(&self) -> io::Result<()> {
        let mark = self.end_mark();
        // The name is made anew, so that no link is followed and the mark has the present time.
        _ = fs::remove_file(&mark);
        match fs::File::create_new(&mark) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(()),
        }
    }

    /// A file that has been written since the mark is of a later run, or has outlived its launcher.
    fn is_marked_ended(&self) -> bool {
        let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        modified(&self.end_mark()).is_some_and(|marked| Some(marked) >= modified(&self.path))
    }

    fn end_mark(&self) -> PathBuf {
        let Header { run_key, token, .. } = &self.header;
        let run = crc32fast::hash(format!("{run_key} {token}").as_bytes());
        self.path.with_file_name(format!("job-{run:08x}.ended"))
    }
}
