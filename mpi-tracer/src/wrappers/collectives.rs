//! The collectives, blocking, non-blocking and persistent.
//!
//! Each is described by the blocks that it must deliver from and to this rank. Arguments that MPI
//! ignores (with `MPI_IN_PLACE`, away from the root) may be garbage, and are never read.

use trace_format::CollectiveKind::{AllToAll, AllToOne, Barrier, Manage, Neighbour, OneToAll, Scan};
use trace_format::Direction::{In, Out};
use trace_format::*;

use super::blocks::{Side, push_blocks};
use super::buffers;
use super::point_to_point::next_channel;
use super::requests::make_persistent;
use crate::abi::Role;
use crate::call::{Call, Payload};
use crate::entry::export::wrappers;

/// Exports the three forms of each collective. Open MPI 4 has the persistent ones as `MPIX_` functions.
macro_rules! collectives {
    ($($blocking:ident $started:ident $persistent:ident($($role:ident),*) $(+ $large:ident)? => $blocks:expr;)*) => {$(
        wrappers! { None: $blocking($($role),*) $(+ $large)? => |call| describe(call, $blocks); }
        wrappers! { Request: $started($($role,)* NewRequest) $(+ $large)? => |call| describe(call, $blocks); }
        wrappers! { Steps: $persistent($($role,)* Other, NewRequest) $(+ $large)?, MPIX => |call| prepare(call, $blocks); }
    )*};
}

collectives! {
    Barrier Ibarrier Barrier_init(Comm) => |call| enter(call, Barrier);
    Bcast Ibcast Bcast_init(Buffer, Count, Datatype, Root, Comm) +c => from_root;
    Scatter Iscatter Scatter_init(
        Buffer, Count, Datatype, Buffer, ReceiveCount, ReceiveType, Root, Comm
    ) +c => from_root;
    Scatterv Iscatterv Scatterv_init(
        Buffer, Counts, Other, Datatype, Buffer, FixedReceiveCount, ReceiveType, Root, Comm
    ) +c => from_root;
    Gather Igather Gather_init(Buffer, Count, Datatype, Buffer, ReceiveCount, ReceiveType, Root, Comm) +c => to_root;
    Gatherv Igatherv Gatherv_init(
        Buffer, FixedCount, Datatype, Buffer, ReceiveCounts, Other, ReceiveType, Root, Comm
    ) +c => to_root;
    Reduce Ireduce Reduce_init(Buffer, Buffer, Count, Datatype, Op, Root, Comm) +c => to_root;
    Allgather Iallgather Allgather_init(
        SendBuffer, Count, Datatype, Buffer, ReceiveCount, ReceiveType, Comm
    ) +c => gather_to_all;
    Allgatherv Iallgatherv Allgatherv_init(
        SendBuffer, FixedCount, Datatype, Buffer, ReceiveCounts, Other, ReceiveType, Comm
    ) +c => gather_to_all;
    Alltoall Ialltoall Alltoall_init(
        SendBuffer, Count, Datatype, Buffer, ReceiveCount, ReceiveType, Comm
    ) +c => all_to_all;
    Alltoallv Ialltoallv Alltoallv_init(
        SendBuffer, Counts, Other, Datatype, Buffer, ReceiveCounts, Other, ReceiveType, Comm
    ) +c => all_to_all;
    Alltoallw Ialltoallw Alltoallw_init(
        SendBuffer, Counts, Other, Datatypes, Buffer, ReceiveCounts, Other, ReceiveTypes, Comm
    ) +c => all_to_all;
    Allreduce Iallreduce Allreduce_init(Buffer, Buffer, Count, Datatype, Op, Comm) +c => all_to_all;
    Reduce_scatter Ireduce_scatter Reduce_scatter_init(
        Buffer, Buffer, LocalCounts, Datatype, Op, Comm
    ) +c => reduce_scatter;
    Reduce_scatter_block Ireduce_scatter_block Reduce_scatter_block_init(
        Buffer, Buffer, FixedCount, Datatype, Op, Comm
    ) +c => reduce_scatter;
    Scan Iscan Scan_init(Buffer, Buffer, Count, Datatype, Op, Comm) +c => scan;
    Exscan Iexscan Exscan_init(Buffer, Buffer, Count, Datatype, Op, Comm) +c => scan;
    Neighbor_allgather Ineighbor_allgather Neighbor_allgather_init(
        Buffer, FixedCount, Datatype, Buffer, FixedReceiveCount, ReceiveType, Comm
    ) +c => with_neighbours;
    Neighbor_allgatherv Ineighbor_allgatherv Neighbor_allgatherv_init(
        Buffer, FixedCount, Datatype, Buffer, InCounts, Other, ReceiveType, Comm
    ) +c => with_neighbours;
    Neighbor_alltoall Ineighbor_alltoall Neighbor_alltoall_init(
        Buffer, FixedCount, Datatype, Buffer, FixedReceiveCount, ReceiveType, Comm
    ) +c => with_neighbours;
    Neighbor_alltoallv Ineighbor_alltoallv Neighbor_alltoallv_init(
        Buffer, OutCounts, Other, Datatype, Buffer, InCounts, Other, ReceiveType, Comm
    ) +c => with_neighbours;
    Neighbor_alltoallw Ineighbor_alltoallw Neighbor_alltoallw_init(
        Buffer, OutCounts, Other, OutTypes, Buffer, InCounts, Other, InTypes, Comm
    ) +c => with_neighbours;
}

