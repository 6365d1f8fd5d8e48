//! The loops around each kind of call, and the loop that goes round between each two calls.
//!
//! Two stacks part in one frame. If the function there has a way from the first call to the second, the shortest is
//! taken. If it has none, it has returned, and the question goes to its caller. A function whose code is not at hand is
//! taken to have just the ways that its calls were seen to go.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use trace_load::symbols::loops::{self, ControlFlow, LoopForest, Way};

use super::call_tree::{CallTree, Instruction, NodeId, Place, TOP};
use super::calls::{Calls, KindId};

/// A place in [`Structure::loops`]. A loop comes after those around it.
pub type LoopId = usize;

/// A loop of one function within one outer loop, by whichever paths that reaches it.
pub struct Loop {
    pub parent: Option<LoopId>,
    /// How many loops lie around it.
    pub depth: usize,
    /// The first of its calls, in its own function.
    pub node: NodeId,
    /// Which of that function's loops it is, if it is known from machine code.
    pub in_code: Option<loops::LoopId>,
    /// Whether it goes round between the same two calls more than once.
    pub has_pattern: bool,
}

/// What happens to the loops between two calls.
#[derive(Clone, Copy, Default)]
pub struct Move {
    /// How many of the loops around the first call, from the outermost, stay in their rounds.
    pub kept: usize,
    /// Whether the next of them goes round. The rest end, and those around the second call begin.
    pub turns: bool,
}

impl Move {
    /// How many loops neither end nor begin.
    pub fn running(self) -> usize {
        self.kept + usize::from(self.turns)
    }
}

pub struct Structure {
    pub tree: CallTree,
    pub loops: Vec<Loop>,
    /// By node: the loops around it in all frames, outermost first.
    nests: Vec<Vec<LoopId>>,
    pub moves: FxHashMap<(KindId, KindId), Move>,
    conditions: FxHashSet<(LoopId, KindId)>,
}

/// Tells a loop from the others within the same outer loop.
#[derive(PartialEq, Eq, Hash)]
enum LoopKey {
    InCode(*const ControlFlow, loops::LoopId),
    ByHead(Place),
}

/// Two children of a node that follow each other.
#[derive(Clone, Copy)]
struct Parting {
    parent: NodeId,
    from: NodeId,
    to: NodeId,
    /// The way between them, if machine code tells it.
    way: Option<Way>,
}

impl Structure {
    pub fn of(tree: CallTree, calls: &Calls<'_>) -> Self {
        let mut has_code = Vec::from_iter((0..tree.nodes.len()).map(|node| tree.has_code_below(node)));
        distrust_unrolled_code(&tree, &mut has_code);
        let mut seen = FxHashMap::<NodeId, BTreeMap<(NodeId, NodeId), u64>>::default();
        let mut partings = Vec::new();
        for (&(from, to), &count) in &calls.successions {
            let parting = parting(&tree, &has_code, from, to);
            if parting.way.is_none() {
                *seen.entry(parting.parent).or_default().entry((parting.from, parting.to)).or_default() +=
                    count;
            }
            partings.push(((from, to), parting));
        }
        let observed: FxHashMap<NodeId, ObservedFlow> =
            seen.iter().map(|(&parent, edges)| (parent, ObservedFlow::of(&tree, parent, edges))).collect();

        let (mut loops, mut ids) = (Vec::new(), FxHashMap::default());
        let mut nests = vec![Vec::<LoopId>::new(); tree.nodes.len()];
        // The loops of each node in its own function, as that function numbers them.
        let mut own_loops = vec![Vec::new(); tree.nodes.len()];
        for (parent, node) in
            (0..tree.nodes.len()).flat_map(|id| tree.nodes[id].children.iter().map(move |&it| (id, it)))
        {
            let code = tree.nodes[node].instruction.as_ref().filter(|_| has_code[parent]);
            let around: Vec<(loops::LoopId, LoopKey)> = match (code, observed.get(&parent)) {
                (Some(code), _) => loops_in_code(code),
                (None, Some(flow)) => flow.loops_around(&tree, node),
                (None, None) => Vec::new(),
            };
            let mut nest = nests[parent].clone();
            for (own, key) in around {
                let (parent, depth) = (nest.last().copied(), nest.len());
                nest.push(*ids.entry((parent, key)).or_insert_with(|| {
                    loops.push(Loop { parent, depth, node, in_code: code.map(|_| own), has_pattern: false });
                    loops.len() - 1
                }));
                own_loops[node].push(own);
            }
            nests[node] = nest;
        }

        let moved = |Parting { parent, from, to, way }| {
            let turned = match way.unwrap_or_else(|| observed[&parent].way(from, to)) {
                Way::Round(id) => own_loops[from].iter().position(|&own| own == id),
                _ => None,
            };
            let shared = nests[from].iter().zip(&nests[to]).take_while(|(a, b)| a == b).count();
            Move { kept: turned.map_or(shared, |place| nests[parent].len() + place), turns: turned.is_some() }
        };
        let moves = partings.into_iter().map(|(kinds, parting)| (kinds, moved(parting))).collect();
        let mut structure = Self { tree, loops, nests, moves, conditions: FxHashSet::default() };
        for (&(from, to), _) in calls.successions.iter().filter(|(_, count)| **count > 1) {
            if let Move { kept, turns: true } = structure.moves[&(from, to)] {
                let id = structure.around(from)[kept];
                structure.loops[id].has_pattern = true;
            }
        }
        structure.conditions = structure.find_conditions();
        structure
    }

