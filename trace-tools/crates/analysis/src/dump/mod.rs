//! Every event, with its ids turned into names and world ranks.

mod line;
mod names;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use trace_format::Nanos;
use trace_load::{Filter, Item, Rank, RankFilter, Run, Stream};

pub use line::{Call, Described, Line};
use names::Names;

/// The order of the events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// One rank after another.
    #[default]
    Rank,
    /// All ranks together, by the ends of their calls.
    Time,
}

/// Gives `visit` each event that `filter` keeps, until it fails.
pub fn dump(
    run: &Run,
    filter: &Filter,
    order: Order,
    mut visit: &mut dyn FnMut(Line<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let ranks = filter.kept_ranks(run);
    let mut readers = ranks.map(|rank| Reader::new(run, rank, filter));
    if order == Order::Rank {
        return readers.try_for_each(|mut reader| {
            while reader.step(&mut visit)? {}
            reader.unfinished(&mut visit)
        });
    }
    let mut readers: Vec<_> = readers.collect();
    let mut queue: BinaryHeap<_> =
        (0..readers.len()).filter_map(|at| Some(Reverse((readers[at].next_end()?, at)))).collect();
    while let Some(Reverse((_, at))) = queue.pop() {
        readers[at].step(&mut visit)?;
        queue.extend(readers[at].next_end().map(|end| Reverse((end, at))));
    }
    readers.iter_mut().try_for_each(|reader| reader.unfinished(&mut visit))
}

struct Reader<'a> {
    stream: Stream<'a>,
    /// No call that begins before `--until` ends later, so the blocks after this need not be read.
    last_end: Nanos,
    kept: RankFilter<'a>,
    names: Names<'a>,
}

impl<'a> Reader<'a> {
    fn new(run: &'a Run, rank: &'a Rank, filter: &'a Filter) -> Self {
        let time = |ticks| rank.timebase.time(ticks);
        let blocks = || rank.trace.blocks.iter().map(|block| block.summary);
        // Blocks that end before `--since` need not be read.
        let early = blocks().filter(|block| time(block.end) < filter.window().start);
        let next_events = early.map(|block| (block.thread, block.end_event())).collect();
        let in_time = blocks().filter(|block| time(block.start) < filter.window().end);
        let last_end = in_time.map(|block| time(block.end)).max().unwrap_or_default();
        Self {
            stream: rank.stream_from(&next_events),
            last_end: filter.until.map_or(Nanos(u64::MAX), |_| last_end),
            kept: filter.on(run, rank),
            names: Names::new(run, rank),
        }
    }

    fn next_end(&mut self) -> Option<Nanos> {
        let end = match self.stream.peek()? {
            Item::Event(event) => event.end,
            Item::Gap(gap) => gap.since,
        };
        (end <= self.last_end).then_some(end)
    }

    fn step<E>(&mut self, visit: &mut impl FnMut(Line<'_>) -> Result<(), E>) -> Result<bool, E> {
        match self.stream.next() {
            Some(Item::Event(event)) if event.end > self.last_end => return Ok(false),
            Some(Item::Event(event)) if self.kept.keeps(&event) => visit(self.names.line(event, true))?,
            Some(Item::Event(_)) => {}
            Some(Item::Gap(gap)) => visit(Line::Gap(self.names.rank.id(), gap))?,
            None => return Ok(false),
        }
        Ok(true)
    }

    fn unfinished<E>(&mut self, visit: &mut impl FnMut(Line<'_>) -> Result<(), E>) -> Result<(), E> {
        let mut calls = self.names.rank.open_calls().filter(|call| self.kept.keeps(call));
        calls.try_for_each(|call| visit(self.names.line(call, false)))
    }
}

#[cfg(test)]
mod tests {
    use trace_format::builder::TraceBuilder;
    use trace_load::synthetic;

    use super::*;

    #[test]
    fn reading_stops_after_the_last_call_that_begins_in_the_window() {
        let run = synthetic(TraceBuilder::ranks(1).rank(0, |r| {
            r.thread(1).at(5..45).send(0, 8).flush().thread(0);
            (0..10).fold(r, |r, step| r.at(step * 10..step * 10 + 1).barrier().flush())
        }));
        let filter = Filter { until: Some(Nanos(15)), ..Filter::default() };
        let mut starts = Vec::new();
        let mut note = |line: Line<'_>| {
            let Line::Call(call) = line else {
                panic!("a gap");
            };
            starts.push(call.event.start.0);
            Ok(())
        };
        let mut reader = Reader::new(&run, &run.ranks[0], &filter);
        while reader.step(&mut note).unwrap() {}
        assert!(reader.stream.peek().is_some(), "the later calls are left unread");
        dump(&run, &filter, Order::Time, &mut note).unwrap();
        assert_eq!(starts, [0, 10, 5, 0, 10, 5]);
    }
}
