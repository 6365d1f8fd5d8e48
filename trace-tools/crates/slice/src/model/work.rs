//! The work of a statement that a skeleton does not run, from the sizes and conditions that it knows beforehand.
//!
//! If those depend on a loop's counter, the skeleton evaluates them for a sample of the passes.

use rustc_hash::FxHashSet;

use super::insertion::code_of;
use super::plan::Evidence;
use crate::control;
use crate::ir::{Class, Expr, Function, FunctionId, Kind, Name, Op, Passes, Program, Size, StatementId};

/// A statement depends on its branches if they decide over this share of its work.
const MUCH_WORK: f64 = 0.1;
/// A sample has one pass for so many operations of the loop, or fewer.
const OPERATIONS_TO_SAMPLE: f64 = 500.0;
/// A sample would miss a branch that is taken in a smaller share of the passes, or make too much of it.
const RARE: f64 = 0.01;

/// The statements in `outer`, and itself, whose size or condition can be evaluated before it starts.
pub fn foreseeable(evidence: Evidence, outer: StatementId) -> Vec<usize> {
    let Evidence { program, effects, profile, .. } = evidence;
    if !profile.sizes.contains_key(&outer) {
        return Vec::new();
    }
    let function = &program.functions[outer.0.index()];
    let changed =
        Name::changed_by(evidence.all_that_runs_in(outer).into_iter().map(|it| program.statement(it)));
    let mut found = vec![outer.1];
    for here in program.within(outer).skip(1).filter(|_| !effects.whole[outer].communicates) {
        let statement = program.statement(here);
        let around: Vec<_> = function.ancestors(here.1).take_while(|&up| up >= outer.1).collect();
        let sampled = around.iter().filter_map(|&up| regular_passes(program, (outer.0, up)));
        let counters: Vec<_> = sampled.map(|passes| Name::Var(passes.counter)).collect();
        let has_counter = |value: &Expr| value.uses(|name| counters.contains(&name));
        let is_foreseeable = |value: &&Expr| {
            !value.has_effects()
                && !value.uses(|name| changed.contains(&name) && !counters.contains(&name))
                && !value.any(|op| matches!(op, Op::Deref(address) if has_counter(address)))
        };
        let matters = match statement.kind {
            Kind::If => {
                let chance = profile.ratio((here.0, here.1 + 1), here);
                let is_rare = [chance, 1.0 - chance].iter().any(|&it| it > 0.0 && it < RARE);
                // The condition of a test for convergence may have been replaced.
                let ends_loop = (here.1..statement.end).any(|it| {
                    around
                        .iter()
                        .any(|&up| function.statements[up].repeats() && control::leaves(function, it, up))
                });
                statement.condition.is_some()
                    && !ends_loop
                    && !(is_rare && statement.measures().into_iter().any(has_counter))
            }
            _ => profile.sizes.contains_key(&here),
        };
        if matters
            && around
                .iter()
                .all(|up| found.contains(up) || matches!(function.statements[*up].kind, Kind::Block))
            && statement.measures().iter().all(is_foreseeable)
        {
            found.push(here.1);
        }
    }
    found
}

/// The size of a loop whose body sees the integers from the first one on, a step apart.
fn regular_passes(program: &Program, (id, index): StatementId) -> Option<&Passes> {
    let function = &program.functions[id.index()];
    let statement = &function.statements[index];
    let (Kind::Loop(shape), Some(Size::Passes(passes))) = (&statement.kind, &statement.size) else {
        return None;
    };
    let step = shape.step.or(function.children(shape.body).last())?;
    let before_step = std::iter::once(statement).chain(&function.statements[shape.body..step]);
    let counts_integers = program.vars[passes.counter.index()].ty.class == Class::Integer;
    let is_regular =
        !passes.is_geometric && !Name::changed_by(before_step).contains(&Name::Var(passes.counter));
    (counts_integers && is_regular).then_some(passes)
}

/// What a skeleton can tell of a statement's work.
pub struct Work {
    /// The C for its operations, if its size is known.
    pub sized: Option<String>,
    /// Whether some of it may grow with the input, and is a mean from the run.
    pub is_guess: bool,
    /// Whether much of it lies behind branches that the skeleton does not test.
    pub depends_on_branches: bool,
}

impl Work {
    /// `is_known` says of which statements the skeleton has the size or the condition as it gets to `outer`.
    pub fn of(evidence: Evidence, outer: StatementId, is_known: &dyn Fn(usize) -> bool) -> Self {
        let Evidence { program, effects, profile, .. } = evidence;
        let (function, (evaluated, reached)) = (&program.functions[outer.0.index()], Default::default());
        let mut writer = Writer { evidence, id: outer.0, function, is_known, evaluated, reached };
        let sized = is_known(outer.1).then(|| writer.statement(outer.1));

        let inside = evidence.all_that_runs_in(outer);
        let may_grow = |it: StatementId| match &program.statement(it).size {
            Some(size) => !size.operands().iter().all(|operand| matches!(operand.value.op, Op::Constant(_))),
            None => program.statement(it).repeats() || effects.own[it].is_opaque,
        };
        let is_skippable = |&&it: &&StatementId| {
            it != outer && !writer.reached.contains(&it) && profile.is_often_skipped(program, it)
        };
        let skippable: f64 = inside.iter().filter(is_skippable).map(|&it| profile.work(it)).sum();
        let whole: f64 = inside.iter().map(|&it| profile.own_work(program, it)).sum();
        Self {
            sized,
            is_guess: inside.iter().any(|it| !writer.evaluated.contains(it) && may_grow(*it)),
            depends_on_branches: skippable > whole * MUCH_WORK,
        }
    }
}

