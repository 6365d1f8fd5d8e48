//! Which text belongs to one statement or call alone. Only that can be removed: a macro that holds
//! parts of several statements, and anything in a header, stays or goes whole.

use std::ops::Range;

use clang_sys::*;

use super::Parser;
use super::clang::{Cursor, Location};
use crate::ir::{Cut, Expr, FileId, Op, Stub, StubId};
use crate::lower::{Disarm, disarming, is_pure};
use crate::text::is_word;

/// The text that a statement may occupy without sharing a macro with its neighbours.
pub(super) type Room = Option<Range<usize>>;

impl<'u> Parser<'_, 'u> {
    fn offset(&self, location: Location) -> Option<usize> {
        let position = location.expansion();
        (self.files.get(&position.file) == Some(&self.main_file)).then_some(position.offset)
    }

    /// A cursor's text in the file being sliced, widened to whole uses of macros.
    pub(super) fn span(&self, cursor: Cursor<'u>) -> Option<Range<usize>> {
        Some(self.offset(cursor.start())?..self.end_offset(cursor)?)
    }

    fn end_offset(&self, cursor: Cursor<'u>) -> Option<usize> {
        let location = cursor.end();
        let end = self.offset(location)?;
        // An end inside a macro's argument is reported as the start of that macro.
        let at_word = self.source().bytes.get(end).is_some_and(|&byte| is_word(byte));
        let in_macro = at_word && self.unit.location(location.expansion().file, end) != location;
        Some(if in_macro { self.source().end_of_macro(end) } else { end })
    }

    /// The operator between two operands, if it is written in the file itself.
    pub(super) fn operator_between(&self, left: Cursor<'u>, right: Cursor<'u>) -> Option<Vec<u8>> {
        let source = self.source();
        let tokens = source.tokens_in(&(self.end_offset(left)?..self.offset(right.start())?));
        let spelling: Vec<u8> = tokens.flat_map(|index| source.token(index)).copied().collect();
        (!spelling.is_empty() && spelling.iter().all(|byte| b"+-*/%<>=!&|^,".contains(byte)))
            .then_some(spelling)
    }

    /// As [`Self::operator_between`], and empty if it is hidden.
    pub(super) fn sign(&self, left: Cursor<'u>, right: Cursor<'u>) -> &'static str {
        const SIGNS: &str = "+ - * / % << >> & | ^ < <= > >= == != && || , = += -= *= /= <<= >>=";
        let spelling = self.operator_between(left, right).unwrap_or_default();
        SIGNS.split(' ').find(|sign| sign.as_bytes() == spelling).unwrap_or_default()
    }

    /// The cut for a statement, with its semicolon.
    pub(super) fn cut(
        &self,
        span: Option<Range<usize>>,
        room: &Room,
        replacement: &'static str,
    ) -> Option<Cut> {
        let mut range = self.own_text(span, room)?;
        let source = self.source();
        let next = source.token_from(range.end);
        if source.token(next) == b";" {
            range.end = source.tokens[next].end;
        } else if source.is_directive(next) && !matches!(source.token(next - 1), b"}" | b";") {
            // The semicolon is beyond a directive, or in a macro.
            return replacement.is_empty().then_some(Cut { range, replacement });
        }
        Some(Cut { range, replacement })
    }

    pub(super) fn own_text(&self, span: Option<Range<usize>>, room: &Room) -> Option<Range<usize>> {
        let (span, room) = (span?, room.as_ref()?);
        let includes = |index| self.source().directive_words(index).first() == Some(&"include");
        let fits = room.start <= span.start && span.start < span.end && span.end <= room.end;
        (fits && !self.source().tokens_in(&span).any(includes)).then_some(span)
    }

    /// The directives directly before an offset, nearest first.
    pub(super) fn directives_before(&self, offset: usize) -> Vec<usize> {
        (0..self.source().token_from(offset))
            .rev()
            .take_while(|&index| self.source().is_directive(index))
            .collect()
    }

    /// Whether a macro that left no trace in the tree comes before a statement. It may be a `_Pragma`.
    pub(super) fn follows_unseen_macro(&self, start: usize, room: &Range<usize>) -> bool {
        let source = self.source();
        let Some(last) = source.token_from(start).checked_sub(self.directives_before(start).len() + 1) else {
            return false;
        };
        source.tokens[last].start >= room.start && !matches!(source.token(last), b";" | b"{" | b"}")
    }

    /// The text of a scalar's initialiser, if it directly follows the `=` and ends the declarator.
    pub(super) fn initialiser_text(&self, value: Cursor<'u>, room: &Room) -> Option<Range<usize>> {
        let span = self.own_text(self.span(value), room)?;
        let tokens = self.source().tokens_in(&span);
        let after_sign = self.source().token(tokens.start.checked_sub(1)?) == b"=";
        (after_sign && matches!(self.source().token(tokens.end), b"," | b";")).then_some(span)
    }

    pub(super) fn end_of_declarator(&self, declaration: Cursor<'u>) -> Option<(FileId, usize)> {
        let name = self.source().token_from(self.offset(declaration.location())?);
        let is_plain = self.source().token(name) == declaration.name().as_bytes()
            && matches!(self.source().token(name + 1), b"," | b";");
        is_plain.then(|| (self.main_file, self.source().tokens[name].end))
    }

    /// The parts of the parenthesis after the keyword that starts an `if` or a loop, or that ends a `do`.
    pub(super) fn header(&self, keyword: usize, spelling: &[u8]) -> Option<Vec<Range<usize>>> {
        let source = self.source();
        let marks = source.parenthesis(keyword + 1, b";").filter(|_| source.token(keyword) == spelling)?;
        Some(marks.windows(2).map(|pair| source.between(pair[0], pair[1])).collect())
    }

    /// The text of each operand of the `&&` and `||` in a condition.
    pub(super) fn terms(&self, test: Cursor<'u>, room: &Room) -> Option<Vec<Range<usize>>> {
        let span = self.own_text(self.span(test), room)?;
        let is_logic = |left, right| matches!(self.sign(left, right), "&&" | "||");
        match (test.kind(), &test.operands()[..]) {
            (CXCursor_ParenExpr, &[inner]) => self.terms(inner, room),
            (CXCursor_BinaryOperator, &[left, right]) if is_logic(left, right) => {
                Some([self.terms(left, room)?, self.terms(right, room)?].concat())
            }
            _ => Some(vec![span]),
        }
    }

    /// Whether it has an effect. A call such as `fileno(file)` has none.
    fn must_be_evaluated(&self, argument: &Expr) -> bool {
        let is_pure = |callee: &Expr| matches!(callee.op, Op::Function(symbol) if is_pure(&self.program.symbols[symbol.index()].name));
        match &argument.op {
            Op::Call(callee, rest, _) if is_pure(callee) => rest.iter().any(Expr::has_effects),
            _ => argument.has_effects(),
        }
    }

    /// How to keep a call away from the user's files, if it is written out, even in a macro's argument.
    pub(super) fn stub(&mut self, callee: Cursor<'u>, name: &str, arguments: &[Expr]) -> Option<StubId> {
        let disarm = disarming(name)?;
        let position = callee.start().written();
        let source = self.source();
        let first = source.token_from(position.offset);
        let is_here =
            self.files.get(&position.file) == Some(&self.main_file) && source.token(first) == name.as_bytes();
        let marks = source
            .parenthesis(first + 1, b",")
            .filter(|marks| is_here && marks.len() == arguments.len() + 1)?;
        let (range, replacement, dropped) = match disarm {
            Disarm::Path => (source.between(marks[0], marks[1]), "\"/dev/null\"", &arguments[..1]),
            Disarm::Call => (position.offset..source.tokens[*marks.last()?].end, "0", arguments),
        };
        if dropped.iter().any(|argument| self.must_be_evaluated(argument)) {
            return None;
        }
        let mode = match (name, arguments, &marks[..]) {
            ("fopen", [_, Expr { op: Op::Var(_), .. }], &[_, comma, end]) if end == comma + 2 => {
                Some(String::from_utf8_lossy(source.token(comma + 1)).into_owned())
            }
            _ => None,
        };
        // A macro may use its argument twice.
        let stubs = &mut self.program.stubs;
        let known = stubs.iter().rposition(|stub| stub.file == self.main_file && stub.cut.range == range);
        Some(StubId::new(known.unwrap_or_else(|| {
            stubs.push(Stub { file: self.main_file, cut: Cut { range, replacement }, mode });
            stubs.len() - 1
        })))
    }
}
