//! What a process uses beside its processors, and what is measured of its whole node.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Nanos};

/// A process's memory and its traffic with storage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// The most memory that it has had resident since it began.
    pub peak: Bytes,
    /// What it has had since the end of `MPI_Init`.
    pub history: MemoryHistory,
    /// Those of its page faults since then that had to wait for storage.
    pub major_faults: u64,
    /// What it has moved since then, if the kernel tells.
    pub storage: Option<StorageTraffic>,
}

/// Traffic with storage. What the page cache already has is not read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct StorageTraffic {
    pub read: Bytes,
    pub written: Bytes,
}

/// Resident memory at even intervals. Every state repeats it, so it is kept short: the interval doubles as the
/// run goes on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryHistory {
    doublings: u8,
    megabytes: Vec<u32>,
}

impl MemoryHistory {
    const MOST_POINTS: usize = 32;
    const MEGABYTE: u64 = 1_000_000;

    /// The time between two points. The first is at the end of `MPI_Init`.
    pub fn interval(&self) -> Nanos {
        Nanos(1_000_000_000) * (1 << self.doublings.min(32))
    }

    /// The memory at each point.
    pub fn points(&self) -> impl ExactSizeIterator<Item = Bytes> {
        self.megabytes.iter().map(|&megabytes| Bytes(u64::from(megabytes) * Self::MEGABYTE))
    }

    /// Takes a reading at `time` for each point up to then that has none yet.
    pub fn note(&mut self, time: Nanos, resident: Bytes) {
        while self.interval() * self.megabytes.len() as u64 <= time {
            if self.megabytes.len() == Self::MOST_POINTS {
                self.megabytes = self.megabytes.iter().step_by(2).copied().collect();
                self.doublings += 1;
            }
            self.megabytes.push(((resident.0 + Self::MEGABYTE / 2) / Self::MEGABYTE) as u32);
        }
    }
}

/// What one rank has measured for all on its node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeReadings {
    /// For how long.
    pub measured: Nanos,
    /// No two sources of energy overlap.
    pub readings: Vec<NodeReading>,
}

/// One figure of one part of a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeReading {
    /// The part, such as `package-0` or `eth0`.
    pub source: String,
    /// What the value is.
    pub quantity: NodeQuantity,
    /// In that quantity's unit.
    pub value: u64,
}

/// What can be measured of a node. Traces store positions, so the list grows only at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeQuantity {
    /// The energy used, in microjoules.
    Energy,
    /// The highest temperature, in thousandths of a degree Celsius.
    Temperature,
    /// The bytes from a network.
    Received,
    /// The bytes to a network.
    Sent,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_keeps_its_whole_span_in_few_points() {
        let mut history = MemoryHistory::default();
        (0..=1000).for_each(|second| history.note(Nanos(second * 1_000_000_000), Bytes(second * 1_000_000)));
        assert_eq!(history.interval(), Nanos(32_000_000_000));
        assert!(history.points().eq((0..32).map(|point| Bytes(point * 32_000_000))));
    }
}
