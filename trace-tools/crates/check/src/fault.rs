//! What happened in a finding, beyond what its calls show. "The first" and "the second" are of those calls.

use serde::{Deserialize, Serialize};
use trace_base::units::RankSet;
use trace_format::{Breach, Crash, ErrorClass, HandleKind, MemoryShortage, Nanos, ReduceOp, WorldRank};

use crate::arguments::{Amount, Party};
use crate::one_sided::OneSided;
use crate::threads::Threading;

/// The facts of one occurrence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// Ranks can never go on.
    Deadlock(Deadlock),
    /// So many ranks would wait for each other in a cycle, had MPI not buffered a send or let a collective go.
    HiddenCycle(usize),
    /// The first two calls should have been alike.
    Disagreement(Disagreement),
    /// The first two calls are the first collectives at which two ranks differ. The third is so many later.
    Drift(u64),
    /// The job has not finished, and no rule of MPI says why. The calls are where its ranks were, but for
    /// those of these ranks, which are only their last.
    EarlyEnd(EarlyEnd, RankSet),
    /// These members finished without joining the first call's collective.
    Absent(RankSet),
    /// What the first call sends does not fit what the second expects.
    Misfit([Amount; 2]),
    /// MPI told of a truncation whose send the trace lacks.
    TooLong,
    /// The call failed with this class of error.
    Returned(ErrorClass),
    /// The process ended inside the call, and the trace does not show why.
    EndedInside,
    /// The call breaks a rule.
    WrongCall(Box<WrongCall>),
    /// The second call failed for want of the handles that the first makes.
    Exhausted(Hoard),
    /// This rank exits with MPI still running, after the first call if it made any.
    Exited(WorldRank),
    /// This rank never receives the call's message.
    NeverReceivedBy(WorldRank),
    /// No message comes for the call.
    NeverSent,
    /// The call's request is never completed.
    NeverCompleted,
    /// So many handles that the call made are never freed.
    NeverFreed(HandleKind, u64),
    /// One-sided communication breaks a rule.
    OneSided(OneSided),
    /// Threads do.
    Threading(Threading),
    /// The second call's message is of the round after that of the first call's wildcard.
    NextRound,
    /// The buffers of the first two calls share memory, and MPI writes at least one.
    Overlap {
        /// Whether they are two buffers of one call.
        is_one_call: bool,
    },
    /// The data that the first call sends is another when the second completes it.
    Changed,
    /// The call is a wildcard that could have matched another message.
    Race {
        /// The sender that it matched.
        matched: WorldRank,
        /// The sender that it could have matched.
        rival: WorldRank,
    },
}

/// How a job has ended early.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EarlyEnd {
    /// A rank has crashed.
    Crash {
        /// Which.
        rank: WorldRank,
        /// How.
        crash: Crash,
        /// The library's function in which the fault lies, unless that is the first call's.
        callee: Option<String>,
        /// Whether the first call is the place of the fault.
        has_stack: bool,
    },
    /// This rank was killed while memory was short.
    OutOfMemory(WorldRank, MemoryShortage),
    /// The first call is `MPI_Abort`, with this code.
    Aborted(i32),
    /// This rank called `_exit` with this status.
    ExitedAtOnce(WorldRank, i32),
    /// These ranks died without a word, and not as those of a job that is ended from outside.
    Vanished(RankSet),
    /// It was ended while it made no progress.
    Standstill {
        /// For how long it had made no call.
        time: Nanos,
        /// The ranks that were not waiting in MPI.
        outside: RankSet,
    },
    /// It was ended in the call that starts MPI. These ranks have no trace.
    InStart(RankSet),
}

/// Why ranks can never go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deadlock {
    /// What they finally wait for.
    pub knot: Knot,
    /// Whether one of them waits in a wildcard.
    pub has_wildcard: bool,
    /// Whether one of them waits in a loop of failed polls.
    pub has_polls: bool,
    /// The further ranks that wait for them.
    pub held_up: RankSet,
}

/// What the ranks of a deadlock finally wait for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Knot {
    /// Each other, in a cycle of so many.
    Cycle(usize),
    /// A rank that has finished.
    Finished(WorldRank),
    /// A rank that is in `MPI_Finalize`.
    Finalizing(WorldRank),
    /// A rank that is dead.
    Dead {
        /// Which.
        rank: WorldRank,
        /// Its process id.
        pid: u32,
        /// Its host.
        host: String,
    },
}

/// What two members of a collective disagree on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Disagreement {
    /// Which collective it is.
    Function,
    /// Its root.
    Root([Party; 2]),
    /// Its reduction.
    Op([ReduceOp; 2]),
    /// What the first gives the second, and what the second expects. Either may be nothing.
    Data([Option<Amount>; 2]),
}

/// A call that breaks a rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WrongCall {
    /// Which rule, and by which argument.
    pub breach: Breach,
    /// What came of it.
    pub fate: Fate,
    /// Where its handle was freed, if that is the breach.
    pub freed_at: Option<String>,
}

/// What came of a wrong call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    /// MPI ended the process.
    Ended,
    /// The process crashed in it.
    Crashed,
    /// It returned an error.
    Returned,
    /// MPI did not refuse it.
    LetThrough,
}

/// The handles that a rank held when MPI ran out of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hoard {
    /// What the site with the most of them makes. Requests that are not persistent have no kind.
    pub kind: Option<HandleKind>,
    /// How many are from that site.
    pub count: u64,
    /// How many there are in all.
    pub in_all: u64,
}

impl Fault {
    /// The standard's name for the argument at fault, where there is one.
    pub fn argument(&self) -> Option<&str> {
        match self {
            Self::WrongCall(wrong) => Some(&wrong.breach.culprit.as_ref()?.name),
            Self::Returned(ErrorClass::Count) => Some("count"),
            Self::Returned(ErrorClass::Type) => Some("datatype"),
            Self::Returned(ErrorClass::Tag) => Some("tag"),
            Self::Returned(ErrorClass::Comm) => Some("comm"),
            Self::Returned(ErrorClass::Request) => Some("request"),
            Self::Returned(ErrorClass::Root) => Some("root"),
            Self::Returned(ErrorClass::Group) => Some("group"),
            Self::Returned(ErrorClass::Op) => Some("op"),
            _ => None,
        }
    }
}

/// The one argument that keeps a send and a receive apart, with the likeliest slip first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mismatch {
    /// The tag.
    Tag,
    /// The communicator.
    Communicator,
    /// The receive's source.
    Source,
}
