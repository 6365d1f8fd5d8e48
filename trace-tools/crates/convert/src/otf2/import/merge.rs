//! The records of all threads of a rank, in the order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use trace_format::ThreadId;

use super::catalogue::Catalogue;
use super::files::{self, Condition};
use super::reader::{Reader, Records};
use super::record::{Record, Timed};

pub struct Merged<'a> {
    catalogue: &'a Catalogue,
    /// Each thread's location, its records and the next of them.
    threads: Vec<(u64, Records<'a>, Option<Record>)>,
    /// The threads that have a next record, by its time.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<'a> Merged<'a> {
    pub fn new(reader: &'a Reader<'a>, catalogue: &'a Catalogue, locations: &[u64]) -> Self {
        let (mut threads, mut waiting) = (Vec::new(), BinaryHeap::new());
        let never_wrote = |location: &u64| {
            let file = files::of_location(reader.anchor, *location, "evt");
            catalogue.raw.locations[location].events == 0 && files::condition(&file) == Condition::Missing
        };
        for &location in locations.iter().filter(|location| !never_wrote(location)) {
            let mut records = reader.records(location, &catalogue.raw.metrics);
            let (time, first) = records.next().unzip();
            waiting.extend(time.map(|time| Reverse((time, threads.len()))));
            threads.push((location, records, first));
        }
        Self { catalogue, threads, waiting }
    }

    /// The first location whose records have ended early.
    pub fn damaged(&self) -> Option<u64> {
        self.threads.iter().find(|(_, records, _)| records.is_damaged).map(|(location, ..)| *location)
    }
}

impl Iterator for Merged<'_> {
    type Item = Timed;

    /// Ends with the last record of a damaged thread, since the others' would lack its part.
    #[inline]
    fn next(&mut self) -> Option<Timed> {
        let Reverse((ticks, place)) = self.waiting.pop()?;
        let (_, records, next) = &mut self.threads[place];
        let (time, following) = records.next().unzip();
        match time {
            Some(time) => self.waiting.push(Reverse((time, place))),
            None if records.is_damaged => self.waiting.clear(),
            None => {}
        }
        let record = std::mem::replace(next, following)?;
        Some(Timed { thread: ThreadId(place as u32), at: self.catalogue.time(ticks), record })
    }
}
