//! What a profile knows of the application's own code: the time in regions, samples, and counters.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trace_format::file::Ending;
use trace_format::sums::totals::{CallKey, Totals};
use trace_format::{BlockRef, CounterId, Function, Nanos, SiteId, ThreadId};
use trace_load::{Filter, Rank, Run};

use super::window;
use super::{Key, RowKey, is_start_or_end};
use crate::counters::{Breakdown, Counts};
use crate::regions::{Timeline, path_at};
use crate::samples::{self, Path};
use crate::spans::overlap;

/// A row's sums beyond its MPI calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    /// How often its region was entered.
    pub visits: u64,
    /// The time in its region or path, in and out of MPI, with all that lies within.
    pub inclusive_ns: Nanos,
    /// The same without the regions or functions within.
    pub exclusive_ns: Nanos,
    /// The stack samples that end in its path.
    pub samples: u64,
    /// What was counted in `exclusive_ns` where the keys [`cover_computation`], and else in its calls.
    pub counters: Counts,
    /// What was counted in the computation that leads up to its calls and markers.
    pub computation: Counts,
}

/// Whether these keys divide up all of a run's time, and not only its MPI calls.
pub fn cover_computation(keys: &[Key]) -> bool {
    keys.iter().all(|key| key.divides_all_time())
}

impl Code {
    /// Adds others.
    pub fn add(&mut self, more: &Self) {
        self.visits = self.visits.saturating_add(more.visits);
        self.inclusive_ns += more.inclusive_ns;
        self.exclusive_ns += more.exclusive_ns;
        self.samples += more.samples;
        self.counters.add(&more.counters);
        self.computation.add(&more.computation);
    }

    /// The cycles per instruction outside MPI, whose busy waiting would blur them.
    pub fn breakdown(&self) -> Option<Breakdown> {
        Breakdown::of(&self.computation)
    }

    /// The fields in JSON and CSV that these keys call for. `mpi` is the time in the row's calls.
    pub fn fields(&self, keys: &[Key], mpi: Nanos) -> Vec<(&'static str, Value)> {
        let mut fields = Vec::new();
        let by_samples = keys.iter().any(|&key| key == Key::Path || key.is_sampled());
        let by_region = keys.contains(&Key::Region) && cover_computation(keys);
        if by_samples || by_region {
            fields.extend([
                if by_samples { ("samples", json!(self.samples)) } else { ("visits", json!(self.visits)) },
                ("inclusive_ns", json!(self.inclusive_ns)),
                ("exclusive_ns", json!(self.exclusive_ns)),
            ]);
        }
        if !self.counters.is_empty() {
            fields.extend([
                ("counters", json!(self.counters)),
                ("computation_counters", json!(self.computation)),
                ("derived", json!(self.derived(keys, mpi))),
                ("cpi", json!(self.breakdown())),
            ]);
        }
        fields
    }

    /// The figures that follow from `counters`.
    pub fn derived(&self, keys: &[Key], mpi: Nanos) -> BTreeMap<&'static str, f64> {
        self.counters.derived(if cover_computation(keys) { self.exclusive_ns } else { mpi })
    }
}

/// One rank, as the source of the [`Code`] of rows.
pub struct Source<'a> {
    pub run: &'a Run,
    pub rank: &'a Rank,
    pub filter: &'a Filter,
    pub totals: &'a Totals,
    /// The rank's run time, as far as it is recorded and within the filter's window.
    pub run_ns: Nanos,
}

/// A stand-in for a thread's computation within the regions of `site`.
fn computation(thread: ThreadId, site: SiteId) -> CallKey {
    CallKey { thread, function: Function::Region_begin, site, comm: None, size: None }
}

/// When each thread but the first is measured: while it has events. Otherwise it is the run time.
pub(super) fn thread_spans(rank: &Rank) -> BTreeMap<ThreadId, Range<Nanos>> {
    let span = |blocks: &[BlockRef]| {
        let (first, last) = (&blocks[0].summary, &blocks[blocks.len() - 1].summary);
        (first.thread, rank.timebase.time(first.start)..rank.timebase.time(last.end))
    };
    let is_known = |(thread, _): &(ThreadId, _)| thread.0 > 0 && rank.trace.header.dropped.count() == 0;
    rank.trace.blocks_by_thread().map(span).filter(is_known).collect()
}

