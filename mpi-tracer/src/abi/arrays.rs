//! The arrays among a call's arguments, as far as they are significant on this rank.

use std::ffi::c_int;
use std::marker::PhantomData;

use super::arguments::{FIRST_ADDRESS, read_word};
use super::{Arguments, Handle, Role};

/// An array of counts, handles or indices in the application's memory.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    start: usize,
    length: usize,
    /// The bytes of an element: 4 or 8.
    width: usize,
    call: PhantomData<&'a ()>,
}

/// A copy of one, from an earlier call or from before the real one.
#[derive(Default)]
pub struct SavedArray {
    bytes: Vec<u8>,
    length: usize,
    width: usize,
}

/// An array that a call was described from, with the arguments that its length follows from.
pub struct SeenArray {
    role: Role,
    extent: Extent,
    copy: SavedArray,
}

/// The communicator, the root, and whether the call is in place.
type Extent = (Handle, c_int, bool);

impl<'a> Arguments<'a> {
    #[inline(always)]
    fn array_of(self, role: Role, length: usize) -> Array<'a> {
        use Role::*;
        let width = match role {
            Datatypes | ReceiveTypes | OutTypes | InTypes | MemberTypes | Requests => self.abi.handle_bytes,
            _ if role != Indices && self.signature().is_large => 8,
            _ => 4,
        };
        Array::at(self.raw.word(role), length, width)
    }

    /// How many requests the call has.
    #[inline(always)]
    pub fn length(self) -> usize {
        if self.has(Role::Length) { self.int(Role::Length).max(0) as usize } else { 1 }
    }

    /// Those requests.
    #[inline(always)]
    pub fn requests(self) -> Array<'a> {
        match self.raw.slot_of(Role::Request) {
            Some(start) => Array { start, length: 1, width: self.abi.handle_bytes, call: PhantomData },
            None => self.array_of(Role::Requests, self.length()),
        }
    }

    /// How many statuses a wait or test of so many `requests` has filled in.
    #[inline(always)]
    pub fn ended(self, requests: usize) -> usize {
        if self.has(Role::Indices) {
            (self.int_at(Role::Ended).unwrap_or(0).max(0) as usize).min(requests)
        } else if self.has(Role::Index) {
            1
        } else {
            requests
        }
    }

    /// The place of the request that one of those is about. `MPI_UNDEFINED` is past the end of any array.
    #[inline(always)]
    pub fn ended_position(self, status: usize) -> usize {
        if self.has(Role::Indices) {
            self.array_of(Role::Indices, self.ended(self.length()))
                .number(status)
                .map_or(usize::MAX, |it| it as usize)
        } else if self.has(Role::Index) {
            self.int_at(Role::Index).unwrap_or(-1) as usize
        } else {
            status
        }
    }

    /// Any array. MPI is asked for its length, so the call's communicator must be a valid one.
    pub fn array(self, role: Role) -> Array<'a> {
        use Role::*;
        let (ask, comm) = (&self.abi.ask, self.handle(Comm));
        let degrees = || ask.neighbours(comm, self.abi.constants.topologies).map(|ranks| ranks.len());
        let length = match role {
            Requests => return self.requests(),
            MemberCounts | MemberTypes => self.count(Count).max(0) as usize,
            Counts | Datatypes if self.is_in_place() => 0,
            Counts | Datatypes | ReceiveCounts | ReceiveTypes if self.has(Root) && !self.is_root() => 0,
            Counts | Datatypes | ReceiveCounts | ReceiveTypes => ask.peers(comm),
            LocalCounts => ask.size(comm),
            InCounts | InTypes => degrees()[0],
            OutCounts | OutTypes => degrees()[1],
            _ => 0,
        };
        self.array_of(role, length)
    }

    /// The displacements of a collective's blocks, which are the argument after their `counts`.
    pub fn displacements(self, counts: Role) -> Array<'a> {
        let start = self.signature().place(counts).map_or(0, |place| self.raw.word_at(place + 1));
        let are_addresses = self.signature().is_large || self.has(Role::OutTypes);
        let length = if start < FIRST_ADDRESS { 0 } else { self.array(counts).len() };
        Array { start, length, width: if are_addresses { 8 } else { 4 }, call: PhantomData }
    }

    fn is_root(self) -> bool {
        let (ask, comm) = (&self.abi.ask, self.handle(Role::Comm));
        self.int(Role::Root) == if ask.is_inter(comm) { self.abi.constants.root } else { ask.rank(comm) }
    }

    #[inline(always)]
    fn extent(self) -> Extent {
        (self.handle(Role::Comm), self.int(Role::Root), self.has(Role::SendBuffer) && self.is_in_place())
    }

    /// An [`array`](Self::array), and a copy of it to compare later calls with.
    pub fn see(self, role: Role) -> (Array<'a>, SeenArray) {
        let (array, mut copy) = (self.array(role), SavedArray::default());
        copy.save(array);
        (array, SeenArray { role, extent: self.extent(), copy })
    }

    /// Whether this call has the same array as an earlier one of its function. The communicator of that
    /// must not have been freed since.
    #[inline(always)]
    pub fn repeats(self, seen: &SeenArray) -> bool {
        if self.has(Role::Requests) {
            let (now, before) = (self.requests(), seen.as_array());
            return now.len() == before.len() && now.begins_with(before);
        }
        self.extent() == seen.extent && self.array_of(seen.role, seen.copy.len()).bytes() == seen.copy.bytes
    }
}

