//! The values of one rank, each on its node of the call tree.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_analysis::profile::{is_start_or_end, rank_time, sums_by_call, sums_of_plain_files};
use trace_analysis::regions::Timeline;
use trace_analysis::waits::Stretch;
use trace_analysis::{samples, threads, totals};
use trace_base::numbering::Numbering;
use trace_format::sums::totals::Totals;
use trace_format::*;
use trace_load::{Filter, Rank, Run};

use super::metric::Metric;
use super::tree::{ROOT, Tree};
use super::waiting::RankWaiting;

const FIRST: ThreadId = ThreadId(0);

/// The values by thread, node and metric.
pub type Values = BTreeMap<(ThreadId, usize, Metric), u64>;

struct Cells<'a> {
    run: &'a Run,
    rank: &'a Rank,
    filter: &'a Filter,
    tree: &'a mut Tree,
    values: Values,
    /// The time that calls and samples account for, by the thread and the innermost region.
    placed: FxHashMap<(ThreadId, RegionId), Nanos>,
}

pub fn of_rank(run: &Run, rank: &Rank, filter: &Filter, tree: &mut Tree, waiting: RankWaiting) -> Values {
    let mut cells = Cells { run, rank, filter, tree, values: Values::new(), placed: FxHashMap::default() };
    let totals = totals::of(run, rank, filter);
    cells.add(FIRST, ROOT, Metric::Visits, 1);
    cells.add_calls(&totals);
    cells.add_unfinished_calls();
    cells.add_samples();
    cells.add_unsampled(&totals);
    cells.add_counters(&totals);
    cells.add_idling(&totals);
    cells.add_waiting(waiting);
    cells.values
}

