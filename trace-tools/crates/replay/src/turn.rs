//! What a call puts into the matching.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_format::*;
use trace_load::GlobalComm;

use crate::{Instance, Lane, Reason};

/// One or more places in the order of a lane or communicator.
#[derive(Clone, Debug)]
pub enum Turn<'a> {
    /// A recorded operation begins.
    Start(Start<'a>),
    /// Sends (`Out`) or receives (`In`) that the trace does not have.
    Skip(Direction, Lane, u64),
    /// The collectives on a communicator and channel that the trace does not have. A range that ends
    /// at `u64::MAX` says that no more will come.
    Absent(GlobalComm, u16, Range<u64>),
}

/// The beginning of an operation.
#[derive(Clone, Copy, Debug)]
pub struct Start<'a> {
    /// The action that begins it. `MPI_Finalize` gets a `Collective` of its own.
    pub action: &'a Action,
    /// Its part.
    pub role: Role,
    /// Where it meets its partners.
    pub place: Place,
    /// Its request, if it goes on after the call. The edges of a neighbourhood collective share one.
    pub request: Option<RequestId>,
    /// Whether it takes a turn in its lane, but perhaps not this one.
    pub ambiguous: bool,
    /// Whether it cannot end before its partners have begun, in any MPI.
    pub binding: bool,
}

impl<'a> Start<'a> {
    /// That of a send, receive or probe whose turn is certain.
    #[inline(always)]
    pub(crate) fn message(action: &'a Action, role: Role, place: Place, request: Option<RequestId>) -> Self {
        let binding = !matches!(action, Action::Send(send) if send.mode != Mode::Synchronous);
        Self { action, role, place, request, ambiguous: false, binding }
    }
}

/// An operation's part in the matching.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It puts something into a lane.
    Send,
    /// It takes something from a lane.
    Receive,
    /// It looks at what the lane's next receive would take.
    Probe,
    /// It joins a collective, in which it needs the data of these members.
    Collective(Collective, Scope),
}

/// The members of a collective that one of them looks at. On an inter-communicator they are of the other side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// None.
    Nobody,
    /// The root.
    Root,
    /// Those of a lower rank.
    Lower,
    /// All, itself included.
    Everyone,
}

/// Where an operation meets its partners.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In a lane.
    Lane(Lane),
    /// In a collective.
    Instance(Instance),
    /// It cannot.
    Nowhere(Reason),
}

pub(crate) fn is_root(entered: &Collective) -> bool {
    entered.root == Peer::Root || entered.own_rank.map(Peer::Rank) == Some(entered.root)
}

impl Scope {
    /// Whose data a member needs, and whether it really takes some from each of them. `blocks` are
    /// the actions after its `Collective`, and `peers` is the size of the group that they refer to.
    pub(crate) fn of(entered: &Collective, blocks: &[Action], peers: u32) -> (Self, bool) {
        let is_root = is_root(entered);
        let others = peers.saturating_sub(entered.own_rank.is_some().into());
        let (scope, sources) = match entered.kind {
            CollectiveKind::Barrier => (Self::Everyone, 0),
            CollectiveKind::OneToAll if !is_root && entered.root.rank().is_some() => (Self::Root, 1),
            CollectiveKind::AllToOne if is_root => (Self::Everyone, others),
            CollectiveKind::AllToAll => (Self::Everyone, others),
            CollectiveKind::Scan => match entered.own_rank {
                Some(CommRank(lower @ 1..)) => (Self::Lower, lower),
                _ => return (Self::Nobody, false),
            },
            CollectiveKind::Fence | CollectiveKind::Io | CollectiveKind::Manage => {
                return (Self::Everyone, false);
            }
            _ => return (Self::Nobody, false),
        };
        let taken = blocks.iter().map(|action| match action {
            Action::Take(Blocks { peers, bytes, .. }) if *bytes > Bytes(0) => {
                u64::from(peers.count) - u64::from(entered.own_rank.is_some_and(|own| peers.contains(own)))
            }
            _ => 0,
        });
        (scope, taken.sum::<u64>() >= u64::from(sources))
    }
}
