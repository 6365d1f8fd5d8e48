//! Finds the checks that can only end the program in failure, and takes them to pass.
//!
//! What a failed check does is emptied here, before the analysis, so that nothing has to be kept for its sake.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::control;
use crate::fates::Fates;
use crate::ir::{Expr, Function, FunctionId, Kind, Op, Program, StatementId, Type};
use crate::known::Known;
use crate::lower::FAILURE;
use crate::rewrite::Edit;

const ABORT: &str = "__builtin_abort();";

/// A check that is taken to pass.
pub struct Check {
    /// The `if`, or the statement that has the check in an expression, as `assert` does.
    pub test: StatementId,
    /// The statement that ends the program. If it stays in the text, the check still works.
    pub failure: usize,
    /// What sends an `if` that stays into its other branch, if the failure does not stay.
    pub bypass: Vec<Edit>,
    /// The statements of the failure that cannot stay as they are written, each with what it becomes if it stays.
    pub aborts: Vec<(usize, Edit)>,
}

impl Check {
    fn within(statement: StatementId) -> Self {
        Self { test: statement, failure: statement.1, bypass: Vec::new(), aborts: Vec::new() }
    }
}

/// The statements that follow only upon a failed check.
struct Failure {
    test: usize,
    statements: Vec<usize>,
    /// Whether it may stay as it is written. It would save wrong numbers if it wrote to a file.
    may_stay: bool,
}

pub fn assume_passing(program: &mut Program) -> Vec<Check> {
    let mut fates = Fates::new(program);
    let mut calls = FxHashMap::default();
    let mut failures = Vec::new();
    for (index, function) in program.functions.iter().enumerate() {
        failures.push(failing_branches(FunctionId::new(index), function, &mut fates));
        for expression in function.statements.iter().flat_map(|statement| &statement.expressions) {
            failing_calls(expression, false, &mut fates, &mut calls);
        }
    }
    let mut checks = Vec::new();
    for (index, (function, failures)) in program.functions.iter_mut().zip(failures).enumerate() {
        let id = FunctionId::new(index);
        checks.extend(failures.iter().map(|failure| empty(id, function, failure)));
        empty_unreachable(function);
        for (index, statement) in function.statements.iter_mut().enumerate() {
            if replace_calls(&mut statement.expressions, &calls) {
                checks.push(Check::within((id, index)));
            }
        }
    }
    checks
}

/// Keeps each function from running off its end. The status that `main` ends with is one more check.
pub fn keep_endings(program: &mut Program) -> Vec<Check> {
    let mut checks = Vec::new();
    for (index, function) in program.functions.iter_mut().enumerate() {
        if let Some(last) = control::keep_ending(function, &program.symbols) {
            function.statements[last].expressions.insert(0, stand_in(true));
            checks.push(Check::within((FunctionId::new(index), last)));
        }
    }
    checks
}

fn failing_branches(id: FunctionId, function: &Function, all_fates: &mut Fates) -> Vec<Failure> {
    let fates = all_fates.of_statements(id, &Known::default());
    let statements = &function.statements;
    let successors = control::successors(function);
    let mut failures = Vec::new();
    let mut taken = FxHashSet::default();
    for (test, statement) in statements.iter().enumerate().filter(|_| !statements[0].unordered) {
        let (Kind::If, &[then, otherwise]) = (&statement.kind, &successors[test][..]) else { continue };
        if function.ancestors(test).chain([test]).any(|up| taken.contains(&up)) {
            continue;
        }
        // Only a branch that jumps can take a failure to the callers without doing the function's work.
        let jumps =
            (test..statement.end).any(|it| matches!(statements[it].kind, Kind::Return | Kind::Goto(_)));
        let mut fails =
            |start: usize| fates[start].is_failure() || jumps && all_fates.fails_from((id, start));
        let side = match (fails(then), fails(otherwise)) {
            (true, false) if fates[otherwise].may_end_well() => 0,
            (false, true) if fates[then].may_end_well() => 1,
            _ => continue,
        };
        let branch = function.children(test).nth(side);
        // Without an `else`, as in `if (fine) return; abort();`, the failure is the rest of the block.
        let block = statement.parent.filter(|&up| matches!(statements[up].kind, Kind::Block));
        let rest = block.into_iter().flat_map(|block| function.children(block)).filter(|&next| next > test);
        let failing: Vec<usize> = branch.map_or_else(|| rest.collect(), |branch| vec![branch]);
        let (Some(&first), Some(&last)) = (failing.first(), failing.last()) else { continue };
        let has =
            |test: fn(&Kind) -> bool| (first..statements[last].end).any(|it| test(&statements[it].kind));
        let has_goto = has(|kind| matches!(kind, Kind::Goto(_)));
        // A `goto` that cannot be cut needs its label.
        if has(|kind| matches!(kind, Kind::Label | Kind::Case))
            || has_goto && failing.iter().any(|&it| statements[it].cut.is_none())
        {
            continue;
        }
        let may_stay = !has_goto && !fates[[then, otherwise][side]].touches_files;
        taken.extend(failing.iter().copied());
        failures.push(Failure { test, statements: failing, may_stay });
    }
    failures
}

