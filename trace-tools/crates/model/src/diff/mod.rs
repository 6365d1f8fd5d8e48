//! What changed between two runs, or two sets of repeats.

mod answer;
mod pairing;
mod sample;

use std::collections::{BTreeMap, BTreeSet};

use trace_base::order::Order;
use trace_format::Nanos;

use crate::counted::Counted;
use crate::fit::median;
use crate::keys::{Region, Site};
use crate::summary::Sums;
pub use answer::*;
pub use sample::Sample;

impl Change {
    fn new(old: f64, new: f64) -> Self {
        let [old, new] = [old, new].map(|time| time.round() as i64);
        Self { old_ns: Nanos(old as u64), new_ns: Nanos(new as u64), change_ns: new - old }
    }
}

impl Runs {
    fn of(samples: &[Sample]) -> Self {
        let first = &samples[0].summary;
        let walls = || samples.iter().map(|sample| sample.summary.wall);
        Self {
            program: first.program.clone(),
            ranks: first.ranks,
            runs: samples.iter().map(|sample| (sample.summary.folder.clone(), sample.summary.run)).collect(),
            complete: samples.iter().all(|sample| sample.summary.complete),
            wall_ns: Nanos(median(walls().map(|wall| wall.0 as f64)) as u64),
            min_ns: walls().min().unwrap_or_default(),
            max_ns: walls().max().unwrap_or_default(),
        }
    }
}

/// The median of each key over the repeats, where one that lacks it counts as nothing.
fn medians<Key: Ord + Clone>(maps: &[BTreeMap<Key, Sums>]) -> BTreeMap<Key, Sums> {
    let keys: BTreeSet<&Key> = maps.iter().flat_map(BTreeMap::keys).collect();
    let middle = |key, part: fn(&Sums) -> f64| median(maps.iter().map(|map| map.get(key).map_or(0.0, part)));
    let sums = |key| Sums { count: middle(key, |sums| sums.count), amount: middle(key, |sums| sums.amount) };
    keys.into_iter().map(|key| (key.clone(), sums(key))).collect()
}

/// Both sides of each key, the largest change first.
fn joined<Key: Ord>([old, new]: [BTreeMap<Key, Sums>; 2]) -> Vec<(Key, [Sums; 2])> {
    let mut both = BTreeMap::<Key, [Sums; 2]>::new();
    // A key that both have is kept in its new form.
    for (side, map) in [(1, new), (0, old)] {
        for (key, sums) in map {
            both.entry(key).or_default()[side] = sums;
        }
    }
    let mut rows: Vec<_> = both.into_iter().collect();
    rows.order_by_key(|(_, [old, new])| {
        std::cmp::Reverse([new.amount - old.amount, new.count - old.count].map(|change| change.abs() as u64))
    });
    rows
}

fn row<Key>(key: Key, [old, new]: [Sums; 2]) -> Row<Key> {
    Row {
        key,
        time: Change::new(old.amount, new.amount),
        old_calls: old.count as u64,
        new_calls: new.count as u64,
    }
}

fn flow<Key>(key: Key, [old, new]: [Sums; 2]) -> Flow<Key> {
    let [old_bytes, new_bytes, old_messages, new_messages] =
        [old.amount, new.amount, old.count, new.count].map(|sum| sum as u64);
    Flow {
        key,
        old_bytes,
        new_bytes,
        change_bytes: (new.amount - old.amount) as i64,
        old_messages,
        new_messages,
    }
}

/// Each side's medians of a rank's mean time under some keys.
fn times<Key: Ord + Clone>(
    sides: [&[Sample]; 2],
    entries: impl Fn(&Sample) -> Vec<(Key, Sums)>,
) -> [BTreeMap<Key, Sums>; 2] {
    let map = |sample: &Sample| {
        let mut map = BTreeMap::<Key, Sums>::new();
        for (key, sums) in entries(sample) {
            map.entry(key).or_default().add(Sums { amount: sample.summary.per_rank(sums.amount), ..sums });
        }
        map
    };
    sides.map(|samples| medians(&samples.iter().map(map).collect::<Vec<_>>()))
}

fn listed<Key: Clone>(map: &BTreeMap<Key, Sums>) -> Vec<(Key, Sums)> {
    map.iter().map(|(key, sums)| (key.clone(), *sums)).collect()
}

