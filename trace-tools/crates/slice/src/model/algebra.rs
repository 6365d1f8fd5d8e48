//! Writes sizes in the source's own variables, with arguments put in for parameters.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::ir::{Constant, Expr, Name, Op, Operand, Passes, Program, Size, VarId};

/// What the number of ranks is called.
const RANKS: &str = "ranks";
/// How many definitions are put into each other.
const DEEPEST: u32 = 6;

/// Some text plus a number, so that `n - 1 + 1` comes out as `n`.
#[derive(Clone, PartialEq)]
pub struct Quantity {
    text: Option<String>,
    /// Whether the text needs no parentheses as a factor.
    is_atom: bool,
    offset: i64,
}

impl Quantity {
    fn number(offset: i64) -> Self {
        Self { text: None, is_atom: true, offset }
    }

    fn named(text: String) -> Self {
        let is_atom = !text.contains(' ');
        Self { text: Some(text), is_atom, offset: 0 }
    }

    /// Whether it is a count such as that of the dimensions, which says nothing of the problem's size.
    pub fn is_small_number(&self) -> bool {
        self.text.is_none() && self.offset < 10
    }

    fn plus(self, other: Self) -> Self {
        let offset = self.offset.saturating_add(other.offset);
        match (&self.text, &other.text) {
            (Some(left), Some(right)) => Self { offset, ..Self::named(format!("{left} + {right}")) },
            (None, _) => Self { offset, ..other },
            (_, None) => Self { offset, ..self },
        }
    }

    fn minus(self, other: Self) -> Self {
        let offset = self.offset.saturating_sub(other.offset);
        let right = Self { offset: 0, ..other };
        match (&self.text, &right.text) {
            (_, None) => Self { offset, ..self },
            (left, _) if *left == right.text => Self::number(offset),
            (Some(left), Some(right)) if left.starts_with(&format!("{right} + ")) => {
                Self { offset, ..Self::named(left[right.len() + " + ".len()..].to_owned()) }
            }
            (None, _) => Self::named(format!("{offset} - {right}")),
            (Some(left), _) => Self { offset, ..Self::named(format!("{left} - {right}")) },
        }
    }

    /// How often `low` has to be multiplied by `factor` to get here. An integer that is divided gets to 0 after 1.
    fn steps_from(self, low: Self, factor: Self) -> Self {
        if low == Self::number(0) {
            return self.steps_from(Self::number(1), factor).plus(Self::number(1));
        }
        let ratio = self.with("/", low);
        let ratio = if ratio.is_atom && ratio.offset == 0 || ratio.text.is_none() {
            format!("({ratio})")
        } else {
            ratio.to_string()
        };
        let base = if factor.text.is_none() { factor.to_string() } else { format!("_{factor}") };
        Self { text: Some(format!("log{base}{ratio}")), is_atom: true, offset: 0 }
    }

    fn with(self, sign: &str, other: Self) -> Self {
        let numbers = (self.text.is_none() && other.text.is_none()).then_some((self.offset, other.offset));
        let folded = numbers.and_then(|(left, right)| match sign {
            "*" => left.checked_mul(right),
            "/" => left.checked_div(right),
            _ => None,
        });
        match (sign, folded) {
            ("+", _) => self.plus(other),
            ("-", _) => self.minus(other),
            (_, Some(number)) => Self::number(number),
            ("*" | "/", _) if other == Self::number(1) => self,
            // Only a product or a quotient binds tightly enough to have something added to it.
            ("*" | "/" | "%", _) => Self::named(format!("{self} {sign} {other}")),
            _ => Self { is_atom: true, ..Self::named(format!("({self} {sign} {other})")) },
        }
    }
}

/// As a factor.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.text, self.offset) {
            (None, number) => write!(f, "{number}"),
            (Some(text), 0) if self.is_atom => write!(f, "{text}"),
            (Some(text), 0) => write!(f, "({text})"),
            (Some(text), ..0) => write!(f, "({text} - {})", self.offset.unsigned_abs()),
            (Some(text), _) => write!(f, "({text} + {})", self.offset),
        }
    }
}

