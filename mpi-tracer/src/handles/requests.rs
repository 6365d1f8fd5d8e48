//! The requests in flight.
//!
//! One handle value can stand for several: MPI may give every send that finished at once the same
//! one, and gives a completed request's value to another thread before we have seen it complete.
//! So each value has a queue, and a wait *claims* its entries before the real call.

use rustc_hash::FxHashMap;
use trace_format::{Action, CommId, Function, Message, Operation, RequestId, SiteId, ThreadId};

use super::fresh::{Fresh, FreshRequests};
use crate::abi::Handle;

/// The place of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Index(u32);

const NONE: Index = Index(u32::MAX);
/// Empty queues are kept for their values to come back, up to this many.
const SPARE_QUEUES: usize = 1024;

/// The operations that one request stands for: one, or two for `MPI_Isendrecv` and collective I/O.
#[derive(Clone, Copy)]
pub struct Operations {
    pub count: u32,
    pub list: [(Operation, Message); 2],
}

impl Operations {
    pub const NONE: Self = Self { count: 0, list: [(Operation::Other, Message::on(CommId::NONE)); 2] };
}

/// What each start of a persistent request does.
pub struct Persistent {
    /// Its actions, as words.
    pub words: Vec<u64>,
    pub made_at: SiteId,
    pub comm: CommId,
}

/// One request.
pub struct Entry {
    /// The id of its first operation.
    pub id: RequestId,
    pub operations: Operations,
    /// The call that started it.
    pub function: Function,
    pub site: SiteId,
    /// Whether the trace has yet to hear of its end.
    pub active: bool,
    pub cancelling: bool,
    /// Whether its status says nothing of the message, as for a partitioned receive.
    pub as_posted: bool,
    pub persistent: Option<Box<Persistent>>,
    /// Where MPI stored the handle.
    address: usize,
    claimed: bool,
    queue: u32,
    /// Its neighbours in its queue, which is a circle.
    previous: Index,
    next: Index,
}

#[derive(Default)]
pub struct Requests {
    /// Those of the fast path, which come here as soon as any other call looks for a request.
    pub fresh: FreshRequests,
    /// Room to sort them on their way.
    arriving: Vec<Fresh>,
    entries: Vec<Entry>,
    unused: Vec<Index>,
    queues: FxHashMap<Handle, u32>,
    /// The oldest entry of each queue.
    heads: Vec<Index>,
    unused_queues: Vec<u32>,
}

impl std::ops::Index<Index> for Requests {
    type Output = Entry;

    #[inline(always)]
    fn index(&self, index: Index) -> &Entry {
        &self.entries[index.0 as usize]
    }
}

impl std::ops::IndexMut<Index> for Requests {
    #[inline(always)]
    fn index_mut(&mut self, index: Index) -> &mut Entry {
        &mut self.entries[index.0 as usize]
    }
}

impl Requests {
    /// A new entry for the handle that MPI stored at `address`, to be filled in.
    #[inline(always)]
    pub fn insert(&mut self, handle: Handle, address: usize) -> &mut Entry {
        let index = self.unused.pop().unwrap_or_else(|| self.grow());
        self.link(index, handle);
        let entry = &mut self[index];
        (entry.address, entry.claimed, entry.cancelling, entry.as_posted) = (address, false, false, false);
        entry
    }

    #[inline(always)]
    fn adopt_fresh(&mut self) {
        if !self.fresh.is_empty() {
            self.adopt_all();
        }
    }

    #[inline(never)]
    fn adopt_all(&mut self) {
        let mut arriving = std::mem::take(&mut self.arriving);
        self.fresh.take_all(&mut arriving);
        // Oldest first, so that none has far to go in its queue.
        arriving.sort_unstable_by_key(|fresh| fresh.number);
        arriving.drain(..).for_each(|fresh| self.adopt(fresh));
        self.arriving = arriving;
    }

    /// Takes over a request from the fast path, which only the first thread uses.
    #[inline(never)]
    pub fn adopt(&mut self, fresh: Fresh) {
        let Some(Action::Request(request)) = Action::decode(&fresh.awaited().0) else { return };
        let entry = self.insert(fresh.handle, fresh.address);
        entry.id = RequestId { thread: ThreadId(0), number: fresh.number };
        entry.operations = Operations { count: 1, list: [(request.operation, request.message); 2] };
        (entry.function, entry.site, entry.active) = (request.function, request.site, true);
        self.head(fresh.handle).inspect(|&head| self.place_last_by_age(head));
    }

    /// Moves a queue's last entry ahead of those that began while it was still on the fast path.
    fn place_last_by_age(&mut self, head: Index) {
        let last = self[head].previous;
        let id = self[last].id;
        let is_younger = |other: RequestId| other.thread != id.thread || other.number > id.number;
        let mut next = last;
        while next != head && is_younger(self[self[next].previous].id) {
            next = self[next].previous;
        }
        if next == last {
            return;
        }
        self.unlink(last);
        let previous = std::mem::replace(&mut self[next].previous, last);
        self[previous].next = last;
        (self[last].previous, self[last].next) = (previous, next);
        if next == head {
            let queue = self[head].queue as usize;
            self.heads[queue] = last;
        }
    }

    #[cold]
    fn grow(&mut self) -> Index {
        self.entries.push(Entry {
            id: RequestId { thread: ThreadId(0), number: 0 },
            operations: Operations::NONE,
            function: Function::Start,
            site: SiteId::NONE,
            active: false,
            cancelling: false,
            as_posted: false,
            persistent: None,
            address: 0,
            claimed: false,
            queue: 0,
            previous: NONE,
            next: NONE,
        });
        Index(self.entries.len() as u32 - 1)
    }

