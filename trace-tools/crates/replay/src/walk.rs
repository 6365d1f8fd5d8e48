//! One rank's calls in the order in which its threads entered and left them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use trace_format::codec::block::Cursor;
use trace_format::file::ThreadState;
use trace_format::{Block, BlockRef, Event, Nanos, ThreadId, Timebase, prefetch};
use trace_load::Rank;

/// A thread enters a call, leaves it, or does both with nothing in between.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// The call.
    pub event: Event<'a>,
    /// Whether it begins here.
    pub enters: bool,
    /// Whether it ends here. A call that was still in progress at the end of the trace never does.
    pub leaves: bool,
    /// Whether events of the thread are missing just before it.
    pub after_gap: bool,
}

/// Walks one rank, with one decoded block per thread.
pub struct Walk<'a> {
    rank: &'a Rank,
    timebase: Timebase,
    strands: Vec<Strand<'a>>,
    /// The time of each strand's next step. At equal times entering comes first.
    agenda: BinaryHeap<Reverse<(Nanos, bool, usize)>>,
    /// The strand of the last step, which is not on the agenda.
    current: usize,
    /// If no other strand has a step left, the number of events in that one's block. Otherwise 0.
    alone_until: usize,
}

const NO_STRAND: usize = usize::MAX;

/// One thread.
#[derive(Default)]
struct Strand<'a> {
    unread: &'a [BlockRef],
    block: Block,
    /// After the event that was entered last.
    cursor: Cursor,
    /// The number that the first event of the next block has, unless some are missing.
    expected: u64,
    state: Option<&'a ThreadState>,
    open_calls_entered: usize,
    inside: bool,
}

impl<'a> Walk<'a> {
    /// A walk from the rank's first event.
    pub fn new(rank: &'a Rank) -> Self {
        Self::starting_at(rank, &BTreeMap::new())
    }

    /// A walk without a step.
    pub fn nowhere(rank: &'a Rank) -> Self {
        let (strands, agenda) = Default::default();
        Self { rank, timebase: rank.timebase, strands, agenda, current: NO_STRAND, alone_until: 0 }
    }

    /// A walk that takes up each thread at the block that begins with the given event number.
    pub fn starting_at(rank: &'a Rank, first: &BTreeMap<ThreadId, u64>) -> Self {
        let (trace, timebase) = (&rank.trace, rank.timebase);
        let mut threads = BTreeMap::<ThreadId, Strand<'a>>::new();
        for blocks in trace.blocks_by_thread() {
            threads.entry(blocks[0].summary.thread).or_default().unread = blocks;
        }
        for state in &trace.threads {
            threads.entry(state.thread).or_default().state = Some(state);
        }
        let mut agenda = BinaryHeap::new();
        let mut strands = Vec::with_capacity(threads.len());
        for (thread, mut strand) in threads {
            strand.expected = first.get(&thread).copied().unwrap_or(0);
            let passed = strand.unread.partition_point(|block| block.summary.first_event < strand.expected);
            strand.unread = &strand.unread[passed..];
            let block_start = strand.unread.first().map(|block| block.summary.start);
            if let Some(start) = block_start.or_else(|| Some(strand.state?.calls.first()?.start)) {
                agenda.push(Reverse((timebase.time(start), false, strands.len())));
                strands.push(strand);
            }
        }
        Self { strands, agenda, ..Self::nowhere(rank) }
    }

    /// [Prefetches](prefetch) the place at which it stands.
    #[inline]
    pub fn prefetch_place(&self) {
        self.strands.get(self.current).into_iter().for_each(prefetch);
    }

    /// Prefetches the events that follow there.
    #[inline]
    pub fn prefetch_events(&self) {
        if let Some(strand) = self.strands.get(self.current) {
            strand.block.prefetch(&strand.cursor);
        }
    }

