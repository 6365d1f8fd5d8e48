//! A call as the checks remember it: small, and described in full only if it ends up in a finding.

use serde::{Deserialize, Serialize};
use trace_base::units::RankSet;
use trace_format::*;
use trace_load::{GlobalComm, Rank, Run};

use crate::{Call, arguments};

/// One operation of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

/// The message that an action sends, asks for or waits for.
#[inline(always)]
pub(crate) fn message_of(action: &Action) -> Option<&Message> {
    match action {
        Action::Send(Transfer { message, .. })
        | Action::Receive(Transfer { message, .. })
        | Action::Request(Request { message, .. })
        | Action::Claim { message, .. }
        | Action::Probe(message) => Some(message),
        _ => None,
    }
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
        message_of(self.action.as_ref()?)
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

    /// Its communicator, window or file.
    pub fn comm(&self, run: &Run) -> Option<GlobalComm> {
        self.owner(run).comm(self.action?.comm()?)
    }

    /// The name of its communicator, window or file.
    pub fn comm_name(&self, run: &Run) -> Option<String> {
        Some(run.comms[self.comm(run)?].name.clone())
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
            arguments: self.action.map_or(Vec::new(), |action| arguments::of(self.owner(run), action)),
            starts_request: self.action.is_some_and(|action| action.started().is_some())
                && self.function != Function::Mprobe,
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
}
