//! The times of one rank's iterations: found from its loops, or named by a region or a site.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use trace_base::order::Order;
use trace_format::{Event, Frame, Function, Nanos, SiteId, ThreadId};
use trace_load::symbols::{self, CallPath, Location};
use trace_load::{Filter, Item, Rank, Run};

use super::call_tree::CallTree;
use super::calls::{Calls, KindId};
use super::nest::{self, Nest};
use super::structure::{LoopId, Structure};
use super::{Doubt, Level, Loop, Request, cuts};

/// How many loops beside the nest are listed.
const OTHER_LOOPS: usize = 2;

/// One rank's iterations.
#[derive(Default)]
pub struct Steps {
    /// The thread that runs the loop.
    pub thread: ThreadId,
    /// Ascending, and without overlap.
    pub times: Vec<Range<Nanos>>,
    /// The loop, unless a region names it.
    pub found: Option<Loop>,
    /// The nest that takes the most time.
    pub nest: Vec<Level>,
    /// The level of the nest whose rounds the iterations are.
    pub level: Option<usize>,
    pub doubts: Vec<Doubt>,
    /// The other levels, and the longest loops beside the nest.
    pub other_loops: Vec<Loop>,
}

/// Looks for the iterations of a run's ranks.
pub struct Search<'a> {
    run: &'a Run,
    filter: &'a Filter,
    request: &'a Request,
    /// The frames of all the run's stacks.
    frames: FxHashSet<&'a Frame>,
}

impl<'a> Search<'a> {
    pub fn new(run: &'a Run, filter: &'a Filter, request: &'a Request) -> Self {
        // Opening a run makes equal stacks one allocation.
        let mut seen = FxHashSet::default();
        let sites = run.ranks.iter().flat_map(|rank| rank.trace.definitions.sites.values());
        let frames = sites
            .filter(|site| seen.insert(site.frames.as_ptr()))
            .flat_map(|site| site.frames.iter())
            .collect();
        Self { run, filter, request, frames }
    }

    /// The iterations of the first of a rank's threads that has any, the busiest first.
    pub fn steps(&self, rank: &Rank) -> Steps {
        let events = |blocks: &[trace_format::BlockRef]| {
            blocks.iter().map(|it| u64::from(it.summary.events)).sum::<u64>()
        };
        let mut threads: Vec<_> =
            rank.trace.blocks_by_thread().map(|blocks| (events(blocks), blocks[0].summary.thread)).collect();
        threads.order_by_key(|&(events, _)| std::cmp::Reverse(events));
        let mut found = threads.into_iter().map(|(_, thread)| match self.filter.region.is_empty() {
            true => self.in_loops(rank, thread),
            false => from_region(self.run, rank, thread, self.filter),
        });
        let busiest = found.next().unwrap_or_default();
        if busiest.times.is_empty() {
            found.find(|steps| !steps.times.is_empty()).unwrap_or(busiest)
        } else {
            busiest
        }
    }

    fn in_loops(&self, rank: &Rank, thread: ThreadId) -> Steps {
        let calls = Calls::of(self.run, rank, thread, self.filter.window());
        let structure = Structure::of(CallTree::of(self.run, &calls), &calls);
        let nest = Nest::of(&calls, &structure, &self.frames);
        let names = Names { run: self.run, calls: &calls, structure: &structure, nest: &nest };
        let mut steps = Steps { thread, nest: names.levels(), ..Steps::default() };
        let mut chosen = None;
        if let Some(site) = &self.request.site {
            let marks = names.marks(site);
            steps.times = cuts::at_marks(&calls, &structure, |kind| marks.contains(&kind));
            steps.found = marks.first().map(|&kind| names.by_call(kind, steps.times.len() as u64));
        } else {
            chosen = match self.request.level {
                Some(level) => level.checked_sub(1).filter(|&place| place < nest.levels.len()),
                None => nest.time_steps(),
            };
        }
        if let Some(place) = chosen {
            steps.times = cuts::of_level(&calls, &structure, nest.levels[place]);
            steps.nest[place].rounds = steps.times.len() as u64;
            steps.found = Some(names.by_loop(nest.levels[place].counted, steps.times.len() as u64));
            (steps.level, steps.doubts) = (Some(place + 1), nest.doubts(place, self.request.level.is_none()));
        }
        let other_levels = nest.levels.iter().enumerate().filter(|&(place, _)| Some(place) != chosen);
        let beside = nest.loops_within(None).into_iter().skip(1).take(OTHER_LOOPS);
        steps
            .other_loops
            .extend(other_levels.map(|(_, &level)| names.by_loop(level.counted, nest.rounds(level))));
        steps.other_loops.extend(beside.map(|id| names.by_loop(id, nest.tallies[id].rounds)));
        steps
    }
}

