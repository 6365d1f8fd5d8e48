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
    /// Equal only for recent requests that have the same `awaited`.
    pub origin: u32,
    /// Whether its status will say what came.
    pub receives: bool,
}

pub struct FreshRequests {
    slots: [Fresh; SLOTS],
    /// Bit `n` is set if a slot whose number is `n` modulo 64 may be taken.
    used: u64,
}

impl Default for FreshRequests {
    fn default() -> Self {
        Self { slots: [Fresh::default(); SLOTS], used: 0 }
    }
}

impl FreshRequests {
    /// The slot for the variable at `address`. Neighbours in an array get neighbouring slots.
    #[inline(always)]
    pub fn slot(address: usize, handle_bytes: usize) -> u8 {
        (if handle_bytes == 4 { address / 4 } else { address / 8 }) as u8
    }

    #[inline(always)]
    pub fn get(&self, slot: u8) -> &Fresh {
        &self.slots[usize::from(slot)]
    }

    #[inline(always)]
    pub fn put(&mut self, slot: u8, fresh: Fresh) {
        self.used |= 1 << (slot % 64);
        self.slots[usize::from(slot)] = fresh;
    }

    #[inline(always)]
    pub fn free(&mut self, slot: u8) {
        self.slots[usize::from(slot)].address = 0;
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    /// Removes one of the requests.
    pub fn take_any(&mut self) -> Option<Fresh> {
        while self.used != 0 {
            let mut candidates = self.slots.iter_mut().skip(self.used.trailing_zeros() as usize).step_by(64);
            match candidates.find(|fresh| fresh.address != 0) {
                Some(fresh) => return Some(std::mem::take(fresh)),
                None => self.used &= self.used - 1,
            }
        }
        None
    }
}
