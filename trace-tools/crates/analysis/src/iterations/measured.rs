//! Sums each iteration over the ranks: first what each rank's own calls show, then the waiting.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_base::order::Order;
use trace_base::units;
use trace_format::{Nanos, ThreadId, WorldRank};
use trace_load::{Filter, Rank, Run};

use super::figures::{self, Namer, Parted};
use super::steps::{Search, Steps};
use super::{Figures, Iteration, Iterations, Part, Request, Split, median, of_calls, patterns};
use crate::totals::{Headline, Merge};
use crate::waits::{Observer, Wait, observe, within_kept_events};

/// The iterations with all their figures but the waiting, which takes a replay.
pub struct Measured<'a> {
    run: &'a Run,
    by: Option<Split>,
    /// The iterations of each rank, by its place in the run, if the filter keeps it.
    own: Vec<Option<Steps>>,
    /// The place of the rank whose times stand in for those that are out of step.
    model: usize,
    sums: Vec<Sum>,
}

impl<'a> Measured<'a> {
    /// Finds the loop on each rank, and measures it.
    pub fn of(run: &'a Run, filter: &Filter, request: &Request) -> Result<Self> {
        let filter = &within_kept_events(run, filter);
        let mut measured = Self::search(run, filter, request);
        match (&request.site, request.level) {
            _ if measured.has_loop() => measured.sums = measured.measure(&of_calls(filter)),
            (Some(site), _) => bail!("no MPI call is made at {site}. `profile --by site` lists the sites"),
            (_, Some(level)) => {
                let levels = measured.own.iter().flatten().map(|own| own.nest.len()).max().unwrap_or(0);
                bail!("there is no level {level}: the nest has {}", units::plural(levels as u64, "loop"))
            }
            (None, None) => {}
        }
        Ok(measured)
    }

    fn search(run: &'a Run, filter: &Filter, request: &Request) -> Self {
        let _task = run.pass("Looking for the loop");
        let search = Search::new(run, filter, request);
        let find = |rank: &Rank| filter.keeps_rank(rank.id()).then(|| search.steps(rank));
        let own: Vec<_> = run.ranks.par_iter().map(find).collect();
        Self { run, by: request.by, model: usual(&own), own, sums: Vec::new() }
    }

    /// When an iteration of the main loop begins, if there are so many. Nothing is measured for it.
    pub(crate) fn start_of(run: &'a Run, filter: &Filter, index: usize) -> Option<Nanos> {
        let found = Self::search(run, &within_kept_events(run, filter), &Request::default());
        Some(found.model()?.times.get(index)?.start)
    }

    pub(super) fn has_loop(&self) -> bool {
        self.model().is_some_and(|model| !model.times.is_empty())
    }

    fn model(&self) -> Option<&Steps> {
        self.own[self.model].as_ref()
    }

    /// The thread that runs the loop of the rank at a place, and the times at which it is cut.
    fn cuts(&self, place: usize) -> Option<(ThreadId, &[Range<Nanos>])> {
        let (own, model) = (self.own[place].as_ref()?, self.model()?);
        Some((own.thread, if own.times.len() == model.times.len() { &own.times } else { &model.times }))
    }

    fn measure(&self, calls: &Filter) -> Vec<Sum> {
        let _task = self.run.pass("Measuring");
        let of_rank = |(place, rank): (usize, &Rank)| -> Option<Vec<Sum>> {
            let cuts @ (_, times) = self.cuts(place)?;
            let figures = figures::measure(self.run, rank, cuts, calls, self.by);
            Some(times.iter().zip(figures).map(|(time, figures)| Sum::of(rank.id(), time, figures)).collect())
        };
        let add = |mut sums: Vec<Sum>, more: Vec<Sum>| {
            sums.iter_mut().zip(more).for_each(|(sum, more)| sum.add(more));
            sums
        };
        self.run.ranks.par_iter().enumerate().filter_map(of_rank).reduce_with(add).unwrap_or_default()
    }

