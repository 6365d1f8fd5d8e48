//! The MPI that the application uses: where it is, how it lays things out, and what we ask of it.

mod arg;
mod constants;
pub mod library;
mod missing;
mod queries;
mod status;

use std::ffi::c_int;

pub use arg::{Arg, Handle};
pub use constants::{Constants, Flavour};
pub use queries::{Group, Queries};
pub use status::Status;
use trace_format::{CommRank, ErrorClass, Peer, ReduceOp, Tag};

/// An MPI whose ABI we know.
pub struct Abi {
    pub constants: Constants,
    pub ask: Queries,
}

impl Flavour {
    #[inline(always)]
    pub fn handle_bytes(self) -> usize {
        if self == Self::Mpich { 4 } else { 8 }
    }

    #[inline(always)]
    pub fn handle_at(self, array: Arg, index: usize) -> Option<Handle> {
        if self == Self::Mpich {
            array.read::<u32>(index).map(|handle| Handle(handle as usize))
        } else {
            array.read(index).map(Handle)
        }
    }
}

impl Abi {
    /// A handle passed by value. Where handles are `int`s, the rest of the register is garbage.
    #[inline(always)]
    pub fn handle(&self, arg: Arg) -> Handle {
        Handle(arg.0 & self.constants.handle_mask)
    }

    /// The handle at `index` of an array, or the one behind a pointer.
    #[inline(always)]
    pub fn handle_at(&self, array: Arg, index: usize) -> Option<Handle> {
        self.constants.flavour.handle_at(array, index)
    }

    #[inline(always)]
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

    pub fn reduction(&self, op: Arg) -> ReduceOp {
        let known = self.constants.reductions.iter().find(|(handle, _)| *handle == self.handle(op));
        known.map_or(ReduceOp::User, |(_, op)| *op)
    }

    pub fn error_class(&self, code: c_int) -> ErrorClass {
        let class = self.ask.error_class(code);
        self.constants
            .errors
            .iter()
            .find(|(number, _)| *number == class)
            .map_or(ErrorClass::Other, |(_, class)| *class)
    }
}
