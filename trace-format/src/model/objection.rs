//! Calls that break a rule of the standard. Events keep too little of a call's arguments to tell, so the
//! tracer judges them before the real call, and notes what it objects to.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Function, SiteId, ThreadId, Ticks};

/// What is wrong with the calls of one function at one site. It stands for all that have the same flaw in
/// the same argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Objection {
    /// What was called. It may be of [`Family::Local`](crate::Family::Local), and so have no events.
    pub function: Function,
    /// From where.
    pub site: SiteId,
    /// By which thread.
    pub thread: ThreadId,
    /// When.
    pub at: Ticks,
    /// What MPI made of the call.
    pub answer: Answer,
    /// What is wrong.
    pub breach: Breach,
}

/// A rule that a call breaks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breach {
    /// How sure it is.
    pub gravity: Gravity,
    /// The argument at fault, unless the whole call is.
    pub culprit: Option<Culprit>,
    /// What is wrong with it.
    pub flaw: Flaw,
}

/// How sure a breach is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Gravity {
    /// It explains a failure of the call, and means nothing otherwise.
    Suspect,
    /// The standard does not provide for it, but some MPIs do on purpose.
    Unportable,
    /// The program is erroneous.
    Invalid,
}

/// What MPI made of a call. Of two that are given for one objection, the greater holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Answer {
    /// It had not returned. Only the calls that have no events are told of again once they have succeeded.
    Awaited,
    /// It succeeded.
    Accepted,
    /// It returned an error.
    Refused,
}

/// An argument, or one element of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    /// Its name in the standard.
    pub name: String,
    /// The element, if it is an array.
    pub index: Option<u64>,
    /// What it was.
    pub value: Given,
}

/// The value of an argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Given {
    /// A count, rank, tag or the like.
    Number(i64),
    /// A pointer, or a handle without a name.
    Bits(u64),
    /// One of MPI's constants.
    Named(String),
}

/// What is wrong with an argument or a call. Traces store the variant's position: add new ones at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Flaw {
    /// It must be at least this.
    Below(i64),
    /// It must be at most this.
    Above(i64),
    /// It is none of so many ranks.
    NoSuchRank(u32),
    /// It is above this value of `MPI_TAG_UB`.
    AboveTagLimit(u32),
    /// It is none of the constants that the call takes there, nor a sum of them where that is allowed.
    NoSuchConstant,
    /// An earlier element is the same.
    Repeated,
    /// The grid or graph has so many processes, and there are so many to fill it.
    OtherProcessCount(u64, u64),

    /// It points to nothing.
    NullPointer,
    /// It is `MPI_IN_PLACE`, which the call does not take there.
    MisplacedInPlace,
    /// It shares memory with the buffer of this name.
    Aliases(String),
    /// The count asks for so many bytes, and the stack frame that holds the buffer ends after so many.
    PastStackFrame(Bytes, Bytes),
    /// The count asks for so many bytes, and the process's memory ends before that.
    PastMemory(Bytes),

    /// It is the null handle.
    NullHandle,
    /// No handle of its kind has such bits.
    NotAHandle,
    /// No call that the tracer saw has made it.
    UnknownHandle,
    /// The call at this site has freed it.
    Freed(SiteId),
    /// It is predefined, and cannot be freed.
    Predefined,
    /// Only a predefined one will do.
    NotPredefined,
    /// The call takes no inter-communicator.
    Intercommunicator,
    /// The call takes only an inter-communicator.
    Intracommunicator,
    /// The communicator lacks the kind of topology that the call needs.
    NoTopology,
    /// The group has members that the communicator lacks.
    NotASubset,

    /// The datatype was never committed.
    Uncommitted,
    /// The datatype has entries that overlap, and data is received into it.
    OverlapsItself,
    /// The datatype has several basic types, where one is needed.
    MixedElements,
    /// The operation is not defined for the datatype of this name, or for a derived one.
    UnsuitedTo(Option<String>),
    /// The call does not take this operation or datatype.
    NotForThisCall,
    /// Its side of the call has so many bytes, and the side with the named count has so many.
    OtherSize(Bytes, String, Bytes),
    /// Its basic type has the first name, and that of the named argument has the last.
    OtherElements(String, String, String),

    /// The request has been completed or freed before.
    RequestEnded,
    /// The request is active already.
    RequestActive,
    /// The request is not a persistent one.
    NotPersistent,
    /// The request is that of a collective in progress, which can only be completed.
    CollectiveRequest,

    /// MPI has not been started.
    BeforeInit,
    /// MPI has been ended.
    AfterFinalize,
    /// MPI has been started before.
    SecondInit,

    /// The count asks for so many bytes, and the block from `malloc` has at most so many.
    PastAllocation(Bytes, Bytes),
    /// The count takes the buffer outside its variable.
    PastVariable {
        /// The bytes that it asks for.
        needed: Bytes,
        /// The variable's name.
        variable: String,
        /// How many of those bytes are the variable's.
        room: Bytes,
    },
    /// The datatype is not that of the buffer's variable.
    OtherVariableType {
        /// The name of its basic type.
        element: String,
        /// The variable's name.
        variable: String,
        /// The name of the variable's type.
        declared: String,
    },
    /// The block that it places overlaps the one with this index, and both are received.
    OverlapsBlock(u64),
    /// The message has so many bytes, and the buffer that is attached for such sends has so many.
    PastAttachedBuffer(Bytes, Bytes),
    /// The window's memory was on the stack of a function that has returned.
    FrameGone,
}

impl Flaw {
    /// Whether a buffer runs over the memory that the program has for it.
    pub fn is_overrun(&self) -> bool {
        matches!(
            self,
            Self::PastStackFrame(..)
                | Self::PastMemory(_)
                | Self::PastAllocation(..)
                | Self::PastVariable { .. }
        )
    }

    /// Whether the call came at a time at which MPI takes no such call.
    pub fn is_outside_mpi(&self) -> bool {
        matches!(self, Self::BeforeInit | Self::AfterFinalize | Self::SecondInit)
    }
}
