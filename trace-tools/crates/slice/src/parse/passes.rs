//! Reads a loop's passes off its source. Whether it really makes those, a run has to show.

use clang_sys::*;

use super::Parser;
use super::clang::Cursor;
use super::declarations::initialiser;
use super::sizes::bare;
use crate::ir::{Class, Constant, Expr, Loop, Name, Op, Operand, Operator, Passes, Size, Type, VarId};

/// Each comparison, and the one that says the same with its operands swapped.
const MIRRORED: [(&str, &str); 5] = [("<", ">"), ("<=", ">="), (">", "<"), (">=", "<="), ("!=", "!=")];

/// A variable that is given a value.
type Setting<'u> = (VarId, Cursor<'u>);

/// An expression that changes a counter.
struct Step<'u> {
    /// That of the arithmetic, as in `+` or `>>`.
    sign: &'static str,
    /// None for `++` and `--`.
    size: Option<Cursor<'u>>,
    gives_old_value: bool,
}

fn number(value: i64) -> Operand {
    let constant = Expr::new(Op::Constant(Some(Constant::Integer(value))), Type::INTEGER);
    Operand { text: value.to_string(), value: Box::new(constant) }
}

fn joined(left: Operand, sign: &'static str, right: Operand) -> Operand {
    let op = Op::Binary(Box::new([*left.value, *right.value]), Operator::Plain);
    let value = Box::new(Expr { op, ty: Type::INTEGER, sign });
    Operand { text: format!("({}) {sign} ({})", left.text, right.text), value }
}

/// The elements from one pointer to another, whatever the types of the two.
fn elements_between(low: Operand, high: Operand, bytes: u32) -> Operand {
    let text = format!("((const char *)({}) - (const char *)({})) / {bytes}", high.text, low.text);
    Operand { text, ..joined(high, "-", low) }
}

