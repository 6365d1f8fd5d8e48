//! What the events refer to. OTF2 wants dense ids, so they are given at first use and defined at the end.

use std::ffi::CString;
use std::ptr::null;

use trace_base::numbering::Numbering;
use trace_base::order::Order;
use trace_format::*;
use trace_load::{Communicator, GlobalComm, Run};

use super::archive::{Archive, call};
use super::codes::*;
use super::contexts::Context;
use super::library::Handle;

const PARADIGM_CLASS_PROCESS: u8 = 0;
const DOMAIN_MACHINE: u8 = 0;
const ROLE_FUNCTION: u8 = 1;

/// What a region of the archive is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Code {
    /// A function of MPI, or of the C library on files.
    Call(Function),
    Region(String),
    /// A function on a call path, and its file.
    Function(String, Option<String>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Metric {
    Counter(String),
    Idle,
}

/// A rank's use of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileHandle {
    pub rank: WorldRank,
    pub file: u32,
    pub is_mpi: bool,
}

/// The location of a rank's thread. That of its first thread is its rank.
pub fn location(rank: WorldRank, thread: ThreadId) -> u64 {
    u64::from(thread.0) << 32 | u64::from(rank.0)
}

#[derive(Default)]
pub struct Registry {
    pub regions: Numbering<Code>,
    pub sources: Numbering<(String, u32)>,
    pub contexts: Numbering<Context>,
    pub metrics: Numbering<Metric>,
    pub files: Numbering<String>,
    pub file_handles: Numbering<FileHandle>,
    /// The number of samples, and the time that they stand for.
    pub sampled: (u64, Nanos),
    pub windows: Numbering<GlobalComm>,
    comms: Numbering<GlobalComm>,
    /// Each with its name.
    groups: Numbering<(Members, String)>,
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
        self.named_group(members, String::new())
    }

    fn named_group(&mut self, members: Members, name: String) -> u32 {
        self.groups.number((members, name)) + 1
    }

    /// An inter-communicator is written as an ordinary one over both groups, since OTF2's Python reader
    /// cannot open an archive that defines one. The name of its group tells the import where they part.
    fn group_of(&mut self, comm: &Communicator) -> u32 {
        let Some(remote) = &comm.remote else { return self.group(comm.members.clone()) };
        let both = comm.members.iter().chain(remote.iter()).collect();
        self.named_group(both, format!("{BOTH_SIDES}{}", comm.members.len()))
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
        for (id, (name, about, kind)) in (0..).zip(Attribute::ALL.map(Attribute::definition)) {
            let (name, about) = (out.string(name), out.string(about));
            call!(archive, GlobalDefWriter_WriteAttribute(writer, id, name, about, kind));
        }
        self.write_system(run, &mut out);
        self.write_code(&mut out);
        self.write_metrics(&mut out);
        self.write_comms(run, &mut out);
        self.write_files(&mut out);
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
        self.locations.order_by_key(|&(rank, thread, _)| location(rank, thread));
        for &(rank, thread, events) in &self.locations {
            let id = location(rank, thread);
            let name = out.string(&format!("thread {thread}"));
            call!(archive, GlobalDefWriter_WriteLocation(writer, id, name, CPU_THREAD, events, rank.0));
        }
    }

    fn write_code(&self, out: &mut Definer<'_>) {
        const PARADIGM_SAMPLING: u8 = 21;
        const PARADIGM_NONE: u8 = 22;
        let Definer { archive, writer, .. } = *out;
        let empty = out.string("");
        for (id, code) in (0..).zip(self.regions.values()) {
            let (name, role, paradigm, file) = match code {
                Code::Call(function) if function.is_plain_file() => {
                    (out.string(function.name()), role(*function), PARADIGM_NONE, empty)
                }
                Code::Function(name, file) => (
                    out.string(name),
                    ROLE_FUNCTION,
                    PARADIGM_SAMPLING,
                    out.string(file.as_deref().unwrap_or_default()),
                ),
                Code::Call(function) => {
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
        for (id, &Context { region, source, parent }) in (0..).zip(self.contexts.values()) {
            let [source, parent] = [source, parent].map(|id| id.unwrap_or(UNDEFINED));
            call!(archive, GlobalDefWriter_WriteCallingContext(writer, id, region, source, parent));
        }
        if let Some(period) = self.sampled.1.0.checked_div(self.sampled.0) {
            let name = out.string("processor time");
            call!(
                archive,
                GlobalDefWriter_WriteInterruptGenerator(
                    writer,
                    0,
                    name,
                    GENERATOR_TIME,
                    BASE_DECIMAL,
                    -9,
                    period
                )
            );
        }
    }

    /// Each metric is a class with one member of the same id.
    fn write_metrics(&self, out: &mut Definer<'_>) {
        const TYPE_OTHER: u8 = 0;
        const ABSOLUTE_NEXT: u8 = 0x31;
        const SYNCHRONOUS: u8 = 1;
        const ASYNCHRONOUS: u8 = 2;
        const RECORDER_CPU: u8 = 2;
        let Definer { archive, writer, .. } = *out;
        for (id, metric) in (0..).zip(self.metrics.values()) {
            let (name, unit, mode, kind, occurrence) = match metric {
                Metric::Counter(name) => (&**name, "#", ACCUMULATED_START, TYPE_UINT64, SYNCHRONOUS),
                Metric::Idle => (crate::idle::NAME, "%", ABSOLUTE_NEXT, TYPE_DOUBLE, ASYNCHRONOUS),
            };
            let (name, unit) = (out.string(name), out.string(unit));
            call!(
                archive,
                GlobalDefWriter_WriteMetricMember(
                    writer,
                    id,
                    name,
                    name,
                    TYPE_OTHER,
                    mode,
                    kind,
                    BASE_DECIMAL,
                    0,
                    unit
                )
            );
            call!(
                archive,
                GlobalDefWriter_WriteMetricClass(writer, id, 1, &raw const id, occurrence, RECORDER_CPU)
            );
        }
    }

    /// No record opens a handle, so each is one that is there from the start.
    fn write_files(&self, out: &mut Definer<'_>) {
        const PRE_CREATED: u32 = 1;
        const READ_WRITE: u8 = 2;
        let Definer { archive, writer, .. } = *out;
        // Their ids are also their classes: serial and parallel.
        for (id, name) in (0..).zip(["POSIX", "MPI-IO"]).filter(|_| !self.files.values().is_empty()) {
            let name = out.string(name);
            call!(
                archive,
                GlobalDefWriter_WriteIoParadigm(writer, id, name, name, id, 0, 0, null(), null(), null())
            );
        }
        for (id, path) in (0..).zip(self.files.values()) {
            let name = out.string(path);
            call!(archive, GlobalDefWriter_WriteIoRegularFile(writer, id, name, 0));
        }
        for (id, &FileHandle { file, is_mpi, .. }) in (0..).zip(self.file_handles.values()) {
            let name = out.string(&self.files.values()[file as usize]);
            call!(
                archive,
                GlobalDefWriter_WriteIoHandle(
                    writer,
                    id,
                    name,
                    file,
                    is_mpi.into(),
                    PRE_CREATED,
                    UNDEFINED,
                    UNDEFINED
                )
            );
            call!(archive, GlobalDefWriter_WriteIoPreCreatedHandleState(writer, id, READ_WRITE, 0));
        }
    }

    fn write_comms(&mut self, run: &Run, out: &mut Definer<'_>) {
        let Definer { archive, writer, .. } = *out;
        self.comm(run, GlobalComm::WORLD);
        // A window's group stands in for the communicator that it was made on, which may be gone.
        let windows = self.windows.values().to_vec();
        let windows = Vec::from_iter(windows.into_iter().map(|window| (window, self.comm(run, window))));
        let comms = self.comms.values().to_vec();
        let groups = Vec::from_iter(comms.iter().map(|&comm| self.group_of(&run.comms[comm])));

        let world = (Members::world(run.size), String::new());
        for (id, (members, name)) in (0..).zip([&world].into_iter().chain(self.groups.values())) {
            let name = out.string(name);
            let kind = if id == 0 { COMM_LOCATIONS } else { COMM_GROUP };
            let ranks = Vec::from_iter(members.iter().flatten().map(|rank| u64::from(rank.0)));
            let (count, ranks) = (ranks.len() as u32, ranks.as_ptr());
            call!(archive, GlobalDefWriter_WriteGroup(writer, id, name, kind, PARADIGM_MPI, 0, count, ranks));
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

/// Where a rank's peers begin in the group that is written for a communicator.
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
    let [barrier, one_to_all, all_to_one, all_to_all, other, point_to_point, one_sided] =
        [15, 23, 24, 25, 26, 28, 29];
    match function.family() {
        Family::PointToPoint => point_to_point,
        Family::OneSided => one_sided,
        Family::File => ROLE_FILE_IO,
        Family::PlainFile if function.plain_direction().is_some() => ROLE_FILE_IO,
        Family::PlainFile => ROLE_FILE_IO_METADATA,
        Family::Collective => match super::collectives::Op::of(function) {
            Some(Barrier) => barrier,
            Some(Bcast | Scatter | Scatterv) => one_to_all,
            Some(Gather | Gatherv | Reduce) => all_to_one,
            Some(Scan | Exscan) | None => other,
            Some(_) => all_to_all,
        },
        _ => ROLE_FUNCTION,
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