    /// The loops around a kind of call, outermost first.
    pub fn around(&self, kind: KindId) -> &[LoopId] {
        self.tree.paths[kind].last().map_or(&[], |&node| &self.nests[node])
    }

    /// Whether a loop lies around a kind of call.
    pub fn holds(&self, id: LoopId, kind: KindId) -> bool {
        self.around(kind).get(self.loops[id].depth) == Some(&id)
    }

    /// The loops around a loop, innermost first.
    pub fn ancestors(&self, id: LoopId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.loops[id].parent, |&id| self.loops[id].parent)
    }

    /// A call in a loop, and which loop of that call's function it is, if it is known from machine code.
    pub fn code_of(&self, id: LoopId) -> Option<(&Instruction, loops::LoopId)> {
        self.tree.nodes[self.loops[id].node].instruction.as_ref().zip(self.loops[id].in_code)
    }

    /// Whether a kind of call may belong to the condition at the front of a loop that holds it.
    pub fn is_in_condition(&self, id: LoopId, kind: KindId) -> bool {
        self.conditions.contains(&(id, kind))
    }

    fn find_conditions(&self) -> FxHashSet<(LoopId, KindId)> {
        let is_condition = |&(id, kind): &(LoopId, KindId)| {
            let code = self.instruction_in(id, kind).zip(self.loops[id].in_code);
            code.is_some_and(|(code, own)| code.flow.is_in_condition(code.call, own))
        };
        let all =
            (0..self.tree.paths.len()).flat_map(|kind| self.around(kind).iter().map(move |&id| (id, kind)));
        all.filter(is_condition).collect()
    }

    /// The instruction by which a loop's function makes a kind of call that the loop holds.
    pub fn instruction_in(&self, id: LoopId, kind: KindId) -> Option<&Instruction> {
        let node =
            self.tree.paths[kind].iter().find(|&&node| self.nests[node].len() > self.loops[id].depth)?;
        self.tree.nodes[*node].instruction.as_ref()
    }
}

fn loops_in_code(code: &Instruction) -> Vec<(loops::LoopId, LoopKey)> {
    let around = code.flow.loops_around(code.return_address());
    around.into_iter().map(|id| (id, LoopKey::InCode(code.function(), id))).collect()
}

