//! The timeline: its calls and sums packed, and words for what they refer to.

mod blocks;
mod columns;

use std::sync::Arc;

use serde::Serialize;
use trace_analysis::overview::timeline::{self, FULL, Heading, Highlight, Kind, WaitMark};
use trace_analysis::profile::is_start_or_end;
use trace_analysis::waits::Pattern;
use trace_base::numbering::Numbering;
use trace_base::units;
use trace_format::{Family, Function, Nanos, ThreadId, WorldRank};
use trace_load::symbols::{CallPath, Location, cut_name};

use super::LeftOut;
use crate::words::code::stretch;
use blocks::Detail;
use columns::Columns;

#[derive(Serialize)]
pub struct Timeline {
    start: Nanos,
    end: Nanos,
    home: [Nanos; 2],
    idle_step_ns: Nanos,
    rows: Vec<Heading>,
    scales: Vec<Scale>,
    /// The share that is all of a bin.
    full: u8,
    windows: Vec<[Nanos; 2]>,
    highlights: Vec<Highlight>,
    #[serde(flatten)]
    detail: Detail,
    longest_waits: Vec<Wait>,
    lacks_peers: bool,
    functions: Vec<FunctionName>,
    kinds: Vec<Kind>,
    places: Vec<Place>,
    /// The names of the functions on the places' paths.
    frames: Vec<String>,
    codes: Vec<String>,
    peers: Vec<Vec<(u32, u32)>>,
    patterns: &'static [Pattern],
}

#[derive(Serialize)]
struct Scale {
    bin_ns: Nanos,
    bins: usize,
    columns: String,
}

#[derive(Serialize)]
struct FunctionName {
    name: &'static str,
    /// Its place in `GROUPS` of `model.js`.
    group: u8,
    is_startup: bool,
}

#[derive(Serialize)]
struct Place {
    /// The path as tables show it, unless nothing is known of it.
    label: Option<String>,
    /// The same of its site alone.
    place: String,
    #[serde(flatten)]
    site: Arc<Location>,
    /// Outermost first.
    frames: Vec<u32>,
    path_cut: Option<&'static str>,
}

#[derive(Serialize)]
struct Wait {
    rank: WorldRank,
    row: u32,
    start: Nanos,
    end: Nanos,
    time: Nanos,
    pattern: Pattern,
    kind: u32,
    partner: (WorldRank, ThreadId, u32),
    cause: (WorldRank, u32),
    cause_span: [Nanos; 2],
}

impl Timeline {
    pub fn of(facts: timeline::Timeline, left_out: &mut LeftOut) -> Self {
        let detail = Detail::of(&facts);
        omissions(&facts, detail.tick_ns).into_iter().for_each(|sentence| left_out.add(sentence));
        let (names, mut frames) = (&facts.names, Numbering::default());
        Self {
            start: facts.span.start,
            end: facts.span.end,
            home: [facts.home.start, facts.home.end],
            idle_step_ns: facts.idle_step,
            rows: facts.rows.iter().map(|row| row.heading.clone()).collect(),
            scales: facts.scales.iter().map(Scale::of).collect(),
            full: FULL,
            windows: facts.windows.iter().map(|window| [window.start, window.end]).collect(),
            highlights: facts.highlights,
            longest_waits: facts.longest_waits.iter().map(|wait| Wait::of(wait, detail.tick_ns)).collect(),
            detail,
            lacks_peers: facts.lacks_peers,
            functions: names.functions.values().iter().copied().map(function_name).collect(),
            kinds: names.kinds.values().to_vec(),
            places: names.paths.values().iter().map(|path| Place::of(path, &mut frames)).collect(),
            frames: frames.values().iter().map(ToString::to_string).collect(),
            codes: names.codes.values().iter().map(stretch).collect(),
            peers: names.peers.values().to_vec(),
            patterns: Pattern::ALL,
        }
    }
}

impl Scale {
    fn of(scale: &timeline::Scale) -> Self {
        let mut columns = Columns::default();
        columns.add("function", scale.cells.iter().map(|cell| cell.function));
        columns.add("mpi", scale.cells.iter().map(|cell| cell.mpi));
        columns.add("waiting", scale.cells.iter().map(|cell| cell.waiting));
        columns.add_optional("critical", scale.critical_rows.iter().map(|row| row.map(u64::from)));
        Self { bin_ns: scale.bin_ns, bins: scale.critical_rows.len(), columns: columns.pack() }
    }
}

impl Place {
    fn of<'a>(path: &'a CallPath, frames: &mut Numbering<&'a str>) -> Self {
        Self {
            label: path.site.is_known().then(|| path.label.clone()),
            place: path.site.to_string(),
            site: path.site.clone(),
            frames: path.functions("").map(|name| frames.number(name)).collect(),
            path_cut: path.cut.map(cut_name),
        }
    }
}

impl Wait {
    /// Its times are rounded as those of the calls are, so that they find each other.
    fn of(wait: &WaitMark, tick: Nanos) -> Self {
        let WaitMark { rank, row, time, pattern, kind, partner, cause, ref span, ref cause_span } = *wait;
        let round = |time: Nanos| tick * (time.0 / tick.0);
        let (start, end) = (round(span.start), round(span.end));
        let cause_span = [cause_span.start, cause_span.end].map(round);
        Self { rank, row, start, end, time, pattern, kind, partner, cause, cause_span }
    }
}

fn function_name(function: Function) -> FunctionName {
    let group = match function.family() {
        Family::PointToPoint | Family::Request => 0,
        Family::Completion | Family::Probe => 1,
        Family::Collective => 2,
        Family::OneSided => 3,
        Family::File => 4,
        _ => 5,
    };
    FunctionName { name: function.name(), group, is_startup: is_start_or_end(function) }
}

fn omissions(facts: &timeline::Timeline, tick: Nanos) -> Vec<String> {
    let groups = facts.rows.iter().map(|row| &row.heading).filter(|row| row.thread.is_none()).count();
    let step = units::time(facts.scales[0].bin_ns);
    let sentences = [
        (!facts.highlights.is_empty()).then(|| {
            format!("The timeline has single calls only where it marks them, and elsewhere sums over {step}.")
        }),
        (groups > 0).then(|| {
            format!(
                "The timeline has only sums in {} of neighbouring ranks.",
                units::plural(groups as u64, "row")
            )
        }),
        (tick > Nanos(1)).then(|| format!("The timeline's times are rounded to {}.", units::time(tick))),
        facts.lacks_peers.then(|| "The calls have too many peers for the matrix to be narrowed.".into()),
    ];
    let remedy = |sentence| sentence + " `--since`, `--until` and `--ranks` give a part in full.";
    sentences.into_iter().flatten().map(remedy).collect()
}
