//! The MPI that the application uses: where it is, how it lays things out, and what we ask of it.

mod arguments;
mod arrays;
mod constants;
mod contents;
pub mod library;
mod parameters;
mod predefined;
mod queries;
mod signature;
mod status;
mod symbol;

use std::ffi::c_int;

pub use arguments::{Arguments, Frame, RawCall};
pub use arrays::{Array, SavedArray, SeenArray};
pub use constants::{AbiKind, Combiner, Constants};
pub use contents::{Contents, TypeQueries};
pub use parameters::{ArrayParameter, Elements, Parameter, is_null};
pub use predefined::{BasicType, Predefined, TypeClass, UNDEFINED};
pub use queries::Queries;
pub use signature::{KEY_WORDS, Role, Signature};
pub use status::Status;
pub use symbol::Symbol;
use trace_format::{CommRank, ErrorClass, Peer, ReduceOp, Tag, ThreadLevel};

/// An MPI handle, as the application or MPI gave it, with any garbage cut off. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(usize);

impl Handle {
    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0 as u64
    }

    /// A value that no handle has, for something of ours that belongs to this one.
    pub fn companion(self) -> Self {
        Self(!self.0)
    }

    #[cfg(test)]
    pub fn made_up(bits: usize) -> Self {
        Self(bits)
    }
}

/// An MPI whose ABI we know.
pub struct Abi {
    pub constants: Constants,
    pub predefined: Predefined,
    pub ask: Queries,
    pub types: TypeQueries,
    handle_bytes: usize,
    status_bytes: usize,
    status_ignore: usize,
}

impl Abi {
    fn new(constants: Constants, predefined: Predefined, ask: Queries, types: TypeQueries) -> Self {
        let (status_bytes, status_ignore) = (constants.kind.status_bytes(), constants.kind.status_ignore());
        Self {
            handle_bytes: constants.kind.handle_bytes(),
            status_bytes,
            status_ignore,
            constants,
            predefined,
            ask,
            types,
        }
    }

    #[inline(always)]
    fn has_wide_handles(&self) -> bool {
        self.handle_bytes == 8
    }

    pub fn peer(&self, rank: c_int) -> Peer {
        match rank {
            0.. => Peer::Rank(CommRank(rank as u32)),
            _ if rank == self.constants.any_source => Peer::Any,
            _ if rank == self.constants.proc_null => Peer::Null,
            _ if rank == self.constants.root => Peer::Root,
            _ => Peer::None,
        }
    }

    /// A tag. `MPI_ANY_TAG` is negative on every MPI, and other negative tags are refused.
    #[inline(always)]
    pub fn tag(&self, tag: c_int) -> Tag {
        Tag(tag.max(Tag::ANY.0))
    }

    pub fn reduction(&self, op: Handle) -> ReduceOp {
        let known = self.constants.reductions.iter().find(|(handle, _)| *handle == op);
        known.map_or(ReduceOp::User, |(_, op)| *op)
    }

    /// The thread level that MPI provides.
    pub fn thread_level(&self) -> Option<ThreadLevel> {
        use ThreadLevel::*;
        let (provided, levels) = (self.ask.thread_level(), [Single, Funneled, Serialized, Multiple]);
        Some(levels[self.constants.thread_levels.iter().position(|&level| level == provided)?])
    }

    pub fn error_class(&self, code: c_int) -> ErrorClass {
        let class = self.ask.error_class(code);
        let known = self.constants.errors.iter().find(|(number, _)| *number == class);
        known.map_or(ErrorClass::Other, |(_, class)| *class)
    }
}
