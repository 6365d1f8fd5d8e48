//! The runs of a study by rank count, and what they show without a formula.

use std::collections::{BTreeMap, BTreeSet};

use trace_base::order::Order;
use trace_base::units::nanos;

use super::losses::{Losses, Parts};
use super::{Part, Sample, Step};
use crate::counted::{Counted, CounterRow};
use crate::fit::median;
use crate::keys::{Path, Region, Site};
use crate::summary::Sums;

/// The runs on one number of ranks, by rising time.
#[derive(Clone, Copy)]
pub struct Repeats<'a>(&'a [Sample]);

impl Repeats<'_> {
    pub fn ranks(self) -> u32 {
        self.0[0].summary.ranks
    }

    pub fn wall(self) -> f64 {
        median(self.0.iter().map(|sample| sample.summary.wall.0 as f64))
    }

    /// The parts of the run of the median time, or the mean of two such.
    fn typical(self, parts: impl Fn(&Sample) -> Parts) -> Parts {
        let middle = [(self.0.len() - 1) / 2, self.0.len() / 2];
        middle.iter().fold(Parts::default(), |sum, &at| sum.add(parts(&self.0[at]), 0.5))
    }
}

pub struct Study<'a> {
    samples: &'a [Sample],
    /// By rising rank count.
    pub counts: Vec<Repeats<'a>>,
    weak: bool,
    /// Whether every run has its events.
    pub replayed: bool,
}

/// A run's time in MPI by some key, and that with the computation before it, split up by a replay.
type Calls<'a, Key> = (&'a BTreeMap<Key, Sums>, Option<&'a BTreeMap<Key, Parts>>);

/// A rank's mean time in something of which only the sum is known.
fn unsplit(sample: &Sample, sums: Option<&Sums>) -> Parts {
    Parts { transfer: sample.summary.per_rank(sums.map_or(0.0, |sums| sums.amount)), ..Parts::default() }
}

impl<'a> Study<'a> {
    /// `samples` are sorted by ranks, and then by time.
    pub fn new(samples: &'a [Sample], weak: bool) -> Self {
        let counts = samples.chunk_by(|a, b| a.summary.ranks == b.summary.ranks).map(Repeats).collect();
        Self { samples, counts, weak, replayed: samples.iter().all(|sample| sample.sites.is_some()) }
    }

    pub fn first(&self) -> Repeats<'a> {
        self.counts[0]
    }

    pub fn last(&self) -> Repeats<'a> {
        self.counts[self.counts.len() - 1]
    }

    /// A number of ranks as a multiple of the fewest.
    fn growth(&self, ranks: u32) -> f64 {
        f64::from(ranks) / f64::from(self.first().ranks())
    }

    /// What perfect scaling multiplies the first run's times by.
    fn perfect(&self, ranks: u32) -> f64 {
        if self.weak { 1.0 } else { 1.0 / self.growth(ranks) }
    }

    pub fn efficiency(&self, ranks: u32, time: f64) -> f64 {
        self.first().wall() * self.perfect(ranks) / time.max(1.0)
    }

    /// Under weak scaling, this is the gain in work done in a given time.
    pub fn speedup(&self, ranks: u32, time: f64) -> f64 {
        self.efficiency(ranks, time) * self.growth(ranks)
    }

    fn losses(&self, repeats: Repeats<'_>, parts: impl Fn(&Sample) -> Parts) -> Losses {
        let perfect = Parts::default().add(self.first().typical(&parts), self.perfect(repeats.ranks()));
        Losses::new(repeats.typical(&parts), perfect, repeats.wall())
    }

    pub fn steps(&self) -> Vec<Step> {
        let whole = |sample: &Sample| match &sample.sites {
            Some(sites) if self.replayed => {
                sites.values().fold(Parts::default(), |sum, parts| sum.add(*parts, 1.0))
            }
            _ => Parts::of_totals(&sample.summary),
        };
        let step = |&repeats: &Repeats<'_>| {
            let (Repeats(samples), ranks, wall) = (repeats, repeats.ranks(), repeats.wall());
            Step {
                ranks,
                folders: samples.iter().map(|sample| sample.summary.folder.clone()).collect(),
                time_ns: nanos(wall),
                min_ns: samples[0].summary.wall,
                max_ns: samples[samples.len() - 1].summary.wall,
                speedup: self.speedup(ranks, wall),
                efficiency: self.efficiency(ranks, wall),
                losses: self.losses(repeats, whole),
            }
        };
        self.counts.iter().map(step).collect()
    }

    pub fn sites(&self) -> Vec<Part<Site>> {
        self.calls(|sample| (&sample.summary.sites, sample.sites.as_ref()))
    }

    pub fn paths(&self) -> Vec<Part<Path>> {
        self.calls(|sample| (&sample.summary.paths, sample.paths.as_ref()))
    }

    /// How the calls scale, by some key.
    fn calls<Key: Ord + Clone>(&self, of: fn(&Sample) -> Calls<'_, Key>) -> Vec<Part<Key>> {
        let mut keys = BTreeSet::new();
        for (in_mpi, split) in self.samples.iter().map(of) {
            keys.extend(in_mpi.keys().cloned());
            keys.extend(split.filter(|_| self.replayed).into_iter().flat_map(BTreeMap::keys).cloned());
        }
        self.parts(keys, self.replayed, |sample, key| match of(sample) {
            (_, Some(split)) if self.replayed => split.get(key).copied().unwrap_or_default(),
            (in_mpi, _) => unsplit(sample, in_mpi.get(key)),
        })
    }

    pub fn counters(&self) -> Vec<CounterRow> {
        let counted =
            |repeats: &Repeats<'a>| repeats.0.iter().map(|sample| &sample.summary.counted).collect();
        let most = self.last().ranks();
        Counted::compare(
            &Vec::from_iter(self.counts.iter().map(counted)),
            self.perfect(most) * self.growth(most),
        )
    }

    pub fn regions(&self) -> Vec<Part<Region>> {
        let paths = self.samples.iter().flat_map(|sample| sample.summary.regions.keys());
        let regions = paths.map(|path| Region { region: path.clone() }).collect();
        self.parts(regions, false, |sample, key| unsplit(sample, sample.summary.regions.get(&key.region)))
    }

    /// How each key scales, most loss first. `split` says whether `of` tells the kinds of loss apart.
    fn parts<Key>(
        &self,
        keys: BTreeSet<Key>,
        split: bool,
        of: impl Fn(&Sample, &Key) -> Parts,
    ) -> Vec<Part<Key>> {
        let part = |key: Key| {
            let own = |sample: &Sample| of(sample, &key);
            let first = self.first().typical(own).total();
            let losses = self.losses(self.last(), own);
            let mut time_ns = Vec::new();
            let mut speedup = Vec::new();
            let mut efficiency = Vec::new();
            for repeats in &self.counts {
                let time = repeats.typical(own).total();
                let share = (time.min(first) >= 1.0).then(|| first * self.perfect(repeats.ranks()) / time);
                time_ns.push(nanos(time));
                speedup.push(share.map(|share| share * self.growth(repeats.ranks())));
                efficiency.push(share);
            }
            Part {
                key,
                time_ns,
                speedup,
                efficiency,
                lost: losses.each().iter().sum(),
                losses: split.then_some(losses),
            }
        };
        let mut parts: Vec<_> = keys.into_iter().map(part).collect();
        parts.order_by(|a, b| b.lost.total_cmp(&a.lost));
        parts
    }
}
