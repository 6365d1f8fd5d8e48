//! Which region each thread is in at each moment, from the markers among its events.

use std::collections::BTreeMap;
use std::ops::Range;

use trace_format::{Event, Function, Nanos, SiteId, ThreadId};
use trace_load::{Rank, RankFilter};

/// The regions of one rank over time. A region goes by the site of its markers.
#[derive(Default)]
pub struct Timeline {
    /// When each thread's innermost region changes, and to which.
    changes: BTreeMap<ThreadId, Vec<(Nanos, SiteId)>>,
    /// The regions that never ended, and when they began.
    pub unfinished: Vec<(ThreadId, SiteId, Nanos)>,
}

impl Timeline {
    /// Reads a rank's events, if it has any regions.
    pub fn of(rank: &Rank) -> Self {
        let mut timeline = Self::default();
        let mut stacks = BTreeMap::<ThreadId, Vec<(SiteId, Nanos)>>::new();
        if rank.trace.definitions.regions.is_empty() {
            return timeline;
        }
        rank.for_each_event(|event| {
            let (stack, site) = (stacks.entry(event.thread).or_default(), event.shape.site);
            match event.shape.function {
                Function::Region_begin => stack.push((site, event.end)),
                Function::Region_end => {
                    stack.truncate(stack.iter().rposition(|open| open.0 == site).unwrap_or(0))
                }
                _ => return,
            }
            let innermost = stack.last().map_or(SiteId::NONE, |open| open.0);
            timeline.changes.entry(event.thread).or_default().push((event.end, innermost));
        });
        for (thread, stack) in stacks {
            timeline.unfinished.extend(stack.into_iter().map(|(site, since)| (thread, site, since)));
        }
        timeline
    }

    /// The innermost region at a moment, or `SiteId::NONE`.
    pub fn at(&self, thread: ThreadId, moment: Nanos) -> SiteId {
        let changes = self.changes.get(&thread).map_or(&[][..], Vec::as_slice);
        changes[..changes.partition_point(|change| change.0 <= moment)]
            .last()
            .map_or(SiteId::NONE, |change| change.1)
    }

    /// All of a thread's time, in stretches with one innermost region each.
    pub fn stretches(&self, thread: ThreadId) -> impl Iterator<Item = (Range<Nanos>, SiteId)> {
        let changes = || self.changes.get(&thread).into_iter().flatten().copied();
        let ends = changes().map(|change| change.0).chain([Nanos(u64::MAX)]);
        let starts = [(Nanos(0), SiteId::NONE)].into_iter().chain(changes());
        starts.zip(ends).map(|((start, site), end)| (start..end, site))
    }
}

/// Measures the time for which any thread of a rank is in the regions that a filter keeps.
pub(crate) struct Stopwatch<'a> {
    filter: RankFilter<'a>,
    /// How many of them are open, and since when any has been.
    open: u32,
    since: Nanos,
    /// The end of the last call, and the time since then in those that have ended.
    last_call: Nanos,
    ended: Nanos,
}

impl<'a> Stopwatch<'a> {
    pub fn new(filter: RankFilter<'a>) -> Self {
        Self { filter, open: 0, since: Nanos(0), last_call: Nanos(0), ended: Nanos(0) }
    }

    /// Sees the rank's next event.
    pub fn see(&mut self, event: &Event<'_>) {
        match event.shape.function {
            Function::Region_begin if self.filter.keeps_shape(&event.shape) => {
                self.since = if self.open == 0 { event.end } else { self.since };
                self.open += 1;
            }
            Function::Region_end if self.open > 0 && self.filter.keeps_shape(&event.shape) => {
                self.open -= 1;
                if self.open == 0 {
                    self.ended += event.start - self.since.max(self.last_call);
                }
            }
            function if function.is_mpi() && !event.shape.failed_poll => self.last_call = event.end,
            _ => {}
        }
    }

    /// How much of the computation that has just ended was inside.
    pub fn lap(&mut self, computation: &Range<Nanos>) -> Nanos {
        let going_on =
            if self.open > 0 { computation.end - self.since.max(computation.start) } else { Nanos(0) };
        std::mem::take(&mut self.ended) + going_on
    }
}

/// The path of the regions that are open at a site, such as `step/level[2]`.
pub fn path_at(rank: &Rank, site: SiteId) -> Option<String> {
    Some(rank.regions(site).join("/")).filter(|path| !path.is_empty())
}
