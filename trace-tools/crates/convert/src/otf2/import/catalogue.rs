//! What an archive's definitions mean for a trace: its ranks, functions, counters and clock.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::{CounterId, Function, HandleKind, MAX_RANKS, Members, Nanos};

use super::raw::{self, Group, RawDefinitions};
use crate::otf2::codes::*;

/// The tools whose archives differ in what OTF2 leaves open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Mpitrace,
    EzTrace,
    /// Score-P, and any other.
    Usual,
}

/// What one of the archive's regions is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// A function of MPI, or of the C library on files.
    Call(Function),
    /// A function of MPI that no trace records, such as `MPI_Comm_rank`.
    Unrecorded,
    /// A part of the program.
    Code,
}

/// A rank.
pub struct Process {
    /// The locations of its threads. That which called `MPI_Init` comes first.
    pub threads: Vec<u64>,
    pub host: Option<String>,
}

/// A metric that a trace can keep.
#[derive(Clone, Copy)]
pub struct Metric {
    pub counter: CounterId,
    /// Whether a value is what was counted since the last one, and not since the start.
    pub is_increment: bool,
    pub is_float: bool,
}

pub struct Catalogue {
    pub raw: RawDefinitions,
    pub dialect: Dialect,
    pub clock: raw::Clock,
    /// By world rank.
    pub processes: Vec<Process>,
    meanings: FxHashMap<u32, Meaning>,
    pub attributes: FxHashMap<u32, Attribute>,
    /// By the id of a metric's member.
    pub metrics: FxHashMap<u32, Metric>,
    /// The names of their counters.
    pub counters: Vec<String>,
    /// The communicator that is `MPI_COMM_WORLD`.
    pub world: Option<u32>,
    /// The kind and id of each communicator and window, in order.
    pub handles: Vec<(HandleKind, u32)>,
}

impl Catalogue {
    pub fn new(mut raw: RawDefinitions, creator: &str) -> Result<Self> {
        let clock = raw.clock.filter(|clock| clock.ticks_per_second > 0).context("it defines no clock")?;
        let processes = processes(&raw);
        ensure!(!processes.is_empty(), "it defines no process");
        ensure!(processes.len() <= MAX_RANKS as usize, "it has more than {MAX_RANKS} processes");
        // EZTrace does not sign the anchor file.
        let dialect = match raw.regions.values().any(|region| raw.text(region.name) == "EZTrace finalize") {
            _ if creator.starts_with("mpitrace") => Dialect::Mpitrace,
            true => Dialect::EzTrace,
            false => Dialect::Usual,
        };
        let functions = Function::all().flat_map(|function| [function.large(), function]);
        let functions = functions.map(|function| (function.name().to_lowercase(), function)).collect();
        let meanings: FxHashMap<u32, Meaning> =
            raw.regions.iter().map(|(&id, region)| (id, meaning(&raw, region, &functions))).collect();
        let makes_inter_comms = meanings.values().any(|&it| it == Meaning::Call(Function::Intercomm_create));
        if dialect == Dialect::EzTrace && makes_inter_comms {
            forget_possible_inter_comms(&mut raw, processes.len() as u32);
        }
        let attribute = |(&id, &(name, kind)): (&u32, &(u32, u8))| {
            let is_it = |it: &Attribute| (it.definition().0, it.definition().2) == (raw.text(name), kind);
            Some((id, Attribute::ALL.into_iter().find(is_it)?))
        };
        let attributes = raw.attributes.iter().filter_map(attribute).collect();
        let (metrics, counters) = counters(&raw);
        let world = world(&raw, processes.len() as u32);
        let comms = raw.comms.keys().map(|&id| (HandleKind::Communicator, id));
        let handles = comms.chain(raw.windows.keys().map(|&id| (HandleKind::Window, id))).collect();
        Ok(Self { raw, dialect, clock, processes, meanings, attributes, metrics, counters, world, handles })
    }

    /// The locations of all ranks.
    pub fn locations(&self) -> Vec<u64> {
        self.processes.iter().flat_map(|process| &process.threads).copied().collect()
    }

    pub fn meaning(&self, region: u32) -> Meaning {
        self.meanings.get(&region).copied().unwrap_or(Meaning::Code)
    }

    pub fn region_name(&self, region: u32) -> &str {
        let name = self.raw.regions.get(&region).map(|region| self.raw.text(region.name).trim());
        name.filter(|name| !name.is_empty()).unwrap_or("unknown")
    }

    /// The time since the archive's start.
    #[inline]
    pub fn time(&self, ticks: u64) -> Nanos {
        let raw::Clock { ticks_per_second, offset, .. } = self.clock;
        let nanos = u128::from(ticks.saturating_sub(offset)) * 1_000_000_000 / u128::from(ticks_per_second);
        Nanos(nanos.min(i64::MAX as u128) as u64)
    }

    /// The time between two samples, if a timer takes them.
    pub fn period(&self, generator: u32) -> Option<Nanos> {
        let generator = self.raw.generators.get(&generator).filter(|it| it.mode == GENERATOR_TIME)?;
        let base: f64 = if generator.base == BASE_DECIMAL { 10.0 } else { 2.0 };
        Some(Nanos((generator.period as f64 * base.powf(generator.exponent as f64) * 1e9).round() as u64))
    }