/// Writes the C for the operations of statements.
struct Writer<'a> {
    evidence: Evidence<'a>,
    id: FunctionId,
    function: &'a Function,
    is_known: &'a dyn Fn(usize) -> bool,
    /// The statements whose size or condition the C has.
    evaluated: Vec<StatementId>,
    /// Those that it counts just as often as they run.
    reached: FxHashSet<StatementId>,
}

impl Writer<'_> {
    fn statement(&mut self, index: usize) -> String {
        let (here, function, profile) = ((self.id, index), self.function, self.evidence.profile);
        let (statement, own) = (&function.statements[index], profile.operations[here]);
        let children: Vec<_> = function.children(index).collect();
        self.reached.insert(here);
        match (&statement.kind, statement.size.as_ref().filter(|_| (self.is_known)(index))) {
            (Kind::Block, _) if !children.is_empty() => self.sequence(&children),
            (Kind::If, _) if self.condition(index).is_some() => self.branch(index, &children[1..]),
            (Kind::Loop(shape), Some(size)) => {
                let step = shape.step.map_or(0.0, |step| profile.each[(self.id, step)]);
                let outside = self.evaluated.len();
                let pass = format!("{:.1} + {}", own + step, self.sequence(&[shape.body]));
                let code = self.repeated(index, size, shape.body, &pass, outside);
                self.evaluated.push(here);
                code
            }
            (_, Some(size @ Size::Elements { operations, .. })) => {
                self.evaluated.push(here);
                format!("{own} + {} * {operations}", code_of(size))
            }
            _ => format!("{:.1}", profile.each[here]),
        }
    }

    /// A loop that does `pass` each time. The statements evaluated in it start at the place `outside`.
    fn repeated(&self, index: usize, size: &Size, body: usize, pass: &str, outside: usize) -> String {
        let Evidence { program, profile, .. } = self.evidence;
        let measures: Vec<_> =
            self.evaluated[outside..].iter().flat_map(|&it| program.statement(it).measures()).collect();
        let varies =
            |passes: &&Passes| measures.iter().any(|it| it.uses(|name| name == Name::Var(passes.counter)));
        let Some(Passes { counter, first, step, descends, .. }) =
            regular_passes(program, (self.id, index)).filter(varies)
        else {
            return format!("MPITRACE_TIMES({}, {pass})", code_of(size));
        };
        format!(
            "MPITRACE_SAMPLED({}, ({}), {}(long long)({}), {}, {:.0}, {pass})",
            program.vars[counter.index()].name,
            first.text,
            if *descends { "-" } else { "" },
            step.text,
            code_of(size),
            OPERATIONS_TO_SAMPLE / profile.each[(self.id, body)].max(1.0)
        )
    }

    /// The C for the condition of an `if`, if the skeleton knows it.
    fn condition(&self, index: usize) -> Option<String> {
        let source = &self.evidence.program.files[self.function.file.index()];
        source.code(self.function.statements[index].condition.as_ref().filter(|_| (self.is_known)(index))?)
    }

    /// An `if`, with the statements that run `otherwise`.
    fn branch(&mut self, index: usize, otherwise: &[usize]) -> String {
        let own = self.evidence.profile.operations[(self.id, index)];
        let condition = self.condition(index).unwrap_or_default();
        self.evaluated.push((self.id, index));
        self.reached.insert((self.id, index));
        format!("{own} + (({condition}) ? {} : {})", self.sequence(&[index + 1]), self.sequence(otherwise))
    }

    /// Statements that run in turn.
    fn sequence(&mut self, statements: &[usize]) -> String {
        let (function, profile) = (self.function, self.evidence.profile);
        let mut terms = vec!["0".to_owned()];
        for (place, &index) in statements.iter().enumerate() {
            let (later, end) = (&statements[place + 1..], function.statements[index].end);
            let leaves = |jump: usize| match function.statements[jump].kind {
                Kind::Break | Kind::Continue => {
                    function.jump_target(jump).is_none_or(|target| target < index)
                }
                _ => control::reach(function, jump).is_some(),
            };
            if later.is_empty() || !(index..end).any(leaves) {
                terms.push(self.statement(index));
                continue;
            }
            let branches: Vec<_> = function.children(index).collect();
            let is_guard = control::jumps_if_true(function, index)
                && branches[1..].iter().all(|&otherwise| !(otherwise..end).any(leaves));
            let mean =
                |&it: &usize| profile.each[(self.id, it)] * profile.ratio((self.id, it), (self.id, index));
            terms.push(match is_guard && self.condition(index).is_some() {
                true => self.branch(index, &[&branches[1..], later].concat()),
                false => format!("{:.1}", statements[place..].iter().map(mean).sum::<f64>()),
            });
            break;
        }
        terms.join(" + ")
    }
}
