//! The times of one rank's iterations: found from its calls, or named by a region or a site.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::{Action, Event, Family, Function, Nanos, SiteId, ThreadId};
use trace_load::symbols::{self, CallPath, Location};
use trace_load::{Filter, Item, Rank, Run};

use super::levels;
use super::sequence::Call;
use super::{Request, cuts, readings};

/// A loop, by a call that each of its rounds makes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Loop {
    /// How many rounds it has.
    pub rounds: usize,
    /// The call.
    #[serde(flatten)]
    pub call: symbols::Call,
}

/// One rank's iterations.
#[derive(Default)]
pub struct Steps {
    /// The thread that runs the loop.
    pub thread: ThreadId,
    /// Ascending, and without overlap.
    pub times: Vec<Range<Nanos>>,
    /// The loop itself, unless a region names it, and then the others that might have been meant.
    pub loops: Vec<Loop>,
}

/// The iterations of the first of a rank's threads that has any, the busiest first.
pub fn of(run: &Run, rank: &Rank, filter: &Filter, request: &Request) -> Steps {
    let events =
        |blocks: &[trace_format::BlockRef]| blocks.iter().map(|it| u64::from(it.summary.events)).sum::<u64>();
    let mut threads: Vec<_> =
        rank.trace.blocks_by_thread().map(|blocks| (events(blocks), blocks[0].summary.thread)).collect();
    threads.sort_by_key(|&(events, _)| std::cmp::Reverse(events));
    let find = |(_, thread)| match filter.region.is_empty() {
        true => from_calls(run, rank, thread, filter, request.site.as_deref()),
        false => from_region(run, rank, thread, filter),
    };
    threads.into_iter().map(find).find(|steps| !steps.times.is_empty()).unwrap_or_default()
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
    Steps { thread, times, loops: Vec::new() }
}

fn from_calls(run: &Run, rank: &Rank, thread: ThreadId, filter: &Filter, site: Option<&str>) -> Steps {
    // Kinds go by source lines, since a compiler copies a call when it unrolls or peels a loop.
    let mut kinds = Vec::<(Function, Arc<CallPath>)>::new();
    let mut by_place = FxHashMap::default();
    let mut by_site = FxHashMap::<(Function, SiteId), u32>::default();
    let (mut calls, window) = (Vec::new(), filter.window());
    for_each_event(rank, thread, |event| {
        let (shape, family) = (event.shape, event.shape.function.family());
        if shape.failed_poll
            || shape.depth > 0
            || matches!(family, Family::Marker | Family::Environment)
            || !window.contains(&event.start)
        {
            return;
        }
        let kind = *by_site.entry((shape.function, shape.site)).or_insert_with(|| {
            *by_place.entry((shape.function, run.path(rank, shape.site).clone())).or_insert_with_key(
                |place| {
                    kinds.push(place.clone());
                    kinds.len() as u32 - 1
                },
            )
        });
        let peer = shape.actions.iter().find_map(|action| match action {
            Action::Send(it) | Action::Receive(it) => Some(it.message.peer),
            Action::Request(it) => Some(it.message.peer),
            _ => None,
        });
        let peer = peer.map(|peer| peer.rank().map_or(u16::MAX, |rank| rank.0 as u16));
        calls.push(Call {
            kind,
            peer,
            collective: family == Family::Collective,
            output: is_output(shape.function),
            start: event.start.0,
            end: event.end.0,
        });
    });
    let life = rank.run_time();
    let run_time = life.start.max(window.start).0..life.end.min(window.end).0;
    let found = match site {
        None => levels::find(&calls).filter(|it| !readings::is_a_burst(&calls, &it.steps, run_time.clone())),
        Some(text) => {
            // Of several calls that the text names, as in one function, the first stands for all.
            let named =
                kinds.iter().map(|(function, path)| Some((*function, named_frames(text, *function, path)?)));
            let first = named.clone().flatten().next();
            let marking: Vec<bool> = named.map(|call| call.is_some() && call == first).collect();
            let steps = (0..calls.len()).filter(|&at| marking[calls[at].kind as usize]).collect();
            first.map(|_| levels::Levels { steps, others: Vec::new(), is_certain: true })
        }
    };
    let Some(levels) = found else { return Steps::default() };
    let times = cuts::steps(&calls, &levels.steps, run_time);
    let describe = |(kind, rounds): (u32, usize)| {
        let (function, path) = kinds[kind as usize].clone();
        Loop { rounds, call: symbols::Call { function: function.name(), path } }
    };
    let own = (calls[levels.steps[0]].kind, times.len());
    // A site that also marks the steps would only name their stages.
    let others = levels.others.into_iter().filter(|other| other.0 != own.0);
    Steps {
        thread,
        times: times.iter().map(|time| Nanos(time.start)..Nanos(time.end)).collect(),
        loops: [own].into_iter().chain(others).map(describe).collect(),
    }
}

fn is_output(function: Function) -> bool {
    use Function as F;
    let to_root = [F::Gather, F::Igather, F::Gatherv, F::Igatherv, F::Reduce, F::Ireduce];
    function.family() == Family::File || to_root.contains(&function.base())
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
