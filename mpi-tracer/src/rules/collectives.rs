//! The rules for collectives. Which of their arguments are significant depends on the rank.

use trace_format::Direction::{self, In, Out};
use trace_format::{Flaw, Function, Given, Gravity, HandleKind};

use super::buffers::{Items, Offset, Span};
use super::judge::{Judge, Listed};
use super::prototype::rules;
use crate::abi::{ArrayParameter, Parameter};
use crate::handles::CommInfo;

rules! { rule:
    Barrier | Ibarrier | Barrier_init (comm) => |it| it.comm(comm);
    Bcast | Ibcast | Bcast_init (buffer, count, datatype, root, comm) => |it| {
        let part = Part::of(it, root, comm)?;
        if part.is_root || part.has_block {
            it.data([buffer, count, datatype], if part.is_root { Out } else { In });
        }
    };
    Gather | Igather | Gather_init (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm) => |it| {
        rooted(it, [sendbuf, sendcount, sendtype], Side::Uniform([recvbuf, recvcount, recvtype]), [root, comm], In)
    };
    Gatherv | Igatherv | Gatherv_init (
        sendbuf, sendcount, sendtype, recvbuf, recvcounts: Counts, displs: Counts, recvtype, root, comm
    ) => |it| {
        rooted(it, [sendbuf, sendcount, sendtype], Side::Varying(recvbuf, [recvcounts, displs], recvtype), [root, comm], In)
    };
    Scatter | Iscatter | Scatter_init (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm) => |it| {
        rooted(it, [recvbuf, recvcount, recvtype], Side::Uniform([sendbuf, sendcount, sendtype]), [root, comm], Out)
    };
    Scatterv | Iscatterv | Scatterv_init (
        sendbuf, sendcounts: Counts, displs: Counts, sendtype, recvbuf, recvcount, recvtype, root, comm
    ) => |it| {
        rooted(it, [recvbuf, recvcount, recvtype], Side::Varying(sendbuf, [sendcounts, displs], sendtype), [root, comm], Out)
    };
    Allgather | Iallgather | Allgather_init (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm) => |it| {
        exchange(it, Side::Single([sendbuf, sendcount, sendtype]), Side::Uniform([recvbuf, recvcount, recvtype]), comm)
    };
    Allgatherv | Iallgatherv | Allgatherv_init (
        sendbuf, sendcount, sendtype, recvbuf, recvcounts: Counts, displs: Counts, recvtype, comm
    ) => |it| {
        let received = Side::Varying(recvbuf, [recvcounts, displs], recvtype);
        exchange(it, Side::Single([sendbuf, sendcount, sendtype]), received, comm)
    };
    Alltoall | Ialltoall | Alltoall_init (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm) => |it| {
        exchange(it, Side::Uniform([sendbuf, sendcount, sendtype]), Side::Uniform([recvbuf, recvcount, recvtype]), comm)
    };
    Alltoallv | Ialltoallv | Alltoallv_init (
        sendbuf, sendcounts: Counts, sdispls: Counts, sendtype, recvbuf, recvcounts: Counts, rdispls: Counts, recvtype, comm
    ) => |it| {
        let sent = Side::Varying(sendbuf, [sendcounts, sdispls], sendtype);
        exchange(it, sent, Side::Varying(recvbuf, [recvcounts, rdispls], recvtype), comm)
    };
    Alltoallw | Ialltoallw | Alltoallw_init (
        sendbuf, sendcounts: Counts, sdispls: Counts, sendtypes: Handles,
        recvbuf, recvcounts: Counts, rdispls: Counts, recvtypes: Handles, comm
    ) => |it| {
        let sent = Side::General(sendbuf, [sendcounts, sdispls, sendtypes]);
        exchange(it, sent, Side::General(recvbuf, [recvcounts, rdispls, recvtypes]), comm)
    };

    Reduce | Ireduce | Reduce_init (sendbuf, recvbuf, count, datatype, op, root, comm) => |it| {
        let part = Part::of(it, root, comm).filter(|part| part.is_root || part.has_block)?;
        let items = reduced(it, [count, datatype, op])?;
        let gives = part.has_block && !(part.is_root && it.is_in_place(sendbuf));
        if !part.has_block && items.count > 0 {
            // MPICH 4.0 wants one even from the root of an inter-communicator, which gives nothing.
            it.leniently(|it| it.pointer(sendbuf));
        }
        operands(it, gives.then_some((sendbuf, items)), part.is_root.then_some((recvbuf, items)))
    };
    Allreduce | Iallreduce | Allreduce_init (sendbuf, recvbuf, count, datatype, op, comm) => |it| {
        let (comm, items) = (it.comm(comm)?, reduced(it, [count, datatype, op])?);
        let gives = comm.inter || !it.is_in_place(sendbuf);
        operands(it, gives.then_some((sendbuf, items)), Some((recvbuf, items)))
    };
    Scan | Iscan | Scan_init | Exscan | Iexscan | Exscan_init (sendbuf, recvbuf, count, datatype, op, comm) => |it| {
        let (comm, items) = (it.intracomm(comm)?, reduced(it, [count, datatype, op])?);
        let is_exclusive = matches!(it.function.base(), Function::Exscan | Function::Iexscan | Function::Exscan_init);
        let gives = !it.is_in_place(sendbuf);
        let takes = !(gives && is_exclusive && comm.rank.0 == 0);
        operands(it, gives.then_some((sendbuf, items)), takes.then_some((recvbuf, items)))
    };
    Reduce_scatter_block | Ireduce_scatter_block | Reduce_scatter_block_init (
        sendbuf, recvbuf, recvcount, datatype, op, comm
    ) => |it| {
        let (comm, own) = (it.comm(comm)?, reduced(it, [recvcount, datatype, op])?);
        scattered(it, [sendbuf, recvbuf], own, own.count.saturating_mul(comm.size.into()), comm)
    };
    Reduce_scatter | Ireduce_scatter | Reduce_scatter_init (
        sendbuf, recvbuf, recvcounts: Counts, datatype, op, comm
    ) => |it| {
        let comm = it.comm(comm)?;
        let (counts, own) = (it.counts(recvcounts, comm.size as usize)?, comm.rank.0 as usize);
        let in_all = counts.numbers().fold(0, i64::saturating_add) as u64;
        let datatype = it.strictly_if(in_all > 0, |it| it.committed(datatype));
        it.strictly_if(in_all > 0, |it| it.reduction(op, datatype));
        let own = Items { count: counts.number(own) as u64, counted_by: counts.subject(own), datatype: datatype? };
        scattered(it, [sendbuf, recvbuf], own, in_all, comm)
    };
    Reduce_local (inbuf, inoutbuf, count, datatype, op) => |it| {
        let items = reduced(it, [count, datatype, op])?;
        operands(it, Some((inbuf, items)), Some((inoutbuf, items)))
    };
    Op_create (user_fn, _commute, op) => |it| it.pointer(user_fn).and(it.pointer(op));
    Op_free (op: Handles) => |it| {
        let (subject, op) = it.pointee(op)?;
        match it.args.abi.reduction(op).name() {
            Some(name) => it.invalid(subject, Given::Named(name), Flaw::Predefined),
            None => it.made(subject, HandleKind::Op, op),
        }
    };

    Neighbor_allgather | Ineighbor_allgather | Neighbor_allgather_init (
        sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm
    ) => |it| {
        with_neighbours(it, Side::Single([sendbuf, sendcount, sendtype]), Side::Uniform([recvbuf, recvcount, recvtype]), comm)
    };
    Neighbor_allgatherv | Ineighbor_allgatherv | Neighbor_allgatherv_init (
        sendbuf, sendcount, sendtype, recvbuf, recvcounts: Counts, displs: Counts, recvtype, comm
    ) => |it| {
        let received = Side::Varying(recvbuf, [recvcounts, displs], recvtype);
        with_neighbours(it, Side::Single([sendbuf, sendcount, sendtype]), received, comm)
    };
    Neighbor_alltoall | Ineighbor_alltoall | Neighbor_alltoall_init (
        sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm
    ) => |it| {
        with_neighbours(it, Side::Uniform([sendbuf, sendcount, sendtype]), Side::Uniform([recvbuf, recvcount, recvtype]), comm)
    };
    Neighbor_alltoallv | Ineighbor_alltoallv | Neighbor_alltoallv_init (
        sendbuf, sendcounts: Counts, sdispls: Counts, sendtype, recvbuf, recvcounts: Counts, rdispls: Counts, recvtype, comm
    ) => |it| {
        let sent = Side::Varying(sendbuf, [sendcounts, sdispls], sendtype);
        with_neighbours(it, sent, Side::Varying(recvbuf, [recvcounts, rdispls], recvtype), comm)
    };
    Neighbor_alltoallw | Ineighbor_alltoallw | Neighbor_alltoallw_init (
        sendbuf, sendcounts: Counts, sdispls: Addresses, sendtypes: Handles,
        recvbuf, recvcounts: Counts, rdispls: Addresses, recvtypes: Handles, comm
    ) => |it| {
        let sent = Side::General(sendbuf, [sendcounts, sdispls, sendtypes]);
        with_neighbours(it, sent, Side::General(recvbuf, [recvcounts, rdispls, recvtypes]), comm)
    };
}

