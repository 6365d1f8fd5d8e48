//! The loops of a binary's functions: which lie around an address, and which goes round between two calls.
//!
//! An address here is the end of an instruction, as a return address is.

mod blocks;
mod forest;
mod source;

use std::hash::Hash;
use std::ops::Range;
use std::sync::RwLock;

use rustc_hash::FxHashMap;

use blocks::Blocks;
pub(super) use blocks::function_around;
pub use forest::{LoopForest, LoopId};
use source::Source;
pub(super) use source::{Lines, Position};

use super::machine_code::MachineCode;

/// The control flow of one function. Its loops are those of the source, as far as the binary has lines.
#[derive(Debug)]
pub struct ControlFlow {
    graph: Blocks,
    forest: LoopForest,
    source: Source,
    ways: Answers<(CallId, CallId), Way>,
    conditions: Answers<(CallId, LoopId), bool>,
    tail_calls: Answers<CallId, bool>,
}

/// What a search of the graph has found, since each rank asks the same.
#[derive(Debug)]
struct Answers<Question, Answer>(RwLock<FxHashMap<Question, Answer>>);

impl<Question: Eq + Hash, Answer: Copy> Answers<Question, Answer> {
    fn new() -> Self {
        Self(RwLock::default())
    }

    fn get(&self, question: Question, search: impl FnOnce() -> Answer) -> Answer {
        let known = self.0.read().expect("no reader panics").get(&question).copied();
        known.unwrap_or_else(|| {
            let answer = search();
            self.0.write().expect("no reader panics").insert(question, answer);
            answer
        })
    }
}

/// The shortest way from one call of a function to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// Within the same round of each loop around both.
    Forward,
    /// By the next round of this loop.
    Round(LoopId),
    /// There is none: the function has returned and been called again.
    Out,
}

impl ControlFlow {
    pub(super) fn of(code: &MachineCode<'_>, function: Range<u64>, lines: &dyn Lines) -> Self {
        let graph = Blocks::of(code, function);
        let mut forest = LoopForest::of(&graph.successors);
        forest.merge_where(|forest, inner, outer| source::is_one_loop(&graph, forest, lines, inner, outer));
        let source = Source::of(&graph, &forest, lines);
        Self {
            graph,
            forest,
            source,
            ways: Answers::new(),
            conditions: Answers::new(),
            tail_calls: Answers::new(),
        }
    }

    /// The call that returns to an address, if the function's entry is known to lead there.
    pub fn call_at(&self, returns_to: u64) -> Option<CallId> {
        self.graph.call_at(returns_to).map(CallId)
    }

    /// Whether the function could be decoded, and no way from its entry is known to lead to an address. Only an
    /// exception leads to a handler.
    pub fn is_out_of_reach(&self, address: u64) -> bool {
        !self.graph.blocks.is_empty() && self.graph.block_at(address.saturating_sub(1)).is_none()
    }

    /// The address to which a call returns.
    pub fn return_address(&self, call: CallId) -> u64 {
        self.graph.calls[call.0].returns_to
    }

    /// The same for all the copies that the compiler has made of a call.
    pub fn original(&self, call: CallId) -> CallId {
        CallId(self.source.originals[call.0])
    }

    /// The loops around the instruction that ends at an address, outermost first.
    pub fn loops_around(&self, address: u64) -> Vec<LoopId> {
        let block = self.graph.block_at(address.saturating_sub(1));
        let own = block.and_then(|block| self.forest.around(block).next());
        match self.graph.call_at(address) {
            Some(call) => self.source.nest_of_call(&self.forest, call, own),
            None => self.source.nest(&self.forest, own),
        }
    }

    /// An address in the statement that makes a loop, and how many inlined calls deep that statement is.
    pub(super) fn head(&self, id: LoopId) -> (u64, usize) {
        let head = &self.source.heads[&id];
        (head.address, head.position.len().saturating_sub(1))
    }

    /// Whether a loop begins with the same instruction as one within it. A loop with a `continue` in it may be
    /// compiled to just such a pair.
    pub fn shares_its_head(&self, id: LoopId) -> bool {
        self.forest.around(self.forest.members(id)[0]).next() != Some(id)
    }

    fn block_of(&self, call: CallId) -> usize {
        self.graph.calls[call.0].block
    }

    /// The blocks that one leads to while none of these loops of the graph goes round.
    fn reached_within_round(&self, from: usize, loops: &[LoopId]) -> Vec<bool> {
        self.graph.reached_from(from, |from, to| !self.turns_one_of(loops, from, to))
    }

    fn turns_one_of(&self, loops: &[LoopId], from: usize, to: usize) -> bool {
        self.forest.turned_by(from, to).is_some_and(|id| loops.contains(&id))
    }

    /// How control gets from one call to the next that is made.
    pub fn way(&self, from: CallId, to: CallId) -> Way {
        self.ways.get((from, to), || self.find_way(from, to))
    }