    /// The next step.
    #[inline(always)]
    pub fn step(&mut self) -> Option<Step<'_>> {
        // Nearly always one thread is left, in the middle of a block.
        if self.strands.get(self.current).is_some_and(|strand| strand.cursor.passed() < self.alone_until) {
            let Strand { block, cursor, .. } = &mut self.strands[self.current];
            let event = block.next(cursor, self.timebase)?;
            return Some(Step { event, enters: true, leaves: true, after_gap: false });
        }
        self.any_step()
    }

    #[inline(never)]
    fn any_step(&mut self) -> Option<Step<'_>> {
        self.alone_until = 0;
        self.switch()?;
        let (is_alone, strand) = (self.agenda.is_empty(), &mut self.strands[self.current]);
        let enters = !std::mem::take(&mut strand.inside);
        if enters && strand.events_left() == 0 {
            return strand.open_call(self.rank);
        }
        let Strand { block, cursor, .. } = strand;
        let event =
            if enters { block.next(cursor, self.timebase)? } else { block.last(cursor, self.timebase)? };
        let after_gap = event.number > strand.expected;
        strand.expected = block.summary().end_event();
        strand.inside = enters && !is_alone;
        self.alone_until = if is_alone { block.summary().events as usize } else { 0 };
        Some(Step { event, enters, leaves: !strand.inside, after_gap })
    }

    /// Lets `pass` move on within the current block, if one thread is left.
    pub(crate) fn pass(&mut self, pass: impl FnOnce(&Block, &mut Cursor, Timebase)) {
        if let Some(strand) = self.strands.get_mut(self.current).filter(|_| self.alone_until > 0) {
            pass(&strand.block, &mut strand.cursor, self.timebase);
        }
    }

    /// The call of the last step again, for a reader that had to stop before it could leave it.
    #[inline(always)]
    pub fn again(&self) -> Option<Event<'_>> {
        let strand = self.strands.get(self.current)?;
        strand.block.last(&strand.cursor, self.timebase)
    }

    /// Goes over to the strand whose next step is the earliest, if any has one.
    fn switch(&mut self) -> Option<()> {
        if let Some(strand) = self.strands.get_mut(self.current)
            && !strand.is_spent(self.rank)
        {
            let time = strand.next_time(self.timebase).unwrap_or_default();
            self.agenda.push(Reverse((time, strand.inside, self.current)));
        }
        self.current = NO_STRAND;
        loop {
            let Reverse((_, _, index)) = self.agenda.pop()?;
            if !self.strands[index].is_spent(self.rank) {
                self.current = index;
                return Some(());
            }
        }
    }
}

impl Strand<'_> {
    fn events_left(&self) -> usize {
        self.block.summary().events as usize - self.cursor.passed()
    }

    /// Whether it has no more steps. Reads the next block if that is due.
    fn is_spent(&mut self, rank: &Rank) -> bool {
        !self.inside && self.events_left() == 0 && !self.read_on(rank)
    }

    #[cold]
    fn read_on(&mut self, rank: &Rank) -> bool {
        (self.block, self.cursor) = Default::default();
        while let Some(next) = self.unread.split_off_first() {
            // A damaged block shows as a gap.
            if let Some(block) = rank.read(next).filter(|_| next.summary.events > 0) {
                self.block = block;
                return true;
            }
        }
        self.state.is_some_and(|state| self.open_calls_entered < state.calls.len())
    }

    #[cold]
    fn open_call(&mut self, rank: &Rank) -> Option<Step<'_>> {
        let event =
            self.state?.open_events(rank.timebase, rank.trace.last_heard).nth(self.open_calls_entered)?;
        self.open_calls_entered += 1;
        Some(Step { event, enters: true, leaves: false, after_gap: event.number > self.expected })
    }

    fn next_time(&self, timebase: Timebase) -> Option<Nanos> {
        if self.inside {
            return Some(self.block.last(&self.cursor, timebase)?.end);
        }
        match self.block.next(&mut self.cursor.clone(), timebase) {
            Some(event) => Some(event.start),
            None => Some(timebase.time(self.state?.calls.get(self.open_calls_entered)?.start)),
        }
    }
}
