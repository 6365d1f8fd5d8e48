//! The calls that the [lane](super::lane) has recorded twice in the open segment, by their raw arguments.
//!
//! A loop makes the same few calls again and again. One that is found here needs no look at its
//! handles, and its shape is neither built nor hashed: the event is a number that is already known.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;

use trace_format::ring::{Numbered, Reference};

use super::lane::{Entry, lane};
use crate::abi::Arg;
use crate::handles::Fresh;

/// The most requests of a wait that is remembered.
pub const AWAITED: usize = 8;
/// Two calls with the same place keep each other out, so the tables are large. Untouched pages cost nothing.
const TRANSFER_BITS: u32 = 12;
const WAIT_BITS: u32 = 11;

/// A send or receive that starts a request.
#[repr(C, align(64))]
pub struct Transfer {
    entry: Entry,
    stamp: u64,
    datatype: Arg,
    comm: Arg,
    count: c_int,
    peer: c_int,
    tag: c_int,
    pub shape: Numbered,
    pub entered: Reference,
    /// The last request that it was remembered with. The next differ in address, handle and number.
    pub fresh: Fresh,
}

/// A wait that completes all its requests.
#[repr(C, align(64))]
pub struct Wait {
    head: u64,
    stamp: u64,
    active: usize,
    pub shape: Numbered,
    /// These two are set once it has come a second time.
    pub entry: Entry,
    pub entered: Reference,
    /// Each request's key, and for a receive what came.
    pub requests: [(u64, [u64; 2]); AWAITED],
}

struct Tables(UnsafeCell<MaybeUninit<([Transfer; 1 << TRANSFER_BITS], [Wait; 1 << WAIT_BITS])>>);

// SAFETY: only the lane's owner touches them.
unsafe impl Sync for Tables {}

/// No stamp is zero, so these start empty.
static TABLES: Tables = Tables(UnsafeCell::new(MaybeUninit::zeroed()));

impl Transfer {
    /// The only place where a call with these arguments can be.
    #[inline(always)]
    pub fn place(entry: Entry, [_, count, _, peer, tag, ..]: [Arg; 7]) -> &'static mut Self {
        let mixed = (entry.address as u32)
            .wrapping_add((tag.0 as u32).wrapping_mul(0x2C1B_3C6D))
            .wrapping_add((peer.0 as u32).wrapping_mul(0x297A_2D39))
            .wrapping_add((count.0 as u32).wrapping_mul(0x0100_0193));
        let index = mixed.wrapping_mul(0x9E37_79B9) >> (u32::BITS - TRANSFER_BITS);
        // SAFETY: all zeros is a valid entry, and no two references are in use at once.
        unsafe { &mut (*TABLES.0.get()).assume_init_mut().0[index as usize] }
    }

    #[inline(always)]
    pub fn is(&self, entry: Entry, [_, count, datatype, peer, tag, comm, _]: [Arg; 7]) -> bool {
        self.tag == tag.int()
            && self.entry == entry
            && self.count == count.int()
            && self.datatype == datatype
            && self.peer == peer.int()
            && self.comm == comm
            && self.stamp == lane().stamp()
    }

    /// Makes this the entry of a call. The caller fills in the public fields.
    #[inline(always)]
    pub fn claim(&mut self, entry: Entry, [_, count, datatype, peer, tag, comm, _]: [Arg; 7]) {
        (self.entry, self.stamp, self.datatype, self.comm) = (entry, lane().stamp(), datatype, comm);
        (self.count, self.peer, self.tag) = (count.int(), peer.int(), tag.int());
    }

    /// The call's arguments.
    #[inline(always)]
    pub fn args(&self, buffer: Arg, request: Arg) -> [Arg; 7] {
        let int = |int: c_int| Arg(int as u32 as usize);
        [buffer, int(self.count), self.datatype, int(self.peer), int(self.tag), self.comm, request]
    }
}

impl Wait {
    /// A key has room for requests that are less far back than this.
    pub const FURTHEST: u64 = 1 << 24;

    /// All that a request adds to a wait's shapes: its origin, how far back it is, and in the lowest
    /// byte its place in the array.
    #[inline(always)]
    pub fn key(request: &Fresh, back: u64, position: usize) -> u64 {
        u64::from(request.origin) << 32 | back << 8 | position as u64
    }

    #[inline(always)]
    pub fn sum(sum: u64, key: u64) -> u64 {
        sum.rotate_left(7).wrapping_add(key)
    }

    /// The only place where a wait can be, given the sum of its requests' keys.
    #[inline(always)]
    pub fn place(entry: Entry, keys: u64) -> &'static mut Self {
        let index =
            (entry.address as u64 ^ keys).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - WAIT_BITS);
        // SAFETY: as for a transfer.
        unsafe { &mut (*TABLES.0.get()).assume_init_mut().1[index as usize] }
    }

    /// Whether this is a wait from the same site for as many requests. The caller compares those.
    #[inline(always)]
    pub fn is(&self, head: u64, active: usize) -> bool {
        self.head == head && self.is_current(active)
    }

    #[inline(always)]
    pub fn is_current(&self, active: usize) -> bool {
        self.active == active && self.stamp == lane().stamp()
    }

    /// Makes this the entry of a wait. The caller fills in the public fields.
    #[inline(always)]
    pub fn claim(&mut self, head: u64, active: usize) {
        (self.head, self.active, self.stamp, self.entry) = (head, active, lane().stamp(), Entry::default());
    }
}
