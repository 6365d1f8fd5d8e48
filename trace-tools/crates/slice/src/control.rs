//! Control flow inside one function: what can run before what, and which statements a kept one needs.

use std::ops::Range;

use crate::graph::{Graph, Node, OUTSIDE, Role};
use crate::ir::{Expr, Function, Kind, Op, Symbol, Type, VarId};

/// For each statement, those that can run directly before it.
pub fn predecessors(function: &Function) -> Vec<Vec<usize>> {
    let mut before = vec![Vec::new(); function.statements.len() + 1];
    for (index, successors) in successors(function).into_iter().enumerate() {
        for next in successors {
            before[next].push(index);
        }
    }
    before.pop();
    before
}

/// For each statement, those that can run directly after it. The number of statements stands for the function's
/// end. An `if` has its branches in order, and a loop has the way out first.
pub fn successors(function: &Function) -> Vec<Vec<usize>> {
    let statements = &function.statements;
    let mut successors = vec![Vec::new(); statements.len()];
    // What runs when a statement is done. Parents come first, so each finds its own filled in.
    let mut after: Vec<Option<usize>> = vec![None; statements.len()];
    after[0] = Some(statements.len());
    let entry = |mut index: usize| loop {
        match &statements[index].kind {
            Kind::Loop(shape) if !shape.tests_first => index = shape.body,
            Kind::Loop(shape) => return shape.init.unwrap_or(index),
            _ => return index,
        }
    };
    for (index, statement) in statements.iter().enumerate() {
        let children: Vec<usize> = function.children(index).collect();
        let done = after[index];
        let mut next = Vec::new();
        match &statement.kind {
            Kind::Block | Kind::Label | Kind::Case | Kind::Simple => {
                let mut following = done;
                for &child in children.iter().rev() {
                    after[child] = following.replace(entry(child));
                }
                next.extend(following);
            }
            Kind::If | Kind::Switch => {
                for &child in &children {
                    after[child] = done;
                }
                next.extend(children.iter().map(|&child| entry(child)));
                next.extend(done.filter(|_| children.len() < 2));
            }
            Kind::Loop(shape) => {
                for &child in &children {
                    after[child] = Some(index);
                }
                after[shape.body] = shape.step.or(Some(index));
                next.extend(done.into_iter().chain((!shape.once).then(|| entry(shape.body))));
            }
            Kind::Goto(label) => next.push(*label),
            Kind::Break => next.extend(function.jump_target(index).and_then(|left| after[left])),
            Kind::Continue => next.extend(loop_body(function, index).and_then(|body| after[body])),
            Kind::Return => next.push(statements.len()),
        }
        successors[index] = next;
        if let (Kind::Case, Some(switch)) = (&statement.kind, switch_of(function, index)) {
            successors[switch].push(index);
        }
    }
    successors
}

fn loop_body(function: &Function, jump: usize) -> Option<usize> {
    match &function.statements[function.jump_target(jump)?].kind {
        Kind::Loop(shape) => Some(shape.body),
        _ => None,
    }
}

fn switch_of(function: &Function, case: usize) -> Option<usize> {
    function.ancestors(case).find(|&up| matches!(function.statements[up].kind, Kind::Switch))
}

/// The statements that a jump may skip or repeat. It can go if none of them is kept.
pub fn reach(function: &Function, jump: usize) -> Option<Range<usize>> {
    let statements = &function.statements;
    let mut range = match statements[jump].kind {
        Kind::Break => {
            let left = function.jump_target(jump)?;
            let repeats = matches!(&statements[left].kind, Kind::Loop(shape) if !shape.once);
            return Some(if repeats { left } else { jump + 1 }..statements[left].end);
        }
        Kind::Continue => return Some(jump + 1..statements[loop_body(function, jump)?].end),
        Kind::Return => jump + 1..statements.len(),
        Kind::Goto(label) => {
            let mut outer =
                function.ancestors(label).filter(|&up| !matches!(statements[up].kind, Kind::Label));
            let is_visible = outer.next().is_some_and(|block| {
                matches!(statements[block].kind, Kind::Block)
                    && (block..statements[block].end).contains(&jump)
            });
            if is_visible { label.min(jump + 1)..label.max(jump) } else { 0..statements.len() }
        }
        _ => return None,
    };
    for up in function.ancestors(jump).filter(|&up| matches!(statements[up].kind, Kind::Loop(_))) {
        if !matches!(statements[jump].kind, Kind::Goto(label) if (up..statements[up].end).contains(&label)) {
            range = range.start.min(up)..range.end.max(statements[up].end);
        }
    }
    Some(range)
}

