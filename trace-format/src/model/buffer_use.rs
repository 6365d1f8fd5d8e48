//! Where the buffers of a call lie among the program's variables. The tracer notes the place, and a reader that has
//! the debug information finds the variable's size and type.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Culprit, Function, ModuleId, SiteId, ThreadId, Ticks};

/// One buffer on the stack or in static memory, as the first call from a site has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BufferUse {
    /// What was called.
    pub function: Function,
    /// From where.
    pub site: SiteId,
    /// By which thread.
    pub thread: ThreadId,
    /// When.
    pub at: Ticks,
    /// The module whose variable it may be.
    pub module: ModuleId,
    /// Where the buffer begins.
    pub storage: Storage,
    /// From the first byte of its data to the last, counted from there.
    pub data: Range<i64>,
    /// A variable is meant to hold all the data only if it holds these bytes. They are the first item of a
    /// datatype that may span several variables, and otherwise none.
    pub premise: Range<i64>,
    /// The argument that says how much data there is.
    pub count: Culprit,
    /// The argument that says what the data is, if that is all of one basic type of more than a byte.
    pub datatype: Option<(Culprit, Scalar)>,
}

impl BufferUse {
    /// Only so many of a job's ranks note their buffers, so that a huge run does not hold the same many times.
    pub const RANKS: u32 = 64;
}

/// A place in a module's variables. Addresses are as the module's own symbols and DWARF count them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Storage {
    /// In a frame of the calling thread.
    Stack {
        /// The return address in the frame's function.
        return_address: u64,
        /// The distance from DWARF's canonical frame address, which is the stack pointer of that function's caller.
        from_frame_address: i64,
        /// The distance from the frame pointer, if that points into the frame.
        from_frame_pointer: Option<i64>,
    },
    /// At this address.
    Static(u64),
}

/// A basic datatype, or the like type of a programming language.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scalar {
    /// Its name, such as `MPI_INT` or `unsigned int`.
    pub name: String,
    /// What its bits mean.
    pub encoding: ScalarEncoding,
    /// Its size.
    pub size: Bytes,
}

/// What the bits of a [`Scalar`] mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum ScalarEncoding {
    Signed,
    Unsigned,
    /// An integer that may be taken for either: an address, a size or an enumeration.
    Integer,
    Logical,
    Real,
    Complex,
}
