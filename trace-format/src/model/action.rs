//! What a call does, in terms that are the same for every function and every MPI.
//!
//! | Call | Its actions |
//! |---|---|
//! | `MPI_Send`, `MPI_Isend` | `Send` |
//! | `MPI_Recv` | `Receive`, `Received` |
//! | `MPI_Irecv` | `Receive` (pending) |
//! | `MPI_Sendrecv` | `Send`, `Receive`, `Received` |
//! | `MPI_Isendrecv` | `Send` and `Receive`, both pending |
//! | `MPI_Probe`, successful `MPI_Iprobe` | `Probe`, `Found` |
//! | `MPI_Mprobe`, successful `MPI_Improbe` | `Receive` (pending, [`Mode::Matched`]), `Found` |
//! | `MPI_Mrecv` | `Claim`, `Request` (completed); `MPI_Imrecv` has the `Claim` only |
//! | A wait or test that completes something | `Request` for each operation that ended |
//! | A wait in progress, a failed test | `Request` ([`Verb::Awaited`]) for each active operation |
//! | A failed `MPI_Iprobe` or `MPI_Improbe` | `Probe` |
//! | `MPI_Send_init` and the like | `Make`; a persistent collective has a `Collective` (manage) first |
//! | `MPI_Start` | What the non-blocking form has |
//! | A collective | `Collective`, then its `Give`s and `Take`s |
//! | Making or freeing a communicator, window or file | `Collective` (manage), then `Make` or `Free` |
//! | `MPI_Intercomm_create` on a leader, `MPI_Comm_create_group` | While in progress also a `Probe`, for the other leader or the next member |
//! | `MPI_Put`, `MPI_Get` | `Access`, then `Target`; calls that do both have two `Access`es |
//! | `MPI_Win_fence` | `Collective` on the window; other synchronisation has `Sync`. Then any `Assert`s |
//! | `MPI_Win_attach`, `MPI_Win_detach` | `Attach`, `Detach` |
//! | File access | `Io`, after a `Collective` if it is collective |
//! | `Region_begin`, `Region_end` | None. The site has the region, and the end's `time` is the region's length |
//! | Accesses to a [plain file](Function::is_plain_file) | `Io` without a file, if they move data. The site has the file |
//! | `Skipped` | See [`Recording`](crate::Recording) |
//! | A refused call | `Failure` alone |
//! | A receive or wait that fails as it completes | As usual, then `Failure` |
//!
//! Under `MPITRACE_CHECK=buffers`, a call's `Buffer`s and `Changed`s follow these.
//! With counters on, any event but a fold of polls ends with a `Counted` for each.

use serde::{Deserialize, Serialize};

use crate::{Bytes, CommId, CommRank, CounterId, DatatypeId, Function, RequestId, SiteId, Tag, TagAndSize};

