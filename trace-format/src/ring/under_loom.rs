//! The model checker tries every order, and every stale value that weak memory allows, in which a
//! reader can see a producer's stores.

use std::path::Path;

use super::layout::at;
use super::words::Word;
use super::{Flusher, Geometry, Producer, Remainder, Ring, snapshot};
use crate::codec::segment::{self, Position};
use crate::*;

/// Hands back a segment as soon as the producer needs it.
struct Hasty(Ring);

impl Flusher for Hasty {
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

/// Runs `prepare`, and then `produce` beside `read`, in each way that has at most two preemptions.
fn explore(geometry: Geometry, prepare: fn(&mut Producer), produce: fn(&mut Producer), read: fn(Ring)) {
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(2), 100_000);
    model.check(move || {
        let words = Vec::from_iter((0..geometry.bytes() / 8).map(|_| Word::new(0)));
        let ring = Ring::new(words.leak(), geometry);
        let mut producer = Producer::new(ring, Box::new(Hasty(ring)));
        producer.adopt(ThreadId(0), Ticks(0));
        prepare(&mut producer);
        let application = loom::thread::spawn(move || produce(&mut producer));
        read(ring);
        application.join().unwrap();
    });
}

/// The call with this number, which is also its site and its start.
fn call(number: u32) -> Template {
    Template::new(Head::new(Function::Barrier, SiteId(number), 0), &[])
}

fn enter(producer: &mut Producer, number: u32) -> super::Ticket {
    producer.enter(&mut call(number), &[], Ticks(number.into()))
}

#[test]
fn a_call_in_progress_is_never_seen_half_written() {
    explore(
        Geometry::tiny(16),
        |producer| _ = enter(producer, 1),
        |producer| {
            let first = super::Ticket { start: Ticks(1), depth: super::layout::Cursor::ONE_DEEPER };
            producer.leave(first);
            _ = enter(producer, 2);
        },
        |ring| {
            let activity = snapshot::take(&ring, &ring.geometry).unwrap().activity.unwrap();
            for Entered { shape, start, .. } in activity.calls {
                assert_eq!(shape, call(start.0 as u32).words);
            }
        },
    );
}

#[test]
fn a_call_is_either_in_progress_or_an_event() {
    explore(
        Geometry::tiny(16),
        |_| (),
        |producer| {
            let ticket = enter(producer, 1);
            producer.record(ticket, &mut call(1), &[], Ticks(2));
        },
        |ring| {
            let seen = Remainder::read(&ring, &ring.geometry, Path::new("")).unwrap();
            let (records, calls) = (&seen.segments[0].1, seen.activity.unwrap().calls);
            let (shape, event) =
                (call(1).words, segment::short_call(0, Ticks(0), Ticks(1), Ticks(2)).unwrap());
            let whole = [segment::shape_lead(&shape), shape[0], event];
            assert!(records.is_empty() || records == &whole && calls.is_empty(), "{records:x?} {calls:?}");
        },
    );
}

/// A definition that has a segment to itself.
fn filler(number: u32) -> Definition {
    Definition::CommName(CommId(number), number.to_string().repeat(8))
}

#[test]
fn a_segment_that_is_being_reused_is_never_mixed_with_its_old_records() {
    explore(
        // Each further word of a record multiplies the orders to try.
        Geometry::tiny(13),
        |producer| (1..=2).for_each(|number| producer.define(&filler(number))),
        |producer| producer.define(&filler(3)),
        |ring| {
            let whole = [1, 2, 3].map(|number| segment::definition(&filler(number)));
            assert!(2 * whole[0].len() > ring.geometry.capacity());
            for (_, records) in Remainder::read(&ring, &ring.geometry, Path::new("")).unwrap().segments {
                assert!(records.is_empty() || whole.contains(&records), "{records:x?}");
            }
        },
    );
}
