//! Sums the rows of `waits` that a table would show alike: of all ranks, and of all paths of one use.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use trace_base::order::Order;
use trace_format::{Nanos, WorldRank};

use super::{PatternRow, StretchRow};

/// Rows that are taken together.
pub struct Line<'a, Row> {
    /// The longest of them.
    pub row: &'a Row,
    /// The time of all.
    pub time: Nanos,
    /// That time by rank, the longest first.
    pub ranks: Vec<(WorldRank, Nanos)>,
}

/// The lines of rows that are sorted by time, the longest first.
pub fn pattern_lines(rows: &[PatternRow]) -> Vec<Line<'_, PatternRow>> {
    lines(rows, |row| ((row.pattern, row.call.label()), row.rank, row.time_ns))
}

/// As [`pattern_lines`], for stretches of code.
pub fn stretch_lines(rows: &[StretchRow]) -> Vec<Line<'_, StretchRow>> {
    lines(rows, |row| (row.code.label(), row.rank, row.time_ns))
}

fn lines<'a, Row, Label: Hash + Eq>(
    rows: &'a [Row],
    parts: impl Fn(&'a Row) -> (Label, WorldRank, Nanos),
) -> Vec<Line<'a, Row>> {
    let (mut groups, mut places) = (Vec::new(), FxHashMap::default());
    for row in rows {
        let (label, rank, time) = parts(row);
        let place = *places.entry(label).or_insert(groups.len());
        if place == groups.len() {
            groups.push((row, FxHashMap::<WorldRank, Nanos>::default()));
        }
        *groups[place].1.entry(rank).or_default() += time;
    }
    let line = |(row, times): (&'a Row, FxHashMap<WorldRank, Nanos>)| {
        let mut ranks = Vec::from_iter(times);
        ranks.order_by_key(|&(rank, time)| (Reverse(time), rank));
        Line { row, time: ranks.iter().map(|&(_, time)| time).sum(), ranks }
    };
    let mut lines: Vec<_> = groups.into_iter().map(line).collect();
    lines.order_by_key(|line| Reverse(line.time));
    lines
}
