//! Expressions. Implicit conversions are dropped: the context says whether an lvalue is read.

use clang_sys::*;

use super::Parser;
use super::clang::Cursor;
use crate::ir::{Class, Constant, Expr, FieldId, Op, Operator, Type};
use crate::lower::{ASSEMBLY, UNEXPLAINED, conversions};

/// The builtins that do not evaluate their arguments.
const UNEVALUATED: &[&str] = &["__builtin_constant_p", "__builtin_classify_type", "__builtin_object_size"];

impl<'u> Parser<'_, 'u> {
    pub(super) fn expression(&mut self, cursor: Cursor<'u>) -> Expr {
        let operands = cursor.operands();
        let ty = self.ty(cursor.ty());
        let op = match (cursor.kind(), &operands[..]) {
            (CXCursor_IntegerLiteral | CXCursor_CharacterLiteral, _) => folded(cursor),
            (CXCursor_FloatingLiteral | CXCursor_ImaginaryLiteral, _) => Op::Constant(None),
            (CXCursor_StringLiteral, _) => {
                let text = cursor.name().trim_matches('"').to_owned();
                self.program.conversions.extend(conversions(&text));
                Op::Text(text)
            }
            (CXCursor_ParenExpr, &[inner]) => return self.expression(inner),
            (CXCursor_UnexposedExpr, &[inner]) if cursor.start() == inner.start() => {
                return self.expression(inner);
            }
            (CXCursor_UnexposedExpr, &[.., list]) if list.ty().name().contains("va_list") => {
                Op::NextArgument(Box::new(self.expression(list)))
            }
            (CXCursor_DeclRefExpr, _) => return self.name(cursor, ty),
            (CXCursor_MemberRefExpr, &[base]) => self.member(cursor, base),
            (CXCursor_ArraySubscriptExpr, &[base, index]) => self.subscript(base, index),
            (CXCursor_UnaryOperator, &[operand]) => return self.unary(cursor, operand, ty),
            (CXCursor_BinaryOperator | CXCursor_CompoundAssignOperator, &[left, right]) => {
                self.binary(cursor, left, right)
            }
            (CXCursor_ConditionalOperator, _) => Op::Choose(self.all(&operands)),
            (CXCursor_GenericSelectionExpr, _) => Op::Choose(self.perhaps(&operands)),
            (CXCursor_CStyleCastExpr, &[.., operand]) => self.cast(cursor, &operands, operand, ty),
            (CXCursor_UnaryExpr, _) => match cursor.integer() {
                Some(size) => Op::Constant(Some(Constant::Integer(size))),
                None => Op::Convert(self.perhaps(&operands)),
            },
            (CXCursor_CallExpr, [callee, arguments @ ..]) => self.call(*callee, arguments),
            (CXCursor_InitListExpr, _) => Op::List(self.list(&operands, ty)),
            (CXCursor_CompoundLiteralExpr, &[.., list]) => Op::Temporary(Box::new(self.expression(list))),
            (CXCursor_StmtExpr, _) => Op::Jumble(self.statement_expression(cursor)),
            (CXCursor_AddrLabelExpr, _) => {
                self.body.tangled = true;
                Op::Constant(None)
            }
            (_, []) => folded(cursor),
            _ => Op::Intrinsic(UNEXPLAINED, self.perhaps(&operands)),
        };
        let names_an_object = matches!(op, Op::Deref(_) | Op::Member(..) | Op::Temporary(_) | Op::List(_));
        let ty = if ty.is_address() && !names_an_object { Type::POINTER } else { ty };
        let sign = if let (Op::Binary(..), &[left, right]) = (&op, &operands[..]) {
            self.sign(left, right)
        } else {
            ""
        };
        Expr { op, ty, sign }
    }

    fn all(&mut self, cursors: &[Cursor<'u>]) -> Vec<Expr> {
        cursors.iter().map(|&cursor| self.expression(cursor)).collect()
    }

    /// Operands that may not be evaluated, so that an assignment in one hides no earlier value.
    fn perhaps(&mut self, cursors: &[Cursor<'u>]) -> Vec<Expr> {
        let loosen = |operand: Expr| match operand.has_effects() {
            true => {
                let ty = if operand.ty.is_address() { Type::POINTER } else { operand.ty };
                Expr::new(Op::Jumble(vec![operand]), ty)
            }
            false => operand,
        };
        self.all(cursors).into_iter().map(loosen).collect()
    }

    /// Inline assembly may read and write each of its operands.
    pub(super) fn assembly(&mut self, cursor: Cursor<'u>) -> Expr {
        let operands = self.all(&cursor.operands());
        let reachable = operands.into_iter().map(|operand| match operand.is_lvalue() {
            true => Expr::new(self.address_of(operand), Type::POINTER),
            false => operand,
        });
        Expr::new(Op::Intrinsic(ASSEMBLY, reachable.collect()), Type::VOID)
    }

    fn name(&mut self, cursor: Cursor<'u>, ty: Type) -> Expr {
        let declaration = cursor.referenced();
        match declaration.kind() {
            CXCursor_VarDecl | CXCursor_ParmDecl => {
                let id = self.var(declaration);
                Expr::new(Op::Var(id), self.program.vars[id.index()].ty)
            }
            CXCursor_FunctionDecl => Expr::new(Op::Function(self.symbol(declaration)), Type::POINTER),
            _ => Expr::new(folded(cursor), ty),
        }
    }

    fn member(&mut self, cursor: Cursor<'u>, base: Cursor<'u>) -> Op {
        let mut base = self.expression(base);
        if base.ty.is_address() {
            base = Expr::new(Op::Deref(Box::new(base)), Type::VOID);
        }
        match self.field(cursor.referenced()) {
            Some(field) => Op::Member(Box::new(base), field),
            None => Op::Part(Box::new(base), Vec::new()),
        }
    }

    fn subscript(&mut self, base: Cursor<'u>, index: Cursor<'u>) -> Op {
        let (base, index) = (self.expression(base), self.expression(index));
        if !base.ty.is_address() && !index.ty.is_address() {
            return Op::Part(Box::new(base), vec![index]);
        }
        Op::Deref(Box::new(Expr::new(Op::Binary(Box::new([base, index]), Operator::Plain), Type::POINTER)))
    }

    fn address_of(&mut self, operand: Expr) -> Op {
        if let Op::Var(id) = operand.op {
            let name = &self.program.vars[id.index()].name;
            if name.starts_with("ompi_") {
                return Op::Constant(Some(Constant::Handle(name.clone())));
            }
        }
        self.touch(&operand, true);
        Op::AddressOf(Box::new(operand))
    }

    fn unary(&mut self, cursor: Cursor<'u>, operand: Cursor<'u>, ty: Type) -> Expr {
        let is_postfix = cursor.start() == operand.start();
        let token = if is_postfix { "++".to_owned() } else { self.unit.token_at(cursor.start()) };
        let operand = self.expression(operand);
        match &*token {
            "*" => Expr::new(Op::Deref(Box::new(operand)), ty),
            "&" => Expr::new(self.address_of(operand), Type::POINTER),
            "++" | "--" => {
                let ty = operand.ty;
                let one = Expr::new(Op::Constant(None), Type::INTEGER);
                Expr::new(self.assignment(cursor, operand, one, Some(Operator::Plain)), ty)
            }
            "__extension__" => operand,
            "__real__" | "__real" | "__imag__" | "__imag" => {
                Expr::new(Op::Part(Box::new(operand), Vec::new()), ty)
            }
            "-" | "+" | "~" | "!" if is_constant(&operand) => Expr::new(folded(cursor), ty),
            "-" | "+" | "~" | "!" => {
                let sign = ["-", "~", "!"].into_iter().find(|&sign| sign == token).unwrap_or_default();
                Expr { op: Op::Convert(vec![operand]), ty, sign }
            }
            _ => {
                self.obstacle(cursor, "this operator");
                operand
            }
        }
    }

    fn binary(&mut self, cursor: Cursor<'u>, left: Cursor<'u>, right: Cursor<'u>) -> Op {
        let spelling = self.operator_between(left, right);
        let operator = match spelling.as_deref() {
            Some(b"/" | b"%" | b"/=" | b"%=") => Operator::Divide,
            Some(b"&&" | b"||") => Operator::ShortCircuit,
            Some(b",") => Operator::Comma,
            Some(_) => Operator::Plain,
            None => Operator::Hidden,
        };
        let is_converted = self.is_converted(left);
        let (left, right) = (self.expression(left), self.expression(right));
        if cursor.kind() == CXCursor_CompoundAssignOperator {
            self.assignment(cursor, left, right, Some(operator))
        // Every operator but `=` converts an lvalue on its left to a value.
        } else if spelling.map_or(!is_converted && left.is_lvalue(), |spelling| spelling == b"=") {
            self.assignment(cursor, left, right, None)
        } else if is_constant(&left) && is_constant(&right) {
            folded(cursor)
        } else {
            Op::Binary(Box::new([left, right]), operator)
        }
    }

    fn is_converted(&self, cursor: Cursor<'u>) -> bool {
        let is_transparent = cursor.kind() == CXCursor_ParenExpr
            || cursor.kind() == CXCursor_UnaryOperator
                && self.unit.token_at(cursor.start()).starts_with("__");
        match is_transparent {
            true => cursor.operands().pop().is_some_and(|inner| self.is_converted(inner)),
            false => cursor.kind() == CXCursor_UnexposedExpr,
        }
    }

    fn assignment(&mut self, cursor: Cursor<'u>, target: Expr, value: Expr, update: Option<Operator>) -> Op {
        if !target.is_lvalue() {
            self.obstacle(cursor, "the target of this assignment");
        }
        self.touch(&target, false);
        Op::Assign(Box::new([target, value]), update)
    }

    fn cast(&mut self, cursor: Cursor<'u>, operands: &[Cursor<'u>], operand: Cursor<'u>, ty: Type) -> Op {
        let value = self.expression(operand);
        if is_constant(&value) {
            return if ty.is_address() { value.op } else { folded(cursor) };
        }
        let sizes = if cursor.ty().is_variable() { &operands[..operands.len() - 1] } else { &[] };
        Op::Convert(self.perhaps(sizes).into_iter().map(Expr::required).chain([value]).collect())
    }

    fn call(&mut self, callee: Cursor<'u>, arguments: &[Cursor<'u>]) -> Op {
        let function = self.expression(callee);
        let only_inspects = matches!(function.op, Op::Function(symbol)
            if UNEVALUATED.contains(&&*self.program.symbols[symbol.index()].name));
        let arguments = if only_inspects { self.perhaps(arguments) } else { self.all(arguments) };
        let mut stub = None;
        if let Op::Function(symbol) = function.op {
            let name = self.program.symbols[symbol.index()].name.clone();
            if name.ends_with("setjmp")
                || name.ends_with("longjmp")
                || matches!(&*name, "getcontext" | "setcontext" | "swapcontext")
            {
                self.obstacle(callee, &format!("the jump by {name}"));
            }
            if name.starts_with("__builtin_va_") {
                for a in arguments.iter().take(if name.ends_with("copy") { 2 } else { 1 }) {
                    self.touch(a, true);
                }
            }
            stub = self.stub(callee, &name, &arguments);
        }
        Op::Call(Box::new(function), arguments, stub)
    }

    /// Gives each item its field, unless braces are left out or designators reach into a field.
    fn list(&mut self, items: &[Cursor<'u>], ty: Type) -> Vec<(Option<FieldId>, Expr)> {
        let fields = match ty.class {
            Class::Record(record) => self.program.records[record.index()].clone(),
            _ => Vec::new(),
        };
        // Unnamed bit-fields take no item.
        let mut is_plain = fields.iter().all(|field| !self.program.fields[field.index()].name.is_empty());
        let mut next = 0;
        let mut list = Vec::new();
        for &item in items {
            let mut parts = item.children();
            let is_designated = item.kind() == CXCursor_UnexposedExpr && item.ty().kind() == CXType_Void;
            let value = self.expression(if is_designated { parts.pop().unwrap_or(item) } else { item });
            if is_designated {
                let named = if let [only] = parts[..] { Some(only.name()) } else { None };
                let is_named =
                    |field: &FieldId| Some(&self.program.fields[field.index()].name) == named.as_ref();
                next = fields.iter().position(is_named).unwrap_or(fields.len());
            }
            let field = fields.get(next).copied();
            is_plain &= field.map(|field| self.program.fields[field.index()].ty).is_some_and(|wanted| {
                wanted.is_scalar()
                    || matches!(value.op, Op::List(_))
                    || wanted == value.ty && !wanted.is_address()
            });
            list.push((field, value));
            next += 1;
        }
        list.into_iter().map(|(field, value)| (field.filter(|_| is_plain), value)).collect()
    }
}

fn is_constant(expression: &Expr) -> bool {
    matches!(expression.op, Op::Constant(_))
}

fn folded(cursor: Cursor<'_>) -> Op {
    Op::Constant(cursor.integer().map(Constant::Integer))
}
