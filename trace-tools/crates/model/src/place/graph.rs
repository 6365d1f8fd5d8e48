//! Divides a weighted graph into parts of exact sizes, with METIS for each bisection.

use std::collections::BinaryHeap;

use metis::option::{NCuts, Seed, UFactor};
use rustc_hash::FxHashMap;
use trace_base::order::Order;

/// METIS adds weights up in 32 bits.
const TOTAL_WEIGHT: f64 = (1 << 29) as f64;
/// How many moves in a row may fail to improve a bisection before the search ends.
const PATIENCE: usize = 200;

/// An undirected graph. Each edge is listed at both its ends.
pub struct Graph {
    edges: Vec<Vec<(u32, i64)>>,
}

impl Graph {
    /// Adds up the weights of each pair, whichever way they point.
    pub fn new(vertices: u32, weights: impl IntoIterator<Item = (u32, u32, f64)>) -> Self {
        let mut pairs: Vec<_> = (weights.into_iter().filter(|(a, b, weight)| a != b && *weight > 0.0))
            .map(|(a, b, weight)| ((a.min(b), a.max(b)), weight))
            .collect();
        pairs.sort_unstable_by_key(|pair| pair.0);
        let scale = TOTAL_WEIGHT / pairs.iter().map(|pair| 2.0 * pair.1).sum::<f64>();
        let mut edges = vec![Vec::new(); vertices as usize];
        for same in pairs.chunk_by(|x, y| x.0 == y.0) {
            let ((a, b), weight) = (same[0].0, same.iter().map(|pair| pair.1).sum::<f64>());
            let weight = ((weight * scale).round() as i64).max(1);
            edges[a as usize].push((b, weight));
            edges[b as usize].push((a, weight));
        }
        Self { edges }
    }

    /// The graph among some vertices, which are numbered by their place in the list.
    fn among(&self, vertices: &[u32]) -> Self {
        let place: FxHashMap<u32, u32> = vertices.iter().copied().zip(0..).collect();
        let inner = |&(to, weight): &(u32, i64)| Some((*place.get(&to)?, weight));
        let edges = vertices.iter().map(|&from| self.edges[from as usize].iter().filter_map(inner).collect());
        Self { edges: edges.collect() }
    }

    /// Orders `vertices` so that little weight joins the consecutive parts of these sizes.
    pub fn divide(&self, vertices: &mut [u32], sizes: &[usize]) {
        if sizes.len() < 2 {
            return;
        }
        let (first, second) = sizes.split_at(sizes.len() / 2);
        let count = first.iter().sum();
        let in_first = self.among(vertices).bisect(count);
        let mut order: Vec<_> = in_first.iter().map(|inside| !inside).zip(vertices.iter().copied()).collect();
        order.order();
        for (place, (_, vertex)) in vertices.iter_mut().zip(order) {
            *place = vertex;
        }
        let (left, right) = vertices.split_at_mut(count);
        self.divide(left, first);
        self.divide(right, second);
    }

    /// Marks exactly `count` vertices.
    fn bisect(&self, count: usize) -> Vec<bool> {
        let in_order = (0..self.edges.len()).map(|vertex| vertex < count).collect();
        let polished =
            [Some(in_order), self.ask_metis(count)].into_iter().flatten().map(|mut sides: Vec<bool>| {
                while self.improve(&mut sides, count) {}
                (self.cut(|vertex| sides[vertex]), sides)
            });
        polished.min_by_key(|(cut, _)| *cut).map(|(_, sides)| sides).unwrap_or_default()
    }

    fn ask_metis(&self, count: usize) -> Option<Vec<bool>> {
        let (ends, weights): (Vec<i32>, Vec<i32>) =
            self.edges.iter().flatten().map(|&(to, weight)| (to as i32, weight as i32)).unzip();
        if ends.is_empty() || self.edges.len() < 4 || count == 0 || count == self.edges.len() {
            return None;
        }
        let mut starts = vec![0];
        starts.extend(self.edges.iter().scan(0, |end, edges| {
            *end += edges.len() as i32;
            Some(*end)
        }));
        let share = count as f32 / self.edges.len() as f32;
        let (shares, mut parts) = ([share, 1.0 - share], vec![0; self.edges.len()]);
        // Dense graphs get fewer tries: they cost more, and one cut of them is much like another.
        let tries = (160 * self.edges.len() / ends.len()).clamp(2, 16);
        let graph = metis::Graph::new(1, 2, &starts, &ends).ok()?.set_adjwgt(&weights).set_tpwgts(&shares);
        let graph = graph.set_option(UFactor(1)).set_option(NCuts(tries as i32)).set_option(Seed(1));
        graph.part_recursive(&mut parts).ok()?;
        Some(parts.into_iter().map(|part| part == 0).collect())
    }

