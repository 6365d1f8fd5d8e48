//! A function's control-flow graph, from its machine code.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use trace_base::order::Order;

use crate::symbols::instructions::{Effect, Instruction, JumpTable, Target};
use crate::symbols::machine_code::MachineCode;

/// The functions of the C, C++ and Fortran run-time libraries that never return. A `*` stands for any ending.
const NEVER_RETURN: [&str; 26] = [
    "abort",
    "exit",
    "_exit",
    "_Exit",
    "quick_exit",
    "pthread_exit",
    "err",
    "errx",
    "longjmp",
    "siglongjmp",
    "__longjmp_chk",
    "__assert_fail",
    "__stack_chk_fail",
    "_Unwind_Resume",
    "__cxa_bad_*",
    "__cxa_rethrow",
    "__cxa_throw*",
    "_ZSt9terminatev",
    "_ZSt21__glibcxx_assert_fail*",
    "_gfortran_error_stop_*",
    "_gfortran_os_error*",
    "_gfortran_runtime_error*",
    "_gfortran_stop_*",
    "_FortranAStopStatement*",
    "for_stop_core*",
    "pgf90_stop*",
];

/// Instructions that run one after the other. Calls that return do not end a block.
#[derive(Debug)]
pub struct Block {
    pub addresses: Range<u64>,
    pub last: Effect,
}

/// A call instruction.
#[derive(Debug)]
pub struct CallSite {
    pub returns_to: u64,
    pub target: Target,
    pub block: usize,
}

/// The blocks that a function's entry leads to, numbered as a depth-first search meets them.
#[derive(Debug, Default)]
pub struct Blocks {
    pub blocks: Vec<Block>,
    pub successors: Vec<Vec<usize>>,
    /// By address.
    pub calls: Vec<CallSite>,
    /// The blocks that may jump to another function, each with where to.
    pub tail_calls: Vec<(usize, Option<u64>)>,
    /// The numbers of the blocks, by address.
    by_address: Vec<usize>,
}

impl Blocks {
    /// Decodes the function with these bounds.
    pub fn of(code: &MachineCode<'_>, function: Range<u64>) -> Self {
        let listing = Listing::of(code, &function);
        let (mut graph, mut numbers) = (Self::default(), FxHashMap::default());
        let mut next_starts = Vec::<Vec<u64>>::new();
        let mut unvisited = vec![function.start];
        while let Some(start) = unvisited.pop() {
            let Some(first) = listing.place_of(start).filter(|_| !numbers.contains_key(&start)) else {
                continue;
            };
            let (number, instructions) = (graph.blocks.len(), listing.block_from(first));
            numbers.insert(start, number);
            for instruction in instructions {
                if let Effect::Call(target) = instruction.effect {
                    graph.calls.push(CallSite { returns_to: instruction.end, target, block: number });
                }
            }
            let last = instructions[instructions.len() - 1];
            let jump = match last.effect {
                Effect::Branch(address) => Some(Target::Address(address)),
                Effect::Jump(target) => Some(target),
                _ => None,
            };
            if let Some(target) = jump.filter(|&target| !listing.holds(target)) {
                graph.tail_calls.push((number, code.callee(target).address));
            }
            let next = listing.next_after(&last);
            unvisited.extend(next.iter().rev());
            next_starts.push(next);
            graph.blocks.push(Block { addresses: start..last.end, last: last.effect });
        }
        let numbered =
            |starts: Vec<u64>| starts.iter().filter_map(|start| numbers.get(start).copied()).collect();
        graph.successors = next_starts.into_iter().map(numbered).collect();
        graph.calls.order_by_key(|call| call.returns_to);
        graph.by_address = Vec::from_iter(0..graph.blocks.len());
        graph.by_address.order_by_key(|&block| graph.blocks[block].addresses.start);
        graph
    }

    /// The block that an address lies in.
    pub fn block_at(&self, address: u64) -> Option<usize> {
        let after = self.by_address.partition_point(|&block| self.blocks[block].addresses.start <= address);
        self.by_address[..after]
            .last()
            .copied()
            .filter(|&block| self.blocks[block].addresses.contains(&address))
    }

