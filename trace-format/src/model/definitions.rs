//! What the ids in one rank's events stand for.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::*;

/// One entry of a rank's definitions. Reading one twice changes nothing.
///
/// Traces store the variant's position: add new ones at the end, and count them in `KINDS`. Each is a
/// record, and so may gain fields at its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Definition {
    Comm(CommId, Comm),
    /// From `MPI_Comm_set_name` or `MPI_Win_set_name`, or a file's path. The last one holds.
    CommName(CommId, String),
    Datatype(DatatypeId, Datatype),
    Module(ModuleId, Module),
    Site(SiteId, Site),
    Region(RegionId, Region),
    /// A counter that was asked for, by that name. One that the machine lacks has no readings.
    Counter(CounterId, String),
    /// Recording was switched on (`true`) or off.
    Switch(Ticks, bool),
    /// These functions are not recorded.
    Excluded(Vec<Function>),
    /// This rank's part of a window.
    Window(CommId, WindowMemory),
    /// A call breaks a rule. The number is the same when it is told of again, with a later answer.
    Objection(u32, Objection),
    /// Where a buffer lies among the variables. The number only tells it from the others.
    BufferUse(u32, BufferUse),
    /// The calls at the first site are made within the [parallel region](TeamWork) that has the second, or
    /// within the same region as it is opened by another path.
    InParallel(SiteId, SiteId),
    /// Whether a thread that has begun to record for the sake of its regions has come to call MPI.
    CallsMpi(ThreadId, bool),
}

impl Definition {
    /// How many variants there are. A reader skips those of later releases.
    pub(crate) const KINDS: u32 = 14;
}

/// A communicator, or a window or file: anything with members that call collectives together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comm {
    /// `Communicator`, `Window` or `File`.
    pub kind: HandleKind,
    /// How it was made. With the members, this identifies it across ranks.
    pub origin: Origin,
    /// The local group.
    pub members: Members,
    /// The remote group of an inter-communicator, which its peers are ranks of.
    pub remote: Option<Members>,
    /// The call that made it.
    pub site: SiteId,
}

/// How a communicator came to be, in terms that all its members agree on without talking.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Origin {
    /// `MPI_COMM_WORLD`.
    World,
    /// `MPI_COMM_SELF`.
    Alone,
    /// Made by a call that the whole parent takes part in.
    Derived {
        /// The parent.
        parent: CommId,
        /// How many such calls on the parent came before.
        count: u32,
    },
    /// Made by its members only: `MPI_Comm_create_group`, `MPI_Intercomm_create`, the `_from_group`
    /// calls, and whatever the tracer did not see being made.
    Agreed {
        /// The call's tag or string tag.
        tag: String,
        /// How many with the same groups and tag came before.
        count: u32,
    },
}

impl Comm {
    /// The group that the peers of messages and collectives are ranks of.
    pub fn peers(&self) -> &Members {
        self.remote.as_ref().unwrap_or(&self.members)
    }
}

/// The memory that one rank has in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowMemory {
    /// The function that made the window, without its `_c`. A dynamic window has only what is attached to it.
    pub made_by: Function,
    /// Its size.
    pub bytes: Bytes,
    /// The bytes in one unit of a displacement.
    pub unit: u64,
}

/// A datatype's size and type signature.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Datatype {
    /// The payload of one element.
    pub size: Bytes,
    /// What it is made of.
    pub signature: Signature,
    /// Where its data lies. Only the types of a [`TargetBuffer`] or a [`LocalBuffer`] say so.
    pub layout: Option<Layout>,
}

impl Datatype {
    /// The layout of a buffer with a payload of so many `bytes`, and how many whole elements those are.
    pub fn elements(&self, bytes: Bytes) -> Option<(&Layout, u64)> {
        Some((self.layout.as_ref()?, bytes.0.checked_div(self.size.0)?))
    }
}

/// The sequence of basic types in a datatype.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Signature {
    /// A predefined type, by its name: `MPI_INT`, `MPI_PACKED`, and pairs such as `MPI_DOUBLE_INT`.
    Named(String),
    /// So many elements of each type, in order. The parts have lower ids than the whole.
    Sequence(Vec<(DatatypeId, u64)>),
    /// The tracer could not tell.
    Unknown,
}

/// An executable or shared library.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    /// The bytes of its absolute path on the traced machine.
    pub path: Vec<u8>,
    /// Its GNU build id; empty if it has none.
    pub build_id: Vec<u8>,
    /// The file's size, by which one without a build id is recognised.
    pub size: Bytes,
    /// When the file was last changed, since 1970.
    pub modified: Nanos,
}

/// Where a call comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The application's stack, innermost first. The first frame made the call.
    pub frames: Arc<[Frame]>,
    /// The regions that were open.
    pub region: RegionId,
    /// Why the stack's outer frames are missing, if they are known to be.
    pub cut: Option<Cut>,
    /// For an access to a file that does not go through MPI: that file's path.
    pub data_file: Option<Arc<str>>,
}

/// Why a call path ends before its thread's stack does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Cut {
    /// The stack has more frames than `MPITRACE_STACK` keeps.
    Depth,
    /// The rank already had [`Cut::WHOLE_PATHS`] paths, so this one has its inner frames only.
    TooManyPaths,
    /// The walk met generated code, a frame without unwind tables, or a stack that is not the thread's own.
    Unwalkable,
}

impl Cut {
    /// How many different call paths a rank keeps whole.
    pub const WHOLE_PATHS: usize = 20_000;
}

