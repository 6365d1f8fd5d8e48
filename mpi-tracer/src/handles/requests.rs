//! The table of requests in flight, by handle.
//!
//! One handle can stand for several. MPI gives every send that is complete at once the same one, and
//! gives a completed request's handle to another thread before we have seen it complete.

use trace_format::Ticks;

use super::queue::Queue;
use super::request::{Request, Traits};
use crate::abi::Handle;
use crate::sys::rarely;

/// 2^32 over the square of the golden ratio, which spreads evenly spaced handles well.
const SPREAD: u64 = 0x61C8_8647;
const FEWEST_SLOTS: usize = 256;
/// A request is looked for by its address among so many at either end of its handle's queue.
const NEAR: usize = 32;

/// A hash table with open addressing, since the standard one takes twice the instructions.
pub struct Requests {
    /// Their number is a power of two.
    slots: Box<[Slot]>,
    last: usize,
    /// How many have a handle. A slot keeps its handle while it has no request, since handles come back.
    taken: usize,
}

/// The requests of one handle.
#[derive(Default)]
pub struct Slot {
    handle: Handle,
    count: usize,
    /// The oldest, unless [`Requests::find`] has put another first.
    pub first: Request,
    /// Whether one of them cannot share its handle, so that all but the newest have completed.
    is_reused: bool,
    others: Option<Box<Queue>>,
}

impl Default for Requests {
    fn default() -> Self {
        Self::with_slots(FEWEST_SLOTS)
    }
}

impl Requests {
    fn with_slots(count: usize) -> Self {
        Self { slots: (0..count).map(|_| Slot::default()).collect(), last: count - 1, taken: 0 }
    }

    /// Where the search for a handle's slot begins.
    #[inline(always)]
    fn home(&self, handle: Handle) -> usize {
        (handle.bits().wrapping_mul(SPREAD) >> 24) as usize & self.last
    }

    /// The place of a handle's slot, or of the free one that it would get.
    #[inline(always)]
    fn place(&self, handle: Handle) -> usize {
        let mut place = self.home(handle);
        while self.slots[place].handle != handle {
            rarely();
            if self.slots[place].handle == Handle::default() {
                break;
            }
            place = (place + 1) & self.last;
        }
        place
    }

    /// Adds a request.
    pub fn insert(&mut self, handle: Handle, request: Request) {
        self.insert_with(handle, || request);
    }

    /// Adds the request that `make` gives. It is made in its place.
    #[inline(always)]
    pub fn insert_with(&mut self, handle: Handle, make: impl Fn() -> Request) {
        let slot = &mut self.slots[self.home(handle)];
        if slot.handle == handle && slot.count == 0 {
            (slot.count, slot.first) = (1, make());
        } else {
            rarely();
            self.insert_anywhere(handle, make());
        }
    }

    #[inline(never)]
    fn insert_anywhere(&mut self, handle: Handle, request: Request) {
        let mut place = self.place(handle);
        if self.slots[place].handle != handle {
            place = self.take_slot(handle);
        }
        let slot = &mut self.slots[place];
        slot.count += 1;
        if slot.count == 1 {
            slot.first = request;
            return;
        }
        let has_own_handle =
            (slot.first.traits | request.traits).intersects(Traits::RECEIVES | Traits::PERSISTENT);
        slot.is_reused = has_own_handle || slot.is_reused && slot.count > 2;
        slot.others.get_or_insert_default().push(request);
    }

    #[cold]
    fn take_slot(&mut self, handle: Handle) -> usize {
        if 4 * self.taken >= self.slots.len() {
            let in_use =
                Vec::from_iter(std::mem::take(&mut self.slots).into_iter().filter(|slot| slot.count > 0));
            *self = Self::with_slots((6 * in_use.len()).next_power_of_two().max(FEWEST_SLOTS));
            for slot in in_use {
                let place = self.take_slot(slot.handle);
                self.slots[place] = slot;
            }
        }
        let place = self.place(handle);
        self.slots[place].handle = handle;
        self.taken += 1;
        place
    }

    /// The slot of a handle, with that request first which a call means that `began` with the handle at `address`.
    #[inline(always)]
    pub fn find(&mut self, handle: Handle, address: impl Fn() -> usize, began: &Ticks) -> Option<&mut Slot> {
        let slot = &mut self.slots[self.place(handle)];
        match slot.count {
            1 => {}
            0 => return None,
            _ if slot.first.address != address() || slot.is_reused => slot.choose(address(), *began),
            _ => {}
        }
        Some(slot)
    }

    /// Removes the request that [`find`](Self::find) puts first.
    pub fn take(&mut self, handle: Handle, address: usize, began: Ticks) -> Option<Request> {
        let slot = self.find(handle, || address, &began)?;
        let request = slot.first;
        slot.remove_first();
        Some(request)
    }

    /// The request that a call would wait for. Those that share a handle are complete already.
    #[inline(always)]
    pub fn awaited(&self, handle: Handle) -> Option<&Request> {
        let slot = &self.slots[self.place(handle)];
        match slot.count {
            1 => Some(&slot.first),
            0 => None,
            _ => slot.newest_of_reused(),
        }
    }

