//! What `check` can find, as plain values.

use serde::{Deserialize, Serialize};
use trace_base::units::RankSet;
use trace_format::{Nanos, ThreadId, WorldRank};
use trace_load::symbols;

use crate::arguments::Argument;
use crate::fault::{Fault, Mismatch};
use crate::kind::Kind;

/// One cause, however often and on however many ranks it occurs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// What is wrong.
    pub kind: Kind,
    /// What happened, in the occurrence that `calls` shows.
    #[serde(skip)]
    pub fault: Fault,
    /// The ranks of all its occurrences.
    pub ranks: RankSet,
    /// How often it occurs.
    pub count: u64,
    /// The calls of one occurrence. Of many alike, only the first few are here.
    #[serde(skip)]
    pub calls: Vec<Call>,
    /// How those calls relate.
    pub links: Vec<Link>,
    /// A call that would be the missing partner but for one argument, such as a send with another tag.
    #[serde(skip)]
    pub near_miss: Option<(Call, Mismatch)>,
}

/// A call that takes part in a finding.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Call {
    /// Who made it.
    pub rank: WorldRank,
    /// Every rank that takes part in the finding with this function at this place.
    pub alike: RankSet,
    /// The rank's thread.
    pub thread: ThreadId,
    /// What was called. It is empty for a place outside any call, such as that of a crash.
    pub function: &'static str,
    /// What it was called with, apart from its communicator.
    #[serde(skip)]
    pub arguments: Vec<Argument>,
    /// Whether it starts a request, so that the waiting comes in a later call.
    #[serde(skip)]
    pub starts_request: bool,
    /// The name of its communicator, window or file.
    pub comm: Option<String>,
    /// The function that made the call.
    pub caller: String,
    /// Its source file.
    pub file: Option<String>,
    /// Its line.
    pub line: Option<u32>,
    /// The place as it is shown: `solver.c:42`, or an address.
    pub position: Option<String>,
    /// The call with its path.
    #[serde(flatten, serialize_with = "serialize_path")]
    pub path: symbols::Call,
    /// Where the place is a wrapper: each line that tells this use from another, as it is shown, innermost first.
    pub callers: Vec<String>,
    /// When it began, where that is known.
    pub start_ns: Option<Nanos>,
    /// When it ended; for a call in progress, when the rank was last heard of.
    pub end_ns: Option<Nanos>,
}

fn serialize_path<S: serde::Serializer>(call: &symbols::Call, serializer: S) -> Result<S::Ok, S::Error> {
    symbols::Call::path_fields(Some(call)).serialize(serializer)
}

/// A relation between two of a finding's calls, by their places in [`Finding::calls`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// What relation.
    pub kind: LinkKind,
    /// The sender, or the call that waits.
    pub from: usize,
    /// The receiver, or the call that the awaited rank is in.
    pub to: usize,
}

/// How two calls relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkKind {
    /// They met in this run.
    Matched,
    /// They could have met.
    PossibleMatch,
    /// One cannot return while the other does not.
    WaitsFor,
}
