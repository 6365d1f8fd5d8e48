//! Lays a thread's events out as the properly nested slices that timeline formats need.
//!
//! A trace gives nested calls before the call around them, and lets folds of polls overlap. Here a fold
//! becomes one slice as long as the time inside its polls, so that another tool's sums equal ours. Accesses to a
//! plain file become one slice before their end, as long as they were together if there is room for that.

use trace_base::order::Order;
use trace_format::*;
use trace_load::{Filter, Rank, RankFilter, Run};

/// Nested calls that are held back for the call around them. Any more go out beside it.
const MOST_HELD: usize = 1 << 16;

/// One end of a slice. `X` is what the caller attached to the event.
pub enum Edge<'a, X> {
    Open(RegionId),
    Close(RegionId),
    Enter(&'a Event<'a>, &'a X),
    Leave(&'a Event<'a>, &'a X),
}

/// The filter for an export with slices: regions stay when it picks some functions or communicators.
pub struct SliceFilter {
    calls: Filter,
    regions: Filter,
}

/// A [`SliceFilter`] for one rank.
pub struct RankSlices<'a> {
    calls: RankFilter<'a>,
    regions: RankFilter<'a>,
}

impl SliceFilter {
    pub fn new(filter: &Filter) -> Self {
        Self {
            calls: filter.clone(),
            regions: Filter { function: Vec::new(), comm: Vec::new(), ..filter.clone() },
        }
    }

    pub fn on(&self, run: &Run, rank: &Rank) -> RankSlices<'_> {
        RankSlices { calls: self.calls.on(run, rank), regions: self.regions.on(run, rank) }
    }
}

impl RankSlices<'_> {
    #[inline]
    pub fn keeps(&self, event: &Event<'_>) -> bool {
        match event.shape.function {
            Function::Region_begin => self.keeps_marker(event),
            Function::Region_end => true,
            Function::Skipped => false,
            _ => self.calls.keeps(event),
        }
    }

    pub fn keeps_marker(&self, event: &Event<'_>) -> bool {
        self.regions.keeps(event)
    }
}

struct Held<X> {
    event: Event<'static>,
    actions: Vec<Action>,
    extra: X,
}

impl<X> Held<X> {
    fn new(event: &Event<'_>, extra: X) -> Self {
        let bare = Event { shape: Shape { actions: &[], ..event.shape }, ..*event };
        Self { event: bare, actions: event.shape.actions.to_vec(), extra }
    }

    fn event(&self) -> Event<'_> {
        Event { shape: Shape { actions: &self.actions, ..self.event.shape }, ..self.event }
    }
}

/// The layout of one thread. The times that it gives never go back.
pub struct Nesting<'a, X> {
    definitions: &'a Definitions,
    now: Nanos,
    /// The open regions, outermost first.
    regions: Vec<RegionId>,
    held: Vec<Held<X>>,
}

impl<'a, X> Nesting<'a, X> {
    pub fn new(rank: &'a Rank) -> Self {
        Self { definitions: &rank.trace.definitions, now: Nanos(0), regions: Vec::new(), held: Vec::new() }
    }

