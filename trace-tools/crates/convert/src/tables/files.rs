//! A row for each run of accesses to a file that does not go through MPI.

use trace_analysis::moved::Moved;
use trace_format::Event;
use trace_load::{Filter, Run};

use super::batch::{Field, Kind};
use super::names::{Named, Names};
use super::rows::{Rows, row};
use crate::sites::PerSite;

pub const FIELDS: &[Field] = &[
    ("rank", Kind::Integer),
    ("thread", Kind::Integer),
    ("function", Kind::Text),
    ("data_file", Kind::Text),
    ("end_ns", Kind::Time),
    ("time_ns", Kind::Time),
    ("calls", Kind::Integer),
    ("bytes_read", Kind::Integer),
    ("bytes_written", Kind::Integer),
    ("caller", Kind::Text),
    ("file", Kind::Text),
    ("line", Kind::Integer),
    ("region", Kind::Text),
];

pub fn fill(run: &Run, filter: &Filter, rows: &mut Rows<'_>) {
    let (_task, mut names, stopped) = (run.pass("Exporting"), Names::new(run), rows.stopped);
    for rank in filter.kept_ranks(run).filter(|rank| rank.has_data_files()).take_while(|_| !stopped.get()) {
        names.forget_calls();
        let (kept, mut data_files) = (filter.on(run, rank), PerSite::new(run, rank));
        rank.for_each_event(|event| {
            let &Event { thread, end, time, calls, shape, .. } = event;
            if !shape.function.is_plain_file() || !kept.keeps(event) {
                return;
            }
            let Named { function, caller, file, line, region } =
                names.call(rows, rank.id(), (shape.function, shape.site));
            let path =
                *data_files.get(shape.site, |_| rank.data_file(shape.site).map(|path| rows.text(path)));
            let Moved { read, written, .. } = Moved::in_all(event);
            let id = rank.id();
            rows.push(row![
                id, thread, function, path, end, time, calls, read, written, caller, file, line, region
            ]);
        });
    }
}
