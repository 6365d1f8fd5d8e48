//! Edits the text. No edit adds or removes a line, so sites in a trace point at the user's own lines.

use std::ops::Range;

use crate::graph::{Graph, Node, Role, Target};
use crate::ir::{Cut, FileId, Program};
use crate::need::Needs;
use crate::text::Source;

/// What removing statements gives a compiler to warn about. The first two excuse the names it lacks.
const WARNINGS: &str = "pragmas unknown-warning-option unused-variable unused-but-set-variable unused-parameter \
    unused-but-set-parameter unused-function unused-label unused-const-variable unused-value uninitialized \
    maybe-uninitialized implicit-fallthrough misleading-indentation return-type unused-local-typedefs \
    duplicated-branches infinite-recursion unneeded-internal-declaration";

#[derive(Clone)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn insert(offset: usize, text: String) -> Self {
        Self { range: offset..offset, text }
    }

    fn of(cut: &Cut) -> Self {
        Self { range: cut.range.clone(), text: cut.replacement.to_owned() }
    }
}

/// The edits for each file.
pub fn edits(program: &Program, graph: &Graph, needs: &Needs) -> Vec<Vec<Edit>> {
    let mut edits = vec![Vec::new(); program.files.len()];
    for (function, kept) in program.functions.iter().zip(&graph.kept) {
        for (index, statement) in function.statements.iter().enumerate() {
            if !needs.has(kept[index]) && statement.parent.is_some_and(|parent| needs.has(kept[parent])) {
                edits[function.file.index()]
                    .extend(statement.cut.iter().filter(|cut| !cut.range.is_empty()).map(Edit::of));
            }
        }
    }
    let mut disarmed = vec![false; program.stubs.len()];
    for &(id, site) in &graph.stubs {
        if needs.has(graph.sites[site.index()].runs)
            && !needs.has(graph.armed[id.index()])
            && !std::mem::replace(&mut disarmed[id.index()], true)
        {
            let stub = &program.stubs[id.index()];
            let edit = match &stub.mode {
                Some(mode) => Edit::insert(
                    stub.cut.range.start,
                    format!("*{mode} != 'r' ? {} : ", stub.cut.replacement),
                ),
                None => Edit::of(&stub.cut),
            };
            edits[stub.file.index()].push(edit);
        }
    }
    // A statement that runs may read a variable whose value no longer matters. It must still have one.
    let mut zeroed = vec![false; program.vars.len()];
    for (index, &(site, role)) in graph.nodes.iter().enumerate() {
        if let Role::Read(read) = role
            && let Target::Named { var, .. } = graph.reads[read as usize].target
            && let Some((file, offset)) = program.vars[var.index()].uninitialised
            && !needs.has(Node::new(index))
            && needs.has(graph.sites[site.index()].runs)
            && !std::mem::replace(&mut zeroed[var.index()], true)
        {
            edits[file.index()].push(Edit::insert(offset, " = 0".to_owned()));
        }
    }
    edits
}

/// Lets the files that are edited build with `-Werror`.
pub fn quieten(program: &Program, edits: &mut [Vec<Edit>]) {
    for (index, edits) in edits.iter_mut().enumerate().filter(|(_, edits)| !edits.is_empty()) {
        let first = program.first_declarations.get(&FileId::new(index));
        edits.splice(..0, first.map(|&first| pragmas(&program.files[index], first)));
    }
}

/// They go on the line before the first declaration, if that is empty.
fn pragmas(source: &Source, first_declaration: usize) -> Edit {
    let pragmas =
        WARNINGS.split(' ').map(|name| format!("_Pragma(\"GCC diagnostic ignored \\\"-W{name}\\\"\") "));
    let previous = source.token_from(first_declaration).checked_sub(1);
    let line_end = previous.filter(|&token| source.is_directive(token)).map(|token| source.tokens[token].end);
    let is_empty = |&start: &usize| {
        source.bytes[start..].starts_with(b"\n") || source.bytes[start..].starts_with(b"\r\n")
    };
    let offset = line_end.map(|end| end + 1).filter(is_empty).unwrap_or(first_declaration);
    Edit::insert(offset, format!("/* sliced by mpitrace */ {}", pragmas.collect::<String>()))
}

/// An edit inside another's range is dropped.
pub fn apply(source: &Source, mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|edit| (edit.range.start, !edit.range.is_empty(), usize::MAX - edit.range.end));
    let mut text = Vec::with_capacity(source.bytes.len());
    let mut done = 0;
    for edit in edits {
        if edit.range.start >= done {
            text.extend(&source.bytes[done..edit.range.start]);
            text.extend(edit.text.as_bytes());
            let blank = blanked(source, &edit.range);
            text.extend(
                &blank[blank.iter().take(edit.text.len()).take_while(|&&byte| byte == b' ').count()..],
            );
            done = edit.range.end;
        }
    }
    text.extend(&source.bytes[done..]);
    let is_line_end = |byte: &u8| *byte == b'\n';
    let lines = text
        .split_inclusive(is_line_end)
        .zip(source.bytes.split_inclusive(is_line_end).chain(std::iter::repeat(&[][..])));
    let tidy = |(line, original): (&[u8], &[u8])| {
        let ending = if line.ends_with(b"\r\n") { 2 } else { usize::from(line.ends_with(b"\n")) };
        if line == original {
            line.to_vec()
        } else {
            [line.trim_ascii_end(), &line[line.len() - ending..]].concat()
        }
    };
    lines.flat_map(tidy).collect()
}

/// Spaces in place of everything but line ends and the directives that outlive a statement.
fn blanked(source: &Source, range: &Range<usize>) -> Vec<u8> {
    let blank = |&byte: &u8| if matches!(byte, b'\n' | b'\r' | b'\t') { byte } else { b' ' };
    let mut text: Vec<u8> = source.bytes[range.clone()].iter().map(blank).collect();
    for index in source.tokens_in(range).filter(|&index| source.is_directive(index)) {
        if !source.is_statement_pragma(index) && !source.is_standalone_pragma(index) {
            let token = &source.tokens[index];
            text[token.start - range.start..token.end - range.start].copy_from_slice(source.token(index));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_statement_leaves_its_lines_and_directives() {
        let text = "a; if (b) {\r\n#define C 1\r\n#pragma omp for\r\n  c; /* d */ } e;\r\n";
        let source = Source::new("x.c".into(), text.into());
        let edit = Edit { range: 3..text.find(" e;").unwrap(), text: "{}".to_owned() };
        let sliced = apply(&source, vec![edit, Edit::insert(8, "dropped".to_owned())]);
        assert_eq!(String::from_utf8(sliced).unwrap(), "a; {}\r\n#define C 1\r\n\r\n               e;\r\n");
    }
}