/// The innermost frame that can get from one call to the next without returning.
fn parting(tree: &CallTree, has_code: &[bool], from: KindId, to: KindId) -> Parting {
    let (from, to) = (&tree.paths[from], &tree.paths[to]);
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let at = |depth: usize| {
        let (parent, from, to) = (from[depth - 1], from[depth], to[depth]);
        Parting { parent, from, to, way: has_code[parent].then(|| tree.way(from, to)) }
    };
    let depths = (1..=shared.min(from.len() - 1)).rev();
    depths.map(at).find(|parting| parting.way != Some(Way::Out)).expect("the top of the tree has no code")
}

/// A loop of a few rounds may be unrolled completely. Where a function outside all loops has no loop and makes
/// three copies of a call, its code is set aside, so that its calls show the loop.
fn distrust_unrolled_code(tree: &CallTree, has_code: &mut [bool]) {
    let mut outside_loops = vec![TOP];
    while let Some(parent) = outside_loops.pop() {
        let children = &tree.nodes[parent].children;
        let code = |child: NodeId| tree.nodes[child].instruction.as_ref();
        let is_in_loop = |child: &NodeId| code(*child).is_some_and(|code| !loops_in_code(code).is_empty());
        let mut copies = FxHashMap::<_, usize>::default();
        for code in children.iter().filter_map(|&child| code(child)) {
            *copies.entry((code.function(), code.flow.original(code.call))).or_default() += 1;
        }
        if copies.values().any(|&count| count >= 3) && !children.iter().any(is_in_loop) {
            has_code[parent] = false;
        } else {
            outside_loops.extend(children.iter().filter(|child| !is_in_loop(child)));
        }
    }
}

/// The control flow of a function as far as the order of its calls shows it.
struct ObservedFlow {
    /// The first node of each vertex.
    nodes: Vec<NodeId>,
    /// By node. The copies that a compiler has made of a call are one vertex.
    vertices: FxHashMap<NodeId, usize>,
    forest: LoopForest,
}

impl ObservedFlow {
    /// `edges` says how often each child of `parent` was followed by each.
    fn of(tree: &CallTree, parent: NodeId, edges: &BTreeMap<(NodeId, NodeId), u64>) -> Self {
        let (mut nodes, mut vertices, mut originals) =
            (Vec::new(), FxHashMap::default(), FxHashMap::default());
        for &child in &tree.nodes[parent].children {
            let original =
                tree.nodes[child].instruction.as_ref().map(|it| (it.function(), it.flow.original(it.call)));
            let vertex = *originals.entry(original.ok_or(child)).or_insert_with(|| {
                nodes.push(child);
                nodes.len() - 1
            });
            vertices.insert(child, vertex);
        }
        let edges =
            Vec::from_iter(edges.iter().map(|((from, to), &count)| (vertices[from], vertices[to], count)));
        let mut successors = vec![Vec::new(); nodes.len()];
        edges.iter().for_each(|&(from, to, _)| successors[from].push(to));
        let mut forest = LoopForest::of(&successors);
        // Where some rounds take a branch that avoids the loop's head, that branch looks like an inner loop
        // that seldom goes round.
        forest.merge_where(|forest, inner, outer| {
            let turns = |id| {
                edges
                    .iter()
                    .filter(|edge| forest.turned_by(edge.0, edge.1) == Some(id))
                    .map(|edge| edge.2)
                    .sum::<u64>()
            };
            let has_own_head = forest.members(inner)[0] != forest.members(outer)[0];
            has_own_head && forest.members(inner).len() > 1 && turns(inner) * 2 < turns(outer)
        });
        Self { nodes, vertices, forest }
    }

    fn loops_around(&self, tree: &CallTree, node: NodeId) -> Vec<(loops::LoopId, LoopKey)> {
        let head = |id| tree.nodes[self.nodes[self.forest.members(id)[0]]].place.clone();
        let mut around = Vec::from_iter(
            self.forest.around(self.vertices[&node]).map(|id| (id, LoopKey::ByHead(head(id)))),
        );
        around.reverse();
        around
    }

    fn way(&self, from: NodeId, to: NodeId) -> Way {
        self.forest.turned_by(self.vertices[&from], self.vertices[&to]).map_or(Way::Forward, Way::Round)
    }
}