fn sites(sides: [&[Sample]; 2]) -> Vec<Row<SiteKey>> {
    let [old, new] = times(sides, |sample| listed(&sample.summary.sites));
    let [old_builds, new_builds] = sides.map(|samples| &samples[0].summary.builds);
    let same_build = old_builds == new_builds && !old_builds.is_empty() && !old_builds.contains(&Vec::new());
    let [old_seen, new_seen] = [(&old, sides[0]), (&new, sides[1])].map(|(sites, samples)| {
        sites.iter().map(|(site, sums)| (site, samples[0].summary.per_rank(sums.count))).collect()
    });
    let pairs = pairing::pair(old_seen, new_seen, same_build);
    let successors: BTreeMap<_, _> = pairs.iter().map(|(new, old)| (*old, *new)).collect();
    let old = old.iter().map(|(site, sums)| ((*successors.get(site).unwrap_or(&site), Some(site)), *sums));
    let new = new.iter().map(|(site, sums)| ((site, pairs.get(site).copied()), *sums));
    let rows = joined([old.collect(), new.collect()]).into_iter();
    let heaviest =
        |site| sides[1].iter().chain(sides[0]).find_map(|sample| sample.summary.heaviest_path(site));
    let key = |site, old: Option<&Site>| SiteKey {
        heaviest: heaviest(site),
        site: site.clone(),
        old_site: old.cloned(),
    };
    rows.map(|((site, old), sums)| row(key(site, old), sums)).collect()
}

/// Compares two sets of repeats, neither of which is empty.
pub fn diff(old: &[Sample], new: &[Sample], fail_above: Option<f64>) -> Diff {
    let sides = [old, new];
    let functions = times(sides, |sample| {
        sample.summary.sites.iter().map(|(site, sums)| (site.function, *sums)).collect()
    });
    let regions = times(sides, |sample| listed(&sample.summary.regions));
    let paths = times(sides, |sample| [listed(&sample.summary.paths), listed(&sample.sampled)].concat());
    let counted = sides.map(|samples| samples.iter().map(|sample| &sample.summary.counted).collect());
    let patterns = times(sides, |sample| sample.patterns.iter().flat_map(listed).collect());
    let has_patterns = old.iter().chain(new).all(|sample| sample.patterns.is_some());
    let traffic = sides
        .map(|samples| medians(&samples.iter().map(|sample| sample.traffic.clone()).collect::<Vec<_>>()));
    let cells =
        sides.map(|samples| medians(&samples.iter().map(|sample| sample.cells.clone()).collect::<Vec<_>>()));
    let cells = joined(cells).into_iter().filter(|(_, [old, new])| old != new);
    let computation =
        sides.map(|samples| median(samples.iter().map(|sample| sample.summary.mean_computation())));

    let [old, new] = sides.map(Runs::of);
    let change_ns = new.wall_ns.0 as i64 - old.wall_ns.0 as i64;
    let change = change_ns as f64 / old.wall_ns.0.max(1) as f64;
    let repeated = old.runs.len() > 1 && new.runs.len() > 1;
    Diff {
        change_ns,
        change,
        within_noise: repeated.then(|| old.min_ns <= new.max_ns && new.min_ns <= old.max_ns),
        fail_above,
        // A job that crashed early would otherwise pass for a fast one.
        failed: fail_above.is_some_and(|limit| change > limit || !new.complete),
        old,
        new,
        computation: Change::new(computation[0], computation[1]),
        functions: joined(functions)
            .into_iter()
            .map(|(key, sums)| row(FunctionKey { function: key.name() }, sums))
            .collect(),
        sites: sites(sides),
        paths: joined(paths).into_iter().map(|(path, sums)| row(path, sums)).collect(),
        counters: Counted::compare(&counted, 1.0),
        regions: joined(regions).into_iter().map(|(region, sums)| row(Region { region }, sums)).collect(),
        patterns: has_patterns.then(|| {
            joined(patterns).into_iter().map(|(pattern, sums)| row(PatternKey { pattern }, sums)).collect()
        }),
        traffic: joined(traffic)
            .into_iter()
            .map(|(traffic, sums)| flow(TrafficKey { traffic }, sums))
            .collect(),
        matrix: cells.map(|((from, to), sums)| flow(CellKey { from, to }, sums)).collect(),
    }
}

#[cfg(test)]
mod tests;