/// One thing that a call does.
///
/// Each action that is `pending` takes its thread's next request number, in order; a later
/// [`Action::Request`] refers to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
// A discriminant of its own is quicker to match on than one that shares a field.
#[repr(u8)]
pub enum Action {
    /// Starts a send.
    Send(Transfer),
    /// Posts a receive. The message is the one asked for: it may have wildcards, and `bytes` is the room.
    Receive(Transfer),
    /// What this call's blocking `Receive` got.
    Received(Message),
    /// Looks for a message without receiving it.
    Probe(Message),
    /// What this call's probe saw.
    Found(Message),
    /// Gives a buffer to the receive that a matched probe posted. `bytes` is the room.
    Claim {
        /// The matched probe's receive.
        request: RequestRef,
        /// The sender and tag that the probe found, with the buffer's size and type.
        message: Message,
    },
    /// Joins a collective operation. The `Give`s and `Take`s that follow belong to it.
    Collective(Collective),
    /// Data that a collective must deliver from this rank.
    Give(Blocks),
    /// Data that a collective must deliver to this rank.
    Take(Blocks),
    /// Moves data to (`Out`) or from (`In`) a target's window, which is the message's `comm`.
    Access {
        /// The window, target, size and origin datatype.
        message: Message,
        /// Which way the data moves.
        direction: Direction,
        /// Whether this starts a request.
        pending: bool,
    },
    /// Synchronises a window with some of its ranks. A scattered group takes several, and an empty one has no peers.
    Sync {
        /// The window.
        window: CommId,
        /// What is done.
        kind: SyncKind,
        /// With whom.
        peers: Peers,
    },
    /// Writes (`Out`) or reads (`In`) a file. A finished blocking access has the bytes really moved.
    /// When collective and non-blocking, the `Collective` before it is pending too.
    Io {
        /// The file.
        file: CommId,
        /// Which way the data moves.
        direction: Direction,
        /// How much.
        bytes: Bytes,
        /// Whether this starts a request.
        pending: bool,
    },
    /// Starts a request that moves no data of its own: a generalised request or a buffer flush.
    Begin,
    /// Something that happens to a pending operation.
    Request(Request),
    /// Makes a handle that the application should free.
    Make {
        /// What kind of handle.
        kind: HandleKind,
        /// The new communicator, window or file; for a persistent request, its communicator.
        comm: CommId,
    },
    /// Frees a handle. What a site made and no call freed has leaked.
    Free {
        /// What kind of handle.
        kind: HandleKind,
        /// As in its `Make`.
        comm: CommId,
        /// The site of its `Make`, or `SiteId::NONE` where none was recorded.
        made_at: SiteId,
    },
    /// The call returned an error, or its error handler threw.
    Failure {
        /// The communicator, window or file that it named, if any.
        comm: CommId,
        /// What went wrong.
        class: ErrorClass,
    },
    /// The one number that matters: the level of `MPI_Pcontrol`, the code of `MPI_Abort`.
    Value(i32),
    /// Operations that were not recorded, and that take their turns in matching all the same.
    Skipped(Skipped),
    /// A reading of one of the thread's counters.
    Counted {
        /// Which.
        counter: CounterId,
        /// What it counted outside MPI since the thread's last reading.
        before: u64,
        /// What it counted in this call and in failed polls since the last reading. For the end of
        /// a region: all that it counted since the region began.
        inside: u64,
    },
    /// What the `Access`es before it touch in the target's window.
    Target(TargetBuffer),
    /// What a call that synchronises a window promises.
    Assert(Assertion),
    /// Adds memory to a dynamic window.
    Attach {
        /// The window.
        window: CommId,
        /// Where the memory begins.
        address: u64,
        /// Its size.
        bytes: Bytes,
    },
    /// Takes memory out of a dynamic window.
    Detach {
        /// The window.
        window: CommId,
        /// As in its `Attach`.
        address: u64,
    },
    /// Where one of the call's own buffers lies.
    Buffer(LocalBuffer),
    /// This call ends an operation whose outgoing data is no longer what it was at the start.
    Changed {
        /// The function that started it.
        function: Function,
        /// Where it was started.
        site: SiteId,
    },
}

/// The target's side of a one-sided access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TargetBuffer {
    /// The window.
    pub window: CommId,
    /// The target.
    pub rank: CommRank,
    /// Where the buffer begins, in the target's units. A variant has its lower half in the place of a tag.
    pub displacement: i64,
    /// The size of its payload.
    pub bytes: Bytes,
    /// The type of its elements, which has a layout.
    pub datatype: DatatypeId,
    /// What an accumulating call does to it.
    pub op: ReduceOp,
}

/// Memory of the calling process that an operation reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LocalBuffer {
    /// `Out` if MPI only reads it.
    pub direction: Direction,
    /// Where it begins.
    pub address: u64,
    /// The size of its payload.
    pub bytes: Bytes,
    /// The type of its elements, which has a layout.
    pub datatype: DatatypeId,
    /// Which of the requests that the call starts it belongs to, from 0.
    pub operation: u32,
}

/// Unrecorded operations that match in one queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Skipped {
    /// `Send`, `Receive` or `Collective`.
    pub operation: Operation,
    /// The communicator, window or file.
    pub comm: CommId,
    /// The other side: a rank, or `Peer::None` for collectives.
    pub peer: Peer,
    /// The tag; never a wildcard, except for collectives.
    pub tag: Tag,
    /// As in [`Transfer`] and [`Collective`].
    pub channel: u16,
    /// How many. A cancellation subtracts.
    pub count: i32,
}

