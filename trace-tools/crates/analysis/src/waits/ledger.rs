//! One rank's waits: counts each moment once, and tells a wrong order from a late sender.

use std::collections::VecDeque;
use std::ops::Range;

use trace_base::small_map::SmallMap;
use trace_format::{Nanos, prefetch};

use super::observer::Watcher;
use super::{CallSite, Pattern, Wait};
use crate::spans::part_within;

/// How many separate waits are remembered while some thread is in one long call.
const SPANS: usize = 1024;

pub(super) struct Ledger {
    /// The number and time of the waits.
    pub rows: SmallMap<(Pattern, CallSite), (u64, Nanos)>,
    /// The latest late senders, in order, which a later receive may yet show to be a wrong order.
    undecided: VecDeque<Wait>,
    room: usize,
    /// The waits that another thread's may overlap, in order, each with the part of it that was waiting.
    spans: Vec<(Range<Nanos>, Nanos)>,
}

impl Ledger {
    /// A ledger for one of so many ranks.
    pub fn new(ranks: usize) -> Self {
        let room = ((1 << 18) / ranks).clamp(8, 1024);
        Self { rows: SmallMap::default(), undecided: VecDeque::new(), room, spans: Vec::new() }
    }

    pub fn prefetch(&self) {
        self.rows.prefetch();
        prefetch(&self.spans[..]);
        [self.undecided.front(), self.undecided.back()].into_iter().flatten().for_each(prefetch);
    }

    /// Notes a span as waiting, and gives how much of it was not yet.
    #[inline]
    pub fn cover(&mut self, span: Range<Nanos>) -> Nanos {
        let first = self.spans.partition_point(|(old, _)| old.end <= span.start);
        let last = self.spans.partition_point(|(old, _)| old.start < span.end);
        let (mut whole, mut known, mut before) = (span.clone(), Nanos(0), Nanos(0));
        for (old, time) in self.spans.drain(first..last.max(first)) {
            (known, before) = (known + part_within(&span, &old, time), before + time);
            whole = whole.start.min(old.start)..whole.end.max(old.end);
        }
        let new = span.end - span.start - known;
        self.spans.insert(first, (whole, before + new));
        if self.spans.len() > SPANS {
            let older =
                self.spans.drain(..SPANS / 2).reduce(|(a, early), (b, late)| (a.start..b.end, early + late));
            self.spans.splice(..0, older);
        }
        new
    }

    /// No later wait can overlap those so far.
    #[inline]
    pub fn rest(&mut self) {
        self.spans.clear();
    }

    #[inline]
    pub fn add(&mut self, wait: Wait, observer: &mut Watcher<'_>) {
        if wait.pattern != Pattern::LateSender {
            return record(&mut self.rows, &wait, observer);
        }
        if self.undecided.len() == self.room {
            self.undecided.pop_front().inspect(|oldest| record(&mut self.rows, oldest, observer));
        }
        self.undecided.push_back(wait);
    }

    /// A message that was sent at `sent` had no receive until `posted`.
    #[inline(always)]
    pub fn received(&mut self, sent: Nanos, posted: Nanos, observer: &mut Watcher<'_>) {
        if sent < posted && self.undecided.back().is_some_and(|last| last.span.end > sent) {
            self.find_wrong_orders(sent, posted, observer);
        }
    }

    #[inline(never)]
    fn find_wrong_orders(&mut self, sent: Nanos, posted: Nanos, observer: &mut Watcher<'_>) {
        let first = self.undecided.partition_point(|wait| wait.span.end <= sent);
        let last = self.undecided.partition_point(|wait| wait.span.end <= posted);
        for wait in self.undecided.drain(first..last.max(first)) {
            record(&mut self.rows, &Wait { pattern: Pattern::WrongOrder, ..wait }, observer);
        }
    }

    pub fn close(&mut self, observer: &mut Watcher<'_>) {
        self.undecided.drain(..).for_each(|wait| record(&mut self.rows, &wait, observer));
    }
}

#[inline]
fn record(rows: &mut SmallMap<(Pattern, CallSite), (u64, Nanos)>, wait: &Wait, observer: &mut Watcher<'_>) {
    let (count, time) = rows.at((wait.pattern, wait.call));
    (*count, *time) = (*count + 1, *time + wait.time);
    if let Some(observer) = observer {
        observer.wait(wait);
    }
}
