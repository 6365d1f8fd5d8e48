//! A row per call, for pandas, Polars, DuckDB and the like.

mod columns;

use std::io::Write;

use anyhow::Result;
use rustc_hash::FxHashMap;
use trace_analysis::moved::Moved;
use trace_analysis::partners;
use trace_format::*;
use trace_load::{Filter, Rank, Run};

use crate::for_each_call;
use crate::sites::PerSite;
use columns::{Kind, Table, Text};

/// In the order of [`Rows::add`]. `docs/export.md` describes each.
const SCHEMA: [(&str, Kind); 23] = [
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

/// Writes the calls that `filter` keeps, rank by rank.
pub fn write(run: &Run, filter: &Filter, out: &mut (dyn Write + Send)) -> Result<()> {
    let _task = run.pass("Exporting");
    let mut table = Table::new(out, &SCHEMA.map(|(name, kind)| (name.to_owned(), kind)))?;
    for rank in filter.kept_ranks(run) {
        table.forget_texts()?;
        let (kept, mut result) = (filter.on(run, rank), Ok(()));
        let mut rows = Rows {
            run,
            rank,
            host: table.text(&run.hosts[rank.host]),
            functions: FxHashMap::default(),
            comms: FxHashMap::default(),
            sites: PerSite::new(run, rank),
        };
        for_each_call(rank, |event, finished| {
            if result.is_ok() && event.shape.function.is_mpi() && kept.keeps(event) {
                result = rows.add(&mut table, event, finished);
            }
        });
        result?;
    }
    table.finish()
}

/// Makes the rows of one rank.
struct Rows<'a> {
    run: &'a Run,
    rank: &'a Rank,
    host: Text,
    functions: FxHashMap<Function, Text>,
    comms: FxHashMap<CommId, Option<Text>>,
    /// Caller, file, line and region.
    sites: PerSite<'a, [Option<i64>; 4]>,
}

impl Rows<'_> {
    fn add(&mut self, table: &mut Table<impl Write + Send>, event: &Event<'_>, finished: bool) -> Result<()> {
        let (run, rank, shape) = (self.run, self.rank, &event.shape);
        let function =
            *self.functions.entry(shape.function).or_insert_with(|| table.text(shape.function.name()));
        let comm = shape.comm().and_then(|id| {
            *self
                .comms
                .entry(id)
                .or_insert_with(|| rank.comm(id).map(|comm| table.text(&run.comms[comm].name)))
        });
        let site = *self.sites.get(shape.site, |location| {
            let regions = rank.regions(shape.site);
            [
                Some(table.text(&location.caller).into()),
                location.file.as_ref().map(|file| table.text(file).into()),
                location.line.map(i64::from),
                (!regions.is_empty()).then(|| table.text(&regions.join("/")).into()),
            ]
        });
        let whole = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
        let call = [
            rank.id().0.into(),
            event.thread.0.into(),
            self.host.into(),
            function.into(),
            whole(event.start.0),
            whole(event.end.0),
            whole(event.time.0),
            whole(event.calls),
            shape.depth.into(),
            finished.into(),
        ];
        let moved = Moved::by(shape);
        let bytes = [moved.sent, moved.received, moved.read, moved.written];
        let cells = call.map(Some).into_iter().chain([comm.map(i64::from)]).chain(partners::of(rank, shape));
        table.push(cells.chain(bytes.map(Some)).chain(site))
    }
}
