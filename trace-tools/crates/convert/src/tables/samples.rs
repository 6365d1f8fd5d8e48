//! A row for each stack sample outside MPI, rank by rank.

use std::cell::RefCell;

use trace_analysis::samples::{self, Stack};
use trace_format::Function;
use trace_load::{Filter, Run};

use super::batch::{Field, Kind};
use super::names::Names;
use super::rows::{Rows, row};

pub const FIELDS: &[Field] = &[
    ("rank", Kind::Integer),
    ("thread", Kind::Integer),
    ("at_ns", Kind::Time),
    ("time_ns", Kind::Time),
    ("function", Kind::Text),
    ("path", Kind::Text),
    ("caller", Kind::Text),
    ("file", Kind::Text),
    ("line", Kind::Integer),
    ("region", Kind::Text),
];

pub fn fill(run: &Run, filter: &Filter, rows: &mut Rows<'_>) {
    let (_task, mut names, stopped) = (run.pass("Exporting"), Names::new(run), rows.stopped);
    let rows = RefCell::new(rows);
    let describe = |stack: &Stack<'_>| {
        let (mut rows, own) = (rows.borrow_mut(), stack.line());
        let (function, path) = (rows.text(&stack.function()), rows.text(&stack.path().join(";")));
        row![function, path, rows.text(&own.caller), own.file.as_ref().map(|file| rows.text(file)), own.line]
    };
    for rank in filter.kept_ranks(run).take_while(|_| !stopped.get()) {
        names.forget_calls();
        samples::for_each_kept(run, rank, filter, true, describe, |sample, region, cells| {
            let (mut rows, [function, path, caller, file, line]) = (rows.borrow_mut(), *cells);
            let region = names.call(&mut rows, rank.id(), (Function::NONE, region)).region;
            let (id, thread) = (rank.id(), sample.thread);
            rows.push(row![id, thread, sample.at, sample.weight, function, path, caller, file, line, region]);
        });
    }
}
