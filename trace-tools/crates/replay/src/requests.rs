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
        let (old, old_slot) = self.recent[id.number as usize % RECENT].replace((id, slot))?;
        if old != id {
            self.older.insert(old, old_slot);
        }
        (old == id).then_some(old_slot)
    }

    /// Closes a request.
    #[inline(always)]
    pub fn remove(&mut self, id: RequestId) -> Option<Slot> {
        match self.recent[id.number as usize % RECENT].take_if(|recent| recent.0 == id) {
            Some((_, slot)) => Some(slot),
            None if self.older.is_empty() => None,
            None => self.older.remove(&id),
        }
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
