//! Divides the functions into basic blocks, and makes a copy of the program count them.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::insertion::{Insertions, code_of};
use crate::control;
use crate::ir::{Function, FunctionId, Kind, Name, Program, Size, StatementId, Table};

/// What the copy counts, each with its place in a table of the probes.
pub struct Blocks {
    /// For each statement, the first one of its block.
    pub leaders: Table<usize>,
    /// The leaders before which a counter can be put.
    pub counted: FxHashMap<StatementId, usize>,
    /// The statements whose sizes are summed.
    pub sized: FxHashMap<StatementId, usize>,
    /// The sums that are taken before each statement.
    sums: FxHashMap<StatementId, Vec<(usize, String)>>,
}

impl Blocks {
    /// Nothing is counted in the `threaded` functions.
    pub fn new(program: &Program, threaded: &BTreeSet<FunctionId>) -> Self {
        let mut leaders = Table::new(program, |_| 0);
        for (id, function) in program.functions.iter().enumerate() {
            for (index, leader) in leaders_of(function).into_iter().enumerate() {
                leaders[(FunctionId::new(id), index)] = leader;
            }
        }
        let (counted, sized, sums) = Default::default();
        let mut blocks = Self { leaders, counted, sized, sums };
        for statement in program.statements().filter(|(id, _)| !threaded.contains(id)) {
            if program.statement(statement).extent.is_none() {
                continue;
            }
            if blocks.leaders[statement] == statement.1 {
                blocks.counted.insert(statement, blocks.counted.len());
            }
            if let Some(size) = &program.statement(statement).size {
                blocks.sum_sizes(program, statement, statement.1, code_of(size));
            }
        }
        blocks
    }

    /// A loop that cannot be edited, as in an OpenMP region, has its passes summed before the one around it.
    fn sum_sizes(&mut self, program: &Program, outer: StatementId, index: usize, code: String) {
        let number = self.sized.len();
        self.sized.insert((outer.0, index), number);
        for inner in steady_loops(program, outer, index) {
            if let (None, Some(size)) =
                (&program.statement((outer.0, inner)).extent, &program.statement((outer.0, inner)).size)
            {
                self.sum_sizes(program, outer, inner, format!("MPITRACE_TIMES({code}, {})", code_of(size)));
            }
        }
        self.sums.entry(outer).or_default().push((number, code));
    }

    /// Adds the probes for a statement and those in it.
    pub fn insert(&self, statement: StatementId, insertions: &mut Insertions) {
        let count = self.counted.get(&statement).map(|number| format!("MPITRACE_COUNT({number})"));
        let sums = self.sums.get(&statement).into_iter().flatten();
        let sums = sums.map(|(number, size)| format!("MPITRACE_SIZE({number}, {size})"));
        let code = count.into_iter().chain(sums).collect::<Vec<_>>().join(" ");
        if !code.is_empty() {
            insertions.before(statement, &code);
        }
        for child in insertions.program.functions[statement.0.index()].children(statement.1) {
            self.insert((statement.0, child), insertions);
        }
        if !code.is_empty() {
            insertions.after(statement, "");
        }
    }
}

fn leaders_of(function: &Function) -> Vec<usize> {
    let statements = &function.statements;
    let mut leaders: Vec<usize> = (0..statements.len()).collect();
    for (index, statement) in statements.iter().enumerate() {
        match &statement.kind {
            Kind::Loop(shape) => {
                shape.init.into_iter().for_each(|init| leaders[init] = leaders[index]);
                shape.step.into_iter().for_each(|step| leaders[step] = shape.body);
            }
            // Nothing can run before the first `case`.
            Kind::Switch => function.children(index).for_each(|body| leaders[body] = leaders[index]),
            Kind::Block | Kind::Simple => {
                let mut leader = Some(leaders[index]);
                for child in function.children(index) {
                    leaders[child] = leader.unwrap_or(child);
                    leader = leader.or(statements[child].extent.as_ref().map(|_| child));
                    let is_straight = |it: usize| matches!(statements[it].kind, Kind::Block | Kind::Simple);
                    leader = leader.filter(|_| (child..statements[child].end).all(is_straight));
                }
            }
            _ => {}
        }
    }
    leaders
}

/// The loops that run once in each pass of the loop `around`, and whose passes are known before `outer` starts.
fn steady_loops(program: &Program, outer: StatementId, around: usize) -> Vec<usize> {
    let function = &program.functions[outer.0.index()];
    let statements = &function.statements;
    let inside = around + 1..statements[around].end;
    if inside
        .clone()
        .any(|it| control::reach(function, it).is_some() && function.jump_target(it) == Some(around))
    {
        return Vec::new();
    }
    let changed = Name::changed_by(&statements[outer.1..statements[outer.1].end]);
    let is_steady = |&index: &usize| {
        let mut between = function.ancestors(index).take_while(|&up| up != around);
        matches!(statements[index].size, Some(Size::Passes(_)))
            && between.all(|up| matches!(statements[up].kind, Kind::Block))
            && !statements[index].measures().iter().any(|it| it.uses(|name| changed.contains(&name)))
    };
    inside.filter(is_steady).collect()
}
