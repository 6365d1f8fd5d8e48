//! Puts C around a statement, so that every line keeps its number.

use crate::ir::{Kind, Operand, Passes, Program, Size, StatementId};
use crate::rewrite::Edit;

/// Collects what goes before and after statements. Those inside another must be given between its two ends.
pub struct Insertions<'a> {
    pub program: &'a Program,
    pub edits: &'a mut [Vec<Edit>],
}

impl Insertions<'_> {
    /// Unless a statement is in a block, it needs braces once it has company.
    fn needs_braces(&self, (id, index): StatementId) -> bool {
        let parent = self.program.statement((id, index)).parent;
        parent.is_some_and(|parent| !matches!(self.program.statement((id, parent)).kind, Kind::Block))
    }

    pub fn before(&mut self, statement: StatementId, code: &str) {
        let Some(extent) = &self.program.statement(statement).extent else { return };
        let file = self.program.functions[statement.0.index()].file.index();
        let source = &self.program.files[file];
        let brace = if self.needs_braces(statement) { "{ " } else { "" };
        let edit = match source.bytes[extent.start] {
            // The code for a function's body goes inside it.
            _ if statement.1 == 0 => Edit::insert(extent.start + 1, format!(" {code}")),
            b'#' => {
                Edit::insert(extent.start, format!("{brace}{code}\n#line {}\n", source.line_of(extent.start)))
            }
            _ => Edit::insert(extent.start, format!("{brace}{code} ")),
        };
        self.edits[file].push(edit);
    }

    /// Has `code` evaluated before each test of a loop.
    pub fn in_condition(&mut self, statement: StatementId, code: &str) {
        let file = self.program.functions[statement.0.index()].file.index();
        let condition = self.program.statement(statement).condition.iter();
        self.edits[file].extend(condition.map(|text| Edit::insert(text.start, format!("{code}, "))));
    }

    /// Must follow each [`Self::before`].
    pub fn after(&mut self, statement: StatementId, code: &str) {
        let Some(extent) = &self.program.statement(statement).extent else { return };
        let text = format!("{code}{}", if self.needs_braces(statement) { " }" } else { "" });
        if !text.is_empty() {
            self.edits[self.program.functions[statement.0.index()].file.index()]
                .push(Edit::insert(extent.end, text));
        }
    }
}

/// The C for a size, as a `double`.
pub fn code_of(size: &Size) -> String {
    let number = |operand: &Operand| format!("(double)({})", operand.text);
    match size {
        Size::Passes(Passes { first, limit, step, is_geometric, descends, inclusive, extra, .. }) => {
            let function = if *is_geometric { "mpitrace_geometric_passes" } else { "mpitrace_passes" };
            let [first, limit, step] = [first, limit, step].map(number);
            let [descends, inclusive] = [*descends, *inclusive].map(u8::from);
            format!("{function}({first}, {limit}, {step}, {descends}, {inclusive}, {extra})")
        }
        Size::Elements { factors, .. } => factors.iter().map(number).collect::<Vec<_>>().join(" * "),
    }
}
