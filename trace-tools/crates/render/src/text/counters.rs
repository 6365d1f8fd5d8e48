//! Counters for people: their sums, the derived figures, and the breakdown of cycles.

use std::collections::BTreeSet;

use trace_analysis::counters::{Breakdown, Cause, Counts, RATIOS};
use trace_analysis::profile::{Key, Profile, Row, cover_computation};
use trace_base::units;
use trace_format::{Counter, Nanos};

use super::{Column, Screen, Table, or_empty};

/// How many figures fit beside a name in a terminal.
const PER_TABLE: usize = 4;

/// A count as a time if its counter is a clock, and otherwise as a `number`.
pub(super) fn count_text(counter: &str, count: u64, number: fn(u64) -> String) -> String {
    if Counter::is_time(counter) { units::time(Nanos(count)) } else { number(count) }
}

/// A cell of `counts` for each counter that `all` has a count of, so that all rows have the same.
pub fn count_cells<'a>(counts: &'a Counts, all: &'a Counts) -> impl Iterator<Item = (Column, String)> {
    let cell = |name: &String| {
        let text = |count| count_text(name, count, units::short_count);
        counts.0.get(name).map(|count| count.map_or("absent".into(), text))
    };
    let counted = all.0.iter().filter(|(_, count)| count.is_some());
    counted.map(move |(name, _)| (Column::right(name), or_empty(cell(name))))
}

/// Names the counters that have no count at all. As columns they would crowd out the others.
pub fn absent_line(screen: &mut Screen<'_>, all: &Counts) {
    let absent =
        Vec::from_iter(all.0.iter().filter(|(_, count)| count.is_none()).map(|(name, _)| name.as_str()));
    if !absent.is_empty() {
        screen.line(format!("Counters that are absent: {}", absent.join(", ")));
    }
}

/// The derived figures that `shown` has, and then the counts.
fn figure_cells(row: &Row, keys: &[Key], shown: &BTreeSet<&str>, all: &Counts) -> Vec<(Column, String)> {
    let derived = row.sums.code.derived(keys, row.sums.time_ns);
    let titles = RATIOS.iter().map(|&(name, title, ..)| (name, title));
    let titles = [("instructions_per_second", "Instr./s")].into_iter().chain(titles);
    let cell = |(name, title): (&str, &str)| {
        let show = |&figure: &f64| match name {
            "instructions_per_second" => units::short_count(figure as u64),
            _ if name.ends_with("rate") => units::percent(figure),
            _ => format!("{figure:.2}"),
        };
        (Column::right(title), or_empty(derived.get(name).map(show)))
    };
    let counts = count_cells(&row.sums.code.counters, all);
    titles.filter(|(name, _)| shown.contains(name)).map(cell).chain(counts).collect()
}

fn rated(cpi: f64, rating: trace_analysis::counters::Rating) -> String {
    format!("{cpi:.2} {}", rating.name())
}

/// Tables of the counters of `rows`, each of which opens with its `keys`.
pub(super) fn counter_tables(
    profile: &Profile,
    screen: &mut Screen<'_>,
    rows: &[&Row],
    keys: impl Fn(&Row) -> Vec<(Column, String)>,
) {
    // No counter is read around an access to a plain file.
    let is_counted = |row: &&Row| match profile.keys.contains(&Key::DataFile) {
        true => row.sums.code.counters.0.values().flatten().any(|&count| count > 0),
        false => !row.sums.code.counters.is_empty(),
    };
    let rows: Vec<&Row> = rows.iter().copied().filter(is_counted).collect();
    if rows.is_empty() {
        return;
    }
    let (mut all, mut derived) = (Counts::default(), BTreeSet::new());
    for row in &rows {
        all.add(&row.sums.code.counters);
        derived.extend(row.sums.code.derived(&profile.keys, row.sums.time_ns).into_keys());
    }
    let figures = Vec::from_iter(rows.iter().map(|row| figure_cells(row, &profile.keys, &derived, &all)));
    screen.blank();
    for first in (0..figures[0].len()).step_by(PER_TABLE) {
        match (first, cover_computation(&profile.keys) || profile.keys.contains(&Key::Path)) {
            (0, true) => screen.line("Counters, in and out of MPI:"),
            (0, false) => {
                screen.line("Counters within the calls. --by rank, region or path has the computation too:");
            }
            _ => screen.blank(),
        }
        let cells = |(row, figures): (&&Row, &Vec<_>)| {
            keys(row).into_iter().chain(figures.iter().skip(first).take(PER_TABLE).cloned()).collect()
        };
        screen.table(&Table::of(rows.iter().zip(&figures).map(cells)));
    }
    absent_line(screen, &all);

    let broken_down = |row: &&Row| {
        let (mut cells, Breakdown { cpi, rating, parts }) = (keys(row), row.sums.code.breakdown()?);
        cells.push((Column::left("measured"), rated(cpi, rating)));
        cells.extend(Cause::ALL.map(|cause| {
            let part = parts.iter().find(|part| part.cause == cause);
            (Column::left(cause.name()), part.map_or("absent".into(), |part| rated(part.cpi, part.rating)))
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
