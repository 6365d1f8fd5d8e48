//! A dump as text, JSON lines or CSV, written as it is read.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde::Serializer;
use serde_json::{Value, json};
use trace_analysis::dump::{Call, Described, Line};
use trace_base::text::safe;
use trace_base::units;

use super::{Csv, Format, or_empty};

/// Writes one line per event.
pub enum DumpWriter<'a> {
    /// For people.
    Text(&'a mut dyn Write),
    /// An object per line.
    Json(&'a mut dyn Write),
    /// A row per event, with its actions as text.
    Csv(Box<Csv<'a>>),
}

const COLUMNS: [&str; 15] = [
    "rank", "thread", "event", "function", "start_ns", "end_ns", "time_ns", "calls", "depth", "finished",
    "caller", "file", "line", "region", "actions",
];

/// `send peer=1 tag=0 bytes=8; ...`. The usual communicator goes without saying.
fn actions_text(actions: &[Described]) -> String {
    let mut text = String::with_capacity(128);
    for (name, fields) in actions {
        text.extend([if text.is_empty() { "" } else { "; " }, name]);
        for (field, value) in fields {
            match value {
                Value::String(name) if *field == "comm" && name == "MPI_COMM_WORLD" => {}
                Value::String(word) if !word.contains([' ', ';']) => text.extend([" ", field, "=", word]),
                value => _ = write!(text, " {field}={value}"),
            }
        }
    }
    text
}

/// The values of [`COLUMNS`] but the last. A gap has no function, and its `calls` counts events.
fn values(line: &Line<'_>) -> [Value; COLUMNS.len() - 1] {
    let mut values = std::array::from_fn(|_| Value::Null);
    match line {
        Line::Call(Call { rank, event, finished, site, region, .. }) => {
            values = [
                json!(rank),
                json!(event.thread),
                json!(event.number),
                json!(name(event.shape.function)),
                json!(event.start),
                json!(event.end),
                json!(event.time),
                json!(event.calls),
                json!(event.shape.depth),
                json!(finished),
                json!(site.caller),
                json!(site.file),
                json!(site.line),
                json!((!region.is_empty()).then_some(region)),
            ];
        }
        Line::Gap(rank, gap) => {
            [values[0], values[1], values[4], values[5]] =
                [json!(rank), json!(gap.thread), json!(gap.since), json!(gap.until)];
        }
    }
    values
}

/// Markers are no functions of MPI.
fn name(function: trace_format::Function) -> &'static str {
    if function.is_mpi() { function.name() } else { function.name().trim_start_matches("MPI_") }
}

impl<'a> DumpWriter<'a> {
    /// Writes the header, if the format has one.
    pub fn new(format: Format, out: &'a mut dyn Write) -> io::Result<Self> {
        match format {
            Format::Table => {
                writeln!(
                    out,
                    "{:>14} {:>7} {:>8}  {:<16}  What and where",
                    "Start (s)", "Rank", "Time", "Function"
                )?;
                Ok(Self::Text(out))
            }
            Format::Json => Ok(Self::Json(out)),
            Format::Csv => {
                let mut csv = Box::new(Csv::new(out));
                csv.cells(COLUMNS).map(|()| Self::Csv(csv))
            }
        }
    }

    /// Writes one event.
    pub fn write(&mut self, line: &Line<'_>) -> io::Result<()> {
        let missing;
        let actions = match line {
            Line::Call(call) => &call.actions[..],
            Line::Gap(_, gap) => {
                missing = [("missing", vec![("events", json!(gap.count))])];
                &missing
            }
        };
        match self {
            Self::Text(out) => writeln!(out, "{}", safe(text(line, &actions_text(actions)).trim_end())),
            Self::Json(out) => {
                let object = |(name, fields): &Described| {
                    Value::from_iter(std::iter::once(("action", json!(name))).chain(fields.iter().cloned()))
                };
                let values = values(line).into_iter().chain([actions.iter().map(object).collect()]);
                serde_json::Serializer::new(&mut **out).collect_map(COLUMNS.into_iter().zip(values))?;
                writeln!(out)
            }
            Self::Csv(csv) => {
                csv.cells(values(line).map(super::csv::plain).into_iter().chain([actions_text(actions)]))
            }
        }
    }

    /// Writes out what is buffered.
    pub fn finish(self) -> io::Result<()> {
        if let Self::Csv(csv) = self { csv.finish() } else { Ok(()) }
    }
}

fn text(line: &Line<'_>, actions: &str) -> String {
    let (rank, thread, start, time, function, details) = match line {
        Line::Gap(rank, gap) => {
            (rank, gap.thread, gap.since, gap.until - gap.since, "?".into(), actions.into())
        }
        Line::Call(Call { rank, event, finished, site, region, .. }) => {
            let details = [
                (!finished).then(|| "HAS NOT RETURNED".into()),
                event.shape.failed_poll.then(|| format!("({})", units::plural(event.calls, "failed poll"))),
                (!actions.is_empty()).then(|| actions.into()),
                event.shape.truncated.then(|| "(the list of requests is cut)".into()),
                site.is_known().then(|| format!("at {site:#}")),
                (!region.is_empty()).then(|| format!("in {region}")),
            ];
            let function = "> ".repeat(event.shape.depth.into()) + name(event.shape.function);
            (
                rank,
                event.thread,
                event.start,
                event.time,
                function,
                Vec::from_iter(details.into_iter().flatten()).join("  "),
            )
        }
    };
    let who = format!("{rank}{}", or_empty((thread.0 > 0).then(|| format!(".{thread}"))));
    let seconds = start.0 / 1_000_000_000;
    let nanos = start.0 % 1_000_000_000;
    let time = units::time(time);
    format!("{seconds:4}.{nanos:09} {who:>7} {time:>8}  {function:<16}  {details}")
}