impl<'a> Array<'a> {
    /// The array that an argument points to. It is empty if that is null.
    #[inline(always)]
    pub(super) fn at(start: usize, length: usize, width: usize) -> Self {
        Self { start, length: if start < FIRST_ADDRESS { 0 } else { length }, width, call: PhantomData }
    }

    /// Handles of our own, as an array.
    #[inline(always)]
    pub fn of_handles(handles: &'a [Handle]) -> Self {
        Self { start: handles.as_ptr() as usize, length: handles.len(), width: 8, call: PhantomData }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.length
    }

    /// Where an element is kept.
    #[inline(always)]
    pub fn address(self, index: usize) -> usize {
        self.start.wrapping_add(index.wrapping_mul(self.width))
    }

    #[inline(always)]
    fn word(self, index: usize) -> Option<usize> {
        // SAFETY: the array has so many elements, of this width.
        (index < self.length).then(|| unsafe { read_word(self.address(index), self.width == 8) })
    }

    /// An element of an array of handles. Past the end it is one that nothing has.
    #[inline(always)]
    pub fn handle(self, index: usize) -> Handle {
        Handle(self.word(index).unwrap_or(0))
    }

    /// Whether its first elements are `other`'s.
    #[inline(always)]
    pub fn begins_with(self, other: Array<'_>) -> bool {
        if self.length < other.length || self.width != other.width {
            return false;
        }
        for index in 0..other.length {
            if self.word(index) != other.word(index) {
                return false;
            }
        }
        true
    }

    /// Copies out an array of handles, as far as they fit.
    #[inline(always)]
    pub fn copy_handles(self, copy: &mut [Handle]) {
        for (index, handle) in copy.iter_mut().enumerate().take(self.length) {
            *handle = self.handle(index);
        }
    }

    /// An element of an array of counts or indices, unless it is negative.
    #[inline(always)]
    pub fn number(self, index: usize) -> Option<u64> {
        u64::try_from(self.signed(index)?).ok()
    }

    /// An element of an array of numbers.
    #[inline(always)]
    pub fn signed(self, index: usize) -> Option<i64> {
        let word = self.word(index)?;
        Some(if self.width == 8 { word as i64 } else { (word as c_int).into() })
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        match self.length {
            0 => &[],
            // SAFETY: the array has so many elements, and MPI is not at work on it while this is borrowed.
            length => unsafe { std::slice::from_raw_parts(self.start as *const u8, length * self.width) },
        }
    }
}

impl SavedArray {
    /// Makes this a copy of `array`.
    pub fn save(&mut self, array: Array<'_>) {
        self.bytes.clear();
        self.bytes.extend_from_slice(array.bytes());
        (self.length, self.width) = (array.length, array.width);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn as_array(&self) -> Array<'_> {
        Array {
            start: self.bytes.as_ptr() as usize,
            length: self.len(),
            width: self.width,
            call: PhantomData,
        }
    }
}

impl SeenArray {
    #[inline(always)]
    pub fn as_array(&self) -> Array<'_> {
        self.copy.as_array()
    }
}
