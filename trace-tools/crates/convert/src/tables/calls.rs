//! A row for each call of MPI, rank by rank.

use trace_analysis::moved::Moved;
use trace_analysis::partners;
use trace_format::Event;
use trace_load::{Filter, Item, Run};

use super::batch::{Field, Kind};
use super::names::{Named, Names};
use super::rows::{Rows, row};
use crate::unfinished_calls;

pub const FIELDS: &[Field] = &[
    ("rank", Kind::Integer),
    ("thread", Kind::Integer),
    ("host", Kind::Text),
    ("function", Kind::Text),
    ("start_ns", Kind::Time),
    ("end_ns", Kind::Time),
    ("time_ns", Kind::Time),
    ("calls", Kind::Integer),
    ("depth", Kind::Integer),
    ("finished", Kind::Flag),
    ("comm", Kind::Text),
    ("to_rank", Kind::Integer),
    ("from_rank", Kind::Integer),
    ("root", Kind::Integer),
    ("tag", Kind::Integer),
    ("bytes_sent", Kind::Integer),
    ("bytes_received", Kind::Integer),
    ("bytes_read", Kind::Integer),
    ("bytes_written", Kind::Integer),
    ("caller", Kind::Text),
    ("file", Kind::Text),
    ("line", Kind::Integer),
    ("region", Kind::Text),
];

pub fn fill(run: &Run, filter: &Filter, rows: &mut Rows<'_>) {
    let (_task, mut names, stopped) = (run.pass("Exporting"), Names::new(run), rows.stopped);
    for rank in filter.kept_ranks(run).take_while(|_| !stopped.get()) {
        names.forget_calls();
        let (kept, host) = (filter.on(run, rank), rows.text(&run.hosts[rank.host]));
        let mut add = |event: &Event<'_>, finished: bool| {
            let shape = &event.shape;
            if !shape.function.is_mpi() || !kept.keeps(event) {
                return;
            }
            let Named { function, caller, file, line, region } =
                names.call(rows, rank.id(), (shape.function, shape.site));
            let comm = shape.comm().and_then(|id| rank.comm(id)).map(|comm| names.comm(rows, comm));
            let [to, from, root, tag] = partners::of(rank, shape);
            let Moved { sent, received, read, written } = Moved::by(shape);
            let (&Event { thread, start, end, time, calls, .. }, depth) = (event, u32::from(shape.depth));
            rows.push(row![
                rank.id(),
                thread,
                host,
                function,
                start,
                end,
                time,
                calls,
                depth,
                finished,
                comm,
                to,
                from,
                root,
                tag,
                sent,
                received,
                read,
                written,
                caller,
                file,
                line,
                region
            ]);
        };
        let mut stream = rank.stream();
        while let Some(item) = stream.next().filter(|_| !stopped.get()) {
            if let Item::Event(event) = item {
                add(&event, true);
            }
        }
        unfinished_calls(rank).for_each(|event| add(&event, false));
    }
}
