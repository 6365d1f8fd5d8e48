//! How often each statement ran, and how many elementary operations that makes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::Blocks;
use super::effects::Effects;
use crate::ir::{Expr, FunctionId, Kind, Op, Operator, Program, Size, StatementId, Table};
use crate::probes::Report;

/// The operations in a division, and in a call of a library.
const DIVISION: f64 = 4.0;
const LIBRARY_CALL: f64 = 20.0;

/// A statement that runs more often than this, as all but a grid's edge does, hardly depends on the tests before it.
const NEARLY_ALWAYS: f64 = 0.9;

/// All numbers are sums over the ranks and the runs.
pub struct Profile {
    /// For a loop, how often it started.
    pub counts: Table<f64>,
    /// The sums of the sizes that the source gives, where the run bore them out.
    pub sizes: FxHashMap<StatementId, f64>,
    /// The operations of a statement's own expressions, in one evaluation.
    pub operations: Table<f64>,
    /// Those of one execution, with the statements in it and its calls. If it never ran, each loop makes one pass.
    pub each: Table<f64>,
    /// Those of the whole program.
    pub total: f64,
}

impl Profile {
    pub fn new(program: &Program, effects: &Effects, blocks: &Blocks, reports: &[&Report]) -> Self {
        let sum = |table: fn(&Report) -> &FxHashMap<usize, f64>, number: &usize| -> f64 {
            reports.iter().filter_map(|report| table(report).get(number)).sum()
        };
        let sizes = blocks.sized.iter().map(|(&statement, number)| (statement, sum(|it| &it.sizes, number)));
        let mut profile = Self {
            counts: Table::new(program, |_| 0.0),
            sizes: sizes.collect(),
            operations: Table::new(program, |it| operations_of(program, &program.statement(it).expressions)),
            each: Table::new(program, |_| 0.0),
            total: 0.0,
        };
        for statement in program.statements() {
            profile.counts[statement] = match blocks.counted.get(&statement) {
                Some(number) => sum(|it| &it.counts, number),
                None => profile.uncounted(program, blocks, statement),
            };
        }
        // A loop that is left early, or whose limit moves, makes other passes than its head says.
        let counts = &profile.counts;
        profile.sizes.retain(|&(id, index), passes| match &program.statement((id, index)).kind {
            Kind::Loop(shape) => (counts[(id, shape.body)] - *passes).abs() <= *passes * 0.01,
            _ => true,
        });
        let mut done = FxHashSet::default();
        for id in (0..program.functions.len()).map(FunctionId::new) {
            profile.add_up(program, effects, id, &mut done);
        }
        profile.total = program.statements().map(|statement| profile.own_work(program, statement)).sum();
        profile
    }

    /// The count of a statement that has no counter, from those before it.
    fn uncounted(&self, program: &Program, blocks: &Blocks, (id, index): StatementId) -> f64 {
        let leader = blocks.leaders[(id, index)];
        let Some(parent) = program.statement((id, index)).parent.map(|parent| (id, parent)) else {
            return 0.0;
        };
        match &program.statement(parent).kind {
            _ if leader != index => self.counts[(id, leader)],
            Kind::Loop(_) => self.sizes.get(&parent).copied().unwrap_or(self.counts[parent]),
            Kind::If => self.counts[parent] / 2.0,
            _ => self.counts[parent],
        }
    }

    /// How often `inner` runs for each time that `outer` does. If that never ran, once.
    pub fn ratio(&self, inner: StatementId, outer: StatementId) -> f64 {
        if self.counts[outer] > 0.0 { self.counts[inner] / self.counts[outer] } else { 1.0 }
    }

    /// Whether a branch or a jump often skips a statement.
    pub fn is_often_skipped(&self, program: &Program, statement: StatementId) -> bool {
        let parent = program.statement(statement).parent.map(|parent| (statement.0, parent));
        parent.is_some_and(|parent| {
            !matches!(program.statement(parent).kind, Kind::Loop(_))
                && self.ratio(statement, parent) < NEARLY_ALWAYS
        })
    }

    /// The operations of a statement's own expressions in one execution. A loop tests in each pass.
    fn own_each(&self, program: &Program, statement: StatementId) -> f64 {
        let (own, count) = (self.operations[statement], self.counts[statement].max(1.0));
        match (&program.statement(statement).kind, &program.statement(statement).size) {
            (Kind::Loop(shape), _) => own * self.ratio((statement.0, shape.body), statement),
            (_, Some(Size::Elements { operations, .. })) => {
                own + operations * self.sizes.get(&statement).unwrap_or(&0.0) / count
            }
            _ => own,
        }
    }

    /// Those in all of its executions.
    pub fn own_work(&self, program: &Program, statement: StatementId) -> f64 {
        self.own_each(program, statement) * self.counts[statement]
    }

    pub fn work(&self, statement: StatementId) -> f64 {
        self.each[statement] * self.counts[statement]
    }

    /// Fills in `each` for a function, after those that it calls. A recursive call adds nothing of its own.
    fn add_up(
        &mut self,
        program: &Program,
        effects: &Effects,
        id: FunctionId,
        done: &mut FxHashSet<FunctionId>,
    ) {
        if !done.insert(id) {
            return;
        }
        let mut own_calls = 0.0;
        for statement in program.within((id, 0)).rev() {
            let mut each = self.own_each(program, statement);
            for callee in effects.callees(statement) {
                self.add_up(program, effects, callee, done);
                each += self.each[(callee, 0)];
                own_calls += if callee == id { self.counts[statement] } else { 0.0 };
            }
            for child in program.functions[id.index()].children(statement.1).map(|child| (id, child)) {
                each += self.each[child] * self.ratio(child, statement);
            }
            self.each[statement] = each;
        }
        let calls = self.counts[(id, 0)];
        if calls > own_calls {
            self.each[(id, 0)] *= calls / (calls - own_calls);
        }
    }
}

fn operations_of(program: &Program, expressions: &[Expr]) -> f64 {
    let mut operations = if expressions.is_empty() { 0.0 } else { 1.0 };
    let has_source = |callee: &Expr| !matches!(callee.op, Op::Function(symbol) if program.symbols[symbol.index()].definitions.is_empty());
    for expression in expressions {
        expression.walk(&mut |part| {
            operations += match &part.op {
                Op::Binary(_, Operator::Divide) | Op::Assign(_, Some(Operator::Divide)) => DIVISION,
                Op::Call(callee, ..) if !has_source(callee) => LIBRARY_CALL,
                Op::Binary(..) | Op::Assign(_, Some(_)) | Op::Deref(_) | Op::Choose(_) | Op::Call(..) => 1.0,
                _ => 0.0,
            };
        });
    }
    operations
}
