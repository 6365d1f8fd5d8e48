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
    current: Option<usize>,
}

/// One thread.
#[derive(Default)]
struct Strand<'a> {
    unread: &'a [BlockRef],
    block: Option<Block>,
    /// The block's cursor before the event that was entered last, and after that event.
    last: Cursor,
    next: Cursor,
    events_left: u32,
    /// The number that the next event has, unless some are missing.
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
        Self { rank, timebase: rank.timebase, strands: Vec::new(), agenda: BinaryHeap::new(), current: None }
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
        Self { rank, timebase, strands, agenda, current: None }
    }

    /// [Prefetches](prefetch) the place at which it stands.
    #[inline]
    pub fn prefetch_place(&self) {
        self.current.iter().for_each(|&index| prefetch(&self.strands[index]));
    }

    /// Prefetches the events that follow there.
    #[inline]
    pub fn prefetch_events(&self) {
        if let Some(Strand { block: Some(block), next, .. }) = self.current.map(|index| &self.strands[index])
        {
            block.prefetch(next);
        }
    }

    /// The next step.
    #[inline(always)]
    pub fn step(&mut self) -> Option<Step<'_>> {
        // Nearly always one thread is left, in the middle of a block.
        let goes_on = |strand: &Strand<'_>| strand.events_left > 0 && !strand.inside;
        match self.current {
            Some(index) if self.agenda.is_empty() && goes_on(&self.strands[index]) => {
                let strand = &mut self.strands[index];
                (strand.last, strand.events_left) = (strand.next, strand.events_left - 1);
                let event = strand.block.as_ref()?.next(&mut strand.next, self.timebase)?;
                strand.expected = event.number.wrapping_add(1);
                Some(Step { event, enters: true, leaves: true, after_gap: false })
            }
            _ => self.any_step(),
        }
    }

    #[inline(never)]
    fn any_step(&mut self) -> Option<Step<'_>> {
        let index = match self.current {
            Some(index) if self.agenda.is_empty() && !self.strands[index].is_spent(self.rank) => index,
            _ => self.switch()?,
        };
        let (alone, strand) = (self.agenda.is_empty(), &mut self.strands[index]);
        let enters = !std::mem::take(&mut strand.inside);
        if !enters {
            strand.next = strand.last;
        } else if strand.events_left > 0 {
            (strand.last, strand.inside, strand.events_left) = (strand.next, !alone, strand.events_left - 1);
        } else {
            return strand.open_call(self.rank);
        }
        let event = strand.block.as_ref()?.next(&mut strand.next, self.timebase)?;
        let after_gap = event.number > strand.expected;
        strand.expected = event.number.wrapping_add(1);
        Some(Step { event, enters, leaves: alone || !enters, after_gap })
    }

    /// Lets `pass` move on within the current block, if one thread is left. It gives how many events it has passed.
    pub(crate) fn pass(&mut self, pass: impl FnOnce(&Block, &mut Cursor, Timebase) -> u32) {
        let Some(index) = self.current.filter(|_| self.agenda.is_empty()) else { return };
        let strand = &mut self.strands[index];
        if let Some(block) = strand.block.as_ref().filter(|_| !strand.inside) {
            let passed = pass(block, &mut strand.next, self.timebase);
            strand.events_left -= passed;
            strand.expected = strand.expected.wrapping_add(passed.into());
        }
    }

    /// The call of the last step again, for a reader that had to stop before it could leave it.
    #[inline(always)]
    pub fn again(&self) -> Option<Event<'_>> {
        let strand = &self.strands[self.current?];
        strand.block.as_ref()?.next(&mut strand.last.clone(), self.timebase)
    }

    /// Goes over to the strand whose next step is the earliest.
    fn switch(&mut self) -> Option<usize> {
        if let Some(index) = self.current.take() {
            let strand = &mut self.strands[index];
            if !strand.is_spent(self.rank) {
                let time = strand.next_time(self.timebase).unwrap_or_default();
                self.agenda.push(Reverse((time, strand.inside, index)));
            }
        }
        while let Some(Reverse((_, _, index))) = self.agenda.pop() {
            if !self.strands[index].is_spent(self.rank) {
                self.current = Some(index);
                break;
            }
        }
        self.current
    }
}

impl Strand<'_> {
    /// Whether it has no more steps. Reads the next block if that is due.
    #[inline]
    fn is_spent(&mut self, rank: &Rank) -> bool {
        !self.inside && self.events_left == 0 && !self.read_on(rank)
    }

    #[cold]
    fn read_on(&mut self, rank: &Rank) -> bool {
        self.block = None;
        while let Some(next) = self.unread.split_off_first() {
            // A damaged block shows as a gap.
            if let Some(block) = rank.read(next).filter(|_| next.summary.events > 0) {
                (self.block, self.next, self.events_left) =
                    (Some(block), Cursor::default(), next.summary.events);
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
        Some(match &self.block {
            Some(block) if self.inside => block.next(&mut self.last.clone(), timebase)?.end,
            Some(block) => block.next(&mut self.next.clone(), timebase)?.start,
            None => timebase.time(self.state?.calls.get(self.open_calls_entered)?.start),
        })
    }
}