/// Puts names to the loops of one thread.
struct Names<'a> {
    run: &'a Run,
    calls: &'a Calls<'a>,
    structure: &'a Structure,
    nest: &'a Nest<'a>,
}

impl Names<'_> {
    fn call(&self, kind: KindId) -> symbols::Call {
        let kind = &self.calls.kinds[kind];
        self.run.call(self.calls.rank, kind.function, kind.site)
    }

    fn by_call(&self, kind: KindId, rounds: u64) -> Loop {
        Loop { rounds: rounds as usize, call: self.call(kind) }
    }

    /// The call of a loop that is made most nearly once in each of so many rounds.
    fn typical_call(&self, id: LoopId, rounds: u64) -> KindId {
        let held = (0..self.calls.kinds.len()).filter(|&kind| self.structure.holds(id, kind));
        let misfit = |calls: u64| (calls < rounds, calls.abs_diff(rounds));
        held.min_by_key(|&kind| misfit(self.calls.kinds[kind].calls)).expect("a loop is known by its calls")
    }

    fn by_loop(&self, id: LoopId, rounds: u64) -> Loop {
        self.by_call(self.typical_call(id, rounds), rounds)
    }

    /// A loop's head. Without its code, that is its first call.
    fn head(&self, id: LoopId) -> Arc<Location> {
        let (run, rank) = (self.run, self.calls.rank);
        let in_code = self.structure.code_of(id).and_then(|(code, id)| {
            Some(run.symbols.binaries.loop_head(
                rank.trace.definitions.modules.get(&code.module)?,
                &code.flow,
                id,
            ))
        });
        let first_call = || self.structure.tree.location(run, rank, self.structure.loops[id].node);
        let any_call = || self.call(self.typical_call(id, self.nest.tallies[id].rounds)).path.site.clone();
        in_code.or_else(first_call).unwrap_or_else(any_call)
    }

    fn levels(&self) -> Vec<Level> {
        let describe = |(place, &level): (usize, &nest::Level)| Level {
            level: place + 1,
            head: self.head(level.named),
            rounds: self.nest.rounds(level),
            share: self.nest.share(level),
            evidence: self.nest.evidence(level),
        };
        self.nest.levels.iter().enumerate().map(describe).collect()
    }

    /// The kinds of call that `--site` names. Of several calls, as in one function, the first stands for all.
    fn marks(&self, text: &str) -> Vec<KindId> {
        let named = |kind: KindId| {
            let kind = &self.calls.kinds[kind];
            Some((
                kind.function,
                named_frames(text, kind.function, self.run.path(self.calls.rank, kind.site))?,
            ))
        };
        let kinds = 0..self.calls.kinds.len();
        let first = kinds.clone().find_map(named);
        kinds.filter(|&kind| first.is_some() && named(kind) == first).collect()
    }
}

fn for_each_event(rank: &Rank, thread: ThreadId, mut visit: impl FnMut(&Event<'_>)) {
    let mut stream = rank.thread_stream(thread);
    while let Some(item) = stream.next() {
        if let Item::Event(event) = item {
            visit(&event);
        }
    }
}

/// Each outermost visit to the filter's regions is an iteration.
fn from_region(run: &Run, rank: &Rank, thread: ThreadId, filter: &Filter) -> Steps {
    let regions = Filter { region: filter.region.clone(), ..Filter::default() };
    let named = regions.on(run, rank);
    let mut open = None::<(SiteId, Nanos)>;
    let mut times = Vec::new();
    for_each_event(rank, thread, |event| match (event.shape.function, open) {
        (Function::Region_begin, None) if named.keeps(event) => open = Some((event.shape.site, event.end)),
        (Function::Region_end, Some((site, start))) if site == event.shape.site => {
            times.extend(filter.window().contains(&start).then_some(start..event.end));
            open = None;
        }
        _ => {}
    });
    Steps { thread, times, ..Steps::default() }
}

/// If `text` is the call's MPI function, or a function, `file:line` or address on its path: the frames
/// from the innermost out to the one that it names. Calls that have the same are one call of that place.
fn named_frames<'a>(text: &str, function: Function, path: &'a CallPath) -> Option<&'a [Arc<Location>]> {
    let ends_with = |whole: &str, separator: &str| {
        whole.strip_suffix(text.trim()).is_some_and(|rest| rest.is_empty() || rest.ends_with(separator))
    };
    let is_named = |frame: &Arc<Location>| {
        let line = frame.file.as_ref().zip(frame.line).map(|(file, line)| format!("{file}:{line}"));
        ends_with(&frame.caller, "::") || line.iter().chain(&frame.address).any(|place| ends_with(place, "/"))
    };
    let forms = [function.name(), function.name().trim_start_matches("MPI_")];
    if forms.iter().any(|name| name.eq_ignore_ascii_case(text.trim())) {
        return Some(std::slice::from_ref(&path.site));
    }
    path.frames.iter().position(is_named).map(|named| &path.frames[..=named])
}
