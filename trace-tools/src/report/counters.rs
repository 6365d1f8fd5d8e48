//! Counters for people: their sums, the derived figures, and the breakdown of cycles.

use std::collections::BTreeSet;

use super::{Column, Screen, Table, or_empty};
use crate::analysis::counters::{Breakdown, Cause, Counts, RATIOS};
use crate::analysis::profile::{Profile, Row, cover_computation};
use crate::units;

/// A cell for each counter.
pub fn count_cells(counts: &Counts) -> impl Iterator<Item = (Column, String)> {
    counts
        .0
        .iter()
        .map(|(name, count)| (Column::right(name), count.map_or("absent".into(), units::short_count)))
}

fn rated(cpi: f64, rating: crate::analysis::counters::Rating) -> String {
    format!("{cpi:.2} {}", rating.name())
}

impl Profile {
    /// Tables of the counters of `rows`, each of which opens with its `keys`.
    pub(super) fn counter_tables(
        &self,
        screen: &mut Screen<'_>,
        rows: &[&Row],
        keys: impl Fn(&Row) -> Vec<(Column, String)>,
    ) {
        let rows: Vec<&Row> = rows.iter().copied().filter(|row| !row.sums.code.counters.is_empty()).collect();
        let names: BTreeSet<&String> = rows.iter().flat_map(|row| row.sums.code.counters.0.keys()).collect();
        if names.is_empty() {
            return;
        }
        let counted = |row: &&Row| {
            let (mut cells, code) = (keys(row), &row.sums.code);
            let derived = code.derived(&self.keys, row.sums.time_ns);
            let speed = derived.get("instructions_per_second").map(|&speed| units::short_count(speed as u64));
            cells.push((Column::right("Instr./s"), or_empty(speed)));
            cells.extend(RATIOS.iter().map(|&(name, title, ..)| {
                let show = |&ratio: &f64| {
                    if name.ends_with("rate") { units::percent(ratio) } else { format!("{ratio:.2}") }
                };
                (Column::right(title), or_empty(derived.get(name).map(show)))
            }));
            let all = Counts(
                names
                    .iter()
                    .map(|&name| (name.clone(), code.counters.0.get(name).copied().flatten()))
                    .collect(),
            );
            cells.extend(
                count_cells(&all)
                    .enumerate()
                    .map(|(at, (column, cell))| (if at > 1 { column.minor() } else { column }, cell)),
            );
            cells
        };
        screen.blank();
        screen.line(
            match cover_computation(&self.keys) || self.keys.contains(&crate::analysis::profile::Key::Path) {
                true => "Counters, in and out of MPI:",
                false => "Counters within the calls. --by rank, region or path has the computation too:",
            },
        );
        screen.table(&Table::of(rows.iter().map(counted)));

        let broken_down = |row: &&Row| {
            let (mut cells, Breakdown { cpi, rating, parts }) = (keys(row), row.sums.code.breakdown()?);
            cells.push((Column::left("measured"), rated(cpi, rating)));
            cells.extend(Cause::ALL.map(|cause| {
                let part = parts.iter().find(|part| part.cause == cause);
                (
                    Column::left(cause.name()),
                    part.map_or("absent".into(), |part| rated(part.cpi, part.rating)),
                )
            }));
            Some(cells)
        };
        let breakdowns: Vec<_> = rows.iter().filter_map(broken_down).collect();
        if !breakdowns.is_empty() {
            screen.blank();
            screen.line("Cycles per instruction outside MPI, and the most that each cause may cost. `advise` has remedies:");
            screen.table(&Table::of(breakdowns));
        }
    }
}
