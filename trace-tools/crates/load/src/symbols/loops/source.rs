//! Undoes what compilers do to loops, so that a round of the source is a round here.
//!
//! A compiler peels rounds off a loop, unrolls it, splits it, and copies its test to its front. The copies of a
//! call keep its line and column, and that tells which belong together.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_base::order::Order;

use super::blocks::Blocks;
use super::forest::{LoopForest, LoopId};
use crate::symbols::instructions::Effect;

/// The line and column of an instruction in its function, and then in each function that is inlined there.
/// Positions compare as they follow each other in the source. One is empty where there is no line table.
pub type Position = Vec<(u32, u32)>;

/// The line table of a binary.
pub trait Lines {
    /// The position of the instruction that ends at an address.
    fn position(&self, end: u64) -> Position;
    /// Whether two calls with one position are really on one line. gfortran gives some calls another's.
    fn confirm(&self, returns_to: [u64; 2]) -> bool;
}

/// The edges that leave a loop. Those that only lead to a failure are left out, unless there are no others.
pub fn exits(graph: &Blocks, forest: &LoopForest, id: LoopId) -> Vec<(usize, usize)> {
    let edges =
        forest.members(id).iter().flat_map(|&from| graph.successors[from].iter().map(move |&to| (from, to)));
    let fails = |&(_, to): &(usize, usize)| {
        graph.successors[to].is_empty() && matches!(graph.blocks[to].last, Effect::Call(_) | Effect::Trap)
    };
    let (failures, usual): (Vec<_>, Vec<_>) =
        edges.filter(|&(_, to)| !forest.contains(id, to)).partition(fails);
    if usual.is_empty() { failures } else { usual }
}

/// Whether two nested loops of the graph are one loop of the source, with a branch that the compiler has
/// threaded through its head or its test. The inner then has the test that ends both.
pub fn is_one_loop(
    graph: &Blocks,
    forest: &LoopForest,
    lines: &dyn Lines,
    inner: LoopId,
    outer: LoopId,
) -> bool {
    let tests = exits(graph, forest, outer).into_iter().map(|(from, _)| from);
    let (inner_tests, own_tests): (Vec<_>, Vec<_>) = tests.partition(|&test| forest.contains(inner, test));
    if inner_tests.is_empty() {
        return false;
    }
    let position = |&test: &usize| lines.position(graph.blocks[test].addresses.end);
    let share_a_test = || {
        let own: FxHashSet<Position> = own_tests.iter().map(position).filter(|it| !it.is_empty()).collect();
        inner_tests.iter().any(|test| own.contains(&position(test)))
    };
    own_tests.is_empty() || forest.members(inner)[0] == forest.members(outer)[0] || share_a_test()
}

/// The statement that makes a loop.
#[derive(Clone, Debug)]
pub struct Head {
    /// The end of an instruction of that statement.
    pub address: u64,
    /// Its position, down to the function that has the loop.
    pub position: Position,
}

/// The calls and loops of a function as its source has them.
#[derive(Debug)]
pub struct Source {
    /// By call.
    pub positions: Vec<Position>,
    /// By call: the first of its copies, which stands for them all.
    pub originals: Vec<usize>,
    /// By loop of the graph.
    pub heads: FxHashMap<LoopId, Head>,
    /// The loops of the graph that are copies, each with the one that stands for it.
    copied_loops: FxHashMap<LoopId, LoopId>,
    /// The loops of the graph that do several rounds of the source at once. Each has the original calls that it
    /// makes more often than that.
    unrolled: FxHashMap<LoopId, FxHashSet<usize>>,
    /// By original call: the innermost loop around any of its copies.
    homes: FxHashMap<usize, LoopId>,
}