    /// One Fiduccia-Mattheyses pass that ends with exactly `count` marked. Says whether anything moved.
    fn improve(&self, sides: &mut [bool], count: usize) -> bool {
        let pull = |from: usize, &(to, weight): &(u32, i64)| {
            if sides[from] == sides[to as usize] { -weight } else { weight }
        };
        let mut gains: Vec<i64> =
            (0..sides.len()).map(|from| self.edges[from].iter().map(|edge| pull(from, edge)).sum()).collect();
        let mut queues = [false, true].map(|side| {
            (0..sides.len()).filter(|&v| sides[v] == side).map(|v| (gains[v], v)).collect::<BinaryHeap<_>>()
        });
        let (mut marked, mut locked) = (queues[1].len(), vec![false; sides.len()]);
        let (mut moves, mut gained) = (Vec::new(), 0);
        let mut best = (marked == count).then_some((0, 0));
        while best.is_none_or(|(_, kept)| moves.len() < kept + PATIENCE) {
            for queue in &mut queues {
                while queue.peek().is_some_and(|&(gain, v)| locked[v] || gain != gains[v]) {
                    queue.pop();
                }
            }
            let side = if marked == count { queues[1].peek() > queues[0].peek() } else { marked > count };
            let Some((gain, vertex)) = queues[usize::from(side)].pop() else { break };
            (sides[vertex], locked[vertex]) = (!side, true);
            marked = if side { marked - 1 } else { marked + 1 };
            gained += gain;
            moves.push(vertex);
            for &(to, weight) in &self.edges[vertex] {
                let to = to as usize;
                gains[to] += if sides[to] == side { 2 * weight } else { -2 * weight };
                queues[usize::from(sides[to])].push((gains[to], to));
            }
            if marked == count && best.is_none_or(|(most, _)| gained > most) {
                best = Some((gained, moves.len()));
            }
        }
        let kept = best.map_or(0, |(_, kept)| kept);
        for &vertex in &moves[kept..] {
            sides[vertex] = !sides[vertex];
        }
        kept > 0
    }

    /// The weight of the edges between parts.
    pub fn cut<Part: PartialEq>(&self, part: impl Fn(usize) -> Part) -> i64 {
        let leaving = |from: usize| {
            let crosses = |edge: &&(u32, i64)| part(from) != part(edge.0 as usize);
            self.edges[from].iter().filter(crosses).map(|edge| edge.1).sum::<i64>()
        };
        (0..self.edges.len()).map(leaving).sum::<i64>() / 2
    }

    /// Moves vertices into parts with room, and swaps them with those of full parts, while that helps.
    pub fn settle(&self, part: &mut [u32], parts: u32, room: usize) {
        let mut members = vec![Vec::new(); parts as usize];
        for vertex in 0..part.len() {
            members[part[vertex] as usize].push(vertex);
        }
        let gain = |part: &[u32], vertex: usize, target: u32| -> i64 {
            let sign = |to: u32| {
                i64::from(part[to as usize] == target) - i64::from(part[to as usize] == part[vertex])
            };
            self.edges[vertex].iter().map(|&(to, weight)| weight * sign(to)).sum()
        };
        for _ in 0..8 {
            let mut changed = false;
            for vertex in 0..part.len() {
                let (home, mut ties) = (part[vertex], FxHashMap::<u32, i64>::default());
                for &(to, weight) in &self.edges[vertex] {
                    *ties.entry(part[to as usize]).or_default() += weight;
                }
                let Some((&target, &tie)) = ties.iter().max_by_key(|&(part, tie)| (tie, part)) else {
                    continue;
                };
                let gained = tie - ties.get(&home).unwrap_or(&0);
                if gained <= 0 {
                    continue;
                }
                part[vertex] = target;
                if members[target as usize].len() >= room {
                    let others =
                        members[target as usize].iter().map(|&other| (gain(part, other, home), other));
                    let Some((_, other)) = others.max().filter(|(back, _)| gained + back > 0) else {
                        part[vertex] = home;
                        continue;
                    };
                    part[other] = home;
                    members[target as usize].retain(|&member| member != other);
                    members[home as usize].push(other);
                }
                members[home as usize].retain(|&member| member != vertex);
                members[target as usize].push(vertex);
                changed = true;
            }
            if !changed {
                break;
            }
        }
    }
}
