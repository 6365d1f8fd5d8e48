//! A type for each kind of number, so that they cannot be mixed up.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

/// Quantities add and subtract, and stop at their bounds: a damaged trace must not overflow them.
macro_rules! quantities {
    ($($name:ident),*) => {$(
        impl std::ops::Add for $name {
            type Output = Self;
            #[inline]
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl std::ops::Sub for $name {
            type Output = Self;
            #[inline]
            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl std::ops::AddAssign for $name {
            #[inline]
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl std::ops::Mul<u64> for $name {
            type Output = Self;
            #[inline]
            fn mul(self, times: u64) -> Self {
                Self(self.0.saturating_mul(times))
            }
        }

        impl std::iter::Sum for $name {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(Self(0), |sum, item| sum + item)
            }
        }
    )*};
}

ids! {
    /// A rank of `MPI_COMM_WORLD`.
    WorldRank(u32);
    /// A rank within one communicator; for a peer on an inter-communicator, within its remote group.
    CommRank(u32);
    /// A thread of one rank, numbered from 0 in the order of their first MPI calls. Never reused.
    ThreadId(u32);
    /// A communicator, window or file of one rank. Never reused, and not comparable between ranks.
    CommId(u32);
    /// A datatype of one rank. Types of one size and signature may share an id.
    DatatypeId(u32);
    /// A call site of one rank: a function, a stack and a region.
    SiteId(u32);
    /// An executable or shared library of one rank.
    ModuleId(u32);
    /// A path of nested regions of one rank.
    RegionId(u32);
    /// A counter of one rank: its place in `MPITRACE_COUNTERS`.
    CounterId(u8);
    /// A message tag.
    Tag(i32);
    /// A time or duration on a rank's own clock. A [`Timebase`](crate::Timebase) converts it.
    Ticks(u64);
    /// A time or duration in nanoseconds. Subtraction stops at zero.
    Nanos(u64);
    /// A size. Subtraction stops at zero.
    Bytes(u64);
}

quantities!(Ticks, Nanos, Bytes);

impl From<Nanos> for Duration {
    fn from(time: Nanos) -> Self {
        Self::from_nanos(time.0)
    }
}

impl From<Duration> for Nanos {
    fn from(time: Duration) -> Self {
        Self(time.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl CommId {
    /// No communicator, or one that the tracer does not know.
    pub const NONE: Self = Self(0);
    /// `MPI_COMM_WORLD`.
    pub const WORLD: Self = Self(1);
    /// `MPI_COMM_SELF`.
    pub const SELF: Self = Self(2);
}

impl DatatypeId {
    /// No datatype, or one that the tracer does not know.
    pub const NONE: Self = Self(0);
}

impl SiteId {
    /// An unknown site.
    pub const NONE: Self = Self(0);
}

impl RegionId {
    /// Outside every region.
    pub const NONE: Self = Self(0);
}

impl Tag {
    /// `MPI_ANY_TAG`, and the tag of what has none.
    pub const ANY: Self = Self(-1);
}

/// A non-blocking operation: the thread that started it, and how many it had started before.
///
/// Each start of a persistent request is an operation of its own, and `MPI_Isendrecv` starts two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
// Without padding, an `Action` fits into one cache line.
#[repr(Rust, packed(4))]
pub struct RequestId {
    /// The thread that started the operation.
    pub thread: ThreadId,
    /// Its number on that thread, from 0.
    pub number: u64,
}
