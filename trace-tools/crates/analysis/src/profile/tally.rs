//! The fold behind a profile: sums per row, and their spread over the ranks.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_base::order::Order;
use trace_format::sums::totals::{CallKey, Totals};
use trace_format::sums::traffic::Traffic;
use trace_format::*;
use trace_load::symbols::PathWeights;
use trace_load::{Filter, Rank, Run};

use super::answer::FunctionRow;
use super::code::{Source, thread_spans};
use super::keys::{data_file, describe_processes, is_start_or_end};
use super::paths::{self, FunctionTime};
use super::window::{self, time_within};
use super::{Key, Profile, RankTime, Row, RowKey, Spread, Sums, UnfinishedRow};
use crate::resources::{Node, Used};
use crate::spans::overlap;
use crate::totals::{self, Headline, Merge};

/// One or more profiles of a share of the ranks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    headline: Headline,
    filtered: bool,
    ranks: Vec<RankTime>,
    groupings: Vec<(Vec<Key>, FxHashMap<RowKey, Partial>)>,
    /// For each grouping, the number and time of the calls that have not returned.
    unfinished: Vec<FxHashMap<RowKey, (u64, Nanos)>>,
    functions: FxHashMap<String, FunctionTime>,
    has_stacks: bool,
    nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Partial {
    sums: Sums,
    spread: Spread,
    paths: PathWeights,
}

impl Tally {
    /// Folds the calls that `filter` keeps, once for each list of keys.
    pub fn of(run: &Run, filter: &Filter, groupings: &[&[Key]]) -> Self {
        let empty = Self {
            headline: Headline::of(run),
            filtered: !filter.is_empty(),
            ranks: Vec::new(),
            groupings: groupings.iter().map(|keys| (keys.to_vec(), FxHashMap::default())).collect(),
            unfinished: vec![FxHashMap::default(); groupings.len()],
            functions: FxHashMap::default(),
            has_stacks: false,
            nodes: Vec::new(),
        };
        totals::fold(
            run,
            filter,
            || empty.clone(),
            |tally, rank, totals| tally.add(run, rank, filter, totals),
        )
    }

    fn add(&mut self, run: &Run, rank: &Rank, filter: &Filter, totals: &Totals) {
        let clipped = filter.has_window().then(|| window::clipped(run, rank, filter, totals.clone()));
        let totals = clipped.as_ref().unwrap_or(totals);
        let calls = sums_by_call(rank, totals);
        let time = rank_time(run, rank, filter, totals, &calls);
        self.ranks.push(time);
        self.nodes.extend(Node::of(run, rank));
        self.has_stacks |= rank.trace.definitions.sites.values().any(|site| site.frames.len() > 1);
        let source = Source { run, rank, filter, totals, run_ns: time.run_ns };
        let (no_counts, mut functions) = (source.no_counts(), FxHashMap::default());
        for (keys, rows) in &mut self.groupings {
            let by_site = keys.contains(&Key::Site);
            let names_busiest = !keys.contains(&Key::Rank) && !keys.contains(&Key::Path);
            let mut own = FxHashMap::<RowKey, Sums>::default();
            let of_files = keys.contains(&Key::DataFile).then(|| sums_of_all_files(rank, totals, &calls));
            let of_tree = (keys.contains(&Key::Path) && rank.has_data_files())
                .then(|| calls.clone().into_iter().chain(sums_of_plain_files(rank, totals)).collect());
            let calls = of_files.as_ref().or(of_tree.as_ref()).unwrap_or(&calls);
            for (call, sums) in calls.iter().filter(|_| !keys.iter().any(|key| key.is_sampled())) {
                let key = RowKey::new(keys, run, rank, call);
                if by_site || names_busiest && !is_start_or_end(call.function) {
                    let paths = &mut rows.entry(key.clone()).or_default().paths;
                    paths.add(call.function, run.path(rank, call.site), sums.time_ns.0);
                }
                own.entry(key).or_default().add(sums);
            }
            source.rows(keys).into_iter().for_each(|(key, code)| own.entry(key).or_default().code.add(&code));
            own.retain(|key, _| of_files.is_none() || key.data_file.is_some());
            if describe_processes(keys) {
                own.values_mut().for_each(|sums| sums.used = Used::of(rank).map(Box::new));
            }
            if keys.contains(&Key::Path) {
                functions = paths::complete(rank.id(), &mut own);
            }
            for (key, mut sums) in own {
                sums.code.counters.add(&no_counts);
                let spread = Spread::of(rank.id(), sums.weight());
                rows.entry(key).or_default().add(Partial { sums, spread, paths: PathWeights::default() });
            }
        }
        self.add_functions(functions);
        unfinished_calls(run, rank, filter).iter().for_each(|call| self.add_unfinished(run, rank, call));
    }

