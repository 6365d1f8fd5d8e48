//! What the threads of OpenMP's teams have worked, as sums over slices of time.

use serde::{Deserialize, Serialize};

use crate::codec::record;
use crate::{SiteId, Ticks};

/// About a second's sums of all the threads of a rank.
///
/// A parallel region goes by a site. Its innermost frame is the entry of the function that the compiler has made of
/// the region's body, and the others are the path that opened it. A nested region counts as part of the outermost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TeamWork {
    /// The most threads that have been in teams at one time so far.
    pub most_threads: u32,
    /// In no particular order.
    pub slices: Vec<WorkSlice>,
}

/// What one thread did from `start` to `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkSlice {
    /// The thread's number in the first team that it joined.
    pub member: u32,
    /// When it first worked in a region, or opened one.
    pub start: Ticks,
    /// When it last did.
    pub end: Ticks,
    /// Its time in each region's body and tasks, without waiting in the runtime. MPI calls are part of it.
    pub work: Vec<(SiteId, Ticks)>,
    /// The regions that it opened.
    pub opened: Vec<Opened>,
}

/// The visits of one parallel region that follow one MPI call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opened {
    /// The region.
    pub region: SiteId,
    /// The site of the thread's last MPI call before them.
    pub after: SiteId,
    /// How many began in the slice.
    pub visits: u64,
    /// The largest team.
    pub threads: u32,
    /// From fork to join.
    pub time: Ticks,
    /// The serial code before them: the time since the thread's last MPI call or parallel region.
    pub lead: Ticks,
}

impl TeamWork {
    pub(crate) fn encode(&self) -> std::io::Result<Vec<u8>> {
        record::compress(self)
    }

    pub(crate) fn decode(body: &[u8]) -> Option<Self> {
        record::decompress(body)
    }
}