impl Source {
    pub fn of(graph: &Blocks, forest: &LoopForest, lines: &dyn Lines) -> Self {
        let positions = Vec::from_iter(graph.calls.iter().map(|call| lines.position(call.returns_to)));
        let mut firsts = FxHashMap::default();
        let original = |(call, position): (usize, &Position)| match position.is_empty() {
            true => call,
            false => *firsts.entry((position.clone(), graph.calls[call].target)).or_insert(call),
        };
        let originals = positions.iter().enumerate().map(original).collect();
        let mut source = Self {
            positions,
            originals,
            heads: FxHashMap::default(),
            copied_loops: FxHashMap::default(),
            unrolled: FxHashMap::default(),
            homes: FxHashMap::default(),
        };
        let mut calls_in =
            FxHashMap::<LoopId, Vec<usize>>::from_iter(forest.loops().map(|id| (id, Vec::new())));
        for (call, site) in graph.calls.iter().enumerate() {
            forest.around(site.block).for_each(|id| calls_in.entry(id).or_default().push(call));
        }
        let outer_loops: FxHashSet<LoopId> = forest.loops().filter_map(|id| forest.parent(id)).collect();
        for id in forest.loops() {
            source.heads.insert(id, source.head(graph, forest, lines, id, &calls_in[&id]));
            // Compilers unroll only innermost loops.
            if !outer_loops.contains(&id)
                && let Some(repeated) = source.unrolling(graph, forest, lines, &calls_in[&id])
            {
                source.unrolled.insert(id, repeated);
            }
        }
        source.find_copied_loops(forest, &calls_in);
        for (call, site) in graph.calls.iter().enumerate() {
            let Some(id) = forest.around(site.block).next().map(|id| source.original_loop(id)) else {
                continue;
            };
            let home = source.homes.get(&source.originals[call]);
            if home.is_none_or(|home| source.nest(forest, Some(id)).contains(home)) {
                source.homes.insert(source.originals[call], id);
            }
        }
        source
    }

    /// The first of a loop's own tests and jumps back, in the innermost function that holds all of the loop.
    fn head(
        &self,
        graph: &Blocks,
        forest: &LoopForest,
        lines: &dyn Lines,
        id: LoopId,
        calls: &[usize],
    ) -> Head {
        let edges = exits(graph, forest, id).into_iter().chain(forest.back_edges(id));
        let own = edges.map(|(from, _)| from).filter(|&block| forest.around(block).next() == Some(id));
        let jumps = own
            .map(|block| &graph.blocks[block])
            .filter(|block| matches!(block.last, Effect::Branch(_) | Effect::Jump(_)));
        let at = |address| Head { address, position: lines.position(address) };
        let mut candidates: Vec<Head> =
            jumps.map(|block| at(block.addresses.end)).filter(|head| !head.position.is_empty()).collect();
        if candidates.is_empty() {
            candidates.push(at(graph.blocks[forest.members(id)[0]].addresses.end));
        }
        let known_calls = calls.iter().map(|&call| &self.positions[call]).filter(|it| !it.is_empty());
        let first = candidates[0].position.clone();
        let shared_with_first = |other: &Position| {
            let same = first.iter().zip(other).take_while(|(a, b)| a == b).count();
            (same + 1).min(first.len()).min(other.len())
        };
        let depth = candidates.iter().map(|it| &it.position).chain(known_calls).map(shared_with_first).min();
        candidates.iter_mut().for_each(|head| head.position.truncate(depth.unwrap_or(0)));
        candidates
            .into_iter()
            .min_by_key(|head| (head.position.clone(), head.address))
            .expect("one was put in")
    }

    /// A loop with these calls is unrolled n times if it can make each of them a multiple of n times in one round.
    /// If so, this gives the original calls that it can make more than n times.
    fn unrolling(
        &self,
        graph: &Blocks,
        forest: &LoopForest,
        lines: &dyn Lines,
        calls: &[usize],
    ) -> Option<FxHashSet<usize>> {
        let mut copies = FxHashMap::<usize, Vec<usize>>::default();
        calls.iter().for_each(|&call| copies.entry(self.originals[call]).or_default().push(call));
        if copies.values().any(|copies| copies.len() == 1) {
            return None;
        }
        let in_a_row: FxHashMap<usize, usize> = copies
            .iter()
            .map(|(&original, copies)| (original, most_in_a_row(graph, forest, copies)))
            .collect();
        let fewest = *in_a_row.values().min()?;
        let rounds =
            (2..=fewest).rfind(|&rounds| in_a_row.values().all(|count| count.is_multiple_of(rounds)))?;
        let are_copies =
            |calls: &Vec<usize>| lines.confirm([0, 1].map(|at| graph.calls[calls[at]].returns_to));
        let repeated =
            in_a_row.into_iter().filter(|&(_, count)| count > rounds).map(|(original, _)| original);
        copies.values().all(are_copies).then(|| repeated.collect())
    }