/// This rank's entry into a collective without a root or an operation, on the call's communicator, window or file.
pub fn entry(call: &Call, kind: CollectiveKind) -> Collective {
    let comm = call.draft.comm;
    Collective {
        comm: comm.id,
        kind,
        function: call.function.base(),
        root: Peer::None,
        op: ReduceOp::None,
        own_rank: (!comm.inter && comm.id != CommId::NONE).then_some(comm.rank),
        pending: call.is_pending(),
        channel: 0,
    }
}

/// Pushes the entry into a collective without a root.
pub fn enter(call: &mut Call, kind: CollectiveKind) {
    let op = if call.has(Role::Op) { call.reduction() } else { ReduceOp::None };
    call.push(Action::Collective(Collective { op, ..entry(call, kind) }));
}

/// Pushes the entry into a call that makes, changes or frees something.
pub fn manage(call: &mut Call) {
    enter(call, Manage);
}

fn describe(call: &mut Call, blocks: fn(&mut Call)) {
    if call.communicator().id != CommId::NONE {
        blocks(call);
        if call.checks_buffers() {
            buffers::of_collective(call);
        }
    }
}

fn prepare(call: &mut Call, blocks: fn(&mut Call)) {
    describe(call, blocks);
    // Its place in the order is taken only once MPI has accepted it.
    let (comm, takes_turn) = (call.draft.comm.id, call.may_ask());
    let details = call.tables().comms.details(comm).filter(|_| takes_turn);
    let channel = details.map_or(0, |details| next_channel(&mut details.persistent));
    if let Some(Action::Collective(started)) = call.draft.actions.first_mut() {
        started.channel = channel;
    }
    make_persistent(call);
    call.push(Action::Collective(Collective { pending: false, ..entry(call, Manage) }));
}

fn everyone(call: &Call) -> Peers {
    Peers::range(0, call.draft.comm.peers)
}

fn from_root(call: &mut Call) {
    rooted(call, OneToAll, (Out, Side::sent(call)), (In, Side::received(call)));
}

fn to_root(call: &mut Call) {
    rooted(call, AllToOne, (In, Side::received(call)), (Out, Side::sent(call)));
}

/// A collective with a root, given the way that its data goes and its buffer at the root and at the others.
fn rooted(call: &mut Call, kind: CollectiveKind, at_root: (Direction, Side), at_others: (Direction, Side)) {
    let (root, comm, of_root) = (call.peer(Role::Root), call.draft.comm, at_root.1);
    let op = if call.has(Role::Op) && root != Peer::Null { call.reduction() } else { ReduceOp::None };
    call.push(Action::Collective(Collective { root, op, ..entry(call, kind) }));
    let (root, block) = match root {
        Peer::Root if comm.inter => return of_root.push(call, at_root.0, everyone(call)),
        Peer::Rank(root) if root == comm.rank && !comm.inter => {
            of_root.push(call, at_root.0, everyone(call));
            // The root's own block is as it says for itself, which also holds in place.
            (root, of_root.read(call).block(call, root.0 as usize))
        }
        Peer::Rank(root) => (root, at_others.1.read(call).block(call, 0)),
        _ => return,
    };
    if of_root.lists(block) {
        push_blocks(call, at_others.0, Peers::one(root), block);
    }
}

fn exchange(call: &mut Call, given: Side, taken: Side) {
    enter(call, AllToAll);
    given.push(call, Out, everyone(call));
    taken.push(call, In, everyone(call));
}

fn gather_to_all(call: &mut Call) {
    let taken = Side::received(call);
    let given = if call.is_in_place() { taken.own_block() } else { Side::sent(call) };
    exchange(call, given, taken);
}

fn all_to_all(call: &mut Call) {
    let taken = Side::received(call);
    let given = if call.has(Role::SendBuffer) && call.is_in_place() { taken } else { Side::sent(call) };
    exchange(call, given, taken);
}

fn reduce_scatter(call: &mut Call) {
    let (comm, given) = (call.draft.comm, Side::sent(call));
    if !comm.inter {
        return exchange(call, given, given.own_block());
    }
    // The counts are the local group's. The other group shares the same total out in its own way.
    enter(call, AllToAll);
    let buffer = given.read(call);
    let blocks: Vec<Payload> = (0..comm.size as usize).map(|rank| buffer.block(call, rank)).collect();
    let total: Bytes = blocks.iter().map(|block| block.bytes).sum();
    let datatype = blocks.iter().map(|block| block.datatype).max().unwrap_or_default();
    let (peers, bytes) = match call.has(Role::LocalCounts) && comm.peers > 1 {
        true => (Peers::UNKNOWN, total),
        false => (everyone(call), Bytes(total.0 / u64::from(comm.peers.max(1)))),
    };
    call.push(Action::Give(Blocks { peers, bytes, datatype }));
    given.own_block().push(call, In, everyone(call));
}

fn scan(call: &mut Call) {
    let (comm, side) = (call.draft.comm, Side::sent(call));
    enter(call, Scan);
    side.push(call, Out, Peers::range(comm.rank.0, comm.peers));
    side.push(call, In, Peers::range(0, comm.rank.0 + 1));
}

fn with_neighbours(call: &mut Call) {
    enter(call, Neighbour);
    let [sources, destinations] = &*call.neighbours();
    for (direction, ranks, side) in
        [(Out, destinations, Side::sent(call)), (In, sources, Side::received(call))]
    {
        let buffer = side.read(call);
        for (index, &rank) in ranks.iter().enumerate() {
            let Peer::Rank(peer) = call.abi().peer(rank) else { continue };
            let block = buffer.block(call, index);
            if side.lists(block) {
                push_blocks(call, direction, Peers::one(peer), block);
            }
        }
    }
}
