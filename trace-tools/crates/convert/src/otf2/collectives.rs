//! MPI's collectives in OTF2's terms.

use trace_analysis::moved::Moved;
use trace_format::*;

use super::codes::{ROOT_NONE, ROOT_SELF, ROOT_THIS_GROUP};

/// `OTF2_CollectiveOp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Barrier,
    Bcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Alltoallw,
    Allreduce,
    Reduce,
    ReduceScatter,
    Scan,
    Exscan,
    ReduceScatterBlock,
    CreateHandle,
    DestroyHandle,
}

/// The operations that move data, in the order of their numbers, each with its blocking and its non-blocking function.
const FUNCTIONS: [(Op, Function, Function); 17] = {
    use Function as F;
    [
        (Op::Barrier, F::Barrier, F::Ibarrier),
        (Op::Bcast, F::Bcast, F::Ibcast),
        (Op::Gather, F::Gather, F::Igather),
        (Op::Gatherv, F::Gatherv, F::Igatherv),
        (Op::Scatter, F::Scatter, F::Iscatter),
        (Op::Scatterv, F::Scatterv, F::Iscatterv),
        (Op::Allgather, F::Allgather, F::Iallgather),
        (Op::Allgatherv, F::Allgatherv, F::Iallgatherv),
        (Op::Alltoall, F::Alltoall, F::Ialltoall),
        (Op::Alltoallv, F::Alltoallv, F::Ialltoallv),
        (Op::Alltoallw, F::Alltoallw, F::Ialltoallw),
        (Op::Allreduce, F::Allreduce, F::Iallreduce),
        (Op::Reduce, F::Reduce, F::Ireduce),
        (Op::ReduceScatter, F::Reduce_scatter, F::Ireduce_scatter),
        (Op::Scan, F::Scan, F::Iscan),
        (Op::Exscan, F::Exscan, F::Iexscan),
        (Op::ReduceScatterBlock, F::Reduce_scatter_block, F::Ireduce_scatter_block),
    ]
};

impl Op {
    /// The operation with this number in an archive. Those past the table all make or free something.
    pub fn numbered(number: u8) -> Self {
        FUNCTIONS.get(usize::from(number)).map_or(Self::CreateHandle, |row| row.0)
    }

    /// The function that does it, unless there are many.
    pub fn function(self, pending: bool) -> Option<Function> {
        FUNCTIONS.get(self as usize).map(|&(_, blocking, started)| if pending { started } else { blocking })
    }

    pub fn kind(self) -> CollectiveKind {
        match self {
            Self::Barrier => CollectiveKind::Barrier,
            Self::Bcast | Self::Scatter | Self::Scatterv => CollectiveKind::OneToAll,
            Self::Gather | Self::Gatherv | Self::Reduce => CollectiveKind::AllToOne,
            Self::Scan | Self::Exscan => CollectiveKind::Scan,
            Self::CreateHandle | Self::DestroyHandle => CollectiveKind::Manage,
            _ => CollectiveKind::AllToAll,
        }
    }

    /// OTF2 has none for neighbourhoods, files or the setting of hints.
    pub fn of(function: Function) -> Option<Self> {
        use Function as F;
        Some(match function.base() {
            F::Barrier | F::Ibarrier | F::Barrier_init | F::Win_fence => Self::Barrier,
            F::Bcast | F::Ibcast | F::Bcast_init => Self::Bcast,
            F::Gather | F::Igather | F::Gather_init => Self::Gather,
            F::Gatherv | F::Igatherv | F::Gatherv_init => Self::Gatherv,
            F::Scatter | F::Iscatter | F::Scatter_init => Self::Scatter,
            F::Scatterv | F::Iscatterv | F::Scatterv_init => Self::Scatterv,
            F::Allgather | F::Iallgather | F::Allgather_init => Self::Allgather,
            F::Allgatherv | F::Iallgatherv | F::Allgatherv_init => Self::Allgatherv,
            F::Alltoall | F::Ialltoall | F::Alltoall_init => Self::Alltoall,
            F::Alltoallv | F::Ialltoallv | F::Alltoallv_init => Self::Alltoallv,
            F::Alltoallw | F::Ialltoallw | F::Alltoallw_init => Self::Alltoallw,
            F::Allreduce | F::Iallreduce | F::Allreduce_init => Self::Allreduce,
            F::Reduce | F::Ireduce | F::Reduce_init => Self::Reduce,
            F::Reduce_scatter | F::Ireduce_scatter | F::Reduce_scatter_init => Self::ReduceScatter,
            F::Scan | F::Iscan | F::Scan_init => Self::Scan,
            F::Exscan | F::Iexscan | F::Exscan_init => Self::Exscan,
            F::Reduce_scatter_block | F::Ireduce_scatter_block | F::Reduce_scatter_block_init => {
                Self::ReduceScatterBlock
            }
            F::Comm_free | F::Comm_disconnect | F::Win_free => Self::DestroyHandle,
            F::Win_create | F::Win_allocate | F::Win_allocate_shared | F::Win_create_dynamic => {
                Self::CreateHandle
            }
            F::Comm_set_info => return None,
            _ if function.family() == Family::Communicator => Self::CreateHandle,
            _ => return None,
        })
    }
}

/// What the record at the end of a collective says.
#[derive(Clone, Copy)]
pub struct Ending {
    pub op: u8,
    pub root: u32,
    pub sent: u64,
    pub received: u64,
}

impl Ending {
    /// For the collective at `index` among a call's actions.
    pub fn of(shape: &Shape<'_>, index: usize, entered: &Collective, first_peer: u32) -> Option<Self> {
        // Setting up a persistent collective is not yet that collective.
        let sets_up =
            entered.kind == CollectiveKind::Manage && entered.function.family() == Family::Collective;
        let op = if sets_up { Op::CreateHandle } else { Op::of(entered.function)? };
        let is_block = |action: &&Action| matches!(action, Action::Give(_) | Action::Take(_));
        let blocks = shape.actions[index + 1..].iter().take_while(is_block).count();
        let moved = Moved::by(&Shape { actions: &shape.actions[index..=index + blocks], ..*shape });
        let root = match entered.root {
            Peer::Rank(root) => first_peer + root.0,
            Peer::Root => ROOT_SELF,
            Peer::Null => ROOT_THIS_GROUP,
            Peer::Any | Peer::None => ROOT_NONE,
        };
        Some(Self { op: op as u8, root, sent: moved.sent as u64, received: moved.received as u64 })
    }
}