    fn add_unfinished(&mut self, run: &Run, rank: &Rank, Event { thread, shape, time, .. }: &Event<'_>) {
        let call = CallKey {
            thread: *thread,
            function: shape.function,
            site: shape.site,
            comm: shape.comm(),
            size: None,
        };
        for ((keys, _), rows) in self.groupings.iter().zip(&mut self.unfinished) {
            let key = RowKey::new(keys, run, rank, &call);
            let lacks_file = keys.contains(&Key::DataFile) && key.data_file.is_none();
            if !lacks_file && !keys.iter().any(|key| key.is_sampled()) {
                let sums = rows.entry(key).or_default();
                *sums = (sums.0 + 1, sums.1 + *time);
            }
        }
    }

    fn add_functions(&mut self, more: FxHashMap<String, FunctionTime>) {
        more.into_iter().for_each(|(name, time)| self.functions.entry(name).or_default().add(&time));
    }

    /// The profiles, in the order of their lists of keys.
    pub fn finish(mut self) -> Vec<Profile> {
        self.ranks.order_by_key(|rank| rank.rank);
        let nodes = Node::once_each(self.nodes);
        let profile = |((keys, rows), unfinished): ((Vec<Key>, FxHashMap<RowKey, Partial>), _)| {
            let row = |(key, Partial { sums, spread, paths })| Row {
                key,
                sums,
                spread,
                heaviest: paths.heaviest(),
            };
            let mut rows: Vec<Row> = rows.into_iter().map(row).collect();
            let order = |row: &Row| Reverse(row.sums.weight());
            rows.order_by(|a, b| (order(a), &a.key).cmp(&(order(b), &b.key)));
            Profile {
                headline: self.headline.clone(),
                filtered: self.filtered,
                nodes: if describe_processes(&keys) { nodes.clone() } else { Vec::new() },
                keys,
                ranks: self.ranks.clone(),
                rows,
                unfinished: unfinished_rows(unfinished),
                functions: FunctionRow::all(&self.functions, self.ranks.len()),
                has_stacks: self.has_stacks,
            }
        };
        self.groupings.into_iter().zip(self.unfinished).map(profile).collect()
    }
}

impl Merge for Tally {
    fn merge(mut self, other: Self) -> Self {
        self.ranks.extend(other.ranks);
        self.nodes.extend(other.nodes);
        self.add_functions(other.functions);
        self.has_stacks |= other.has_stacks;
        for ((_, rows), (_, more)) in self.groupings.iter_mut().zip(other.groupings) {
            more.into_iter().for_each(|(key, row)| rows.entry(key).or_default().add(row));
        }
        for (rows, more) in self.unfinished.iter_mut().zip(other.unfinished) {
            for (key, (calls, time)) in more {
                let sums = rows.entry(key).or_default();
                *sums = (sums.0 + calls, sums.1 + time);
            }
        }
        Self { headline: self.headline.merge(other.headline), ..self }
    }
}

impl Partial {
    fn add(&mut self, more: Self) {
        self.sums.add(&more.sums);
        self.spread.add(more.spread);
        self.paths.merge(more.paths);
    }
}

fn unfinished_rows(sums: FxHashMap<RowKey, (u64, Nanos)>) -> Vec<UnfinishedRow> {
    let rows = sums.into_iter().map(|(key, (calls, time_ns))| UnfinishedRow { key, calls, time_ns });
    let mut rows = Vec::from_iter(rows);
    rows.order_by(|a, b| (b.time_ns, &a.key).cmp(&(a.time_ns, &b.key)));
    rows
}

/// A rank's outermost calls within its run time that `filter` keeps and that have not returned,
/// each with its time in the window.
fn unfinished_calls<'a>(run: &Run, rank: &'a Rank, filter: &Filter) -> Vec<Event<'a>> {
    let (kept, window) = (filter.on(run, rank), filter.window());
    let counts = |call: &Event<'_>| call.shape.depth == 0 && !is_start_or_end(call.shape.function);
    let is_in_window = |call: &Event<'_>| call.start < window.end && call.end >= window.start;
    let calls =
        rank.open_calls().filter(|call| counts(call) && is_in_window(call) && kept.keeps_shape(&call.shape));
    calls.map(|call| Event { time: time_within(&call, &window), ..call }).collect()
}

