//! The requests that share one handle, oldest first.
//!
//! A program may start millions of sends that are complete at once, and wait for them all or for none.
//! MPI keeps nothing for those. So past a few thousand they are packed, as their differences: the
//! requests of a loop then take next to no room, and a late wait still finds each one.

use std::collections::VecDeque;

use super::request::Request;

/// So many of the oldest stay as they are, and so many of the others are packed together.
const UNPACKED: usize = 4096;
const PACKED_BYTES: usize = UNPACKED * size_of::<[u64; 7]>();

#[derive(Default)]
pub struct Queue {
    /// It is empty only if the whole queue is.
    pub oldest: VecDeque<Request>,
    packed: VecDeque<Box<[u8]>>,
    newest: Vec<Request>,
}

impl Queue {
    #[inline(always)]
    pub fn push(&mut self, request: Request) {
        if self.oldest.len() < UNPACKED && self.newest.is_empty() {
            self.oldest.push_back(request);
        } else {
            self.push_behind(request);
        }
    }

    #[cold]
    fn push_behind(&mut self, request: Request) {
        if self.newest.len() == UNPACKED {
            self.packed.push_back(pack(&self.newest));
            self.newest.clear();
        }
        self.newest.push(request);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Request> {
        let request = self.oldest.pop_front();
        if self.oldest.is_empty() && !self.newest.is_empty() {
            self.refill();
        }
        request
    }

    #[cold]
    fn refill(&mut self) {
        match self.packed.pop_front() {
            Some(packed) => self.oldest.extend(unpack(&packed)),
            None => self.oldest.extend(self.newest.drain(..)),
        }
    }

    pub fn last(&mut self) -> Option<&mut Request> {
        self.newest.last_mut().or(self.oldest.back_mut())
    }
}

fn pack(requests: &[Request]) -> Box<[u8]> {
    let (mut bytes, mut previous) = (Vec::with_capacity(PACKED_BYTES), [0; 7]);
    for request in requests {
        for (before, field) in previous.iter_mut().zip(request.to_bits()) {
            bytes.extend(field.wrapping_sub(std::mem::replace(before, field)).to_ne_bytes());
        }
    }
    zstd::bulk::compress(&bytes, 3).expect("zstd fails only for lack of memory").as_slice().into()
}

fn unpack(packed: &[u8]) -> Vec<Request> {
    let bytes = zstd::bulk::decompress(packed, PACKED_BYTES).expect("`pack` has made it");
    let mut fields = [0u64; 7];
    let next = |differences: &[[u8; 8]; 7]| {
        for (field, &difference) in fields.iter_mut().zip(differences) {
            *field = field.wrapping_add(u64::from_ne_bytes(difference));
        }
        Request::from_bits(fields)
    };
    bytes.as_chunks().0.as_chunks().0.iter().map(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loops_requests_take_next_to_no_room_and_all_come_back() {
        let request =
            |number: u64| Request { number: 3 * number, address: number as usize % 7, ..Request::default() };
        let mut queue = Queue::default();
        (0..100_000).for_each(|number| queue.push(request(number)));
        let bytes: usize = queue.packed.iter().map(|packed| packed.len()).sum();
        assert!(bytes < 10_000, "{bytes}");
        for number in 0..150_000 {
            assert_eq!(queue.pop().map(Request::to_bits), Some(request(number).to_bits()));
            if number < 50_000 {
                queue.push(request(100_000 + number));
            }
        }
        assert!(queue.pop().is_none());
    }
}
