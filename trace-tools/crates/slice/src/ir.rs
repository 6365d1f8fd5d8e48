//! A whole C program, reduced to what slicing needs: who reads, writes and calls what, and which
//! bytes of which file would have to go to remove a statement.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut, Range};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::text::Source;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
pub(crate) use ids;

ids!(VarId, SymbolId, FunctionId, RecordId, FieldId, FileId, StubId);

/// A statement of a function.
pub type StatementId = (FunctionId, usize);

#[derive(Default)]
pub struct Program {
    /// The given sources, and the headers that hold functions.
    pub files: Vec<Source>,
    /// Where the first declaration in each source starts.
    pub first_declarations: FxHashMap<FileId, usize>,
    pub vars: Vec<Var>,
    pub symbols: Vec<Symbol>,
    pub functions: Vec<Function>,
    /// The fields of each struct. A union has one, which stands for all its members.
    pub records: Vec<Vec<FieldId>>,
    pub fields: Vec<Field>,
    /// The initialisers of globals and static locals.
    pub initialisers: Vec<Expr>,
    pub stubs: Vec<Stub>,
    /// What this MPI's header makes of the names that the analysis looks for.
    pub mpi_constants: Vec<(&'static str, Constant)>,
    pub uses_openmp: bool,
    /// `MPI_ANY_SOURCE` is stored or passed on somewhere, so a source in a variable may be it.
    pub passes_any_source: bool,
    /// The letters of the conversions in all string literals, any of which a variable format may hold.
    pub conversions: BTreeSet<char>,
    /// Constructs whose effects cannot be followed. With any of them, nothing is removed.
    pub obstacles: Vec<String>,
}

impl Program {
    pub fn statement(&self, (function, index): StatementId) -> &Statement {
        &self.functions[function.index()].statements[index]
    }

    pub fn statements(&self) -> impl DoubleEndedIterator<Item = StatementId> {
        (0..self.functions.len()).flat_map(|id| self.within((FunctionId::new(id), 0)))
    }

    /// A statement and all those in it.
    pub fn within(
        &self,
        (function, index): StatementId,
    ) -> impl DoubleEndedIterator<Item = StatementId> + use<> {
        (index..self.statement((function, index)).end).map(move |inner| (function, inner))
    }

    pub fn name_of(&self, function: FunctionId) -> &str {
        &self.symbols[self.functions[function.index()].symbol.index()].name
    }

    pub fn main(&self) -> Option<FunctionId> {
        (0..self.functions.len()).map(FunctionId::new).find(|&id| self.name_of(id) == "main")
    }
}

/// A value for each statement of a program.
#[derive(Clone)]
pub struct Table<T>(Vec<Vec<T>>);

impl<T> Table<T> {
    pub fn new(program: &Program, mut value: impl FnMut(StatementId) -> T) -> Self {
        let ids = (0..program.functions.len()).map(FunctionId::new);
        Self(ids.map(|id| program.within((id, 0)).map(&mut value).collect()).collect())
    }
}

impl<T> Index<StatementId> for Table<T> {
    type Output = T;

    fn index(&self, (function, statement): StatementId) -> &T {
        &self.0[function.index()][statement]
    }
}

impl<T> IndexMut<StatementId> for Table<T> {
    fn index_mut(&mut self, (function, statement): StatementId) -> &mut T {
        &mut self.0[function.index()][statement]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Void,
    Integer,
    Float,
    Pointer,
    Array,
    Function,
    Record(RecordId),
    /// Vectors, and whatever else is copied whole.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    /// In bytes; `u32::MAX` if it is not known when compiling.
    pub size: u32,
}

impl Type {
    pub const VOID: Self = Self { class: Class::Void, size: 0 };
    pub const INTEGER: Self = Self { class: Class::Integer, size: 4 };
    pub const POINTER: Self = Self { class: Class::Pointer, size: 8 };

    pub fn is_number(self) -> bool {
        matches!(self.class, Class::Integer | Class::Float)
    }

    pub fn is_scalar(self) -> bool {
        self.is_number() || self.class == Class::Pointer
    }

