//! The call tree: inclusive times, each function's imbalance, and the tree as one value.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use trace_base::order::Order;
use trace_format::{Nanos, WorldRank};

use super::answer::FunctionRow;
use super::{Profile, RowKey, Spread, Sums};

/// Stands in a tree for the outer frames that a path lacks.
pub const CUT: &str = "[cut]";

/// A function's time, whichever path led to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionTime {
    /// With what it calls. A recursion counts once.
    pub inclusive_ns: Nanos,
    /// In the function itself.
    pub exclusive_ns: Nanos,
    /// How `exclusive_ns` is spread over the ranks that have the function.
    pub spread: Spread,
}

impl FunctionTime {
    pub(super) fn add(&mut self, more: &Self) {
        self.inclusive_ns += more.inclusive_ns;
        self.exclusive_ns += more.exclusive_ns;
        self.spread.add(more.spread);
    }
}

impl FunctionRow {
    /// The functions that have time of their own, the longest first.
    pub(super) fn all(functions: &FxHashMap<String, FunctionTime>, ranks: usize) -> Vec<Self> {
        let row = |(function, &FunctionTime { inclusive_ns, exclusive_ns, spread }): (&String, _)| Self {
            function: function.clone(),
            inclusive_ns,
            exclusive_ns,
            min_ns: if spread.ranks as usize == ranks { spread.min.0 } else { Nanos(0) },
            mean_ns: Nanos(exclusive_ns.0 / ranks as u64),
            max_ns: spread.max.0,
            max_rank: spread.max.1,
            imbalance: spread.max.0.0 as f64 * ranks as f64 / exclusive_ns.0 as f64 - 1.0,
        };
        let mut rows: Vec<Self> =
            functions.iter().filter(|(_, time)| time.exclusive_ns.0 > 0).map(row).collect();
        rows.order_by(|a, b| (b.exclusive_ns, &a.function).cmp(&(a.exclusive_ns, &b.function)));
        rows
    }
}

/// Completes one rank's rows by path: each caller gets a row, and each row its inclusive time.
/// Gives the rank's time by function.
pub(super) fn complete(
    rank: WorldRank,
    rows: &mut FxHashMap<RowKey, Sums>,
) -> FxHashMap<String, FunctionTime> {
    let mut functions = FxHashMap::<String, FunctionTime>::default();
    // By the length of their paths: the time that each row has with all that it calls.
    let mut levels = Vec::<FxHashMap<RowKey, Nanos>>::new();
    for (key, sums) in rows.iter_mut() {
        let Some(path) = &key.path else { continue };
        sums.code.exclusive_ns += sums.time_in_run();
        let time = sums.code.exclusive_ns;
        levels.resize_with(levels.len().max(path.len() + 1), FxHashMap::default);
        levels[path.len()].insert(key.clone(), time);
        for name in FxHashSet::from_iter(path) {
            let function = functions.entry(name.clone()).or_default();
            function.inclusive_ns += time;
            function.exclusive_ns += if Some(name) == path.last() { time } else { Nanos(0) };
        }
    }
    while let Some((level, callers)) = levels.pop().zip(levels.last_mut()) {
        for (key, time) in level {
            let mut caller = key.clone();
            caller.path.as_mut().and_then(Vec::pop);
            *callers.entry(caller).or_default() += time;
            rows.entry(key).or_default().code.inclusive_ns += time;
        }
    }
    functions.values_mut().for_each(|function| function.spread = Spread::of(rank, function.exclusive_ns));
    functions
}

/// A function of the call tree, with those that it calls. Times are summed over the ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PathNode {
    /// The function's name.
    pub name: String,
    /// Its time with that of the functions that it calls.
    pub inclusive_ns: Nanos,
    /// Its time without theirs.
    pub exclusive_ns: Nanos,
    /// The longest first.
    pub children: Vec<PathNode>,
}

impl Profile {
    /// The exclusive time of each path that has any, whatever the other keys. Calls that have not returned count.
    pub fn stacks(&self) -> BTreeMap<Vec<&str>, Nanos> {
        let mut stacks = BTreeMap::<Vec<&str>, Nanos>::new();
        let finished = self.rows.iter().map(|row| (&row.key, row.sums.code.exclusive_ns));
        let unfinished = self.unfinished.iter().map(|row| (&row.key, row.time_ns));
        for (key, time) in finished.chain(unfinished).filter(|(_, time)| time.0 > 0) {
            let Some(path) = &key.path else { continue };
            let stack = key.cut.map(|_| CUT).into_iter().chain(path.iter().map(String::as_str));
            *stacks.entry(stack.collect()).or_default() += time;
        }
        stacks
    }

    /// The tree of a profile by path.
    pub fn tree(&self) -> PathNode {
        fn node(name: &str, stacks: &[(Vec<&str>, Nanos)], depth: usize) -> PathNode {
            let (own, deeper) = stacks.split_at(stacks.partition_point(|stack| stack.0.len() == depth));
            let groups = deeper.chunk_by(|a, b| a.0[depth] == b.0[depth]);
            let mut children: Vec<PathNode> =
                groups.map(|group| node(group[0].0[depth], group, depth + 1)).collect();
            children.order_by_key(|child| std::cmp::Reverse(child.inclusive_ns));
            let time = |stacks: &[(_, Nanos)]| stacks.iter().map(|stack| stack.1).sum();
            PathNode { name: name.into(), inclusive_ns: time(stacks), exclusive_ns: time(own), children }
        }
        node(&self.headline.program, &Vec::from_iter(self.stacks()), 0)
    }
}
