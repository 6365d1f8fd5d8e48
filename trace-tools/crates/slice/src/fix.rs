//! Gives a loop a fixed count in place of its test. The slice is then only an approximation.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};

use crate::control;
use crate::ir::{Expr, FileId, FunctionId, Kind, Op, Program, StatementId};
use crate::rewrite::Edit;

/// `[FILE:]LINE=COUNT`.
#[derive(Clone, Debug)]
pub struct FixedLoop {
    file: Option<String>,
    line: u32,
    count: u32,
}

impl FromStr for FixedLoop {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (place, count) = text.rsplit_once('=')?;
            let (file, line) =
                place.rsplit_once(':').map_or((None, place), |(file, line)| (Some(file), line));
            Some(Self {
                file: file.map(str::to_owned),
                line: line.trim().parse().ok()?,
                count: count.trim().parse().ok()?,
            })
        };
        parse().ok_or_else(|| "write FILE:LINE=COUNT, as in solver.c:42=500".to_owned())
    }
}

/// A loop that has been fixed, and the edits that it takes if it stays.
pub struct Fixed {
    pub the_loop: StatementId,
    pub file: FileId,
    /// Its passes each time that it runs. After the last, the first comes again.
    pub counts: Vec<u32>,
    pub edits: Vec<Edit>,
}

pub fn fix(program: &mut Program, wanted: &FixedLoop) -> Result<Fixed> {
    let FixedLoop { line, count, .. } = *wanted;
    let place = wanted.file.as_ref().map_or(format!("line {line}"), |file| format!("{file}:{line}"));
    let mut found = Vec::new();
    for (id, function) in program.functions.iter().enumerate() {
        let path = &program.files[function.file.index()].path;
        let is_named = |file: &String| {
            path.ends_with(file) || Path::new(file).canonicalize().ok() == path.canonicalize().ok()
        };
        let loops = function
            .statements
            .iter()
            .enumerate()
            .filter(|(_, s)| s.line == line && matches!(s.kind, Kind::Loop(_)));
        found.extend(
            loops.map(|(index, _)| (id, index)).next().filter(|_| wanted.file.as_ref().is_none_or(is_named)),
        );
    }
    let (id, index) = match found[..] {
        [only] => only,
        [] => bail!("--fix-loop: no loop starts at {place}. Give the line of its `for`, `while` or `do`"),
        _ => bail!("--fix-loop: several files have a loop at {place}. Give the file's path too"),
    };
    let fixed = give_counts(program, (FunctionId::new(id), index), vec![count]);
    fixed.map_err(|reason| anyhow!("--fix-loop: the loop at {place} {reason}"))
}

/// A loop that cannot be fixed is left as it is.
pub fn give_counts(program: &mut Program, the_loop: StatementId, counts: Vec<u32>) -> Result<Fixed> {
    let (function, index) = (&mut program.functions[the_loop.0.index()], the_loop.1);
    let exits: Vec<_> = (index..function.statements[index].end)
        .filter(|&jump| control::leaves(function, jump, index))
        .collect();
    let is_last = function.children(0).last() == Some(index) && function.result.is_scalar();
    let can_go = exits.iter().all(|&jump| function.statements[jump].cut.is_some());
    let statement = &mut function.statements[index];
    let (Kind::Loop(shape), Some(cut), true) =
        (&statement.kind, &statement.cut, can_go && !statement.unordered)
    else {
        bail!("cannot be edited: it, or a way out of it, is in a macro, a header or an OpenMP region");
    };
    ensure!(shape.tests_first || !counts.contains(&0), "is a `do` loop, and runs at least once");
    let Some(condition) = statement.condition.take() else {
        bail!("has its test in a macro, or is given twice");
    };
    (statement.terms, statement.size) = (Vec::new(), None);

    let counter = format!("mpitrace_trips_{}", statement.line);
    let (table, count) = match counts[..] {
        [first, ..] if counts.iter().all(|&count| count == first) => (String::new(), first.to_string()),
        _ => {
            let list = counts.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
            let table = format!(
                "static const long {counter}_all[] = {{{list}}}; static long {counter}_next; \
                 long {counter}_now = {counter}_all[{counter}_next++ % {}]; ",
                counts.len()
            );
            (table, format!("{counter}_now"))
        }
    };
    let test =
        if shape.tests_first { format!("{counter}++ < {count}") } else { format!("++{counter} < {count}") };
    let mut edits = vec![Edit::insert(
        cut.range.start,
        format!("{{ {table}long {counter} = 0; /* approximate: count fixed */ "),
    )];
    // The old test still runs if it does anything, such as counting or communicating.
    let unrequired = |test: Expr| if let Op::Required(inner) = test.op { *inner } else { test };
    statement.expressions =
        statement.expressions.drain(..).map(unrequired).filter(Expr::has_effects).collect();
    if statement.expressions.is_empty() {
        edits.push(Edit { range: condition, text: test });
    } else {
        edits.extend([
            Edit::insert(condition.start, "(void)(".to_owned()),
            Edit::insert(condition.end, format!("), {test}")),
        ]);
    }
    edits.push(Edit::insert(cut.range.end, if is_last { " return 0; }" } else { " }" }.to_owned()));
    for jump in exits {
        function.statements[jump].kind = Kind::Simple;
    }
    Ok(Fixed { the_loop, file: function.file, counts, edits })
}