impl Skipped {
    /// As the count of sends or receives: it is not known which of this queue's operations take which turn. A
    /// cancellation has that effect too.
    pub const IN_DOUBT: i32 = -1;
}

/// A message, as far as one side knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    /// The communicator.
    pub comm: CommId,
    /// The other side.
    pub peer: Peer,
    /// The tag.
    pub tag: Tag,
    /// The payload's size.
    pub bytes: Bytes,
    /// The type of its elements, where the call names one.
    pub datatype: DatatypeId,
}

/// One side of a point-to-point message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Transfer {
    /// The message.
    pub message: Message,
    /// How it is sent or matched.
    pub mode: Mode,
    /// Whether it goes on after the call, as a request.
    pub pending: bool,
    /// Partitioned operations match in the order of their `_init` calls. This is the place in that
    /// order among this side's with the same communicator, peer and tag, from 1. Otherwise 0.
    pub channel: u16,
}

/// The other side of a message, or the root of a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Peer {
    /// A rank of the communicator.
    Rank(CommRank),
    /// `MPI_ANY_SOURCE`.
    Any,
    /// `MPI_PROC_NULL`.
    Null,
    /// `MPI_ROOT`.
    Root,
    /// There is none, or it is not known.
    None,
}

/// Consecutive ranks of a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Peers {
    /// The lowest.
    pub first: CommRank,
    /// How many. 0 stands for ranks that this side cannot know.
    pub count: u32,
}

/// A rank's entry into a collective operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Collective {
    /// The communicator, window or file whose members all take part. For `MPI_Comm_create_group`
    /// and the `_from_group` calls this is the new communicator, or `NONE` while in progress.
    pub comm: CommId,
    /// Who depends on whom.
    pub kind: CollectiveKind,
    /// The operation: for `MPI_Start`, the `_init` function. Never a large-count form.
    pub function: Function,
    /// The root, or `Peer::None`.
    pub root: Peer,
    /// The reduction, if any.
    pub op: ReduceOp,
    /// This rank within `comm`; none on an inter-communicator, where no peer is this rank.
    pub own_rank: Option<CommRank>,
    /// Whether it goes on after the call, as a request.
    pub pending: bool,
    /// Persistent collectives match by their `_init` calls and may start in any order. This is the
    /// place of that call among those on `comm`, from 1. Otherwise 0.
    pub channel: u16,
}

/// Equal blocks of a collective's data, one for each peer. The peers may include this rank itself.
/// The v and w forms leave empty blocks out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blocks {
    /// To or from whom.
    pub peers: Peers,
    /// The size of each block; for unknown peers, of all together.
    pub bytes: Bytes,
    /// The type of its elements.
    pub datatype: DatatypeId,
}

/// News of a pending operation. It repeats enough of the start for a sum to need no earlier event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    /// What happened.
    pub verb: Verb,
    /// To which operation. [`Event::request`](crate::Event::request) gives its id.
    pub request: RequestRef,
    /// What kind of operation it is.
    pub operation: Operation,
    /// The function that started it.
    pub function: Function,
    /// Where it was started.
    pub site: SiteId,
    /// Its message, without the datatype. For a completed receive or read, what really came.
    pub message: Message,
}