    /// Loops are copies if they have one head and share a call. The most deeply nested stands for the others,
    /// which have been peeled out of the loops around it.
    fn find_copied_loops(&mut self, forest: &LoopForest, calls_in: &FxHashMap<LoopId, Vec<usize>>) {
        let mut deepest_first = Vec::from_iter(forest.loops());
        deepest_first.order_by_key(|&id| {
            std::cmp::Reverse(std::iter::successors(Some(id), |&id| forest.parent(id)).count())
        });
        let mut known = FxHashMap::<(&Position, usize), LoopId>::default();
        for id in deepest_first {
            let keys = || calls_in[&id].iter().map(|&call| (&self.heads[&id].position, self.originals[call]));
            let is_apart = |other: &LoopId| !forest.contains(id, forest.members(*other)[0]);
            match keys().filter_map(|key| known.get(&key).copied()).find(is_apart) {
                Some(original) => _ = self.copied_loops.insert(id, original),
                None => known.extend(keys().map(|key| (key, id))),
            }
        }
    }

    /// The loop that stands for a loop of the graph and its copies.
    pub fn original_loop(&self, id: LoopId) -> LoopId {
        self.copied_loops.get(&id).copied().unwrap_or(id)
    }

    /// Whether one round of a loop of the graph does several of the source.
    pub fn is_unrolled(&self, id: LoopId) -> bool {
        self.unrolled.contains_key(&id)
    }

    /// Whether a call of an unrolled loop was in a loop within it, which is unrolled completely.
    pub fn was_in_inner_loop(&self, unrolled: LoopId, call: usize) -> bool {
        self.unrolled[&unrolled].contains(&self.originals[call])
    }

    /// A loop of the source with those around it, outermost first.
    pub fn nest(&self, forest: &LoopForest, innermost: Option<LoopId>) -> Vec<LoopId> {
        let (mut nest, mut next) = (Vec::new(), innermost);
        while let Some(id) = next.map(|id| self.original_loop(id)).filter(|id| !nest.contains(id)) {
            nest.insert(0, id);
            next = forest.parent(id);
        }
        nest
    }

    /// The loops of the source around a call, outermost first. `own` is the innermost one of the graph.
    pub fn nest_of_call(&self, forest: &LoopForest, call: usize, own: Option<LoopId>) -> Vec<LoopId> {
        let (own, home) =
            (self.nest(forest, own), self.nest(forest, self.homes.get(&self.originals[call]).copied()));
        if home.starts_with(&own) { home } else { own }
    }
}

/// The most of these calls that can be made while no loop goes round. Copies on different branches count once.
fn most_in_a_row(graph: &Blocks, forest: &LoopForest, calls: &[usize]) -> usize {
    let block = |call: usize| graph.calls[call].block;
    let later_calls = |&call: &usize| {
        let reached = graph.reached_from(block(call), |from, to| forest.turned_by(from, to).is_none());
        let follows =
            |other: usize| if block(other) == block(call) { other > call } else { reached[block(other)] };
        (call, Vec::from_iter(calls.iter().copied().filter(|&other| follows(other))))
    };
    // A call has more calls after it than any of those has.
    let mut last_first = Vec::from_iter(calls.iter().map(later_calls));
    last_first.order_by_key(|(_, later)| later.len());
    let mut row_from = FxHashMap::<usize, usize>::default();
    for (call, later) in last_first {
        let longest = later.iter().filter_map(|other| row_from.get(other)).max();
        row_from.insert(call, longest.map_or(1, |longest| longest + 1));
    }
    row_from.into_values().max().unwrap_or(0)
}