/// A rank's calls and bytes in one map. Ticks become nanoseconds here, so that all groupings add up alike.
pub fn sums_by_call(rank: &Rank, totals: &Totals) -> FxHashMap<CallKey, Sums> {
    sums_of(rank, totals, Function::is_mpi)
}

/// The same for its accesses to plain files.
pub fn sums_of_plain_files(rank: &Rank, totals: &Totals) -> FxHashMap<CallKey, Sums> {
    sums_of(rank, totals, Function::is_plain_file)
}

/// Those, and those of the `calls` of MPI that work on files.
fn sums_of_all_files(
    rank: &Rank,
    totals: &Totals,
    calls: &FxHashMap<CallKey, Sums>,
) -> FxHashMap<CallKey, Sums> {
    let of_mpi = calls.iter().filter(|(call, _)| data_file(rank, call).is_some());
    of_mpi.map(|(call, sums)| (*call, sums.clone())).chain(sums_of_plain_files(rank, totals)).collect()
}

fn sums_of(rank: &Rank, totals: &Totals, is_wanted: fn(Function) -> bool) -> FxHashMap<CallKey, Sums> {
    let mut calls = FxHashMap::<CallKey, Sums>::default();
    for (call, sums) in totals.calls.iter().filter(|(call, _)| is_wanted(call.function)) {
        let time_ns = rank.timebase.duration(sums.time);
        let startup_ns = if is_start_or_end(call.function) { time_ns } else { Nanos(0) };
        calls.insert(*call, Sums { calls: sums.calls, time_ns, startup_ns, ..Sums::default() });
    }
    for (flow, sums) in totals.flows.iter().filter(|(flow, _)| is_wanted(flow.call.function)) {
        let row = calls.entry(flow.call).or_default();
        *match (flow.traffic, flow.direction) {
            (Traffic::File, Direction::Out) => &mut row.bytes_written,
            (Traffic::File, Direction::In) => &mut row.bytes_read,
            (_, Direction::Out) => &mut row.bytes_sent,
            (_, Direction::In) => &mut row.bytes_received,
        } += Bytes(sums.bytes.max(0) as u64) * flow.peers.count.max(1).into();
    }
    calls
}

/// A rank's run time and time in MPI, from its totals and their [`sums_by_call`].
pub fn rank_time(
    run: &Run,
    rank: &Rank,
    filter: &Filter,
    totals: &Totals,
    calls: &FxHashMap<CallKey, Sums>,
) -> RankTime {
    let (mut window, life) = (filter.window(), rank.run_time());
    if filter.has_window() {
        window.start = window.start.max(rank.events_since().unwrap_or_default());
    }
    let nested =
        totals.calls.iter().filter(|(call, _)| call.function.is_mpi()).map(|(_, sums)| sums.nested).sum();
    let paused = rank.pauses().map(|pause| pause.end.min(window.end) - pause.start.max(window.start));
    let in_files = totals.calls.iter().filter(|(call, _)| call.function.is_plain_file());
    let run_ns = life.end.min(window.end) - life.start.max(window.start) - paused.sum();
    let mpi_ns = calls.values().map(Sums::time_in_run).sum::<Nanos>() - rank.timebase.duration(nested);
    let unfinished_ns = unfinished_calls(run, rank, filter).iter().map(|call| call.time).sum();
    let callers_ns = match rank.trace.header.thread_multiple {
        true => {
            let further =
                further_callers(rank).into_iter().map(|life| overlap(&life, &filter.window()).min(run_ns));
            (run_ns + further.sum()).max(mpi_ns + unfinished_ns)
        }
        false => run_ns,
    };
    let plain_files_ns = rank.timebase.duration(in_files.map(|(_, sums)| sums.time - sums.nested).sum());
    RankTime { rank: rank.id(), run_ns, callers_ns, mpi_ns, unfinished_ns, plain_files_ns }
}

/// When each thread but the first may be in MPI beside the others: from its first event to its last.
/// Without those events, the ones that are left at the end count for the run time.
pub fn further_callers(rank: &Rank) -> Vec<Range<Nanos>> {
    if !rank.trace.header.thread_multiple {
        return Vec::new();
    }
    if rank.trace.header.dropped.count() > 0 {
        return vec![rank.run_time(); rank.living_callers().saturating_sub(1)];
    }
    let mut spans = thread_spans(rank);
    rank.callers().filter_map(|thread| spans.remove(&thread)).collect()
}
