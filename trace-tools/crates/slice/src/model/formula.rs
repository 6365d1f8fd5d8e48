//! Derives a function's time formula: a sum of costs, each times the passes of the loops around it.

use super::algebra::{Algebra, Scope};
use super::answer::Term;
use super::blocks::Blocks;
use super::effects::Effects;
use super::profile::Profile;
use crate::control;
use crate::ir::{Expr, FunctionId, Kind, Op, Program, Size, StatementId, Table};

/// How many statements one formula takes in. Further calls stand as a symbol, or with their mean time.
const MOST_STATEMENTS: usize = 5_000;

/// What a run has measured.
#[derive(Clone, Copy)]
pub struct Measured<'a> {
    pub profile: &'a Profile,
    /// The nanoseconds for an operation of each statement.
    pub costs: &'a Table<f64>,
}

pub struct Formulae<'a> {
    pub program: &'a Program,
    pub effects: &'a Effects,
    pub blocks: &'a Blocks,
    pub algebra: Algebra<'a>,
    pub measured: Option<Measured<'a>>,
}

/// How often a statement runs in one call of the function whose formula is being made.
#[derive(Clone)]
struct Frequency {
    factors: Vec<String>,
    /// The product of the probabilities that are known, and of the small constant counts.
    constant: f64,
    /// The whole product, as it was in the run.
    in_run: f64,
    is_guess: bool,
}

impl Frequency {
    fn times(&self, factor: String, in_run: f64, is_guess: bool) -> Self {
        let factors = self.factors.iter().cloned().chain([factor]).filter(|it| it != "1").collect();
        Self { factors, in_run: self.in_run * in_run, is_guess: self.is_guess || is_guess, ..*self }
    }
}

struct Derivation<'a> {
    of: &'a Formulae<'a>,
    terms: Vec<Term>,
    /// The functions that are being taken in.
    open: Vec<FunctionId>,
    statements: usize,
}

impl Formulae<'_> {
    /// With `resolves_all`, every variable that is set once is replaced by its value.
    pub fn of(&self, function: FunctionId, resolves_all: bool) -> Vec<Term> {
        let mut derivation = Derivation { of: self, terms: Vec::new(), open: vec![function], statements: 0 };
        let once = Frequency { factors: Vec::new(), constant: 1.0, in_run: 1.0, is_guess: false };
        derivation.statement((function, 0), &once, &Scope { resolves_all, ..Scope::default() });
        let mut terms = derivation.terms;
        terms.sort_by(|a, b| b.in_run_ns.unwrap_or(0.0).total_cmp(&a.in_run_ns.unwrap_or(0.0)));
        terms
    }

    /// A letter and the line, as in `t12`. Where there are several files, the function's name too.
    fn symbol(&self, letter: char, statement: StatementId) -> String {
        let (program, line) = (self.program, self.program.statement(statement).line);
        match program.functions.iter().all(|function| function.file == program.functions[0].file) {
            true => format!("{letter}{line}"),
            false => format!("{letter}{line}_{}", program.name_of(statement.0)),
        }
    }
}

