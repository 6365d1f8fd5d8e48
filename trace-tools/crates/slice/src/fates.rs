//! How the program can go on from each statement: to the end of its function, to a good end, or only to failure.

use rustc_hash::FxHashMap;

use crate::control;
use crate::ir::{Constant, Expr, Function, FunctionId, Kind, Op, Program, Statement, Symbol, VarId};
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
    /// By function, and by the parameters that are known not to be zero.
    of_calls: FxHashMap<(FunctionId, Vec<VarId>), Fate>,
}

impl<'p> Fates<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self { program, of_calls: FxHashMap::default() }
    }

    /// One for each statement, and one for the function's end.
    pub fn of_statements(&mut self, id: FunctionId, nonzero: &[VarId]) -> Vec<Fate> {
        let function = &self.program.functions[id.index()];
        let own: Vec<_> =
            (0..function.statements.len()).map(|index| self.of_statement(function, index, nonzero)).collect();
        let mut successors = control::successors(function);
        for (statement, next) in function.statements.iter().zip(&mut successors) {
            if is_endless(statement) {
                next.remove(0);
            }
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

    fn of_statement(&mut self, function: &Function, index: usize, nonzero: &[VarId]) -> Fate {
        let statement = &function.statements[index];
        let expressions = statement.expressions.iter();
        let fate = expressions.fold(Fate::HARMLESS, |all, next| all.then(self.of_expression(next, nonzero)));
        let is_main = self.program.symbols[function.symbol.index()].name == "main";
        match (&statement.kind, statement.expressions.last()) {
            // The last statement of `main` is the normal end, whatever status it gives.
            _ if is_main && function.children(0).last() == Some(index) => Fate { succeeds: true, ..fate },
            (Kind::Return, Some(status)) if is_main && is_nonzero(status, nonzero) => {
                Fate { returns: false, ..fate }
            }
            _ => fate,
        }
    }

    pub fn of_expression(&mut self, expression: &Expr, nonzero: &[VarId]) -> Fate {
        let mut fate = Fate::HARMLESS;
        for (index, operand) in expression.operands().into_iter().enumerate() {
            let part = self.of_expression(operand, nonzero);
            fate = fate.then(if expression.may_skip(index) { part.or(Fate::HARMLESS) } else { part });
        }
        let Op::Call(callee, arguments, _) = &expression.op else { return fate };
        let failing: Vec<bool> = arguments.iter().map(|argument| is_nonzero(argument, nonzero)).collect();
        fate.then(match callee.op {
            Op::Function(symbol) => self.of_call(&self.program.symbols[symbol.index()], &failing),
            _ => Fate::ANYTHING,
        })
    }

    /// `failing` says which arguments are known not to be zero.
    fn of_call(&mut self, symbol: &Symbol, failing: &[bool]) -> Fate {
        if !symbol.definitions.is_empty() {
            let bodies = symbol.definitions.iter();
            return bodies.fold(Fate::default(), |all, &body| all.or(self.of_body(body, failing)));
        }
        match nature_of(&symbol.name) {
            Nature::Aborts => Fate::default(),
            Nature::Exits => Fate { succeeds: failing.first() != Some(&true), ..Fate::default() },
            Nature::Transfers => Fate { communicates: true, ..Fate::HARMLESS },
            Nature::UsesFiles | Nature::Unknown => Fate { touches_files: true, ..Fate::HARMLESS },
            _ => Fate::HARMLESS,
        }
    }

    fn of_body(&mut self, id: FunctionId, failing: &[bool]) -> Fate {
        let parameters = self.program.functions[id.index()].parameters.iter().zip(failing);
        let is_steady = |var: &VarId| !self.program.vars[var.index()].assigned;
        let nonzero = parameters.filter(|(_, failing)| **failing).map(|(&var, _)| var).filter(is_steady);
        let key = (id, nonzero.collect::<Vec<_>>());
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

/// Whether a value, as an exit status, is known to tell of a failure. Only its lowest byte reaches the launcher.
fn is_nonzero(value: &Expr, nonzero: &[VarId]) -> bool {
    match value.op {
        Op::Constant(Some(Constant::Integer(status))) => status as u8 != 0,
        Op::Var(var) => nonzero.contains(&var),
        _ => false,
    }
}

/// Whether it is a loop whose own test never ends it.
fn is_endless(statement: &Statement) -> bool {
    let is_true = |test: &Expr| matches!(&test.op, Op::Required(value) if is_nonzero(value, &[]));
    matches!(statement.kind, Kind::Loop(_)) && statement.expressions.iter().all(is_true)
}
