//! Replaces a solver's test for convergence by the outcomes that it had in a run. The slice is then approximate.
//!
//! Only the terms of a test that look at the numbers are replaced. In `step < most && residual > 1e-9` the
//! first term stays, so a run with another limit still stops at it.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::control;
use crate::ir::{Class, Expr, FileId, Function, Kind, Name, Op, Operator, Program, StatementId, Type};
use crate::probes::Report;
use crate::rewrite::Edit;

/// One operand of the `&&` and `||` in a condition that may end a loop.
pub struct Term {
    pub the_loop: StatementId,
    /// The loop itself, or an `if` in it.
    test: usize,
    /// Its place among the terms of that condition.
    place: usize,
    file: FileId,
    text: Range<usize>,
    is_numerical: bool,
}

/// A term that has been replaced.
pub struct Replaced {
    pub the_loop: StatementId,
    pub file: FileId,
    /// How often the run evaluated it.
    pub evaluations: u64,
    pub edits: Vec<Edit>,
}

fn name_of(expression: &Expr) -> Option<Name> {
    Name::of(&expression.op)
}

/// The terms on which the ends of these loops depend, apart from those that only count.
pub fn terms(program: &Program, loops: &[StatementId]) -> Vec<Term> {
    let mut terms: Vec<_> = loops.iter().flat_map(|&the_loop| terms_of(program, the_loop)).collect();
    // A `return` leaves an inner loop and an outer one.
    let mut seen = FxHashSet::default();
    terms.retain(|term| seen.insert((term.file, term.text.start)));
    terms
}

fn terms_of(program: &Program, the_loop: StatementId) -> Vec<Term> {
    let (function, start) = (&program.functions[the_loop.0.index()], the_loop.1);
    let jumps = (start..function.statements[start].end).filter(|&it| control::leaves(function, it, start));
    let guards = jumps.flat_map(|jump| function.ancestors(jump).take_while(|&up| up != start));
    let mut tests: Vec<_> = guards.filter(|&up| matches!(function.statements[up].kind, Kind::If)).collect();
    tests.push(start);
    tests.sort_unstable();
    tests.dedup();

    let counters = counters(function, start);
    let mut terms = Vec::new();
    for test in tests {
        let statement = &function.statements[test];
        let parts = statement.expressions.last().map(operands_of_logic).unwrap_or_default();
        if parts.len() != statement.terms.len() || statement.only_guards.is_some() {
            continue;
        }
        for (place, (part, text)) in parts.into_iter().zip(&statement.terms).enumerate() {
            let (mut counts, mut is_numerical) = (false, false);
            part.walk(&mut |inner| {
                counts |= name_of(inner).is_some_and(|name| counters.contains(&name));
                is_numerical |= inner.ty.class == Class::Float;
            });
            // `history[step] > tolerance` has a counter, but does not test it.
            let compares_counter =
                part.operands().into_iter().filter_map(name_of).any(|it| counters.contains(&it));
            if !(compares_counter || counts && !is_numerical) {
                terms.push(Term {
                    the_loop,
                    test,
                    place,
                    file: function.file,
                    text: text.clone(),
                    is_numerical,
                });
            }
        }
    }
    terms
}

fn operands_of_logic(condition: &Expr) -> Vec<&Expr> {
    match condition.op {
        Op::Required(_) | Op::Binary(_, Operator::ShortCircuit) => {
            condition.operands().into_iter().flat_map(operands_of_logic).collect()
        }
        _ => vec![condition],
    }
}

fn operands_of_logic_mut(condition: &mut Expr) -> Vec<&mut Expr> {
    match condition.op {
        Op::Required(_) | Op::Binary(_, Operator::ShortCircuit) => {
            condition.operands_mut().into_iter().flat_map(operands_of_logic_mut).collect()
        }
        _ => vec![condition],
    }
}