    /// The names of the metrics that no counter stands for.
    pub fn other_metrics(&self) -> BTreeSet<String> {
        let others = self.raw.metric_members.iter().filter(|(id, _)| !self.metrics.contains_key(id));
        others.map(|(_, member)| self.raw.text(member.name).into()).collect()
    }
}

fn processes(raw: &RawDefinitions) -> Vec<Process> {
    let mut threads = BTreeMap::<u32, Vec<u64>>::new();
    for (&id, location) in raw.locations.iter().filter(|(_, location)| location.kind == CPU_THREAD) {
        if raw.location_groups.get(&location.group).is_some_and(|group| group.kind == PROCESS) {
            threads.entry(location.group).or_default().push(id);
        }
    }
    let group_of = |id| raw.locations.get(id).map(|it| it.group).filter(|group| threads.contains_key(group));
    let listed = Vec::from_iter(raw.world.iter().map_while(|id| Some((group_of(id)?, *id))));
    let distinct = BTreeSet::from_iter(listed.iter().map(|(group, _)| group)).len();
    // TAU's list of the world's locations may be garbage. Its processes are in the order of their ranks.
    let firsts = match distinct > 0 && distinct == raw.world.len() {
        true => listed,
        false => threads.iter().map(|(&group, threads)| (group, threads[0])).collect(),
    };
    let process = |(group, first): (u32, u64)| {
        let others = threads[&group].iter().copied().filter(|&thread| thread != first);
        let threads = [first].into_iter().chain(others).collect();
        Process { threads, host: host(raw, raw.location_groups[&group].node) }
    };
    firsts.into_iter().map(process).collect()
}

/// The name of the node at or above a place in the system tree that is a host.
fn host(raw: &RawDefinitions, place: u32) -> Option<String> {
    let find = |id| Some((id, raw.nodes.get(&id)?));
    let mut upwards = std::iter::successors(find(place), |(_, node)| find(node.parent)).take(raw.nodes.len());
    let is_host = |(id, node): &(u32, &raw::Node)| {
        raw.domains.contains(&(*id, DOMAIN_SHARED_MEMORY)) || raw.text(node.class) == "node"
    };
    upwards.find(is_host).map(|(_, node)| raw.text(node.name).into())
}

/// EZTrace and TAU give MPI's functions no sure paradigm, so they go by name: `MPI_Send`, `MPI_Send()` or `mpi_send_`.
fn meaning(raw: &RawDefinitions, region: &raw::Region, functions: &FxHashMap<String, Function>) -> Meaning {
    let name = raw.text(region.name).trim().to_lowercase();
    let name = name.split(['(', ' ']).next().unwrap_or_default().trim_end_matches('_');
    match functions.get(name) {
        _ if (region.paradigm, region.role) == (PARADIGM_USER, ROLE_CODE) => Meaning::Code,
        Some(&function) if function.is_mpi() => Meaning::Call(function),
        Some(&function)
            if function.is_plain_file() && matches!(region.role, ROLE_FILE_IO | ROLE_FILE_IO_METADATA) =>
        {
            Meaning::Call(function)
        }
        None if region.paradigm == PARADIGM_MPI && name.starts_with("mpi_") => Meaning::Unrecorded,
        _ => Meaning::Code,
    }
}

/// A trace has counters that only grow, and no gauges such as a temperature.
fn counters(raw: &RawDefinitions) -> (FxHashMap<u32, Metric>, Vec<String>) {
    const VALUE_MASK: u8 = 0xf;
    const VALUE_ABSOLUTE: u8 = 1;
    const ACCUMULATED_POINT: u8 = 0x10;
    let (mut metrics, mut names) = (FxHashMap::default(), Vec::<String>::new());
    for (&id, member) in raw.metric_members.iter().filter(|(_, it)| it.mode & VALUE_MASK != VALUE_ABSOLUTE) {
        let name = raw.text(member.name);
        let place = names.iter().position(|known| known == name).unwrap_or(names.len());
        let Ok(counter) = u8::try_from(place).map(CounterId) else { continue };
        if place == names.len() {
            names.push(name.into());
        }
        let is_increment = !matches!(member.mode, ACCUMULATED_START | ACCUMULATED_POINT);
        metrics.insert(id, Metric { counter, is_increment, is_float: member.kind == TYPE_DOUBLE });
    }
    (metrics, names)
}

/// EZTrace defines an inter-communicator as an ordinary one over the local group, which would make its peers the wrong
/// ranks. It is made from an earlier communicator over that group, so any that repeats a part of the world may be one.
fn forget_possible_inter_comms(raw: &mut RawDefinitions, size: u32) {
    let mut seen = FxHashSet::default();
    raw.comms.retain(|_, comm| match raw.groups.get(&comm.group) {
        Some(Group::Ranks { members, .. }) => members.len() == size || seen.insert(members),
        _ => true,
    });
}

/// Of the communicators with all ranks in their order, the one with that name, or else the first without a parent.
fn world(raw: &RawDefinitions, size: u32) -> Option<u32> {
    let everyone = Members::world(size);
    let has_everyone = |comm: &raw::Comm| matches!(raw.groups.get(&comm.group), Some(Group::Ranks { members, .. }) if *members == everyone);
    let candidates = || raw.comms.iter().filter(|(_, comm)| comm.other_group.is_none() && has_everyone(comm));
    let named = candidates().find(|(_, comm)| raw.text(comm.name) == "MPI_COMM_WORLD");
    named.or_else(|| candidates().find(|(_, comm)| comm.parent == UNDEFINED)).map(|(&id, _)| id)
}