    /// Takes the entry for the handle at `address` out of other calls' reach.
    #[inline(always)]
    pub fn claim(&mut self, handle: Handle, address: usize) -> Option<Index> {
        self.adopt_fresh();
        let head = self.head(handle)?;
        let index = if self[head].next == head { head } else { self.choose(head, address)? };
        (!std::mem::replace(&mut self[index].claimed, true)).then_some(index)
    }

    /// Picks among several entries: one of the nearest at either end that was stored at `address`,
    /// or else the oldest.
    fn choose(&mut self, head: Index, address: usize) -> Option<Index> {
        const NEAR: usize = 32;
        let forwards =
            std::iter::successors(Some(head), |&at| Some(self[at].next).filter(|&next| next != head));
        let backwards =
            std::iter::successors(Some(self[head].previous), |&at| (at != head).then(|| self[at].previous));
        let mut near = forwards.clone().zip(backwards).take(NEAR).flat_map(|(older, newer)| [older, newer]);
        let stored_here = near.find(|&at| !self[at].claimed && self[at].address == address);
        let index = stored_here.or_else(|| forwards.clone().find(|&at| !self[at].claimed))?;
        if index == head {
            // The next claim starts behind this one, so a long array takes linear time.
            let queue = self[head].queue as usize;
            self.heads[queue] = self[head].next;
        }
        Some(index)
    }

    /// Gives up a claim.
    #[inline(always)]
    pub fn release(&mut self, index: Index) {
        self[index].claimed = false;
    }

    /// The newest entry for a handle, claimed or not.
    pub fn newest(&mut self, handle: Handle) -> Option<Index> {
        self.adopt_fresh();
        Some(self[self.head(handle)?].previous)
    }

    /// Removes an entry.
    #[inline(always)]
    pub fn remove(&mut self, index: Index) {
        self.unlink(index);
        self.unused.push(index);
    }

    /// Files an entry under another handle.
    pub fn rekey(&mut self, index: Index, handle: Handle) {
        if self.queues.get(&handle) != Some(&self[index].queue) {
            self.unlink(index);
            self.link(index, handle);
        }
    }

    #[inline(always)]
    fn head(&self, handle: Handle) -> Option<Index> {
        Some(self.heads[*self.queues.get(&handle)? as usize]).filter(|&head| head != NONE)
    }

    #[inline(always)]
    fn link(&mut self, index: Index, handle: Handle) {
        let queue = self.queues.get(&handle).copied().unwrap_or_else(|| self.new_queue(handle));
        let head = self.heads[queue as usize];
        let (previous, next) = if head == NONE {
            self.heads[queue as usize] = index;
            (index, index)
        } else {
            let last = std::mem::replace(&mut self[head].previous, index);
            self[last].next = index;
            (last, head)
        };
        let entry = &mut self[index];
        (entry.queue, entry.previous, entry.next) = (queue, previous, next);
    }

    #[inline(always)]
    fn unlink(&mut self, index: Index) {
        let Entry { queue, previous, next, .. } = self[index];
        if next == index {
            self.heads[queue as usize] = NONE;
            return;
        }
        (self[previous].next, self[next].previous) = (next, previous);
        if self.heads[queue as usize] == index {
            self.heads[queue as usize] = next;
        }
    }

    #[cold]
    fn new_queue(&mut self, handle: Handle) -> u32 {
        if self.queues.len() >= 2 * self.entries.len() + SPARE_QUEUES {
            let empty = self.queues.extract_if(|_, queue| self.heads[*queue as usize] == NONE);
            self.unused_queues.extend(empty.map(|(_, queue)| queue));
        }
        let queue = self.unused_queues.pop().unwrap_or_else(|| {
            self.heads.push(NONE);
            self.heads.len() as u32 - 1
        });
        self.queues.insert(handle, queue);
        queue
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn insert(requests: &mut Requests, handle: usize, address: usize, number: u64) {
        requests.insert(Handle(handle), address).id.number = number;
    }

    fn claim(requests: &mut Requests, handle: usize, address: usize) -> Option<u64> {
        requests.claim(Handle(handle), address).map(|index| requests[index].id.number)
    }

    #[test]
    fn shared_handle_goes_by_address_and_then_by_age() {
        let mut requests = Requests::default();
        (0..4).for_each(|number| insert(&mut requests, 7, 100 + number, number as u64));
        let claimed = [102, 0, 103, 0, 0].map(|address| claim(&mut requests, 7, address));
        assert_eq!(claimed, [Some(2), Some(0), Some(3), Some(1), None]);
    }

    #[test]
    fn reused_value_is_not_confused_with_its_claimed_predecessor() {
        let mut requests = Requests::default();
        insert(&mut requests, 7, 100, 0);
        let first = requests.claim(Handle(7), 100).unwrap();
        insert(&mut requests, 7, 100, 1);
        assert_eq!(claim(&mut requests, 7, 100), Some(1));
        requests.remove(first);
        assert_eq!(requests.newest(Handle(7)).map(|index| requests[index].id.number), Some(1));
    }

    #[test]
    fn values_that_never_return_take_bounded_room() {
        let mut requests = Requests::default();
        for handle in 0..100_000 {
            insert(&mut requests, handle, 0, 0);
            let index = requests.claim(Handle(handle), 0).unwrap();
            requests.remove(index);
        }
        assert!(requests.heads.len() <= SPARE_QUEUES + 2 && requests.entries.len() == 1);
    }
}
