//! The kinds of waiting.

use serde::{Deserialize, Serialize};
use trace_format::{CollectiveKind, Function};
use trace_replay::{Cargo, Operation, Place, Role, Scope};

macro_rules! patterns {
    ($($variant:ident $name:literal $definition:literal)*) => {
        /// A kind of waiting. A moment of waiting has exactly one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Pattern { $(#[doc = $definition] #[serde(rename = $name)] $variant,)* }

        impl Pattern {
            /// Every pattern.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name, such as `late_sender`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What it is, in one sentence.
            pub fn definition(self) -> &'static str {
                match self { $(Self::$variant => $definition,)* }
            }
        }
    };
}

patterns! {
    LateSender "late_sender" "A receive or probe waits for a message whose send has not begun."
    WrongOrder "wrong_order"
        "A late sender during which a message to the same rank, sent earlier, has no receive posted for it yet."
    LateReceiver "late_receiver" "A send cannot finish because its receive has not been posted."
    WaitAtBarrier "wait_at_barrier" "A rank waits in a barrier for the last one to enter it."
    WaitAtNxn "wait_at_nxn" "A rank waits in an all-to-all collective, such as MPI_Allreduce, for the last one to enter it."
    LateBroadcast "late_broadcast" "A rank waits in a broadcast or scatter for the root to enter it."
    EarlyReduce "early_reduce" "The root of a reduction or gather waits for the last rank to enter it."
    EarlyScan "early_scan" "A rank waits in a scan for the last of the lower ranks to enter it."
    LateNeighbour "late_neighbour" "A rank waits in a neighbourhood collective for the last of its sources to enter it."
    WaitAtCollective "wait_at_collective"
        "A rank waits for the last one in a collective from which it needs no data, such as MPI_Comm_split or file access."
    WaitAtFence "wait_at_fence" "A rank waits in MPI_Win_fence for the last one to enter it."
    LatePost "late_post" "MPI_Win_start or MPI_Win_complete waits for a target's MPI_Win_post."
    EarlyWait "early_wait" "MPI_Win_wait waits for the last origin's MPI_Win_complete."
    LockContention "lock_contention"
        "MPI_Win_lock, a flush or an unlock waits for another rank to release a conflicting lock on the same target."
    WaitAtFinalize "wait_at_finalize" "A rank has finished, and waits in MPI_Finalize for the last one."
}

impl Pattern {
    /// The pattern of waiting for an operation's partner. A wrong order shows only later.
    #[inline]
    pub(super) fn of<S>(operation: &Operation<S>) -> Self {
        let Role::Collective(entered, needed) = operation.role else {
            return match operation.place {
                _ if operation.role == Role::Send => Self::LateReceiver,
                Place::Lane(lane) if lane.cargo == Cargo::Neighbour => Self::LateNeighbour,
                Place::Lane(lane) if lane.cargo == Cargo::Exposure => Self::LatePost,
                Place::Lane(lane) if lane.cargo == Cargo::Completion => Self::EarlyWait,
                Place::Lane(lane) if lane.cargo == Cargo::Lock => Self::LockContention,
                _ => Self::LateSender,
            };
        };
        match entered.kind {
            _ if entered.function == Function::Finalize => Self::WaitAtFinalize,
            _ if needed == Scope::Nobody => Self::WaitAtCollective,
            CollectiveKind::Barrier => Self::WaitAtBarrier,
            CollectiveKind::AllToAll => Self::WaitAtNxn,
            CollectiveKind::OneToAll => Self::LateBroadcast,
            CollectiveKind::AllToOne => Self::EarlyReduce,
            CollectiveKind::Scan => Self::EarlyScan,
            CollectiveKind::Fence => Self::WaitAtFence,
            CollectiveKind::Neighbour | CollectiveKind::Io | CollectiveKind::Manage => Self::WaitAtCollective,
        }
    }

    /// Whether one rank hands on to the next in it, so that it can make a chain.
    pub(super) fn is_relay(self) -> bool {
        matches!(
            self,
            Self::LateSender
                | Self::LateReceiver
                | Self::EarlyScan
                | Self::LatePost
                | Self::EarlyWait
                | Self::LockContention
        )
    }
}
