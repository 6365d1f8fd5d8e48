//! The kinds of finding.

use serde::{Deserialize, Serialize};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The program breaks a rule of MPI.
    Error,
    /// It is not certainly wrong, and may fail on another MPI, in a longer run or with other input.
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
    ($($kind:ident $name:literal $severity:ident $doc:literal)*) => {
        /// A kind of finding. They sort by what to look at first. Two of different severity may share a name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Kind { $(#[doc = $doc] #[serde(rename(serialize = $name))] $kind,)* }

        impl Kind {
            /// Its name in JSON.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }

            /// How much it matters.
            pub fn severity(self) -> Severity {
                match self { $(Self::$kind => Severity::$severity,)* }
            }
        }
    };
}

kinds! {
    Deadlock "deadlock" Error "Ranks wait for each other, or for one that is gone."
    CollectiveMismatch "collective_mismatch" Error "The members of a collective disagree."
    Truncation "truncation" Error "A message is longer than its receive has room for."
    FailedCall "failed_call" Error "MPI refused a call."
    OutsideMpi "outside_mpi" Error "A call comes before `MPI_Init` or after `MPI_Finalize`."
    HandlesExhausted "handles_exhausted" Error "MPI ran out of handles that the program does not free."
    RequestMisuse "request_misuse" Error "A request is waited for twice, or started while it is active."
    InvalidArgument "invalid_argument" Error "An argument is invalid, though this MPI let it through."
    Crash "crash" Error "A signal that reports a fault ended a rank."
    OutOfMemory "out_of_memory" Error "A rank was killed while memory was running out."
    UnexplainedEnd "unexplained_end" Error "The job did not finish, and nothing else says why."
    ThreadLevel "thread_level" Error "Threads call MPI in a way that their level or a collective forbids."
    RmaEpoch "rma_epoch" Error "A window's epochs are missing, unbalanced or wrongly asserted."
    RmaBounds "rma_bounds" Error "An access lies outside its target's window."
    RmaRace "rma_race" Error "Accesses to the same memory conflict, and nothing orders them."
    BufferOverlap "buffer_overlap" Error "MPI writes a buffer that another operation is using."
    BufferChanged "buffer_changed" Error "Outgoing data changes before its operation is complete."
    RoundRace "round_race" Error "A sparse exchange takes a message of its next round."
    BufferingDeadlock "buffering_deadlock" Error "Only the buffering of a send prevented a deadlock."
    TypeMismatch "type_mismatch" Error "The two sides have different type signatures."
    MissingFinalize "missing_finalize" Error "A rank exits without ending MPI."
    UnmatchedSend "unmatched_send" Error "A message is never received."
    UnmatchedReceive "unmatched_receive" Error "A receive never gets a message."
    RequestLeak "request_leak" Error "A request is never completed."
    Aborted "aborted" Warning "The program gave up with `MPI_Abort`, and nothing else says why."
    PollingStandstill "polling_standstill" Warning "Ranks of a running job poll for what cannot come."
    SynchronisationDeadlock "synchronisation_deadlock" Warning "A collective that synchronised would deadlock."
    PossibleRoundRace "round_race" Warning "A sparse exchange could have taken a message of its next round."
    AnswerOverlap "buffer_overlap" Warning "A send uses the buffer of a receive whose message had not been sent yet."
    UnportableArgument "unportable_argument" Warning "This MPI takes an argument that the standard does not provide for."
    CommunicatorLeak "communicator_leak" Warning "A communicator is never freed."
    WindowLeak "window_leak" Warning "A window is never freed."
    FileLeak "file_leak" Warning "A file is never closed."
    DatatypeLeak "datatype_leak" Warning "A datatype is never freed."
    PersistentRequestLeak "persistent_request_leak" Warning "A persistent request is never freed."
    GroupLeak "group_leak" Warning "A group is never freed."
    OpLeak "op_leak" Warning "An operation is never freed."
    InfoLeak "info_leak" Warning "An info object is never freed."
    ErrhandlerLeak "errhandler_leak" Warning "An error handler is never freed."
    KeyvalLeak "keyval_leak" Warning "An attribute key is never freed."
    SessionLeak "session_leak" Warning "A session is never ended."
    RuntimeLeftover "runtime_leftover" Note "A runtime shuts MPI down with a send or receive of its own unmatched."
    PossibleRmaRace "rma_race" Note "Accesses to the same memory conflict, unless the program orders them itself."
    ReturnedError "returned_error" Note "A call returned an error that a program may expect."
    WildcardRace "wildcard_race" Note "A wildcard could have matched another sender."
}

impl Kind {
    /// Whether it may be why a job has not finished. A deadlock that buffering hid is over, and a leak shows
    /// only at a rank's regular end.
    pub(crate) fn may_end_a_job(self) -> bool {
        self.severity() == Severity::Error && self != Self::BufferingDeadlock && !self.is_leak()
    }

    /// Whether it is about something that is made and never ended.
    pub fn is_leak(self) -> bool {
        self.name().ends_with("_leak")
    }
}