/// The part that this rank has in a collective with a root.
struct Part {
    comm: CommInfo,
    is_root: bool,
    /// Whether it gives or takes a block of its own. On an inter-communicator, the root's group does not.
    has_block: bool,
}

impl Part {
    fn of(it: &mut Judge, root: Parameter, comm: Parameter) -> Option<Self> {
        let (comm, constants) = (it.comm(comm)?, &it.args.abi.constants);
        let (is_root, has_block) = match it.args.int_of(root) {
            value if comm.inter && value == constants.root => (true, false),
            value if comm.inter && value == constants.proc_null => (false, false),
            value => (it.rank_among(root, value.into(), comm.peers)? == comm.rank.0 && !comm.inter, true),
        };
        Some(Self { comm, is_root, has_block })
    }
}

/// The arguments that describe what a collective sends, or what it receives.
#[derive(Clone, Copy)]
enum Side {
    /// A buffer, count and datatype: one block for all peers.
    Single([Parameter; 3]),
    /// The same, with such a block for each peer.
    Uniform([Parameter; 3]),
    /// A buffer, counts and displacements, and a datatype.
    Varying(Parameter, [ArrayParameter; 2], Parameter),
    /// A buffer, and counts, displacements in bytes and datatypes.
    General(Parameter, [ArrayParameter; 3]),
}