    fn find_way(&self, from: CallId, to: CallId) -> Way {
        let (from_block, to_block) = (self.block_of(from), self.block_of(to));
        let around_both: Vec<LoopId> =
            self.forest.around(from_block).filter(|&id| self.forest.contains(id, to_block)).collect();
        let is_forward = match from_block == to_block {
            true => from < to,
            false => self.reached_within_round(from_block, &around_both)[to_block],
        };
        let [from_nest, to_nest] = [from, to].map(|call| self.loops_around(self.return_address(call)));
        let shared = &from_nest[..from_nest.iter().zip(&to_nest).take_while(|(a, b)| a == b).count()];
        let compiled = around_both.first().copied();
        if compiled.is_none() && !is_forward {
            return Way::Out;
        }
        let Some(&innermost) = shared.last() else { return Way::Forward };
        let turned = match compiled.filter(|&id| self.source.original_loop(id) == innermost) {
            Some(id) if self.source.is_unrolled(id) => self
                .goes_back_in_source(from, to, innermost, Some(id), &around_both[1..])
                .then_some(innermost),
            Some(_) => (!is_forward).then_some(innermost),
            // One of the calls is in a round that is peeled off the loop, or in another copy of the loop.
            None if is_forward => {
                self.goes_back_in_source(from, to, innermost, None, &around_both).then_some(innermost)
            }
            None => compiled
                .map(|id| self.source.original_loop(id))
                .filter(|id| shared.contains(id))
                .or(Some(innermost)),
        };
        turned.map_or(Way::Forward, Way::Round)
    }

    /// Whether each way between two calls makes a call of the loop `id` that the source does not have between them.
    /// The way then leads from one copy of the loop's body into the next. `unrolled` is the loop of the graph that
    /// has both calls, and the loops in `at_rest` do not go round.
    fn goes_back_in_source(
        &self,
        from: CallId,
        to: CallId,
        id: LoopId,
        unrolled: Option<LoopId>,
        at_rest: &[LoopId],
    ) -> bool {
        let position = |call: CallId| &self.source.positions[call.0];
        let was_in_inner_loop =
            |call: CallId| unrolled.is_some_and(|id| self.source.was_in_inner_loop(id, call.0));
        let is_earlier =
            |call| position(call) <= position(from) && !(was_in_inner_loop(from) && was_in_inner_loop(call));
        if is_earlier(to) {
            return true;
        }
        let is_own = |&call: &CallId| self.loops_around(self.return_address(call)).last() == Some(&id);
        let (from_block, to_block) = (self.block_of(from), self.block_of(to));
        let is_straight = from_block == to_block && from < to;
        let mut is_open = vec![true; self.graph.blocks.len()];
        for call in self.calls().filter(is_own).filter(|&call| is_earlier(call)) {
            let follows_from = self.block_of(call) == from_block && call > from;
            let precedes_to = self.block_of(call) == to_block && call < to;
            if (follows_from && precedes_to) || (!is_straight && (follows_from || precedes_to)) {
                return true;
            }
            is_open[self.block_of(call)] = false;
        }
        let may_take = |from, to| (is_open[to] || to == to_block) && !self.turns_one_of(at_rest, from, to);
        !self.graph.reached_from(from_block, may_take)[to_block]
    }

    fn calls(&self) -> impl Iterator<Item = CallId> + use<> {
        (0..self.graph.calls.len()).map(CallId)
    }

    fn copies(&self, call: CallId) -> impl Iterator<Item = CallId> {
        self.calls().filter(move |&other| self.original(other) == self.original(call))
    }

    /// Whether the function may jump to another after a call, in place of returning.
    pub fn may_end_in_tail_call(&self, after: CallId) -> bool {
        self.tail_calls.get(after, || {
            let reached = self.graph.reached_from(self.block_of(after), |_, _| true);
            self.graph.tail_calls.iter().any(|&(block, _)| reached[block])
        })
    }

    /// Whether the function has a jump to the start of another, which is in the same binary.
    pub fn has_tail_call_to(&self, other: &Self) -> bool {
        let start = other.graph.blocks.first().map(|entry| entry.addresses.start);
        self.graph.tail_calls.iter().any(|&(_, to)| to == start)
    }

    /// Whether a loop can do a whole round without any of the calls that return to the addresses to `avoid`.
    pub fn can_go_round_without(&self, id: LoopId, avoid: impl Fn(u64) -> bool) -> bool {
        let avoided = self.calls().filter(|&call| avoid(self.return_address(call)));
        let mut is_open = vec![true; self.graph.blocks.len()];
        avoided.flat_map(|call| self.copies(call)).for_each(|call| is_open[self.block_of(call)] = false);
        self.forest.back_edges(id).any(|(latch, head)| {
            is_open[head]
                && self.graph.reached_from(head, |_, to| is_open[to] && self.forest.contains(id, to))[latch]
        })
    }

    /// Whether a call may belong to the condition at the front of a loop, which runs once more than the body.
    pub fn is_in_condition(&self, call: CallId, id: LoopId) -> bool {
        self.conditions.get((call, id), || self.precedes_first_test(call, id))
    }

    fn precedes_first_test(&self, call: CallId, id: LoopId) -> bool {
        let (head, position) = (&self.source.heads[&id].position, &self.source.positions[call.0]);
        let line = |position: &Position| position.get(head.len().checked_sub(1)?).map(|(line, _)| *line);
        if line(head) != line(position) || !self.forest.contains(id, self.block_of(call)) {
            return false;
        }
        let loops = Vec::from_iter(std::iter::successors(Some(id), |&id| self.forest.parent(id)));
        let after_call = self.reached_within_round(self.block_of(call), &loops);
        let precedes_body = |test: usize| {
            let after_test = self.reached_within_round(test, &loops);
            let blocks = self.calls().map(|call| self.block_of(call));
            blocks
                .filter(|&block| block != test)
                .any(|block| after_test[block] && self.forest.contains(id, block))
        };
        source::exits(&self.graph, &self.forest, id)
            .iter()
            .any(|&(test, _)| after_call[test] && precedes_body(test))
    }
}

/// One call instruction of a [`ControlFlow`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(usize);
