//! One rank's open requests. Most end soon, and never get as far as the hash table.

use rustc_hash::FxHashMap;
use trace_format::RequestId;

use crate::Slot;

const RECENT: usize = 16;

/// The operation of each open request.
#[derive(Default)]
pub struct Requests {
    /// By the low bits of the request's number.
    recent: [Option<(RequestId, Slot)>; RECENT],
    older: FxHashMap<RequestId, Slot>,
}

impl Requests {
    /// Opens a request. Gives the slot of an operation that was just started under the same one.
    #[inline(always)]
    pub fn insert(&mut self, id: RequestId, slot: Slot) -> Option<Slot> {
        let place = id.number as usize % RECENT;
        let sibling = if self.recent[place].is_some() { self.evict(place, id) } else { None };
        self.recent[place] = Some((id, slot));
        sibling
    }

    /// Makes room for a new request. Gives the slot that is in its place, if that has the same request.
    #[inline(never)]
    fn evict(&mut self, place: usize, new: RequestId) -> Option<Slot> {
        let (old, slot) = self.recent[place]?;
        if old != new {
            self.older.insert(old, slot);
        }
        (old == new).then_some(slot)
    }

    /// Closes a request.
    #[inline(always)]
    pub fn remove(&mut self, id: RequestId) -> Option<Slot> {
        let recent = &mut self.recent[id.number as usize % RECENT];
        match *recent {
            Some((open, slot)) if open == id => {
                *recent = None;
                Some(slot)
            }
            _ => self.remove_older(id),
        }
    }

    #[inline(never)]
    fn remove_older(&mut self, id: RequestId) -> Option<Slot> {
        self.older.remove(&id)
    }

    /// Whether none is open.
    pub fn is_empty(&self) -> bool {
        self.older.is_empty() && self.recent.iter().all(Option::is_none)
    }

    /// The open requests, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&RequestId, &Slot)> {
        self.recent.iter().flatten().map(|(id, slot)| (id, slot)).chain(&self.older)
    }
}