/// What some variables stand for at one place in a formula.
#[derive(Clone, Default)]
pub struct Scope {
    /// The arguments for parameters, and for a loop's counter its mean.
    pub values: FxHashMap<VarId, Quantity>,
    pub counters: Vec<VarId>,
    /// Whether locals that are set once are replaced by their values; and whether globals and fields are too.
    pub resolves_locals: bool,
    pub resolves_all: bool,
}

#[derive(Clone, Copy)]
enum Definition<'p> {
    Value(&'p Expr),
    Ranks,
    Several,
}

pub struct Algebra<'p> {
    program: &'p Program,
    definitions: FxHashMap<Name, Definition<'p>>,
}

impl<'p> Algebra<'p> {
    pub fn new(program: &'p Program) -> Self {
        let parameters = program.functions.iter().flat_map(|function| &function.parameters);
        let mut definitions: FxHashMap<_, _> =
            parameters.map(|&it| (Name::Var(it), Definition::Several)).collect();
        let mut sizes = Vec::new();
        let statements = program.statements().flat_map(|statement| &program.statement(statement).expressions);
        for expression in statements.chain(&program.initialisers) {
            expression.walk(&mut |part| {
                let (target, definition) = match &part.op {
                    Op::Assign(pair, None) => (&pair[0], Definition::Value(&pair[1])),
                    Op::Assign(pair, _) => (&pair[0], Definition::Several),
                    Op::AddressOf(target) => (&**target, Definition::Several),
                    Op::Call(..) => return sizes.extend(target_of_world_size(program, part)),
                    _ => return,
                };
                if let Some(name) = Name::of(&target.op) {
                    definitions.entry(name).and_modify(|it| *it = Definition::Several).or_insert(definition);
                }
            });
        }
        definitions.extend(sizes.into_iter().map(|name| (name, Definition::Ranks)));
        Self { program, definitions }
    }

    /// None if it cannot be written out, or differs from pass to pass in a way that has no mean.
    pub fn quantity(&self, expression: &Expr, scope: &Scope) -> Option<Quantity> {
        self.nested(expression, scope, 0)
    }

    fn nested(&self, expression: &Expr, scope: &Scope, depth: u32) -> Option<Quantity> {
        let of = |inner: &Expr| self.nested(inner, scope, depth);
        if let Some(defined) = Name::of(&expression.op).and_then(|name| self.defined(name, scope, depth)) {
            return Some(defined);
        }
        Some(match &expression.op {
            Op::Constant(Some(Constant::Integer(number))) => Quantity::number(*number),
            Op::Var(var) => Quantity::named(self.program.vars[var.index()].name.clone()),
            Op::Binary(pair, _) if !expression.sign.is_empty() => {
                of(&pair[0])?.with(expression.sign, of(&pair[1])?)
            }
            Op::Convert(operands) if expression.sign.is_empty() => of(operands.last()?)?,
            Op::Convert(operands) => Quantity::named(format!("{}{}", expression.sign, of(operands.last()?)?)),
            Op::AddressOf(target) => Quantity::named(format!("&{}", of(target)?)),
            Op::Member(base, field) => {
                let field = &self.program.fields[field.index()].name;
                let whole = match &base.op {
                    Op::Deref(pointer) if !matches!(pointer.op, Op::Binary(..)) => of(pointer)?.to_string(),
                    _ => format!("&{}", of(base)?),
                };
                Quantity::named(
                    whole.strip_prefix('&').map_or(format!("{whole}->{field}"), |it| format!("{it}.{field}")),
                )
            }
            Op::Deref(pointer) if scope.has_counter(pointer) => return None,
            Op::Deref(pointer) => match &pointer.op {
                Op::Binary(pair, _) => match (of(&pair[0])?.to_string(), of(&pair[1])?) {
                    (array, index) if array.starts_with(['&', '*']) => {
                        Quantity::named(format!("({array})[{index}]"))
                    }
                    (array, index) => Quantity::named(format!("{array}[{index}]")),
                },
                _ => Quantity::named(format!("*{}", of(pointer)?)),
            },
            Op::Call(callee, arguments, _) => {
                let Op::Function(symbol) = callee.op else { return None };
                let arguments =
                    arguments.iter().map(|it| Some(of(it)?.to_string())).collect::<Option<Vec<_>>>()?;
                Quantity::named(format!(
                    "{}({})",
                    self.program.symbols[symbol.index()].name,
                    arguments.join(",")
                ))
            }
            _ => return None,
        })
    }