    /// How many requests have a handle, if one ever had it. A handle that has long been unused may be forgotten.
    pub fn count(&self, handle: Handle) -> Option<usize> {
        let slot = &self.slots[self.place(handle)];
        (slot.handle == handle && handle != Handle::default()).then_some(slot.count)
    }

    /// The newest request of a handle.
    #[inline(always)]
    pub fn newest(&mut self, handle: Handle) -> Option<&mut Request> {
        let slot = &mut self.slots[self.place(handle)];
        match slot.count {
            1 => Some(&mut slot.first),
            0 => None,
            _ => {
                let last = slot.others.as_mut()?.last()?;
                Some(if slot.is_reused && slot.first.since > last.since { &mut slot.first } else { last })
            }
        }
    }
}

impl Slot {
    #[inline]
    fn newest_of_reused(&self) -> Option<&Request> {
        let last = self.others.as_ref().filter(|_| self.is_reused)?.oldest.back()?;
        Some(if self.first.since > last.since { &self.first } else { last })
    }

    /// Of a handle that was given out again, puts first the newest request from before the call. Of one
    /// that is shared, puts first one that was stored at `address`, if it finds any.
    #[cold]
    #[inline(never)]
    fn choose(&mut self, address: usize, began: Ticks) {
        let Some(others) = self.others.as_mut().map(|others| &mut others.oldest) else { return };
        let chosen = if self.is_reused {
            let earlier = |request: &Request| Some(request.since).filter(|&since| since <= began);
            let newest = (0..others.len()).max_by_key(|&place| earlier(&others[place]));
            newest.filter(|&place| earlier(&others[place]) > earlier(&self.first))
        } else if others.back().is_some_and(|newest| newest.address == self.first.address) {
            // They went through one variable, as in a language binding, so addresses tell nothing.
            None
        } else {
            let near = (0..others.len().min(NEAR)).flat_map(|step| [step, others.len() - 1 - step]);
            near.into_iter().find(|&place| others[place].address == address)
        };
        if let Some(chosen) = chosen.and_then(|place| others.remove(place)) {
            others.push_front(std::mem::replace(&mut self.first, chosen));
        }
    }

    /// Notes that the first request has ended. It stays if it is persistent, or if the call `only_looks`.
    #[inline(always)]
    pub fn retire_first(&mut self, only_looks: bool) {
        if only_looks || self.first.traits.contains(Traits::PERSISTENT) {
            self.first.traits |= Traits::INACTIVE;
        } else {
            self.remove_first();
        }
    }

    /// Removes the first request.
    #[inline(always)]
    fn remove_first(&mut self) {
        self.count -= 1;
        if self.count > 0 {
            self.move_up();
        }
    }

    #[cold]
    #[inline(never)]
    fn move_up(&mut self) {
        if let Some(next) = self.others.as_mut().and_then(|others| others.pop()) {
            self.first = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn insert(requests: &mut Requests, handle: usize, address: usize, number: u64, traits: Traits) {
        let request = Request { address, number, traits, since: Ticks(number), ..Request::default() };
        requests.insert(Handle::made_up(handle), request);
    }

    fn end(requests: &mut Requests, handle: usize, address: usize, began: u64) -> Option<u64> {
        Some(requests.take(Handle::made_up(handle), address, Ticks(began))?.number)
    }

    #[test]
    fn a_shared_handle_goes_by_address_and_then_by_age() {
        let mut requests = Requests::default();
        (0..4).for_each(|number| insert(&mut requests, 7, 100 + number, number as u64, Traits::empty()));
        let ended = [102, 0, 103, 0, 0].map(|address| end(&mut requests, 7, address, 9));
        assert_eq!(ended, [Some(2), Some(0), Some(3), Some(1), None]);
    }

    #[test]
    fn a_handle_that_is_given_out_again_goes_by_time() {
        for waits in [[(15, 10), (25, 20)], [(25, 20), (15, 10)]] {
            let mut requests = Requests::default();
            insert(&mut requests, 7, 100, 10, Traits::RECEIVES);
            insert(&mut requests, 7, 100, 20, Traits::empty());
            waits
                .into_iter()
                .for_each(|(began, number)| assert_eq!(end(&mut requests, 7, 100, began), Some(number)));
        }
    }

    #[test]
    fn finding_a_request_twice_gives_the_same() {
        let mut requests = Requests::default();
        [10, 20].into_iter().for_each(|number| insert(&mut requests, 7, 100, number, Traits::RECEIVES));
        let mut find = || requests.find(Handle::made_up(7), || 100, &Ticks(25)).map(|slot| slot.first.number);
        assert_eq!([find(), find()], [Some(20); 2]);
        assert_eq!(requests.awaited(Handle::made_up(7)).map(|request| request.number), Some(20));
    }

    #[test]
    fn handles_that_never_return_take_bounded_room() {
        let mut requests = Requests::default();
        for handle in 1..100_000 {
            insert(&mut requests, handle, 0, handle as u64, Traits::empty());
            if handle > 300 {
                assert_eq!(end(&mut requests, handle - 300, 0, 0), Some(handle as u64 - 300));
            }
        }
        assert_eq!(requests.slots.len(), 2048);
    }
}
