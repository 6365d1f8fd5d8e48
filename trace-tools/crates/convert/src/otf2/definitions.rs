//! What the events refer to. OTF2 wants dense ids, so they are given at first use and defined at the end.

use std::ffi::CString;

use trace_base::numbering::Numbering;
use trace_format::*;
use trace_load::{Communicator, GlobalComm, Run};

use super::archive::{Archive, call};
use super::library::Handle;

pub const UNDEFINED: u32 = u32::MAX;

/// The attributes of `Enter` records, in the order of their ids.
#[derive(Clone, Copy)]
pub enum Attribute {
    Site,
    Calls,
    Span,
    Unfinished,
}

const TYPE_UINT64: u8 = 4;
const TYPE_SOURCE_CODE_LOCATION: u8 = 20;
const ATTRIBUTES: [(&str, &str, u8); 4] = [
    ("SOURCE_CODE_LOCATION", "Where the call was made", TYPE_SOURCE_CODE_LOCATION),
    ("calls", "The failed polls that this stands for", TYPE_UINT64),
    ("span_ns", "From the start of the first poll to the end of the last", TYPE_UINT64),
    ("unfinished", "1 if the call never returned", TYPE_UINT64),
];

const PARADIGM_USER: u8 = 1;
const PARADIGM_MPI: u8 = 4;
const PARADIGM_CLASS_PROCESS: u8 = 0;
const DOMAIN_MACHINE: u8 = 0;
const DOMAIN_SHARED_MEMORY: u8 = 1;
const PROCESS: u8 = 1;
const CPU_THREAD: u8 = 1;
const COMM_LOCATIONS: u8 = 4;
const COMM_GROUP: u8 = 5;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Code {
    Mpi(Function),
    Region(String),
}

/// The location of a rank's thread. That of its first thread is its rank.
pub fn location(rank: WorldRank, thread: ThreadId) -> u64 {
    u64::from(thread.0) << 32 | u64::from(rank.0)
}

#[derive(Default)]
pub struct Registry {
    pub regions: Numbering<Code>,
    pub sources: Numbering<(String, u32)>,
    pub windows: Numbering<GlobalComm>,
    comms: Numbering<GlobalComm>,
    groups: Numbering<Members>,
    /// Each location's rank, thread and number of events.
    pub locations: Vec<(WorldRank, ThreadId, u64)>,
    pub end: Nanos,
}

impl Registry {
    /// A communicator's id. Its parent gets a lower one.
    pub fn comm(&mut self, run: &Run, comm: GlobalComm) -> u32 {
        let line = Vec::from_iter(std::iter::successors(Some(comm), |&comm| parent(run, comm)));
        line.into_iter().rev().fold(UNDEFINED, |_, comm| self.comms.number(comm))
    }

    /// A group's id. Group 0 maps world ranks to locations.
    pub fn group(&mut self, members: Members) -> u32 {
        self.groups.number(members) + 1
    }

    pub fn write(mut self, run: &Run, archive: &Archive<'_>, writer: Handle) {
        let mut out = Definer { archive, writer, strings: Numbering::default() };
        let first = &run.ranks[0];
        let Header { opened, clock, .. } = first.trace.header;
        let epoch = opened.realtime - first.timebase.time(clock.ticks(opened));
        call!(
            archive,
            GlobalDefWriter_WriteClockProperties(writer, 1_000_000_000, 0, self.end.0 + 1, epoch.0)
        );
        let mpi = out.string("MPI");
        call!(archive, GlobalDefWriter_WriteParadigm(writer, PARADIGM_MPI, mpi, PARADIGM_CLASS_PROCESS));
        for (id, (name, about, kind)) in (0..).zip(ATTRIBUTES) {
            let (name, about) = (out.string(name), out.string(about));
            call!(archive, GlobalDefWriter_WriteAttribute(writer, id, name, about, kind));
        }
        self.write_system(run, &mut out);
        self.write_code(&mut out);
        self.write_comms(run, &mut out);
    }

    fn write_system(&mut self, run: &Run, out: &mut Definer<'_>) {
        let Definer { archive, writer, .. } = *out;
        let (machine, node) = (out.string("machine"), out.string("node"));
        call!(archive, GlobalDefWriter_WriteSystemTreeNode(writer, 0, machine, machine, UNDEFINED));
        call!(archive, GlobalDefWriter_WriteSystemTreeNodeDomain(writer, 0, DOMAIN_MACHINE));
        for (id, host) in (1..).zip(&run.hosts) {
            let name = out.string(host);
            call!(archive, GlobalDefWriter_WriteSystemTreeNode(writer, id, name, node, 0));
            call!(archive, GlobalDefWriter_WriteSystemTreeNodeDomain(writer, id, DOMAIN_SHARED_MEMORY));
        }
        for rank in 0..run.size {
            let name = out.string(&format!("MPI Rank {rank}"));
            let host = run.rank(WorldRank(rank)).map_or(0, |rank| rank.host as u32 + 1);
            call!(archive, GlobalDefWriter_WriteLocationGroup(writer, rank, name, PROCESS, host, UNDEFINED));
        }
        self.locations.sort_by_key(|&(rank, thread, _)| location(rank, thread));
        for &(rank, thread, events) in &self.locations {
            let id = location(rank, thread);
            let name = out.string(&format!("thread {thread}"));
            call!(archive, GlobalDefWriter_WriteLocation(writer, id, name, CPU_THREAD, events, rank.0));
        }
    }

