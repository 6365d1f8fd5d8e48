//! Reads an `MPI_Status`.

use std::ffi::c_int;

use trace_format::{Bytes, CommId, CommRank, DatatypeId, Envelope, Message, Peer, Tag};

use super::{Abi, Arg, Flavour};

/// A status that MPI has filled in.
#[derive(Clone, Copy)]
pub struct Status<'a> {
    abi: &'a Abi,
    flavour: Flavour,
    at: Arg,
}

impl Abi {
    /// The status at `index` of an array. A call that fails may have had none, and this is then all zeros.
    #[inline(always)]
    pub fn status(&self, array: Arg, index: usize) -> Status<'_> {
        static BLANK: [u64; 4] = [0; _];
        let (array, index) =
            if array.is_pointer() { (array, index) } else { (Arg(BLANK.as_ptr() as usize), 0) };
        self.status_of(self.constants.flavour, array, index)
    }

    /// The same after a call that has succeeded, for code that is compiled for this ABI's flavour.
    #[inline(always)]
    pub fn status_of(&self, flavour: Flavour, array: Arg, index: usize) -> Status<'_> {
        Status { abi: self, flavour, at: Arg(array.0 + index * flavour.status_bytes()) }
    }
}

impl Status<'_> {
    #[inline(always)]
    fn field(self, index: usize) -> c_int {
        self.at.result(self.flavour.status_fields() + index)
    }

    #[inline(always)]
    pub fn source(self) -> c_int {
        self.field(0)
    }

    /// The tag and size of a message that came into less than 4 GiB.
    #[inline(always)]
    pub fn envelope(self) -> Envelope {
        Envelope::new(Tag(self.field(1)), self.bytes().0 as u32)
    }

    /// Set only by calls that return `MPI_ERR_IN_STATUS`.
    pub fn error(self) -> c_int {
        self.field(2)
    }

    #[inline(always)]
    pub fn bytes(self) -> Bytes {
        let half = |index| u64::from(self.at.result::<u32>(index));
        Bytes(match self.flavour {
            Flavour::OpenMpi => self.at.result(2),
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
        let (peer, tag) = (Peer::Rank(CommRank(self.source() as u32)), Tag(self.field(1)));
        Message { comm, peer, tag, bytes: self.bytes(), datatype: DatatypeId::NONE }
    }

    /// The message that a receive or probe on `comm` got.
    #[inline(always)]
    pub fn message(self, comm: CommId) -> Message {
        match self.abi.peer(self.source()) {
            Peer::Rank(_) => self.received(comm),
            Peer::Null => Message { peer: Peer::Null, ..Message::on(comm) },
            _ => Message::on(comm),
        }
    }
}
