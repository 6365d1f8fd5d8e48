//! A call as the checks remember it: small, and put into words only if it ends up in a finding.

use trace_base::units::{self, RankSet};
use trace_format::*;
use trace_load::symbols::CallPath;
use trace_load::{Rank, Run};

use crate::{Call, signature};

/// One operation of one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CallRef {
    pub rank: WorldRank,
    pub thread: ThreadId,
    pub function: Function,
    pub site: SiteId,
    /// Both are zero where only a checkpoint tells of the call.
    pub start: Nanos,
    pub end: Nanos,
    /// The one of its actions that matters.
    pub action: Option<Action>,
}

impl CallRef {
    #[inline(always)]
    pub fn of(rank: &Rank, event: &Event<'_>, action: Option<&Action>) -> Self {
        let Event { thread, shape: Shape { function, site, .. }, start, end, .. } = *event;
        Self { rank: rank.id(), thread, function, site, start, end, action: action.copied() }
    }

    /// A call of which the times are not known.
    pub fn timeless(rank: &Rank, function: Function, site: SiteId, action: Option<Action>) -> Self {
        Self { rank: rank.id(), thread: ThreadId(0), function, site, start: Nanos(0), end: Nanos(0), action }
    }

    /// The message that it sends, asks for or waits for.
    #[inline]
    pub fn message(&self) -> Option<&Message> {
        match self.action.as_ref()? {
            Action::Send(Transfer { message, .. })
            | Action::Receive(Transfer { message, .. })
            | Action::Request(Request { message, .. })
            | Action::Claim { message, .. }
            | Action::Probe(message) => Some(message),
            _ => None,
        }
    }

    /// The other side of its message, unless that is a wildcard. `owner` made the call.
    pub fn named_peer(&self, owner: &Rank) -> Option<WorldRank> {
        let message = self.message()?;
        owner.peer(message.comm, message.peer.rank()?)
    }

    /// The rank that made it.
    pub fn owner<'a>(&self, run: &'a Run) -> &'a Rank {
        run.rank(self.rank).expect("a call comes from a rank's file")
    }

    /// The name of its communicator, window or file.
    pub fn comm_name(&self, run: &Run) -> Option<String> {
        Some(run.comms[self.owner(run).comm(self.action?.comm()?)?].name.clone())
    }

    /// `MPI_Send at solver.c:42`, and `(from main.c:7)` if that is in a wrapper.
    pub fn phrase(&self, run: &Run) -> String {
        let CallPath { site, called_from: user, .. } = &**run.path(self.owner(run), self.site);
        let at = site.position().map(|position| format!(" at {position}"));
        let from = user.as_ref().map(|user| match user.position().filter(|_| user.line.is_some()) {
            Some(position) => format!(" (from {position})"),
            None => format!(" (from {user})"),
        });
        format!("{}{}{}", self.function, at.unwrap_or_default(), from.unwrap_or_default())
    }

    pub fn describe(&self, run: &Run, alike: RankSet) -> Call {
        let path = run.call(self.owner(run), self.function, self.site);
        let location = run.location(self.owner(run), self.site);
        let timed = self.end > Nanos(0);
        Call {
            rank: self.rank,
            alike,
            thread: self.thread,
            function: self.function.name(),
            arguments: self.arguments(run),
            comm: self.comm_name(run),
            caller: location.caller.clone(),
            file: location.file.clone(),
            line: location.line,
            position: location.position(),
            callers: path.path.callers.iter().map(ToString::to_string).collect(),
            path,
            start_ns: timed.then_some(self.start),
            end_ns: timed.then_some(self.end),
        }
    }

    /// `to rank 1, tag 7, 4 x MPI_INT`.
    pub fn arguments(&self, run: &Run) -> String {
        let rank = self.owner(run);
        let mut parts = match self.action {
            Some(Action::Send(send)) => message(rank, "to", &send.message),
            Some(Action::Receive(Transfer { message: asked, .. }))
            | Some(Action::Probe(asked) | Action::Claim { message: asked, .. }) => {
                message(rank, "from", &asked)
            }
            Some(Action::Request(request)) => {
                let mut parts = match request.operation {
                    Operation::Send => message(rank, "to", &request.message),
                    Operation::Receive => message(rank, "from", &request.message),
                    _ => vec![String::new()],
                };
                parts[0] = format!("for {} {}", request.function, parts[0]).trim_end().into();
                parts
            }
            Some(Action::Collective(Collective { comm, root, op, .. })) => {
                let root = (root != Peer::None).then(|| format!("root is {}", peer(rank, comm, root)));
                root.into_iter().chain((op != ReduceOp::None).then(|| operation(op))).collect()
            }
            Some(Action::Give(blocks) | Action::Take(blocks)) => {
                vec![amount(rank, blocks.datatype, blocks.bytes)]
            }
            Some(Action::Sync { window, peers, .. }) if peers.count == 1 => {
                vec![format!("with {}", peer(rank, window, Peer::Rank(peers.first)))]
            }
            Some(Action::Value(value)) => vec![format!("code {value}")],
            _ => Vec::new(),
        };
        parts.extend(self.comm_name(run).map(|name| format!("on {name}")));
        parts.join(", ")
    }
}

fn message(rank: &Rank, way: &str, message: &Message) -> Vec<String> {
    let mut parts = vec![format!("{way} {}", peer(rank, message.comm, message.peer)), tag(message.tag)];
    if message.datatype != DatatypeId::NONE || message.bytes > Bytes(0) {
        parts.push(amount(rank, message.datatype, message.bytes));
    }
    parts
}

/// A peer on `comm`, as a rank of the world.
pub(crate) fn peer(rank: &Rank, comm: CommId, peer: Peer) -> String {
    match peer {
        Peer::Rank(peer) => match rank.peer(comm, peer) {
            Some(world) => format!("rank {world}"),
            None if rank.peers(comm).is_some_and(|all| peer.0 >= all.len()) => {
                format!("rank {peer}, which does not exist")
            }
            None => format!("rank {peer} of another group"),
        },
        Peer::Any => "any rank".into(),
        Peer::Null => "MPI_PROC_NULL".into(),
        Peer::Root => "MPI_ROOT".into(),
        Peer::None => "an unknown rank".into(),
    }
}

pub(crate) fn tag(tag: Tag) -> String {
    if tag == Tag::ANY { "any tag".into() } else { format!("tag {tag}") }
}

pub(crate) fn operation(op: ReduceOp) -> String {
    match op {
        ReduceOp::User => "an operation of its own".into(),
        op => format!("MPI_{op:?}").to_uppercase(),
    }
}

/// `4 x MPI_INT`, or just the size where the type is not known.
pub(crate) fn amount(rank: &Rank, datatype: DatatypeId, bytes: Bytes) -> String {
    let definitions = &rank.trace.definitions;
    match definitions.datatypes.get(&datatype).filter(|known| known.signature != Signature::Unknown) {
        Some(known) if bytes.0.checked_rem(known.size.0) == Some(0) => {
            format!("{} x {}", units::count(bytes.0 / known.size.0), signature::name(definitions, datatype))
        }
        _ => units::plural(bytes.0, "byte"),
    }
}