/// What a loop changes only by steps of a size that it does not change.
fn counters(function: &Function, the_loop: usize) -> FxHashSet<Name> {
    let Kind::Loop(shape) = &function.statements[the_loop].kind else { return FxHashSet::default() };
    let repeated = std::iter::once(the_loop).chain(shape.body..function.statements[the_loop].end);
    let (mut steps, mut set) = (Vec::new(), FxHashSet::default());
    for expression in repeated.flat_map(|index| &function.statements[index].expressions) {
        expression.walk(&mut |part| match &part.op {
            Op::Assign(pair, Some(_)) => steps.extend(name_of(&pair[0]).map(|name| (name, &pair[1]))),
            Op::Assign(pair, None) => set.extend(name_of(&pair[0])),
            Op::AddressOf(target) => set.extend(name_of(target)),
            _ => {}
        });
    }
    let stepped: FxHashSet<_> = steps.iter().map(|&(name, _)| name).collect();
    let is_steady = |size: &Expr| {
        matches!(size.op, Op::Constant(_))
            || name_of(size).is_some_and(|name| !set.contains(&name) && !stepped.contains(&name))
    };
    let uneven: FxHashSet<_> =
        steps.iter().filter(|(_, size)| !is_steady(size)).map(|&(name, _)| name).collect();
    stepped.into_iter().filter(|name| !set.contains(name) && !uneven.contains(name)).collect()
}

/// Makes a copy of the program report the outcomes of the terms.
pub fn record(terms: &[Term], edits: &mut [Vec<Edit>]) {
    for (number, term) in terms.iter().enumerate() {
        edits[term.file.index()].extend([
            Edit::insert(term.text.start, format!("mpitrace_outcome({number}, !!(")),
            Edit::insert(term.text.end, "))".to_owned()),
        ]);
    }
}

/// Replaces each term that had the same outcomes on all ranks. `ranks` are the reports of one run.
pub fn replace(program: &mut Program, terms: &[Term], ranks: &[Report]) -> Vec<Replaced> {
    let mut replaced = Vec::new();
    for (number, term) in terms.iter().enumerate() {
        let Some(streaks) = ranks.first().and_then(|rank| rank.outcomes.get(&number)) else { continue };
        // An integer that never changed, such as the rank, may be anything in another run.
        let tells_progress = term.is_numerical || streaks.len() > 1;
        if !tells_progress || ranks.iter().any(|rank| rank.outcomes.get(&number) != Some(streaks)) {
            continue;
        }
        let Some(&top) = program.first_declarations.get(&term.file) else { continue };
        let statement = &mut program.functions[term.the_loop.0.index()].statements[term.test];
        let name = format!("mpitrace_test_{}_{number}", statement.line);
        let mut edits = vec![Edit::insert(top, definition(&name, streaks))];
        let parts = statement.expressions.last_mut().map(operands_of_logic_mut).unwrap_or_default();
        let Some(part) = parts.into_iter().nth(term.place) else { continue };
        let outcome = || Expr::new(Op::Constant(None), Type::INTEGER);
        let old = std::mem::replace(part, outcome());
        let call = format!("{name}() /* approximate: as in a run */");
        // The old term still runs if it does anything, such as communicating.
        if old.has_effects() {
            *part = Expr::new(Op::Binary(Box::new([old, outcome()]), Operator::Comma), Type::INTEGER);
            edits.push(Edit::insert(term.text.start, "((void)(".to_owned()));
            edits.push(Edit::insert(term.text.end, format!("), {call})")));
        } else {
            edits.push(Edit { range: term.text.clone(), text: call });
        }
        let evaluations = streaks.iter().map(|streak| streak.unsigned_abs()).sum();
        replaced.push(Replaced { the_loop: term.the_loop, file: term.file, evaluations, edits });
    }
    replaced
}

/// A function that gives the outcomes in turn, and then again from the start.
fn definition(name: &str, streaks: &[i64]) -> String {
    let period = (1..streaks.len()).find(|&period| streaks.chunks(period).all(|it| *it == streaks[..period]));
    let streaks = &streaks[..period.unwrap_or(streaks.len())];
    let list = streaks.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
    format!(
        "static int {name}(void) {{ static const long streaks[] = {{{list}}}; static long at, done; \
         long streak = streaks[at]; if (++done == streak || done == -streak) done = 0, at = (at + 1) % {}; \
         return streak > 0; }} ",
        streaks.len()
    )
}