impl<'u> Parser<'_, 'u> {
    /// Gives the loop that is open its size. `lead_up` is what comes before it in its block.
    pub(super) fn note_passes(
        &mut self,
        [init, test, step]: [Option<Cursor<'u>>; 3],
        body: Cursor<'u>,
        shape: &Loop,
        lead_up: &[Cursor<'u>],
    ) {
        let (Some(&index), Some(test)) = (self.body.open.last(), test.map(bare)) else { return };
        let Some(own) = init.map_or(Some(Vec::new()), |init| self.settings(init)) else { return };
        let earlier: Vec<_> = lead_up.iter().rev().map_while(|&it| self.settings(it)).collect();
        let settings: Vec<_> = earlier.into_iter().rev().flatten().chain(own.iter().copied()).collect();
        let is_straight = body.is_expression() || body.kind() == CXCursor_CompoundStmt;
        let pass: Vec<_> = step.into_iter().chain(is_straight.then_some(body)).collect();
        let changed = Name::changed_by(&self.body.statements[shape.body..]);
        // The size is evaluated before the loop starts.
        let is_unset = |name: Name| own.iter().any(|&(var, _)| name == Name::Var(var));
        let passes = self.comparisons(test).into_iter().find_map(|comparison| {
            let passes = self.passes(comparison, &pass, shape.tests_first, &settings, &own)?;
            let is_known =
                [&passes.first, &passes.limit, &passes.step].iter().all(|it| !it.value.uses(is_unset));
            (is_known && !passes.step.value.uses(|name| changed.contains(&name))).then_some(passes)
        });
        let statement = &mut self.body.statements[index];
        statement.size = passes.filter(|_| statement.condition.is_some()).map(Size::Passes);
    }

    /// The ways to read a test as a counter, a comparison and a limit. Without a limit, that is 0.
    fn comparisons(&self, test: Cursor<'u>) -> Vec<(Cursor<'u>, &'static str, Option<Cursor<'u>>)> {
        if let [left, right] = test.operands()[..]
            && let Some(&(sign, mirrored)) = MIRRORED.iter().find(|(sign, _)| *sign == self.sign(left, right))
        {
            return vec![(bare(left), sign, Some(right)), (bare(right), mirrored, Some(left))];
        }
        vec![(test, "!=", None)]
    }

    fn passes(
        &mut self,
        (tested, comparison, limit): (Cursor<'u>, &str, Option<Cursor<'u>>),
        pass: &[Cursor<'u>],
        tests_first: bool,
        settings: &[Setting<'u>],
        own: &[Setting<'u>],
    ) -> Option<Passes> {
        // What is tested is the counter, or starts with it: `i++`, `i + 3`, `(long)i`.
        let operands = tested.operands();
        let named = operands.first().map_or(tested, |&it| bare(it));
        let counter = self.named_variable(named)?;
        let in_test = self.step(tested, counter);
        let is_stepped_first = in_test.as_ref().map_or(!tests_first, |step| !step.gives_old_value);
        let margin = match operands[..] {
            _ if in_test.is_some() || operands.is_empty() || tested.kind() == CXCursor_CStyleCastExpr => None,
            [left, right] if self.sign(left, right) == "+" => Some(self.operand(right)?),
            _ => return None,
        };
        let steps = in_test.into_iter().chain(pass.iter().flat_map(|&it| self.steps(it, counter)));
        let [step] = <[Step; 1]>::try_from(steps.collect::<Vec<_>>()).ok()?;
        let descends = matches!(step.sign, "-" | "/" | ">>");
        let is_geometric = !matches!(step.sign, "+" | "-");
        (comparison == "!=" || comparison.starts_with('>') == descends).then_some(())?;

        let start = self.setting_of(named, settings);
        let class = self.program.vars[counter.index()].ty.class;
        let (first, limit) = if class == Class::Pointer {
            let end = self.setting_of(limit?, settings);
            let distance = self.distance([named, start], end, descends)?;
            if descends { (distance, number(0)) } else { (number(0), distance) }
        } else {
            let limit = limit.map(|limit| self.setting_of(limit, own));
            (self.operand(start)?, limit.map_or(Some(number(0)), |limit| self.operand(limit))?)
        };
        let size = step.size.map_or(Some(number(1)), |size| self.operand(size))?;
        let are_numbers = [&first, &limit, &size].iter().all(|it| it.value.ty.is_number());
        let step = match (step.sign, size.value.integer()) {
            ("<<" | ">>", Some(bits @ 0..62)) => number(1 << bits),
            ("<<" | ">>", _) => joined(number(1), "<<", size),
            _ => size,
        };
        (are_numbers && (class == Class::Integer || !is_geometric)).then(|| Passes {
            counter,
            first,
            limit: margin.into_iter().fold(limit, |limit, margin| joined(limit, "-", margin)),
            step,
            is_geometric,
            descends,
            inclusive: comparison.ends_with('=') && comparison != "!=",
            extra: i8::from(!tests_first) - i8::from(is_stepped_first),
        })
    }

    /// How many elements a pointer has to go. For `p < start + n` that is `n`, which needs no memory.
    fn distance(
        &mut self,
        [pointer, start]: [Cursor<'u>; 2],
        end: Cursor<'u>,
        descends: bool,
    ) -> Option<Operand> {
        let bytes = |it: Cursor<'u>| it.ty().inner()?.size().filter(|&bytes| bytes > 0);
        let (bytes, first) = (bytes(pointer).filter(|&it| Some(it) == bytes(end))?, self.operand(start)?);
        let (sum, is_element) = match bare(end).operands()[..] {
            [element] if self.unit.token_at(bare(end).start()) == "&" => (bare(element), true),
            _ => (bare(end), false),
        };
        if let [base, count] = sum.operands()[..]
            && !descends
            && (is_element && sum.kind() == CXCursor_ArraySubscriptExpr || self.sign(base, count) == "+")
            && (self.operand(base)?.text == first.text
                || self.named_variable(base) == self.named_variable(pointer))
            && self.span(base) != self.span(count)
        {
            return self.operand(count);
        }
        let last = self.operand(end)?;
        Some(if descends {
            elements_between(last, first, bytes)
        } else {
            elements_between(first, last, bytes)
        })
    }

    fn named_variable(&mut self, cursor: Cursor<'u>) -> Option<VarId> {
        let declaration = Some(bare(cursor)).filter(|it| it.kind() == CXCursor_DeclRefExpr)?.referenced();
        [CXCursor_VarDecl, CXCursor_ParmDecl].contains(&declaration.kind()).then(|| self.var(declaration))
    }

    /// For a variable, the value that `settings` leave it with, if that can be evaluated after them. Else `cursor`.
    fn setting_of(&mut self, cursor: Cursor<'u>, settings: &[Setting<'u>]) -> Cursor<'u> {
        let var = self.named_variable(cursor);
        let Some(place) = settings.iter().rposition(|&(set, _)| Some(set) == var) else { return cursor };
        let is_set_later = |name: Name| settings[place..].iter().any(|&(set, _)| name == Name::Var(set));
        let (set, value) = settings[place];
        let is_rounded = self.program.vars[set.index()].ty.class == Class::Integer;
        let still_holds =
            |it: Operand| !(it.value.uses(is_set_later) || is_rounded && it.value.ty.class == Class::Float);
        if self.operand(value).is_some_and(still_holds) { value } else { cursor }
    }

    /// What a statement sets, if it does nothing else.
    fn settings(&mut self, statement: Cursor<'u>) -> Option<Vec<Setting<'u>>> {
        match (statement.kind(), &statement.operands()[..]) {
            (CXCursor_DeclStmt, _) => {
                let whole_file = Some(0..self.source().bytes.len());
                let mut settings = Vec::new();
                for declaration in statement.children().into_iter().filter(|it| it.kind() == CXCursor_VarDecl)
                {
                    if let Some(value) = initialiser(declaration) {
                        self.initialiser_text(value, &whole_file)?;
                        settings.push((self.var(declaration), value));
                    }
                }
                Some(settings)
            }
            (CXCursor_BinaryOperator, &[left, right]) => match self.sign(left, right) {
                "," => Some([self.settings(left)?, self.settings(right)?].concat()),
                "=" => Some(vec![(self.named_variable(left)?, right)]),
                _ => None,
            },
            _ => None,
        }
    }

    /// The steps of a counter in an expression, or in the expressions that a block consists of.
    fn steps(&mut self, cursor: Cursor<'u>, counter: VarId) -> Vec<Step<'u>> {
        match self.step(cursor, counter) {
            Some(step) => vec![step],
            None => cursor.operands().into_iter().flat_map(|inner| self.steps(inner, counter)).collect(),
        }
    }

    fn step(&mut self, cursor: Cursor<'u>, counter: VarId) -> Option<Step<'u>> {
        let operands = cursor.operands();
        (self.named_variable(*operands.first()?)? == counter).then_some(())?;
        let (sign, size) = match (cursor.kind(), &operands[..]) {
            (CXCursor_UnaryOperator, _) => {
                let text = self.source().code(&self.span(cursor)?)?;
                let sign = ["++", "--"].into_iter().find(|it| text.starts_with(it) || text.ends_with(it))?;
                return Some(Step { sign: &sign[1..], size: None, gives_old_value: text.ends_with(sign) });
            }
            (CXCursor_CompoundAssignOperator, &[left, size]) => {
                (self.sign(left, size).strip_suffix('=')?, size)
            }
            (CXCursor_BinaryOperator, &[target, value]) if self.sign(target, value) == "=" => {
                let [left, right] = bare(value).operands()[..] else { return None };
                match self.sign(left, right) {
                    sign if self.named_variable(left) == Some(counter) => (sign, right),
                    sign @ ("+" | "*") if self.named_variable(right) == Some(counter) => (sign, left),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let is_step = matches!(sign, "+" | "-" | "*" | "/" | "<<" | ">>");
        is_step.then_some(Step { sign, size: Some(size), gives_old_value: false })
    }
}