    /// The place among `calls` of the one that returns to an address.
    pub fn call_at(&self, returns_to: u64) -> Option<usize> {
        self.calls.binary_search_by_key(&returns_to, |call| call.returns_to).ok()
    }

    /// For each block, whether `from` leads to it on edges that `may_take`. A block leads to itself.
    pub fn reached_from(&self, from: usize, may_take: impl Fn(usize, usize) -> bool) -> Vec<bool> {
        let (mut reached, mut unvisited) = (vec![false; self.blocks.len()], vec![from]);
        while let Some(block) = unvisited.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                unvisited.extend(self.successors[block].iter().filter(|&&next| may_take(block, next)));
            }
        }
        reached
    }
}

/// The bounds of the function that an address lies in. Compilers move a function's unlikely blocks to a
/// part with bounds of its own, which gives itself away by jumping into the middle of the function.
pub fn function_around(code: &MachineCode<'_>, address: u64) -> Option<Range<u64>> {
    let own = code.function_at(address)?;
    let jumps_to =
        |from: &Range<u64>, to: &Range<u64>| jumps_out(code, from.clone()).any(|at| to.contains(&at));
    let whole = jumps_out(code, own.clone()).find_map(|target| {
        let other = code.function_at(target).filter(|other| other.start != target)?;
        (is_cold_part(code, &own, &other) && jumps_to(&other, &own)).then_some(other)
    });
    Some(whole.unwrap_or(own))
}

/// Which of two pieces of code that jump into each other is the unlikely part. Without a name to tell, it is the
/// one at the lower address, where GNU's linkers put such parts.
fn is_cold_part(code: &MachineCode<'_>, part: &Range<u64>, other: &Range<u64>) -> bool {
    code.names.at(part.start).map_or(part.start < other.start, |(_, name)| name.contains(".cold"))
}

fn direct_jump(instruction: &Instruction) -> Option<u64> {
    match instruction.effect {
        Effect::Branch(address) | Effect::Jump(Target::Address(address)) => Some(address),
        _ => None,
    }
}

/// The addresses outside a range that its code jumps to.
fn jumps_out(code: &MachineCode<'_>, range: Range<u64>) -> impl Iterator<Item = u64> {
    code.instructions(range.clone()).filter_map(|it| direct_jump(&it)).filter(move |to| !range.contains(to))
}

/// Whether a call may return. What follows one that cannot is an unrelated block, and no successor.
fn may_return(code: &MachineCode<'_>, target: Target) -> bool {
    let callee = code.callee(target);
    if let Some(name) = callee.name {
        let is_named =
            |known: &&str| known.strip_suffix('*').map_or(name == *known, |stem| name.starts_with(stem));
        if NEVER_RETURN.iter().any(is_named) || (name.starts_with("_ZSt") && name.contains("__throw_")) {
            return false;
        }
    }
    let Some(function) = callee.address.and_then(|address| code.function_at(address)) else { return true };
    code.instructions(function.clone()).any(|instruction| match instruction.effect {
        Effect::Jump(Target::Address(to)) | Effect::Branch(to) => {
            // The unlikely part of a function that only throws holds its clean-up.
            let part = || code.function_at(to).filter(|part| is_cold_part(code, part, &function));
            let only_unwinds = |part: Range<u64>| {
                code.instructions(part.clone()).all(|it| match it.effect {
                    Effect::Jump(Target::Address(to)) => part.contains(&to) || function.contains(&to),
                    effect => !matches!(effect, Effect::Return | Effect::Jump(_)),
                })
            };
            !function.contains(&to) && !part().is_some_and(only_unwinds)
        }
        effect => matches!(effect, Effect::Return | Effect::Jump(_) | Effect::Switch(_)),
    })
}

/// A function's instructions, with those of its unlikely part.
struct Listing {
    /// By address.
    instructions: Vec<Instruction>,
    /// The addresses that something jumps to.
    labels: FxHashSet<u64>,
    /// The destinations of each jump table, by its address.
    cases: FxHashMap<u64, Vec<u64>>,
    /// The ends of the calls that never return.
    dead_ends: FxHashSet<u64>,
}