impl Derivation<'_> {
    /// `cost` is the nanoseconds that were measured, and `symbol` stands for them otherwise.
    fn add(&mut self, frequency: &Frequency, cost: Option<f64>, symbol: String) {
        if cost.is_some_and(|cost| cost * frequency.in_run == 0.0) {
            return;
        }
        let is_like = |term: &Term| term.factors == frequency.factors && term.guess == frequency.is_guess;
        let place = self.terms.iter().position(is_like).unwrap_or_else(|| {
            self.terms.push(Term {
                factors: frequency.factors.clone(),
                guess: frequency.is_guess,
                ..Term::default()
            });
            self.terms.len() - 1
        });
        let term = &mut self.terms[place];
        match cost {
            Some(cost) => {
                *term.cost_ns.get_or_insert(0.0) += cost * frequency.constant;
                *term.in_run_ns.get_or_insert(0.0) += cost * frequency.in_run;
            }
            None if term.unknown_costs.contains(&symbol) => {}
            None => term.unknown_costs.push(symbol),
        }
    }

    fn statement(&mut self, here: StatementId, frequency: &Frequency, scope: &Scope) {
        let Formulae { program, blocks, measured, .. } = *self.of;
        let (id, statement) = (here.0, program.statement(here));
        self.statements += 1;
        let children = program.functions[id.index()].children(here.1).map(|child| (id, child));
        match &statement.kind {
            Kind::Loop(shape) if !shape.once => {
                shape.init.into_iter().for_each(|init| self.statement((id, init), frequency, scope));
                let body = (id, shape.body);
                let (each, inner) = self.sized(
                    here,
                    measured.map_or(1.0, |it| it.profile.ratio(body, here)),
                    frequency,
                    scope,
                );
                self.own(here, body, &each, &inner);
                children
                    .filter(|child| Some(child.1) != shape.init)
                    .for_each(|it| self.statement(it, &each, &inner));
            }
            _ => {
                self.own(here, (id, blocks.leaders[here]), frequency, scope);
                let mut frequency = frequency.clone();
                for (place, child) in children.enumerate() {
                    self.statement(child, &self.taken(here, child, place, &frequency), scope);
                    if measured.is_none()
                        && matches!(statement.kind, Kind::Block)
                        && control::jumps_if_true(&program.functions[id.index()], child.1)
                    {
                        frequency =
                            frequency.times(format!("(1 - {})", self.of.symbol('p', child)), 1.0, false);
                    }
                }
            }
        }
    }

    /// The frequency of a statement's child, which may be a branch or come after a jump.
    fn taken(
        &self,
        parent: StatementId,
        child: StatementId,
        place: usize,
        frequency: &Frequency,
    ) -> Frequency {
        let Formulae { program, effects, measured, .. } = *self.of;
        let Some(Measured { profile, .. }) = measured else {
            return match (&program.statement(parent).kind, &program.statement(child).kind, place) {
                (Kind::If, _, 0) => frequency.times(self.of.symbol('p', parent), 1.0, false),
                (Kind::If, ..) => {
                    frequency.times(format!("(1 - {})", self.of.symbol('p', parent)), 1.0, false)
                }
                (Kind::Case, ..) => frequency.times(self.of.symbol('p', parent), 1.0, false),
                _ => frequency.clone(),
            };
        };
        // A label that is only jumped to has no count of its own, so what is under it goes by the block around it.
        let is_label = |it: StatementId| matches!(program.statement(it).kind, Kind::Label | Kind::Case);
        let ancestors = program.functions[child.0.index()].ancestors(child.1).map(|up| (child.0, up));
        let outer = ancestors.into_iter().find(|&up| !is_label(up)).unwrap_or(parent);
        let chance = if is_label(child) { 1.0 } else { profile.ratio(child, outer) };
        let matters = effects.whole[child].is_heavy || profile.is_often_skipped(program, child);
        Frequency {
            constant: frequency.constant * chance,
            in_run: frequency.in_run * chance,
            is_guess: frequency.is_guess || chance != 1.0 && matters,
            ..frequency.clone()
        }
    }

    /// The frequency of a loop's passes or a call's elements, of which the run had `in_run` each time.
    fn sized(
        &self,
        here: StatementId,
        in_run: f64,
        frequency: &Frequency,
        scope: &Scope,
    ) -> (Frequency, Scope) {
        let Formulae { program, blocks, measured, .. } = *self.of;
        let is_refuted = measured
            .is_some_and(|it| blocks.sized.contains_key(&here) && !it.profile.sizes.contains_key(&here));
        let size = program.statement(here).size.as_ref().filter(|_| !is_refuted);
        // Where nothing could be counted, the cost is that of all passes together.
        let is_counted = measured.is_none()
            || blocks.sized.contains_key(&here)
            || program.statement(here).extent.is_some();
        match size.filter(|_| is_counted).and_then(|size| self.of.algebra.size(size, scope)) {
            Some((size, inner)) if measured.is_some() && size.is_small_number() => {
                let (constant, in_run) = (frequency.constant * in_run, frequency.in_run * in_run);
                (Frequency { constant, in_run, ..frequency.clone() }, inner)
            }
            Some((size, inner)) => (frequency.times(size.to_string(), in_run, false), inner),
            None if measured.is_none() => {
                (frequency.times(self.of.symbol('n', here), 1.0, false), scope.clone())
            }
            None => {
                let mean = if in_run < 1.0 {
                    format!("{in_run:.1e}")
                } else {
                    format!("{}", (in_run * 10.0).round() / 10.0)
                };
                (frequency.times(mean, in_run, true), scope.clone())
            }
        }
    }

    /// Adds a statement's own expressions, which are in the block that starts at `leader`, and its calls.
    fn own(&mut self, here: StatementId, leader: StatementId, frequency: &Frequency, scope: &Scope) {
        let Formulae { program, effects, measured, .. } = *self.of;
        let statement = program.statement(here);
        if statement.expressions.is_empty() {
            return;
        }
        let cost = |operations: fn(&Profile, StatementId) -> f64| {
            measured.map(|it| operations(it.profile, here) * it.costs[here])
        };
        let own = Frequency {
            is_guess: frequency.is_guess || measured.is_some() && effects.own[here].is_opaque,
            ..frequency.clone()
        };
        self.add(&own, cost(|profile, here| profile.operations[here]), self.of.symbol('t', leader));
        if let Some(Size::Elements { operations, .. }) = statement.size {
            let mean = |Measured { profile, .. }| {
                profile.sizes.get(&here).unwrap_or(&0.0) / profile.counts[here].max(1.0)
            };
            let (each, _) = self.sized(here, measured.map_or(1.0, mean), frequency, scope);
            self.add(&each, cost(|_, _| 1.0).map(|cost| cost * operations), self.of.symbol('e', here));
        }
        for callee in effects.callees(here) {
            self.call(callee, arguments_for(program, &statement.expressions, callee), frequency, scope);
        }
    }

    fn call(&mut self, callee: FunctionId, arguments: &[Expr], frequency: &Frequency, scope: &Scope) {
        let Formulae { program, measured, .. } = *self.of;
        let body = (callee, 0);
        let is_recursive =
            program.within(body).any(|it| self.of.effects.callees(it).any(|again| again == callee));
        if self.open.contains(&callee)
            || self.statements > MOST_STATEMENTS
            || is_recursive && measured.is_some()
        {
            let mean = measured.map(|it| it.profile.each[body] * it.costs[body]);
            let whole = Frequency { is_guess: measured.is_some(), ..frequency.clone() };
            return self.add(&whole, mean, format!("T_{}", program.name_of(callee)));
        }
        let parameters = program.functions[callee.index()].parameters.iter().zip(arguments);
        let values =
            parameters.filter_map(|(&var, argument)| Some((var, self.of.algebra.quantity(argument, scope)?)));
        let inner = Scope { values: values.collect(), resolves_locals: true, ..scope.clone() };
        self.open.push(callee);
        self.statement(body, frequency, &inner);
        self.open.pop();
    }
}

/// Those of a call that names the function. A call through a pointer has none.
fn arguments_for<'e>(program: &Program, expressions: &'e [Expr], callee: FunctionId) -> &'e [Expr] {
    let symbol = program.functions[callee.index()].symbol;
    let mut found: &[Expr] = &[];
    for expression in expressions {
        expression.walk(&mut |part| match &part.op {
            Op::Call(target, arguments, _) if matches!(target.op, Op::Function(it) if it == symbol) => {
                found = arguments
            }
            _ => {}
        });
    }
    found
}
