//! A rank's events in order, with one decoded block per busy thread in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use trace_format::codec::block::Cursor;
use trace_format::{Block, BlockRef, Event, Nanos, ThreadId, Timebase};

use crate::Rank;

/// What a [`Stream`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    /// A call, or a fold of failed polls.
    Event(Event<'a>),
    /// Events that are damaged, missing or not kept.
    Gap(Gap),
}

/// Consecutive events of a thread that cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    /// Whose they are.
    pub thread: ThreadId,
    /// How many are missing.
    pub count: u64,
    /// The start of the time that they cover.
    pub since: Nanos,
    /// The end of that time.
    pub until: Nanos,
}

/// The events of some threads of one rank, merged by their ends. Each thread keeps its own order.
///
/// An item borrows from the stream, so this is no `Iterator`: use `while let Some(item) = stream.next()`.
pub struct Stream<'a> {
    rank: &'a Rank,
    timebase: Timebase,
    readers: Vec<ThreadReader<'a>>,
    /// The reader that gives, or gave, the current item.
    current: Option<usize>,
    /// The other readers, each by a time before which its next event does not end.
    waiting: BinaryHeap<Reverse<(Nanos, usize)>>,
}

/// One thread.
struct ThreadReader<'a> {
    unread: &'a [BlockRef],
    block: Option<Box<Block>>,
    cursor: Cursor,
    /// The events in `block` from `cursor` on.
    left: u32,
    /// The number of the event after those of `block`, and when they end.
    next: (u64, Nanos),
    /// A gap that comes before anything else.
    gap: Option<Gap>,
}

impl ThreadReader<'_> {
    /// Makes the next item ready, if there is one.
    #[inline]
    fn fill(&mut self, rank: &Rank, timebase: Timebase) -> bool {
        while self.left == 0 && self.gap.is_none() {
            self.block = None;
            if self.unread.is_empty() {
                return false;
            }
            self.load(rank, timebase);
        }
        true
    }

    fn load(&mut self, rank: &Rank, timebase: Timebase) {
        let (summary, (next, since)) = (self.unread[0].summary, self.next);
        let (thread, start, end) = (summary.thread, timebase.time(summary.start), timebase.time(summary.end));
        if next < summary.first_event {
            self.gap = Some(Gap { thread, count: summary.first_event - next, since, until: start });
            self.next.0 = summary.first_event;
            return;
        }
        let count = summary.end_event().saturating_sub(next);
        (self.block, self.cursor) = (rank.read(&self.unread[0]).map(Box::new), Cursor::default());
        (self.unread, self.next) = (&self.unread[1..], (summary.end_event(), end));
        match &self.block {
            Some(block) => {
                (summary.first_event..next).for_each(|_| _ = block.next(&mut self.cursor, timebase));
                self.left = count as u32;
            }
            None => self.gap = Some(Gap { thread, count, since: start, until: end }),
        }
    }

    #[inline]
    fn peek(&self, timebase: Timebase) -> Option<Item<'_>> {
        match self.gap {
            Some(gap) => Some(Item::Gap(gap)),
            None => self.block.as_ref()?.next(&mut { self.cursor }, timebase).map(Item::Event),
        }
    }

    /// A time before which the next item does not end, if there may be one. It reads nothing.
    fn bound(&self, timebase: Timebase) -> Option<Nanos> {
        if self.left == 0 && self.gap.is_none() {
            return self.unread.first().map(|block| timebase.time(block.summary.start));
        }
        self.peek(timebase).map(|item| match item {
            Item::Event(event) => event.end,
            Item::Gap(gap) => gap.since,
        })
    }
}

