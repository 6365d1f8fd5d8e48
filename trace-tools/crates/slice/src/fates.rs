//! How the program can go on from each statement: to the end of its function, to a good end, or only to failure.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::control;
use crate::ir::{Expr, Function, FunctionId, Kind, Op, Program, Statement, StatementId, Symbol, SymbolId};
use crate::known::Known;
use crate::lower::{Nature, nature_of};

/// What may happen on some way from a point.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Fate {
    /// The function returns, or the expression comes to its end.
    returns: bool,
    /// The program exits with a status that may be 0.
    succeeds: bool,
    /// Data is exchanged, which a program that is giving up does not do.
    communicates: bool,
    pub touches_files: bool,
}

impl Fate {
    const HARMLESS: Self = Self { returns: true, succeeds: false, communicates: false, touches_files: false };
    const ANYTHING: Self = Self { returns: true, succeeds: true, communicates: true, touches_files: true };

    pub fn may_end_well(self) -> bool {
        self.returns || self.succeeds
    }

    pub fn is_failure(self) -> bool {
        !self.may_end_well() && !self.communicates
    }

    fn or(self, other: Self) -> Self {
        Self {
            returns: self.returns || other.returns,
            succeeds: self.succeeds || other.succeeds,
            communicates: self.communicates || other.communicates,
            touches_files: self.touches_files || other.touches_files,
        }
    }

    fn then(self, next: Self) -> Self {
        if self.returns { Self { returns: next.returns, ..self.or(next) } } else { self }
    }
}

pub struct Fates<'p> {
    program: &'p Program,
    /// By function, and by what is known of its parameters.
    of_calls: FxHashMap<(FunctionId, Known), Fate>,
    /// Where each function is named: the statement, and the call unless its address is taken.
    mentions: FxHashMap<SymbolId, Vec<Option<(StatementId, &'p Expr)>>>,
    /// For a function and a result, whether all its callers then fail.
    failing_results: FxHashMap<(FunctionId, i64), bool>,
}

