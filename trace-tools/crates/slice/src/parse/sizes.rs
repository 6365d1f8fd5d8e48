//! Reads off the source how much a statement does: a loop's passes, or the elements of a library call.

use clang_sys::*;

use super::Parser;
use super::clang::Cursor;
use crate::ir::{Class, Expr, Op, Operand, Size, VarId};

/// The library calls whose work is the product of some arguments, and the operations in each unit of that.
const SIZED_CALLS: &[(&str, &[usize], f64)] = &[
    ("memcpy memmove memset", &[2], 0.25),
    ("fread fwrite", &[1, 2], 1.0),
    ("qsort", &[1], 200.0),
    ("usleep", &[0], 3e3),
    ("sleep", &[0], 3e9),
    ("cblas_daxpy cblas_ddot cblas_dscal cblas_dcopy cblas_dnrm2 cblas_saxpy cblas_sdot", &[0], 2.0),
    ("cblas_dgemv cblas_sgemv", &[2, 3], 2.0),
    ("cblas_dgemm cblas_sgemm", &[3, 4, 5], 0.5),
];

/// An expression without its parentheses and implicit conversions.
fn bare(cursor: Cursor<'_>) -> Cursor<'_> {
    match (cursor.kind(), &cursor.operands()[..]) {
        (CXCursor_ParenExpr | CXCursor_UnexposedExpr, &[inner]) => bare(inner),
        _ => cursor,
    }
}

impl<'u> Parser<'_, 'u> {
    /// An integer that can be evaluated once more, elsewhere.
    fn operand(&mut self, cursor: Cursor<'u>) -> Option<Operand> {
        let source = self.source();
        let mut text = String::new();
        for index in source.tokens_in(&self.span(cursor)?) {
            (!source.is_directive(index)).then_some(())?;
            if !text.is_empty() && !source.between(index - 1, index).is_empty() {
                text.push(' ');
            }
            text += std::str::from_utf8(source.token(index)).ok()?;
        }
        let value = Box::new(self.expression(cursor));
        (value.ty.class == Class::Integer && !value.has_effects()).then_some(Operand { text, value })
    }

    fn named_variable(&mut self, cursor: Cursor<'u>) -> Option<VarId> {
        let declaration = Some(bare(cursor)).filter(|it| it.kind() == CXCursor_DeclRefExpr)?.referenced();
        [CXCursor_VarDecl, CXCursor_ParmDecl].contains(&declaration.kind()).then(|| self.var(declaration))
    }

    /// The expressions that commas join.
    fn listed(&self, cursor: Cursor<'u>) -> Vec<Cursor<'u>> {
        match (cursor.kind(), &cursor.operands()[..]) {
            (CXCursor_BinaryOperator, &[left, right]) if self.sign(left, right) == "," => {
                [self.listed(left), self.listed(right)].concat()
            }
            _ => vec![cursor],
        }
    }

    /// Whether an expression makes the counter smaller, and by what, unless that is 1.
    fn step(&mut self, cursor: Cursor<'u>, counter: VarId) -> Option<(bool, Option<Operand>)> {
        let operands = cursor.operands();
        (self.named_variable(*operands.first()?)? == counter).then_some(())?;
        let (sign, size) = match (cursor.kind(), &operands[..]) {
            (CXCursor_UnaryOperator, _) => {
                let text = &self.source().bytes[self.span(cursor)?];
                let is_signed =
                    |sign: &&str| text.starts_with(sign.as_bytes()) || text.ends_with(sign.as_bytes());
                return ["++", "--"].into_iter().find(is_signed).map(|sign| (sign == "--", None));
            }
            (CXCursor_CompoundAssignOperator, &[left, size]) => (self.sign(left, size), size),
            (CXCursor_BinaryOperator, &[left, sum]) if self.sign(left, sum) == "=" => {
                let [old, size] = bare(sum).operands()[..] else { return None };
                (self.named_variable(old)? == counter).then_some((self.sign(old, size), size))?
            }
            _ => return None,
        };
        matches!(sign, "+" | "+=" | "-" | "-=").then_some(())?;
        Some((sign.starts_with('-'), Some(self.operand(size)?)))
    }

    /// What the start of a `for` sets, with the values.
    fn settings(&mut self, init: Cursor<'u>) -> Option<Vec<(VarId, Cursor<'u>)>> {
        if init.kind() == CXCursor_DeclStmt {
            let declared =
                |declaration: Cursor<'u>| Some((self.var(declaration), declaration.operands().pop()?));
            return init.children().into_iter().map(declared).collect();
        }
        let parts = self.listed(init);
        let assigned = |part: Cursor<'u>| {
            let [target, value] = part.operands()[..] else { return None };
            (self.sign(target, value) == "=").then_some((self.named_variable(target)?, value))
        };
        parts.into_iter().map(assigned).collect()
    }

    /// For a loop that steps an integer towards a limit. Whether it really makes these passes, a run has to show.
    pub(super) fn passes(
        &mut self,
        [init, test, step]: [Option<Cursor<'u>>; 3],
        body: Cursor<'u>,
    ) -> Option<Size> {
        let [left, right] = bare(test?).operands()[..] else { return None };
        let (sign, counter, limit) =
            (self.sign(left, right), self.named_variable(left)?, self.operand(right)?);
        let steps = step.map_or_else(|| body.operands(), |step| self.listed(step));
        let (descends, step) = steps.into_iter().find_map(|step| self.step(step, counter))?;
        let towards: &[&str] = if descends { &[">", ">=", "!="] } else { &["<", "<=", "!="] };
        towards.contains(&sign).then_some(())?;

        let settings = init.map_or(Some(Vec::new()), |init| self.settings(init))?;
        let start = settings.iter().find(|&&(var, _)| var == counter).map_or(left, |&(_, value)| value);
        let first = self.operand(start)?;
        // All of them are evaluated before the loop starts.
        let is_set = |op: &Op| matches!(op, Op::Var(var) if settings.iter().any(|(set, _)| set == var));
        let is_early = |value: &Expr| value.any(is_set);
        let size =
            Size::Passes { counter, first, limit, step, descends, inclusive: matches!(sign, "<=" | ">=") };
        (!size.operands().iter().any(|operand| is_early(&operand.value))).then_some(size)
    }

    /// For a statement that is a call of one of [`SIZED_CALLS`], or assigns its result.
    pub(super) fn elements(&mut self, statement: Cursor<'u>) -> Option<Size> {
        let call = match statement.kind() {
            CXCursor_BinaryOperator | CXCursor_CStyleCastExpr => bare(statement.operands().pop()?),
            _ => statement,
        };
        let name = Some(call).filter(|call| call.kind() == CXCursor_CallExpr)?.name();
        let &(_, places, operations) =
            SIZED_CALLS.iter().find(|(names, ..)| names.split(' ').any(|it| it == name))?;
        // The arguments of a call that a macro makes have no text of their own.
        let is_written =
            self.source().token(self.source().token_from(self.span(call)?.start)) == name.as_bytes();
        let arguments = call.operands().split_off(1);
        let factors = places.iter().map(|&place| self.operand(*arguments.get(place).filter(|_| is_written)?));
        Some(Size::Elements { factors: factors.collect::<Option<_>>()?, operations })
    }
}