    /// Whether its value is an address, after arrays and functions have decayed.
    pub fn is_address(self) -> bool {
        matches!(self.class, Class::Pointer | Class::Array | Class::Function)
    }
}

pub struct Field {
    pub record: RecordId,
    pub name: String,
    pub ty: Type,
    /// The struct that it is, or is an array of.
    pub inner: Option<RecordId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Automatic,
    /// A static local, or a static at file level.
    Internal,
    External,
}

pub struct Var {
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
    pub defined: bool,
    pub address_taken: bool,
    /// Whether anything but its initialiser assigns to it by name.
    pub assigned: bool,
    /// The value of a `const` with static storage.
    pub constant: Option<Constant>,
    /// Where ` = 0` can be put, for a scalar local without an initialiser.
    pub uninitialised: Option<(FileId, usize)>,
}

impl Var {
    /// Whether only statements that name it can touch it.
    pub fn is_private(&self) -> bool {
        self.storage == Storage::Automatic && !self.address_taken && self.ty.is_scalar()
    }
}

/// The name of a function. Several programs in one build may each define it.
pub struct Symbol {
    pub name: String,
    pub definitions: Vec<FunctionId>,
    pub external: bool,
    pub in_system_header: bool,
    /// A constructor or destructor.
    pub runs_unasked: bool,
    pub never_returns: bool,
    /// Which parameters are declared as arrays.
    pub array_parameters: Vec<bool>,
}

pub struct Function {
    pub symbol: SymbolId,
    pub file: FileId,
    pub parameters: Vec<VarId>,
    pub result: Type,
    /// In source order, the body first. A statement's descendants follow it directly.
    pub statements: Vec<Statement>,
}

impl Function {
    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let end = self.statements[parent].end;
        let inside = move |index: usize| (index < end).then_some(index);
        std::iter::successors(inside(parent + 1), move |&child| inside(self.statements[child].end))
    }

    pub fn ancestors(&self, statement: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.statements[statement].parent, |&up| self.statements[up].parent)
    }

    /// The counters of the loops around a statement, as far out as the statement `outer`.
    pub fn counters(&self, statement: usize, outer: usize) -> Vec<Name> {
        let counter = |up: usize| match &self.statements[up].size {
            Some(Size::Passes(passes)) => Some(Name::Var(passes.counter)),
            _ => None,
        };
        self.ancestors(statement).take_while(|&up| up >= outer).filter_map(counter).collect()
    }

    /// The loop or switch that a `break` leaves, or the loop that a `continue` repeats.
    pub fn jump_target(&self, jump: usize) -> Option<usize> {
        let breaks = matches!(self.statements[jump].kind, Kind::Break);
        self.ancestors(jump).find(|&up| match self.statements[up].kind {
            Kind::Loop(_) => true,
            Kind::Switch => breaks,
            _ => false,
        })
    }
}

pub struct Statement {
    pub kind: Kind,
    pub parent: Option<usize>,
    /// One past its last descendant.
    pub end: usize,
    pub line: u32,
    /// What it evaluates itself, without its descendants.
    pub expressions: Vec<Expr>,
    /// How to remove it. Without one, it stays as long as its parent does.
    pub cut: Option<Cut>,
    /// Its parts may run in any order, or on several threads: if it runs, all its values must be right.
    pub unordered: bool,
    /// Its text with its pragmas, if another statement can be put before it.
    pub extent: Option<Range<usize>>,
    /// The text of the condition of an `if` or a loop, which may be empty.
    pub condition: Option<Range<usize>>,
    /// The text of each operand of the `&&` and `||` in that condition, where it can be edited.
    pub terms: Vec<Range<usize>>,
    /// For an `if` that can be sent past its failure: the failure, which alone needs the condition right.
    pub only_guards: Option<usize>,
    pub size: Option<Size>,
    /// The variables that it declares.
    pub declared: Vec<VarId>,
}

/// How much a statement does, as far as the source tells.
pub enum Size {
    Passes(Passes),
    /// Those of a library call: the product of some arguments, with so many operations for each.
    Elements {
        factors: Vec<Operand>,
        operations: f64,
    },
}

