//! What can be wrong with one-sided communication. "The first" and "the second" are of a finding's calls.

use serde::{Deserialize, Serialize};
use trace_format::{Assertion, Bytes, Direction, WorldRank};

use crate::Amount;

/// The facts of one occurrence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum OneSided {
    /// The first call accesses a window on which no epoch is open.
    NoEpoch,
    /// The first call needs an epoch with its target, and the second has opened one with others only.
    OtherTarget,
    /// The first call is allowed only under a lock.
    NoLock,
    /// The first call ends an epoch that is not open.
    NotOpen,
    /// The first call comes while the epoch that the second has opened is still open.
    StillOpen,
    /// The first call comes before a fence has completed the second's access.
    Unfenced,
    /// The second call's access breaks this assertion of the first.
    FalseAssertion(Assertion),
    /// The first call makes this assertion, which its partners must make too, and not all do.
    UnsharedAssertion(Assertion),
    /// MPI has refused the first call for its synchronisation or its range.
    Refused,
    /// The first call touches memory that is not in its target's window.
    OutOfBounds {
        /// The target.
        target: WorldRank,
        /// The first byte and the last, from the start of the window. In a dynamic window they are addresses.
        bytes: [i128; 2],
        /// What the window has.
        limit: Limit,
    },
    /// What the first call moves in this direction does not fit the other side.
    Misfit {
        /// `Out` is towards the target.
        direction: Direction,
        /// The origin's buffer.
        origin: Amount,
        /// The target's buffer.
        target: Amount,
    },
    /// The first two calls touch the same memory, and no synchronisation in the trace orders them.
    Conflict {
        /// Whose memory it is.
        target: WorldRank,
        /// The first byte and the last of a part that both touch.
        bytes: [i128; 2],
        /// Why they must not come at once.
        clash: Clash,
        /// Why the program may be right all the same.
        excuse: Option<Excuse>,
    },
}

/// The memory that a window has at its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    /// So many bytes, with so many in a unit of displacement.
    Size(Bytes, u64),
    /// It is dynamic, and the memory is never attached.
    NeverAttached,
    /// It is dynamic, and the second call has detached the memory.
    Detached,
}

/// Why two accesses to the same memory conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Clash {
    /// One writes, and they are not both atomic.
    Write,
    /// They accumulate with different operations.
    Operations,
    /// They accumulate elements of different types, or elements that overlap in part.
    Elements,
}

/// Why a conflict may be none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Excuse {
    /// Atomic operations, polled flags or a shared window may order the accesses.
    UnseenOrder,
    /// One call puts to the same place again, perhaps the same data.
    Rewrite,
}