    /// Takes the thread's next event. Calls that never returned come last, innermost first.
    pub fn add(&mut self, event: &Event<'_>, extra: X, emit: &mut impl FnMut(Nanos, Edge<'_, X>)) {
        let is_nested = event.shape.depth > 0;
        if is_nested && event.shape.function.family() == Family::Marker {
            return;
        }
        if is_nested || !self.held.is_empty() && event.shape.function.is_mpi() {
            self.held.push(Held::new(event, extra));
            if !is_nested || self.held.len() >= MOST_HELD {
                self.release(emit);
            }
            return;
        }
        self.release(emit);
        match event.shape.function {
            Function::Region_begin => self.follow_regions(event, emit),
            Function::Region_end => {
                let region = self.region_of(event);
                if let Some(depth) = self.regions.iter().position(|open| Some(*open) == region) {
                    self.close_regions(depth, event.end, emit);
                }
            }
            _ => {
                self.follow_regions(event, emit);
                let end = self.enter(event, &extra, emit);
                emit(self.advance(end), Edge::Leave(event, &extra));
            }
        }
    }

    /// Ends whatever is still open.
    pub fn finish(&mut self, emit: &mut impl FnMut(Nanos, Edge<'_, X>)) {
        self.release(emit);
        self.close_regions(0, self.now, emit);
    }

    fn advance(&mut self, to: Nanos) -> Nanos {
        self.now = self.now.max(to);
        self.now
    }

    /// Gives the time at which to leave.
    fn enter(&mut self, event: &Event<'_>, extra: &X, emit: &mut impl FnMut(Nanos, Edge<'_, X>)) -> Nanos {
        // Accesses with a depth took their time within a call or on another thread, and get none here.
        let is_own_access = event.shape.function.is_plain_file() && event.shape.depth == 0;
        let start = self.advance(if is_own_access { event.end - event.time } else { event.start });
        emit(start, Edge::Enter(event, extra));
        if event.shape.failed_poll { start + event.time } else { event.end }
    }

    fn release(&mut self, emit: &mut impl FnMut(Nanos, Edge<'_, X>)) {
        if self.held.is_empty() {
            return;
        }
        let mut held = std::mem::take(&mut self.held);
        held.order_by_key(|call| (call.event.start, call.event.shape.depth));
        let mut open: Vec<(&Held<X>, Nanos)> = Vec::new();
        for call in held.iter().map(Some).chain([None]) {
            let is_within = |outer: &Held<X>| {
                call.is_some_and(|Held { event, .. }| {
                    event.shape.depth > outer.event.shape.depth && event.start <= outer.event.end
                })
            };
            while let Some((outer, end)) = open.pop_if(|(outer, _)| !is_within(outer)) {
                emit(self.advance(end), Edge::Leave(&outer.event(), &outer.extra));
            }
            if let Some(call) = call {
                if open.is_empty() && call.event.shape.function.is_mpi() {
                    self.follow_regions(&call.event, emit);
                }
                open.push((call, self.enter(&call.event(), &call.extra, emit)));
            }
        }
    }

    fn region_of(&self, event: &Event<'_>) -> Option<RegionId> {
        self.definitions.sites.get(&event.shape.site).map(|site| site.region)
    }

    /// Opens the regions around an event. Their own markers may have been cut off, or never recorded.
    fn follow_regions(&mut self, event: &Event<'_>, emit: &mut impl FnMut(Nanos, Edge<'_, X>)) {
        if self.definitions.regions.is_empty() {
            return;
        }
        let current = self.regions.last().copied().unwrap_or(RegionId::NONE);
        let Some(innermost) = self.region_of(event).filter(|region| *region != current) else { return };
        let mut path: Vec<_> = self.definitions.region_path(innermost).map(|(id, _)| id).collect();
        path.reverse();
        let shared = path.iter().zip(&self.regions).take_while(|(wanted, open)| wanted == open).count();
        self.close_regions(shared, self.now, emit);
        for &region in &path[shared..] {
            self.regions.push(region);
            emit(self.advance(event.start), Edge::Open(region));
        }
    }

    fn close_regions(&mut self, keep: usize, at: Nanos, emit: &mut impl FnMut(Nanos, Edge<'_, X>)) {
        for region in self.regions.split_off(keep).into_iter().rev() {
            emit(self.advance(at), Edge::Close(region));
        }
    }
}

#[cfg(test)]
mod tests {
    use trace_format::builder::{RankBuilder, TraceBuilder};
    use trace_load::synthetic;

    use super::*;
    use crate::for_each_call;

    fn edges(fill: impl FnOnce(&mut RankBuilder) -> &mut RankBuilder) -> Vec<String> {
        let run = synthetic(TraceBuilder::ranks(1).rank(0, fill));
        let (mut nesting, mut edges) = (Nesting::new(&run.ranks[0]), Vec::new());
        let mut emit = |at: Nanos, edge: Edge<'_, ()>| {
            edges.push(match edge {
                Edge::Open(region) => format!("{at} [{region}"),
                Edge::Close(region) => format!("{at} {region}]"),
                Edge::Enter(event, ()) => format!("{at} ({}", event.shape.function),
                Edge::Leave(event, ()) => format!("{at} {})", event.shape.function),
            });
        };
        for_each_call(&run.ranks[0], |event, _| nesting.add(event, (), &mut emit));
        nesting.finish(&mut emit);
        edges
    }

    #[test]
    fn a_callbacks_calls_lie_within_their_caller() {
        let edges = edges(|r| r.depth(1).at(2..3).barrier().at(4..5).send(0, 8).depth(0).at(1..9).finalize());
        let expected =
            "1 (MPI_Finalize, 2 (MPI_Barrier, 3 MPI_Barrier), 4 (MPI_Send, 5 MPI_Send), 9 MPI_Finalize)";
        assert_eq!(edges.join(", "), expected);
    }

    #[test]
    fn overlapping_folds_follow_each_other_and_keep_their_times() {
        let edges = edges(|r| {
            r.at(10..90).polls(5, 30).call(Function::Test, &[]);
            r.at(12..95).polls(5, 20).call(Function::Iprobe, &[])
        });
        assert_eq!(edges, ["10 (MPI_Test", "40 MPI_Test)", "40 (MPI_Iprobe", "60 MPI_Iprobe)"]);
    }
}
