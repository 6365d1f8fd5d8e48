//! What the counters counted outside MPI, whose busy waiting says nothing about the program.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use trace_base::order::Order;
use trace_format::Function;
use trace_format::sums::totals::Totals;
use trace_load::{Rank, Run};

use crate::fit::median;
use crate::keys::{Path, Region};

/// A part of a run's computation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Code {
    /// A region, with those within it.
    Region(Region),
    /// The computation from the last call or marker up to the calls of a path.
    Before(Path),
}

/// The counts of all ranks by counter: in all the computation, which is `None`, and in its parts.
#[derive(Debug, Default)]
pub struct Counted(BTreeMap<String, BTreeMap<Option<Code>, f64>>);

/// One counter in several sets of repeats. Each count is the median of a set's sums over the ranks.
#[derive(Debug, PartialEq, Serialize)]
pub struct CounterRow {
    /// The name that it was asked for by.
    pub counter: String,
    /// For each set, the count in all the computation.
    pub counts: Vec<u64>,
    /// The regions and the paths, with the largest change first.
    pub parts: Vec<CounterPart>,
}

/// One counter in one part of the computation.
#[derive(Debug, PartialEq, Serialize)]
pub struct CounterPart {
    /// Which part.
    #[serde(flatten)]
    pub code: Code,
    /// For each set.
    pub counts: Vec<u64>,
}

impl Counted {
    pub fn add(&mut self, run: &Run, rank: &Rank, totals: &Totals) {
        for ((call, counter), counts) in &totals.counts {
            let Some(name) = rank.trace.definitions.counters.get(counter) else { continue };
            let mut regions = rank.regions(call.site);
            if call.function == Function::Region_begin {
                regions.pop();
            }
            let around = (1..=regions.len()).map(|depth| Region { region: regions[..depth].join("/") });
            let path = call.function.is_mpi().then(|| Path::new(run, rank, call.function, call.site));
            let parts = around.map(Code::Region).chain(path.map(Code::Before));
            let sums = self.0.entry(name.clone()).or_default();
            for code in parts.map(Some).chain([None]) {
                *sums.entry(code).or_default() += counts.before as f64;
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (name, more) in other.0 {
            let sums = self.0.entry(name).or_default();
            more.into_iter().for_each(|(code, count)| *sums.entry(code).or_default() += count);
        }
    }

    /// The counters that all the runs have. A change is measured from the first set's count, times `growth`, to the last's.
    pub fn compare(sets: &[Vec<&Self>], growth: f64) -> Vec<CounterRow> {
        let runs = || sets.iter().flatten();
        let row = |name: &String| {
            let counts = |code: &Option<Code>| {
                let of_run = |run: &&Self| run.0[name].get(code).copied().unwrap_or(0.0);
                Vec::from_iter(sets.iter().map(|repeats| median(repeats.iter().map(of_run)).round() as u64))
            };
            let codes: BTreeSet<&Code> = runs().flat_map(|run| run.0[name].keys().flatten()).collect();
            let part = |code: &Code| CounterPart { counts: counts(&Some(code.clone())), code: code.clone() };
            let mut parts = Vec::from_iter(codes.into_iter().map(part));
            let change = |part: &CounterPart| {
                (part.counts[sets.len() - 1] as f64 - part.counts[0] as f64 * growth).abs()
            };
            parts.order_by(|a, b| change(b).total_cmp(&change(a)));
            CounterRow { counter: name.clone(), counts: counts(&None), parts }
        };
        let names = runs().take(1).flat_map(|run| run.0.keys());
        names.filter(|name| runs().all(|run| run.0.contains_key(*name))).map(row).collect()
    }
}
