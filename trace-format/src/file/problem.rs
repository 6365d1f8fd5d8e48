//! What can be wrong with a file.

use std::path::PathBuf;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::{ThreadId, Ticks};

/// Why nothing of a file can be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ReadError {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("is empty")]
    Empty,
    #[error("is not a trace file of mpitrace")]
    Foreign,
    #[error("has format version {0}, and this release reads up to {max}: use a newer trace-tools", max = super::VERSION)]
    Newer(u32),
    #[error("has a damaged header")]
    Header,
    #[error("claims {0} ranks, and the limit is {max}", max = crate::MAX_RANKS)]
    TooManyRanks(u32),
}

/// A part of a file that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{}: {loss}", path.display())]
pub struct Problem {
    /// The file.
    pub path: PathBuf,
    /// What is wrong.
    pub loss: Loss,
}

/// What is missing from a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Loss {
    /// Bytes that are no sound frame, or a frame other than a block that fails its checksum.
    Damaged { offset: u64, bytes: u64 },
    /// The file ends inside a frame.
    Cut { offset: u64 },
    /// Events of a thread that lay between two times.
    Events { thread: ThreadId, count: u64, since: Ticks, until: Ticks },
    /// The rank counted more events than are there, of threads unknown.
    Uncounted { count: u64 },
    /// This ring of a rank that has ended is empty, cut or malformed.
    Ring(PathBuf),
    /// No damage: the running rank has dropped a part that was there when its file was indexed.
    Overtaken,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged { offset, bytes } => write!(f, "{bytes} bytes at offset {offset} are damaged"),
            Self::Cut { offset } => {
                write!(f, "it is cut short after byte {offset}, and what followed is missing")
            }
            Self::Events { thread, count, .. } => {
                write!(f, "{count} events of thread {thread} are damaged or missing")
            }
            Self::Uncounted { count } => write!(f, "{count} events are missing"),
            Self::Overtaken => write!(f, "old events were dropped while it was being read"),
            Self::Ring(path) => {
                write!(f, "its ring {} is damaged, so a thread's last events may be missing", path.display())
            }
        }
    }
}