/// The passes of a loop that takes its counter from `first` to `limit`.
pub struct Passes {
    pub counter: VarId,
    pub first: Operand,
    pub limit: Operand,
    pub step: Operand,
    /// Whether the step is a factor or a divisor.
    pub is_geometric: bool,
    pub descends: bool,
    pub inclusive: bool,
    /// One more for a pass before the first test, and one fewer for a step before it.
    pub extra: i8,
}

/// A value without effects, and the C for it.
pub struct Operand {
    pub text: String,
    pub value: Box<Expr>,
}

impl Size {
    pub fn operands(&self) -> Vec<&Operand> {
        match self {
            Self::Passes(Passes { first, limit, step, .. }) => vec![first, limit, step],
            Self::Elements { factors, .. } => factors.iter().collect(),
        }
    }
}

impl Statement {
    /// The values that tell how much it does: the operands of its size, or the condition of an `if`.
    pub fn measures(&self) -> Vec<&Expr> {
        match self.kind {
            Kind::If => self.expressions.last().map(Expr::operands).unwrap_or_default(),
            _ => self.size.iter().flat_map(Size::operands).map(|operand| &*operand.value).collect(),
        }
    }

    /// Whether it is a loop, and not just `do ... while (0)`.
    pub fn repeats(&self) -> bool {
        matches!(&self.kind, Kind::Loop(shape) if !shape.once)
    }
}

pub enum Kind {
    Block,
    Simple,
    If,
    Loop(Loop),
    Switch,
    Case,
    Label,
    Goto(usize),
    Break,
    Continue,
    Return,
}

pub struct Loop {
    pub init: Option<usize>,
    pub body: usize,
    pub step: Option<usize>,
    pub tests_first: bool,
    /// `do ... while (0)`.
    pub once: bool,
}

/// With an empty range, the statement is harmless and stays in the text although it is not needed.
#[derive(Clone)]
pub struct Cut {
    pub range: Range<usize>,
    pub replacement: &'static str,
}

/// A call that touches a file, and can be disarmed where its statement has to stay.
pub struct Stub {
    pub file: FileId,
    pub cut: Cut,
    /// The variable that holds the mode of an `fopen`. It is disarmed only for the modes that write.
    pub mode: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Integer(i64),
    /// The address of one of Open MPI's predefined objects.
    Handle(String),
    Text(String),
}

pub struct Expr {
    pub op: Op,
    pub ty: Type,
    /// How its operator is written, if it has one and no macro hides it.
    pub sign: &'static str,
}

/// A variable, or a field of whichever struct.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name {
    Var(VarId),
    Field(FieldId),
}

impl Name {
    pub fn of(op: &Op) -> Option<Self> {
        match *op {
            Op::Var(var) => Some(Self::Var(var)),
            Op::Member(_, field) => Some(Self::Field(field)),
            _ => None,
        }
    }

    /// What some statements declare, assign or take the address of. An element counts as its array.
    pub fn changed_by<'s>(statements: impl IntoIterator<Item = &'s Statement>) -> FxHashSet<Self> {
        let mut changed = FxHashSet::default();
        for statement in statements {
            changed.extend(statement.declared.iter().copied().map(Self::Var));
            for expression in &statement.expressions {
                expression.walk(&mut |part| {
                    if matches!(part.op, Op::Assign(..) | Op::AddressOf(_)) {
                        let mut bases =
                            std::iter::successors(Some(part), |it| it.operands().first().copied());
                        changed.extend(bases.find_map(|base| Self::of(&base.op)));
                    }
                });
            }
        }
        changed
    }
}