impl<'p> Fates<'p> {
    pub fn new(program: &'p Program) -> Self {
        let mut mentions: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let in_functions = program.statements().map(|it| (Some(it), &program.statement(it).expressions));
        for (statement, expressions) in in_functions.chain([(None, &program.initialisers)]) {
            let mut note = |part: &'p Expr| {
                for (place, operand) in part.operands().into_iter().enumerate() {
                    if let Op::Function(symbol) = operand.op {
                        let call = Some(part).filter(|_| place == 0 && matches!(part.op, Op::Call(..)));
                        mentions.entry(symbol).or_default().push(statement.zip(call));
                    }
                }
            };
            expressions.iter().for_each(|expression| expression.walk(&mut note));
        }
        Self { program, of_calls: FxHashMap::default(), mentions, failing_results: FxHashMap::default() }
    }

    /// Whether every way from a statement ends in failure, be it by a result that the callers give up on.
    pub fn fails_from(&mut self, start: StatementId) -> bool {
        self.fails_knowing(start, Known::default())
    }

    fn fails_knowing(&mut self, (id, start): StatementId, known: Known) -> bool {
        let function = &self.program.functions[id.index()];
        let successors = control::successors(function);
        let (mut pending, mut seen) = (vec![(start, known)], FxHashSet::default());
        while let Some((index, mut known)) = pending.pop() {
            let Some(statement) = function.statements.get(index).filter(|it| !it.unordered) else {
                return false;
            };
            known.update(self.program, statement);
            if !seen.insert((index, known.clone())) {
                continue;
            }
            let fate = self.of_statement(function, index, &known);
            if fate.succeeds || fate.communicates {
                return false;
            } else if fate.returns && matches!(statement.kind, Kind::Return) {
                let result = statement.expressions.last().and_then(|result| known.value(result));
                if !result.is_some_and(|result| self.is_failing_result(id, result)) {
                    return false;
                }
            } else if fate.returns {
                let later = Known { call: None, ..known.clone() };
                pending.extend(
                    possible(statement, &successors[index], &known).iter().map(|&it| (it, later.clone())),
                );
            }
        }
        true
    }

    fn is_failing_result(&mut self, id: FunctionId, result: i64) -> bool {
        if let Some(&known) = self.failing_results.get(&(id, result)) {
            return known;
        }
        // A recursive function finds this.
        self.failing_results.insert((id, result), false);
        let mentions = self.mentions.get(&self.program.functions[id.index()].symbol).cloned();
        let has_all_callers = self.program.main().is_some();
        let fails = |mention: Option<(StatementId, &Expr)>| {
            mention.is_some_and(|(statement, call)| {
                self.fails_knowing(statement, Known { call: Some((call, result)), ..Known::default() })
            })
        };
        let is_failing = has_all_callers && mentions.is_some_and(|it| it.into_iter().all(fails));
        self.failing_results.insert((id, result), is_failing);
        is_failing
    }

    /// One for each statement, and one for the function's end. What is `known` holds throughout.
    pub fn of_statements(&mut self, id: FunctionId, known: &Known) -> Vec<Fate> {
        let function = &self.program.functions[id.index()];
        let own: Vec<_> =
            (0..function.statements.len()).map(|index| self.of_statement(function, index, known)).collect();
        let mut successors = control::successors(function);
        for (statement, next) in function.statements.iter().zip(&mut successors) {
            *next = possible(statement, next, known).to_vec();
        }
        let mut fates = vec![Fate::default(); own.len()];
        fates.push(Fate::HARMLESS);
        loop {
            let mut has_changed = false;
            for index in (0..own.len()).rev() {
                let later = successors[index].iter().fold(Fate::default(), |all, &next| all.or(fates[next]));
                let fate = own[index].then(later);
                has_changed |= std::mem::replace(&mut fates[index], fate) != fate;
            }
            if !has_changed {
                return fates;
            }
        }
    }

    fn of_statement(&mut self, function: &Function, index: usize, known: &Known) -> Fate {
        let statement = &function.statements[index];
        let is_main = self.program.symbols[function.symbol.index()].name == "main";
        let mut fate_if = |known: &Known| {
            let expressions = statement.expressions.iter();
            let fate =
                expressions.fold(Fate::HARMLESS, |all, next| all.then(self.of_expression(next, known)));
            let is_failing = statement.expressions.last().is_some_and(|status| known.is_failing(status));
            Fate {
                returns: fate.returns && !(is_main && matches!(statement.kind, Kind::Return) && is_failing),
                ..fate
            }
        };
        // The last statement of `main` is the normal end, even if it always gives a status other than 0.
        let nothing = Known::default();
        let is_end = is_main
            && function.children(0).last() == Some(index)
            && (*known == nothing || !fate_if(&nothing).returns);
        let fate = fate_if(known);
        Fate { succeeds: fate.succeeds || is_end, ..fate }
    }

    pub fn of_expression(&mut self, expression: &Expr, known: &Known) -> Fate {
        let mut fate = Fate::HARMLESS;
        if known.result_of(expression).is_some() {
            return fate;
        }
        for (index, operand) in expression.operands().into_iter().enumerate() {
            let part = self.of_expression(operand, known);
            fate = fate.then(if expression.may_skip(index) { part.or(Fate::HARMLESS) } else { part });
        }
        let Op::Call(callee, arguments, _) = &expression.op else { return fate };
        fate.then(match callee.op {
            Op::Function(symbol) => self.of_call(&self.program.symbols[symbol.index()], arguments, known),
            _ => Fate::ANYTHING,
        })
    }

    fn of_call(&mut self, symbol: &Symbol, arguments: &[Expr], known: &Known) -> Fate {
        if !symbol.definitions.is_empty() {
            let bodies = symbol.definitions.iter();
            return bodies.fold(Fate::default(), |all, &body| all.or(self.of_body(body, arguments, known)));
        }
        match nature_of(&symbol.name) {
            Nature::Aborts => Fate::default(),
            Nature::Exits => Fate {
                succeeds: !arguments.first().is_some_and(|it| known.is_failing(it)),
                ..Fate::default()
            },
            Nature::Transfers => Fate { communicates: true, ..Fate::HARMLESS },
            Nature::UsesFiles | Nature::Unknown => Fate { touches_files: true, ..Fate::HARMLESS },
            _ => Fate::HARMLESS,
        }
    }

    fn of_body(&mut self, id: FunctionId, arguments: &[Expr], known: &Known) -> Fate {
        let parameters = self.program.functions[id.index()].parameters.iter().zip(arguments);
        let steady = parameters.filter(|(var, _)| !self.program.vars[var.index()].assigned);
        let vars = steady.filter_map(|(&var, argument)| Some((var, known.value(argument)?))).collect();
        let key = (id, Known { vars, call: None });
        if let Some(&known) = self.of_calls.get(&key) {
            return known;
        }
        // A recursive call finds this.
        self.of_calls.insert(key.clone(), Fate::ANYTHING);
        let fate = self.of_statements(id, &key.1)[0];
        self.of_calls.insert(key, fate);
        fate
    }
}

/// Those of a statement's successors that its test leaves possible.
fn possible<'s>(statement: &Statement, successors: &'s [usize], known: &Known) -> &'s [usize] {
    let test = statement.expressions.last().map_or(Some(1), |test| known.value(test));
    match (&statement.kind, test, successors.len()) {
        (Kind::If, Some(0), 2) => &successors[1..],
        (Kind::If, Some(_), 2) | (Kind::Loop(_), Some(0), 2) => &successors[..1],
        (Kind::Loop(_), Some(_), 2) => &successors[1..],
        _ => successors,
    }
}