    /// An observer for the replay.
    pub fn waiting(&self) -> Waiting<'_> {
        Waiting {
            measured: self,
            namers: FxHashMap::default(),
            sums: vec![Parted::default(); self.sums.len()],
        }
    }

    /// The waiting of the whole iterations, which may reach past the filter's window, from a replay that stops after them.
    pub(crate) fn replay_waiting(&self, filter: &Filter) -> Result<Waiting<'_>> {
        let ends = self.own.iter().flatten().filter_map(|own| Some(own.times.last()?.end));
        let Some(end) = ends.max() else { return Ok(self.waiting()) };
        let filter = Filter { until: Some(end), stops: true, ..of_calls(filter) };
        Ok(observe(self.run, &filter, |_| self.waiting())?.1)
    }

    /// The answer, with what the replay has shown.
    pub fn answer(&self, waiting: &Waiting<'_>) -> Iterations {
        let kept =
            || self.run.ranks.iter().zip(&self.own).filter_map(|(rank, own)| Some((rank, own.as_ref()?)));
        let ranks = kept().count() as u64;
        let iteration = |(index, (sum, waiting)): (usize, (&Sum, &Parted))| {
            let mut sum = sum.clone();
            sum.figures.add(waiting);
            sum.finish(index, ranks)
        };
        let iterations = Vec::from_iter(self.sums.iter().zip(&waiting.sums).enumerate().map(iteration));
        let (mut total, mut parts) = (Figures::default(), BTreeMap::<String, Figures>::new());
        for iteration in &iterations {
            total.add(&iteration.figures);
            for part in &iteration.parts {
                parts.entry(part.name.clone()).or_default().add(&part.figures);
            }
        }
        let lengths: Vec<u64> = iterations.iter().map(|iteration| iteration.figures.time_ns.0).collect();
        let none = Steps::default();
        let model = self.model().unwrap_or(&none);
        let out_of_step = kept().filter(|(_, own)| own.times.len() != iterations.len());
        Iterations {
            headline: Headline::of(self.run),
            found: model.found.clone(),
            nest: model.nest.clone(),
            level: model.level,
            doubts: model.doubts.clone(),
            other_loops: model.other_loops.clone(),
            ranks_out_of_step: out_of_step.map(|(rank, _)| rank.id()).collect(),
            by: self.by,
            median_ns: Nanos(median(lengths.iter().copied())),
            total,
            parts: longest_first(parts),
            patterns: patterns::find(&lengths),
            iterations,
        }
    }
}

/// The place of the lowest rank among those with the commonest number of iterations. A root that loops over
/// its peers within each step sees more than the others, so of two numbers the smaller wins.
fn usual(own: &[Option<Steps>]) -> usize {
    let mut votes = BTreeMap::<usize, (usize, usize)>::new();
    for (place, steps) in own.iter().enumerate() {
        if let Some(count @ 1..) = steps.as_ref().map(|steps| steps.times.len()) {
            votes.entry(count).or_insert((0, place)).0 += 1;
        }
    }
    let first_kept = || own.iter().position(Option::is_some).unwrap_or(0);
    votes.into_values().rev().max_by_key(|vote| vote.0).map_or_else(first_kept, |vote| vote.1)
}

/// Puts each wait down to its iterations.
pub struct Waiting<'a> {
    measured: &'a Measured<'a>,
    namers: FxHashMap<WorldRank, Namer<'a>>,
    sums: Vec<Parted>,
}

impl Observer for Waiting<'_> {
    fn wait(&mut self, wait: &Wait) {
        let Measured { run, by, .. } = *self.measured;
        let Some(place) = run.position(wait.rank) else { return };
        let Some((_, times)) = self.measured.cuts(place).filter(|(thread, _)| *thread == wait.thread) else {
            return;
        };
        let part = by.and_then(|_| {
            let namer = self.namers.entry(wait.rank).or_insert_with(|| Namer::new(&run.ranks[place], by));
            namer.name(wait.call.0, wait.call.1)
        });
        for (index, time) in figures::share_out(times, wait.span.clone(), wait.time) {
            self.sums[index].change(part, |sum| sum.waiting_ns += time);
        }
    }
}

impl Merge for Waiting<'_> {
    fn merge(mut self, other: Self) -> Self {
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, more)| sum.add(more));
        self
    }
}

/// The sums over some ranks of one iteration.
#[derive(Clone)]
struct Sum {
    figures: Parted,
    start: Nanos,
    time: [Nanos; 2],
    least_computation: Nanos,
    most_computation: (Nanos, std::cmp::Reverse<WorldRank>),
}

impl Sum {
    fn of(rank: WorldRank, time: &Range<Nanos>, figures: Parted) -> Self {
        let Figures { time_ns, computation_ns, .. } = figures.whole;
        let most_computation = (computation_ns, std::cmp::Reverse(rank));
        Self {
            figures,
            start: time.start,
            time: [time_ns; 2],
            least_computation: computation_ns,
            most_computation,
        }
    }

    fn add(&mut self, more: Self) {
        self.figures.add(&more.figures);
        self.start = self.start.min(more.start);
        self.time = [self.time[0].min(more.time[0]), self.time[1].max(more.time[1])];
        self.least_computation = self.least_computation.min(more.least_computation);
        self.most_computation = self.most_computation.max(more.most_computation);
    }

    fn finish(self, index: usize, ranks: u64) -> Iteration {
        let Parted { mut whole, mut parts } = self.figures;
        for figures in parts.values_mut().chain([&mut whole]) {
            figures.average(ranks);
        }
        Iteration {
            index,
            start_ns: self.start,
            figures: whole,
            min_ns: self.time[0],
            max_ns: self.time[1],
            min_computation_ns: self.least_computation,
            max_computation_ns: self.most_computation.0,
            busiest_rank: self.most_computation.1.0,
            parts: longest_first(parts),
        }
    }
}

fn longest_first(parts: BTreeMap<String, Figures>) -> Vec<Part> {
    let mut parts: Vec<Part> = parts.into_iter().map(|(name, figures)| Part { name, figures }).collect();
    parts.order_by_key(|part| std::cmp::Reverse(part.figures.time_ns));
    parts
}
