//! A call's arguments, with ranks of the world and the names of datatypes in place of a rank's own ids.

use serde::{Deserialize, Serialize};
use trace_format::*;
use trace_load::Rank;

use crate::signature;

/// One thing that a call was called with.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// The function that started the request that it waits for, and that request's other side.
    Awaits(Function, Option<(Direction, Party)>),
    /// The other side of its message.
    Peer(Direction, Party),
    /// The tag, which may be a wildcard.
    Tag(Tag),
    /// The data, or the room for it.
    Amount(Amount),
    /// The root of a collective.
    Root(Party),
    /// The reduction of a collective.
    Op(ReduceOp),
    /// The one other rank of a window's epoch.
    With(Party),
    /// Where in its target's window an access begins.
    Displacement(i64),
    /// Where a buffer begins.
    Address(u64),
    /// The code that `MPI_Abort` was given.
    Code(i32),
}

/// Whom a call names as its peer or root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Party {
    /// A rank of this job.
    World(WorldRank),
    /// A rank that its communicator does not have.
    Absent(CommRank),
    /// A rank of another job.
    Foreign(CommRank),
    /// `MPI_ANY_SOURCE`.
    Any,
    /// `MPI_PROC_NULL`.
    Null,
    /// `MPI_ROOT`.
    Root,
    /// The trace does not tell.
    Unknown,
}

impl Party {
    /// Whom `rank` means by `peer` on `comm`.
    pub(crate) fn of(rank: &Rank, comm: CommId, peer: Peer) -> Self {
        match peer {
            Peer::Rank(peer) => match rank.peer(comm, peer) {
                Some(world) => Self::World(world),
                None if rank.peers(comm).is_some_and(|all| peer.0 >= all.len()) => Self::Absent(peer),
                None => Self::Foreign(peer),
            },
            Peer::Any => Self::Any,
            Peer::Null => Self::Null,
            Peer::Root => Self::Root,
            Peer::None => Self::Unknown,
        }
    }
}

/// How much data there is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Amount {
    /// So many items of the datatype with this signature.
    Items(u64, String),
    /// The size alone, where the datatype is not known.
    Bytes(Bytes),
}

impl Amount {
    pub(crate) fn of(rank: &Rank, datatype: DatatypeId, bytes: Bytes) -> Self {
        let definitions = &rank.trace.definitions;
        match definitions.datatypes.get(&datatype).filter(|known| known.signature != Signature::Unknown) {
            Some(known) if bytes.0.checked_rem(known.size.0) == Some(0) => {
                Self::Items(bytes.0 / known.size.0, signature::name(definitions, datatype))
            }
            _ => Self::Bytes(bytes),
        }
    }
}

/// The arguments behind one of a rank's actions.
pub(crate) fn of(rank: &Rank, action: Action) -> Vec<Argument> {
    let party = |message: &Message| Party::of(rank, message.comm, message.peer);
    let with_message = |first: Argument, message: &Message| {
        let has_data = message.datatype != DatatypeId::NONE || message.bytes > Bytes(0);
        let amount = has_data.then(|| Argument::Amount(Amount::of(rank, message.datatype, message.bytes)));
        [first, Argument::Tag(message.tag)].into_iter().chain(amount).collect()
    };
    match action {
        Action::Send(Transfer { message, .. }) => {
            with_message(Argument::Peer(Direction::Out, party(&message)), &message)
        }
        Action::Receive(Transfer { message, .. })
        | Action::Probe(message)
        | Action::Claim { message, .. } => {
            with_message(Argument::Peer(Direction::In, party(&message)), &message)
        }
        Action::Request(Request { operation, function, message, .. }) => {
            let direction = match operation {
                Operation::Send => Direction::Out,
                Operation::Receive => Direction::In,
                _ => return vec![Argument::Awaits(function, None)],
            };
            with_message(Argument::Awaits(function, Some((direction, party(&message)))), &message)
        }
        Action::Collective(Collective { comm, root, op, .. }) => {
            let root = (root != Peer::None).then(|| Argument::Root(Party::of(rank, comm, root)));
            root.into_iter().chain((op != ReduceOp::None).then_some(Argument::Op(op))).collect()
        }
        Action::Give(blocks) | Action::Take(blocks) => {
            vec![Argument::Amount(Amount::of(rank, blocks.datatype, blocks.bytes))]
        }
        Action::Sync { window, peers, .. } if peers.count == 1 => {
            vec![Argument::With(Party::of(rank, window, Peer::Rank(peers.first)))]
        }
        Action::Target(TargetBuffer { window, rank: target, displacement, bytes, datatype, op }) => {
            let place = [
                Argument::With(Party::of(rank, window, Peer::Rank(target))),
                Argument::Displacement(displacement),
                Argument::Amount(Amount::of(rank, datatype, bytes)),
            ];
            place.into_iter().chain((op != ReduceOp::None).then_some(Argument::Op(op))).collect()
        }
        Action::Buffer(LocalBuffer { address, bytes, datatype, .. }) => {
            vec![Argument::Amount(Amount::of(rank, datatype, bytes)), Argument::Address(address)]
        }
        Action::Value(code) => vec![Argument::Code(code)],
        _ => Vec::new(),
    }
}
