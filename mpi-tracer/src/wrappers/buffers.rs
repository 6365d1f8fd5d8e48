//! Where the buffers of a collective lie, for `MPITRACE_CHECK=buffers` (MPI 4.1, chapter 6).

use trace_format::Direction::{In, Out};
use trace_format::{Action, Collective, CollectiveKind, Direction, Function, Peer};

use super::blocks::Side;
use crate::abi::Role;
use crate::call::Call;

/// Notes those buffers of the collective just described that are significant on this rank.
pub fn of_collective(call: &mut Call) {
    let Some(&Action::Collective(Collective { kind, root, own_rank, .. })) = call.draft.actions.first()
    else {
        return;
    };
    if kind == CollectiveKind::Barrier || root == Peer::Null {
        return;
    }
    let (sent, received) = (Side::sent(call), Side::received(call));
    let is_root = root == Peer::Root || own_rank.map(Peer::Rank) == Some(root);
    // The root of an inter-communicator has no block of its own.
    let (peers, own) = (call.draft.comm.peers as usize, usize::from(root != Peer::Root));
    let at_root = |blocks| if is_root { blocks } else { 0 };
    let is_reduction = call.has(Role::Op);
    let (given, taken) = match kind {
        _ if call.args().signature().buffers().len() == 1 => {
            return blocks(call, if is_root { Out } else { In }, 0, sent, 0..1);
        }
        CollectiveKind::OneToAll => (at_root(peers), own),
        CollectiveKind::AllToOne => (own, at_root(if is_reduction { 1 } else { peers })),
        CollectiveKind::Neighbour => return with_neighbours(call, sent, received),
        _ if is_reduction && !call.has(Role::Count) => return of_reduce_scatter(call, sent),
        // An exclusive scan leaves the first rank's result alone.
        CollectiveKind::Scan => (1, usize::from(!is_exclusive_scan(call) || call.draft.comm.rank.0 > 0)),
        _ if is_reduction => (1, 1),
        _ => (if is_gather(call) { 1 } else { peers }, peers),
    };
    blocks(call, Out, 0, sent, 0..given);
    blocks(call, In, 1, received, 0..taken);
}

fn is_exclusive_scan(call: &Call) -> bool {
    matches!(call.function.base(), Function::Exscan | Function::Iexscan | Function::Exscan_init)
}

/// Whether the call sends the same block to all.
fn is_gather(call: &Call) -> bool {
    call.function.name().contains("gather")
}

fn with_neighbours(call: &mut Call, sent: Side, received: Side) {
    let [sources, destinations] = &*call.neighbours();
    let abi = call.abi();
    let real =
        |ranks: &[i32]| Vec::from_iter((0..ranks.len()).filter(|&at| abi.peer(ranks[at]) != Peer::Null));
    let mut given = real(destinations);
    if is_gather(call) && !given.is_empty() {
        given = vec![0];
    }
    blocks(call, Out, 0, sent, given);
    blocks(call, In, 1, received, real(sources));
}

/// The input has a block for each rank, and the result is one block. In place, the result is where the input was.
fn of_reduce_scatter(call: &mut Call, side: Side) {
    let (comm, buffer, args) = (call.draft.comm, side.read(call), call.args());
    let counts = Vec::from_iter((0..comm.size as usize).map(|rank| buffer.count(call, rank)));
    let all = counts.iter().fold(0u64, |sum, &count| sum.saturating_add(count));
    let (datatype, own) =
        (args.handle(Role::Datatype), counts.get(comm.rank.0 as usize).copied().unwrap_or(0));
    if args.buffer(0) == call.abi().constants.in_place {
        return call.note_buffer(In, args.buffer(1), all, datatype);
    }
    call.note_buffer(Out, args.buffer(0), all, datatype);
    call.note_buffer(In, args.buffer(1), own, datatype);
}

/// Notes the blocks with these `indices` in the call's `nth` buffer, unless that is `MPI_IN_PLACE`.
fn blocks(
    call: &mut Call,
    direction: Direction,
    nth: usize,
    side: Side,
    indices: impl IntoIterator<Item = usize>,
) {
    let (args, mut indices) = (call.args(), indices.into_iter().peekable());
    if args.buffer(nth) == call.abi().constants.in_place || indices.peek().is_none() {
        return;
    }
    let buffer = side.read(call);
    for index in indices {
        let (count, datatype) = (buffer.count(call, index), buffer.datatype(call, index));
        if let Some(offset) = buffer.offset(call, index) {
            call.note_buffer(
                direction,
                args.buffer(nth).wrapping_add_signed(offset as isize),
                count,
                datatype,
            );
        }
    }
}
