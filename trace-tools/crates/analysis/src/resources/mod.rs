//! What the ranks use beside their processors: memory, storage, and their nodes' energy and networks.

mod memory;
mod nodes;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trace_format::Bytes;
use trace_load::Rank;

pub use memory::{MemoryConcern, MemoryOverTime};
pub use nodes::{Node, NodePart};

/// What one or more processes have used. Filters of calls and of time do not apply to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Used {
    /// The sum of their peaks of resident memory.
    pub peak_memory: Bytes,
    /// Their minor and major page faults.
    pub page_faults: u64,
    /// Those that waited for storage.
    pub major_page_faults: u64,
    /// What they have read from storage, if their kernels tell.
    pub read: Option<Bytes>,
    /// What they have written to it.
    pub written: Option<Bytes>,
}

impl Used {
    /// A rank's, unless its trace does not say.
    pub fn of(rank: &Rank) -> Option<Self> {
        let state = &rank.trace.state;
        let resources = state.resources.as_ref()?;
        Some(Self {
            peak_memory: resources.peak,
            page_faults: state.usage.page_faults,
            major_page_faults: resources.major_faults,
            read: resources.storage.map(|storage| storage.read),
            written: resources.storage.map(|storage| storage.written),
        })
    }

    /// The sum of those that are known.
    pub fn sum(all: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        let both = |a: Option<Bytes>, b: Option<Bytes>| a.zip(b).map(|(a, b)| a + b);
        all.into_iter().flatten().reduce(|a, b| Self {
            peak_memory: a.peak_memory + b.peak_memory,
            page_faults: a.page_faults.saturating_add(b.page_faults),
            major_page_faults: a.major_page_faults.saturating_add(b.major_page_faults),
            read: both(a.read, b.read),
            written: both(a.written, b.written),
        })
    }

    /// The names and values of its fields in JSON and CSV.
    pub fn fields(used: Option<Self>) -> [(&'static str, Value); 5] {
        [
            ("peak_memory_bytes", json!(used.map(|it| it.peak_memory))),
            ("page_faults", json!(used.map(|it| it.page_faults))),
            ("major_page_faults", json!(used.map(|it| it.major_page_faults))),
            ("storage_read_bytes", json!(used.and_then(|it| it.read))),
            ("storage_written_bytes", json!(used.and_then(|it| it.written))),
        ]
    }
}
