//! The one definition of traffic: which bytes an event moves, and whose they are.

use serde::{Deserialize, Serialize};

use crate::*;

/// A kind of traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Traffic {
    /// Both sides record it: the sender as `Out`, the receiver as `In`.
    PointToPoint,
    /// Both sides record it. It is what must reach each other rank, whatever way MPI takes.
    Collective,
    /// Only the origin records it: a put as `Out`, a get as `In`.
    OneSided,
    /// Reading and writing. It has no peers.
    File,
}

impl Traffic {
    /// Its name in options and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::PointToPoint => "p2p",
            Self::Collective => "collective",
            Self::OneSided => "rma",
            Self::File => "file",
        }
    }
}

/// Some messages of one size, one to or from each of `peers`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flow {
    /// What kind.
    pub traffic: Traffic,
    /// Which way, seen from the recording rank.
    pub direction: Direction,
    /// The communicator, window or file.
    pub comm: CommId,
    /// The other sides. With a count of 0 they are unknown, and there is one message.
    pub peers: Peers,
    /// The size of each message.
    pub bytes: Bytes,
    /// Whether this takes back a flow that was counted at its start, because it never happened.
    pub undone: bool,
    /// The function that started the transfer, to which its bytes belong.
    pub function: Function,
    /// That function's site.
    pub site: SiteId,
    /// That function's thread, if it is not the event's own.
    pub thread: Option<ThreadId>,
}

/// Calls `visit` for each flow of one call. Sends count when they start, receives when they end.
#[inline]
pub fn flows(shape: &Shape<'_>, mut visit: impl FnMut(Flow)) {
    use Direction::{In, Out};
    let own = |traffic, direction, comm, peers, bytes| Flow {
        traffic,
        direction,
        comm,
        peers,
        bytes,
        undone: false,
        function: shape.function,
        site: shape.site,
        thread: None,
    };
    let single = |traffic, direction, message: &Message| {
        Some(own(traffic, direction, message.comm, Peers::one(message.peer.rank()?), message.bytes))
    };
    let file = |direction, file, bytes| own(Traffic::File, direction, file, Peers::UNKNOWN, bytes);
    let mut collective = None;
    for action in shape.actions {
        let flow = match action {
            Action::Send(send) => single(Traffic::PointToPoint, Out, &send.message),
            Action::Received(message) => single(Traffic::PointToPoint, In, message),
            Action::Access { message, direction, .. } => single(Traffic::OneSided, *direction, message),
            Action::Io { file: comm, direction, bytes, pending } => {
                (!pending || *direction == Out).then(|| file(*direction, *comm, *bytes))
            }
            Action::Request(request @ Request { message, .. }) => {
                let undo = |flow| Flow { undone: true, ..flow };
                let recorded = request.request != RequestRef::Unrecorded;
                let flow = match (request.operation, request.verb) {
                    _ if !recorded => None,
                    (Operation::Receive, Verb::Completed | Verb::Failed) => {
                        single(Traffic::PointToPoint, In, message)
                    }
                    (Operation::Read, Verb::Completed) => Some(file(In, message.comm, message.bytes)),
                    (Operation::Send, Verb::Cancelled) => {
                        single(Traffic::PointToPoint, Out, message).map(undo)
                    }
                    (Operation::Write, Verb::Cancelled | Verb::Failed) => {
                        Some(undo(file(Out, message.comm, message.bytes)))
                    }
                    _ => None,
                };
                let thread = if let RequestRef::Id(id) = request.request { Some(id.thread) } else { None };
                flow.map(|flow| Flow { function: request.function, site: request.site, thread, ..flow })
            }
            Action::Collective(entered) => {
                collective = Some(entered);
                None
            }
            Action::Give(blocks) | Action::Take(blocks) => {
                if let Some(entered) = collective.filter(|_| blocks.bytes > Bytes(0)) {
                    let direction = if matches!(action, Action::Give(_)) { Out } else { In };
                    for peers in others(blocks.peers, entered.own_rank).into_iter().flatten() {
                        visit(own(Traffic::Collective, direction, entered.comm, peers, blocks.bytes));
                    }
                }
                None
            }
            _ => None,
        };
        if let Some(flow) = flow {
            visit(flow);
        }
    }
}

/// `peers` without `own`.
fn others(peers: Peers, own: Option<CommRank>) -> [Option<Peers>; 2] {
    match own {
        Some(own) if peers.contains(own) => {
            [Peers::range(peers.first.0, own.0), Peers::range(own.0 + 1, peers.end())]
                .map(|part| (part.count > 0).then_some(part))
        }
        _ => [Some(peers), None],
    }
}
