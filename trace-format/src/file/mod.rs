//! A rank's file: a magic number, a version, then checksummed frames.

mod collect;
mod drain;
mod format_1;
mod frame;
mod liveness;
mod problem;
mod reader;
mod recap;
mod salvage;
mod scan;
mod source;
mod tails;
mod trace;
mod trimmer;
mod working;
mod writer;

use std::path::Path;

pub use collect::{Collected, collect, collect_abandoned, make_private_folder, memory_folder};
pub use drain::Drain;
pub use problem::{Loss, Problem, ReadError};
pub use tails::{OpenCall, ThreadState};
pub use trace::{BatchRef, BlockRef, CheckpointRef, Ending, RankTrace};
pub use trimmer::Trimmer;
pub(crate) use working::find_working;
pub use working::{Mirror, working_path};
pub use writer::Writer;

use crate::WorldRank;

/// The version of the format that this release writes, and the newest that it reads.
pub const VERSION: u32 = 2;
/// The extension of a rank's file.
pub const EXTENSION: &str = "mpit";

const MAGIC: &[u8; 8] = b"MPITRACE";

/// The name of a rank's file. `attempt` counts the files that were in its way.
pub fn name(run_key: &str, rank: WorldRank, attempt: u32) -> String {
    let (run, again) = (crc32fast::hash(run_key.as_bytes()), (attempt > 0).then(|| format!("-{attempt}")));
    format!("run-{run:08x}{}.rank-{rank}.{EXTENSION}", again.unwrap_or_default())
}

/// The part of a file's [`name`] that stands for its run, and its rank: all that a damaged file
/// may still tell.
pub fn parse_name(path: &Path) -> Option<(&str, WorldRank)> {
    let (run, rank) = path.file_stem()?.to_str()?.rsplit_once(".rank-")?;
    Some((run, WorldRank(rank.parse().ok()?)))
}
