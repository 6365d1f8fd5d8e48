//! An archive's global definitions as it has them. Names are ids of strings, and any id may lead nowhere.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use trace_format::{MAX_RANKS, Members, WorldRank};

use crate::otf2::codes::{COMM_GROUP, COMM_LOCATIONS, COMM_SELF, PARADIGM_MPI};

#[derive(Default)]
pub struct RawDefinitions {
    pub clock: Option<Clock>,
    pub strings: FxHashMap<u32, String>,
    /// Each one's name and type.
    pub attributes: FxHashMap<u32, (u32, u8)>,
    pub nodes: FxHashMap<u32, Node>,
    /// Nodes, each with a domain that it has.
    pub domains: BTreeSet<(u32, u8)>,
    pub location_groups: BTreeMap<u32, LocationGroup>,
    pub locations: BTreeMap<u64, Location>,
    pub regions: FxHashMap<u32, Region>,
    /// The location of each rank of `MPI_COMM_WORLD`.
    pub world: Vec<u64>,
    /// MPI's groups.
    pub groups: FxHashMap<u32, Group>,
    pub comms: BTreeMap<u32, Comm>,
    /// Each one's name and communicator.
    pub windows: BTreeMap<u32, (u32, u32)>,
    pub metric_members: BTreeMap<u32, MetricMember>,
    /// The members of each class and instance.
    pub metrics: FxHashMap<u32, Vec<u32>>,
    /// Each one's file and line.
    pub sources: FxHashMap<u32, (u32, u32)>,
    pub contexts: FxHashMap<u32, Context>,
    pub generators: FxHashMap<u32, Generator>,
    /// Each one's name.
    pub files: FxHashMap<u32, u32>,
    /// Each one's name and file.
    pub file_handles: FxHashMap<u32, (u32, u32)>,
}

#[derive(Clone, Copy)]
pub struct Clock {
    pub ticks_per_second: u64,
    /// The ticks before which there is no record.
    pub offset: u64,
    /// That moment in nanoseconds since 1970, or all ones.
    pub date: u64,
}

pub struct Node {
    pub name: u32,
    pub class: u32,
    pub parent: u32,
}

pub struct LocationGroup {
    pub kind: u8,
    pub node: u32,
}

pub struct Location {
    pub kind: u8,
    /// EZTrace and TAU write wrong numbers here.
    pub events: u64,
    pub group: u32,
}

pub struct Region {
    pub name: u32,
    pub role: u8,
    pub paradigm: u8,
    pub file: u32,
}

pub enum Group {
    /// That of `MPI_COMM_SELF`, which is another on each rank.
    Alone,
    Ranks {
        name: u32,
        members: Members,
        /// Whether records name its members by their world ranks.
        has_world_ranks: bool,
    },
}

pub struct Comm {
    pub name: u32,
    pub group: u32,
    /// The second group of an inter-communicator.
    pub other_group: Option<u32>,
    pub parent: u32,
}

pub struct MetricMember {
    pub name: u32,
    pub mode: u8,
    /// The type of its values.
    pub kind: u8,
}

pub struct Context {
    pub region: u32,
    pub source: u32,
    pub parent: u32,
}

/// What takes samples: one for each `period` times `base` to the power of `exponent`.
pub struct Generator {
    pub mode: u8,
    pub base: u8,
    pub exponent: i64,
    pub period: u64,
}

impl RawDefinitions {
    /// A string, which is empty if it is not defined.
    pub fn text(&self, id: u32) -> &str {
        self.strings.get(&id).map_or("", String::as_str)
    }

    /// EZTrace gives the world's locations and its ranks the same id, so the two kinds are kept apart.
    pub fn add_group(&mut self, id: u32, name: u32, kind: u8, paradigm: u8, flags: u32, members: &[u64]) {
        const GLOBAL_MEMBERS: u32 = 1;
        let rank = |&member: &u64| (member < MAX_RANKS.into()).then_some(WorldRank(member as u32));
        match (paradigm, kind) {
            (PARADIGM_MPI, COMM_LOCATIONS) => self.world = members.to_vec(),
            (PARADIGM_MPI, COMM_SELF) => _ = self.groups.insert(id, Group::Alone),
            (PARADIGM_MPI, COMM_GROUP) => {
                let (members, has_world_ranks) =
                    (members.iter().map(rank).collect(), flags & GLOBAL_MEMBERS != 0);
                self.groups.insert(id, Group::Ranks { name, members, has_world_ranks });
            }
            _ => {}
        }
    }
}
