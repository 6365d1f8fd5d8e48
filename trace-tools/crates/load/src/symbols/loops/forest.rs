//! The loops of a directed graph, and how they nest.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};
use trace_base::order::Order;

/// A loop's place in its [`LoopForest`]. A loop comes after those around it.
pub type LoopId = usize;

/// Each strongly connected part of a graph is a loop. Its lowest vertex is its head, and the loops within
/// it are those that remain without its edges back to the head. So number the vertices in the order in which
/// a search or a run first meets them. Where each loop has one entry, these are the natural loops.
#[derive(Debug)]
pub struct LoopForest {
    loops: Vec<Loop>,
    /// By vertex.
    innermost: Vec<Option<LoopId>>,
    /// The loop that goes round on each back edge.
    back_edges: FxHashMap<(usize, usize), LoopId>,
}

#[derive(Debug)]
struct Loop {
    parent: Option<LoopId>,
    /// Ascending, with those of the loops within it. None once it has been merged into its parent.
    members: Vec<usize>,
}

impl LoopForest {
    /// Takes the successors of each vertex.
    pub fn of(successors: &[Vec<usize>]) -> Self {
        let innermost = vec![None; successors.len()];
        let mut forest = Self { loops: Vec::new(), innermost, back_edges: FxHashMap::default() };
        let mut regions = vec![(Vec::from_iter(0..successors.len()), None)];
        while let Some((region, parent)) = regions.pop() {
            for members in forest.components(successors, &region) {
                let head = members[0];
                if members.len() == 1 && !forest.has_edge(successors, head, head) {
                    continue;
                }
                let id = forest.loops.len();
                members.iter().for_each(|&vertex| forest.innermost[vertex] = Some(id));
                for latch in forest.outer_latches(successors, &members) {
                    forest.back_edges.insert((latch, head), id);
                }
                regions.push((members.clone(), Some(id)));
                forest.loops.push(Loop { parent, members });
            }
        }
        forest
    }

    /// Whether there is such an edge, and no loop has yet taken it as its back edge.
    fn has_edge(&self, successors: &[Vec<usize>], from: usize, to: usize) -> bool {
        successors[from].contains(&to) && self.turned_by(from, to).is_none()
    }

    /// The strongly connected parts of a region without the back edges so far. Each is ascending, as the
    /// region is, and comes after those that it leads to.
    fn components(&self, successors: &[Vec<usize>], region: &[usize]) -> Vec<Vec<usize>> {
        let mut graph = DiGraph::<usize, ()>::default();
        region.iter().for_each(|&vertex| _ = graph.add_node(vertex));
        for (place, &from) in region.iter().enumerate() {
            let forward = successors[from].iter().filter(|&&to| self.turned_by(from, to).is_none());
            for to in forward.filter_map(|to| region.binary_search(to).ok()) {
                graph.add_edge(NodeIndex::new(place), NodeIndex::new(to), ());
            }
        }
        let vertices = |mut nodes: Vec<NodeIndex>| {
            nodes.order();
            nodes.into_iter().map(|node| graph[node]).collect()
        };
        kosaraju_scc(&graph).into_iter().map(vertices).collect()
    }

    /// The vertices from which a loop goes back to its head. Nested loops may share a head, so a vertex that
    /// also leads on to a later such vertex is left to an inner loop.
    fn outer_latches(&self, successors: &[Vec<usize>], members: &[usize]) -> Vec<usize> {
        let (head, body) = (members[0], &members[1..]);
        let (mut latches, mut later_parts) = (Vec::new(), FxHashSet::default());
        for part in self.components(successors, body) {
            let leads_on = part.iter().flat_map(|&from| &successors[from]).any(|to| later_parts.contains(to));
            if !leads_on {
                latches.extend(part.iter().filter(|&&from| self.has_edge(successors, from, head)));
            }
            later_parts.extend(part);
        }
        if latches.is_empty() { vec![head] } else { latches }
    }

    /// Makes a loop a part of its parent wherever `is_same(forest, inner, parent)` holds, from the inside out.
    pub fn merge_where(&mut self, is_same: impl Fn(&Self, LoopId, LoopId) -> bool) {
        for inner in (0..self.loops.len()).rev() {
            let Some(parent) = self.parent(inner).filter(|&parent| is_same(self, inner, parent)) else {
                continue;
            };
            self.loops[inner] = Loop { parent: None, members: Vec::new() };
            let parents = self.loops.iter_mut().filter_map(|it| it.parent.as_mut());
            let uses = parents.chain(self.innermost.iter_mut().flatten()).chain(self.back_edges.values_mut());
            uses.filter(|id| **id == inner).for_each(|id| *id = parent);
        }
    }

    /// All the loops, each after those around it.
    pub fn loops(&self) -> impl Iterator<Item = LoopId> {
        (0..self.loops.len()).filter(|&id| !self.loops[id].members.is_empty())
    }

    /// The loop around a loop.
    pub fn parent(&self, id: LoopId) -> Option<LoopId> {
        self.loops[id].parent
    }

    /// A loop's vertices, ascending, with those of the loops within it. The first is its head.
    pub fn members(&self, id: LoopId) -> &[usize] {
        &self.loops[id].members
    }

    /// Whether a vertex is in a loop, or in one within it.
    pub fn contains(&self, id: LoopId, vertex: usize) -> bool {
        self.members(id).binary_search(&vertex).is_ok()
    }

    /// The loops around a vertex, innermost first.
    pub fn around(&self, vertex: usize) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[vertex], |&id| self.parent(id))
    }

    /// The loop that goes round on an edge, if it is a back edge.
    pub fn turned_by(&self, from: usize, to: usize) -> Option<LoopId> {
        self.back_edges.get(&(from, to)).copied()
    }

    /// The edges on which a loop goes round.
    pub fn back_edges(&self, id: LoopId) -> impl Iterator<Item = (usize, usize)> {
        self.back_edges.iter().filter(move |(_, turned)| **turned == id).map(|(edge, _)| *edge)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(forest: &LoopForest) -> Vec<&[usize]> {
        forest.loops().map(|id| forest.members(id)).collect()
    }

    #[test]
    fn branches_within_a_loop_make_no_loops_of_their_own() {
        let forest = LoopForest::of(&[vec![1], vec![2, 3], vec![1], vec![1, 4], vec![]]);
        assert_eq!(members(&forest), [[1, 2, 3]]);
        assert_eq!(
            [forest.turned_by(2, 1), forest.turned_by(3, 1), forest.turned_by(0, 1)],
            [Some(0), Some(0), None]
        );
    }

    #[test]
    fn loops_that_share_a_head_nest_until_they_are_merged() {
        let mut forest = LoopForest::of(&[vec![0, 1], vec![0, 2], vec![0]]);
        assert_eq!(members(&forest), [&[0, 1, 2][..], &[0, 1], &[0]]);
        forest.merge_where(|_, inner, _| inner == 1);
        assert_eq!(members(&forest), [&[0, 1, 2][..], &[0]]);
        assert_eq!((Vec::from_iter(forest.around(0)), forest.turned_by(1, 0)), (vec![2, 0], Some(0)));
    }

    #[test]
    fn a_loop_with_two_entries_is_one_loop() {
        assert_eq!(members(&LoopForest::of(&[vec![1, 2], vec![2], vec![1]])), [[1, 2]]);
    }
}
