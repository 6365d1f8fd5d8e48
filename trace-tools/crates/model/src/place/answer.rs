//! The answer of `place`.

use serde::Serialize;
use trace_analysis::matrix::Kinds;
use trace_format::{Bytes, WorldRank};

/// A place for each rank, and what it saves.
#[derive(Debug, Serialize)]
pub struct Placement {
    /// The file name of the program.
    pub program: String,
    /// How many nodes there are.
    pub nodes: u32,
    /// How many of them have a rank.
    pub nodes_used: u32,
    /// How many ranks fit on each.
    pub ranks_per_node: u32,
    /// The traffic that counts.
    pub traffic: Kinds,
    /// Its bytes between different ranks.
    pub total_bytes: Bytes,
    /// Those of the other kinds.
    pub other_bytes: Bytes,
    /// What `before` is: `traced` where the traced placement fits these nodes, else `block`.
    pub before_is: &'static str,
    /// What crosses now.
    pub before: Crossing,
    /// What crosses with this placement.
    pub after: Crossing,
    /// What crosses when one node after another is filled.
    pub block: Crossing,
    /// What crosses when the ranks are dealt out to the nodes in turn.
    pub round_robin: Crossing,
    /// The outermost level at which the change saves enough, if any.
    pub gain: Option<Gain>,
    /// Whether there is one.
    pub worthwhile: bool,
    /// By rank.
    pub placement: Vec<Slot>,
    /// How to start the job, if files were written.
    pub launch: Vec<Launch>,
}

/// The bytes that leave each level of the machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Crossing {
    /// Between nodes.
    pub inter_node_bytes: Bytes,
    /// Outermost first, from the node. What leaves a level also leaves those inside it.
    pub levels: Vec<LevelBytes>,
}

/// The bytes between different objects of one level.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LevelBytes {
    /// The level, such as nodes or packages.
    pub level: String,
    /// The bytes that cross it.
    pub bytes: Bytes,
}

/// The share of a level's crossing bytes that is saved.
#[derive(Debug, Serialize)]
pub struct Gain {
    /// The level, such as nodes or packages.
    pub level: String,
    /// The share, negative if more bytes cross.
    pub saved: f64,
}

/// One rank's place.
#[derive(Debug, Serialize)]
pub struct Slot {
    /// The rank.
    pub rank: WorldRank,
    /// Its node, from 0.
    pub node: u32,
    /// That node's name, where it is known.
    pub host: Option<String>,
    /// The first of its `cores`.
    pub core: u32,
    /// hwloc's logical numbers.
    pub cores: Vec<u32>,
    /// The operating system's numbers for their hardware threads.
    pub cpus: Vec<u32>,
}

/// How to start the job with one launcher.
#[derive(Clone, Debug, Serialize)]
pub struct Launch {
    /// Which launcher.
    pub launcher: &'static str,
    /// What to type before the program and its arguments.
    pub command: String,
    /// What the user should know before relying on it.
    pub caveat: Option<&'static str>,
}