    fn defined(&self, name: Name, scope: &Scope, depth: u32) -> Option<Quantity> {
        let is_local = matches!(name, Name::Var(var) if self.program.vars[var.index()].is_private());
        if let Name::Var(var) = name
            && let Some(value) = scope.values.get(&var)
        {
            return Some(value.clone());
        }
        match *self.definitions.get(&name)? {
            Definition::Ranks => Some(Quantity::named(RANKS.to_owned())),
            // `steps` says more than `atoi(argv[1])`.
            Definition::Value(Expr { op: Op::Call(..), .. }) | Definition::Several => None,
            Definition::Value(value) => {
                let resolves = scope.resolves_all || scope.resolves_locals && is_local;
                self.nested(value, scope, depth + 1).filter(|_| resolves && depth < DEEPEST)
            }
        }
    }

    /// What a macro hides is shown as it is written.
    fn operand(&self, operand: &Operand, scope: &Scope) -> Option<Quantity> {
        let as_written =
            || (!scope.has_counter(&operand.value)).then(|| Quantity::named(operand.text.clone()));
        self.quantity(&operand.value, scope).or_else(as_written)
    }

    /// A size, and the scope of the statements that it counts.
    pub fn size(&self, size: &Size, scope: &Scope) -> Option<(Quantity, Scope)> {
        match size {
            Size::Elements { factors, .. } => {
                let factors =
                    factors.iter().map(|factor| self.operand(factor, scope)).collect::<Option<Vec<_>>>()?;
                Some((factors.into_iter().reduce(|all, next| all.with("*", next))?, scope.clone()))
            }
            Size::Passes(Passes {
                counter,
                first,
                limit,
                step,
                is_geometric,
                descends,
                inclusive,
                extra,
            }) => {
                let (first, limit) = (self.operand(first, scope)?, self.operand(limit, scope)?);
                let (step, mut inner) = (self.operand(step, scope)?, scope.clone());
                let mean = first.clone().plus(limit.clone()).with("/", Quantity::number(2));
                let (high, low) = if *descends { (first, limit) } else { (limit, first) };
                let steps = if *is_geometric {
                    high.steps_from(low, step)
                } else {
                    inner.values.insert(*counter, mean);
                    inner.counters.push(*counter);
                    high.minus(low).with("/", step)
                };
                Some((steps.plus(Quantity::number(i64::from(*inclusive) + i64::from(*extra))), inner))
            }
        }
    }
}

impl Scope {
    fn has_counter(&self, expression: &Expr) -> bool {
        expression.any(|op| matches!(op, Op::Var(var) if self.counters.contains(var)))
    }
}

/// What `MPI_Comm_size(MPI_COMM_WORLD, &size)` sets.
fn target_of_world_size(program: &Program, call: &Expr) -> Option<Name> {
    let [callee, comm, size] = call.operands()[..] else { return None };
    let (Op::Function(symbol), Op::Constant(Some(comm)), Op::AddressOf(size)) =
        (&callee.op, &comm.op, &size.op)
    else {
        return None;
    };
    let is_world =
        program.mpi_constants.iter().any(|(name, value)| *name == "MPI_COMM_WORLD" && value == comm);
    Name::of(&size.op).filter(|_| is_world && program.symbols[symbol.index()].name == "MPI_Comm_size")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_fold_and_differences_keep_their_parentheses() {
        let [n, k] = ["n", "k"].map(|name| Quantity::named(name.to_owned()));
        let (one, sum) = (Quantity::number(1), n.clone().plus(k.clone()));
        assert_eq!(n.clone().minus(one.clone()).plus(one.clone()).to_string(), "n");
        assert_eq!(n.clone().minus(sum.plus(one.clone())).to_string(), "(n - (n + k) - 1)");
        assert_eq!(n.clone().with("<<", one.clone()).plus(k).to_string(), "((n << 1) + k)");
        assert_eq!(n.clone().plus(one).minus(n).to_string(), "1");
    }
}
