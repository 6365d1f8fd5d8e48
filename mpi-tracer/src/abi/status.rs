//! Reads an `MPI_Status`.

use std::ffi::c_int;

use trace_format::{Bytes, CommId, CommRank, DatatypeId, Message, Peer, Tag};

use super::{Abi, Arg, Flavour};

/// A status that MPI has filled in.
#[derive(Clone, Copy)]
pub struct Status<'a> {
    abi: &'a Abi,
    flavour: Flavour,
    at: Arg,
}

impl Abi {
    /// The status at `index` of an array.
    #[inline(always)]
    pub fn status(&self, array: Arg, index: usize) -> Status<'_> {
        self.status_of(self.constants.flavour, array, index)
    }

    /// The same, for code that is compiled for this ABI's flavour.
    #[inline(always)]
    pub fn status_of(&self, flavour: Flavour, array: Arg, index: usize) -> Status<'_> {
        Status { abi: self, flavour, at: Arg(array.0 + index * self.constants.status_bytes) }
    }
}

impl Status<'_> {
    #[inline(always)]
    fn field(self, index: usize) -> c_int {
        self.at.read(self.abi.constants.status_fields + index).unwrap_or(0)
    }

    /// Set only by calls that return `MPI_ERR_IN_STATUS`.
    pub fn error(self) -> c_int {
        self.field(2)
    }

    #[inline(always)]
    pub fn bytes(self) -> Bytes {
        let half = |index| u64::from(self.at.read::<u32>(index).unwrap_or(0));
        Bytes(match self.flavour {
            Flavour::OpenMpi => self.at.read(2).unwrap_or(0),
            // The lowest bit of the upper half says whether it was cancelled.
            Flavour::Mpich => half(0) | half(1) >> 1 << 32,
            Flavour::Standard => self.abi.ask.elements(self.at, self.abi.constants.byte),
        })
    }

    pub fn cancelled(self) -> bool {
        self.abi.ask.cancelled(self.at)
    }

    /// The message of a receive that came from a rank.
    #[inline(always)]
    pub fn received(self, comm: CommId) -> Message {
        let (peer, tag) = (Peer::Rank(CommRank(self.field(0) as u32)), Tag(self.field(1)));
        Message { comm, peer, tag, bytes: self.bytes(), datatype: DatatypeId::NONE }
    }

    /// The message that a receive or probe on `comm` got.
    #[inline(always)]
    pub fn message(self, comm: CommId) -> Message {
        match self.abi.peer(self.field(0)) {
            Peer::Rank(_) => self.received(comm),
            Peer::Null => Message { peer: Peer::Null, ..Message::on(comm) },
            _ => Message::on(comm),
        }
    }
}
