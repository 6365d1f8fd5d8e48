//! The fast path's requests, found by where the application keeps them.
//!
//! Most programs wait for a request in the very variable that MPI stored it in, so its address picks
//! a slot without any search, and tells apart requests that share a handle value.

use trace_format::Packed;

use crate::abi::Handle;

const SLOTS: usize = 256;

/// A plain send or receive in flight.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Fresh {
    /// Where MPI stored the handle; 0 in a free slot.
    pub address: usize,
    pub handle: Handle,
    /// Its request number.
    pub number: u64,
    pub awaited: Packed,
    /// Whether its status will say what came.
    pub receives: bool,
}

pub struct FreshRequests {
    slots: [Fresh; SLOTS],
    /// A bit for each slot that may be taken.
    used: [u64; SLOTS / 64],
}

impl Default for FreshRequests {
    fn default() -> Self {
        Self { slots: [Fresh::default(); SLOTS], used: Default::default() }
    }
}

impl FreshRequests {
    /// The slot for the variable at `address`. Neighbours in an array get neighbouring slots.
    #[inline(always)]
    pub fn slot(address: usize, handle_bytes: usize) -> u8 {
        (address / handle_bytes) as u8
    }

    #[inline(always)]
    pub fn get(&self, slot: u8) -> &Fresh {
        &self.slots[usize::from(slot)]
    }

    #[inline(always)]
    pub fn put(&mut self, slot: u8, fresh: Fresh) {
        self.used[usize::from(slot / 64)] |= 1 << (slot % 64);
        self.slots[usize::from(slot)] = fresh;
    }

    #[inline(always)]
    pub fn free(&mut self, slot: u8) {
        self.slots[usize::from(slot)].address = 0;
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.used == [0; SLOTS / 64]
    }

    /// Removes the request in the lowest slot.
    pub fn take_any(&mut self) -> Option<Fresh> {
        loop {
            let (group, bits) = self.used.iter_mut().enumerate().find(|(_, bits)| **bits != 0)?;
            let fresh = std::mem::take(&mut self.slots[64 * group + bits.trailing_zeros() as usize]);
            *bits &= *bits - 1;
            if fresh.address != 0 {
                return Some(fresh);
            }
        }
    }
}
