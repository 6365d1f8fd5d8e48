//! Reads an `MPI_Status`, and gives MPI one where the application ignores it.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

use trace_format::{Bytes, CommId, DatatypeId, Message, Peer, Tag};

use super::arguments::FIRST_ADDRESS;
use super::{Abi, AbiKind, Arguments, Role};
use crate::sys::rarely;

/// Room for a status of any ABI.
type Room = MaybeUninit<[u64; 4]>;

/// So many statuses of ours are on the stack, and more on the heap.
const ON_STACK: usize = 16;

/// A status that MPI has filled in.
#[derive(Clone, Copy)]
pub struct Status<'a> {
    abi: &'static Abi,
    at: usize,
    call: PhantomData<&'a ()>,
}

/// Room for so many statuses, unless memory has run out.
#[cold]
fn on_heap(count: usize) -> Option<Box<[Room]>> {
    let mut room = Vec::new();
    room.try_reserve_exact(count).ok()?;
    room.resize(count, Room::uninit());
    Some(room.into())
}

impl<'a> Arguments<'a> {
    #[inline(always)]
    fn status_role(self) -> (Role, usize) {
        if self.has(Role::Statuses) { (Role::Statuses, self.length()) } else { (Role::Status, 1) }
    }

    /// Runs `work` with statuses of ours in the place of `MPI_STATUS_IGNORE` or `MPI_STATUSES_IGNORE`.
    #[inline(always)]
    pub fn with_statuses<T>(self, work: impl FnOnce() -> T) -> T {
        let (role, count) = self.status_role();
        let is_ignored = self.has(role) && self.raw.word(role) == self.abi.status_ignore;
        // If an exception leaves the call, nothing reads its statuses any more, and `many` is only leaked.
        let (mut few, mut many) = ([Room::uninit(); ON_STACK], ManuallyDrop::new(None));
        if is_ignored && count <= ON_STACK {
            self.raw.replace(role, few.as_mut_ptr() as usize);
        } else if is_ignored {
            *many = on_heap(count);
            if let Some(room) = &mut *many {
                self.raw.replace(role, room.as_mut_ptr() as usize);
            }
        }
        let result = work();
        if is_ignored {
            self.raw.replace(role, self.abi.status_ignore);
        }
        drop(ManuallyDrop::into_inner(many));
        result
    }

    /// One of the call's statuses, once it has returned. If it has no such, this is all zeros.
    #[inline(always)]
    pub fn status_at(self, index: usize) -> Status<'a> {
        static BLANK: [u64; 4] = [0; _];
        let (role, count) = self.status_role();
        let array = self.raw.word(role);
        if array < FIRST_ADDRESS || index >= count {
            rarely();
            return Status { abi: self.abi, at: BLANK.as_ptr() as usize, call: PhantomData };
        }
        Status { abi: self.abi, at: array + index * self.abi.status_bytes, call: PhantomData }
    }

    /// The call's only status.
    #[inline(always)]
    pub fn status(self) -> Status<'a> {
        self.status_at(0)
    }
}

impl Status<'_> {
    /// The `int` at `index` of the structure.
    #[inline(always)]
    fn int(self, index: usize) -> c_int {
        // SAFETY: the callers stay within a status of this ABI.
        unsafe { (self.at as *const c_int).add(index).read_unaligned() }
    }

    /// `MPI_SOURCE`, `MPI_TAG`, and the size of the message.
    #[inline(always)]
    pub fn envelope(self) -> (c_int, Tag, Bytes) {
        let half = |index| u64::from(self.int(index) as u32);
        let with_size = |kind: AbiKind, size| {
            (self.int(kind.status_fields()), Tag(self.int(kind.status_fields() + 1)), Bytes(size))
        };
        match self.abi.constants.kind {
            AbiKind::OpenMpi => with_size(AbiKind::OpenMpi, half(4) | half(5) << 32),
            // The lowest bit of the upper half says whether it was cancelled.
            AbiKind::Mpich => with_size(AbiKind::Mpich, half(0) | half(1) >> 1 << 32),
            AbiKind::Standard => {
                with_size(AbiKind::Standard, self.abi.ask.elements(self.at, self.abi.constants.byte))
            }
        }
    }

    pub fn bytes(self) -> Bytes {
        self.envelope().2
    }

    /// Set only by calls that return `MPI_ERR_IN_STATUS`.
    pub fn error(self) -> c_int {
        self.int(self.abi.constants.kind.status_fields() + 2)
    }

    pub fn cancelled(self) -> bool {
        self.abi.ask.cancelled(self.at)
    }

    /// The message that a receive or probe on `comm` got.
    pub fn message(self, comm: CommId) -> Message {
        let (source, tag, bytes) = self.envelope();
        match self.abi.peer(source) {
            peer @ Peer::Rank(_) => Message { comm, peer, tag, bytes, datatype: DatatypeId::NONE },
            Peer::Null => Message { peer: Peer::Null, ..Message::on(comm) },
            _ => Message::on(comm),
        }
    }
}
