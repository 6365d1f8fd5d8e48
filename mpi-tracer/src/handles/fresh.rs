//! The fast path's requests, found by where the application keeps them.
//!
//! Most programs wait for a request in the very variable that MPI stored it in, so its address picks
//! a slot without any search, and tells apart requests that share a handle value.

use trace_format::{Envelope, Packed};

use crate::abi::Handle;

const SLOTS: usize = 256;

/// What the requests that one template starts have in common.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Origin {
    /// Equal only where the rest is. 0 in a slot that has no origin.
    pub id: u64,
    /// Whether a request's status will say what came.
    pub receives: bool,
    /// The action that awaits one, with any envelope.
    pub awaited: Packed,
}

/// A plain send or receive in flight.
#[derive(Clone, Copy, Default)]
#[repr(C, align(128))]
pub struct Fresh {
    /// Where MPI stored the handle; 0 in a free slot.
    pub address: usize,
    pub handle: Handle,
    /// Its request number.
    pub number: u64,
    pub envelope: Envelope,
    pub origin: Origin,
}

impl Fresh {
    #[inline(always)]
    pub fn is_taken(&self) -> bool {
        self.address != 0
    }

    #[inline(always)]
    pub fn is(&self, address: usize, handle: Handle) -> bool {
        self.address == address && self.handle == handle
    }

    /// The action that awaits it, and does not yet say how far back it is.
    #[inline(always)]
    pub fn awaited(&self) -> Packed {
        self.origin.awaited.with_envelope(self.envelope)
    }

    /// All that it adds to a wait's template: its origin, less its distance from the `next` request.
    #[inline(always)]
    pub fn key(&self, next: u64) -> u64 {
        self.origin.id.wrapping_add(self.number).wrapping_sub(next)
    }
}

#[repr(C)]
pub struct FreshRequests {
    slots: [Fresh; SLOTS],
    /// Bit `n` is set if a slot whose number is `n` modulo 64 has an origin, and so may be taken.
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

    /// Fills a slot with the request whose handle MPI has `stored` at an address.
    #[inline(always)]
    pub fn put(
        &mut self,
        slot: u8,
        stored: (usize, Handle),
        number: u64,
        envelope: Envelope,
        origin: &Origin,
    ) {
        let fresh = &mut self.slots[usize::from(slot)];
        ((fresh.address, fresh.handle), fresh.number, fresh.envelope) = (stored, number, envelope);
        // In a loop, the slot's last request had the same one.
        if fresh.origin.id != origin.id {
            fresh.origin = *origin;
            self.used |= 1 << (slot % 64);
        }
    }

    #[inline(always)]
    pub fn free(&mut self, slot: u8) {
        self.slots[usize::from(slot)].address = 0;
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    /// Moves all the requests to `out`.
    pub fn take_all(&mut self, out: &mut Vec<Fresh>) {
        while self.used != 0 {
            for fresh in self.slots.iter_mut().skip(self.used.trailing_zeros() as usize).step_by(64) {
                out.extend(fresh.is_taken().then_some(*fresh));
                (fresh.address, fresh.origin.id) = (0, 0);
            }
            self.used &= self.used - 1;
        }
    }
}
