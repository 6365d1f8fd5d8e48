//! The kinds of waiting, each with the rule that tells it from the others.

use serde::{Deserialize, Serialize};
use trace_format::{CollectiveKind, Function};
use trace_replay::{Cargo, Operation, Place, Role, Scope};

/// An operation whose partner came late.
struct Late {
    role: Role,
    place: Place,
}

impl Late {
    fn receives(&self, cargo: Cargo) -> bool {
        self.role != Role::Send && matches!(self.place, Place::Envelope(envelope) if envelope.cargo == cargo)
    }

    fn is_in(&self, function: Function) -> bool {
        matches!(self.role, Role::Collective(entered, _) if entered.function == function)
    }

    fn needs_data_of(&self, kind: CollectiveKind) -> bool {
        let Role::Collective(entered, needed) = self.role else { return false };
        entered.kind == kind && needed != Scope::Nobody
    }

    fn needs_no_data(&self) -> bool {
        let Role::Collective(entered, needed) = self.role else { return false };
        needed == Scope::Nobody
            || matches!(entered.kind, CollectiveKind::Neighbour | CollectiveKind::Io | CollectiveKind::Manage)
    }
}

macro_rules! patterns {
    ($($variant:ident $name:literal, relay: $relay:literal, if $rule:expr, $definition:literal;)*) => {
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

            /// Whether one rank hands on to the next in it, so that it can make a serial chain.
            pub(super) fn is_relay(self) -> bool {
                match self { $(Self::$variant => $relay,)* }
            }

            /// The pattern of waiting for an operation's partner.
            #[inline]
            pub(super) fn of<S>(operation: &Operation<S>) -> Self {
                let late = Late { role: operation.role, place: operation.place };
                let holds = |rule: fn(&Late) -> bool| rule(&late);
                let mut pattern = Self::ALL[0];
                $(if holds($rule) { pattern = Self::$variant; })*
                pattern
            }
        }
    };
}

// Of the rows whose rules hold, the last counts. So a more specific pattern goes further down.
patterns! {
    LateSender "late_sender", relay: true, if |_| true,
        "A receive or probe waits for a message whose send has not begun.";
    // A late sender becomes this one when a later receive shows it: see `Ledger::received`.
    WrongOrder "wrong_order", relay: false, if |_| false,
        "A late sender during which a message to the same rank, sent earlier, has no receive posted for it yet.";
    LateReceiver "late_receiver", relay: true, if |late| late.role == Role::Send,
        "A send cannot finish because its receive has not been posted.";
    // The partner of this one has begun, and is not late: see `absences`.
    NoProgress "no_progress", relay: false, if |_| false,
        "A matched transfer stands still because the other rank is outside MPI.";
    WaitAtBarrier "wait_at_barrier", relay: false, if |late| late.needs_data_of(CollectiveKind::Barrier),
        "A rank waits in a barrier for the last one to enter it.";
    WaitAtNxn "wait_at_nxn", relay: false, if |late| late.needs_data_of(CollectiveKind::AllToAll),
        "A rank waits in an all-to-all collective, such as MPI_Allreduce, for the last one to enter it.";
    LateBroadcast "late_broadcast", relay: false, if |late| late.needs_data_of(CollectiveKind::OneToAll),
        "A rank waits in a broadcast or scatter for the root to enter it.";
    EarlyReduce "early_reduce", relay: false, if |late| late.needs_data_of(CollectiveKind::AllToOne),
        "The root of a reduction or gather waits for the last rank to enter it.";
    EarlyScan "early_scan", relay: true, if |late| late.needs_data_of(CollectiveKind::Scan),
        "A rank waits in a scan for the last of the lower ranks to enter it.";
    LateNeighbour "late_neighbour", relay: false, if |late| late.receives(Cargo::Neighbour),
        "A rank waits in a neighbourhood collective for the last of its sources to enter it.";
    WaitAtCollective "wait_at_collective", relay: false, if |late| late.needs_no_data(),
        "A rank waits for the last one in a collective from which it needs no data, such as MPI_Comm_split or file access.";
    WaitAtFence "wait_at_fence", relay: false, if |late| late.needs_data_of(CollectiveKind::Fence),
        "A rank waits in MPI_Win_fence for the last one to enter it.";
    LatePost "late_post", relay: true, if |late| late.receives(Cargo::Exposure),
        "MPI_Win_start or MPI_Win_complete waits for a target's MPI_Win_post.";
    EarlyWait "early_wait", relay: true, if |late| late.receives(Cargo::Completion),
        "MPI_Win_wait waits for the last origin's MPI_Win_complete.";
    LockContention "lock_contention", relay: true, if |late| late.receives(Cargo::Lock),
        "MPI_Win_lock, a flush or an unlock waits for another rank to release a conflicting lock on the same target.";
    WaitAtFinalize "wait_at_finalize", relay: false, if |late| late.is_in(Function::Finalize),
        "A rank has finished, and waits in MPI_Finalize for the last one.";
}
