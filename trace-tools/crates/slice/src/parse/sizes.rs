//! Reads off the source the operands of a size, and the elements of a library call.

use clang_sys::*;

use super::Parser;
use super::clang::Cursor;
use crate::ir::{Op, Operand, Size};
use crate::lower::only_reads;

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
pub(super) fn bare(cursor: Cursor<'_>) -> Cursor<'_> {
    match (cursor.kind(), &cursor.operands()[..]) {
        (CXCursor_ParenExpr | CXCursor_UnexposedExpr, &[inner]) => bare(inner),
        _ => cursor,
    }
}

impl<'u> Parser<'_, 'u> {
    /// A value that can be evaluated once more, elsewhere.
    pub(super) fn operand(&mut self, cursor: Cursor<'u>) -> Option<Operand> {
        let text = self.source().code(&self.span(cursor)?)?;
        let value = Box::new(self.expression(cursor));
        let has_effects = value.any(|op| match op {
            Op::Call(callee, ..) => {
                !matches!(callee.op, Op::Function(it) if only_reads(&self.program.symbols[it.index()].name))
            }
            _ => matches!(op, Op::Assign(..) | Op::NextArgument(_) | Op::Intrinsic(..)),
        });
        (!has_effects).then_some(Operand { text, value })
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
