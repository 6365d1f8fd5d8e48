//! Finds the queue of an envelope.

use std::hash::{Hash, Hasher};
use std::num::NonZeroU32;

use rustc_hash::FxHasher;
use trace_format::Direction;

use crate::Envelope;

/// A link's place in the pool of [`Channels`](crate::Channels), from 1. The default ends a list.
pub type LinkId = Option<NonZeroU32>;

/// The tickets that wait under one envelope. They are all of one side.
#[derive(Clone, Copy)]
pub struct Queue {
    pub envelope: Envelope,
    pub side: Direction,
    pub first: LinkId,
    pub last: NonZeroU32,
}

/// The queues by their envelopes, in a hash table with linear probing. Unlike the standard library's, it finds one in a
/// single cache line and without a call, and every message looks for its queue twice.
///
/// Empty queues are kept, as most are soon used again, and dropped each time that the table is half full. So tags
/// that never repeat cost no memory.
pub struct Queues {
    /// Its length is a power of two.
    table: Vec<Option<Queue>>,
    count: usize,
}

const LEAST_QUEUES: usize = 1024;

impl Default for Queues {
    fn default() -> Self {
        Self { table: vec![None; LEAST_QUEUES], count: 0 }
    }
}

impl Queues {
    /// An envelope's queue, which begins empty.
    #[inline(always)]
    pub fn of(&mut self, envelope: &Envelope) -> &mut Queue {
        let (mut place, is_known) = self.find(envelope);
        if !is_known {
            let side = Direction::Out;
            place = self.add(Queue { envelope: *envelope, side, first: None, last: NonZeroU32::MIN });
        }
        self.table[place].as_mut().expect("found or added")
    }

    /// All of them, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &Queue> {
        self.table.iter().flatten()
    }

    /// The place of an envelope's queue, and whether it is there.
    #[inline(always)]
    fn find(&self, envelope: &Envelope) -> (usize, bool) {
        let mut hasher = FxHasher::default();
        envelope.hash(&mut hasher);
        let mut place = hasher.finish() as usize;
        loop {
            place &= self.table.len() - 1;
            match &self.table[place] {
                Some(queue) if queue.envelope == *envelope => return (place, true),
                Some(_) => place += 1,
                None => return (place, false),
            }
        }
    }

    #[cold]
    fn add(&mut self, queue: Queue) -> usize {
        if 2 * self.count >= self.table.len() {
            self.sweep();
        }
        let (place, _) = self.find(&queue.envelope);
        (self.table[place], self.count) = (Some(queue), self.count + 1);
        place
    }

    fn sweep(&mut self) {
        let in_use = Vec::from_iter(self.table.drain(..).flatten().filter(|queue| queue.first.is_some()));
        let length = (4 * in_use.len()).next_power_of_two().max(2 * self.count);
        self.table.resize(length, None);
        self.count = 0;
        in_use.into_iter().for_each(|queue| _ = self.add(queue));
    }
}

#[cfg(test)]
mod tests {
    use rustc_hash::FxHashMap;
    use trace_format::{Tag, WorldRank};
    use trace_load::GlobalComm;

    use super::*;
    use crate::Cargo;

    fn envelope(tag: i32) -> Envelope {
        let (from, to) = (WorldRank(0), WorldRank(1));
        Envelope { comm: GlobalComm::WORLD, from, to, tag: Tag(tag), channel: 0, cargo: Cargo::Message }
    }

    #[test]
    fn a_queue_keeps_its_tickets_while_others_come_and_go() {
        let (mut random, mut queues, mut model) =
            (fastrand::Rng::with_seed(1), Queues::default(), FxHashMap::default());
        for _ in 0..50_000 {
            let (tag, first) = (random.i32(0..5000), NonZeroU32::new(random.u32(0..3)));
            let queue = queues.of(&envelope(tag));
            assert_eq!(std::mem::replace(&mut queue.first, first), model.insert(tag, first).flatten());
        }
    }

    #[test]
    fn tags_that_never_repeat_cost_no_memory() {
        let mut queues = Queues::default();
        (0..50_000).for_each(|tag| _ = queues.of(&envelope(tag)));
        assert_eq!(queues.table.len(), LEAST_QUEUES);
    }
}
