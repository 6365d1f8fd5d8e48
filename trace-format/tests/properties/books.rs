//! Events in the plainest form, for a test to keep books with.

use std::collections::BTreeMap;

use trace_format::*;

/// An event that owns its actions.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub head: Head,
    pub actions: Vec<Action>,
    pub span: Span,
    pub next_request: u64,
}

/// Each thread's events, by number.
pub type Books = BTreeMap<(ThreadId, u64), Entry>;

impl Entry {
    pub fn of(event: &Event<'_>) -> Self {
        let Shape { function, site, depth, truncated, failed_poll, actions } = event.shape;
        let flags = u64::from(truncated) * Head::TRUNCATED + u64::from(failed_poll) * Head::FAILED_POLL;
        let [start, end, time] = [event.start, event.end, event.time].map(|time| Ticks(time.0));
        Self {
            head: Head(Head::new(function, site, depth).0 | flags),
            actions: actions.to_vec(),
            span: Span { start, end, time, calls: event.calls },
            next_request: event.next_request,
        }
    }
}

pub fn requests_started(actions: &[Action]) -> u64 {
    actions.iter().filter_map(Action::started).count() as u64
}

/// The events that can be read, none of which may come twice, and all the damage that was met.
pub fn read_books(trace: &RankTrace) -> (Books, Vec<Problem>) {
    let (mut books, mut problems) = (Books::new(), trace.problems.clone());
    for block in trace.blocks.iter().filter_map(|block| trace.read(block).map_err(|e| problems.push(e)).ok())
    {
        for event in block.events(Timebase::IDENTITY) {
            assert_eq!(books.insert((event.thread, event.number), Entry::of(&event)), None);
        }
    }
    (books, problems)
}

/// The events of a trace that must be sound.
#[track_caller]
pub fn sound_books(trace: &RankTrace) -> Books {
    let (books, problems) = read_books(trace);
    assert_eq!(problems, []);
    books
}

/// Compares one event at a time, so that a failure shows the first difference.
#[track_caller]
pub fn assert_same(read: &Books, written: &Books) {
    read.iter().zip(written).for_each(|(read, written)| assert_eq!(read, written));
    assert_eq!(read.len(), written.len());
}
