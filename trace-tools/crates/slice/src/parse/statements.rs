//! Functions and their statements.

use std::ops::Range;

use clang_sys::*;

use super::Parser;
use super::clang::Cursor;
use super::cuts::Room;
use super::parser::Body;
use crate::ir::{Constant, Cut, Expr, Function, FunctionId, Kind, Loop, Op, Statement, Type, VarId};
use crate::lower::THREAD_BARRIER;

impl<'u> Parser<'_, 'u> {
    pub(super) fn function(&mut self, cursor: Cursor<'u>) {
        if self.has_attribute(cursor, &["constructor", "destructor"]) {
            let symbol = self.symbol(cursor);
            self.program.symbols[symbol.index()].runs_unasked = true;
        }
        if self.has_attribute(cursor, &["Noreturn", "noreturn"]) || cursor.ty().name().contains("noreturn") {
            let symbol = self.symbol(cursor);
            self.program.symbols[symbol.index()].never_returns = true;
        }
        let Some(block) = cursor.children().into_iter().find(|child| child.kind() == CXCursor_CompoundStmt)
        else {
            return;
        };
        let parameters: Vec<_> =
            cursor.parameters().into_iter().map(|parameter| self.var(parameter)).collect();
        self.body = Body { names: parameters.clone(), ..Body::default() };
        let sizes: Vec<_> = cursor.parameters().into_iter().flat_map(|p| self.local(p).sizes).collect();
        self.statement(block, self.span(block), "");
        let Body { mut statements, labels, gotos, mut tangled, .. } = std::mem::take(&mut self.body);
        statements[0].expressions = sizes;
        statements[0].cut = None;
        // A macro may hold the brace.
        statements[0].extent.take_if(|extent| self.source().bytes[extent.start] != b'{');
        for (name, jump) in gotos {
            match labels.iter().filter(|(label, _)| *label == name).collect::<Vec<_>>()[..] {
                [&(_, label)] => statements[jump].kind = Kind::Goto(label),
                _ => tangled = true,
            }
        }
        for statement in statements.iter_mut().filter(|_| tangled) {
            (statement.cut, statement.extent, statement.unordered) = (None, None, true);
            statement.terms.clear();
        }
        let symbol = self.symbol(cursor);
        let file = self.file_id(block.start().expansion().file);
        let function =
            Function { symbol, file, parameters, result: self.ty(cursor.result_type()), statements };
        self.program.symbols[symbol.index()].definitions.push(FunctionId::new(self.program.functions.len()));
        self.program.functions.push(function);
    }

    fn begin(&mut self, cursor: Cursor<'u>, kind: Kind, cut: Option<Cut>) -> usize {
        let index = self.body.statements.len();
        self.body.statements.push(Statement {
            kind,
            parent: self.body.open.last().copied(),
            end: index + 1,
            line: cursor.start().expansion().line,
            expressions: Vec::new(),
            cut,
            unordered: self.body.unordered,
            extent: None,
            condition: None,
            terms: Vec::new(),
            only_guards: None,
            size: None,
            declared: Vec::new(),
        });
        self.body.open.push(index);
        index
    }

    fn finish(&mut self, index: usize, expressions: Vec<Expr>) {
        self.body.open.pop();
        let end = self.body.statements.len();
        self.body.statements[index].end = end;
        self.body.statements[index].expressions.extend(expressions);
    }

    /// `filler` is what must take the statement's place if it is removed.
    fn statement(&mut self, cursor: Cursor<'u>, room: Room, filler: &'static str) -> usize {
        let children = cursor.children();
        // A loop with a pragma that clang knows.
        if let (CXCursor_UnexposedStmt, &[inner]) = (cursor.kind(), &children[..])
            && inner.kind() != CXCursor_NullStmt
        {
            return self.statement(inner, room, filler);
        }
        let span = self.span(cursor);
        let index = self.begin(cursor, Kind::Simple, self.cut(span.clone(), &room, filler));
        let was_unordered = self.body.unordered;
        if let Some(span) = &span {
            self.pragmas(index, span.start, filler.is_empty().then_some(&room));
        }
        // Braces can go around a branch only if its end is in sight. In a block, a lone `;` may be in the text of the
        // statement before it.
        let can_be_joined = |range: &Range<usize>| match filler {
            "" => cursor.kind() != CXCursor_NullStmt,
            _ => matches!(self.source().bytes[range.end - 1], b';' | b'}'),
        };
        let extent =
            self.body.statements[index].cut.as_ref().map(|cut| cut.range.clone()).filter(can_be_joined);
        self.body.statements[index].extent = extent;
        let inside = span.zip(room).filter(|_| !self.body.unordered);
        let inside = inside.map(|(span, room)| room.start.max(span.start + 1)..room.end.min(span.end));
        let mut expressions = Vec::new();
        let kind = match cursor.kind() {
            CXCursor_CompoundStmt => {
                let closing = self.span(cursor).map_or(0, |span| span.end - 1);
                self.block(&children, inside.map(|room| room.start..room.end.min(closing)));
                Kind::Block
            }
            CXCursor_DeclStmt => {
                self.body.statements[index].cut = None;
                let known = self.body.names.len();
                for declaration in children {
                    self.declaration(declaration, &inside);
                }
                self.body.statements[index].declared = self.body.names[known..].to_vec();
                Kind::Block
            }
            CXCursor_NullStmt => {
                self.body.statements[index].cut = None;
                Kind::Block
            }
            CXCursor_IfStmt | CXCursor_SwitchStmt => {
                expressions.push(self.expression(children[0]).required());
                let keyword = self.span(cursor).map(|span| self.source().token_from(span.start));
                let condition = keyword.and_then(|keyword| self.header(keyword, b"if")?.pop());
                self.note_condition(condition, Some(children[0]), &inside);
                for branch in 1..children.len() {
                    _ = self.child(&children, branch, &inside);
                }
                if cursor.kind() == CXCursor_IfStmt { Kind::If } else { Kind::Switch }
            }
            CXCursor_WhileStmt | CXCursor_DoStmt | CXCursor_ForStmt => {
                Kind::Loop(self.repetition(cursor, &children, &inside, &mut expressions))
            }
            CXCursor_CaseStmt | CXCursor_DefaultStmt | CXCursor_LabelStmt => {
                self.child(&children, children.len() - 1, &inside);
                if cursor.kind() == CXCursor_LabelStmt {
                    self.body.labels.push((cursor.name(), index));
                    Kind::Label
                } else {
                    Kind::Case
                }
            }
            CXCursor_GotoStmt => {
                self.body.gotos.push((children.first().map(|label| label.name()).unwrap_or_default(), index));
                Kind::Simple
            }
            CXCursor_BreakStmt => Kind::Break,
            CXCursor_ContinueStmt => Kind::Continue,
            CXCursor_ReturnStmt => {
                expressions.extend(children.first().map(|&value| self.expression(value)));
                Kind::Return
            }
            _ if cursor.is_expression() => {
                expressions.push(self.expression(cursor));
                self.body.statements[index].size = self.elements(cursor);
                Kind::Simple
            }
            _ => {
                let mut items = Vec::new();
                self.flatten(cursor, &mut items, (false, false));
                expressions.push(Expr::new(Op::Jumble(items), Type::VOID));
                Kind::Simple
            }
        };
        self.body.unordered = was_unordered;
        self.body.statements[index].kind = kind;
        self.finish(index, expressions);
        index
    }

    /// A statement that a pragma governs stays or goes whole, with its pragma.
    fn pragmas(&mut self, index: usize, start: usize, room_in_block: Option<&Room>) {
        let source = &self.program.files[self.main_file.index()];
        let pragmas: Vec<_> =
            self.directives_before(start).into_iter().filter(|&d| source.is_statement_pragma(d)).collect();
        let unseen =
            room_in_block.and_then(Option::as_ref).is_some_and(|room| self.follows_unseen_macro(start, room));
        let words: Vec<_> = pragmas.iter().flat_map(|&pragma| source.pragma_operands(pragma)).collect();
        let is_null = source.bytes.get(start) == Some(&b';');
        let statement = &mut self.body.statements[index];
        if let (Some(cut), Some(&first)) = (&mut statement.cut, pragmas.last()) {
            cut.range.start = source.tokens[first].start;
        }
        if unseen {
            statement.cut = None;
        }
        if unseen && !is_null || words.contains(&"omp") || words.contains(&"acc") {
            (statement.unordered, self.body.unordered, self.program.uses_openmp) = (true, true, true);
            let globals = self.vars.values().filter(|id| !self.program.vars[id.index()].is_private());
            let visible = globals.filter(|id| self.program.vars[id.index()].defined).chain(&self.body.names);
            let mut named: Vec<_> =
                visible.filter(|id| words.contains(&&*self.program.vars[id.index()].name)).collect();
            named.sort();
            let read = |&id: &VarId| Expr::new(Op::Var(id), self.program.vars[id.index()].ty).required();
            statement.expressions.extend(named.into_iter().map(read));
        }
    }

    /// One of the statements that an `if`, a loop or a label needs.
    fn child(&mut self, children: &[Cursor<'u>], which: usize, inside: &Room) -> usize {
        let room = inside.clone().and_then(|mut room| {
            if which > 0 {
                room.start = room.start.max(self.span(children[which - 1])?.end);
            }
            if let Some(&next) = children.get(which + 1) {
                room.end = room.end.min(self.span(next)?.start);
            }
            Some(room)
        });
        self.statement(children[which], room, "{}")
    }

    /// Statements that come from one use of a macro form a group, which can only go whole.
    fn block(&mut self, children: &[Cursor<'u>], inside: Room) {
        let spans: Option<Vec<Range<usize>>> = children.iter().map(|&child| self.span(child)).collect();
        let (Some(spans), Some(inside)) = (spans, inside) else {
            return children.iter().for_each(|&child| _ = self.statement(child, None, ""));
        };
        let (mut first, mut free) = (0, inside.start);
        while first < children.len() {
            let (mut next, mut end) = (first + 1, spans[first].end);
            while next < children.len() && spans[next].start < end {
                end = end.max(spans[next].end);
                next += 1;
            }
            self.barrier_before(children[first], spans[first].start);
            let room = Some(free..spans.get(next).map_or(inside.end, |span| span.start.min(inside.end)));
            if let [only] = children[first..next] {
                if matches!(only.kind(), CXCursor_WhileStmt | CXCursor_DoStmt | CXCursor_ForStmt) {
                    self.lead_up = children[..first].to_vec();
                }
                self.statement(only, room, "");
            } else {
                let declares = children[first..next].iter().any(|child| child.kind() == CXCursor_DeclStmt);
                let cut = self.cut(Some(spans[first].start..end), &room, "").filter(|_| !declares);
                let extent = cut.as_ref().map(|cut| cut.range.clone());
                let group = self.begin(children[first], Kind::Block, cut);
                self.body.statements[group].extent = extent;
                self.block(&children[first..next], None);
                self.finish(group, Vec::new());
            }
            (first, free) = (next, free.max(end));
        }
        if let Some(&last) = children.last() {
            self.barrier_before(last, inside.end);
        }
    }

    /// Threads that a parallel region elsewhere has started may meet here.
    fn barrier_before(&mut self, near: Cursor<'u>, offset: usize) {
        if self.directives_before(offset).into_iter().any(|index| self.source().is_standalone_pragma(index)) {
            let index = self.begin(near, Kind::Simple, None);
            self.finish(index, vec![Expr::new(Op::Intrinsic(THREAD_BARRIER, Vec::new()), Type::VOID)]);
        }
    }

    /// A declaration always stays. Its initialiser can be replaced by zero.
    fn declaration(&mut self, declaration: Cursor<'u>, room: &Room) {
        let declared = self.local(declaration);
        if !declared.sizes.is_empty() {
            let index = self.begin(declaration, Kind::Simple, None);
            self.finish(index, declared.sizes);
        }
        let Some((value, assignment)) = declared.initialiser else { return };
        let [target, computed] = assignment.operands()[..] else { return };
        let is_inert =
            !computed.any(|op| !matches!(op, Op::Constant(_) | Op::Text(_) | Op::List(_) | Op::Function(_)));
        let start = self.span(value).map_or(0, |span| span.start);
        let cut = match self.initialiser_text(value, room) {
            _ if is_inert => Some(Cut { range: start..start, replacement: "" }),
            Some(range) if target.ty.is_scalar() => Some(Cut { range, replacement: "0" }),
            // The items of an array may decide its length.
            Some(range) if !target.ty.is_address() => Some(Cut { range, replacement: "{0}" }),
            _ => None,
        };
        let index = self.begin(value, Kind::Simple, cut.filter(|_| !self.body.unordered));
        self.finish(index, vec![assignment]);
    }

    /// Notes where the condition of the statement that is open, and each of its terms, is written.
    fn note_condition(&mut self, text: Room, test: Option<Cursor<'u>>, inside: &Room) {
        let room = text.clone().filter(|_| inside.is_some());
        let terms = test.and_then(|test| self.terms(test, &room)).unwrap_or_default();
        if let Some(&index) = self.body.open.last() {
            (self.body.statements[index].condition, self.body.statements[index].terms) = (text, terms);
        }
    }

    fn repetition(
        &mut self,
        cursor: Cursor<'u>,
        children: &[Cursor<'u>],
        inside: &Room,
        tests: &mut Vec<Expr>,
    ) -> Loop {
        let tokens = self.span(cursor).map(|span| self.source().tokens_in(&span));
        let keyword = tokens.as_ref().map(|tokens| tokens.start);
        let lead_up = &std::mem::take(&mut self.lead_up);
        let mut shape = Loop { init: None, body: 0, step: None, tests_first: true, once: false };
        if cursor.kind() == CXCursor_DoStmt {
            shape.body = self.child(children, 0, inside);
            let test = self.expression(children[1]);
            shape.tests_first = false;
            shape.once = matches!(test.op, Op::Constant(Some(Constant::Integer(0))));
            let keyword =
                self.span(children[1]).and_then(|span| self.source().token_from(span.start).checked_sub(2));
            let condition = keyword.and_then(|keyword| self.header(keyword, b"while")?.pop());
            self.note_condition(condition, Some(children[1]), inside);
            tests.push(test.required());
            self.note_passes([None, Some(children[1]), None], children[0], &shape, lead_up);
            return shape;
        }
        let header = &children[..children.len() - 1];
        let mut parts = [None; 3];
        let mut condition;
        if cursor.kind() == CXCursor_WhileStmt {
            parts[1] = Some(header[0]);
            condition = keyword.and_then(|keyword| self.header(keyword, b"while")?.pop());
        } else {
            // libclang leaves out the parts that are empty, so only the text tells which is which.
            let texts =
                keyword.and_then(|keyword| self.header(keyword, b"for")).filter(|texts| texts.len() == 3);
            for (part, text) in parts.iter_mut().zip(texts.iter().flatten()) {
                *part = header
                    .iter()
                    .copied()
                    .find(|&c| self.span(c).is_some_and(|span| text.contains(&span.start)));
            }
            condition = texts.map(|texts| texts[1].clone());
            if let [init, test, step] = *header {
                parts = [Some(init), Some(test), Some(step)];
            } else if parts.iter().flatten().count() != header.len() {
                let mut unsorted = Vec::new();
                for &part in header {
                    self.flatten(part, &mut unsorted, (true, true));
                }
                tests.push(Expr::new(
                    Op::Jumble(unsorted.into_iter().map(Expr::required).collect()),
                    Type::VOID,
                ));
                (parts, condition) = ([None; 3], None);
            }
        }
        self.note_condition(condition, parts[1], inside);
        shape.init = parts[0].map(|init| self.statement(init, None, ";"));
        tests.extend(parts[1].map(|test| self.expression(test).required()));
        shape.body = self.child(children, children.len() - 1, inside);
        shape.step = parts[2].map(|step| self.statement(step, None, ";"));
        self.note_passes(parts, children[children.len() - 1], &shape, lead_up);
        shape
    }
}