    fn write_code(&self, out: &mut Definer<'_>) {
        const ROLE_CODE: u8 = 4;
        let Definer { archive, writer, .. } = *out;
        let empty = out.string("");
        for (id, code) in (0..).zip(self.regions.values()) {
            let (name, role, paradigm, file) = match code {
                Code::Mpi(function) => {
                    (out.string(function.name()), role(*function), PARADIGM_MPI, out.string("MPI"))
                }
                Code::Region(name) => (out.string(name), ROLE_CODE, PARADIGM_USER, empty),
            };
            call!(
                archive,
                GlobalDefWriter_WriteRegion(writer, id, name, name, empty, role, paradigm, 0, file, 0, 0)
            );
        }
        for (id, (file, line)) in (0..).zip(self.sources.values()) {
            let file = out.string(file);
            call!(archive, GlobalDefWriter_WriteSourceCodeLocation(writer, id, file, *line));
        }
    }

    fn write_comms(&mut self, run: &Run, out: &mut Definer<'_>) {
        let Definer { archive, writer, .. } = *out;
        self.comm(run, GlobalComm::WORLD);
        // A window's group stands in for the communicator that it was made on, which may be gone.
        let windows = self.windows.values().to_vec();
        let windows = Vec::from_iter(windows.into_iter().map(|window| (window, self.comm(run, window))));
        let comms = self.comms.values().to_vec();
        let groups = Vec::from_iter(comms.iter().map(|&comm| self.group(all_members(&run.comms[comm]))));

        let empty = out.string("");
        let world = Members::world(run.size);
        for (id, members) in (0..).zip([&world].into_iter().chain(self.groups.values())) {
            let kind = if id == 0 { COMM_LOCATIONS } else { COMM_GROUP };
            let ranks = Vec::from_iter(members.iter().flatten().map(|rank| u64::from(rank.0)));
            let (count, ranks) = (ranks.len() as u32, ranks.as_ptr());
            call!(
                archive,
                GlobalDefWriter_WriteGroup(writer, id, empty, kind, PARADIGM_MPI, 0, count, ranks)
            );
        }
        for (id, (&comm, group)) in (0..).zip(comms.iter().zip(groups)) {
            let name = out.string(&run.comms[comm].name);
            let parent = parent(run, comm).map_or(UNDEFINED, |parent| self.comms.number(parent));
            call!(archive, GlobalDefWriter_WriteComm(writer, id, name, group, parent, 0));
        }
        for (id, (window, comm)) in (0..).zip(windows) {
            let name = out.string(&run.comms[window].name);
            call!(archive, GlobalDefWriter_WriteRmaWin(writer, id, name, comm, 0));
        }
    }
}

/// Whether OTF2 can describe a communicator: it has no place for the ranks of another job.
pub fn is_expressible(run: &Run, comm: GlobalComm) -> bool {
    let comm = &run.comms[comm];
    comm.kind != HandleKind::File
        && ![&comm.members].into_iter().chain(&comm.remote).any(Members::has_outsiders)
}

/// An inter-communicator is written as an ordinary one over both groups, since OTF2's Python reader
/// cannot open an archive that defines one.
fn all_members(comm: &Communicator) -> Members {
    match &comm.remote {
        Some(remote) => comm.members.iter().chain(remote.iter()).collect(),
        None => comm.members.clone(),
    }
}

/// Where a rank's peers begin among [`all_members`].
pub fn first_peer(comm: &Communicator, rank: WorldRank) -> u32 {
    let faces_remote = comm.remote.is_some() && comm.members.position(rank).is_some();
    if faces_remote { comm.members.len() } else { 0 }
}

fn parent(run: &Run, comm: GlobalComm) -> Option<GlobalComm> {
    run.comms[comm].parent.filter(|&parent| is_expressible(run, parent))
}

/// `OTF2_RegionRole`.
fn role(function: Function) -> u8 {
    use super::collectives::Op::*;
    let [plain, barrier, one_to_all, all_to_one, all_to_all, other, file, point_to_point, one_sided] =
        [1, 15, 23, 24, 25, 26, 27, 28, 29];
    match function.family() {
        Family::PointToPoint => point_to_point,
        Family::OneSided => one_sided,
        Family::File => file,
        Family::Collective => match super::collectives::Op::of(function) {
            Some(Barrier) => barrier,
            Some(Bcast | Scatter | Scatterv) => one_to_all,
            Some(Gather | Gatherv | Reduce) => all_to_one,
            Some(Scan | Exscan) | None => other,
            Some(_) => all_to_all,
        },
        _ => plain,
    }
}

struct Definer<'a> {
    archive: &'a Archive<'a>,
    writer: Handle,
    strings: Numbering<String>,
}

impl Definer<'_> {
    fn string(&mut self, text: &str) -> u32 {
        let known = self.strings.values().len();
        let id = self.strings.number(text.into());
        if id as usize == known {
            // A record must fit into one chunk.
            let text = CString::new(text[..text.floor_char_boundary(1 << 16)].replace('\0', " "))
                .unwrap_or_default();
            call!(self.archive, GlobalDefWriter_WriteString(self.writer, id, text.as_ptr()));
        }
        id
    }
}
