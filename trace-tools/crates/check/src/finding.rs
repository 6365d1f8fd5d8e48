//! What `check` can find, as plain values.

use serde::Serialize;
use trace_base::units::RankSet;
use trace_format::{Nanos, ThreadId, WorldRank};
use trace_load::symbols;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The program breaks a rule of MPI.
    Error,
    /// It works here, and may not on another MPI or in a longer run.
    Warning,
    /// It is legal, and worth knowing.
    Note,
}

impl Severity {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

macro_rules! kinds {
    ($($kind:ident, $name:literal, $severity:ident, $remedy:literal;)*) => {
        /// A kind of finding. They sort by what to look at first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[allow(missing_docs)]
        pub enum Kind { $(#[serde(rename = $name)] $kind,)* }

        impl Kind {
            /// Its name in JSON.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }

            /// How much it matters.
            pub fn severity(self) -> Severity {
                match self { $(Self::$kind => Severity::$severity,)* }
            }

            /// What usually mends it.
            pub fn remedy(self) -> &'static str {
                match self { $(Self::$kind => $remedy,)* }
            }
        }
    };
}

kinds! {
    Deadlock, "deadlock", Error,
        "Give every receive a send that is reached, with the same tag and communicator, and have all \
         members reach each collective. MPI_Sendrecv, or MPI_Irecv before the sends, breaks a cycle.";
    CollectiveMismatch, "collective_mismatch", Error,
        "All members of a communicator must call the same collectives in the same order, with the same \
         root, operation and amounts. Look for a branch that only some ranks take.";
    Truncation, "truncation", Error,
        "Make the receive's count as large as the message, or learn the size with MPI_Probe and \
         MPI_Get_count.";
    FailedCall, "failed_call", Error, "Correct the arguments of this call.";
    BufferingDeadlock, "buffering_deadlock", Error,
        "Use MPI_Sendrecv, or post the receives with MPI_Irecv before sending. `explore --synchronous` \
         shows the hang.";
    TypeMismatch, "type_mismatch", Error,
        "Use datatypes with the same sequence of basic types on both sides. MPI_BYTE matches only MPI_BYTE.";
    MissingFinalize, "missing_finalize", Error,
        "Call MPI_Finalize on every path out of the program, or MPI_Abort to give up.";
    UnmatchedSend, "unmatched_send", Error,
        "Receive the message, or do not send it. Check its destination, tag and communicator.";
    UnmatchedReceive, "unmatched_receive", Error,
        "Send the message, or end the receive with MPI_Cancel and MPI_Wait.";
    RequestLeak, "request_leak", Error,
        "Complete each request with MPI_Wait or MPI_Test before its handle is overwritten or MPI ends.";
    SynchronisationDeadlock, "synchronisation_deadlock", Warning,
        "Let no message cross a collective: receive it before the collective, or send it with MPI_Isend \
         and wait afterwards. Call collectives on different communicators in one order.";
    CommunicatorLeak, "communicator_leak", Warning,
        "Free it with MPI_Comm_free. An MPI has room for only so many communicators.";
    WindowLeak, "window_leak", Warning, "Free it with MPI_Win_free.";
    FileLeak, "file_leak", Warning, "Close it with MPI_File_close, or its data may not reach the disk.";
    DatatypeLeak, "datatype_leak", Warning, "Free it with MPI_Type_free.";
    PersistentRequestLeak, "persistent_request_leak", Warning, "Free it with MPI_Request_free.";
    GroupLeak, "group_leak", Warning, "Free it with MPI_Group_free.";
    OpLeak, "op_leak", Warning, "Free it with MPI_Op_free.";
    InfoLeak, "info_leak", Warning, "Free it with MPI_Info_free.";
    ErrhandlerLeak, "errhandler_leak", Warning, "Free it with MPI_Errhandler_free.";
    KeyvalLeak, "keyval_leak", Warning, "Free it with MPI_Comm_free_keyval or its like.";
    SessionLeak, "session_leak", Warning, "End it with MPI_Session_finalize.";
    WildcardRace, "wildcard_race", Note,
        "Nothing to do if the program works in any order, which `explore` tests. Otherwise name the \
         source, or give each round its own tag.";
}

impl Kind {
    /// Whether it is about something that is made and never ended.
    pub fn is_leak(self) -> bool {
        self.name().ends_with("_leak")
    }
}

/// One cause, however often and on however many ranks it occurs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// What is wrong.
    pub kind: Kind,
    /// How much it matters.
    pub severity: Severity,
    /// What happened, told of the occurrence in `calls`.
    pub message: String,
    /// What usually mends it.
    pub remedy: &'static str,
    /// The ranks of all its occurrences.
    pub ranks: RankSet,
    /// How often it occurs.
    pub count: u64,
    /// The calls of one occurrence. Of many alike, only the first few are here.
    pub calls: Vec<Call>,
    /// How those calls relate.
    pub links: Vec<Link>,
    /// Calls that come close to being the missing partner, such as a send with another tag.
    pub near_misses: Vec<Call>,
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
    /// What was called.
    pub function: &'static str,
    /// What it was called with, in words. Ranks are those of `MPI_COMM_WORLD`.
    pub arguments: String,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Link {
    /// What relation.
    pub kind: LinkKind,
    /// The sender, or the call that waits.
    pub from: usize,
    /// The receiver, or the call that the awaited rank is in.
    pub to: usize,
}

/// How two calls relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkKind {
    /// They met in this run.
    Matched,
    /// They could have met.
    PossibleMatch,
    /// One cannot return while the other does not.
    WaitsFor,
}
