//! Statements inside expressions, whose order and structure the analysis does without.

use clang_sys::*;

use super::Parser;
use super::clang::Cursor;
use crate::ir::Expr;

impl<'u> Parser<'_, 'u> {
    pub(super) fn statement_expression(&mut self, cursor: Cursor<'u>) -> Vec<Expr> {
        let mut items = Vec::new();
        for block in cursor.children() {
            self.flatten(block, &mut items, (false, false));
        }
        items
    }

    /// Collects what a statement evaluates, forgetting the order. `caught` says whether a `break` and
    /// a `continue` would stay inside.
    pub(super) fn flatten(&mut self, cursor: Cursor<'u>, items: &mut Vec<Expr>, caught: (bool, bool)) {
        let kind = cursor.kind();
        let caught = match kind {
            _ if cursor.is_expression() => return items.push(self.expression(cursor)),
            CXCursor_AsmStmt => return items.push(self.assembly(cursor)),
            CXCursor_VarDecl | CXCursor_TypedefDecl => {
                let declared = self.local(cursor);
                return items
                    .extend(declared.sizes.into_iter().chain(declared.initialiser.map(|(_, value)| value)));
            }
            CXCursor_WhileStmt | CXCursor_DoStmt | CXCursor_ForStmt => (true, true),
            CXCursor_SwitchStmt => (true, caught.1),
            _ => caught,
        };
        self.body.tangled |= match kind {
            CXCursor_BreakStmt => !caught.0,
            CXCursor_ContinueStmt => !caught.1,
            CXCursor_CaseStmt | CXCursor_DefaultStmt => !caught.0,
            CXCursor_ReturnStmt | CXCursor_GotoStmt | CXCursor_IndirectGotoStmt | CXCursor_LabelStmt => true,
            _ => false,
        };
        if kind == CXCursor_ReturnStmt
            && cursor.operands().pop().is_some_and(|value| !self.ty(value.ty()).is_number())
        {
            self.obstacle(cursor, "returning a pointer from inside an expression");
        }
        for child in cursor.children() {
            if child.is_expression() && kind != CXCursor_CompoundStmt {
                items.push(self.expression(child).required());
            } else {
                self.flatten(child, items, caught);
            }
        }
    }
}