impl<'a> Stream<'a> {
    pub(crate) fn new(
        rank: &'a Rank,
        threads: impl Iterator<Item = &'a [BlockRef]>,
        next_events: &BTreeMap<ThreadId, u64>,
    ) -> Self {
        let reader = |blocks: &'a [BlockRef]| {
            let next = next_events.get(&blocks[0].summary.thread).copied().unwrap_or(0);
            let unread = &blocks[blocks.partition_point(|block| block.summary.end_event() <= next)..];
            ThreadReader {
                unread,
                block: None,
                cursor: Cursor::default(),
                left: 0,
                next: (next, Nanos(0)),
                gap: None,
            }
        };
        let mut readers: Vec<_> = threads.map(reader).collect();
        readers.shrink_to_fit();
        Self { rank, timebase: rank.timebase, readers, current: None, waiting: BinaryHeap::new() }
            .with_timebase(rank.timebase)
    }

    /// Gives times on another line than the rank's own.
    pub fn with_timebase(mut self, timebase: Timebase) -> Self {
        let bounds = self
            .readers
            .iter()
            .zip(0..)
            .filter_map(|(reader, at)| Some(Reverse((reader.bound(timebase)?, at))));
        (self.timebase, self.current, self.waiting) = (timebase, None, bounds.collect());
        self
    }

    /// Whose events these are.
    pub fn rank(&self) -> &'a Rank {
        self.rank
    }

    /// The reader with the next item, which is then ready.
    #[inline]
    fn settle(&mut self) -> Option<usize> {
        match self.current {
            Some(at) if self.waiting.is_empty() => {
                self.readers[at].fill(self.rank, self.timebase).then_some(at)
            }
            _ => self.merge(),
        }
    }

    fn merge(&mut self) -> Option<usize> {
        loop {
            let at = self.current.take().or_else(|| self.waiting.pop().map(|Reverse((_, at))| at))?;
            let reader = &mut self.readers[at];
            if reader.left == 0 {
                reader.block = None;
            }
            let Some(bound) = reader.bound(self.timebase) else { continue };
            if self.waiting.peek().is_some_and(|Reverse(other)| *other < (bound, at)) {
                self.waiting.push(Reverse((bound, at)));
                continue;
            }
            self.current = Some(at);
            if reader.left > 0 || reader.gap.is_some() {
                return Some(at);
            }
            reader.fill(self.rank, self.timebase);
        }
    }

    /// The next item, which stays the next.
    #[inline]
    pub fn peek(&mut self) -> Option<Item<'_>> {
        let at = self.settle()?;
        self.readers[at].peek(self.timebase)
    }

    /// Takes the next item.
    #[inline]
    #[allow(clippy::should_implement_trait)]
    pub fn next(&mut self) -> Option<Item<'_>> {
        let at = self.settle()?;
        let reader = &mut self.readers[at];
        if let Some(gap) = reader.gap.take() {
            return Some(Item::Gap(gap));
        }
        reader.left -= 1;
        reader.block.as_ref()?.next(&mut reader.cursor, self.timebase).map(Item::Event)
    }
}

impl Rank {
    /// The events of all its threads, in the order in which they ended.
    pub fn stream(&self) -> Stream<'_> {
        self.stream_from(&BTreeMap::new())
    }

    /// [`stream`](Self::stream), with each thread starting at the given event number, as in a checkpoint's
    /// `next_events`. Other threads start at 0.
    pub fn stream_from(&self, next_events: &BTreeMap<ThreadId, u64>) -> Stream<'_> {
        Stream::new(self, self.trace.blocks_by_thread(), next_events)
    }

    /// The events of one thread.
    pub fn thread_stream(&self, thread: ThreadId) -> Stream<'_> {
        let blocks = &self.trace.blocks;
        let blocks = &blocks[blocks.partition_point(|block| block.summary.thread < thread)..];
        let blocks = &blocks[..blocks.partition_point(|block| block.summary.thread == thread)];
        Stream::new(self, [blocks].into_iter().filter(|blocks| !blocks.is_empty()), &BTreeMap::new())
    }

    /// Visits each event of [`stream`](Self::stream), and passes over the gaps.
    pub fn for_each_event(&self, mut visit: impl FnMut(&Event<'_>)) {
        let mut stream = self.stream();
        while let Some(item) = stream.next() {
            if let Item::Event(event) = item {
                visit(&event);
            }
        }
    }
}
