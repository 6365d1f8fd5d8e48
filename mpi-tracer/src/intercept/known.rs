//! The calls that the [lane](super::lane) has a template for, by their raw arguments.
//!
//! A loop makes the same few calls again and again, at most with other tags and sizes. One that is
//! found here needs no look at its handles, and no shape is built for it.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;

use trace_format::ring::{GOLDEN, MAX_ENVELOPES, Reference, Template};

use super::lane::lane;
use crate::abi::Handle;
use crate::handles::Origin;

/// Two calls with the same place push each other out, so the tables are large. Untouched pages cost nothing.
const BITS: u32 = 10;

/// The sends or receives from one site with one peer.
#[repr(C, align(128))]
pub struct Transfer {
    pub address: usize,
    pub era: u64,
    pub datatype: Handle,
    pub comm: Handle,
    pub peer: c_int,
    /// The bytes of one element, and the largest count that an envelope holds.
    pub size: u32,
    pub most: u32,
    /// For a blocking receive, the sender that the template has.
    pub source: c_int,
    pub template: Template,
    pub entered: Reference,
    /// For a call that starts a request.
    pub origin: Origin,
}

/// The waits from one site that end the same kinds of request, as far back.
#[repr(C, align(64))]
pub struct Wait {
    pub address: usize,
    pub era: u64,
    pub count: usize,
    pub template: Template,
    pub entered: Reference,
    /// The sum of the last wait that had this place and no template.
    pub candidate: u64,
    pub requests: [Awaited; MAX_ENVELOPES],
}

/// One of a wait's requests.
pub struct Awaited {
    /// See [`Fresh::key`](crate::handles::Fresh::key).
    pub key: u64,
    /// The sender that the template has; negative unless it receives a message.
    pub source: c_int,
}

/// The latest poll, if it was a probe.
#[derive(Clone, Copy, Default)]
pub struct Probe {
    pub address: usize,
    pub source: c_int,
    pub tag: c_int,
    pub comm: Handle,
}

/// Each function has a table of its own, since calls through a pointer share their return address.
#[derive(Clone, Copy)]
pub enum Transfers {
    Send,
    Receive,
    StartSend,
    StartReceive,
}

#[derive(Clone, Copy)]
pub enum Waits {
    One,
    All,
}

struct Tables {
    transfers: [[Transfer; 1 << BITS]; 4],
    waits: [[Wait; 1 << BITS]; 2],
}

struct Owned(UnsafeCell<MaybeUninit<Tables>>);

// SAFETY: only the lane's owner touches them.
unsafe impl Sync for Owned {}

/// No era is zero, so these start empty.
static TABLES: Owned = Owned(UnsafeCell::new(MaybeUninit::zeroed()));

#[inline(always)]
fn tables() -> &'static mut Tables {
    // SAFETY: all zeros is a valid entry, and no two references to one are in use at once.
    unsafe { (*TABLES.0.get()).assume_init_mut() }
}

impl Transfers {
    /// The only place where calls from `address` with `peer` can be.
    #[inline(always)]
    pub fn place(self, address: usize, peer: c_int) -> &'static mut Transfer {
        let spread = (peer as u32).wrapping_mul((GOLDEN >> 32) as u32) >> (u32::BITS - BITS);
        &mut tables().transfers[self as usize][address.wrapping_add(spread as usize) % (1 << BITS)]
    }
}

impl Waits {
    /// The only place where a wait can be, given its address [mixed](mix) with its requests' keys.
    #[inline(always)]
    pub fn place(self, sum: u64) -> &'static mut Wait {
        &mut tables().waits[self as usize][(sum.wrapping_mul(GOLDEN) >> (u64::BITS - BITS)) as usize]
    }
}

#[inline(always)]
pub fn mix(sum: u64, key: u64) -> u64 {
    sum.rotate_left(7).wrapping_add(key)
}

/// An [`Origin::id`] that is never 0, and billions away from each of the last billion.
#[inline(always)]
pub fn new_origin() -> u64 {
    lane().origin = lane().origin.wrapping_add(GOLDEN);
    lane().origin
}
