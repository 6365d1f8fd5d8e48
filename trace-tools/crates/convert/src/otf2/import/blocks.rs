//! A collective's actions, from the two sizes that OTF2 has of it.
//!
//! OTF2 does not say what those sizes are. Score-P sums the blocks of all peers, with a rank's own unless the call is
//! in place. This tool's export leaves a rank's own out, and EZTrace gives the size of one block.

use trace_format::*;

use super::catalogue::Dialect;
use super::comms::Local;
use crate::otf2::codes::{ROOT_NONE, ROOT_SELF, ROOT_THIS_GROUP};
use crate::otf2::collectives::{Ending, Op};

/// The ranks of one side of a collective, and whether their blocks are equal.
type Side = Option<(Peers, bool)>;

/// The actions for a collective that a call of `function` enters.
pub fn actions(
    dialect: Dialect,
    function: Function,
    comm: &Local,
    ending: Ending,
    pending: bool,
) -> Vec<Action> {
    let op = Op::numbered(ending.op);
    let root = match (ending.root, comm.own_rank) {
        _ if !matches!(op.kind(), CollectiveKind::OneToAll | CollectiveKind::AllToOne) => Peer::None,
        (ROOT_NONE, _) => Peer::None,
        (ROOT_SELF, own) => own.map_or(Peer::Root, Peer::Rank),
        (ROOT_THIS_GROUP, _) => Peer::Null,
        (root, _) => comm.peer(root),
    };
    let (kind, own_rank) = (op.kind(), comm.own_rank);
    let function = op.function(pending).filter(|_| Op::of(function) != Some(op)).unwrap_or(function.base());
    let entered =
        Collective { comm: comm.id, kind, function, root, op: ReduceOp::None, own_rank, pending, channel: 0 };
    let (given, taken) = sides(op, root, comm);
    let blocks = |side, total| blocks(dialect, side, total, own_rank);
    let Ending { sent, received, .. } = corrected(dialect, op, is_root(root, comm), ending);
    let given = blocks(given, sent).map(Action::Give);
    let taken = blocks(taken, received).map(Action::Take);
    [Action::Collective(entered)].into_iter().chain(given).chain(taken).collect()
}

fn is_root(root: Peer, comm: &Local) -> bool {
    root == Peer::Root || comm.own_rank.map(Peer::Rank) == Some(root)
}

/// The sizes of a collective with uneven blocks, less a rank's own block where the other size tells it.
fn corrected(dialect: Dialect, op: Op, is_root: bool, ending: Ending) -> Ending {
    let Ending { sent, received, .. } = ending;
    let less =
        |sum: u64, own: u64| if sum == u64::MAX || own == u64::MAX { sum } else { sum.saturating_sub(own) };
    match (op, dialect) {
        (Op::Gatherv, _) if is_root => Ending { received: less(received, sent), ..ending },
        (Op::Scatterv, _) if is_root => Ending { sent: less(sent, received), ..ending },
        (Op::Allgatherv, Dialect::EzTrace) => Ending { received: less(received, sent), ..ending },
        // EZTrace repeats the sum of all ranks' blocks, where the size of this rank's belongs.
        (Op::ReduceScatter, Dialect::EzTrace) => Ending { received: 0, ..ending },
        _ => ending,
    }
}

/// To whom a member gives, and from whom it takes.
fn sides(op: Op, root: Peer, comm: &Local) -> (Side, Side) {
    let (size, own) = (comm.peers.len(), comm.own_rank.map_or(0, |own| own.0));
    let everyone = |is_even| Some((Peers::range(0, size), is_even));
    let is_root = is_root(root, comm);
    let only_root = root.rank().map(|root| (Peers::one(root), true));
    match op {
        Op::Bcast | Op::Scatter | Op::Scatterv if is_root => (everyone(op != Op::Scatterv), None),
        Op::Bcast | Op::Scatter | Op::Scatterv => (None, only_root),
        Op::Reduce | Op::Gather | Op::Gatherv if is_root => (None, everyone(op != Op::Gatherv)),
        Op::Reduce | Op::Gather | Op::Gatherv => (only_root, None),
        Op::Allgather | Op::Alltoall | Op::Allreduce | Op::ReduceScatterBlock => {
            (everyone(true), everyone(true))
        }
        Op::Allgatherv => (everyone(true), everyone(false)),
        Op::ReduceScatter => (everyone(false), everyone(true)),
        Op::Alltoallv | Op::Alltoallw => (everyone(false), everyone(false)),
        Op::Scan => (Some((Peers::range(own, size), true)), Some((Peers::range(0, own + 1), true))),
        Op::Exscan => (Some((Peers::range(own + 1, size), true)), Some((Peers::range(0, own), true))),
        Op::Barrier | Op::CreateHandle | Op::DestroyHandle => (None, None),
    }
}

fn blocks(dialect: Dialect, side: Side, total: u64, own_rank: Option<CommRank>) -> Option<Blocks> {
    let (peers, is_even) = side.filter(|_| total != 0 && total != u64::MAX)?;
    let all = u64::from(peers.count);
    let others = all - u64::from(own_rank.is_some_and(|own| peers.contains(own)));
    let (peers, bytes) = match dialect {
        _ if others == 0 => return None,
        _ if !is_even => (Peers::UNKNOWN, total),
        Dialect::EzTrace => (peers, total),
        Dialect::Usual if total.is_multiple_of(all) => (peers, total / all),
        Dialect::Usual | Dialect::Mpitrace => (peers, total / others),
    };
    Some(Blocks { peers, bytes: Bytes(bytes), datatype: DatatypeId::NONE })
}