/// The peers that a side has blocks for.
#[derive(Clone, Copy)]
struct Peers<'p> {
    count: usize,
    /// The place of this rank among them.
    own: Option<usize>,
    /// Whether each is a process, and not `MPI_PROC_NULL`.
    is_process: &'p dyn Fn(usize) -> bool,
}

impl Peers<'_> {
    fn of(comm: CommInfo) -> Self {
        Self {
            count: comm.peers as usize,
            own: (!comm.inter).then_some(comm.rank.0 as usize),
            is_process: &|_| true,
        }
    }
}

/// What a sound side has.
#[derive(Default)]
struct Judged {
    /// All its memory, or only that of this rank's own block where the blocks are apart.
    span: Option<Span>,
    own_block: Option<Items>,
}

impl Side {
    fn buffer(self) -> Parameter {
        match self {
            Self::Single([buffer, ..]) | Self::Uniform([buffer, ..]) => buffer,
            Self::Varying(buffer, ..) | Self::General(buffer, _) => buffer,
        }
    }

    fn judge(self, it: &mut Judge, peers: Peers, way: Direction) -> Option<Judged> {
        match self {
            Self::Single([buffer, count, datatype]) | Self::Uniform([buffer, count, datatype]) => {
                let used = (0..peers.count).rposition(peers.is_process).map_or(0, |last| last as u32 + 1);
                let items = it.strictly_if(used > 0, |it| it.items(count, datatype))?;
                let blocks = if matches!(self, Self::Single(_)) { used.min(1) } else { used };
                Some(Judged { span: it.blocks(buffer, items, blocks, way), own_block: Some(items) })
            }
            Self::Varying(buffer, [counts, displacements], datatype) => {
                let (counts, displacements) =
                    (it.counts(counts, peers.count)?, it.array(displacements, peers.count)?);
                let used =
                    || (0..peers.count).filter(|&peer| counts.number(peer) > 0 && (peers.is_process)(peer));
                let datatype = it.strictly_if(used().next().is_some(), |it| it.committed(datatype))?;
                let items = |peer| Items {
                    count: counts.number(peer) as u64,
                    counted_by: counts.subject(peer),
                    datatype,
                };
                if way == In && it.args.abi.ask.type_size(datatype.handle).0 > 0 {
                    disjoint(it, used, [counts, displacements]);
                }
                let mut block =
                    |peer| it.block(buffer, items(peer), Offset::Items(displacements.number(peer)), way);
                // The blocks have one datatype, so those at the two ends stand for all.
                used().min_by_key(|&peer| displacements.number(peer)).map(&mut block);
                used()
                    .max_by_key(|&peer| displacements.number(peer).saturating_add(counts.number(peer)))
                    .map(&mut block);
                Some(Judged { span: peers.own.and_then(block), own_block: peers.own.map(items) })
            }
            Self::General(buffer, [counts, displacements, datatypes]) => {
                let (counts, displacements) =
                    (it.counts(counts, peers.count)?, it.array(displacements, peers.count)?);
                let (datatypes, mut judged) = (it.array(datatypes, peers.count)?, Judged::default());
                for peer in 0..peers.count {
                    let count = if (peers.is_process)(peer) { counts.number(peer) as u64 } else { 0 };
                    let (subject, handle) = (datatypes.subject(peer), datatypes.elements.handle(peer));
                    let Some(datatype) = it.strictly_if(count > 0, |it| it.committed_with(subject, handle))
                    else {
                        continue;
                    };
                    let items = Items { count, counted_by: counts.subject(peer), datatype };
                    let span = it.block(buffer, items, Offset::Bytes(displacements.number(peer)), way);
                    if peers.own == Some(peer) {
                        judged = Judged { span, own_block: Some(items) };
                    }
                }
                Some(judged)
            }
        }
    }
}

