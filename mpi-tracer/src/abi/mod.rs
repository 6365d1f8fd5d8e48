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
use trace_format::{CommRank, Envelope, ErrorClass, Peer, ReduceOp, Tag};

/// An MPI whose ABI we know.
pub struct Abi {
    pub constants: Constants,
    pub ask: Queries,
}

impl Flavour {
    /// A handle passed by value. Where handles are `int`s, the rest of the register is garbage.
    #[inline(always)]
    pub fn handle(self, arg: Arg) -> Handle {
        Handle(if self.handle_bytes() == 4 { arg.0 as u32 as usize } else { arg.0 })
    }

    /// The handle at `index` of an array that is known to be one.
    #[inline(always)]
    pub fn handle_result(self, array: Arg, index: usize) -> Handle {
        Handle(if self.handle_bytes() == 4 {
            array.result::<u32>(index) as usize
        } else {
            array.result(index)
        })
    }

    /// The envelope of a call with this tag, as [`Abi::tag`] reads it if MPI accepts the call.
    #[inline(always)]
    pub fn envelope(self, tag: c_int, bytes: u32) -> Envelope {
        // Only the standard ABI's `MPI_ANY_TAG` is not ours.
        Envelope::new(Tag(if self == Self::Standard { tag.max(Tag::ANY.0) } else { tag }), bytes)
    }
}

impl Abi {
    /// See [`Flavour::handle`].
    #[inline(always)]
    pub fn handle(&self, arg: Arg) -> Handle {
        self.constants.flavour.handle(arg)
    }

    /// The handle at `index` of an array, or the one behind a pointer.
    #[inline(always)]
    pub fn handle_at(&self, array: Arg, index: usize) -> Option<Handle> {
        array.is_pointer().then(|| self.constants.flavour.handle_result(array, index))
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
