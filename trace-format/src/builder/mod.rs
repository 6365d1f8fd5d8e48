//! Writes synthetic traces, so that analyses can be tested with exact numbers and without MPI.
//!
//! ```
//! use trace_format::builder::TraceBuilder;
//!
//! let folder = tempfile::tempdir().unwrap();
//! let files = TraceBuilder::ranks(2)
//!     .rank(0, |r| r.at(50..51).send(1, 8))
//!     .rank(1, |r| r.at(10..52).recv(0, 8))
//!     .write(folder.path())
//!     .unwrap();
//! assert_eq!(files.len(), 2);
//! ```
//!
//! Times are nanoseconds. A rank's run time starts at 0 or at the end of its `init`, and ends at the
//! start of its `finalize` or the end of its last call.

mod attribution;
mod calls;
mod copy;
mod rank;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub use calls::{Posted, ReceiveFrom};
pub use copy::RankCopy;
pub use rank::RankBuilder;

/// A synthetic run.
pub struct TraceBuilder {
    size: u32,
    ranks: BTreeMap<u32, RankBuilder>,
}

impl TraceBuilder {
    /// A run of `size` ranks. Those that are never mentioned have no file.
    pub fn ranks(size: u32) -> Self {
        Self { size, ranks: BTreeMap::new() }
    }

    /// Adds to one rank.
    pub fn rank(mut self, rank: u32, fill: impl FnOnce(&mut RankBuilder) -> &mut RankBuilder) -> Self {
        fill(self.ranks.entry(rank).or_insert_with(|| RankBuilder::new(rank, self.size)));
        self
    }

    /// Adds to every rank.
    pub fn each(self, mut fill: impl FnMut(u32, &mut RankBuilder) -> &mut RankBuilder) -> Self {
        (0..self.size).fold(self, |builder, rank| builder.rank(rank, |r| fill(rank, r)))
    }

    /// Writes a file per rank. For a very large run, write one [`RankBuilder`] at a time instead.
    pub fn write(self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        self.ranks.into_values().map(|rank| rank.write(folder)).collect()
    }
}