/// Demands that the blocks of the `used` peers share no item (MPI 4.1, 6.5).
fn disjoint<P: Iterator<Item = usize>>(
    it: &mut Judge,
    used: impl Fn() -> P,
    [counts, displacements]: [Listed; 2],
) -> Option<()> {
    let start = |peer| displacements.number(peer);
    let runs_into =
        |&(one, next): &(usize, usize)| start(one).saturating_add(counts.number(one)) > start(next);
    // Blocks are mostly in the order of their peers, and then need no sorting.
    used().zip(used().skip(1)).find(runs_into)?;
    let mut sorted = Vec::from_iter(used());
    sorted.sort_by_key(|&peer| start(peer));
    let (one, next) = sorted.windows(2).map(|pair| (pair[0], pair[1])).find(runs_into)?;
    it.invalid(displacements.subject(next), Given::Number(start(next)), Flaw::OverlapsBlock(one as u64))
}

/// A gather, whose data comes `In` at the root, or a scatter. `own` is this rank's block, and `all` the root's.
fn rooted(
    it: &mut Judge,
    own: [Parameter; 3],
    all: Side,
    [root, comm]: [Parameter; 2],
    at_root: Direction,
) -> Option<()> {
    let part = Part::of(it, root, comm)?;
    let (peers, own) = (Peers::of(part.comm), Side::Single(own));
    let has_buffer = part.has_block && !(part.is_root && it.is_in_place(own.buffer()));
    let own = has_buffer.then(|| own.judge(it, peers, if at_root == In { Out } else { In })).flatten();
    let all = part.is_root.then(|| all.judge(it, peers, at_root)).flatten();
    let (sent, received) = if at_root == In { (own?, all?) } else { (all?, own?) };
    it.apart(sent.span, received.span);
    // The trace has the root's own block only once, so this is the one place where its two sides meet.
    it.matching(sent.own_block?, received.own_block?, Gravity::Invalid)
}

fn exchange(it: &mut Judge, sent: Side, received: Side, comm: Parameter) -> Option<()> {
    let comm = it.comm(comm)?;
    let gives = comm.inter || !it.is_in_place(sent.buffer());
    let sent = gives.then(|| sent.judge(it, Peers::of(comm), Out)).flatten();
    let received = received.judge(it, Peers::of(comm), In);
    it.apart(sent?.span, received?.span)
}

fn with_neighbours(it: &mut Judge, sent: Side, received: Side, comm: Parameter) -> Option<()> {
    let (abi, handle) = (it.args.abi, it.with_topology(comm, &it.args.abi.constants.topologies)?);
    let [sources, destinations] = abi.ask.neighbours(handle, abi.constants.topologies);
    for (side, ranks, way) in [(sent, destinations, Out), (received, sources, In)] {
        let is_process = |peer: usize| ranks[peer] != abi.constants.proc_null;
        side.judge(it, Peers { count: ranks.len(), own: None, is_process: &is_process }, way);
    }
    Some(())
}

/// The count, datatype and operation of a reduction.
fn reduced(it: &mut Judge, [count, datatype, op]: [Parameter; 3]) -> Option<Items> {
    let items = it.items(count, datatype);
    it.strictly_if(it.args.count_of(count) != 0, |it| it.reduction(op, items.map(|items| items.datatype)));
    items
}

/// The buffers of a reduction, as far as they are significant.
fn operands(
    it: &mut Judge,
    given: Option<(Parameter, Items)>,
    taken: Option<(Parameter, Items)>,
) -> Option<()> {
    let given = given.and_then(|(buffer, items)| it.blocks(buffer, items, 1, Out));
    let taken = taken.and_then(|(buffer, items)| it.blocks(buffer, items, 1, In));
    it.apart(given, taken)
}

/// The buffers of a reduction of so many items `in_all`, of which this rank gets its `own`.
fn scattered(
    it: &mut Judge,
    [sendbuf, recvbuf]: [Parameter; 2],
    own: Items,
    in_all: u64,
    comm: CommInfo,
) -> Option<()> {
    let is_in_place = !comm.inter && it.is_in_place(sendbuf);
    let all = Items { count: in_all, ..own };
    let (input, way) = if is_in_place { (recvbuf, In) } else { (sendbuf, Out) };
    let given = it.span(input, all, Offset::Items(0), way).and_then(|span| it.exists(span, own));
    let taken = (!is_in_place).then(|| it.blocks(recvbuf, own, 1, In)).flatten();
    it.apart(given, taken)
}
