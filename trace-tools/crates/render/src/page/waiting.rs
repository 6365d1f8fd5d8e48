//! The answer of `waits`, summed over the ranks that do the same.

use serde::Serialize;
use trace_analysis::waits::{Line, Pattern, PatternRow, StretchRow, Waits, pattern_lines, stretch_lines};
use trace_base::units::RankSet;
use trace_format::{Nanos, WorldRank};
use trace_load::symbols::{Call, cut_name};

use super::LeftOut;
use crate::words::code::stretch;

const MOST_ROWS: usize = 200;
const MOST_BARS: usize = 256;

#[derive(Serialize)]
pub struct Waiting {
    total_ns: Nanos,
    /// The time of which `waits` gives the total's share.
    run_ns: Nanos,
    unfinished_ns: Nanos,
    patterns: Vec<Row>,
    causes: Vec<Row>,
    critical_path: Vec<Row>,
    /// How many neighbouring ranks each entry of the lists below is the sum of.
    ranks_per_bar: usize,
    waiting_ns: Vec<Nanos>,
    caused_ns: Vec<Nanos>,
}

#[derive(Serialize)]
struct Row {
    pattern: Option<Pattern>,
    place: String,
    /// The heaviest path to the call, or to the call that ends the stretch.
    path: Vec<String>,
    path_cut: Option<&'static str>,
    /// That call in words, and its line.
    call: String,
    file: Option<String>,
    line: Option<u32>,
    ranks: String,
    /// The rank with the most of the time.
    most: WorldRank,
    time_ns: Nanos,
}

impl Row {
    fn new<R>(line: &Line<'_, R>, pattern: Option<Pattern>, place: String, call: &Call) -> Self {
        let ranks = RankSet::from_iter(line.ranks.iter().map(|&(rank, _)| rank)).abridged(4);
        let path = call.path.functions(call.function).map(String::from).collect();
        let path_cut = call.path.cut.map(cut_name);
        let (file, line_number) = (call.path.site.file.clone(), call.path.site.line);
        Self {
            pattern,
            place,
            path,
            path_cut,
            call: call.to_string(),
            file,
            line: line_number,
            most: line.ranks[0].0,
            ranks,
            time_ns: line.time,
        }
    }
}

impl Waiting {
    pub fn of(waits: &Waits, left_out: &mut LeftOut) -> Self {
        let of_code =
            |line: &Line<'_, StretchRow>| Row::new(line, None, stretch(&line.row.code), &line.row.code.to);
        let of_call = |line: &Line<'_, PatternRow>| {
            Row::new(line, Some(line.row.pattern), line.row.call.to_string(), &line.row.call)
        };
        let by_code = |rows| stretch_lines(rows).iter().map(of_code).collect::<Vec<_>>();
        let mut patterns: Vec<_> = pattern_lines(&waits.patterns).iter().map(of_call).collect();
        let (mut causes, mut critical_path) = (by_code(&waits.causes), by_code(&waits.critical_path));
        left_out.cut(&mut patterns, MOST_ROWS, "places of waiting", "waits --top all");
        left_out.cut(&mut causes, MOST_ROWS, "causes of waiting", "waits --top all");
        left_out.cut(&mut critical_path, MOST_ROWS, "parts of the critical path", "waits --top all");
        let ranks_per_bar = waits.waiting_ns.len().div_ceil(MOST_BARS).max(1);
        let bars =
            |times: &[Nanos]| times.chunks(ranks_per_bar).map(|few| few.iter().copied().sum()).collect();
        let total_ns: Nanos = waits.waiting_ns.iter().copied().sum();
        Self {
            total_ns,
            run_ns: waits.wall_ns * waits.ranks.into(),
            unfinished_ns: waits.unfinished_ns,
            patterns,
            causes,
            critical_path,
            ranks_per_bar,
            waiting_ns: bars(&waits.waiting_ns),
            caused_ns: bars(&waits.caused_ns),
        }
    }
}
