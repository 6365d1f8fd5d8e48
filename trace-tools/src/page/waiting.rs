//! The answer of `waits`, summed over the ranks that do the same.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::{Nanos, WorldRank};

use super::LeftOut;
use crate::analysis::waits::{Pattern, StretchRow, Waits};
use crate::units::{self, RankSet};

const MOST_ROWS: usize = 200;
const MOST_BARS: usize = 256;

#[derive(Serialize)]
pub struct Waiting {
    total_ns: Nanos,
    /// That as a share of the ranks' time.
    share: f64,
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
    ranks: String,
    /// The rank with the most of the time.
    most: WorldRank,
    time_ns: Nanos,
}

/// Sums rows that come longest first.
fn summed<K: Eq + Hash>(
    rows: impl Iterator<Item = (K, WorldRank, Nanos)>,
    name: impl Fn(K) -> (Option<Pattern>, String),
) -> Vec<Row> {
    let mut groups = FxHashMap::<K, (Vec<WorldRank>, Nanos)>::default();
    for (key, rank, time) in rows {
        let group = groups.entry(key).or_default();
        group.0.push(rank);
        group.1 += time;
    }
    let row = |(key, (ranks, time_ns)): (K, (Vec<WorldRank>, Nanos))| {
        let (pattern, place) = name(key);
        Row { pattern, place, most: ranks[0], ranks: RankSet::from_iter(ranks).abridged(4), time_ns }
    };
    let mut rows = Vec::from_iter(groups.into_iter().map(row));
    rows.sort_by_cached_key(|row| (Reverse(row.time_ns), row.place.clone(), row.pattern));
    rows
}

impl Waiting {
    pub fn of(waits: &Waits, left_out: &mut LeftOut) -> Self {
        let by_code = |rows: &[StretchRow]| {
            summed(rows.iter().map(|row| (&row.code, row.rank, row.time_ns)), |code| (None, code.to_string()))
        };
        let by_call = waits.patterns.iter().map(|row| ((row.pattern, &row.call), row.rank, row.time_ns));
        let mut patterns = summed(by_call, |(pattern, call)| (Some(pattern), call.to_string()));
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
            share: units::share(total_ns.0, waits.wall_ns.0.saturating_mul(waits.ranks.into())),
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