/// Adds a `Kept` node for each statement, with the edges that the shape of the function demands.
pub fn add_statements(graph: &mut Graph, function: &Function) -> Vec<Node> {
    let count = function.statements.len();
    let kept: Vec<Node> = (0..count).map(|_| graph.node(OUTSIDE, Role::Kept)).collect();
    // A segment tree: node i is needed if any statement below it is kept. The leaves start at `count`.
    let tree: Vec<Node> = (0..2 * count).map(|_| graph.node(OUTSIDE, Role::Plain)).collect();
    for index in 2..2 * count {
        graph.needs(tree[index], [tree[index / 2]]);
    }
    for (index, statement) in function.statements.iter().enumerate() {
        if let Some(parent) = statement.parent {
            graph.needs(kept[index], [kept[parent]]);
            graph.needs(kept[parent], statement.cut.is_none().then_some(kept[index]));
        }
        match statement.kind {
            Kind::Case => {
                graph.edges.extend(switch_of(function, index).map(|switch| (kept[switch], kept[index])))
            }
            Kind::Goto(label) => graph.needs(kept[index], [kept[label]]),
            _ => {}
        }
        if !matches!(statement.kind, Kind::Block | Kind::Label | Kind::Case) {
            graph.needs(kept[index], [tree[count + index]]);
        }
        let Some(range) = reach(function, index) else { continue };
        let (mut low, mut high) = (count + range.start, count + range.end);
        while low < high {
            graph.needs(tree[low], (low % 2 == 1).then_some(kept[index]));
            graph.needs(tree[high - 1], (high % 2 == 1).then_some(kept[index]));
            (low, high) = (low.div_ceil(2), high / 2);
        }
    }
    kept
}

/// A function with a result must not run off its end, nor may a `main` that ends with `exit`. Gives the last statement
/// of `main` if its status may tell of a failure. That becomes 0, unless the slice gets there as the original does.
pub fn keep_ending(function: &mut Function, symbols: &[Symbol]) -> Option<usize> {
    let is_main = symbols[function.symbol.index()].name == "main";
    if function.result == Type::VOID && !is_main {
        return None;
    }
    let mut last = function.children(0).last();
    while let Some(label) = last.filter(|&last| matches!(function.statements[last].kind, Kind::Label)) {
        function.statements[label].cut = None;
        last = function.children(label).last();
    }
    let is_return = |index: &usize| matches!(function.statements[*index].kind, Kind::Return);
    match last.filter(is_return) {
        Some(last) if function.result.is_scalar() => {
            let statement = &mut function.statements[last];
            let can_stay = |value: &Expr| match is_main {
                true => value.integer() == Some(0),
                false => matches!(value.op, Op::Constant(_)),
            };
            let stays = statement.expressions.iter().all(can_stay);
            if let Some(cut) = &mut statement.cut {
                cut.replacement = "return 0;";
                cut.range.end = if stays { cut.range.start } else { cut.range.end };
            }
            return (is_main && !stays).then_some(last);
        }
        Some(last) => function.statements[last].cut = None,
        None if is_main => {
            let statement = &mut function.statements[last?];
            let is_exit =
                |op: &Op| matches!(op, Op::Function(symbol) if symbols[symbol.index()].name == "exit");
            if let (Kind::Simple, [Expr { op: Op::Call(callee, status, _), .. }], Some(cut)) =
                (&statement.kind, &statement.expressions[..], &mut statement.cut)
                && is_exit(&callee.op)
            {
                cut.replacement = "exit(0);";
                return last.filter(|_| status.first().and_then(Expr::integer) != Some(0));
            }
        }
        None => {
            let returns = (0..function.statements.len()).filter(is_return);
            let held: Vec<_> = returns.flat_map(|index| function.ancestors(index).chain([index])).collect();
            for index in held {
                function.statements[index].cut = None;
            }
        }
    }
    None
}

/// Whether a statement is in an OpenMP region and in a `for` loop that starts by setting a variable.
/// Assignments there may be to a thread's own copy, so they hide no earlier value from anything else.
pub fn is_parallel_counter(function: &Function, statement: usize, var: VarId) -> bool {
    let statements = &function.statements;
    let sets = |init: usize| {
        let first = statements[init].expressions.first().map(|expression| &expression.op);
        matches!(first, Some(Op::Assign(pair, None)) if matches!(pair[0].op, Op::Var(set) if set == var))
    };
    let counts = |up: usize| match &statements[up].kind {
        Kind::Loop(shape) => {
            statements[up].unordered && shape.init.is_some_and(|init| init != statement && sets(init))
        }
        _ => false,
    };
    statements[statement].unordered
        && !statements[0].unordered
        && function.ancestors(statement).chain([statement]).any(counts)
}

/// Whether a statement is a jump out of a loop.
pub fn leaves(function: &Function, jump: usize, the_loop: usize) -> bool {
    match function.statements[jump].kind {
        Kind::Break => function.jump_target(jump) == Some(the_loop),
        Kind::Goto(label) => !(the_loop..function.statements[the_loop].end).contains(&label),
        Kind::Return => true,
        _ => false,
    }
}

/// Whether it is an `if` whose first branch ends in a jump, so that what follows runs only otherwise.
pub fn jumps_if_true(function: &Function, index: usize) -> bool {
    let is_block = |&it: &usize| matches!(function.statements[it].kind, Kind::Block);
    let last_in = |it: &usize| function.children(*it).last().filter(|_| is_block(it));
    matches!(function.statements[index].kind, Kind::If)
        && std::iter::successors(Some(index + 1), last_in)
            .last()
            .is_some_and(|it| reach(function, it).is_some())
}