/// Collects the failing calls that an expression may skip, and whether each may stay.
fn failing_calls(
    expression: &Expr,
    is_optional: bool,
    fates: &mut Fates,
    found: &mut FxHashMap<*const Expr, bool>,
) {
    if is_optional && matches!(expression.op, Op::Call(..)) {
        let fate = fates.of_expression(expression, &Known::default());
        if fate.is_failure() {
            found.insert(expression, !fate.touches_files);
            return;
        }
    }
    for (index, operand) in expression.operands().into_iter().enumerate() {
        failing_calls(operand, is_optional || expression.may_skip(index), fates, found);
    }
}

/// What stands for a failure. Wherever it stays, the conditions that lead to it must be right.
fn stand_in(may_stay: bool) -> Expr {
    match may_stay {
        true => Expr::new(Op::Intrinsic(FAILURE, Vec::new()), Type::VOID),
        false => Expr::new(Op::Constant(None), Type::VOID).required(),
    }
}

/// Returns whether there were any.
fn replace_calls<'e>(
    expressions: impl IntoIterator<Item = &'e mut Expr>,
    calls: &FxHashMap<*const Expr, bool>,
) -> bool {
    let mut any = false;
    for expression in expressions {
        match calls.get(&std::ptr::from_ref(expression)) {
            Some(&may_stay) => (*expression, any) = (stand_in(may_stay), true),
            None => any |= replace_calls(expression.operands_mut(), calls),
        }
    }
    any
}

/// Makes each statement of a failure one that does nothing, and stays or goes whole.
fn empty(id: FunctionId, function: &mut Function, failure: &Failure) -> Check {
    let mut aborts = Vec::new();
    for &root in &failure.statements {
        let end = function.statements[root].end;
        for statement in &mut function.statements[root + 1..end] {
            (statement.kind, statement.cut, statement.extent) = (Kind::Block, None, None);
            (statement.expressions, statement.size) = (Vec::new(), None);
        }
        let (index, root) = (root, &mut function.statements[root]);
        (root.kind, root.size) = (Kind::Simple, None);
        root.expressions = vec![stand_in(failure.may_stay || root.cut.is_some())];
        let replaced = root.cut.as_ref().filter(|_| !failure.may_stay);
        aborts.extend(replaced.map(|cut| (index, Edit { range: cut.range.clone(), text: ABORT.to_owned() })));
    }
    let first = failure.statements[0];
    let then = failure.test + 1;
    let has_other_way = function.children(failure.test).any(|branch| branch != first);
    let can_go = function.statements[first].cut.is_some();
    let test = &mut function.statements[failure.test];
    let mut bypass = Vec::new();
    if let (Some(condition), true) = (&test.condition, has_other_way && can_go) {
        bypass.push(Edit::insert(condition.start, "(void)(".to_owned()));
        bypass.push(Edit::insert(condition.end, format!("), {}", u8::from(then != first))));
        test.only_guards = Some(first);
    }
    Check { test: (id, failure.test), failure: first, bypass, aborts }
}

/// What only failed checks jump to, such as the `exit` after a label, must keep nothing alive either.
fn empty_unreachable(function: &mut Function) {
    let successors = control::successors(function);
    let (mut pending, mut reached) = (vec![0], FxHashSet::default());
    while let Some(index) = pending.pop() {
        pending.extend(successors.get(index).filter(|_| reached.insert(index)).into_iter().flatten());
    }
    for (index, statement) in function.statements.iter_mut().enumerate() {
        if matches!(statement.kind, Kind::Simple) && statement.cut.is_some() && !reached.contains(&index) {
            (statement.expressions, statement.size) = (Vec::new(), None);
        }
    }
}