/// Refers to a pending operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RequestRef {
    /// The short form: 1 is the newest that this thread started before this event.
    Back(u32),
    /// The long form, for other threads' operations.
    Id(RequestId),
    /// Its start was not recorded.
    Unrecorded,
}

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[allow(missing_docs)]
        pub enum $name { $($(#[$about])* $variant,)* }

        impl $name {
            /// Every value. Traces store positions in this list, so it only grows at the end.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    )*};
}

codes! {
    /// The mode of a send, or how a receive is matched.
    Mode {
        Standard,
        Synchronous,
        Buffered,
        Ready,
        /// Matches only partitioned operations. One start is one message.
        Partitioned,
        /// A receive posted, and at once matched, by `MPI_Mprobe` or `MPI_Improbe`.
        Matched,
    }
    /// Which way data moves, seen from the calling rank.
    Direction {
        Out,
        In,
    }
    /// How the ranks of a collective depend on each other.
    CollectiveKind {
        Barrier,
        /// Broadcast and scatter.
        OneToAll,
        /// Gather and reduce.
        AllToOne,
        /// The all- variants and reduce-scatter.
        AllToAll,
        Scan,
        /// Along the edges of a topology.
        Neighbour,
        /// `MPI_Win_fence`.
        Fence,
        /// Collective file access.
        Io,
        /// Making, changing or freeing an object. It may or may not synchronise.
        Manage,
    }
    /// A reduction.
    ReduceOp {
        None, User, Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, Minloc, Maxloc, Replace, NoOp,
    }
    /// One-sided synchronisation other than a fence.
    SyncKind {
        Post,
        Start,
        /// With the ranks of the last `Start`.
        Complete,
        /// With the ranks of the last `Post`. Also a successful `MPI_Win_test`.
        Wait,
        /// A failed `MPI_Win_test`.
        Test,
        LockShared,
        LockExclusive,
        Unlock,
        Flush,
        FlushLocal,
    }
    /// One of the `MPI_MODE_NO...` assertions of one-sided synchronisation.
    Assertion {
        NoCheck, NoStore, NoPut, NoPrecede, NoSucceed,
    }
    /// What happens to a pending operation.
    Verb {
        /// The call waits for it, or found it unfinished.
        Awaited,
        Completed,
        /// It ended, and moved nothing.
        Cancelled,
        /// It ended in an error.
        Failed,
        /// `MPI_Request_free` let go of it while it was active.
        Freed,
        /// `MPI_Cancel` asked for its end.
        Cancelling,
        /// `MPI_Pready` released partitions of it, or `MPI_Parrived` saw one.
        Partition,
    }
    /// A kind of pending operation.
    Operation {
        Send, Receive, Collective, Access, Write, Read, Other,
    }
    /// A kind of handle that can leak.
    HandleKind {
        Communicator, Window, File, Datatype, PersistentRequest, Group, Op, Info, Errhandler, Keyval, Session,
    }
    /// The error classes that say something about the call's arguments.
    ErrorClass {
        Other, Buffer, Count, Type, Tag, Comm, Rank, Request, Root, Group, Op, Topology, Dims, Arg, Truncate,
        /// The error handler threw an exception.
        Thrown,
        RmaSync, RmaRange,
    }
}

impl Action {
    /// The communicator, window or file that this action names.
    pub fn comm(&self) -> Option<CommId> {
        let comm = match self {
            Self::Send(Transfer { message, .. })
            | Self::Receive(Transfer { message, .. })
            | Self::Request(Request { message, .. })
            | Self::Received(message)
            | Self::Probe(message)
            | Self::Found(message)
            | Self::Claim { message, .. }
            | Self::Access { message, .. } => message.comm,
            Self::Collective(Collective { comm, .. })
            | Self::Skipped(Skipped { comm, .. })
            | Self::Sync { window: comm, .. }
            | Self::Target(TargetBuffer { window: comm, .. })
            | Self::Attach { window: comm, .. }
            | Self::Detach { window: comm, .. }
            | Self::Io { file: comm, .. }
            | Self::Make { comm, .. }
            | Self::Free { comm, .. }
            | Self::Failure { comm, .. } => *comm,
            Self::Give(_) | Self::Take(_) | Self::Begin | Self::Value(_) | Self::Counted { .. } => {
                CommId::NONE
            }
            Self::Assert(_) | Self::Buffer(_) | Self::Changed { .. } => CommId::NONE,
        };
        (comm != CommId::NONE).then_some(comm)
    }

    /// Its tag and size, as far as it has them.
    #[inline]
    pub fn tag_and_size(mut self) -> TagAndSize {
        if let Self::Target(target) = self {
            return TagAndSize::new(Tag(target.displacement as i32), target.bytes);
        }
        let (tag, bytes) = self.varying();
        TagAndSize::new(tag.map_or(Tag::ANY, |tag| *tag), bytes.map_or(Bytes(0), |bytes| *bytes))
    }

    /// Makes this the action of a variant.
    #[inline]
    pub(crate) fn set_tag_and_size(&mut self, value: TagAndSize) {
        if let Self::Target(TargetBuffer { displacement, .. }) = self {
            *displacement = *displacement >> 32 << 32 | i64::from(value.tag().0 as u32);
        }
        let (tag, bytes) = self.varying();
        tag.into_iter().for_each(|tag| *tag = value.tag());
        bytes.into_iter().for_each(|bytes| *bytes = value.size_like(*bytes));
    }

    #[inline(always)]
    fn varying(&mut self) -> (Option<&mut Tag>, Option<&mut Bytes>) {
        match self {
            Self::Send(Transfer { message, .. })
            | Self::Receive(Transfer { message, .. })
            | Self::Request(Request { message, .. })
            | Self::Received(message)
            | Self::Probe(message)
            | Self::Found(message)
            | Self::Claim { message, .. }
            | Self::Access { message, .. } => (Some(&mut message.tag), Some(&mut message.bytes)),
            Self::Give(blocks) | Self::Take(blocks) => (None, Some(&mut blocks.bytes)),
            Self::Target(target) => (None, Some(&mut target.bytes)),
            _ => (None, None),
        }
    }

    /// If this action starts a request: its kind, and the message that news of it repeats.
    #[inline]
    pub fn started(&self) -> Option<(Operation, Message)> {
        let (operation, message) = match *self {
            Self::Send(Transfer { message, pending: true, .. }) => (Operation::Send, message),
            Self::Receive(Transfer { message, pending: true, .. }) => (Operation::Receive, message),
            Self::Access { message, pending: true, .. } => (Operation::Access, message),
            Self::Collective(Collective { comm, pending: true, .. }) => {
                (Operation::Collective, Message::on(comm))
            }
            Self::Io { file, direction, bytes, pending: true } => {
                let operation = if direction == Direction::Out { Operation::Write } else { Operation::Read };
                (operation, Message { bytes, ..Message::on(file) })
            }
            Self::Begin => (Operation::Other, Message::on(CommId::NONE)),
            _ => return None,
        };
        Some((operation, Message { datatype: DatatypeId::NONE, ..message }))
    }
}

impl Message {
    /// A message of which only the communicator is known.
    pub const fn on(comm: CommId) -> Self {
        Self { comm, peer: Peer::None, tag: Tag::ANY, bytes: Bytes(0), datatype: DatatypeId::NONE }
    }
}

impl Peer {
    /// The rank, if this is one.
    pub fn rank(self) -> Option<CommRank> {
        if let Self::Rank(rank) = self { Some(rank) } else { None }
    }
}

impl Peers {
    /// Ranks that this side cannot know.
    pub const UNKNOWN: Self = Self::range(0, 0);

    /// The ranks from `first` up to, but without, `end`.
    pub const fn range(first: u32, end: u32) -> Self {
        Self { first: CommRank(first), count: end.saturating_sub(first) }
    }

    /// Just one rank.
    pub const fn one(first: CommRank) -> Self {
        Self { first, count: 1 }
    }

    /// One past the highest.
    pub fn end(self) -> u32 {
        self.first.0.saturating_add(self.count)
    }

    /// Whether `rank` is among them.
    pub fn contains(self, rank: CommRank) -> bool {
        (self.first.0..self.end()).contains(&rank.0)
    }

    /// Each rank in turn.
    pub fn iter(self) -> impl Iterator<Item = CommRank> {
        (self.first.0..self.end()).map(CommRank)
    }
}

impl ReduceOp {
    /// Its name in C, if it is a predefined one.
    pub fn name(self) -> Option<String> {
        match self {
            Self::None | Self::User => None,
            Self::NoOp => Some("MPI_NO_OP".into()),
            _ => Some(format!("MPI_{self:?}").to_uppercase()),
        }
    }
}

impl Verb {
    /// Whether the trace has no more news of the operation after this.
    #[inline]
    pub fn ends(self) -> bool {
        matches!(self, Self::Completed | Self::Cancelled | Self::Failed | Self::Freed)
    }
}