impl Listing {
    fn of(code: &MachineCode<'_>, function: &Range<u64>) -> Self {
        let mut instructions = Vec::from_iter(code.instructions(function.clone()));
        let outside = instructions.iter().filter_map(direct_jump).filter(|to| !function.contains(to));
        let others: FxHashSet<Range<u64>> = outside.filter_map(|to| code.function_at(to)).collect();
        for other in others {
            if jumps_out(code, other.clone()).any(|to| to > function.start && to < function.end) {
                instructions.extend(code.instructions(other));
            }
        }
        instructions.order_by_key(|instruction| instruction.start);

        let (mut returns, mut dead_ends) = (FxHashMap::default(), FxHashSet::default());
        let mut tables = Vec::new();
        for instruction in &instructions {
            match instruction.effect {
                Effect::Switch(table) => tables.push(table),
                Effect::Call(target)
                    if !*returns.entry(target).or_insert_with(|| may_return(code, target)) =>
                {
                    dead_ends.insert(instruction.end);
                }
                _ => {}
            }
        }
        let labels = instructions.iter().filter_map(direct_jump).collect();
        let mut listing = Self { instructions, labels, cases: FxHashMap::default(), dead_ends };
        for table in &tables {
            let next_table = tables.iter().map(|other| other.address).filter(|&at| at > table.address).min();
            let cases = listing.read_table(code, table, next_table);
            listing.labels.extend(&cases);
            listing.cases.insert(table.address, cases);
        }
        listing
    }

    /// A table of unknown length ends at the next, or at the first entry that is no instruction of the function.
    fn read_table(&self, code: &MachineCode<'_>, table: &JumpTable, next_table: Option<u64>) -> Vec<u64> {
        let room = next_table.map_or(u64::MAX, |next| (next - table.address) / u64::from(table.entry_size));
        let length = table.length.map_or(room, u64::from) as usize;
        let entries = code.bytes_from(table.address).chunks_exact(table.entry_size.into()).take(length);
        // A case that never comes back may lie in a part that is not listed.
        let is_label = |to: &u64| self.place_of(*to).is_some();
        let is_plausible = |to: &u64| is_label(to) || self.jumps_near(code, *to);
        let mut cases: Vec<u64> =
            entries.map(|entry| table.destination(entry)).take_while(is_plausible).filter(is_label).collect();
        cases.order();
        cases.dedup();
        cases
    }

    /// Whether an address lies in code outside the function to which the function has a direct jump.
    fn jumps_near(&self, code: &MachineCode<'_>, address: u64) -> bool {
        let is_outside = |to: &&u64| self.place_of(**to).is_none();
        code.function_at(address)
            .is_some_and(|part| self.labels.iter().filter(is_outside).any(|to| part.contains(to)))
    }

    fn place_of(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |instruction| instruction.start).ok()
    }

    fn holds(&self, target: Target) -> bool {
        matches!(target, Target::Address(address) if self.place_of(address).is_some())
    }

    fn falls_through(&self, instruction: &Instruction) -> bool {
        match instruction.effect {
            Effect::Call(_) => !self.dead_ends.contains(&instruction.end),
            effect => !effect.transfers_control() || matches!(effect, Effect::Branch(_)),
        }
    }

    fn block_from(&self, first: usize) -> &[Instruction] {
        let goes_on = |pair: &[Instruction]| {
            let is_straight = self.falls_through(&pair[0]) && !matches!(pair[0].effect, Effect::Branch(_));
            is_straight && pair[0].end == pair[1].start && !self.labels.contains(&pair[1].start)
        };
        let rest = &self.instructions[first..];
        &rest[..=rest.windows(2).take_while(|pair| goes_on(pair)).count()]
    }

    /// Where control may go after an instruction.
    fn next_after(&self, instruction: &Instruction) -> Vec<u64> {
        if let Effect::Switch(table) = instruction.effect {
            return self.cases[&table.address].clone();
        }
        let onwards = self.falls_through(instruction).then_some(instruction.end);
        onwards.into_iter().chain(direct_jump(instruction)).collect()
    }
}
