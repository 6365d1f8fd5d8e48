//! The producer and the flusher act between any two reads of a reader, which must not be misled.

use std::cell::RefCell;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use fastrand::Rng;

use super::layout::{Memory, at};
use super::{Flusher, Geometry, Producer, Remainder, Ring, Ticket};
use crate::codec::block::Encoder;
use crate::codec::segment::{Position, Progress};
use crate::*;

/// Hands back a segment only when the producer needs it, and keeps no events.
struct Lazy(Ring);

impl Flusher for Lazy {
    fn make_room(&mut self, has_room: &dyn Fn() -> bool) -> bool {
        while !has_room() {
            self.0.store(at::RELEASED, self.0.load(at::RELEASED) + 1);
        }
        true
    }

    fn write_through(&mut self, _: Position, _: Vec<u64>) -> bool {
        unreachable!("every record fits a segment")
    }
}

/// Makes calls and polls whose sites count up, so that event n must have site n.
struct Application {
    producer: Producer,
    random: Rng,
    finished: u32,
    in_call: Option<Ticket>,
    /// The most steps that it takes between two reads.
    haste: u32,
}

impl Application {
    fn step(&mut self) {
        let (head, now) = (Head::new(Function::Test, SiteId(self.finished), 0), Ticks(self.finished.into()));
        let mut template = Template::new(head, &[]);
        match self.in_call.take() {
            None => return self.in_call = Some(self.producer.enter(&mut template, &[], now)),
            Some(ticket) if self.random.bool() => _ = self.producer.fold(ticket, head, now, None),
            Some(ticket) => self.producer.record(ticket, &mut template, &[], now),
        }
        self.finished += 1;
    }
}

struct Busy(Ring, RefCell<Application>);

impl Memory for Busy {
    fn read(&self, at: usize, length: usize) -> Option<Vec<u64>> {
        let application = &mut *self.1.borrow_mut();
        if application.random.u8(..8) == 0 {
            (0..application.random.u32(..=application.haste)).for_each(|_| application.step());
        }
        self.0.read(at, length)
    }
}

/// Checks that each event has its own number as its site, and gives the number after the last.
fn assert_numbered(encoder: &mut Encoder, position: Position, words: &[u64]) -> u64 {
    let mut progress = Progress::default();
    progress.restart(position);
    let batch = encoder.encode(words, &mut progress, 0).unwrap();
    if batch.summary.events > 0 {
        let block = Block::decode(batch.summary, batch.body).unwrap();
        block
            .events(Timebase::IDENTITY)
            .for_each(|event| assert_eq!(event.number, event.shape.site.0.into()));
    }
    assert_eq!(progress.offset, words.len());
    progress.position.event
}

#[test]
fn a_reader_that_is_overtaken_sees_no_call_twice_or_out_of_place() {
    let (geometry, mut encoder) = (Geometry::new(Geometry::MIN).unwrap(), Encoder::new().unwrap());
    for seed in 0..12 {
        let words = Vec::from_iter((0..geometry.bytes() / 8).map(|_| AtomicU64::new(0)));
        let ring = Ring::new(words.leak(), geometry);
        let mut producer = Producer::new(ring, Box::new(Lazy(ring)));
        producer.adopt(ThreadId(0), Ticks(0));
        let (random, haste) = (Rng::with_seed(seed), [2, 6, 40, 400][seed as usize % 4]);
        let busy =
            Busy(ring, RefCell::new(Application { producer, random, finished: 0, in_call: None, haste }));
        for _ in 0..100 {
            let seen = Remainder::read(&busy, &geometry, Path::new("")).unwrap();
            let mut next = 0;
            for (position, words) in &seen.segments {
                assert!(position.event >= next, "seed {seed}");
                next = assert_numbered(&mut encoder, *position, words);
            }
            let Activity { folds, calls, .. } = seen.activity.unwrap_or_default();
            let begun = folds.iter().map(|fold| &fold.shape).chain(calls.iter().map(|call| &call.shape));
            for (number, shape) in (next..).zip(begun) {
                assert_eq!(number, Head(shape[0]).site().0.into(), "seed {seed}");
            }
        }
    }
}