pub enum Op {
    Constant(Option<Constant>),
    Text(String),
    Var(VarId),
    Function(SymbolId),
    Deref(Box<Expr>),
    Member(Box<Expr>, FieldId),
    /// A part of a vector or complex number, and its index.
    Part(Box<Expr>, Vec<Expr>),
    AddressOf(Box<Expr>),
    /// Target and value; with an operator for `+=`, `++` and the like.
    Assign(Box<[Expr; 2]>, Option<Operator>),
    Binary(Box<[Expr; 2]>, Operator),
    /// A cast or a sign: computed from its operands, which it all evaluates.
    Convert(Vec<Expr>),
    /// A condition and the alternatives.
    Choose(Vec<Expr>),
    Call(Box<Expr>, Vec<Expr>, Option<StubId>),
    /// A braced initialiser. An item without a field may land anywhere in the target.
    List(Vec<(Option<FieldId>, Expr)>),
    /// A compound literal.
    Temporary(Box<Expr>),
    /// `va_arg`.
    NextArgument(Box<Expr>),
    /// A statement expression, flattened. Each item runs any number of times; the last is the value.
    Jumble(Vec<Expr>),
    /// A value that must be right whenever the statement runs: a condition, or an array's size.
    Required(Box<Expr>),
    /// A call of something that has no declaration, by the name of its model.
    Intrinsic(&'static str, Vec<Expr>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Plain,
    Divide,
    ShortCircuit,
    Comma,
    /// Written inside a macro, where libclang before version 17 does not tell. It may be any of these.
    Hidden,
}

impl Expr {
    pub fn new(op: Op, ty: Type) -> Self {
        Self { op, ty, sign: "" }
    }

    pub fn required(self) -> Self {
        Self::new(Op::Required(Box::new(self)), Type::VOID)
    }

    pub fn operands(&self) -> Vec<&Expr> {
        match &self.op {
            Op::Constant(_) | Op::Text(_) | Op::Var(_) | Op::Function(_) => Vec::new(),
            Op::Deref(one)
            | Op::Member(one, _)
            | Op::AddressOf(one)
            | Op::Temporary(one)
            | Op::NextArgument(one)
            | Op::Required(one) => vec![one],
            Op::Assign(pair, _) | Op::Binary(pair, _) => pair.iter().collect(),
            Op::Convert(all) | Op::Choose(all) | Op::Jumble(all) | Op::Intrinsic(_, all) => {
                all.iter().collect()
            }
            Op::Call(first, rest, _) | Op::Part(first, rest) => {
                std::iter::once(&**first).chain(rest).collect()
            }
            Op::List(items) => items.iter().map(|(_, item)| item).collect(),
        }
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.op {
            Op::Constant(_) | Op::Text(_) | Op::Var(_) | Op::Function(_) => Vec::new(),
            Op::Deref(one)
            | Op::Member(one, _)
            | Op::AddressOf(one)
            | Op::Temporary(one)
            | Op::NextArgument(one)
            | Op::Required(one) => vec![one],
            Op::Assign(pair, _) | Op::Binary(pair, _) => pair.iter_mut().collect(),
            Op::Convert(all) | Op::Choose(all) | Op::Jumble(all) | Op::Intrinsic(_, all) => {
                all.iter_mut().collect()
            }
            Op::Call(first, rest, _) | Op::Part(first, rest) => {
                std::iter::once(&mut **first).chain(rest).collect()
            }
            Op::List(items) => items.iter_mut().map(|(_, item)| item).collect(),
        }
    }

    /// Whether it may be evaluated without one of its operands.
    pub fn may_skip(&self, operand: usize) -> bool {
        match self.op {
            Op::Choose(_) | Op::Binary(_, Operator::ShortCircuit | Operator::Hidden) => operand > 0,
            Op::Jumble(_) => true,
            _ => false,
        }
    }

    /// Visits it and everything in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        for operand in self.operands() {
            operand.walk(visit);
        }
    }

    pub fn any(&self, test: impl Fn(&Op) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |part| found |= test(&part.op));
        found
    }

    pub fn uses(&self, is_meant: impl Fn(Name) -> bool) -> bool {
        self.any(|op| Name::of(op).is_some_and(&is_meant))
    }

    pub fn integer(&self) -> Option<i64> {
        if let Op::Constant(Some(Constant::Integer(number))) = self.op { Some(number) } else { None }
    }

    pub fn has_effects(&self) -> bool {
        self.any(|op| matches!(op, Op::Assign(..) | Op::Call(..) | Op::NextArgument(_) | Op::Intrinsic(..)))
    }

    pub fn is_lvalue(&self) -> bool {
        match &self.op {
            Op::Var(_) | Op::Deref(_) | Op::Temporary(_) => true,
            Op::Member(base, _) | Op::Part(base, _) => base.is_lvalue(),
            _ => false,
        }
    }
}