impl Source<'_> {
    /// The rows for these keys that have any such sums.
    pub fn rows(&self, keys: &[Key]) -> FxHashMap<RowKey, Code> {
        let (mut rows, definitions) = (FxHashMap::default(), &self.rank.trace.definitions);
        if keys.iter().any(|key| key.is_sampled()) {
            self.add_samples(keys, &mut rows);
            rows.values_mut().for_each(|code| code.inclusive_ns = code.exclusive_ns);
            return rows;
        }
        if cover_computation(keys) && (keys.contains(&Key::Region) || !definitions.counters.is_empty()) {
            self.add_regions(keys, &mut rows);
        }
        if keys.contains(&Key::Path) {
            self.add_samples(keys, &mut rows);
        }
        self.add_counts(keys, &mut rows);
        rows
    }

    /// Each counter that was asked for: zero if the rank has readings of it, and else absent.
    pub fn no_counts(&self) -> Counts {
        let read: BTreeSet<CounterId> = self.totals.counts.keys().map(|&(_, counter)| counter).collect();
        let asked = self.rank.trace.definitions.counters.iter();
        Counts(asked.map(|(id, name)| (name.clone(), read.contains(id).then_some(0))).collect())
    }

    fn key(&self, keys: &[Key], call: &CallKey) -> RowKey {
        RowKey::new(keys, self.run, self.rank, call)
    }

    /// The row of the region around the one that `marker` begins or ends.
    fn key_around(&self, keys: &[Key], marker: &CallKey) -> RowKey {
        let mut regions = self.rank.regions(marker.site);
        regions.pop();
        let region = (keys.contains(&Key::Region) && !regions.is_empty()).then(|| regions.join("/"));
        RowKey { region, ..self.key(keys, marker) }
    }

    fn add_regions(&self, keys: &[Key], rows: &mut FxHashMap<RowKey, Code>) {
        let (rank, window) = (self.rank, self.filter.window());
        let ends = self.totals.calls.iter().filter(|(call, _)| call.function == Function::Region_end);
        let mut visits = match self.filter.has_window() && !rank.trace.definitions.regions.is_empty() {
            true => window::visits(self.run, rank, self.filter),
            false => {
                ends.map(|(call, sums)| (*call, sums.calls, rank.timebase.duration(sums.time))).collect()
            }
        };
        if rank.trace.ending != Ending::Finished {
            let kept = self.filter.on(self.run, rank);
            let open = Timeline::of(rank)
                .unfinished
                .into_iter()
                .filter(|open| kept.keeps_call(Function::Region_end, open.1, None));
            let lasted = |since: Nanos| rank.run_time().end.min(window.end) - since.max(window.start);
            visits.extend(open.map(|(thread, site, since)| (computation(thread, site), 1, lasted(since))));
        }
        let whole = self.filter.on(self.run, rank).keeps_call(Function::Region_end, SiteId::NONE, None);
        let calls = self.totals.calls.keys().chain(visits.iter().map(|visit| &visit.0));
        let threads: BTreeSet<ThreadId> = calls.map(|call| call.thread).filter(|_| whole).collect();
        let (finer, mut regions) = ([keys, &[Key::Region]].concat(), FxHashMap::<RowKey, Code>::default());
        let spans = thread_spans(rank);
        let life =
            |thread| spans.get(&thread).map_or(self.run_ns, |span| overlap(span, &window).min(self.run_ns));
        let outside = threads.into_iter().map(|thread| (computation(thread, SiteId::NONE), 0, life(thread)));
        for (marker, visits, time) in outside.chain(visits.iter().copied()) {
            let code = Code { visits, inclusive_ns: time, exclusive_ns: time, ..Code::default() };
            regions.entry(self.key(&finer, &marker)).or_default().add(&code);
        }
        for (marker, _, time) in visits {
            regions
                .entry(self.key_around(&finer, &marker))
                .and_modify(|code| code.exclusive_ns = code.exclusive_ns - time);
        }
        for (key, code) in regions {
            match keys.contains(&Key::Region) {
                true => rows.entry(key).or_default().add(&code),
                false => {
                    rows.entry(RowKey { region: None, ..key }).or_default().exclusive_ns += code.exclusive_ns
                }
            }
        }
    }

    fn add_samples(&self, keys: &[Key], rows: &mut FxHashMap<RowKey, Code>) {
        let by_region = keys.contains(&Key::Region);
        let code = |stack: &samples::Stack<'_>| match keys.iter().find(|key| key.is_sampled())? {
            Key::Loop => stack.loop_head(),
            _ => Some(stack.line()),
        };
        let mut sums = FxHashMap::<_, (u64, Nanos)>::default();
        samples::for_each_kept(self.run, self.rank, self.filter, by_region, code, |sample, site, code| {
            let path = keys.contains(&Key::Path).then(|| sample.path.clone());
            let sum = sums.entry((sample.thread, site, path, code.clone())).or_default();
            *sum = (sum.0 + 1, sum.1 + sample.weight);
        });
        for ((thread, site, path, code), (samples, exclusive_ns)) in sums {
            let key = RowKey {
                path: path.map(|path| path.to_vec()),
                code,
                function: None,
                site: None,
                ..self.key(keys, &computation(thread, site))
            };
            rows.entry(key).or_default().add(&Code { samples, exclusive_ns, ..Code::default() });
        }
    }

    fn add_counts(&self, keys: &[Key], rows: &mut FxHashMap<RowKey, Code>) {
        let (names, covers) = (&self.rank.trace.definitions.counters, cover_computation(keys));
        for ((call, counter), counts) in &self.totals.counts {
            let (Some(name), is_mpi) = (names.get(counter), call.function.is_mpi()) else { continue };
            let key = match call.function {
                Function::Region_begin if covers => self.key_around(keys, call),
                _ => self.key(keys, call),
            };
            if is_mpi && !((covers || key.path.is_some()) && is_start_or_end(call.function)) {
                rows.entry(key.clone()).or_default().counters.count(name, Some(counts.inside));
            }
            // In a tree, the computation is a leaf beside the call that follows it.
            let (key, is_own) = match key.path.as_deref() {
                Some([callers @ .., function]) if is_mpi => (
                    RowKey { path: Some([callers, &[format!("(before {function})")]].concat()), ..key },
                    true,
                ),
                Some(_) => {
                    (RowKey { path: Some(self.marker_path(call)), function: None, site: None, ..key }, true)
                }
                None if is_mpi || covers => (key, covers),
                None => continue,
            };
            let row = rows.entry(key).or_default();
            row.computation.count(name, Some(counts.before));
            row.counters.count(name, is_own.then_some(counts.before));
        }
    }

    /// A marker has no stack, so the computation before it goes by its region.
    fn marker_path(&self, marker: &CallKey) -> Path {
        let region = match marker.function {
            Function::Region_begin => self.key_around(&[Key::Region], marker).region,
            _ => path_at(self.rank, marker.site),
        };
        vec![region.map_or("(between regions)".into(), |region| format!("(in {region})"))]
    }
}