impl Cells<'_> {
    fn add(&mut self, thread: ThreadId, node: usize, metric: Metric, value: u64) {
        if value > 0 {
            let sum = self.values.entry((thread, node, metric)).or_default();
            *sum = sum.saturating_add(value);
        }
    }

    fn add_computation(&mut self, thread: ThreadId, node: usize, time: Nanos) {
        self.add(thread, node, Metric::Time, time.0);
        self.add(thread, node, Metric::Computation, time.0);
    }

    fn region_of(&self, site: SiteId) -> RegionId {
        self.rank.trace.definitions.sites.get(&site).map_or(RegionId::NONE, |site| site.region)
    }

    fn place(&mut self, thread: ThreadId, site: SiteId, time: Nanos) {
        *self.placed.entry((thread, self.region_of(site))).or_default() += time;
    }

    fn add_calls(&mut self, totals: &Totals) {
        let (run, rank) = (self.run, self.rank);
        // The order of the nodes must not depend on that of a hash table.
        let calls = BTreeMap::from_iter(
            sums_by_call(rank, totals).into_iter().chain(sums_of_plain_files(rank, totals)),
        );
        for (call, sums) in calls {
            let node = self.tree.call(run, rank, (call.function, call.site));
            let is_about_files = matches!(call.function.family(), Family::File | Family::PlainFile);
            for (metric, value) in [
                (Metric::Time, sums.time_ns.0),
                (Metric::Visits, sums.calls),
                (Metric::Sent, sums.bytes_sent.0),
                (Metric::Received, sums.bytes_received.0),
                (Metric::Read, sums.bytes_read.0),
                (Metric::Written, sums.bytes_written.0),
                (Metric::InFiles, if is_about_files { sums.time_ns.0 } else { 0 }),
            ] {
                self.add(call.thread, node, metric, value);
            }
            let nested = totals.calls.get(&call).map_or(Nanos(0), |sums| rank.timebase.duration(sums.nested));
            self.place(call.thread, call.site, sums.time_in_run() - nested);
        }
    }

    fn add_unfinished_calls(&mut self) {
        let (run, rank, kept) = (self.run, self.rank, self.filter.on(self.run, self.rank));
        for Event { thread, shape, time, .. } in rank.open_calls().filter(|call| kept.keeps(call)) {
            let node = self.tree.call(run, rank, (shape.function, shape.site));
            self.add(thread, node, Metric::Time, time.0);
            self.add(thread, node, Metric::Visits, 1);
            if shape.depth == 0 && !is_start_or_end(shape.function) {
                self.place(thread, shape.site, time);
            }
        }
    }

    fn add_samples(&mut self) {
        let stacks = RefCell::new(Numbering::default());
        let number = |stack: &samples::Stack<'_>| stacks.borrow_mut().number(stack.lines());
        let mut sums = BTreeMap::<_, Nanos>::new();
        samples::for_each_kept(self.run, self.rank, self.filter, true, number, |sample, site, &stack| {
            *sums.entry((sample.thread, site, stack)).or_default() += sample.weight;
        });
        let stacks = stacks.into_inner();
        for ((thread, site, stack), time) in sums {
            let node =
                self.tree.code(self.rank, self.region_of(site), stacks.values()[stack as usize].iter()).0;
            self.add_computation(thread, node, time);
            self.place(thread, site, time);
        }
    }

    /// Gives each region its visits, and the time in it that is in no call and no sample. What is left of the first
    /// thread's run time goes to the root.
    fn add_unsampled(&mut self, totals: &Totals) {
        let (run, rank, filter) = (self.run, self.rank, self.filter);
        let (kept, timeline) = (filter.on(run, rank), Timeline::of(rank));
        let (life, window) = (rank.run_time(), filter.window());
        let since = life.start.max(window.start).max(rank.events_since().unwrap_or_default());
        let mut times = BTreeMap::<(ThreadId, RegionId), Nanos>::new();
        for thread in rank.threads() {
            for (span, site) in timeline.stretches(thread).filter(|(_, site)| *site != SiteId::NONE) {
                if kept.keeps_call(Function::Region_begin, site, None) {
                    let time = span.end.min(life.end).min(window.end) - span.start.max(since);
                    *times.entry((thread, self.region_of(site))).or_default() += time;
                }
            }
        }
        // Otherwise the rest would include the calls that the filter leaves out.
        if kept.keeps_call(Function::Region_begin, SiteId::NONE, None) && filter.function.is_empty() {
            let in_regions =
                times.iter().filter(|((thread, _), _)| *thread == FIRST).map(|(_, time)| *time).sum();
            let run_time = rank_time(run, rank, filter, totals, &FxHashMap::default()).run_ns;
            times.insert((FIRST, RegionId::NONE), run_time - in_regions);
        }
        for ((thread, region), time) in times {
            let node = self.tree.regions(rank, region);
            self.add_computation(
                thread,
                node,
                time - self.placed.get(&(thread, region)).copied().unwrap_or_default(),
            );
        }
        let ends = totals.calls.iter().filter(|(call, _)| call.function == Function::Region_end);
        for (call, sums) in BTreeMap::from_iter(ends) {
            let node = self.tree.regions(rank, self.region_of(call.site));
            self.add(call.thread, node, Metric::Visits, sums.calls);
        }
    }

    fn add_counters(&mut self, totals: &Totals) {
        let (run, rank, definitions) = (self.run, self.rank, &self.rank.trace.definitions);
        for (&(call, counter), counts) in BTreeMap::from_iter(&totals.counts) {
            let Some(metric) = definitions.counters.get(&counter).map(|name| Metric::of_counter(name)) else {
                continue;
            };
            let (region, site) = (self.region_of(call.site), (call.function, call.site));
            let before = match call.function {
                Function::Region_begin => {
                    let around = definitions.regions.get(&region).map_or(RegionId::NONE, |it| it.parent);
                    self.tree.regions(rank, around)
                }
                function if function.family() == Family::Marker => self.tree.regions(rank, region),
                _ => {
                    let node = self.tree.call(run, rank, site);
                    self.add(call.thread, node, metric.clone(), counts.inside);
                    self.tree.before(run, rank, site)
                }
            };
            self.add(call.thread, before, metric, counts.before);
        }
    }

    /// The idling of all a rank's threads goes to the first: in each parallel region, in each call outside them, and
    /// at the root for serial code.
    fn add_idling(&mut self, totals: &Totals) {
        let (run, rank) = (self.run, self.rank);
        if rank.trace.team_work.is_empty() || !self.filter.function.is_empty() || !self.filter.comm.is_empty()
        {
            return;
        }
        let (threads, regions) = threads::of_rank(run, rank, self.filter);
        let others = u64::from(threads - 1);
        let mut serial = rank_time(run, rank, self.filter, totals, &FxHashMap::default()).run_ns;
        for region in regions {
            let node = self.tree.parallel_region(rank, &region.place.path);
            self.add(FIRST, node, Metric::Idle, (region.idle_ns + region.idle_in_mpi_ns).0);
            serial = serial - region.time_ns;
        }
        let is_outside = |site| !rank.trace.definitions.in_parallel.contains_key(site);
        let calls = sums_by_call(rank, totals);
        for (call, sums) in calls.iter().filter(|(call, _)| call.thread == FIRST && is_outside(&call.site)) {
            let node = self.tree.call(run, rank, (call.function, call.site));
            self.add(FIRST, node, Metric::Idle, (sums.time_in_run() * others).0);
            serial = serial - sums.time_in_run();
        }
        if self.filter.region.is_empty() {
            self.add(FIRST, ROOT, Metric::Idle, (serial * others).0);
        }
    }

    fn add_waiting(&mut self, RankWaiting { waits, caused, critical }: RankWaiting) {
        let (run, rank) = (self.run, self.rank);
        for ((thread, call, pattern), time) in BTreeMap::from_iter(waits) {
            let node = self.tree.call(run, rank, call);
            self.add(thread, node, Metric::Waiting(pattern), time.0);
        }
        for (metric, mut stretches) in [(Metric::Caused, caused), (Metric::Critical, critical)] {
            stretches.sort_unstable();
            for (Stretch { from, to }, time) in stretches.into_iter().filter(|(_, time)| time.0 > 0) {
                let node = if from.is_some() {
                    self.tree.before(run, rank, to)
                } else {
                    self.tree.call(run, rank, to)
                };
                self.add(FIRST, node, metric.clone(), time.0);
            }
        }
    }
}
