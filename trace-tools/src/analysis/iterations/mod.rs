//! Which time steps differ: finds the loop on each rank, and measures each of its iterations.

mod answer;
mod cuts;
mod figures;
mod levels;
mod patterns;
mod readings;
mod rounds;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::{Nanos, WorldRank};

use super::totals::Headline;
use super::waits::{self, Observer, Wait};
use crate::load::{Filter, Rank, Run};
pub use answer::{Iteration, Iterations, Part};
pub use figures::Figures;
use figures::{Namer, Parted};
pub use patterns::{Outlier, Patterns, Periodic, Trend};
pub use steps::Loop;
use steps::Steps;

/// What to look for, beyond the filter. The filter's region, if it has one, names the loop.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A call that each iteration makes once: `file:line`, a function, or an MPI function.
    pub site: Option<String>,
    /// What to split each iteration by.
    pub by: Option<Split>,
}

/// What an iteration is split by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Split {
    Function,
    Region,
}

/// The sums over some ranks of one iteration.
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
        self.figures.whole.add(&more.figures.whole);
        for (name, part) in more.figures.parts {
            self.figures.parts.entry(name).or_default().add(&part);
        }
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
    parts.sort_by_key(|part| std::cmp::Reverse(part.figures.time_ns));
    parts
}

/// Finds and measures the iterations of a run whose clocks have been [corrected](crate::matching::clocks::correct).
pub fn iterations(run: &Run, filter: &Filter, request: &Request) -> Result<Iterations> {
    iterations_with(run, filter, request, |calls, waiting| waits::analyse(run, calls, waiting).map(drop))
}

/// [`iterations`] for a caller that replays the run anyway. If there is a loop, `replay` is to show it the waits.
pub fn iterations_with(
    run: &Run,
    filter: &Filter,
    request: &Request,
    replay: impl FnOnce(&Filter, &mut Waiting<'_>) -> Result<()>,
) -> Result<Iterations> {
    let filter = &waits::within_kept_events(run, filter);
    let ranks: Vec<&Rank> = filter.kept_ranks(run).collect();
    let task = run.pass("Looking for the loop");
    let own: Vec<Steps> = ranks.par_iter().map(|rank| steps::of(run, rank, filter, request)).collect();
    drop(task);
    let model = usual(&own);
    if let Some(site) = request.site.as_ref().filter(|_| model.times.is_empty()) {
        bail!("no MPI call is made at {site}. `profile --by site` lists the sites");
    }
    let in_step = |steps: &Steps| steps.times.len() == model.times.len();
    let times: Vec<&[Range<Nanos>]> =
        own.iter().map(|steps| &if in_step(steps) { steps } else { model }.times[..]).collect();
    let calls = Filter { function: filter.function.clone(), comm: filter.comm.clone(), ..Filter::default() };
    let mut sums = Vec::new();
    if !model.times.is_empty() {
        let task = run.pass("Measuring");
        let measure = |((rank, steps), times): ((&&Rank, &Steps), &&[Range<Nanos>])| -> Vec<Sum> {
            let figures = figures::measure(run, rank, (steps.thread, times), &calls, request.by);
            times.iter().zip(figures).map(|(time, figures)| Sum::of(rank.id(), time, figures)).collect()
        };
        let add = |mut sums: Vec<Sum>, more: Vec<Sum>| {
            for (sum, more) in sums.iter_mut().zip(more) {
                sum.add(more);
            }
            sums
        };
        sums = ranks.par_iter().zip(&own).zip(&times).map(measure).reduce_with(add).unwrap_or_default();
        drop(task);
        let each = ranks.iter().zip(&own).zip(times);
        let ranks =
            each.map(|((rank, steps), times)| (rank.id(), (steps, times, Namer::new(rank, request.by))));
        replay(&calls, &mut Waiting { ranks: ranks.collect(), sums: &mut sums })?;
    }
    let iterations: Vec<Iteration> =
        sums.into_iter().enumerate().map(|(index, sum)| sum.finish(index, ranks.len() as u64)).collect();
    let mut total = Figures::default();
    let mut parts = BTreeMap::<String, Figures>::new();
    for iteration in &iterations {
        total.add(&iteration.figures);
        for part in &iteration.parts {
            parts.entry(part.name.clone()).or_default().add(&part.figures);
        }
    }
    let lengths: Vec<u64> = iterations.iter().map(|iteration| iteration.figures.time_ns.0).collect();
    Ok(Iterations {
        headline: Headline::of(run),
        found: model.loops.first().cloned(),
        other_loops: model.loops.iter().skip(1).cloned().collect(),
        ranks_out_of_step: ranks
            .iter()
            .zip(&own)
            .filter(|(_, steps)| !in_step(steps))
            .map(|(rank, _)| rank.id())
            .collect(),
        by: request.by,
        median_ns: Nanos(levels::median(lengths.iter().copied())),
        total,
        parts: longest_first(parts),
        patterns: patterns::find(&lengths),
        iterations,
    })
}

/// The lowest rank among those with the commonest number of iterations. A root that loops over its
/// peers within each step sees more than the others, so of two numbers the smaller wins.
fn usual(own: &[Steps]) -> &Steps {
    let mut votes = BTreeMap::<usize, (usize, &Steps)>::new();
    for steps in own.iter().filter(|steps| !steps.times.is_empty()) {
        votes.entry(steps.times.len()).or_insert((0, steps)).0 += 1;
    }
    votes.into_values().rev().max_by_key(|vote| vote.0).map_or(&own[0], |vote| vote.1)
}

/// Puts each wait down to its iterations.
pub struct Waiting<'a> {
    ranks: FxHashMap<WorldRank, (&'a Steps, &'a [Range<Nanos>], Namer<'a>)>,
    sums: &'a mut [Sum],
}

impl Observer for Waiting<'_> {
    fn wait(&mut self, wait: &Wait) {
        let Some((_, times, namer)) =
            self.ranks.get_mut(&wait.rank).filter(|own| own.0.thread == wait.thread)
        else {
            return;
        };
        let part = namer.name(wait.call.0, wait.call.1);
        for (index, time) in figures::share_out(times, wait.span.clone(), wait.time) {
            self.sums[index].figures.change(part, |sum| sum.waiting_ns += time);
        }
    }
}