/// One frame of a stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Frame {
    /// A return address. The call instruction is the byte before it.
    Native {
        /// The module that holds it.
        module: ModuleId,
        /// The address as the module's own symbols and DWARF count them.
        address: u64,
    },
    /// A line of an interpreted program, or of an imported trace.
    Source {
        /// The enclosing function.
        function: String,
        /// The file, or nothing if it is not known.
        file: String,
        /// The line, from 1, or 0 if it is not known.
        line: u32,
    },
}

/// A named region within its parent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Region {
    /// The enclosing region, which has a lower id, or `RegionId::NONE`.
    pub parent: RegionId,
    /// Its name.
    pub name: String,
    /// The value that splits it from others of that name.
    pub parameter: Option<Parameter>,
}

/// The parameter of a region.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Parameter {
    Integer(i64),
    Text(String),
}

/// Prints as `name` or `name[parameter]`.
impl std::fmt::Display for Region {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.parameter {
            None => f.write_str(&self.name),
            Some(Parameter::Integer(value)) => write!(f, "{}[{value}]", self.name),
            Some(Parameter::Text(value)) => write!(f, "{}[{value}]", self.name),
        }
    }
}

/// All the definitions of one rank. In a damaged trace any of them may be missing.
///
/// The ranks of a program mostly have the same tables, which a reader can keep once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Definitions {
    pub comms: BTreeMap<CommId, Comm>,
    pub comm_names: BTreeMap<CommId, String>,
    pub datatypes: Arc<BTreeMap<DatatypeId, Datatype>>,
    pub modules: Arc<BTreeMap<ModuleId, Module>>,
    pub sites: Arc<BTreeMap<SiteId, Site>>,
    pub regions: Arc<BTreeMap<RegionId, Region>>,
    pub counters: BTreeMap<CounterId, String>,
    pub recording: Recording,
    pub windows: BTreeMap<CommId, WindowMemory>,
    pub objections: BTreeMap<u32, Objection>,
    pub buffer_uses: BTreeMap<u32, BufferUse>,
    pub in_parallel: BTreeMap<SiteId, SiteId>,
    pub calls_mpi: BTreeMap<ThreadId, bool>,
}

impl Definitions {
    /// The two communicators that every rank has, and that its header defines.
    pub fn predefined(rank: WorldRank, world_size: u32) -> Self {
        let comm = |origin, members| Comm {
            kind: HandleKind::Communicator,
            origin,
            members,
            remote: None,
            site: SiteId::NONE,
        };
        let comms = BTreeMap::from([
            (CommId::WORLD, comm(Origin::World, Members::world(world_size))),
            (CommId::SELF, comm(Origin::Alone, Members::from_iter([rank.0]))),
        ]);
        Self { comms, ..Self::default() }
    }

    /// Takes in one more.
    pub fn add(&mut self, definition: Definition) {
        match definition {
            Definition::Comm(id, comm) => drop(self.comms.insert(id, comm)),
            Definition::CommName(id, name) => drop(self.comm_names.insert(id, name)),
            Definition::Datatype(id, datatype) => {
                drop(Arc::make_mut(&mut self.datatypes).insert(id, datatype))
            }
            Definition::Module(id, module) => drop(Arc::make_mut(&mut self.modules).insert(id, module)),
            Definition::Site(id, site) => drop(Arc::make_mut(&mut self.sites).insert(id, site)),
            Definition::Region(id, region) => drop(Arc::make_mut(&mut self.regions).insert(id, region)),
            Definition::Counter(id, name) => drop(self.counters.insert(id, name)),
            Definition::Switch(at, on) => drop(self.recording.switches.insert(at, on)),
            Definition::Excluded(functions) => self.recording.excluded.extend(functions),
            Definition::Window(id, memory) => drop(self.windows.insert(id, memory)),
            Definition::BufferUse(number, used) => drop(self.buffer_uses.insert(number, used)),
            Definition::InParallel(call, region) => drop(self.in_parallel.insert(call, region)),
            Definition::CallsMpi(thread, calls) => *self.calls_mpi.entry(thread).or_default() |= calls,
            Definition::Objection(number, objection) => {
                if self.objections.get(&number).is_none_or(|earlier| earlier.answer < objection.answer) {
                    self.objections.insert(number, objection);
                }
            }
        }
    }

    /// The entries that would make these definitions.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Definition> {
        fn each<K: Copy, V: Clone>(
            map: &BTreeMap<K, V>,
            entry: fn(K, V) -> Definition,
        ) -> impl Iterator<Item = Definition> {
            map.iter().map(move |(&id, value)| entry(id, value.clone()))
        }
        let Self {
            comms,
            comm_names,
            datatypes,
            modules,
            sites,
            regions,
            counters,
            recording,
            windows,
            objections,
            buffer_uses,
            in_parallel,
            calls_mpi,
        } = self;
        each(comms, Definition::Comm)
            .chain(each(comm_names, Definition::CommName))
            .chain(each(windows, Definition::Window))
            .chain(each(datatypes, Definition::Datatype))
            .chain(each(modules, Definition::Module))
            .chain(each(sites, Definition::Site))
            .chain(each(regions, Definition::Region))
            .chain(each(counters, Definition::Counter))
            .chain(each(&recording.switches, Definition::Switch))
            .chain(each(objections, Definition::Objection))
            .chain(each(buffer_uses, Definition::BufferUse))
            .chain(each(in_parallel, Definition::InParallel))
            .chain(each(calls_mpi, Definition::CallsMpi))
            .chain([Definition::Excluded(recording.excluded.iter().copied().collect())])
    }

    /// A region and those around it, innermost first.
    pub fn region_path(&self, id: RegionId) -> impl Iterator<Item = (RegionId, &Region)> {
        let find = |id| Some((id, self.regions.get(&id)?));
        std::iter::successors(find(id), move |&(id, region)| {
            find(region.parent).filter(|_| region.parent < id)
        })
    }
}
